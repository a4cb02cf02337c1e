/// Finds Julia in a process, and gives the traversal of its heap the functions that read Julia's objects.
#include "base/text.h"
#include "graph/julia/julia_heap.h"

#include <string.h>

enum {
	KEPT_BEFORE = 3,
	KEPT_AT_HEAD = 12, ///< Up to the first fields of a large object.
	/// A page of strings has no pointer but its first word. Nor have the layouts of types, which follow
	/// the strings in a package's image, and that may be a block.
	KEPT_AFTER = 1 << 19,
	MAX_THREADS = 1 << 15,
	MAX_TASK_BYTES = 1024,
	LINKS_PER_POINTER = 4,
};

#define LIBRARY "libjulia-internal.so"

static const struct julia_version versions[] = {
	{ ".1.10", .field_names = 16, .binding_name = 8, .finalizers_after_handle = 8 },
	{ ".1.11", .field_names = 16, .binding_name = 8, .finalizers_after_handle = 16, .has_memory = true },
	{ ".1.12", .field_names = 24, .binding_value = 8, .binding_partitions = 16,
	  .finalizers_after_handle = 16, .has_memory = true },
};

static const struct loaded_module *find_library(const struct loaded_code *code)
{
	ARRAY_EACH(module, &code->modules)
		if (starts_with(basename(module->path), LIBRARY))
			return module;
	return NULL;
}

static bool is_present(const struct loaded_code *code, struct keep_rule *rule)
{
	if (!find_library(code))
		return false;
	rule->before = GREATER(rule->before, (uint32_t)KEPT_BEFORE);
	rule->after = GREATER(rule->after, (uint32_t)KEPT_AFTER);
	rule->block_head = GREATER(rule->block_head, (uint32_t)KEPT_AT_HEAD);
	rule->after_in_roots = GREATER(rule->after_in_roots, (uint32_t)KEPT_AFTER);
	return true;
}

/// The kernel's name for the mapping is that of the file itself, which ends with the whole version.
static const struct julia_version *find_version(const struct julia_heap *heap)
{
	const struct proc_area *area = stopped_process_area(heap->image->stopped, heap->library->start);
	const char *name = area ? strstr(area->name, LIBRARY) : NULL;
	for (const struct julia_version *version = versions; name && version < versions + LENGTH(versions);
	     version++) {
		const char *suffix = name + strlen(LIBRARY);
		if (starts_with(suffix, version->suffix) && strchr(". ", suffix[strlen(version->suffix)]))
			return version;
	}
	return NULL;
}

static uint64_t own_variable(const struct julia_heap *heap, const char *name)
{
	uint64_t address = loaded_module_symbol(&heap->image->code, heap->library, name);
	return address ? julia_word(heap, address) : 0;
}

static bool open_heap(void *state, struct traversal *traversal, const struct heap_image *image)
{
	struct julia_heap *heap = state;
	*heap = (struct julia_heap){ image, traversal, find_library(&image->code) };
	heap->version = find_version(heap);
	heap->small_types = loaded_module_symbol(&image->code, heap->library, "ijl_small_typeof");
	heap->task_frames = (uint32_t)julia_variable(heap, "jl_task_gcstack_offset");
	// Another garbage collector lacks the pages.
	if (!heap->version || !heap->small_types || !loaded_code_symbol(&image->code, "jl_main_module") ||
	    !loaded_module_symbol(&image->code, heap->library, "global_page_pool_freed")) {
		traversal_note(
			traversal, "holders_runtime",
			"Julia's objects have no types or holders, since only versions 1.10 to 1.12 can be "
			"read, with their own garbage collector and with the symbols of " LIBRARY ".");
		return false;
	}
	heap->core_module = julia_variable(heap, "jl_core_module");
	heap->base_module = julia_variable(heap, "jl_base_module");
	heap->main_module = julia_variable(heap, "jl_main_module");
	// It is still starting.
	if (!heap->main_module || !heap->task_frames || heap->task_frames > MAX_TASK_BYTES)
		return false;
	const uint64_t states = own_variable(heap, "jl_all_tls_states");
	const uint32_t thread_count = (uint32_t)own_variable(heap, "jl_all_tls_states_size");
	for (uint64_t i = 0; i < LESSER(thread_count, (uint32_t)MAX_THREADS); i++)
		if (julia_word(heap, states + 8 * i))
			array_add(&heap->threads, julia_word(heap, states + 8 * i));
	heap->element_step = traversal_step(traversal, 0, "[*]", 0);
	heap->link_budget = LINKS_PER_POINTER * sparse_copy_pointer_count(image->copy);
	return true;
}

static void list_objects(void *state, struct graph_blocks *out)
{
	julia_list_objects(state, out);
}

static void add_roots(void *state, struct traversal *traversal, enum strength strength)
{
	struct julia_heap *heap = state;
	if (!heap->objects.index) {
		object_set_seal(&heap->objects, heap->image->index);
		object_set_note_inherited(&heap->objects, traversal);
	}
	heap->strength = strength;
	julia_add_roots(heap);
}

static bool identify(void *state, struct traversal *traversal, struct object *object)
{
	(void)traversal;
	const struct julia_heap *heap = state;
	object->layout = JULIA_LAYOUT_OBJECT;
	return object_set_has(&heap->objects, object->block);
}

static void visit(void *state, struct traversal *traversal, const struct object *object)
{
	(void)traversal;
	julia_visit(state, object);
}

static void close_heap(void *state)
{
	struct julia_heap *heap = state;
	drop_object_set(&heap->objects);
	array_free(&heap->threads);
	array_free(&heap->types);
	array_free(&heap->modules);
	array_free(&heap->postponed);
	map_free(&heap->large_objects);
	map_free(&heap->buffers);
	map_free(&heap->type_rows);
	map_free(&heap->fields);
	map_free(&heap->root_tasks);
}

const struct object_reader julia_reader = {
	.name = "Julia",
	.state_bytes = sizeof(struct julia_heap),
	.is_present = is_present,
	.open = open_heap,
	.list_objects = list_objects,
	.add_roots = add_roots,
	.identify = identify,
	.visit = visit,
	.has_tracing_gc = true,
	.ignores_stacks = true,
	.close = close_heap,
};
