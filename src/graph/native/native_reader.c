/// Joins the sources of native types, which are vtables, debug information and allocating stacks, into a
/// reader.

#include "graph/native/follow.h"
#include "graph/native/globals.h"
#include "graph/native/layouts.h"
#include "graph/native/locals.h"
#include "graph/native/missing_types.h"
#include "graph/native/ownership.h"
#include "graph/native/sites.h"
#include "graph/native/vtables.h"

enum {
	/// A container's lengths and capacities lie this near to its pointer.
	KEPT_WORDS = 3
};

static bool is_present(const struct loaded_code *code, struct keep_rule *rule)
{
	rule->before = GREATER(rule->before, (uint32_t)KEPT_WORDS);
	rule->after = GREATER(rule->after, (uint32_t)KEPT_WORDS);
	// Rust's hash tables end with the bytes that say which entries are in use.
	rule->block_tail |= loaded_code_definer(code, "rust_eh_personality") != NULL;
	return true;
}

static bool open_reader(void *state, struct traversal *traversal, const struct heap_image *image)
{
	struct native *native = state;
	*native = (struct native){ traversal, image, { &image->code } };
	native->has_stacks = image->site_frames && image->site_frames->first.count;
	layout_new(native);
	return true;
}

static void add_roots(void *state, struct traversal *traversal, enum strength strength)
{
	struct native *native = state;
	// A script's variables say more than those of the libraries behind it.
	const bool has_runtime = traversal_has_earlier_reader(traversal);
	if (strength == (has_runtime ? STRENGTH_INTERNALS : STRENGTH_GLOBALS)) {
		traversal_settle(traversal);
		ownership_begin(native);
		globals_follow(native);
		ownership_settle(native);
	}
	if (strength == (has_runtime ? STRENGTH_INTERNALS : STRENGTH_LOCALS))
		locals_follow(native);
	// Most of what an interpreter allocates has a type without debug information.
	if (strength == STRENGTH_GLOBALS && !has_runtime)
		missing_types_note(native);
}

static bool identify(void *state, struct traversal *traversal, struct object *object)
{
	(void)traversal;
	return vtable_identify(state, object) || site_identify(state, object);
}

static void visit(void *state, struct traversal *traversal, const struct object *object)
{
	struct native *native = state;
	const bool was_sound = !native->damaged_count;
	native->object = object;
	follow_slots(native, native->layouts.items[object->layout], object->address, object->count);
	native->object = NULL;
	if (was_sound && native->damaged_count)
		traversal_note(traversal, "holders_damaged",
			       "Some containers were not as their types say, so what they hold has less "
			       "detail. They "
			       "were being changed, or a stale pointer led to them, or the heap is corrupt.");
}

static void close_reader(void *state)
{
	struct native *native = state;
	ARRAY_EACH(layout, &native->layouts) {
		array_free(&(*layout)->slots);
		free(*layout);
	}
	drop_type_table(&native->types);
	array_free(&native->layouts);
	array_free(&native->choices);
	array_free(&native->vtables);
	array_free(&native->site_types);
	array_free(&native->rows_by_site);
	array_free(&native->nodes);
	array_free(&native->deferred);
	free(native->is_owned);
	map_free(&native->layout_rows);
	map_free(&native->rows_after_steps);
	map_free(&native->vtable_rows);
	map_free(&native->frame_rows);
	map_free(&native->rust_vtable_rows);
}

const struct object_reader native_reader = {
	.name = "native",
	.state_bytes = sizeof(struct native),
	.is_present = is_present,
	.open = open_reader,
	.add_roots = add_roots,
	.identify = identify,
	.visit = visit,
	.close = close_reader,
};
