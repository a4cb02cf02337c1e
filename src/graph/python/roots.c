/// Finds CPython's roots, which are the variables of its modules and of its running functions.
#include "base/memory.h"
#include "graph/python/python.h"

#include <string.h>

enum {
	PAGE_BYTES = 4096,
	MAX_POOL_BYTES = 16384,
	POOL_SIZE_CLASS = 36, ///< In the header of one of pymalloc's pools.
	POOL_LAST_OFFSET = 44,
	MAX_THREADS = 1 << 15,
	MAX_FRAMES = 1 << 20,
	MAX_LOCALS = 1 << 12,
	MAX_FRAME_STACK_BYTES = 1 << 24,
};

static void discard_link(struct python_reader *python, uint64_t address, const struct graph_block *interpreter)
{
	uint64_t neighbour = sparse_copy_take(python->image->copy, address) & -8;
	// The heads of the collector's lists are part of the interpreter's state.
	if ((interpreter && neighbour - interpreter->start < interpreter->size) || loaded_code_at(&python->image->code, neighbour))
		sparse_copy_discard(python->image->copy, neighbour, neighbour + 16);
}

static void note_if_sys(struct python_reader *python, uint64_t module)
{
	char name[PYTHON_NAME_BYTES];
	uint64_t dict = python_field(python, module, PY_MODULE_DICT);
	if (python_name(python, python_dict_get(python, dict, "__name__"), name) && strcmp(name, "sys") == 0 &&
	    python_dict_get(python, dict, "modules"))
		python->sys_dict = dict;
}

static void discard_links(struct python_reader *python)
{
	const struct block_index *index = python->image->index;
	const struct graph_block *interpreter = heap_image_block(python->image, python->interpreter);
	for (const struct graph_block *block = index->blocks; block < index->blocks + index->count; block++) {
		uint64_t object = python_object_in(python, block);
		const struct python_type type = python_type_of(python, object);
		if (type.flags & PY_FLAG_HAS_GC && !python->is_free_threaded) {
			discard_link(python, object - 16, interpreter);
			discard_link(python, object - 8, interpreter);
		}
		if (type.kind == KIND_MODULE && !python->sys_dict)
			note_if_sys(python, object);
	}
}

/// 0 unless one of pymalloc's pools starts there.
static uint64_t pool_bytes_at(const struct python_reader *python, uint64_t page)
{
	uint64_t size_class = python_word(python, page + (POOL_SIZE_CLASS & -8)) >> 32;
	uint64_t bytes = (python_word(python, page + (POOL_LAST_OFFSET & -8)) >> 32) + 16 * (size_class + 1);
	return size_class < 32 && (bytes == PAGE_BYTES || bytes == MAX_POOL_BYTES) && page % bytes == 0 ? bytes : 0;
}

static void discard_between_blocks(struct python_reader *python, uint64_t start, uint64_t end)
{
	struct sparse_copy *copy = python->image->copy;
	for (uint64_t at = start; (at = sparse_copy_next_pointer(copy, at, end)) < end; at += 8) {
		const struct graph_block *block = heap_image_block(python->image, at);
		if (block)
			at = GREATER(at, (LESSER(graph_block_end(block), end) - 1) & -8);
		else
			sparse_copy_take(copy, at);
	}
}

static void discard_free_memory(struct python_reader *python, const struct root_range *range)
{
	for (uint64_t at = range->start; (at = sparse_copy_next_pointer(python->image->copy, at, range->end)) < range->end;) {
		uint64_t page = at & -(uint64_t)PAGE_BYTES, bytes = pool_bytes_at(python, page);
		if (bytes)
			discard_between_blocks(python, page, page + bytes);
		at = page + GREATER(bytes, (uint64_t)PAGE_BYTES);
	}
}

void python_discard_bookkeeping(struct python_reader *python)
{
	discard_links(python);
	ARRAY_EACH(range, &python->image->stopped->roots)
		if (range->kind == ROOT_MAPPING || range->kind == ROOT_POOL)
			discard_free_memory(python, range);
}

/// Another module among its variables is a root by itself.
static void add_variables(struct python_reader *python, uint64_t module, const char *module_name)
{
	const uint64_t dict = python_field(python, module, PY_MODULE_DICT);
	const struct python_entries entries = python_dict_entries(python, python_type_of(python, dict).kind == KIND_DICT ? dict : 0);
	for (uint64_t i = 0; i < entries.count; i++) {
		char name[PYTHON_NAME_BYTES];
		const uint64_t at = entries.first_value + i * entries.value_stride, value = python_word(python, at);
		if (!heap_image_block(python->image, value) || python_type_of(python, value).kind == KIND_MODULE ||
		    !python_name(python, python_word(python, entries.first_key + i * entries.key_stride), name))
			continue;
		if (strcmp(name, "__builtins__") == 0 || (dict == python->sys_dict && strcmp(name, "modules") == 0)) {
			sparse_copy_take(python->image->copy, at);
			continue;
		}
		SCOPED(memory) char *path = module_name ? string_format("%s.%s", module_name, name) : string_copy(name);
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
	const struct python_entries entries = python_dict_entries(python, python_type_of(python, modules).kind == KIND_DICT ? modules : 0);
	for (uint64_t i = 0; i < entries.count; i++) {
		char name[PYTHON_NAME_BYTES];
		uint64_t module = python_word(python, entries.first_value + i * entries.value_stride);
		if (module != main_module && python_type_of(python, module).kind == KIND_MODULE &&
		    python_name(python, python_word(python, entries.first_key + i * entries.key_stride), name))
			add_variables(python, module, name);
	}
	traversal_root(python->traversal, (struct root_name){ PATH_GLOBAL, "sys.modules" });
	traversal_follow(python->traversal, modules, (struct target){ .layout = PYTHON_OBJECT });
}

/// From 3.14, the lowest bits of a frame's pointers are tags.
static void add_locals(struct python_reader *python, uint64_t frame)
{
	const uint64_t code = python_word(python, frame + python->layout.at.code) & -8;
	const uint64_t names = python_word(python, code + python->threads.local_names);
	const struct python_type tuple = python_type_of(python, names);
	if (python_type_of(python, code).kind != KIND_CODE || tuple.kind != KIND_TUPLE)
		return;
	char function[PYTHON_NAME_BYTES], name[PYTHON_NAME_BYTES];
	if (!python_name(python, python_word(python, code + python->layout.at.name), function))
		strcpy(function, "<lambda or comprehension>"); // NOLINT: it fits.
	const uint64_t count = python_field(python, names, PY_SIZE);
	for (uint64_t i = 0; i < LESSER(count, (uint64_t)MAX_LOCALS); i++) {
		const uint64_t at = frame + python->threads.locals + 8 * i;
		if (!heap_image_block(python->image, python_word(python, at)) ||
		    !python_name(python, python_word(python, names + tuple.built_in_bytes + 8 * i), name))
			continue;
		SCOPED(memory) char *path = string_format("%s():%s", function, name);
		traversal_root(python->traversal, (struct root_name){ PATH_LOCAL, path });
		traversal_follow(python->traversal, sparse_copy_take(python->image->copy, at) & -8,
				 (struct target){ .layout = PYTHON_OBJECT });
	}
}

/// The frames of functions that have returned still lie above the top.
static void discard_dead_frames(struct python_reader *python, uint64_t thread)
{
	uint64_t top = python_word(python, thread + python->threads.frame_stack + 8),
		 limit = python_word(python, thread + python->threads.frame_stack + 16);
	if (python->threads.frame_stack && limit - top < MAX_FRAME_STACK_BYTES)
		sparse_copy_discard(python->image->copy, top, limit);
}

void python_add_frames(struct python_reader *python)
{
	const struct python_layout *layout = &python->layout;
	uint64_t thread = python_word(python, python->interpreter + python->threads.first_thread);
	for (int threads = 0, frames = 0; thread && threads < MAX_THREADS; threads++) {
		uint64_t frame = python_word(python, thread + layout->at.top_frame);
		if (frame && layout->cframe_previous)
			frame = python_word(python, frame + layout->cframe_frame);
		for (; frame && frames < MAX_FRAMES; frames++, frame = python_word(python, frame + layout->at.previous))
			add_locals(python, frame);
		discard_dead_frames(python, thread);
		thread = python_word(python, thread + python->threads.next_thread);
	}
}
