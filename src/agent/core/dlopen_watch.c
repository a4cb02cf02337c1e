/// Notices dlopen() through the loader's own allocations. The loader allocates after it has mapped a library
/// and its dependencies, and before it relocates them. It does so through pointers of its own, which are
/// redirected here.
#include "agent/core/dlopen_watch.h"

#include "agent/core/agent.h"
#include "agent/core/redirect.h"

enum {
	MAX_WATCHERS = 8
};

static void (*watchers[MAX_WATCHERS])(void);
static void *(*next_malloc)(size_t), *(*next_calloc)(size_t, size_t);
/// The generation of the process whose thread is looking, so that a forked child finds it free.
static _Atomic uintptr_t lock_owner;

static void run_watchers(void)
{
	// The loader also allocates for threads, without its lock, when the list may be shrinking.
	if (!objects_are_being_added())
		return;
	uintptr_t mine = *agent.generation + 1;
	while (atomic_exchange(&lock_owner, mine) == mine)
		nolibc_sleep();
	for (size_t i = 0; i < MAX_WATCHERS && watchers[i]; i++)
		watchers[i]();
	lock_owner = 0;
}

static void *loader_malloc(size_t size)
{
	run_watchers();
	return next_malloc(size);
}

static void *loader_calloc(size_t count, size_t size)
{
	run_watchers();
	return next_calloc(count, size);
}

void dlopen_watch(void (*watcher)(void))
{
	for (size_t i = 0; i < MAX_WATCHERS && watchers[i] != watcher; i++) {
		if (!watchers[i]) {
			watchers[i] = watcher;
			break;
		}
	}
	struct link_map *loader = objects_loader();
	if (next_malloc || !loader)
		return;
	next_malloc = definition_address(objects_find(objects_first(), "malloc"));
	next_calloc = definition_address(objects_find(objects_first(), "calloc"));
	redirect_pointers(loader, next_malloc, loader_malloc);
	redirect_pointers(loader, next_calloc, loader_calloc);
}
