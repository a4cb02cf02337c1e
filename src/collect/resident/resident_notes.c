/// Keeps what each image's agent reports for its ledger: where runtimes and allocators have their memory, and
/// when garbage was last collected.
#include "collect/resident/resident_notes.h"

#include "collect/intake/reader.h"

#include <string.h>

struct notes_state {
	const struct collector *collector;
};

extern const struct feature resident_notes_feature;

struct resident_notes *resident_notes_of(const struct collector *collector, struct image *image)
{
	return feature_image_state(collector, &resident_notes_feature, image);
}

static struct resident_notes *notes_in(const struct notes_state *state, struct image *image)
{
	return resident_notes_of(state->collector, image);
}

static struct error *start(void *state, struct collector *collector)
{
	*(struct notes_state *)state = (struct notes_state){ collector };
	return NULL;
}

static void index_pool(struct resident_notes *notes, size_t index)
{
	map_put(&notes->pool_numbers, notes->pools.items[index].start, (uint32_t)index + 1);
}

static void read_pool(const struct incoming_record *in)
{
	const struct pool_record *record = in->body;
	struct resident_notes *notes = notes_in(in->state, in->image);
	struct address_ranges *pools = &notes->pools;
	if (!notes->pool_numbers.count) // A forked child has only the list.
		for (size_t i = 0; i < pools->count; i++)
			index_pool(notes, i);

	struct address_range range = { record->start, record->start + record->bytes };
	uint32_t number = map_get(&notes->pool_numbers, range.start);
	if (number) {
		struct address_range *old = &pools->items[number - 1];
		// An allocator may trim the start of what it has mapped, to align it.
		range = record->is_gone ? (struct address_range){ range.end, old->end } : range;
		*old = pools->items[--pools->count];
		if (number <= pools->count)
			index_pool(notes, number - 1);
		map_remove(&notes->pool_numbers, record->start);
	}
	if ((number || !record->is_gone) && range.start < range.end &&
	    !map_get(&notes->pool_numbers, range.start))
		index_pool(notes, array_add(pools, range));
}

static void read_allocator_fact(const struct incoming_record *in)
{
	const struct allocator_record *record = in->body;
	struct resident_notes *notes = notes_in(in->state, in->image);
	if (record->fact == ALLOCATOR_RANGE)
		allocator_ranges_set(&notes->allocators,
				     (struct allocator_range){ record->start, record->start + record->bytes,
							       record->code });
	else if (record->fact == ALLOCATOR_OF_MALLOC)
		notes->allocators.malloc_code = record->code;
	else if (record->fact == ALLOCATOR_FREES_LAZILY)
		notes->frees_lazily = true;
}

/// Julia allocates an array's data before the object that owns it. Large data sets off a collection in
/// between, which says nothing about whether the array is needed.
static void read_collecting(const struct incoming_record *in)
{
	const struct collecting_record *record = in->body;
	struct resident_notes *notes = notes_in(in->state, in->image);
	uint64_t latest = in->intake->accounts->threads.items[in->reader->actor.thread].latest[RESOURCE_HEAP];
	struct block block;
	bool is_trigger = record->is_automatic && latest &&
			  live_table_find(&in->image->space->heap, latest - 1, &block) &&
			  block.born_us >= notes->collected_us[GC_HEAP_JULIA];
	notes->julia_trigger = is_trigger ? latest - 1 : 0;
}

static void read_collected(const struct incoming_record *in)
{
	const struct collected_record *record = in->body;
	struct resident_notes *notes = notes_in(in->state, in->image);
	// Advancing the clock makes every later block younger than every earlier one.
	notes->collected_us[record->runtime == RUNTIME_R ? GC_HEAP_R : GC_HEAP_JULIA] =
		++in->intake->accounts->clock.now_us;
}

static void inherit_notes(void *state, struct image *parent, struct image *child)
{
	struct resident_notes *from = notes_in(state, parent), *to = notes_in(state, child);
	to->own = from->own;
	memcpy(to->collected_us, from->collected_us, sizeof to->collected_us);
	to->julia_trigger = from->julia_trigger;
	to->frees_lazily = from->frees_lazily;
	allocator_ranges_copy(&from->allocators, &to->allocators);
	ARRAY_EACH(pool, &from->pools)
		array_add(&to->pools, *pool);
}

static void free_notes(void *state, struct image *image)
{
	struct resident_notes *notes = notes_in(state, image);
	array_free(&notes->pools);
	array_free(&notes->allocators);
	map_free(&notes->pool_numbers);
}

const struct feature resident_notes_feature = {
	.state_bytes = sizeof(struct notes_state),
	.image_state_bytes = sizeof(struct resident_notes),
	.start = start,
	.records =
		(const struct record_handler[]){
			{ RECORD_POOL, read_pool, sizeof(struct pool_record) },
			{ RECORD_COLLECTING, read_collecting, sizeof(struct collecting_record) },
			{ RECORD_COLLECTED, read_collected, sizeof(struct collected_record) },
			{ RECORD_ALLOCATOR, read_allocator_fact, sizeof(struct allocator_record) },
			{ 0 } },
	.fork = inherit_notes,
	.exit = free_notes,
};
