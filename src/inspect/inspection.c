/// Walks an inspected process's heap, and enters its blocks in the accounts under one frame for each size.
#include "inspect/inspection.h"

#include "account/blocks.h"
#include "account/profile_builder.h"
#include "base/memory.h"
#include "base/units.h"
#include "inspect/graph_scan.h"
#include "inspect/walk_notes.h"

#include <inttypes.h>
#include <malloc.h>

/// Other memory must be searched for pointers too. Above both limits, that would take long and explain
/// little.
#define MIN_OUTSIDE_BYTES (256 * MIB)
#define OUTSIDE_RATIO 10

enum {
	/// Up to here each size has a frame of its own, and above it each power of two.
	EXACT_SIZE_BYTES = 4096 + 8,
	SIZE_CLASS_COUNT = EXACT_SIZE_BYTES / 8 + 1 + 64,
	SITE_CAPACITY = 1 << 12,
};

_Static_assert(2 * SIZE_CLASS_COUNT < SITE_CAPACITY, "each class of either allocator has a site");

struct inspection *inspection_new(const struct inspect_options *options, enum inspected kind)
{
	struct inspection *inspection = NEW(struct inspection);
	inspection->options = options;
	struct accounts *accounts = inspection->accounts = accounts_new(SITE_CAPACITY);
	accounts->profile->run.inspected = kind;
	accounts->profile->run.exit = EXIT_UNKNOWN;
	accounts->profile->run.complete = true;
	accounts->profile->run.started_unix_ns = clock_read_ns(CLOCK_REALTIME);
	accounts_add_process(accounts, &inspection->process,
			     (struct process){ .rank = -1, .exit = EXIT_UNKNOWN, .recorded = true });
	inspection->space = space_new(accounts, &inspection->process);
	inspection->cache = module_cache_new(&options->search);
	return inspection;
}

void inspection_free(struct inspection *inspection)
{
	if (!inspection)
		return;
	drop_scan(&inspection->scan);
	module_cache_free(inspection->cache);
	if (inspection->space)
		space_free(inspection->accounts, inspection->space);
	accounts_free(inspection->accounts);
	array_free(&inspection->threads);
	array_free(&inspection->modules);
	drop_heap_walk(&inspection->walk);
	free(inspection);
}

static void show_walk(void *context, uint64_t done_bytes)
{
	const struct inspection *inspection = context;
	const struct inspect_options *options = inspection->options;
	if (options->progress)
		options->progress(options->context, "walking the heap", done_bytes, inspection->memory_bytes);
}

static size_t size_class_of(uint64_t size)
{
	return size <= EXACT_SIZE_BYTES ? size / 8
					: EXACT_SIZE_BYTES / 8 + 64 - (size_t)__builtin_clzll(size);
}

static char *describe_size(const struct walked_block *block)
{
	uint64_t size = block->size, floor = UINT64_C(1) << (63 - __builtin_clzll(size | 1));
	if (size <= EXACT_SIZE_BYTES)
		return string_format("%s of %" PRIu64 " B", block->is_python ? "Python objects" : "blocks",
				     size);
	unsigned unit = (unsigned)__builtin_ctzll(floor) / 10;
	return string_format("blocks of %" PRIu64 "-%" PRIu64 " %ciB", floor >> 10 * unit,
			     2 * floor >> 10 * unit, " KMGTPE"[unit]);
}

static uint32_t add_site(struct accounts *accounts, uint32_t thread, const struct walked_block *block)
{
	struct profile *profile = accounts->profile;
	SCOPED(memory) char *name = describe_size(block);
	uint32_t place = (uint32_t)array_add(&profile->places, { .function = profile_intern(profile, name) });
	uint32_t frame = (uint32_t)array_add(&profile->frames, { .place = place, .kind = FRAME_SCRIPT });
	text_id entry = profile_intern(profile, block->is_python ? "PyObject_Malloc" : "malloc");
	return accounts_site(accounts, trie_child(&accounts->trie, 0, frame),
			     accounts_origin(accounts, (struct origin){ thread, .entry = entry }));
}

static void index_blocks(struct inspection *inspection)
{
	struct block_index *index = inspection->scan.index = block_index_new(inspection->walk.blocks.count);
	if (!index)
		return;
	uint32_t thread = accounts_add_thread(inspection->accounts, &inspection->process, 0, "all threads");
	uint32_t sites[2][SIZE_CLASS_COUNT] = { 0 };
	ARRAY_EACH(block, &inspection->walk.blocks) {
		uint32_t *site = &sites[block->is_python][size_class_of(block->size)];
		*site = *site ? *site : add_site(inspection->accounts, thread, block);
		uint64_t size = LESSER((uint64_t)block->size, (UINT64_C(1) << GRAPH_SIZE_BITS) - 1);
		block_index_add(index, (struct graph_block){ block->start, .size = size, .site = *site });
	}
	array_free(&inspection->walk.blocks);
}

static void show_step(const struct inspection *inspection, const char *step)
{
	if (inspection->options->progress)
		inspection->options->progress(inspection->options->context, step, 0, 0);
}

void inspection_walk(struct inspection *inspection)
{
	SCOPED(array) ARRAY(uint64_t) pointers = { 0 };
	ARRAY_EACH(thread, &inspection->threads)
		array_add(&pointers, thread->registers.thread_pointer);
	heap_walk_read(&(struct heap_walk_input){ inspection->source, inspection->areas, pointers.items,
						  pointers.count, inspection->is_cut_off, show_walk,
						  inspection },
		       &inspection->walk);
	index_blocks(inspection);
}

void inspection_read_pointers(struct inspection *inspection, uint64_t outside_bytes)
{
	show_step(inspection, "reading the blocks' pointers");
	if (inspection->is_cut_off)
		inspection->scan.failure = "the core is cut off";
	else if (outside_bytes > GREATER(MIN_OUTSIDE_BYTES, OUTSIDE_RATIO * inspection->walk.walked_bytes))
		inspection->scan.failure = "nearly all of the memory lies outside the heaps that can be read";
	else
		graph_scan_read(inspection);
}

struct error *inspection_conclude(struct inspection *inspection)
{
	struct accounts *accounts = inspection->accounts;
	const struct block_index *index = inspection->scan.index;
	if (!index)
		return error_new("it has over 500 million blocks");
	show_step(inspection, "adding up the blocks");
	const struct actor actor = { accounts, inspection->space, 1 };
	for (const struct graph_block *block = index->blocks; block < index->blocks + index->count; block++)
		block_allocated(actor, RESOURCE_HEAP, block->start, block->size, block->site);
	accounts->profile->run.heap_free_bytes = inspection->walk.free_bytes;
	profile_note(accounts->profile, "inspected", 0,
		     "This is one moment, without stacks. Sizes are those that the allocator gave, which are "
		     "a little more than was asked for.");
	walk_notes_add(&inspection->walk, accounts->profile->run.inspected == INSPECTED_RUNNING,
		       accounts->profile);
	return NULL;
}

struct profile *inspection_build_profile(struct inspection *inspection)
{
	struct profile *profile = profile_build(inspection->accounts, true);
	space_free(inspection->accounts, TAKE(inspection->space));
	malloc_trim(0); // The graph takes its memory from the kernel, and would not reuse the table's.
	show_step(inspection, "working out types and holders");
	graph_scan_conclude(inspection, profile);
	return profile;
}
