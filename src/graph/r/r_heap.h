/// The state that the files of the reader of R's objects share.
#pragma once

#include "graph/managed/object_set.h"
#include "wire/r_layout.h"

enum r_layout {
	R_LAYOUT_VALUE = 1,
	R_LAYOUT_INNER, ///< Code, or the cells of an environment: what it holds gets no step.
};

enum {
	R_NAME_BYTES = 128
};

struct r_weak_reference {
	uint64_t address;
	uint32_t earlier; ///< One more than the row of another with the same key, or 0.
};

struct r_heap {
	const struct heap_image *image;
	struct traversal *traversal;
	const struct loaded_module *library;
	uint64_t generations; ///< The address of the garbage collector's `R_GenHeap`.
	uint64_t null;

	struct object_set objects;
	ARRAY(uint64_t) pages, symbols;
	ARRAY(struct r_weak_reference) weak_references;
	struct map weak_rows; ///< By key, as in `earlier`.
	/// The environments whose variables are roots, such as namespaces. Nothing else holds them.
	struct map root_environments;
	struct map types, steps;
	uint32_t element_step;
	uint64_t link_budget; ///< Ends the walks along lists that a corrupt heap has made circular.
	bool is_within_r; ///< R's own tables are being followed, whose members mean nothing to a user.
	bool is_incomplete; ///< A list is broken, or an object points to something that is no object.
};

static inline uint64_t r_word(const struct r_heap *heap, uint64_t address)
{
	return heap_image_word(heap->image, address);
}

/// With R_IS_ALTERNATIVE.
static inline unsigned r_type_of(const struct r_heap *heap, uint64_t object)
{
	return r_word(heap, object) & (R_TYPE_MASK | R_IS_ALTERNATIVE);
}

/// Runs the statement for each cell of a pairlist.
#define R_CELLS_EACH(cell, heap, first) \
	for (uint64_t cell = (first); \
	     r_type_of(heap, cell) == R_PAIR && (heap)->link_budget && (heap)->link_budget--; \
	     cell = r_word(heap, cell + R_CDR))

/// r_pages.c: the address of `R_GenHeap`, or 0 if there is none with the known layout.
uint64_t r_find_generations(const struct r_heap *heap);
/// Adds all objects that are not free and have no block yet, and takes the garbage collector's pointers.
void r_list_objects(struct r_heap *heap, struct graph_blocks *out);

/// r_objects.c: whether an object starts at the address.
bool r_is_object(const struct r_heap *heap, uint64_t address);
/// The length of a vector of pointers, as far as its block has room. 0 for anything else.
uint64_t r_pointer_count(const struct r_heap *heap, uint64_t vector);
/// False if the symbol's name cannot be read.
bool r_symbol_name(const struct r_heap *heap, uint64_t symbol, char out[R_NAME_BYTES]);
/// The first string of an object's attribute. False if it has none.
bool r_attribute_text(struct r_heap *heap, uint64_t object, const char *name, char out[R_NAME_BYTES]);
/// Takes the pointer at `address`, and follows it unless it leads to something that R always keeps.
void r_follow_at(struct r_heap *heap, uint64_t address, uint32_t step, enum r_layout layout);
/// The same for the value of a variable.
void r_follow_binding(struct r_heap *heap, uint64_t cell, uint32_t step);
/// Calls `visit` for the cell of each of an environment's variables, and returns their number.
uint64_t r_each_binding(struct r_heap *heap, uint64_t environment,
			void (*visit)(struct r_heap *heap, uint64_t cell, const void *context),
			const void *context);
void r_visit(struct r_heap *heap, const struct object *object);

/// r_roots.c
void r_add_roots(struct r_heap *heap, enum strength strength);
