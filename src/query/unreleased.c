/// Lists and adds up the resources other than memory that were not released.
#include "query/unreleased.h"

#include "base/map.h"
#include "base/memory.h"
#include "profile/mappings.h"

#include <string.h>

static int compare_unreleased(const void *left, const void *right)
{
	const struct unreleased *a = *(const struct unreleased *const *)left,
				*b = *(const struct unreleased *const *)right;
	if ((a->kind == UNRELEASED_INHERITED) != (b->kind == UNRELEASED_INHERITED))
		return a->kind == UNRELEASED_INHERITED ? 1 : -1;
	if (a->bytes != b->bytes)
		return COMPARE(b->bytes, a->bytes);
	return a->process != b->process ? COMPARE(a->process, b->process) : COMPARE(a->id, b->id);
}

struct unreleased_rows unreleased_select(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct unreleased_rows unreleased_resources = { 0 };
	SCOPED(memory) bool *chosen = NEW_ARRAY(bool, profile->sites.count);
	ARRAY_EACH(site, &query->sites)
		chosen[*site] = true;
	ARRAY_EACH(row, &profile->unreleased_resources) {
		if (row->resource != query->resource ||
		    !(row->site ? chosen[row->site] : query->processes[row->process]))
			continue;
		array_add(&unreleased_resources.rows, row);
		unreleased_resources.counts[row->kind] += row->count;
	}
	array_sort(&unreleased_resources.rows, compare_unreleased);
	return unreleased_resources;
}

const char *unreleased_kind_name(enum unreleased_kind kind)
{
	static const char *const names[] = { [UNRELEASED_CREATED] = "created",
					     [UNRELEASED_INHERITED] = "inherited",
					     [UNRELEASED_UNSEEN] = "unseen",
					     [UNRELEASED_SYSTEM_WIDE] = "left_behind" };
	return names[kind];
}

static void add_site(struct entry_total *total, const struct site *site)
{
	amount_add(&total->allocated, site->allocated);
	amount_add(&total->at_peak, site->at_peak);
	amount_add(&total->unfreed, site->unfreed);
}

static int compare_totals(const void *left, const void *right)
{
	const struct entry_total *a = left, *b = right;
	if (a->unfreed.bytes != b->unfreed.bytes)
		return COMPARE(b->unfreed.bytes, a->unfreed.bytes);
	return a->allocated.bytes != b->allocated.bytes ? COMPARE(b->allocated.bytes, a->allocated.bytes)
							: COMPARE(a->entry, b->entry);
}

struct entry_totals entry_totals_of(const struct query *query)
{
	struct entry_totals totals = { 0 };
	SCOPED(map) struct map index = { 0 };
	ARRAY_EACH(row, &query->sites) {
		const struct site *site = &query->profile->sites.items[*row];
		if (!site->allocated.count)
			continue;
		if (!map_get(&index, site->entry))
			map_put(&index, site->entry, (uint32_t)array_add(&totals.rows, { site->entry }) + 1);
		add_site(&totals.rows.items[map_get(&index, site->entry) - 1], site);
		add_site(&totals.sum, site);
	}
	array_sort(&totals.rows, compare_totals);
	return totals;
}

bool resource_is_tracked(const struct profile *profile, size_t resource)
{
	return resource != RESOURCE_HEAP && resource != profile_mapping_resource(profile) &&
	       !profile->resources.items[resource].perf_kind;
}

struct query *query_for_resource(const struct query *query, const struct selection *selection,
				 size_t resource)
{
	struct selection other = *selection;
	other.resource = profile_text(query->profile, query->profile->resources.items[resource].name);
	other.metric = "unfreed";
	other.at = other.from = other.to = NULL;
	struct query *result = NULL;
	error_free(query_new(query->analysis, &other, &result));
	return result;
}

bool heap_is_untracked(const struct profile *profile)
{
	ARRAY_EACH(note, &profile->notes)
		if (strcmp(profile_text(profile, note->kind), "heap_untracked") == 0)
			return true;
	return false;
}
