/// The heap's size and the resident size over time, in at most a fixed number of samples.
#pragma once

#include "base/array.h"
#include "profile/history.h"

struct chart {
	struct sample current; ///< Its `heap_bytes`, `calls` and `allocated_bytes` follow every event.
	uint64_t width, next_time; ///< In the run's time unit.
	ARRAY(struct sample) samples;
};

void chart_init(struct chart *chart, uint64_t first_width);
void chart_free(struct chart *chart);
/// Ends the current sample, once `time` has reached `next_time`.
void chart_advance(struct chart *chart, uint64_t time, uint64_t live_bytes);
/// Enters the fields of `reading` that come from /proc.
void chart_add_resident(struct chart *chart, const struct sample *reading);
