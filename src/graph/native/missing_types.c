/// Adds up the heap by the module that allocated it, and notes the large ones that have no types.
#include "graph/native/missing_types.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "graph/native/globals.h"

/// A module matters if it has allocated this much, and one part in NOTABLE_SHARE of the heap.
#define NOTABLE_BYTES MIB

enum {
	NOTABLE_SHARE = 5
};

/// These allocate for their callers.
static bool is_language_library(const struct loaded_module *module)
{
	static const char *const prefixes[] = { "libc.so", "libc-2.",     "ld-",    "libstdc++",
						"libc++",  "libgfortran", "libstd-" };
	for (size_t i = 0; i < LENGTH(prefixes); i++)
		if (starts_with(basename(module->path), prefixes[i]))
			return true;
	return false;
}

/// The innermost module of the stack that is no such library, as one more than its index; or 0.
static size_t allocating_module(const struct heap_image *image, const struct map *indexes, uint32_t site)
{
	const struct site_frames *stacks = image->site_frames;
	for (uint32_t i = stacks->first.items[site]; i < stacks->first.items[site + 1]; i++)
		if (map_get(indexes, stacks->frames.items[i].module))
			return map_get(indexes, stacks->frames.items[i].module);
	return 0;
}

static bool lacks_types(const struct native *native, const struct loaded_module *module)
{
	const struct dwarf_index *index = type_table_index(&native->types, module);
	return !index || !dwarf_index_has_types(index);
}

static void note(struct native *native, const char *code)
{
	traversal_note(
		native->traversal, "holders_debug_info",
		"Many types and the members that hold memory, since %s no debug information on types. Build "
		"with -g (in Cargo, debug = true), or install the debug symbols.",
		code);
}

static void note_by_stacks(struct native *native)
{
	const struct heap_image *image = native->image;
	const size_t site_count = image->site_frames->first.count - 1,
		     module_count = image->code.modules.count;
	SCOPED(memory) uint64_t *by_site = NEW_ARRAY(uint64_t, site_count);
	SCOPED(memory) uint64_t *by_module = NEW_ARRAY(uint64_t, module_count + 1);
	SCOPED(map) struct map indexes = { 0 };
	uint64_t total_bytes = 0;
	for (const struct graph_block *block = image->index->blocks;
	     block < image->index->blocks + image->index->count; block++) {
		const uint64_t bytes = block->is_inherited ? 0 : (uint64_t)block->size;
		by_site[block->site < site_count ? block->site : 0] += bytes;
		total_bytes += bytes;
	}
	for (uint32_t i = 0; i < module_count; i++)
		if (!is_language_library(&image->code.modules.items[i]))
			map_put(&indexes, image->code.modules.items[i].row, i + 1);
	for (uint32_t site = 0; site < site_count; site++)
		by_module[allocating_module(image, &indexes, site)] += by_site[site];
	SCOPED(array) struct buffer names = { 0 };
	int count = 0;
	for (size_t i = 0; i < module_count; i++) {
		const struct loaded_module *module = &image->code.modules.items[i];
		if (by_module[i + 1] < GREATER(NOTABLE_BYTES, total_bytes / NOTABLE_SHARE) ||
		    !lacks_types(native, module))
			continue;
		buffer_add_text(&names, count++ ? " and " : "");
		buffer_add_text(&names, basename(module->path));
	}
	buffer_add_text(&names, count > 1 ? " have" : " has");
	buffer_add(&names, "", 1);
	if (count)
		note(native, (char *)names.items);
}

/// Without stacks, only the program itself is likely to matter.
static void note_program(struct native *native)
{
	const struct heap_image *image = native->image;
	uint64_t total_bytes = 0;
	for (size_t i = 0; i < image->index->count && total_bytes < NOTABLE_BYTES; i++)
		total_bytes += image->index->blocks[i].size;
	ARRAY_EACH(module, &image->code.modules)
		if (total_bytes >= NOTABLE_BYTES && !is_language_library(module) &&
		    module_find_segment(native, module, PT_INTERP, &(GElf_Phdr){ 0 }) &&
		    lacks_types(native, module))
			note(native,
			     string_pool_format(&native->types.texts, "%s has", basename(module->path)));
}

void missing_types_note(struct native *native)
{
	if (native->has_stacks)
		note_by_stacks(native);
	else
		note_program(native);
}
