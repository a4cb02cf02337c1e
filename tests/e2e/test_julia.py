"""Julia's functions and objects."""
import pytest

from harness import MIB
from runtimes import interpreters, notes


@pytest.fixture(params=interpreters("julia", "julia"))
def julia(request):
    return request.param


def record(lab, julia, source, *arguments):
    script = lab.write("script.jl", source)
    return lab.record(julia, "--startup-file=no", *arguments, script, options=["--seed", "1"])


def test_inlined_frames_and_lines_through_tasks_and_threads(lab, julia):
    recording = record(lab, julia, """@inline inner(n) = Vector{UInt8}(undef, n)
        @noinline function outer(n)
            Ref(inner(n))
        end
        @noinline in_task() = fetch(@async outer(3 << 20))
        @noinline in_thread() = fetch(Threads.@spawn outer(5 << 20))
        in_task(); in_thread()
        print(haskey(ENV, "ENABLE_GDBLISTENER"))""", "--threads=2")
    path = lab.path / "script.jl"
    stacks = recording.folded("bytes", "--lines").through(f"outer ({path}:3)", f"inner ({path}:1)")
    assert sorted(size // MIB for size in stacks.values() if size > MIB) == [3, 5]
    assert not any("[truncated]" in stack for stack in stacks)
    assert recording.stdout == "false"


def test_totals_agree_with_gc_live_bytes(lab, julia):
    recording = record(lab, julia, """
        mutable struct Node; next::Union{Node, Nothing}; value::Float64; end
        @noinline nodes(n) = foldl((head, i) -> Node(head, i), 1:n; init = nothing)
        @noinline strings(n) = [string("name number ", i) for i in 1:n]
        @noinline arrays(n) = [zeros(10) for i in 1:n]
        @noinline function garbage(n)
            old = nodes(n)
            GC.gc(false); GC.gc(false)
            old.value
        end
        const kept = Any[]
        @noinline function keep(n)
            push!(kept, nodes(2n), strings(n), arrays(n ÷ 2), ones(n))
            append!(kept, fetch.([Threads.@spawn keep_too(n) for _ in 1:2]))
        end
        @noinline keep_too(n) = nodes(n)
        live() = (GC.gc(); GC.gc(); Base.gc_live_bytes())
        keep(10); garbage(10); before = live()
        garbage(3_000_000); keep(1_000_000)
        print(live() - before)""", "--threads=2")
    held = recording.total("keep", metric="unfreed") + recording.total("keep_too", metric="unfreed")
    assert held == pytest.approx(int(recording.stdout), rel=0.05)
    assert recording.total("garbage") > 80 * MIB and recording.total("garbage", metric="unfreed") < MIB
    assert not notes(recording) & {"contradictions", "julia", "julia_inner"}
    assert recording.report["resident"]["at_end"]["runtime_slack"] > 0


def test_code_without_a_line_shows_none(lab, julia):
    recording = record(lab, julia, """powers() = [BigInt(2)^20000 + i for i in 1:4000]
        const kept = powers()""")
    frames = {frame for stack in recording.folded("bytes", "--lines") for frame in stack}
    assert any(frame.startswith("powers (") for frame in frames)
    assert not any(frame.endswith(":4294967295)") for frame in frames)


def test_top_level_code_and_closures_have_their_lines(lab, julia):
    lab.write("other.jl", "\nincluded = ones(9 << 20)")
    recording = record(lab, julia, """a = ones(12 << 20)
        b = rand(6 << 20)
        c = a .+ 1
        include("other.jl")
        fit(n) = map(1:n) do i
            ones(1 << 20)
        end
        sized(; n) = ones(n)
        d = fit(7); e = sized(n = 8 << 20)
        f = [ones(1 << 20) for _ in 1:10]
        sleep(0.2)""")
    owners = {(row["function"].removeprefix("fit."), row["line"]): row["resident"] // (8 * MIB)
              for row in recording.json()["owners"] if row["part"] == "live" and row["resident"] > 40 * MIB
              and row["line"] != 2}
    assert owners == {("top-level scope", 1): 12, ("top-level scope", 3): 12, ("<closure>", 6): 7,
                      ("sized", 8): 8, ("top-level scope", 10): 10}
    stacks = recording.folded("bytes", "--lines")
    for name, size in ("script.jl", 6), ("other.jl", 9):
        found = stacks.through(f"top-level scope ({lab.path / name}:2)")
        assert size in [value // (8 * MIB) for value in found.values()]
