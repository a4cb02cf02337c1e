/// Tracks the resources that an sp-rtrace trace has allocated and not yet freed.
#include "open/rtrace/live.h"

#include "base/memory.h"

#include <string.h>

void **live_set_add(struct live_set *set, const struct trace_event *event)
{
	struct map *latest = &set->latest[event->resource];
	uint32_t older = map_get(latest, event->id), slot = set->first_free;
	if (older && set->trace->resources.items[event->resource].is_counted) {
		set->entries.items[older - 1].reference_count++;
		return NULL;
	}
	if (slot)
		set->first_free = set->entries.items[slot - 1].older;
	else
		slot = (uint32_t)array_add(&set->entries, { 0 }) + 1;
	set->entries.items[slot - 1] = (struct live_entry){ NULL, set->added_count++, older, 1 };
	map_put(latest, event->id, slot);
	return &set->entries.items[slot - 1].data;
}

void *live_set_remove(struct live_set *set, const struct trace_event *event)
{
	struct map *latest = &set->latest[event->resource];
	uint32_t slot = map_get(latest, event->id);
	struct live_entry *entry = slot ? &set->entries.items[slot - 1] : NULL;
	if (!entry || --entry->reference_count)
		return NULL;
	if (entry->older)
		map_put(latest, event->id, entry->older);
	else
		map_remove(latest, event->id);
	entry->older = set->first_free;
	set->first_free = slot;
	return TAKE(entry->data);
}

void live_set_follow(struct live_set *set, const struct trace_event *event)
{
	if (event->is_free) {
		free(live_set_remove(set, event));
		return;
	}
	void **data = live_set_add(set, event);
	if (!data)
		return;
	SCOPED(array) struct buffer packed = { 0 };
	array_reserve(&packed, 512);
	trace_event_pack(event, &packed);
	*data = trace_event_unpack(memory_copy(packed.items, packed.count));
}

static int compare_order(const void *a, const void *b)
{
	return COMPARE(((const struct live_entry *)a)->order, ((const struct live_entry *)b)->order);
}

void live_set_finish(struct live_set *set)
{
	size_t count = 0;
	ARRAY_EACH(entry, &set->entries)
		if (entry->data)
			set->entries.items[count++] = *entry;
	set->entries.count = count;
	array_sort(&set->entries, compare_order);
}

void drop_live_set(struct live_set *set)
{
	ARRAY_EACH(entry, &set->entries)
		free(entry->data);
	array_free(&set->entries);
	for (size_t i = 0; i < LENGTH(set->latest); i++)
		map_free(&set->latest[i]);
}

struct error *trace_leaks_read(const char *path, struct trace_leaks *leaks)
{
	TRY(trace_reader_open(path, &leaks->reader));
	leaks->set.trace = trace_reader_tables(leaks->reader);
	for (struct trace_event event; trace_reader_next(leaks->reader, &event);)
		live_set_follow(&leaks->set, &event);
	live_set_finish(&leaks->set);
	return trace_reader_check(leaks->reader);
}

static int compare_ids(const void *left, const void *right)
{
	const struct trace_event *a = ((const struct live_entry *)left)->data,
				 *b = ((const struct live_entry *)right)->data;
	return COMPARE(a->id, b->id);
}

void trace_leaks_sort_blocks(struct trace_leaks *leaks)
{
	const struct trace *trace = leaks->set.trace;
	ARRAY_EACH(entry, &leaks->set.entries) {
		const struct trace_event *event = entry->data;
		if (trace->resources.count > 1 &&
		    strcmp(trace->resources.items[event->resource].name, "memory") != 0)
			free(TAKE(entry->data));
	}
	live_set_finish(&leaks->set);
	array_sort(&leaks->set.entries, compare_ids);
}

void drop_trace_leaks(struct trace_leaks *leaks)
{
	drop_live_set(&leaks->set);
	trace_reader_free(leaks->reader);
}
