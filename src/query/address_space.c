/// Queries about mappings, thread stacks, global variables and page dumps.
#include "query/address_space.h"

#include "base/memory.h"

const char *const page_state_names[PAGE_STATE_COUNT] = {
	[PAGE_STATE_ABSENT] = "absent", [PAGE_STATE_WRITTEN] = "written", [PAGE_STATE_ZEROED] = "zeroes",
	[PAGE_STATE_FORKED] = "forked", [PAGE_STATE_FILE] = "file",       [PAGE_STATE_SWAPPED] = "swapped",
};

/// NULL for a site that is no mapping's, or is not selected.
static struct mapping_totals *totals_of(const struct query *query, const struct site *site, unsigned resource,
					struct mapping_kinds *kinds)
{
	for (size_t i = 0;
	     site->resource == resource && query->threads[site->thread] && i < LENGTH(kinds->kinds); i++)
		if (strcmp(profile_text(query->profile, site->entry), mapping_entries[i]) == 0)
			return &kinds->kinds[i];
	return NULL;
}

bool mapping_kinds_of(const struct query *query, struct mapping_kinds *out)
{
	const struct profile *profile = query->profile;
	unsigned resource = profile_mapping_resource(profile);
	*out = (struct mapping_kinds){ { { "anonymous", "anonymous" },
					 { "file", "files, private" },
					 { "shared", "shared" },
					 { "break", "program break" } } };
	if (!resource || profile->resources.items[resource].is_unlisted)
		return false;
	ROWS_EACH(site, &profile->sites) {
		struct mapping_totals *totals = totals_of(query, site, resource, out);
		if (!totals)
			continue;
		totals->made.count += site->allocated.count;
		totals->made.bytes += site->allocated.bytes;
		totals->peak_bytes += site->at_peak.bytes;
		totals->unfreed_bytes += site->unfreed.bytes;
	}
	SITE_RSS_EACH(site_rss, query->analysis) {
		struct mapping_totals *totals =
			totals_of(query, &profile->sites.items[site_rss->site], resource, out);
		if (!totals || profile->ledgers.items[site_rss->ledger].occasion != OCCASION_PEAK)
			continue;
		totals->reserved_bytes += site_rss->asked.bytes;
		totals->resident_bytes += site_rss->resident_bytes;
		out->has_resident = true;
	}
	return true;
}

typedef uint64_t row_size(const struct profile *profile, uint32_t row);

struct ordering {
	const struct profile *profile;
	row_size *size;
};

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct ordering *ordering = context;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	int order =
		COMPARE(ordering->size(ordering->profile, right), ordering->size(ordering->profile, left));
	return order ? order : COMPARE(left, right);
}

static void sort_rows(const struct profile *profile, row_size *size, struct row_list *rows)
{
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows,
			&(struct ordering){ profile, size });
}

static uint64_t thread_size(const struct profile *profile, uint32_t row)
{
	return thread_stack_depth(&profile->threads.items[row]);
}

void threads_by_stack_depth(const struct query *query, struct row_list *threads)
{
	for (uint32_t row = 1; row < query->profile->threads.count; row++)
		if (query->threads[row] && thread_size(query->profile, row))
			array_add(threads, row);
	sort_rows(query->profile, thread_size, threads);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_frames *a = left, *b = right;
	return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->label, b->label);
}

void thread_deepest_stack(const struct query *query, uint32_t thread, bool by_size,
			  struct frames_list *functions)
{
	const struct profile *profile = query->profile;
	size_t first = 0;
	for (size_t high = profile->deep_frames.count; first < high;) {
		size_t middle = first + (high - first) / 2;
		if (profile->deep_frames.items[middle].thread < thread)
			first = middle + 1;
		else
			high = middle;
	}
	SCOPED(map) struct map places = { 0 };
	for (; first < profile->deep_frames.count && profile->deep_frames.items[first].thread == thread;
	     first++) {
		const struct deep_frame *row = &profile->deep_frames.items[first];
		struct label_span labels = stacks_frame_labels(query->stacks, row->frame);
		uint32_t label = labels.count ? labels.items[0] : LABEL_NO_STACK;
		uint32_t function = stacks_label(query->stacks, label)->function;
		if (!map_get(&places, function))
			map_put(&places, function, (uint32_t)array_add(functions, { label }) + 1);
		struct function_frames *sum = &functions->items[map_get(&places, function) - 1];
		sum->count += row->count;
		sum->bytes += row->bytes;
	}
	if (by_size)
		array_sort(functions, compare_functions);
}

static uint64_t segment_size(const struct profile *profile, uint32_t row)
{
	return profile->data_segments.items[row].bytes + profile->data_segments.items[row].thread_local_bytes;
}

void data_segments_by_size(const struct profile *profile, struct row_list *segments)
{
	for (uint32_t row = 0; row < profile->data_segments.count; row++)
		array_add(segments, row);
	sort_rows(profile, segment_size, segments);
}

uint64_t module_resident_data(const struct profile *profile, uint32_t module)
{
	uint64_t bytes = 0;
	ARRAY_EACH(run, &profile->data_runs)
		bytes += run->module == module ? run->bytes : 0;
	return bytes;
}

static uint64_t variable_size(const struct profile *profile, uint32_t row)
{
	return profile->variables.items[row].bytes;
}

void variables_by_size(const struct profile *profile, uint32_t module, struct row_list *variables)
{
	for (uint32_t row = 0; row < profile->variables.count; row++)
		if (!module || profile->variables.items[row].module == module)
			array_add(variables, row);
	sort_rows(profile, variable_size, variables);
}

void page_dumps_select(const struct query *query, struct row_list *dumps)
{
	const struct profile *profile = query->profile;
	const struct moment *moment = &profile->moments.items[query->window.to.moment];
	bool at_snapshot =
		query->window.given && !query->window.to.is_peak && moment->kind == MOMENT_SNAPSHOT;
	SCOPED(map) struct map selected = { 0 };
	for (uint32_t row = 1; row < profile->processes.count; row++)
		if (query->processes[row])
			map_put(&selected, (uint64_t)profile->processes.items[row].pid, row);
	for (uint32_t row = 0; row < profile->page_dumps.count; row++) {
		const struct page_dump *dump = &profile->page_dumps.items[row];
		if (map_get(&selected, (uint64_t)dump->pid) &&
		    (at_snapshot ? !dump->at_end && dump->time == moment->time : dump->at_end))
			array_add(dumps, row);
	}
}

void page_dump_areas(const struct profile *profile, uint32_t dump, struct area_list *areas)
{
	size_t next = 0;
	for (uint32_t row = 0; row < profile->page_areas.count; row++) {
		const struct page_area *area = &profile->page_areas.items[row];
		if (area->dump != dump)
			continue;
		while (next < profile->page_spans.count && profile->page_spans.items[next].area < row)
			next++;
		struct area_pages pages = { area, profile->page_spans.items + next,
					    .bytes = { area->bytes } };
		for (; next < profile->page_spans.count && profile->page_spans.items[next].area == row;
		     next++) {
			const struct page_span *span = &pages.spans[pages.span_count++];
			pages.bytes[span->state] += span->bytes;
			pages.bytes[PAGE_STATE_ABSENT] -= LESSER(span->bytes, pages.bytes[PAGE_STATE_ABSENT]);
		}
		array_add(areas, pages);
	}
}

void area_piece_states(const struct area_pages *pages, uint64_t piece_bytes, size_t count, uint8_t *states)
{
	const struct page_span *first = pages->spans, *end = first + pages->span_count;
	for (size_t piece = 0; piece < count; piece++) {
		uint64_t from = piece * piece_bytes, to = from + piece_bytes, bytes[PAGE_STATE_COUNT] = { 0 };
		while (first < end && first->offset + first->bytes <= from)
			first++;
		for (const struct page_span *span = first; span < end && span->offset < to; span++)
			bytes[span->state] +=
				LESSER(span->offset + span->bytes, to) - GREATER(span->offset, from);
		states[piece] = PAGE_STATE_ABSENT;
		for (int state = 0; state < PAGE_STATE_COUNT; state++)
			states[piece] = bytes[state] > bytes[states[piece]] ? (uint8_t)state : states[piece];
	}
}
