/// Lists the resources that a process has not released by its end.
#include "account/unreleased.h"

#include "account/blocks.h"
#include "account/live_resources.h"
#include "base/units.h"

#include <string.h>

enum {
	MAX_ROWS = 100000,
	/// Every process inherits some, so a large build would fill the table with them.
	MAX_ROWS_FOR_INHERITED = 10000,
};

struct item {
	struct unreleased row;
	const char *text;
};

static int compare_kinds(const struct item *a, const struct item *b)
{
	if (a->row.resource != b->row.resource)
		return COMPARE(a->row.resource, b->row.resource);
	if (a->row.site != b->row.site)
		return COMPARE(a->row.site, b->row.site);
	// Those without a site are descriptors, whose numbers mean something.
	return a->row.site ? strcmp(a->text, b->text) : COMPARE(a->row.id, b->row.id);
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;
	int order = compare_kinds(a, b);
	return order ? order : COMPARE(a->row.id, b->row.id);
}

static bool describe(const struct accounts *accounts, struct address_space *space,
		     const struct profile *profile, const struct live_resource *held, struct unreleased *row)
{
	struct block block = { 0 };
	bool is_own = live_table_find(space_table(space, held->resource), held->id, &block) &&
		      !block_is_inherited(space, block);
	*row = (struct unreleased){ .process = space->process->row,
				    .resource = held->resource,
				    .kind = held->is_inherited ? UNRELEASED_INHERITED : UNRELEASED_UNSEEN,
				    .id = held->id,
				    .count = 1,
				    .bytes = is_own ? block.size : 1 };
	if (!is_own)
		return held->is_confirmed &&
		       (!held->is_inherited || profile->unreleased_resources.count < MAX_ROWS_FOR_INHERITED);
	row->site = block.site;
	row->kind = row->process ? UNRELEASED_CREATED : UNRELEASED_SYSTEM_WIDE;
	row->process = profile->threads.items[accounts->sites[block.site].thread].process;
	return true;
}

void unreleased_list(const struct accounts *accounts, struct address_space *space, struct profile *profile)
{
	SCOPED(array) ARRAY(struct item) items = { 0 };
	size_t count;
	for (const struct live_resource *held = live_resources_all(space, &count); count--; held++) {
		struct item item = { .text = held->text ? held->text : "" };
		if (describe(accounts, space, profile, held, &item.row))
			array_add(&items, item);
	}
	array_sort(&items, compare_items);
	ARRAY_EACH(item, &items) {
		if (item > items.items && compare_kinds(item - 1, item) == 0) {
			struct unreleased *row =
				&profile->unreleased_resources.items[profile->unreleased_resources.count - 1];
			row->count++;
			row->bytes += item->row.bytes;
			continue;
		}
		if (profile->unreleased_resources.count >= MAX_ROWS) {
			profile_note(
				profile, "leftover_limit", 0,
				"The list of resources left at the end stops after %s entries. Totals and "
				"stacks cover them all.",
				format_count(MAX_ROWS).text);
			return;
		}
		item->row.text = profile_intern(profile, item->text);
		array_add(&profile->unreleased_resources, item->row);
	}
}
