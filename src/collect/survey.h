/// Looks at a process's pages for the trackers `globals` and `pagemap`.
#pragma once

#include "collect/state.h"
#include "wire/layout_records.h"

/// Notes a binary's data, for the survey that follows.
void survey_add_globals(struct collector *collector, struct image *image,
			const struct globals_record *record);
/// The process is about to end, and waits for `ticket` in `ring`.
void survey_at_end(struct collector *collector, struct image *image, struct ring *ring, uint32_t ticket);
/// Looks at every living process while it runs on, if `pagemap` is tracked.
void survey_at_snapshot(struct collector *collector);
