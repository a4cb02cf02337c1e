/// Merges an input's allocation sites, their stacks and the tables that are sorted by site. Beyond a quota,
/// the smallest sites are joined.
#include "profile/merge/rows.h"

#include "base/memory.h"

enum {
	CALL_WEIGHT_BYTES = 64
};

static uint64_t weight_of(const struct site *site)
{
	return site->allocated.bytes + site->allocated.count * CALL_WEIGHT_BYTES;
}

static int compare_descending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)b, *(const uint64_t *)a);
}

/// Sites of a lower weight are joined.
static uint64_t least_weight_kept(const struct profile *profile, size_t quota)
{
	if (profile->sites.count <= quota + 1)
		return 0;
	SCOPED(array) ARRAY(uint64_t) weights = { 0 };
	ROWS_EACH(site, &profile->sites)
		array_add(&weights, weight_of(site));
	array_sort(&weights, compare_descending);
	return weights.items[quota] + 1;
}

/// Only the stacks of the sites that are kept enter the job.
static void merge_stack(struct merge_input *input, uint32_t node)
{
	const struct node *nodes = input->profile->nodes.items;
	const struct table *table = table_named("nodes");
	uint32_t *new_nodes = input_new_rows(input, "nodes");
	const uint32_t *new_frames = input_new_rows(input, "frames");
	SCOPED(array) ARRAY(uint32_t) missing = { 0 };
	for (uint32_t up = node; up && !new_nodes[up]; up = nodes[up].parent)
		array_add(&missing, up);
	while (missing.count) {
		uint32_t row = missing.items[--missing.count];
		new_nodes[row] = job_intern(
			input->job, table,
			&(struct node){ new_nodes[nodes[row].parent], new_frames[nodes[row].frame] });
	}
}

static uint32_t join_small_site(struct merge_output *job, struct map *joined, struct site site)
{
	struct profile *profile = job->profile;
	uint32_t row = map_get(joined, map_pair(site.thread, site.resource));
	if (!row) {
		uint32_t frame =
			job_intern(job, table_named("frames"), &(struct frame){ .kind = FRAME_MERGED });
		row = (uint32_t)array_add(&profile->sites, { .node = job_intern(job, table_named("nodes"),
										&(struct node){ 0, frame }),
							     .thread = site.thread,
							     .resource = site.resource });
		map_put(joined, map_pair(site.thread, site.resource), row);
	}
	// The sum of the sites' own peaks bounds how rough the history can be.
	combine_row(table_named("sites"), &profile->sites.items[row], &site, false);
	return row;
}

static int compare_cells(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;
	return a->site != b->site   ? COMPARE(a->site, b->site)
	       : a->born != b->born ? COMPARE(a->born, b->born)
				    : COMPARE(a->died * 4 + a->fate, b->died * 4 + b->fate);
}

static int compare_bins(const void *left, const void *right)
{
	const struct histogram_bin *a = left, *b = right;
	return COMPARE(map_pair(a->site, a->size_class << 16 | a->lifetime_class << 8 | a->freed_elsewhere),
		       map_pair(b->site, b->size_class << 16 | b->lifetime_class << 8 | b->freed_elsewhere));
}

static int compare_site_rss(const void *left, const void *right)
{
	const struct site_rss *a = left, *b = right;
	return COMPARE(map_pair(a->site, a->ledger), map_pair(b->site, b->ledger));
}

static int compare_own_peaks(const void *left, const void *right)
{
	const struct own_peak *a = left, *b = right;
	return COMPARE(map_pair(a->site, a->context), map_pair(b->site, b->context));
}

/// Appends the input's rows, which have been translated, in order and with equal ones added up.
#define APPEND_SORTED(stored_name, name, compare) \
	do { \
		const struct table *table_ = table_named(stored_name); \
		array_sort(&from->name, compare); \
		ARRAY_EACH(row_, &from->name) { \
			size_t count_ = to->name.count; \
			if (row_->site && count_ && compare(&to->name.items[count_ - 1], row_) == 0) \
				combine_row(table_, &to->name.items[count_ - 1], row_, false); \
			else if (row_->site) \
				array_add(&to->name, *row_); \
		} \
	} while (0)

static void merge_details(struct merge_input *input)
{
	struct profile *from = input->profile, *to = input->job->profile;
	const uint32_t *sites = input_new_rows(input, "sites"), *slots = input_new_rows(input, "moments"),
		       *ledgers = input_new_rows(input, "ledgers");
	ARRAY_EACH(cell, &from->cells) {
		cell->site = sites[cell->site];
		cell->born = (uint16_t)slots[cell->born];
		cell->died = (uint16_t)(cell->fate == FATE_LIVE ? to->moments.count - 1 : slots[cell->died]);
	}
	ARRAY_EACH(bin, &from->histogram)
		bin->site = sites[bin->site];
	ARRAY_EACH(site_rss, &from->site_rss_rows) {
		site_rss->ledger = ledgers[site_rss->ledger];
		site_rss->site = site_rss->ledger ? sites[site_rss->site] : 0;
	}
	ARRAY_EACH(item, &from->ledger_items) {
		translate_row(input, table_named("ledger_items"), item);
		if (item->ledger)
			array_add(&to->ledger_items, *item);
	}
	ARRAY_EACH(row, &from->own_peaks) // The job has no marks.
		*row = (struct own_peak){ row->kind == OWN_PEAK_STRETCH ? 0 : sites[row->site],
					  input_new_rows(input, "contexts")[row->context], 0, row->kind,
					  row->amount };
	APPEND_SORTED("own_peaks", own_peaks, compare_own_peaks);
	APPEND_SORTED("cells", cells, compare_cells);
	APPEND_SORTED("shapes", histogram, compare_bins);
	APPEND_SORTED("footprints", site_rss_rows, compare_site_rss);
}

void merge_sites(struct merge_input *input)
{
	struct merge_output *job = input->job;
	uint64_t least_weight = least_weight_kept(input->profile, job->site_quota);
	uint32_t *new_sites = input_new_rows(input, "sites");
	const struct table *table = table_named("sites");
	SCOPED(map) struct map joined = { 0 };
	for (size_t row = 1; row < input->profile->sites.count; row++) {
		struct site site = input->profile->sites.items[row];
		bool is_kept = weight_of(&site) >= least_weight;
		if (is_kept)
			merge_stack(input, site.node);
		translate_row(input, table, &site);
		site.flags |= SITE_COARSE; // The job's moments are not the input's.
		new_sites[row] = is_kept ? (uint32_t)array_add(&job->profile->sites, site)
					 : join_small_site(job, &joined, site);
	}
	merge_details(input);
}
