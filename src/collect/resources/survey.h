/// Looks at a process's pages for the trackers `globals` and `pagemap`.
#pragma once

#include "collect/state.h"
#include "wire/layout_records.h"

/// Notes a binary's data, for the survey that follows.
void survey_add_globals(struct collector *collector, struct image *image,
			const struct globals_record *record);
/// Takes over a SYNC_SURVEY or a SYNC_SURVEYED, and answers it once the pages have been looked at.
void survey_hold(struct collector *collector, const struct reader *reader, struct sync_record record);
/// Looks at every living process while it runs on, if `pagemap` is tracked.
void survey_at_snapshot(struct collector *collector);
