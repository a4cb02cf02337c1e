/// Follows the words in globals, stacks, registers and mappings that look like pointers, and that no reader
/// of objects has accounted for.
#include "base/memory.h"
#include "base/text.h"
#include "graph/objects/traversal.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"

#include <string.h>

static bool is_loader(const struct loaded_module *module)
{
	return module && starts_with(basename(module->path), "ld-");
}

static enum strength strength_of(const struct heap_image *image, const struct root_range *range)
{
	// The variables of malloc and of the loader have stale pointers to anywhere in the heap.
	const struct loaded_module *module =
		range->kind == ROOT_GLOBALS ? loaded_code_at(&image->code, range->start) : NULL;
	if (is_loader(module) || (module && is_libc(module->path)))
		return STRENGTH_MAPPINGS;
	return range->kind == ROOT_GLOBALS || range->kind == ROOT_THREAD_LOCALS ? STRENGTH_UNTYPED_GLOBALS
	       : range->kind == ROOT_STACK                                      ? STRENGTH_STACKS
										: STRENGTH_MAPPINGS;
}

static void begin_root(struct traversal *traversal, enum path_kind kind, char *name)
{
	traversal_root(traversal, (struct root_name){ kind, name });
	free(name);
}

static void begin_stack(struct traversal *traversal, const struct scan_thread *thread)
{
	begin_root(traversal, PATH_STACK,
		   string_format("[stack of %.*s]", (int)sizeof thread->name, thread->name));
}

/// Names the root that has `address`, and returns where that name ends.
static uint64_t begin_root_at(struct traversal *traversal, const struct root_range *range, uint64_t address)
{
	const struct heap_image *image = traversal->image;
	if (range->kind == ROOT_GLOBALS) {
		struct data_symbol variable;
		if (loaded_code_variable_at(&image->code, address, &variable)) {
			begin_root(traversal, PATH_GLOBAL,
				   demangle_symbol(variable.name, &(enum language){ 0 }));
			return variable.address + variable.size;
		}
		const struct loaded_module *module = loaded_code_at(&image->code, address);
		begin_root(traversal, PATH_UNNAMED_GLOBALS,
			   string_format("[variables of %s]", module ? basename(module->path) : "a library"));
		return address + 8;
	}
	if (range->kind == ROOT_STACK) {
		begin_stack(traversal, &image->stopped->threads.items[range->index]);
	} else if (range->kind == ROOT_THREAD_LOCALS) {
		traversal_root(traversal,
			       (struct root_name){ PATH_UNNAMED_GLOBALS, "[thread-local variables]" });
	} else if (range->kind == ROOT_POOL) {
		traversal_root(traversal, (struct root_name){ PATH_MAPPING, "[pools]" });
	} else {
		const char *name = image->stopped->areas.items[range->index].name;
		begin_root(traversal, PATH_MAPPING,
			   *name == '/' ? string_format("[mapping of %s]", basename(name))
					: string_copy("[memory outside the heap]"));
	}
	return range->end;
}

/// The block that a word may hold at the present strength, or NULL.
static const struct graph_block *held_block(struct traversal *traversal, uint64_t word)
{
	const struct object_graph *graph = traversal->graph;
	uint32_t block = block_index_find(graph->index, word);
	if (block == NO_BLOCK ||
	    (graph->states[block].node && graph->states[block].node < traversal->first_node))
		return NULL;
	struct object object = { word, &graph->index->blocks[block] };
	const struct open_reader *open =
		traversal->strength == STRENGTH_STACKS ? traversal_identify(traversal, &object) : NULL;
	return open && open->reader->ignores_stacks ? NULL : object.block;
}

static void follow_range(struct traversal *traversal, const struct root_range *range)
{
	const struct heap_image *image = traversal->image;
	// The loader still points to where ld.so.cache was mapped, and a large block often lies there by now.
	const bool ignores_interior =
		range->kind == ROOT_GLOBALS && is_loader(loaded_code_at(&image->code, range->start));
	uint64_t named_until = 0;
	for (uint64_t at = range->start;
	     (at = sparse_copy_next_pointer(image->copy, at, range->end)) < range->end; at += 8) {
		// Another allocator's blocks lie within a mapping.
		const struct graph_block *around = heap_image_block(image, at);
		if (around) {
			at = GREATER(at, (graph_block_end(around) - 1) & -8);
			if (at >= range->end)
				break;
			continue;
		}
		uint64_t word = sparse_copy_take(image->copy, at);
		const struct graph_block *block = held_block(traversal, word);
		if (!block || root_is_bin_pointer(image->stopped, at, word, block) ||
		    (ignores_interior && word - block->start > NEAR_START_BYTES))
			continue;
		if (at >= named_until)
			named_until = begin_root_at(traversal, range, at);
		traversal_follow(traversal, word, (struct target){ 0 });
	}
}

static void follow_word(struct traversal *traversal, uint64_t word)
{
	if (held_block(traversal, word))
		traversal_follow(traversal, word, (struct target){ 0 });
}

static void follow_registers(struct traversal *traversal)
{
	ARRAY_EACH(thread, &traversal->image->stopped->threads) {
		if (!thread->is_stopped)
			continue;
		begin_stack(traversal, thread);
		for (size_t i = 0; i < SCAN_REGISTER_WORDS; i++)
			follow_word(traversal, thread->registers[i]);
		// A thread may run on a block, which nothing else points to.
		follow_word(traversal, thread->stack_pointer);
	}
}

void traversal_add_untyped_roots(struct traversal *traversal)
{
	const struct stopped_process *stopped = traversal->image->stopped;
	ARRAY_EACH(range, &stopped->roots)
		if (range->kind != ROOT_NO_ROOT &&
		    strength_of(traversal->image, range) == traversal->strength)
			follow_range(traversal, range);
	if (traversal->strength != STRENGTH_STACKS)
		return;
	follow_registers(traversal);
	ARRAY_EACH(root, &stopped->kernel_roots) {
		traversal_root(traversal, (struct root_name){ PATH_MAPPING, root->holder });
		follow_word(traversal, root->word);
	}
}
