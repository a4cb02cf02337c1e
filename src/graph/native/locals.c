/// Walks the variables that are in scope in each frame, inlined functions included.
///
/// A function's arguments mostly point to what its callers own. So structs and containers come before plain
/// pointers, outer frames before inner ones, and a later variable takes nothing from an earlier one.
#include "graph/native/locals.h"

#include "base/memory.h"
#include "graph/native/follow.h"
#include "graph/native/frames.h"
#include "graph/native/globals.h"
#include "graph/native/layouts.h"
#include "graph/native/ownership.h"
#include "graph/native/sites.h"
#include "symbols/demangle.h"

#include <dwarf.h>
#include <string.h>

enum {
	MAX_NESTING = 64,
	MAX_FRAMES = 1 << 15, ///< Of all threads.
};

struct frame_walk {
	struct native *native;
	const struct native_frame *frame;
	struct type function;
	bool wants_owners;
};

/// A word of a variable that is not in memory as a whole.
static void follow_word(struct native *native, const struct layout *layout, uint64_t offset, uint64_t word)
{
	ARRAY_EACH(slot, &layout->slots) {
		if (offset - slot->offset >= slot->size || slot->walk == walk_weak)
			continue;
		follow_pointer(native, slot, slot->walk == walk_pointer ? slot->layout : NULL, word);
		return;
	}
}

static void follow_piece(struct native *native, struct layout *layout, struct variable_piece piece)
{
	if (!piece.is_in_memory) {
		follow_word(native, layout, piece.offset, piece.value);
		return;
	}
	if (!piece.size || piece.size == layout->size) {
		follow_slots(native, layout, piece.value, 1);
		return;
	}
	const uint64_t end = piece.value + LESSER(piece.size, layout->size);
	for (uint64_t at = piece.value; (at = native_next_pointer(native, at, end)) < end; at += 8)
		follow_word(native, layout, piece.offset + (at - piece.value), native_word(native, at));
}

static bool is_owner(const struct layout *layout)
{
	ARRAY_EACH(slot, &layout->slots)
		if (slot->owns || slot->walk == walk_array || slot->walk == walk_choice)
			return true;
	return layout->slots.count > 1;
}

static void follow_local(const struct frame_walk *walk, const char *function_name, Dwarf_Die *entry)
{
	struct native *native = walk->native;
	struct type variable = { *entry, walk->function.index }, function = walk->function;
	struct variable_piece pieces[MAX_PIECES];
	const size_t count = frame_locate(native->image, walk->frame, &function.die, entry, pieces);
	const char *own = type_own_name(variable);
	// Names with underscores in front are the compiler's, as for the range of a loop.
	struct layout *layout =
		count && *own && strncmp(own, "__", 2) != 0 ? variable_layout(native, variable) : NULL;
	if (!layout || is_owner(layout) != walk->wants_owners)
		return;
	SCOPED(memory) char *name = string_format("%s():%s", function_name, own);
	variable_begin_root(native, variable, PATH_LOCAL, name);
	for (size_t i = 0; i < count; i++)
		follow_piece(native, layout, pieces[i]);
}

static void follow_frame(struct native *native, const struct native_frame *frame, bool wants_owners)
{
	struct frame_walk walk = {
		native, frame, { .index = type_table_index(&native->types, frame->module) }, wants_owners
	};
	if (!walk.function.index)
		return;
	walk.function.die = dwarf_index_function(walk.function.index, frame->address);
	SCOPED(memory) char *name = NULL;
	Dwarf_Die scope = walk.function.die;
	for (int depth = 0; scope.addr && depth < MAX_NESTING;
	     depth++, scope = dwarf_inner_scope(&scope, frame->address)) {
		if (!name || dwarf_tag(&scope) != DW_TAG_lexical_block) {
			free(name);
			name = function_name(&scope);
		}
		if (function_is_library(name))
			continue;
		ownership_begin(native);
		DWARF_EACH_CHILD(child, &scope)
			if (dwarf_tag(&child) == DW_TAG_variable ||
			    dwarf_tag(&child) == DW_TAG_formal_parameter)
				follow_local(&walk, name, &child);
		ownership_settle(native);
	}
}

void locals_follow(struct native *native)
{
	SCOPED(array) struct native_frames frames = { 0 };
	ARRAY_EACH(thread, &native->image->stopped->threads)
		if (frames.count < MAX_FRAMES)
			frames_unwind(native->image, thread, &frames);
	for (int pass = 0; pass < 2; pass++)
		ARRAY_EACH(frame, &frames)
			if (frame->module && !module_is_interpreter(native, frame->module))
				follow_frame(native, frame, pass == 0);
}
