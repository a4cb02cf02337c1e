/// Opens and stops a running process for an inspection.
#include "inspect/live_process.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/signals.h"
#include "base/units.h"
#include "inspect/stop_estimate.h"
#include "launch/attach/remote.h"
#include "launch/attach/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

/// malloc's inner functions have no symbols. They lie before its first public one, within this distance.
#define INNER_CODE_BYTES (24 * KIB)

enum {
	TRANSFER_PAUSE_US = 2000,
};

static struct error *refuse_access(int32_t pid, int failure)
{
	char scope[8];
	if (failure == ENOENT || failure == ESRCH)
		return error_new("there is no such process%s",
				 proc_is_hidden(pid) ? " that you may see" : "");
	if (failure != EACCES && failure != EPERM)
		return error_from_errno(failure, "cannot reach its memory");
	if (file_peek(scope, sizeof scope, "/proc/sys/kernel/yama/ptrace_scope") && *scope != '0')
		return error_new("you may not read its memory: kernel.yama.ptrace_scope is %c, so %s", *scope,
				 *scope == '3' ? "nobody can" : "that takes root or CAP_SYS_PTRACE");
	return error_new("you may not read its memory; run heaptally as its user, or as root");
}

static struct error *check_program(int32_t tid)
{
	Elf64_Ehdr header;
	SCOPED(memory) char *path = string_format("/proc/%d/exe", tid);
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (read(fd, &header, sizeof header) == sizeof header && header.e_ident[EI_CLASS] == ELFCLASS32)
		return error_new("it is a 32-bit program");
	return NULL;
}

static void find_mapping_code(struct inspected_process *process, struct remote_library *libc)
{
	static const char *const functions[MAPPING_FUNCTION_COUNT] = { "brk",    "sbrk",   "mmap",
								       "munmap", "mremap", "mprotect",
								       "madvise" };
	for (size_t i = 0; i < LENGTH(functions); i++) {
		const Elf64_Sym *symbol = remote_symbol(libc, functions[i]);
		uint64_t start = symbol ? libc->bias + symbol->st_value : 0;
		process->mapping_code[i] =
			(struct address_range){ start, symbol ? start + symbol->st_size : 0 };
	}
}

static void find_malloc_code(struct inspected_process *process)
{
	static const char *const functions[] = { "malloc",  "free",        "calloc",
						 "realloc", "malloc_trim", "posix_memalign" };
	struct address_range *code = &process->malloc_code;
	ARRAY_EACH(area, &process->areas) {
		if (code->end || area->offset ||
		    !(area_is_named(area, "libc.so.") || area_is_named(area, "libc-2.")))
			continue;
		SCOPED(remote_library)
		struct remote_library libc = remote_library_read(process->memory_fd, area->start);
		find_mapping_code(process, &libc);
		for (size_t i = 0; i < LENGTH(functions); i++) {
			const Elf64_Sym *symbol = remote_symbol(&libc, functions[i]);
			if (!symbol)
				continue;
			uint64_t start = libc.bias + symbol->st_value;
			code->start = code->end ? LESSER(code->start, start - INNER_CODE_BYTES)
						: start - INNER_CODE_BYTES;
			code->end = GREATER(code->end, start + symbol->st_size);
		}
	}
}

struct error *inspected_process_open(int32_t pid, struct inspected_process **out)
{
	TRY(proc_check());
	SCOPED(memory) char *status = proc_read_status(pid);
	if (!status)
		return refuse_access(pid, ENOENT);
	if (proc_field(status, "Tgid:") != (uint64_t)pid)
		return error_new("it is a thread of process %d", (int)proc_field(status, "Tgid:"));
	if (pid == getpid())
		return error_new("that is heaptally itself");
	SCOPED(inspected_process) struct inspected_process *process = NEW(struct inspected_process);
	*process = (struct inspected_process){ pid, proc_living_thread(pid) };
	if (!proc_read_usage(pid, &process->usage))
		return error_new("it has ended, or is a thread of the kernel");
	SCOPED(memory) char *path = string_format("/proc/%d/mem", process->living_tid);
	process->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (process->memory_fd < 0)
		return refuse_access(pid, errno);
	process->memory = live_memory_new(process->living_tid, process->memory_fd);
	process->source = live_memory_source(process->memory);
	if (!proc_read_areas_with_sizes(pid, &process->areas))
		return refuse_access(pid, errno);
	TRY(check_program(process->living_tid));
	find_malloc_code(process);
	*out = TAKE(process);
	return NULL;
}

void inspected_process_free(struct inspected_process *process)
{
	if (!process)
		return;
	inspected_process_resume(process);
	live_memory_free(process->memory);
	drop_proc_areas(&process->areas);
	free(process);
}

void inspected_process_announce(const struct inspected_process *process,
				const struct inspect_options *options, bool with_pointers)
{
	if (!options->announce)
		return;
	uint64_t bytes = process->usage.anonymous_bytes + process->usage.swap_bytes;
	uint64_t copy_ns =
		with_pointers ? stop_estimate_pointers_ns(process->source, &process->areas, bytes) : 0;
	options->announce(options->context, bytes, stop_estimate_walk_ns(bytes) + copy_ns);
}

/// A stop would make a long write, or a receive with MSG_WAITALL, return with part of its data.
static struct error *await_transfers(int32_t pid, uint64_t limit_ns)
{
	SCOPED(array) struct transfer_watch watch = { 0 };
	for (uint64_t started_ns = clock_now_ns();; usleep(TRANSFER_PAUSE_US)) {
		SCOPED(array) struct pid_list tids = { 0 };
		proc_add_threads(pid, &tids);
		int32_t busy_tid = 0;
		ARRAY_EACH(tid, &tids)
			busy_tid = transfer_is_likely(&watch, *tid) ? *tid : busy_tid;
		if (!busy_tid)
			return NULL;
		if (clock_now_ns() - started_ns > limit_ns)
			return error_new(
				"its thread %d is waiting in a write or a receive that a stop may cut short; "
				"try later, or add --despite-transfer if the program copes with short ones",
				busy_tid);
	}
}

struct safe_point {
	const struct inspected_process *process;
	const struct inspection_stop *how;
};

/// malloc makes these calls with its structures half changed.
static bool changes_mappings(int64_t call)
{
	return call == SYS_brk || call == SYS_mmap || call == SYS_munmap || call == SYS_mremap ||
	       call == SYS_mprotect || call == SYS_madvise;
}

static bool is_in_malloc(const struct inspected_process *process, uint64_t pc)
{
	for (size_t i = 0; i < LENGTH(process->mapping_code); i++)
		if (pc >= process->mapping_code[i].start && pc < process->mapping_code[i].end)
			return true;
	return pc >= process->malloc_code.start && pc < process->malloc_code.end;
}

static bool is_at_safe_point(const void *context, const struct stopped_thread *thread)
{
	const struct safe_point *point = context;
	int64_t call = thread->call.number;
	if (call >= 0 ? changes_mappings(call) : is_in_malloc(point->process, thread->registers.pc))
		return false;
	return !point->how->is_at_safe_point || point->how->is_at_safe_point(point->how->context, thread);
}

static struct error *refuse_stop(int32_t pid)
{
	SCOPED(memory) char *status = proc_read_status(pid);
	if (status && proc_field(status, "TracerPid:"))
		return error_new("process %d is tracing it; --no-stop reads it all the same",
				 (int)proc_field(status, "TracerPid:"));
	return error_new("ptrace may not stop it; --no-stop reads it while it runs");
}

static void allow_suspension(int how)
{
	sigset_t suspending = SIGNAL_SET(SIGTSTP, SIGTTIN, SIGTTOU);
	pthread_sigmask(how, &suspending, NULL);
}

struct error *inspected_process_stop(struct inspected_process *process, const struct inspection_stop *how)
{
	if (!how->despite_transfer)
		TRY(await_transfers(process->pid, how->transfer_limit_ns));
	allow_suspension(SIG_BLOCK);
	process->stop_started_ns = clock_now_ns();
	process->stop = process_stop_new(&(struct stop_request){
		process->pid, .has_agent = how->has_agent, .despite_calls = true,
		.is_at_safe_point = is_at_safe_point, .context = &(struct safe_point){ process, how } });
	if (process_stop_result(process->stop)->outcome != STOP_DONE) {
		inspected_process_resume(process);
		return refuse_stop(process->pid);
	}
	live_memory_use_pid(process->memory);
	drop_proc_areas(&process->areas);
	if (proc_read_areas_with_sizes(process->pid, &process->areas) && inspected_process_is_alive(process))
		return NULL;
	inspected_process_resume(process);
	return error_new("it has ended, or started another program");
}

void inspected_process_resume(struct inspected_process *process)
{
	if (!process->stop)
		return;
	process_stop_free(TAKE(process->stop));
	process->stopped_ns = clock_now_ns() - process->stop_started_ns;
	allow_suspension(SIG_UNBLOCK);
}

bool inspected_process_is_alive(const struct inspected_process *process)
{
	// Once the address space has gone, a read gives nothing, where otherwise it fails or succeeds.
	return pread(process->memory_fd, &(char){ 0 }, 1, 0) != 0;
}
