/// Copies a process's modules, threads, pools and allocating stacks from the recording into a scan.
#include "collect/scans/scan_inputs.h"

#include "profile/mappings.h"

#include <string.h>

enum {
	HOLDERS_PER_SCAN = 1 << 16,
	/// Past this many rows, later scans name only the module of a global.
	SPARE_ROWS = 1 << 20,
	/// Enough to get from malloc to the function that knows the type, in code that is not optimised.
	MAX_SITE_FRAMES = 12,
	CHUNK_HEADER_BYTES = 8,
};

static void note_block(void *context, uint64_t address, struct block block)
{
	(void)address, (void)block;
	*(bool *)context = true;
}

/// Many a forked child ends with none, and its parent's heap may be large.
bool image_has_own_blocks(const struct image *image)
{
	bool any = image->process->account.heap.live_bytes > 0;
	if (!any)
		live_table_each(&image->space->heap, image->space->born_us, note_block, &any);
	return any;
}

static void add_range(void *context, uint64_t address, struct block block)
{
	array_add((struct address_ranges *)context, { address, address + block.size });
}

/// Lists what the address space holds of the resource of this name, whose ids are addresses.
static void list_ranges(const struct profile *profile, const struct address_space *space, const char *name,
			struct address_ranges *out)
{
	for (size_t row = 1; row < profile->resources.count; row++)
		if (space->tables[row] &&
		    strcmp(profile_text(profile, profile->resources.items[row].name), name) == 0)
			live_table_each(space->tables[row], 0, add_range, out);
}

/// The rows stay the same. Those of other processes' modules are left blank.
static struct profile *copy_modules(const struct profile *known, const struct image *image)
{
	struct profile *code = profile_new();
	array_extend(&code->modules, known->modules.count - 1);
	ARRAY_EACH(placement, &image->code.placements) {
		struct module module = known->modules.items[placement->module];
		module.path = profile_intern(code, profile_text(known, module.path));
		module.build_id = profile_intern(code, profile_text(known, module.build_id));
		module.names_detail = 0;
		code->modules.items[placement->module] = module;
	}
	return code;
}

static void copy_site_frames(const struct accounts *accounts, struct site_frames *out)
{
	const struct trie_node *nodes = accounts->trie.nodes;
	array_add(&out->first, 0);
	for (uint32_t site = 1; site <= accounts->site_count; site++) {
		array_add(&out->first, (uint32_t)out->frames.count);
		uint32_t node = site < accounts->site_count && accounts->sites[site].live.count
					? accounts->sites[site].node
					: 0;
		for (int depth = 0; node && depth < MAX_SITE_FRAMES; depth++, node = nodes[node].parent) {
			const struct frame *frame = &accounts->profile->frames.items[nodes[node].frame];
			if (!frame->module)
				break;
			array_add(&out->frames, { frame->module, frame->address });
		}
	}
}

/// `out` is empty. Pages that only a header of malloc's parts become one range, and in order they are cheap
/// to enter among the roots.
static void add_runtime_pools(const struct address_ranges *pools, struct address_ranges *out)
{
	ARRAY_EACH(pool, pools)
		array_add(out, { pool->start, pool->end + CHUNK_HEADER_BYTES });
	address_ranges_tidy(out);
	ARRAY_EACH(pool, out)
		pool->end -= CHUNK_HEADER_BYTES;
}

void scan_inputs_copy(struct scan *scan, const struct accounts *accounts, const struct image *image,
		      const struct heap_copy *copy, const struct address_ranges *runtime_pools,
		      bool wants_graph)
{
	const struct profile *profile = accounts->profile;
	struct stopped_process *stopped = &scan->stopped;
	scan->leaks.holder_budget = profile->reaches.count < SPARE_ROWS ? HOLDERS_PER_SCAN : 0;
	scan->leaks.sample_bytes = heap_copy_sample_bytes(accounts, copy);
	// With a graph, the only samples are those of R and Julia, which lie in their pools.
	stopped->gaps_unknown |= (scan->leaks.sample_bytes && !wants_graph) || image->gaps_unknown;
	if (scan->leaks.sample_bytes && wants_graph)
		add_runtime_pools(runtime_pools, &stopped->pools);
	list_ranges(profile, image->space, "pool", &stopped->pools);
	list_ranges(profile, image->space, MAPPING_NAME, &stopped->mappings);
	scan->unread_places = image->has_write_only ? UNREAD_PAGES : 0;
	ARRAY_EACH(placement, &image->code.placements)
		array_add(&stopped->placements, *placement);
	for (size_t i = 0; i < image->thread_rows.capacity; i++)
		if (image->thread_rows.slots[i].value)
			array_add(&stopped->handles, image->thread_rows.slots[i].key);
	if (wants_graph) {
		scan->code = copy_modules(profile, image);
		copy_site_frames(accounts, &scan->site_frames);
	}
}
