/// Collects the named items of a ledger, which divides resident memory by cause.
#include "measure/ledger_items.h"

#include "base/memory.h"
#include "base/units.h"

#include <string.h>

/// A file with less in RAM gets no row, unless the program made a shared mapping of it.
#define MIN_FILE_BYTES (256 * KIB)

void ledger_items_add(struct ledger_items *items, struct ledger_item item, const char *name)
{
	if (!item.bytes)
		return;
	item.name = string_pool_intern(&items->names, name);
	uint64_t key = map_pair(item.name, item.site << 4 | item.part);
	if (!map_get(&items->indexes, key)) {
		map_put(&items->indexes, key, (uint32_t)array_add(&items->rows, item) + 1);
		return;
	}
	struct ledger_item *row = &items->rows.items[map_get(&items->indexes, key) - 1];
	row->bytes += item.bytes;
	row->unused_bytes += item.unused_bytes;
}

/// The kernel calls anonymous shared memory a deleted /dev/zero. The caller frees the result.
static char *name_of(const struct proc_area *area)
{
	const char *deleted = strstr(area->name, " (deleted)");
	if (strncmp(area->name, "/dev/zero", 9) == 0)
		return string_copy("");
	return string_format("%.*s", (int)(deleted ? (size_t)(deleted - area->name) : strlen(area->name)),
			     area->name);
}

static uint64_t identity_of(const struct proc_area *area)
{
	return hash_mix(area->device) ^ area->inode;
}

void ledger_items_add_files(struct ledger_items *items, const struct resident_pages *pages,
			    const struct mapped_ranges *mappings, bool alone)
{
	SCOPED(memory) uint64_t *whole = NEW_ARRAY(uint64_t, pages->areas.count);
	SCOPED(map) struct map file_kib = { 0 };
	size_t index = 0;
	ARRAY_EACH(run, &pages->mapped) {
		while (pages->areas.items[index].end <= run->start)
			index++;
		whole[index] += run->end - run->start;
		uint64_t file = identity_of(&pages->areas.items[index]);
		uint64_t kib = map_get(&file_kib, file) + (run->end - run->start) / KIB;
		map_put(&file_kib, file, (uint32_t)LESSER(kib, UINT32_MAX));
	}
	size_t next = 0;
	for (index = 0; index < pages->areas.count; index++) {
		const struct proc_area *area = &pages->areas.items[index];
		while (next < mappings->count && mappings->items[next].end <= area->start)
			next++;
		bool has_site = next < mappings->count && mappings->items[next].start < area->end;
		bool is_shared = resident_pages_is_shared_memory(area);
		if (!whole[index] || (map_get(&file_kib, identity_of(area)) < MIN_FILE_BYTES / KIB &&
				      !(has_site && area->shared)))
			continue;
		SCOPED(memory) char *name = name_of(area);
		bool is_divided = !alone && index < pages->area_shares.count;
		ledger_items_add(items,
				 (struct ledger_item){
					 .site = has_site ? mappings->items[next].site : 0,
					 .part = is_shared ? LEDGER_SHARED : LEDGER_FILES,
					 .bytes = is_divided
							  ? (uint64_t)(pages->area_shares.items[index] + 0.5)
							  : whole[index] },
				 name);
	}
}

void ledger_items_free(struct ledger_items *items)
{
	array_free(&items->rows);
	string_pool_free(&items->names);
	map_free(&items->indexes);
}
