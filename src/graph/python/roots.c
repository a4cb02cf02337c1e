/// Finds CPython's roots, which are the variables of its modules and of its running functions.
#include "base/memory.h"
#include "graph/python/python.h"

#include <string.h>

enum {
	MAX_THREADS = 1 << 15,
	MAX_FRAMES = 1 << 20,
	MAX_LOCALS = 1 << 12,
	MAX_FRAME_STACK_BYTES = 1 << 24,
};

/// Another module among its variables is a root by itself.
static void add_variables(struct python_reader *python, uint64_t module, const char *module_name)
{
	const uint64_t dict = python_field(python, module, PY_MODULE_DICT);
	const struct python_entries entries =
		python_dict_entries(python, python_type_of(python, dict).kind == KIND_DICT ? dict : 0);
	for (uint64_t i = 0; i < entries.count; i++) {
		char name[PYTHON_NAME_BYTES];
		const uint64_t at = entries.first_value + i * entries.value_stride,
			       value = python_word(python, at);
		if (!heap_image_block(python->image, value) ||
		    python_type_of(python, value).kind == KIND_MODULE ||
		    !python_name(python, python_word(python, entries.first_key + i * entries.key_stride),
				 name))
			continue;
		if (strcmp(name, "__builtins__") == 0 ||
		    (dict == python->sys_dict && strcmp(name, "modules") == 0)) {
			sparse_copy_take(python->image->copy, at);
			continue;
		}
		SCOPED(memory)
		char *path = module_name ? string_format("%s.%s", module_name, name) : string_copy(name);
		traversal_root(python->traversal, (struct root_name){ PATH_GLOBAL, path });
		python_follow(python, at, 0);
	}
}

void python_add_modules(struct python_reader *python)
{
	const uint64_t modules = python_dict_get(python, python->sys_dict, "modules");
	const uint64_t main_module = python_dict_get(python, modules, "__main__");
	if (python_type_of(python, main_module).kind == KIND_MODULE)
		add_variables(python, main_module, NULL);
	const struct python_entries entries =
		python_dict_entries(python, python_type_of(python, modules).kind == KIND_DICT ? modules : 0);
	for (uint64_t i = 0; i < entries.count; i++) {
		char name[PYTHON_NAME_BYTES];
		uint64_t module = python_word(python, entries.first_value + i * entries.value_stride);
		if (module != main_module && python_type_of(python, module).kind == KIND_MODULE &&
		    python_name(python, python_word(python, entries.first_key + i * entries.key_stride),
				name))
			add_variables(python, module, name);
	}
	traversal_root(python->traversal, (struct root_name){ PATH_GLOBAL, "sys.modules" });
	traversal_follow(python->traversal, modules, (struct target){ .layout = PYTHON_OBJECT });
}

/// From 3.14, the lowest bits of a frame's pointers are tags.
static void follow_slot(struct python_reader *python, uint64_t at, const char *function, const char *name)
{
	SCOPED(memory) char *path = string_format("%s():%s", function, name);
	traversal_root(python->traversal, (struct root_name){ PATH_LOCAL, path });
	traversal_follow(python->traversal, sparse_copy_take(python->image->copy, at) & -8,
			 (struct target){ .layout = PYTHON_OBJECT });
}

/// After its variables, a frame has the values of the expression that is being worked out, and then old ones.
static void add_temporaries(struct python_reader *python, uint64_t start, uint64_t end, const char *function)
{
	for (uint64_t at = start; at < end && end - start <= 8 * (uint64_t)MAX_LOCALS; at += 8) {
		uint64_t value = python_word(python, at) & -8;
		const struct graph_block *block = heap_image_block(python->image, value);
		if (block && python_object_in(python, block) == value)
			follow_slot(python, at, function, "[temporary]");
	}
}

static void add_frame(struct python_reader *python, struct address_range frame, enum strength strength)
{
	const uint64_t code = python_word(python, frame.start + python->layout.at.code) & -8;
	const uint64_t names = python_word(python, code + python->threads.local_names);
	const struct python_type tuple = python_type_of(python, names);
	if (python_type_of(python, code).kind != KIND_CODE || tuple.kind != KIND_TUPLE)
		return;
	char name[PYTHON_NAME_BYTES], own_name[PYTHON_NAME_BYTES];
	const char *function =
		python_name(python, python_word(python, code + python->layout.at.name), own_name)
			? own_name
			: "<function>";
	const uint64_t count = LESSER(python_field(python, names, PY_SIZE), (uint64_t)MAX_LOCALS),
		       first = frame.start + python->threads.locals;
	if (strength != STRENGTH_LOCALS) {
		add_temporaries(python, first, frame.end, function);
		return;
	}
	for (uint64_t i = 0; i < count; i++)
		if (heap_image_block(python->image, python_word(python, first + 8 * i)) &&
		    python_name(python, python_word(python, names + tuple.built_in_bytes + 8 * i), name))
			follow_slot(python, first + 8 * i, function, name);
}

/// The frames of functions that have returned still lie above the top.
static void discard_dead_frames(struct python_reader *python, uint64_t thread)
{
	uint64_t top = python_word(python, thread + python->threads.frame_stack + 8),
		 limit = python_word(python, thread + python->threads.frame_stack + 16);
	if (python->threads.frame_stack && limit - top < MAX_FRAME_STACK_BYTES)
		sparse_copy_discard(python->image->copy, top, limit);
}

/// A frame lies in an object of its own or a generator's, or else just below the frame that it has called.
static void list_frames(const struct python_reader *python, uint64_t thread, struct address_ranges *frames)
{
	const struct python_layout *layout = &python->layout;
	uint64_t frame = python_word(python, thread + layout->at.top_frame);
	uint64_t top = python->threads.frame_stack
			       ? python_word(python, thread + python->threads.frame_stack + 8)
			       : 0;
	if (frame && layout->cframe_previous)
		frame = python_word(python, frame + layout->cframe_frame);
	for (; frame && frames->count < MAX_FRAMES;
	     frame = python_word(python, frame + layout->at.previous)) {
		const struct graph_block *block = heap_image_block(python->image, frame);
		array_add(frames, { frame, block ? graph_block_end(block) : top });
		top = !block && top - frame < MAX_FRAME_STACK_BYTES ? frame : top;
	}
}

/// The outermost come first, so that an argument is named by the caller's variable.
void python_add_frames(struct python_reader *python, enum strength strength)
{
	SCOPED(array) struct address_ranges frames = { 0 };
	uint64_t thread = python_word(python, python->interpreter + python->threads.first_thread);
	for (int count = 0; thread && count < MAX_THREADS; count++) {
		list_frames(python, thread, &frames);
		discard_dead_frames(python, thread);
		thread = python_word(python, thread + python->threads.next_thread);
	}
	for (size_t i = frames.count; i--;)
		add_frame(python, frames.items[i], strength);
}

void python_add_immortals(struct python_reader *python)
{
	traversal_root(python->traversal, (struct root_name){ PATH_RUNTIME, "[immortal objects]" });
	ARRAY_EACH(object, &python->immortals)
		traversal_follow(python->traversal, *object, (struct target){ .layout = PYTHON_OBJECT });
}
