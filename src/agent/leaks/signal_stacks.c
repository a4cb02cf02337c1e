/// Hooks sigaltstack(), and keeps a table of the stacks that are installed.
#include "agent/leaks/signal_stacks.h"

#include "agent/core/agent.h"
#include "agent/core/redirect.h"

#include <signal.h>

static int (*real_sigaltstack)(const stack_t *wanted, stack_t *old);
static struct signal_stack *stacks; ///< SCAN_MAX_THREADS of them.
static _Atomic uint32_t used_count; ///< No entry from here on has ever been taken.

static void forget_ended_threads(void)
{
	for (uint32_t i = 0; i < used_count; i++) {
		int32_t tid = stacks[i].tid;
		if (tid && SYSTEM(tgkill, agent.own_pid, tid, 0) == -ESRCH)
			atomic_compare_exchange_strong(&stacks[i].tid, &tid, 0);
	}
}

/// NULL if the table is full.
static struct signal_stack *take_entry(int32_t tid)
{
	for (uint32_t i = 0; i < SCAN_MAX_THREADS; i++) {
		int32_t none = 0;
		if (stacks[i].tid || !atomic_compare_exchange_strong(&stacks[i].tid, &none, tid))
			continue;
		for (uint32_t count = used_count; count <= i;)
			atomic_compare_exchange_weak(&used_count, &count, i + 1);
		return &stacks[i];
	}
	return NULL;
}

static void remember_own_stack(void)
{
	stack_t stack = { .ss_flags = SS_DISABLE };
	SYSTEM(sigaltstack, NULL, &stack);
	int32_t tid = (int32_t)SYSTEM(gettid);
	for (uint32_t i = 0; i < used_count; i++)
		if (stacks[i].tid == tid)
			stacks[i].tid = 0;
	if (stack.ss_flags & SS_DISABLE)
		return;
	struct signal_stack *entry = take_entry(tid);
	if (!entry) {
		forget_ended_threads();
		entry = take_entry(tid);
	}
	if (entry)
		entry->start = (uintptr_t)stack.ss_sp;
}

static int hook_sigaltstack(const stack_t *wanted, stack_t *old)
{
	int result = real_sigaltstack(wanted, old);
	if (wanted && result == 0)
		remember_own_stack();
	return result;
}

void signal_stacks_start(void)
{
	static const struct redirection row = REDIRECTION("sigaltstack", hook_sigaltstack, real_sigaltstack);
	if (!stacks && (stacks = nolibc_map(SCAN_MAX_THREADS * sizeof *stacks)))
		redirect(objects_libc(), &row, 1);
}

void signal_stacks_describe(struct scan_record *record)
{
	if (!stacks)
		return;
	forget_ended_threads();
	remember_own_stack(); // It may have been installed by a bare system call, or before a fork.
	record->signal_stacks = (uintptr_t)stacks;
	record->signal_stack_count = used_count;
}
