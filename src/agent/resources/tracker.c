/// Starts the trackers, which are the sets of hooks that --track chooses.
#include "agent/resources/tracker.h"

#include "agent/core/dlopen_watch.h"

#include <string.h>

enum {
	MAX_RUNNING = TRACKER_COUNT + MAX_TRACKER_MODULES
};

static const struct tracker *const built_in[] = {
#define X(name, resources, summary) &name##_tracker,
	TRACKERS(X)
#undef X
};

static const struct tracker *running[MAX_RUNNING];
static _Atomic size_t running_count;

/// A definition that still points into its own library is new, even if one of that name was hooked before.
static bool forget_replaced(const struct tracker *tracker)
{
	bool any = false;
	for (size_t i = 0; i < tracker->hook_count; i++) {
		const struct redirection *row = &tracker->hooks[i];
		struct definition found = objects_find(objects_first(), row->name);
		if (found.object && found.object != objects_own() &&
		    object_segment_at(found.object, found.object->l_addr + found.symbol->st_value)) {
			memset(row->original, 0, sizeof(void *));
			any = true;
		}
	}
	return any;
}

static void hook_new_libraries(void)
{
	bool is_due[MAX_RUNNING] = { 0 };
	size_t count = running_count;
	for (size_t i = 0; i < count; i++)
		is_due[i] = running[i]->hooks_later_libraries && forget_replaced(running[i]);
	for (size_t i = 0; i < count; i++)
		if (is_due[i])
			redirect(NULL, running[i]->hooks, running[i]->hook_count);
}

static bool is_running(const struct tracker *tracker)
{
	for (size_t i = 0; i < running_count; i++)
		if (running[i] == tracker)
			return true;
	return false;
}

void tracker_start(struct thread *self, const struct tracker *tracker)
{
	if (running_count == MAX_RUNNING)
		return;
	for (size_t i = 0; i < tracker->type_count; i++)
		resource_declare(self, &tracker->types[i]);
	redirect(NULL, tracker->hooks, tracker->hook_count);
	redirect(objects_own(), tracker->hooks, tracker->hook_count); // Those that the agent exports.
	if (!is_running(tracker)) {
		running[running_count] = tracker;
		running_count++;
	}
	if (tracker->hooks_later_libraries)
		dlopen_watch(hook_new_libraries);
	if (tracker->start)
		tracker->start(self);
}

void trackers_start(struct thread *self)
{
	for (size_t i = 0; i < LENGTH(built_in); i++)
		if ((agent.settings.trackers | TRACKER_BIT(mapping)) >> i & 1 ||
		    is_running(built_in[i])) // An attach leaves its hooks.
			tracker_start(self, built_in[i]);
}

void trackers_after_fork(struct thread *self)
{
	for (size_t i = 0; i < running_count; i++)
		if (running[i]->after_fork)
			running[i]->after_fork(self);
}

void trackers_finish(struct thread *self)
{
	for (size_t i = 0; i < running_count; i++)
		if (running[i]->finish)
			running[i]->finish(self);
}
