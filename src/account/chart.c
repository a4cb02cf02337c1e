/// Keeps a bounded number of samples of the heap's size and the resident size.
#include "account/chart.h"

#include "base/macros.h"

enum {
	MAX_SAMPLES = 1024
};

void chart_init(struct chart *chart, uint64_t first_width)
{
	*chart = (struct chart){ .width = first_width, .next_time = first_width };
}

void chart_free(struct chart *chart)
{
	array_free(&chart->samples);
}

static void widen(struct chart *chart)
{
	chart->width *= 2;
	struct sample *last = chart->samples.items;
	ARRAY_EACH(sample, &chart->samples) {
		if (sample->time / chart->width != last->time / chart->width) {
			*++last = *sample;
			continue;
		}
		last->heap_bytes = GREATER(last->heap_bytes, sample->heap_bytes);
		sample_join_readings(last, sample);
		last->calls = sample->calls;
		last->allocated_bytes = sample->allocated_bytes;
	}
	chart->samples.count = (size_t)(last - chart->samples.items) + 1;
}

static void begin_sample(struct chart *chart, uint64_t time, uint64_t live_bytes)
{
	array_add(&chart->samples, chart->current);
	chart->current = (struct sample){ .time = time,
					  .heap_bytes = live_bytes,
					  .calls = chart->current.calls,
					  .allocated_bytes = chart->current.allocated_bytes };
}

void chart_advance(struct chart *chart, uint64_t time, uint64_t live_bytes)
{
	uint64_t start = time - time % chart->width;
	// A quiet stretch gets its own sample, or the last one's maximum would seem to last through it.
	if (start > chart->next_time)
		begin_sample(chart, chart->next_time, live_bytes);
	begin_sample(chart, start, live_bytes);
	while (time / chart->width >= MAX_SAMPLES)
		widen(chart);
	chart->next_time = time - time % chart->width + chart->width;
}

void chart_add_resident(struct chart *chart, const struct sample *reading)
{
	sample_join_readings(&chart->current, reading);
}
