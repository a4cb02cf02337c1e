/// Asks for MADV_WIPEONFORK, and stands in for it with a fork handler and three hooks where it fails.
#include "agent/core/wipe_on_fork.h"

#include "agent/core/nolibc.h"
#include "agent/core/redirect.h"

#include <sched.h>
#include <string.h>
#include <sys/mman.h>

static void *wiped_page;
static pid_t (*real_bare_fork)(void);
static long (*real_syscall)(long, long, long, long, long, long, long);
static int (*real_clone)(int (*)(void *), void *, int, void *, pid_t *, void *, pid_t *);

static void wipe(void)
{
	memset(wiped_page, 0, nolibc_page_bytes());
}

static pid_t hook_bare_fork(void)
{
	pid_t child = real_bare_fork();
	if (!child)
		wipe();
	return child;
}

/// For a call that has returned 0, so that its arguments were valid.
static bool has_copied_memory(long number, long first_argument)
{
#ifdef SYS_fork
	if (number == SYS_fork)
		return true;
#endif
	// The flags are the first field of clone3's structure.
	return (number == SYS_clone && !(first_argument & CLONE_VM)) ||
	       (number == SYS_clone3 && !(*(const uint64_t *)first_argument & CLONE_VM));
}

static long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	long result = real_syscall(number, a, b, c, d, e, f);
	if (!result && has_copied_memory(number, a))
		wipe();
	return result;
}

struct child_start {
	int (*function)(void *);
	void *argument;
};

static int start_child(void *argument)
{
	const struct child_start *start = argument;
	wipe();
	return start->function(start->argument);
}

static int hook_clone(int (*function)(void *), void *stack, int flags, void *argument, pid_t *parent_tid,
		      void *storage, pid_t *child_tid)
{
	if (flags & CLONE_VM || !function || !stack)
		return real_clone(function, stack, flags, argument, parent_tid, storage, child_tid);
	// At the top of the child's stack. That may lie in the caller's frame, and grow over this one.
	struct child_start *start = (struct child_start *)((uintptr_t)stack & -16) - 1;
	*start = (struct child_start){ function, argument };
	return real_clone(start_child, start, flags, start, parent_tid, storage, child_tid);
}

void wipe_on_fork(void *page)
{
	static const struct redirection rows[] = {
		REDIRECTION("_Fork", hook_bare_fork, real_bare_fork),
		REDIRECTION("syscall", hook_syscall, real_syscall),
		REDIRECTION("clone", hook_clone, real_clone),
	};
	if (SYSTEM(madvise, page, nolibc_page_bytes(), MADV_WIPEONFORK) == 0 || wiped_page)
		return;
	wiped_page = page;
	// A child's handlers run in the order of their registration, and later ones may allocate.
	int (*at_fork)(void (*)(void), void (*)(void), void (*)(void), void *) =
		objects_next("__register_atfork");
	at_fork(NULL, NULL, wipe, NULL);
	redirect(objects_libc(), rows, LENGTH(rows));
}
