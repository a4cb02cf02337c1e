/// Names the type of an R object, and follows its pointers with the names of its members, variables and
/// attributes.
#include "base/memory.h"
#include "graph/r/r_heap.h"

#include <ctype.h>
#include <string.h>

/// In a collection with more members than this, the names are taken for data, such as the keys of a cache.
enum {
	MAX_NAMED_MEMBERS = 64,
	MAX_NAMED_IN_FRAME = 256, ///< An environment without a hash table, which is mostly a function's.
	MAX_NAMED_IN_PLAIN_TABLE = 16, ///< An environment with a hash table and without a class.
};

/// As typeof() has them.
static const char *const type_names[R_TYPE_MASK + 1] = {
	[R_NULL] = "NULL",
	[R_SYMBOL] = "symbol",
	[R_PAIR] = "pairlist",
	[R_CLOSURE] = "closure",
	[R_ENVIRONMENT] = "environment",
	[R_PROMISE] = "promise",
	[R_CALL] = "language",
	[R_SPECIAL] = "special",
	[R_BUILTIN] = "builtin",
	[R_CHARACTERS] = "string",
	[R_LOGICALS] = "logical",
	[R_INTEGERS] = "integer",
	[R_REALS] = "double",
	[R_COMPLEXES] = "complex",
	[R_STRINGS] = "character",
	[R_DOTS] = "...",
	[R_LIST] = "list",
	[R_EXPRESSIONS] = "expression",
	[R_BYTE_CODE] = "bytecode",
	[R_EXTERNAL] = "externalptr",
	[R_WEAK] = "weakref",
	[R_RAWS] = "raw",
	[R_S4] = "S4",
};

/// The attributes that tell what an object is.
struct attributes {
	uint64_t class_name; ///< A string, or 0.
	uint64_t names; ///< A vector of strings, or 0.
};

bool r_is_object(const struct r_heap *heap, uint64_t address)
{
	const struct graph_block *block = object_set_find(&heap->objects, address);
	return block && block->start == address;
}

uint64_t r_pointer_count(const struct r_heap *heap, uint64_t vector)
{
	unsigned type = r_type_of(heap, vector);
	const struct graph_block *block = type == R_LIST || type == R_STRINGS || type == R_EXPRESSIONS
						  ? object_set_find(&heap->objects, vector)
						  : NULL;
	if (!block || block->start != vector || block->size < R_VECTOR_DATA)
		return 0;
	return LESSER(r_word(heap, vector + R_VECTOR_LENGTH), ((uint64_t)block->size - R_VECTOR_DATA) / 8);
}

static bool read_string(const struct r_heap *heap, uint64_t string, char out[R_NAME_BYTES])
{
	return r_type_of(heap, string) == R_CHARACTERS &&
	       heap_image_name(heap->image, string + R_VECTOR_DATA, out, R_NAME_BYTES);
}

bool r_symbol_name(const struct r_heap *heap, uint64_t symbol, char out[R_NAME_BYTES])
{
	return r_type_of(heap, symbol) == R_SYMBOL &&
	       read_string(heap, r_word(heap, symbol + R_SYMBOL_NAME), out);
}

static uint64_t first_string(const struct r_heap *heap, uint64_t vector)
{
	return r_type_of(heap, vector) == R_STRINGS && r_pointer_count(heap, vector)
		       ? r_word(heap, vector + R_VECTOR_DATA)
		       : 0;
}

bool r_attribute_text(struct r_heap *heap, uint64_t object, const char *name, char out[R_NAME_BYTES])
{
	R_CELLS_EACH(cell, heap, r_word(heap, object + R_ATTRIBUTES))
		if (r_symbol_name(heap, r_word(heap, cell + R_TAG), out) && strcmp(out, name) == 0)
			return read_string(heap, first_string(heap, r_word(heap, cell + R_CAR)), out);
	return false;
}

/// What would need quotes in R code, such as a path or an address, is more likely data than a name.
static bool is_identifier(const char *name)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++)
		if (!isalnum(*at) && *at != '.' && *at != '_' && *at < 0x80)
			return false;
	return !isdigit((unsigned char)*name);
}

/// `sign` is '$' or '@'.
static uint32_t named_step(struct r_heap *heap, char sign, uint64_t string)
{
	const uint64_t key = string << 1 | (sign == '@');
	uint32_t step = map_get(&heap->steps, key);
	if (step)
		return step;
	char text[1 + R_NAME_BYTES] = { sign };
	step = read_string(heap, string, text + 1) && is_identifier(text + 1)
		       ? traversal_step(heap->traversal, 0, text, 0)
		       : 0;
	step = step ? step : heap->element_step;
	map_put(&heap->steps, key, step);
	return step;
}

static uint32_t tag_step(struct r_heap *heap, char sign, uint64_t cell)
{
	return named_step(heap, sign, r_word(heap, r_word(heap, cell + R_TAG) + R_SYMBOL_NAME));
}

static uint32_t fixed_step(struct r_heap *heap, const char *text)
{
	return traversal_step(heap->traversal, 0, text, 0);
}

static void follow_object(struct r_heap *heap, uint64_t object, uint32_t step, enum r_layout layout)
{
	if (!object || object == heap->null)
		return;
	if (!r_is_object(heap, object)) {
		heap->is_incomplete = true;
		return;
	}
	unsigned type = r_type_of(heap, object);
	if (type != R_SYMBOL && !(type == R_ENVIRONMENT && map_get(&heap->root_environments, object)))
		traversal_follow(heap->traversal, object,
				 (struct target){ heap->is_within_r ? 0 : step, layout });
}

void r_follow_at(struct r_heap *heap, uint64_t address, uint32_t step, enum r_layout layout)
{
	follow_object(heap, sparse_copy_take(heap->image->copy, address), step, layout);
}

void r_follow_binding(struct r_heap *heap, uint64_t cell, uint32_t step)
{
	if (!(r_word(heap, cell) >> R_UNBOXED_SHIFT))
		r_follow_at(heap, cell + R_CAR, step, R_LAYOUT_VALUE);
}

uint64_t r_each_binding(struct r_heap *heap, uint64_t environment,
			void (*visit)(struct r_heap *heap, uint64_t cell, const void *context),
			const void *context)
{
	const uint64_t table = r_word(heap, environment + R_ENVIRONMENT_TABLE);
	const uint64_t bucket_count = LESSER(r_pointer_count(heap, table), heap->link_budget);
	heap->link_budget -= bucket_count;
	uint64_t count = 0;
	for (uint64_t i = 0; i <= bucket_count; i++) {
		uint64_t head = i ? table + R_VECTOR_DATA + 8 * (i - 1) : environment + R_ENVIRONMENT_FRAME;
		R_CELLS_EACH(cell, heap, r_word(heap, head)) {
			count++;
			if (visit)
				visit(heap, cell, context);
		}
	}
	return count;
}

static struct attributes follow_attributes(struct r_heap *heap, uint64_t object)
{
	struct attributes found = { 0 };
	const uint64_t first = r_word(heap, object + R_ATTRIBUTES);
	if (first == heap->null)
		return found;
	R_CELLS_EACH(cell, heap, first) {
		char name[R_NAME_BYTES];
		bool has_name = r_symbol_name(heap, r_word(heap, cell + R_TAG), name);
		uint64_t value = r_word(heap, cell + R_CAR);
		if (has_name && strcmp(name, "class") == 0)
			found.class_name = first_string(heap, value);
		else if (has_name && strcmp(name, "names") == 0 && r_type_of(heap, value) == R_STRINGS)
			found.names = value;
		r_follow_at(heap, cell + R_CAR, tag_step(heap, '@', cell), R_LAYOUT_VALUE);
	}
	r_follow_at(heap, object + R_ATTRIBUTES, 0, R_LAYOUT_INNER);
	return found;
}

static uint32_t type_with_class(struct r_heap *heap, unsigned type, uint64_t class_name)
{
	const uint64_t key = class_name << 5 | type;
	uint32_t row = map_get(&heap->types, key);
	if (row || !type_names[type])
		return row;
	char text[R_NAME_BYTES];
	SCOPED(memory)
	char *name = read_string(heap, class_name, text) ? string_format("%s (%s)", text, type_names[type])
							 : string_copy(type_names[type]);
	row = traversal_type(heap->traversal, name, false);
	if (row)
		map_put(&heap->types, key, row);
	return row;
}

static void follow_elements(struct r_heap *heap, const struct object *object, uint64_t names)
{
	const uint64_t count = r_pointer_count(heap, object->address), data = object->address + R_VECTOR_DATA;
	const bool is_inner = object->layout == R_LAYOUT_INNER;
	const bool has_names = !is_inner && names && count <= MAX_NAMED_MEMBERS &&
			       r_type_of(heap, object->address) != R_STRINGS &&
			       r_pointer_count(heap, names) == count;
	POINTERS_EACH(at, heap->image->copy, data, data + 8 * count) {
		uint32_t step =
			has_names  ? named_step(heap, '$', r_word(heap, names + R_VECTOR_DATA + at - data))
			: is_inner ? 0
				   : heap->element_step;
		r_follow_at(heap, at, step, object->layout);
	}
}

static void follow_variable(struct r_heap *heap, uint64_t cell, const void *has_names)
{
	r_follow_binding(heap, cell,
			 *(const bool *)has_names ? tag_step(heap, '$', cell) : heap->element_step);
}

static void follow_environment(struct r_heap *heap, uint64_t environment, bool has_class)
{
	bool has_table = r_word(heap, environment + R_ENVIRONMENT_TABLE) != heap->null;
	bool has_names =
		r_each_binding(heap, environment, NULL, NULL) <= (!has_table  ? MAX_NAMED_IN_FRAME
								  : has_class ? MAX_NAMED_MEMBERS
									      : MAX_NAMED_IN_PLAIN_TABLE);
	r_each_binding(heap, environment, follow_variable, &has_names);
	r_follow_at(heap, environment + R_ENVIRONMENT_PARENT, fixed_step(heap, "@parent"), R_LAYOUT_VALUE);
	r_follow_at(heap, environment + R_ENVIRONMENT_FRAME, 0, R_LAYOUT_INNER);
	r_follow_at(heap, environment + R_ENVIRONMENT_TABLE, 0, R_LAYOUT_INNER);
}

/// Those of a node's three pointers that have not been taken.
static void follow_node(struct r_heap *heap, uint64_t node, enum r_layout layout)
{
	for (uint64_t at = node + R_CAR; at < node + R_NODE_BYTES; at += 8)
		r_follow_at(heap, at, 0, layout);
}

/// The value and the finalizer of a weak reference live as long as its key.
static void follow_weak_values(struct r_heap *heap, uint64_t key)
{
	for (uint32_t row = map_get(&heap->weak_rows, key); row;) {
		const struct r_weak_reference *weak = &heap->weak_references.items[row - 1];
		follow_object(heap, r_word(heap, weak->address + R_WEAK_KEY + 8),
			      fixed_step(heap, "@weak.value"), R_LAYOUT_VALUE);
		follow_object(heap, r_word(heap, weak->address + R_WEAK_KEY + 16),
			      fixed_step(heap, "@finalizer"), R_LAYOUT_VALUE);
		row = weak->earlier;
	}
}

static void follow_members(struct r_heap *heap, const struct object *object, struct attributes attributes)
{
	struct sparse_copy *copy = heap->image->copy;
	const uint64_t start = object->address, header = r_word(heap, start);
	if (header & R_IS_ALTERNATIVE) {
		// The last pointer leads to the class, which R always keeps.
		sparse_copy_take(copy, start + R_TAG);
		follow_node(heap, start, object->layout);
		return;
	}
	switch (header & R_TYPE_MASK) {
	case R_STRINGS:
	case R_LIST:
	case R_EXPRESSIONS:
		follow_elements(heap, object, attributes.names);
		break;
	case R_ENVIRONMENT:
		follow_environment(heap, start, attributes.class_name);
		break;
	case R_CLOSURE:
		r_follow_at(heap, start + R_CLOSURE_ENVIRONMENT, fixed_step(heap, "@environment"),
			    R_LAYOUT_VALUE);
		follow_node(heap, start, R_LAYOUT_INNER);
		break;
	case R_PAIR:
	case R_DOTS:
		if (header >> R_UNBOXED_SHIFT)
			sparse_copy_take(copy, start + R_CAR);
		if (object->layout == R_LAYOUT_VALUE)
			r_follow_at(heap, start + R_CAR, heap->element_step, R_LAYOUT_VALUE);
		follow_node(heap, start, object->layout);
		break;
	case R_EXTERNAL:
		traversal_follow(heap->traversal, sparse_copy_take(copy, start + R_EXTERNAL_ADDRESS),
				 (struct target){ 0 });
		follow_node(heap, start, R_LAYOUT_VALUE);
		break;
	case R_PROMISE:
		if (header >> R_UNBOXED_SHIFT)
			sparse_copy_take(copy, start + R_CAR);
		follow_node(heap, start, R_LAYOUT_VALUE);
		break;
	case R_SYMBOL:
	case R_CALL:
	case R_BYTE_CODE:
		follow_node(heap, start, R_LAYOUT_INNER);
		break;
	case R_S4:
		r_follow_at(heap, start + R_TAG, 0, R_LAYOUT_VALUE);
		break;
	default:
		break;
	}
}

void r_visit(struct r_heap *heap, const struct object *object)
{
	struct sparse_copy *copy = heap->image->copy;
	const uint64_t start = object->address;
	const unsigned type = r_type_of(heap, start) & R_TYPE_MASK;
	struct attributes attributes = { 0 };
	if (type != R_CHARACTERS)
		attributes = follow_attributes(heap, start);
	traversal_set_type(heap->traversal, object->block, type_with_class(heap, type, attributes.class_name),
			   EVIDENCE_RUNTIME);
	follow_weak_values(heap, start);
	follow_members(heap, object, attributes);
	sparse_copy_discard(copy, start, graph_block_end(object->block));
}
