/// libsp-rtrace1: overlapping contexts, on top of heaptally's nested ones.
#include "compat/rtrace/library/marks.h"
#include "compat/rtrace/library/sp_rtrace_context.h"

#include <heaptally.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
	NAME_BYTES = 200
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char names[SP_CONTEXT_REGISTRY_SIZE][NAME_BYTES];
static _Atomic unsigned created_count, mask;
/// The numbers of the contexts in the mask, outermost first.
static unsigned entered[SP_CONTEXT_REGISTRY_SIZE], entered_count;

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
	pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void keep_lock_across_fork(void)
{
	pthread_atfork(take_lock, release_lock, release_lock);
}

unsigned sp_context_create(const char *name)
{
	take_lock();
	unsigned number = created_count, id = number < SP_CONTEXT_REGISTRY_SIZE ? 1u << number : 0;
	if (id) {
		char mark[NAME_BYTES + 32];
		snprintf(names[number], NAME_BYTES, "%s", name && *name ? name : "unnamed");
		snprintf(mark, sizeof mark, CONTEXT_MARK_PREFIX "%x %s", id, names[number]);
		heaptally_mark(mark);
		created_count++;
	}
	release_lock();
	return id;
}

/// Leaves as few contexts as it can: those from the outermost one that ends.
static void change_mask(unsigned added, unsigned removed)
{
	take_lock();
	unsigned wanted = (mask | added) & ~removed, held = 0, kept_count = 0;
	while (kept_count < entered_count && (wanted & 1u << entered[kept_count]))
		held |= 1u << entered[kept_count++];
	for (; entered_count > kept_count; entered_count--)
		heaptally_leave_process_context();
	for (unsigned number = 0; number < created_count; number++) {
		if (wanted & ~held & 1u << number) {
			heaptally_enter_process_context(names[number]);
			entered[entered_count++] = number;
			held |= 1u << number;
		}
	}
	mask = held;
	release_lock();
}

void sp_context_enter(unsigned id)
{
	change_mask(id, 0);
}

void sp_context_exit(unsigned id)
{
	change_mask(0, id);
}

unsigned sp_context_get_mask(void)
{
	return mask;
}

unsigned sp_context_get_count(void)
{
	return created_count;
}
