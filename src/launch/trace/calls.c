/// Decodes a traced thread's system calls: which release pages, which make processes, and which change
/// mappings.
#include "base/macros.h"
#include "base/scope.h"
#include "launch/trace/tracee.h"
#include "wire/kernel.h"

#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>

void traced_process_report(const struct traced_process *process, struct trace_event event)
{
	event.pid = process->pid;
	process->observer->report(process->observer->context, &event);
}

void traced_process_gap(struct traced_process *process, enum trace_gap gap)
{
	if (!(process->reported_gaps & 1u << gap))
		traced_process_report(process, (struct trace_event){ TRACE_GAP, .value = gap });
	process->reported_gaps |= 1u << gap;
}

static bool advice_keeps_pages(uint64_t advice)
{
	return advice <= MADV_WILLNEED || (advice >= MADV_DONTFORK && advice <= MADV_KEEPONFORK);
}

enum call_effect call_effect(const struct tracee *tracee)
{
	const uint64_t *arguments = tracee->arguments;
	if (tracee->is_foreign)
		return CALL_RELEASES;
	switch (tracee->call) {
	case SYS_mmap:
		return arguments[3] & MAP_FIXED ? CALL_RELEASES : CALL_HARMLESS;
	case SYS_brk:
		return arguments[0] && arguments[0] < tracee->process->program_break ? CALL_RELEASES
										     : CALL_HARMLESS;
	case SYS_madvise:
		return advice_keeps_pages(arguments[2]) ? CALL_HARMLESS : CALL_RELEASES;
	case SYS_munmap:
	case SYS_mremap:
	case SYS_shmat:
	case SYS_shmdt:
	case SYS_execve:
	case SYS_execveat:
	case SYS_truncate:
	case SYS_ftruncate:
	case SYS_fallocate:
	case SYS_remap_file_pages:
#ifdef SYS_process_madvise
	case SYS_process_madvise:
#endif
		return CALL_RELEASES;
#ifdef SYS_fork
	case SYS_fork:
#endif
	case SYS_clone:
	case SYS_clone3:
		return CALL_SHARES;
	default:
		return CALL_HARMLESS;
	}
}

uint64_t call_release_bytes(const struct tracee *tracee)
{
	const uint64_t *arguments = tracee->arguments;
	if (tracee->is_foreign || tracee->is_exiting)
		return UINT64_MAX;
	switch (tracee->call) {
	case SYS_mmap:
	case SYS_munmap:
	case SYS_madvise:
		return arguments[1];
	case SYS_brk:
		return tracee->process->program_break - arguments[0];
	case SYS_mremap:
		// Pages that move stay resident, but the size of a mapping that they replace is not known.
		return arguments[3] & MREMAP_FIXED ? UINT64_MAX
						   : arguments[1] - LESSER(arguments[1], arguments[2]);
	default:
		return UINT64_MAX;
	}
}

static void report_change(const struct tracee *tracee, struct mapping_change change)
{
	struct trace_event event = { TRACE_MAPPING, .tid = tracee->tid, .change = change };
	if (change.action == MAPPING_MAP || change.action == MAPPING_MOVED) {
		event.data = remote_stacks_walk(tracee->process->stacks, tracee->tid, &event.data_bytes);
		event.data_bytes *= sizeof(uint64_t);
	}
	traced_process_report(tracee->process, event);
}

void call_begin(const struct tracee *tracee)
{
	const uint64_t *arguments = tracee->arguments, page_bytes = (uint64_t)getpagesize();
	if (tracee->is_foreign)
		traced_process_gap(tracee->process, GAP_FOREIGN);
	else if (tracee->call == SYS_ptrace)
		traced_process_gap(tracee->process, GAP_TRACES);
	else if (tracee->call == SYS_munmap && mapping_can_unmap(arguments[0], arguments[1], page_bytes))
		report_change(tracee,
			      (struct mapping_change){ arguments[0], mapping_round(arguments[1], page_bytes),
						       MAPPING_UNMAP });
	else if (tracee->call == SYS_mremap)
		report_change(tracee,
			      (struct mapping_change){
				      arguments[0],
				      mapping_released_by_move(arguments[1], arguments[3], page_bytes),
				      MAPPING_MOVING });
}

void call_end(const struct tracee *tracee, uint64_t result)
{
	const uint64_t *arguments = tracee->arguments, page_bytes = (uint64_t)getpagesize();
	struct traced_process *process = tracee->process;
	if (tracee->is_foreign)
		return;
	if (tracee->call == SYS_mmap) {
		report_change(tracee,
			      (struct mapping_change){ result, mapping_round(arguments[1], page_bytes),
						       MAPPING_MAP, mapping_kind_of(arguments[3]) });
		if (!(arguments[3] & MAP_ANONYMOUS) && (arguments[2] & PROT_EXEC || arguments[3] & MAP_FIXED))
			remote_stacks_invalidate(process->stacks);
	} else if (tracee->call == SYS_mremap) {
		report_change(tracee,
			      (struct mapping_change){ result, mapping_round(arguments[2], page_bytes),
						       MAPPING_MOVED });
	} else if (tracee->call == SYS_brk) {
		if (process->program_break && result != process->program_break)
			report_change(tracee, mapping_move_break(process->program_break, result));
		process->program_break = result;
	}
}

uint64_t call_clone_flags(const struct tracee *tracee, int event, int32_t child)
{
	if (!tracee->is_foreign && tracee->call == SYS_clone)
		return tracee->arguments[0];
	// The flags come first in clone3's structure.
	long flags = !tracee->is_foreign && tracee->call == SYS_clone3
			     ? ptrace(PTRACE_PEEKDATA, tracee->tid, tracee->arguments[0], NULL)
			     : -1;
	if (flags != -1)
		return (uint64_t)flags;
	if (syscall(SYS_tgkill, tracee->process->pid, child, 0) == 0)
		return CLONE_VM | CLONE_THREAD;
	return event == PTRACE_EVENT_VFORK ? CLONE_VM : 0;
}
