/// Tells the agents which programs, ranks and frames to leave out.
#include "collect/core/filters.h"

#include "base/memory.h"

#include <string.h>

static char *put_filters(struct profile *profile, char *at, const struct text_list *patterns, char sign)
{
	ARRAY_EACH(pattern, patterns) {
		*at++ = sign;
		at = stpcpy(at, *pattern) + 1;
		profile_note(profile, "filtered", 0,
			     sign == FILTER_ONLY ? "Programs were recorded only if chosen, as with --only %s."
						 : "Programs called %s were not recorded (--skip).",
			     *pattern);
	}
	return at;
}

static void note_ranks(struct profile *profile, bool is_job, const struct rank_filter *filter)
{
	SCOPED(memory) char *list = string_copy("");
	for (const struct rank_range *range = filter->ranges; range < filter->ranges + filter->count;
	     range++) {
		SCOPED(memory) char *before = list;
		list = string_format(range->first == range->last ? "%s,%d" : "%s,%d-%d", before, range->first,
				     range->last);
	}

	profile_note(profile, "filtered", 0, "Ranks other than %s were not recorded (--ranks)%s.", list + 1,
		     is_job ? "" : ", though their resident memory counts");
}

void filters_apply(const struct collector_options *options, struct control *control,
		   struct wire_settings *settings, struct profile *profile)
{
	const struct steering_options *steering = &options->recording.steering;
	char *at = put_filters(profile, control->program_filters, &steering->only, FILTER_ONLY);
	put_filters(profile, at, &steering->skip, FILTER_SKIP);
	control->ranks = steering->ranks;
	if (steering->ranks.count)
		note_ranks(profile, options->job, &steering->ranks);
	if (steering->ignores_children) {
		settings->only_pid = options->root_pid;
		profile_note(profile, "filtered", 0, "Child processes were not recorded (--skip-children).");
	}
	settings->depth_limit = steering->depth_limit;
	if (steering->depth_limit)
		profile_note(profile, "depth", 0,
			     "Stacks were cut to their innermost %u frames (--stack-depth).",
			     steering->depth_limit - 1);
}
