/// The reader of CPython's objects: finds the interpreter and its version, and answers the traversal's calls.
#include "graph/python/python.h"

#include <string.h>

#define MARKER "_PyRuntime"

enum {
	FIRST_MINOR = 9,
	/// A few stale pointers are to be expected in objects that were being built or torn down.
	MANY_DAMAGED = 20,
};

static bool is_present(const struct loaded_code *code, struct keep_rule *rule)
{
	if (!loaded_code_definer(code, MARKER))
		return false;
	// Sizes, flags and names lie among and after an object's pointers.
	rule->before = GREATER(rule->before, 8u);
	rule->after = GREATER(rule->after, 32u);
	rule->after_in_roots = GREATER(rule->after_in_roots, 32u);
	rule->block_head = GREATER(rule->block_head, 26u);
	return true;
}

/// Before 3.11 no variable has the version, so it is told by the functions that each one added.
static unsigned find_minor(const struct python_reader *python)
{
	const struct loaded_code *code = &python->image->code;
	uint64_t number = python_word(python, loaded_code_symbol(code, "Py_Version"));
	if (number >> 24 == 3)
		return number >> 16 & 0xff;
	return loaded_code_symbol(code, "Py_NewRef")       ? 10
	       : loaded_code_symbol(code, "PyCMethod_New") ? FIRST_MINOR
							   : 0;
}

static bool read_published(struct python_reader *python, uint16_t *offsets, size_t size)
{
	for (uint16_t *offset = offsets; offset < offsets + size / sizeof *offsets; offset++) {
		uint64_t value = *offset ? python_word(python, python->runtime + *offset) : 0;
		if (value > UINT16_MAX)
			return false;
		*offset = (uint16_t)value;
	}
	return true;
}

static bool find_layout(struct python_reader *python)
{
	unsigned row = find_minor(python) - FIRST_MINOR;
	if (row >= LENGTH(python_thread_offsets))
		return false;
	python->layout = python_layouts[row];
	python->threads = python_thread_offsets[row];
	if (python->layout.is_published) {
		python->is_free_threaded =
			python_word(python, python->runtime + PYTHON_PUBLISHED_FREE_THREADED);
		if (!read_published(python, (uint16_t *)&python->layout.at, sizeof python->layout.at) ||
		    !read_published(python, (uint16_t *)&python->threads, sizeof python->threads))
			return false;
	}
	python->header_bytes = python->layout.at.type + 8u;
	return python->type_type &&
	       python_word(python, python->type_type + python->layout.at.type) == python->type_type;
}

static void name_buffers(struct python_reader *python)
{
	static const char *const names[] = {
		[KIND_TEXT] = "str data",
		[KIND_LIST] = "list items",
		[KIND_DICT] = "dict entries",
		[KIND_SET] = "set entries",
		[KIND_DEQUE] = "collections.deque items",
		[KIND_BYTEARRAY] = "bytearray data",
		[KIND_ARRAY] = "array.array data",
		[KIND_NDARRAY] = "numpy.ndarray data",
	};
	for (size_t kind = 0; kind < LENGTH(names); kind++)
		if (names[kind])
			python->buffer_types[kind] = traversal_type(python->traversal, names[kind], false);
	python->values_type = traversal_type(python->traversal, "attribute values", false);
}

static bool open_python(void *state, struct traversal *traversal, const struct heap_image *image)
{
	struct python_reader *python = state;
	*python =
		(struct python_reader){ image, traversal, .runtime = loaded_code_symbol(&image->code, MARKER),
					.type_type = loaded_code_symbol(&image->code, "PyType_Type") };
	array_extend(&python->types, 1);
	if (!find_layout(python)) {
		traversal_note(traversal, "holders_runtime",
			       "The types and attributes of Python's objects, since this version or build of "
			       "it is unknown.");
		return false;
	}
	python->interpreter = python_word(python, python->runtime + python->threads.first_interpreter);
	python->element_step = traversal_step(traversal, 0, "[*]", 0);
	python->key_step = traversal_step(traversal, 0, ".keys()", 0);
	name_buffers(python);
	if (python->is_free_threaded)
		traversal_note(traversal, "leaks_allocator",
			       "In a free-threaded Python, the allocator's free memory counts as roots, so "
			       "garbage and leaks can be "
			       "missed. A few small blocks of the interpreter's own may be called lost.");
	return true;
}

static void add_roots(void *state, struct traversal *traversal, enum strength strength)
{
	(void)traversal;
	if (strength == STRENGTH_GLOBALS) {
		python_discard_bookkeeping(state);
		python_add_modules(state);
	} else if (strength == STRENGTH_LOCALS || strength == STRENGTH_INTERNALS) {
		python_add_frames(state, strength);
	} else if (strength == STRENGTH_MAPPINGS) {
		python_add_immortals(state);
	}
}

static bool identify(void *state, struct traversal *traversal, struct object *object)
{
	(void)traversal;
	object->layout = PYTHON_OBJECT;
	return (object->address = python_object_in(state, object->block));
}

static void visit(void *state, struct traversal *traversal, const struct object *object)
{
	struct python_reader *python = state;
	python_visit(python, object);
	if (python->damaged_count >= MANY_DAMAGED) {
		python->damaged_count = 0;
		traversal_note(traversal, "holders_damaged",
			       "Some of Python's objects make no sense, as in a corrupt heap, so they have "
			       "no type, and "
			       "what they hold may be charged to another holder.");
	}
}

/// Without a cycle, or with more references than its cycle has, it would have been freed already: some code
/// has taken a reference and never given it back.
static bool is_garbage(void *state, const struct object *object)
{
	struct python_reader *python = state;
	// Without the GIL, the counts of functions, classes and modules are deferred, and then stand very
	// high.
	uint64_t count = python_reference_count(python, object->address);
	return count <= object->reference_count || (python->is_free_threaded && count >> 40);
}

static void close_python(void *state)
{
	struct python_reader *python = state;
	array_free(&python->types);
	array_free(&python->members);
	array_free(&python->immortals);
	map_free(&python->type_rows);
	map_free(&python->attribute_steps);
}

const struct object_reader python_reader = {
	.name = "python",
	.state_bytes = sizeof(struct python_reader),
	.is_present = is_present,
	.open = open_python,
	.add_roots = add_roots,
	.identify = identify,
	.visit = visit,
	.is_garbage = is_garbage,
	.ignores_interior = true,
	.close = close_python,
};
