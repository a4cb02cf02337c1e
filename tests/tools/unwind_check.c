/// Makes the checking build of the agent: every stack is compared with libunwind's.
/// At the end of each process it appends "STACKS MISMATCHES" to the file named by ORACLE_REPORT.
#include "agent/core/unwind_check.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define UNW_LOCAL_ONLY
#include <libunwind.h>

enum {
	MAX_FRAMES = 4096
};

static _Atomic unsigned long stack_count, mismatch_count;

static void mismatch(const char *what)
{
	if (mismatch_count++ < 5)
		dprintf(STDERR_FILENO, "oracle: %s\n", what);
}

void unwind_check_stack(const struct stack *stack)
{
	void *frames[MAX_FRAMES];
	int count = unw_backtrace(frames, MAX_FRAMES), at = 0;
	stack_count++;
	while (at < count && (uintptr_t)frames[at] != stack->frames[stack->depth].pc)
		at++;
	for (uint32_t depth = stack->depth; depth; depth--, at++) {
		if (at >= count || (uintptr_t)frames[at] != stack->frames[depth].pc) {
			mismatch("a frame differs");
			return;
		}
	}
	// The loader's first frame has no tables. From there libunwind guesses, and we stop.
	if (at < count && stack->frames[1].pc - agent.loader_start >= agent.loader_bytes)
		mismatch("libunwind has more frames");
}

void unwind_check_prediction(struct thread *self, struct caller caller, uint64_t hash)
{
	if (stack_walk(&self->stack, caller.pc, caller.sp, caller.fp) != hash)
		mismatch("a prediction gave another stack than the walk");
	unwind_check_stack(&self->stack);
}

__attribute__((destructor)) static void report(void)
{
	const char *path = getenv("ORACLE_REPORT");
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
	dprintf(fd, "%lu %lu\n", stack_count, mismatch_count);
	close(fd);
}
