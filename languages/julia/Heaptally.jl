"""
Labels a recording of the heaptally memory profiler with marks, snapshots and contexts. Each function does nothing
when the process is not being recorded.
"""
module Heaptally

# The agent answers this query to sysconf with the address of its table, and the C library rejects it.
const QUERY = 0x48544c59

# The start of `struct heaptally_table` in heaptally.h.
struct Table
    size::Csize_t
    is_recording::Ptr{Cvoid}
    set_recording::Ptr{Cvoid}
    pause_thread::Ptr{Cvoid}
    mark::Ptr{Cvoid}
    snapshot::Ptr{Cvoid}
    enter_context::Ptr{Cvoid}
    leave_context::Ptr{Cvoid}
end

function find_table()
    address = Sys.islinux() ? ccall(:sysconf, Clong, (Cint,), QUERY) : -1
    return address > 0 ? unsafe_load(Ptr{Table}(address)) : nothing
end

"Names this moment, for the options --at, --from and --to of `heaptally report`."
function mark(name)
    table = find_table()
    table === nothing || ccall(table.mark, Cvoid, (Cstring,), string(name))
    return nothing
end

"Makes a mark that also measures the resident memory and saves the profile so far."
function snapshot(name = "")
    table = find_table()
    table === nothing || ccall(table.snapshot, Cvoid, (Cstring,), string(name))
    return nothing
end

"""
Calls `body`, and charges what the process allocates meanwhile to `name`. A context covers all threads, because a
task may move from one thread to another.
"""
function context(body, name)
    table = find_table()
    table === nothing && return body()
    ccall(table.enter_context, Cvoid, (Cint, Cstring), 1, string(name))
    try
        return body()
    finally
        ccall(table.leave_context, Cvoid, (Cint,), 1)
    end
end

end
