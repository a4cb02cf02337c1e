/// Decides which processes, threads and heap blocks the agent records.
#include "agent/core/event_filter.h"

#include "agent/core/access.h"
#include "agent/core/sampler.h"
#include "agent/core/sites.h"
#include "agent/core/upcalls.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/// `*` stands for any text and `?` for one byte.
static bool pattern_matches(const char *pattern, const char *name)
{
	for (const char *star = NULL, *resume = NULL; *name;) {
		if (*pattern == '*') {
			star = ++pattern;
			resume = name;
		} else if (*pattern == *name || *pattern == '?') {
			pattern++, name++;
		} else if (star) {
			pattern = star;
			name = ++resume;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}

static bool path_matches(const char *pattern, const char *path)
{
	const char *slash = strrchr(path, '/');
	return pattern_matches(pattern, slash && !strchr(pattern, '/') ? slash + 1 : path);
}

/// A program goes by the name that it was started with, a script's or a link's too, and by its file's.
static NOINLINE bool program_passes(const char *filters)
{
	char file[PATH_MAX] = "";
	SYSTEM(readlinkat, AT_FDCWD, "/proc/self/exe", file, sizeof file - 1);
	const char *started_as = (const char *)getauxval(AT_EXECFN);
	bool has_wanted = false, is_wanted = false;
	for (const char *filter = filters; *filter; filter += strlen(filter) + 1) {
		bool matches = path_matches(filter + 1, file) ||
			       (started_as && path_matches(filter + 1, started_as));
		if (*filter == FILTER_SKIP && matches)
			return false;
		has_wanted |= *filter == FILTER_ONLY;
		is_wanted |= matches;
	}
	return is_wanted || !has_wanted;
}

bool event_filter_includes_process(void)
{
	if (agent.settings.only_pid && agent.settings.only_pid != agent.pid)
		return false;
	// Such a rank has an agent only if its launcher had none.
	if (agent.control->ranks.count &&
	    rank_is_excluded(&agent.control->ranks, rank_in_environment(environ)))
		return false;
	if (!agent.control->program_filters[0])
		return true;
	char filters[PROGRAM_FILTERS_MAX_BYTES + 2] = "";
	memcpy(filters, agent.control->program_filters, PROGRAM_FILTERS_MAX_BYTES);
	return program_passes(filters);
}

void event_filter_update(struct thread *self)
{
	self->is_paused = self->scopes.pause_depth;
	self->needs_slow_path = agent.settings.leaks || agent.settings.access ||
				agent.settings.sample_bytes || agent.settings.wants_free_stacks ||
				self->is_paused;
}

bool event_filter_accepts_alloc(struct thread *self, const void *block, size_t size)
{
	// A thread starts on the slow path: the call that starts the agent has passed a mode that was not yet
	// known.
	event_filter_update(self);
	if (agent.settings.leaks)
		leaks_poll(self, block, RECORD_ALLOC);
	if (agent.settings.access && !event_filter_is_paused(self))
		access_block_allocated(block, size);
	return !event_filter_is_paused(self) &&
	       (!agent.settings.sample_bytes || sampler_take(self, block, size));
}

bool event_filter_accepts_free(struct thread *self, enum record_type type, const void *block)
{
	if (agent.settings.leaks)
		leaks_poll(self, block, type);
	if (agent.settings.access)
		access_block_freed(self, block, type == RECORD_RESIZING);
	if (agent.settings.sample_bytes && !sampler_forget(self, block))
		return false;
	if (agent.settings.wants_free_stacks)
		site_send_stack(self, CALLER());
	else
		event_filter_update(self);
	return true;
}
