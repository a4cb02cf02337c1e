/// Follows Julia's roots: the variables of its modules, its tasks, and what its images and its runtime hold.
/// Its garbage collector counts on no other pointer, so all others to its objects are dropped.
#include "base/memory.h"
#include "base/text.h"
#include "graph/julia/julia_heap.h"

#include <string.h>

enum {
	REFERENCE_NAME = 8, ///< In a GlobalRef.
	PARTITION_KIND = 32,
	PARTITION_KIND_MASK = 15,
	PARTITION_CONSTANT = 0,
	PARTITION_BACKDATED_CONSTANT = 11,
	/// A list of the runtime's has its length, its capacity, and the address of its words.
	LIST_ITEMS = 16,
	/// Compiled code may have values in so many bytes of its stack that are in no frame's list yet.
	SPILL_BYTES = 512,
	FRAMES_TO_THREAD = 16, ///< In a Task.
	CURRENT_TO_FIRST_TASK = 24, ///< In a thread's state.
};

#define OWN_ROOT "[Julia's code and types]"

struct binding {
	uint64_t symbol;
	uint64_t place; ///< The address of its value.
};

static uint64_t spend(struct julia_heap *heap, uint64_t count)
{
	count = LESSER(count, heap->link_budget);
	heap->link_budget -= count;
	return count;
}

static uint64_t binding_count(struct julia_heap *heap, uint64_t module)
{
	uint64_t bindings = julia_word(heap, module + JULIA_MODULE_BINDINGS);
	return julia_tag(heap, bindings) == JULIA_SIMPLE_VECTOR ? spend(heap, julia_word(heap, bindings)) : 0;
}

/// One that is imported has no value of its own.
static struct binding variable_of(const struct julia_heap *heap, uint64_t module, uint64_t index)
{
	const struct julia_version *version = heap->version;
	uint64_t binding = julia_element(heap, julia_word(heap, module + JULIA_MODULE_BINDINGS), index);
	struct binding variable = { julia_word(heap, julia_word(heap, binding + version->binding_name) +
							     REFERENCE_NAME),
				    binding + version->binding_value };
	if (julia_tag(heap, variable.symbol) != JULIA_SYMBOL)
		return (struct binding){ 0 };
	uint64_t partition =
		version->binding_partitions ? julia_word(heap, binding + version->binding_partitions) : 0;
	uint64_t kind = julia_word(heap, partition + PARTITION_KIND) & PARTITION_KIND_MASK;
	if (partition && (kind == PARTITION_CONSTANT || kind == PARTITION_BACKDATED_CONSTANT))
		variable.place = partition;
	return variable;
}

static void add_module(struct julia_heap *heap, struct map *known, uint64_t value)
{
	if (julia_tag(heap, value) != JULIA_MODULE || map_get(known, value))
		return;
	map_put(known, value, true);
	array_add(&heap->modules, value);
}

static void add_listed_modules(struct julia_heap *heap, struct map *known, uint64_t array)
{
	const struct julia_type *type = julia_type_of(heap, array);
	if (!type || type->kind != JULIA_KIND_ARRAY)
		return;
	const uint64_t count = spend(heap, julia_word(heap, array + (heap->version->has_memory ? 16 : 8)));
	for (uint64_t i = 0; i < count; i++)
		add_module(heap, known, julia_word(heap, julia_word(heap, array) + 8 * i));
}

/// Adds the modules in images to those on the heap.
static void find_modules(struct julia_heap *heap)
{
	SCOPED(map) struct map known = { 0 };
	ARRAY_EACH(module, &heap->modules)
		map_put(&known, *module, true);
	add_module(heap, &known, heap->main_module);
	add_module(heap, &known, heap->base_module);
	for (size_t row = 0; row < heap->modules.count; row++) {
		const uint64_t module = heap->modules.items[row];
		for (uint64_t i = binding_count(heap, module); i--;) {
			struct binding variable = variable_of(heap, module, i);
			char name[JULIA_NAME_BYTES];
			add_module(heap, &known, julia_word(heap, variable.place));
			if (julia_symbol_name(heap, variable.symbol, name) &&
			    strcmp(name, "loaded_modules_order") == 0)
				add_listed_modules(heap, &known, julia_word(heap, variable.place));
		}
	}
}

static void add_variables(struct julia_heap *heap, bool wants_julias_own)
{
	ARRAY_EACH(module, &heap->modules) {
		SCOPED(array) struct buffer prefix = { 0 };
		julia_spell_module(heap, *module, &prefix);
		buffer_add(&prefix, "", 1);
		const char *before = (const char *)prefix.items;
		if (wants_julias_own != (starts_with(before, "Base.") || starts_with(before, "Core.")))
			continue;
		for (uint64_t count = binding_count(heap, *module), i = 0; i < count; i++) {
			struct binding variable = variable_of(heap, *module, i);
			const uint64_t value = julia_word(heap, variable.place);
			const struct julia_type *type = julia_type_of(heap, value);
			char name[JULIA_NAME_BYTES];
			// Names with a '#' are the compiler's.
			if (!type || type->kind == JULIA_KIND_CODE ||
			    !julia_symbol_name(heap, variable.symbol, name) || *name == '#')
				continue;
			SCOPED(memory) char *text = string_format("%s%s", before, name);
			traversal_root(heap->traversal, (struct root_name){ PATH_GLOBAL, text });
			sparse_copy_take(heap->image->copy, variable.place);
			julia_follow_variable(heap, value);
		}
	}
}

/// The place of the thread's current task, which points back to the thread. 0 if it has none.
static uint64_t find_current_task(const struct julia_heap *heap, uint64_t thread)
{
	for (uint64_t at = thread + JULIA_THREAD_BYTES; at > thread; at -= 8) {
		uint64_t task = julia_word(heap, at);
		if (julia_tag(heap, task) == JULIA_TASK &&
		    julia_word(heap, task + heap->task_frames + FRAMES_TO_THREAD) == thread &&
		    julia_tag(heap, julia_word(heap, at + CURRENT_TO_FIRST_TASK)) == JULIA_TASK)
			return at;
	}
	return 0;
}

static void find_root_tasks(struct julia_heap *heap)
{
	ARRAY_EACH(thread, &heap->threads) {
		uint64_t at = find_current_task(heap, *thread);
		if (!at)
			continue;
		map_put(&heap->root_tasks, julia_word(heap, at), true);
		map_put(&heap->root_tasks, julia_word(heap, at + CURRENT_TO_FIRST_TASK), true);
	}
}

/// The others that a thread knows are those between which it switches, and the first few that have stacks.
static void add_tasks(struct julia_heap *heap, bool wants_root_tasks)
{
	ARRAY_EACH(thread, &heap->threads)
		POINTERS_EACH(at, heap->image->copy, *thread, *thread + JULIA_THREAD_BYTES)
			if (julia_tag(heap, julia_word(heap, at)) == JULIA_TASK &&
			    (!wants_root_tasks || map_get(&heap->root_tasks, julia_word(heap, at))))
				julia_follow_values_in(heap, at, at + 8, 0);
}

/// The list has pairs of an object, which it does not hold, and a function.
static void follow_finalizers(struct julia_heap *heap, uint64_t list)
{
	const uint64_t count = spend(heap, julia_word(heap, list)),
		       items = julia_word(heap, list + LIST_ITEMS);
	for (uint64_t i = 0; i + 1 < count; i += 2) {
		sparse_copy_take(heap->image->copy, items + 8 * i);
		julia_follow_values_in(heap, items + 8 * i + 8, items + 8 * i + 16, 0);
	}
}

static void add_finalizers(struct julia_heap *heap)
{
	const struct stopped_process *stopped = heap->image->stopped;
	traversal_root(heap->traversal, (struct root_name){ PATH_RUNTIME, "[Julia's finalizers]" });
	uint64_t marked = loaded_module_symbol(&heap->image->code, heap->library, "finalizer_list_marked");
	if (marked)
		follow_finalizers(heap, marked);
	SCOPED(map) struct map handles = { 0 };
	ARRAY_EACH(thread, &stopped->threads)
		map_put(&handles, thread->handle, true);
	ARRAY_EACH(thread, &heap->threads)
		POINTERS_EACH(at, heap->image->copy, *thread, *thread + JULIA_THREAD_BYTES)
			if (map_get(&handles, julia_word(heap, at)))
				follow_finalizers(heap, at + heap->version->finalizers_after_handle);
}

static bool is_image(const struct julia_heap *heap, const struct loaded_module *module)
{
	return module != heap->library &&
	       loaded_module_symbol(&heap->image->code, module, "jl_image_pointers");
}

/// The system image and those of packages are libraries that are full of objects.
static void follow_image(struct julia_heap *heap, uint64_t start, uint64_t end)
{
	POINTERS_EACH(at, heap->image->copy, start, end) {
		uint64_t pointer = sparse_copy_take(heap->image->copy, at);
		const struct graph_block *block =
			pointer - start < end - start ? NULL : heap_image_block(heap->image, pointer);
		if (block)
			traversal_follow(heap->traversal, pointer,
					 (struct target){ .layout = object_set_has(&heap->objects, block)
									    ? JULIA_LAYOUT_OBJECT
									    : JULIA_LAYOUT_TABLE });
	}
}

static void add_own_roots(struct julia_heap *heap)
{
	traversal_root(heap->traversal, (struct root_name){ PATH_RUNTIME, OWN_ROOT });
	add_tasks(heap, false);
	ARRAY_EACH(value, &heap->postponed)
		julia_follow_code(heap, heap_image_block(heap->image, *value));
	ARRAY_EACH(module, &heap->modules)
		if (julia_is_object(heap, *module))
			traversal_follow(heap->traversal, *module, (struct target){ 0 });
	ARRAY_EACH(type, &heap->types)
		if (julia_is_object(heap, type->address))
			traversal_follow(heap->traversal, type->address, (struct target){ 0 });
	ARRAY_EACH(module, &heap->image->code.modules) {
		if (starts_with(basename(module->path), "libjulia"))
			julia_follow_values_in(heap, module->start, module->end, 0);
		else if (is_image(heap, module))
			follow_image(heap, module->start, module->end);
	}
	// These are the bounds of all images, also of those that were read from a file into plain memory.
	const uint64_t list = loaded_module_symbol(&heap->image->code, heap->library, "jl_linkage_blobs");
	const uint64_t count = list ? spend(heap, julia_word(heap, list)) : 0,
		       bounds = julia_word(heap, list + LIST_ITEMS);
	for (uint64_t i = 0; i + 1 < count; i += 2)
		follow_image(heap, julia_word(heap, bounds + 8 * i), julia_word(heap, bounds + 8 * i + 8));
	heap->is_incomplete |= !count;
}

static void drop_pointers_to_objects(struct julia_heap *heap, uint64_t start, uint64_t end, bool keeps_values)
{
	POINTERS_EACH(at, heap->image->copy, start, end) {
		uint64_t pointer = julia_word(heap, at);
		if (object_set_find(&heap->objects, pointer) &&
		    !(keeps_values && julia_is_object(heap, pointer)))
			sparse_copy_take(heap->image->copy, at);
	}
}

/// The garbage collector's own lists and queues are among these, and the stacks of tasks.
static void drop_native_pointers(struct julia_heap *heap)
{
	const struct block_index *index = heap->image->index;
	for (const struct graph_block *block = index->blocks; block < index->blocks + index->count; block++)
		if (!object_set_has(&heap->objects, block))
			drop_pointers_to_objects(heap, block->start, graph_block_end(block), false);
	ARRAY_EACH(range, &heap->image->stopped->roots) {
		if (range->kind == ROOT_NO_ROOT)
			continue;
		const struct proc_area *area = stopped_process_area(heap->image->stopped, range->start);
		const bool has_variables = range->kind == ROOT_GLOBALS || (area && area->inode);
		POINTERS_EACH(at, heap->image->copy, range->start, range->end)
			if (!heap_image_block(heap->image, at))
				drop_pointers_to_objects(heap, at, at + 8, has_variables);
	}
}

/// The rest of the runtime's variables lead to native memory, such as that of its compiler.
static void add_native_tables(struct julia_heap *heap)
{
	traversal_root(heap->traversal, (struct root_name){ PATH_RUNTIME, "[Julia's compiler and runtime]" });
	ARRAY_EACH(module, &heap->image->code.modules) {
		if (!starts_with(basename(module->path), "libjulia"))
			continue;
		POINTERS_EACH(at, heap->image->copy, module->start, module->end)
			if (!object_set_find(&heap->objects, julia_word(heap, at)))
				traversal_follow(heap->traversal, sparse_copy_take(heap->image->copy, at),
						 (struct target){ 0 });
	}
	ARRAY_EACH(thread, &heap->threads)
		traversal_follow(heap->traversal, *thread, (struct target){ 0 });
}

static void add_spilled_values(struct julia_heap *heap)
{
	traversal_root(heap->traversal,
		       (struct root_name){ PATH_STACK, "[stack of a running Julia function]" });
	ARRAY_EACH(thread, &heap->image->stopped->threads) {
		const struct loaded_module *module = loaded_code_at(&heap->image->code, thread->pc);
		for (uint64_t i = 0;
		     thread->is_stopped && (!module || is_image(heap, module)) && i < SPILL_BYTES; i += 8) {
			uint64_t word = julia_word(heap, (thread->stack_pointer & -8) + i);
			if (object_set_find(&heap->objects, word))
				traversal_follow(heap->traversal, word, (struct target){ 0 });
		}
	}
}

void julia_add_roots(struct julia_heap *heap)
{
	if (heap->strength == STRENGTH_GLOBALS) {
		find_modules(heap);
		find_root_tasks(heap);
		add_variables(heap, false);
	} else if (heap->strength == STRENGTH_LOCALS) {
		traversal_root(heap->traversal, (struct root_name){ PATH_LOCAL, "current_task()" });
		add_tasks(heap, true);
	} else if (heap->strength == STRENGTH_INTERNALS) {
		add_variables(heap, true);
		add_finalizers(heap);
		add_own_roots(heap);
		add_native_tables(heap);
	} else if (heap->strength == STRENGTH_UNTYPED_GLOBALS) {
		drop_native_pointers(heap);
	} else if (heap->strength == STRENGTH_STACKS) {
		object_set_follow_registers(&heap->objects, heap->traversal, heap->image->stopped);
		add_spilled_values(heap);
	} else if (heap->is_incomplete) {
		traversal_note(
			heap->traversal, "holders_runtime",
			"Julia was collecting garbage when it was read, or its heap is damaged, so some "
			"objects may lack their holder, and none is called garbage.");
		object_set_follow_rest(&heap->objects, heap->traversal);
	}
}
