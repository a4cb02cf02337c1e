/// Finds R in a process, and gives the traversal of its heap the functions that read R's objects.
#include "graph/r/r_heap.h"

#include <string.h>

enum {
	/// From an object's last link to the end of the largest small vector, which may be a name.
	KEPT_WORDS = 18,
	LINKS_PER_POINTER = 8,
};

/// R is a library, or else a program of its own.
static const struct loaded_module *find_library(const struct loaded_code *code)
{
	ARRAY_EACH(module, &code->modules) {
		const char *name = basename(module->path);
		if ((strcmp(name, "libR.so") == 0 || strcmp(name, "R") == 0) &&
		    loaded_module_symbol(code, module, "Rf_allocVector"))
			return module;
	}
	return NULL;
}

static bool is_present(const struct loaded_code *code, struct keep_rule *rule)
{
	if (!find_library(code))
		return false;
	rule->after = GREATER(rule->after, (uint32_t)KEPT_WORDS);
	rule->after_in_roots = GREATER(rule->after_in_roots, (uint32_t)KEPT_WORDS);
	return true;
}

static bool open_heap(void *state, struct traversal *traversal, const struct heap_image *image)
{
	struct r_heap *heap = state;
	*heap = (struct r_heap){ image, traversal, find_library(&image->code) };
	uint64_t null_variable = loaded_code_symbol(&image->code, "R_NilValue");
	heap->null = null_variable ? r_word(heap, null_variable) : 0;
	if (!heap->null) // It has not started.
		return false;
	// R exports no version. This function came with 4.2.
	if (loaded_module_symbol(&image->code, heap->library, "R_mkhashtab"))
		heap->generations = r_find_generations(heap);
	if (!heap->generations || r_type_of(heap, heap->null) != R_NULL) {
		traversal_note(
			traversal, "holders_runtime",
			"This R does not keep its objects as versions 4.2 to 4.6 do, so they have no types "
			"or holders.");
		return false;
	}
	heap->element_step = traversal_step(traversal, 0, "[*]", 0);
	heap->link_budget = LINKS_PER_POINTER * sparse_copy_pointer_count(image->copy);
	return true;
}

static void list_objects(void *state, struct graph_blocks *out)
{
	r_list_objects(state, out);
}

static void add_roots(void *state, struct traversal *traversal, enum strength strength)
{
	struct r_heap *heap = state;
	if (!heap->objects.index) {
		object_set_seal(&heap->objects, heap->image->index);
		object_set_note_inherited(&heap->objects, traversal);
	}
	r_add_roots(heap, strength);
}

static bool identify(void *state, struct traversal *traversal, struct object *object)
{
	(void)traversal;
	const struct r_heap *heap = state;
	object->address = object->block->start;
	object->layout = R_LAYOUT_VALUE;
	return object_set_has(&heap->objects, object->block);
}

static void visit(void *state, struct traversal *traversal, const struct object *object)
{
	(void)traversal;
	r_visit(state, object);
}

static void close_heap(void *state)
{
	struct r_heap *heap = state;
	drop_object_set(&heap->objects);
	array_free(&heap->pages);
	array_free(&heap->symbols);
	array_free(&heap->weak_references);
	map_free(&heap->weak_rows);
	map_free(&heap->root_environments);
	map_free(&heap->types);
	map_free(&heap->steps);
}

const struct object_reader r_reader = {
	.name = "R",
	.state_bytes = sizeof(struct r_heap),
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
