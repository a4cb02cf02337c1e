/// Reads a stopped process for the leak scan and for the graph of its objects, and then runs both.
#include "graph/scan.h"

#include "base/clock.h"
#include "base/units.h"
#include "graph/holders/summary.h"
#include "graph/leaks/from_objects.h"
#include "graph/readers.h"
#include "measure/spare_memory.h"
#include "symbols/fault_guard.h"

/// Working out a graph takes about this much, beyond the copy of the pointers.
#define WORK_BYTES_PER_BLOCK 80
#define WORK_BYTES_PER_POINTER 8
/// Its tables take twice their size in addresses, and this much for those of a fixed size.
#define RESERVED_BYTES (96 * MIB)

/// Fails the scan if its graph would end us, or take memory that the program may need to stay alive.
static void check_memory(struct scan *scan, uint64_t pointer_count, unsigned margin)
{
	const uint64_t bytes =
		scan->index->count * WORK_BYTES_PER_BLOCK + pointer_count * WORK_BYTES_PER_POINTER;
	if (bytes < MIB)
		return;
	const struct spare_memory spare = spare_memory_read();
	if (margin * bytes > spare.resident_bytes ||
	    2 * bytes * margin + RESERVED_BYTES > spare.virtual_bytes)
		scan->failure = "too little memory was left to follow its pointers";
}

static struct keep_rule choose_rule(const struct scan *scan, struct module_cache *cache)
{
	struct keep_rule rule = KEEP_RULE_LEAST;
	SCOPED(loaded_code) struct loaded_code code = loaded_code_new(cache, scan->code, &scan->stopped);
	fault_guard_begin();
	for (const struct object_reader *const *reader = object_readers; *reader; reader++)
		(*reader)->is_present(&code, &rule);
	fault_guard_end();
	return rule;
}

void scan_prepare(const struct scan *scan, struct module_cache *cache)
{
	choose_rule(scan, cache);
}

void scan_read(struct scan *scan, struct module_cache *cache)
{
	if (!scan->failure && !scan->index)
		scan->failure = "it has over 500 million blocks";
	if (!scan->failure && scan->code)
		check_memory(scan, scan->index->count, scan->is_growing ? 2 : 1);
	if (scan->failure)
		return;
	uint64_t started_ns = clock_now_ns();
	root_ranges_read(&scan->stopped);
	struct sweep_visitor visitors[2];
	size_t count = 0;
	if (scan->wants_leaks && !scan->leaks_follow_objects) {
		block_index_seal(scan->index);
		visitors[count++] = leak_scan_begin(&scan->leaks, &scan->stopped, scan->index);
	}
	if (scan->code) {
		scan->copy = sparse_copy_new(&scan->stopped, scan->index, choose_rule(scan, cache));
		visitors[count++] = sparse_copy_visitor(scan->copy);
	}
	if (!sweep_process(&scan->stopped, scan->index, visitors, count))
		scan->failure = "it was killed meanwhile";
	else if (scan->leaks.has_too_many_pointers)
		scan->failure = "its blocks hold over 4 billion pointers";
	scan->unread_places |= scan->stopped.memory->unread_places;
	scan->stopped.memory = NULL;
	scan->read_ns = clock_now_ns() - started_ns;
}

void scan_conclude_leaks(struct scan *scan)
{
	if (scan->leaks_follow_objects)
		return;
	if (scan->wants_leaks && !scan->failure)
		leak_scan_conclude(&scan->leaks);
}

void scan_conclude_holders(struct scan *scan, struct module_cache *cache)
{
	if (scan->code && !scan->failure)
		check_memory(scan, sparse_copy_pointer_count(scan->copy), 1);
	if (!scan->code || scan->failure)
		return;
	uint64_t started_ns = clock_now_ns();
	block_index_seal(scan->index);
	struct heap_image image = { &scan->stopped, scan->index, scan->copy,
				    loaded_code_new(cache, scan->code, &scan->stopped), &scan->site_frames };
	fault_guard_begin();
	SCOPED(object_graph)
	struct object_graph *graph = object_graph_new(&image, TAKE(scan->index), object_readers);
	bool has_lost_file = fault_guard_tripped();
	fault_guard_end();
	drop_loaded_code(&image.code);
	sparse_copy_free(TAKE(scan->copy));
	if (has_lost_file) {
		scan->failure = "one of its libraries was overwritten meanwhile";
		return;
	}
	if (scan->wants_leaks && scan->leaks_follow_objects)
		leak_scan_from_objects(&scan->leaks, graph);
	if (scan->skips_holders) {
		holders_add_notes(graph, scan->holders = profile_new());
		return;
	}
	scan->holders = holders_summarize(graph);
	scan->holders->heap_graphs.items[1].stop_ns = scan->read_ns;
	scan->holders->heap_graphs.items[1].work_ns = clock_now_ns() - started_ns;
}

void drop_scan(struct scan *scan)
{
	drop_leak_scan(&scan->leaks);
	drop_stopped_process(&scan->stopped);
	sparse_copy_free(scan->copy);
	block_index_free(scan->index);
	profile_free(scan->code);
	array_free(&scan->site_frames.first);
	array_free(&scan->site_frames.frames);
	profile_free(scan->holders);
}
