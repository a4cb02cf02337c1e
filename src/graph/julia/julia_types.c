/// Reads Julia's types: their names with their parameters, and where their fields lie.
#include "base/memory.h"
#include "graph/julia/julia_heap.h"

#include <inttypes.h>
#include <string.h>

enum {
	MAX_TYPE_DEPTH = 5,
	MAX_PARAMETERS = 8,
	MAX_MODULE_DEPTH = 8,
	MAX_FIELD_DEPTH = 16,
	MAX_NUMBERED_FIELDS = 16, ///< Of a tuple.
	ENOUGH_NAME_BYTES = 400,
	SYMBOL_TEXT = 24,

	LAYOUT_BYTES = 20, ///< The descriptions of the fields follow.
	LAYOUT_WIDTH_SHIFT = 1,
	LAYOUT_BOXED_ELEMENTS = 1 << 3,
};

struct layout {
	uint32_t bytes, field_count, pointer_count, first_pointer;
	uint16_t alignment, flags;
};

struct field {
	uint32_t offset, bytes;
	bool is_value;
};

/// The types of the module Core that need more than their fields tell.
static const struct {
	const char *name;
	enum julia_kind kind;
} core_types[] = {
	{ "Array", JULIA_KIND_ARRAY },
	{ "GenericMemory", JULIA_KIND_MEMORY },
	{ "SimpleVector", JULIA_KIND_SIMPLE_VECTOR },
	{ "Task", JULIA_KIND_TASK },
	{ "WeakRef", JULIA_KIND_WEAK },
	{ "Module", JULIA_KIND_CODE },
	{ "DataType", JULIA_KIND_CODE },
	{ "TypeName", JULIA_KIND_CODE },
	{ "Binding", JULIA_KIND_CODE },
	{ "Method", JULIA_KIND_CODE },
	{ "MethodInstance", JULIA_KIND_CODE },
	{ "MethodTable", JULIA_KIND_CODE },
	{ "CodeInstance", JULIA_KIND_CODE },
};

uint64_t julia_element(const struct julia_heap *heap, uint64_t vector, uint64_t index)
{
	return index < julia_word(heap, vector) ? julia_word(heap, vector + 8 + 8 * index) : 0;
}

bool julia_symbol_name(const struct julia_heap *heap, uint64_t symbol, char out[JULIA_NAME_BYTES])
{
	return julia_tag(heap, symbol) == JULIA_SYMBOL &&
	       heap_image_name(heap->image, symbol + SYMBOL_TEXT, out, JULIA_NAME_BYTES);
}

static bool read_type_name(const struct julia_heap *heap, uint64_t type, char out[JULIA_NAME_BYTES])
{
	return julia_tag(heap, type) == JULIA_DATA_TYPE &&
	       julia_symbol_name(heap, julia_word(heap, julia_word(heap, type + JULIA_TYPE_NAME)), out);
}

static uint64_t module_of(const struct julia_heap *heap, uint64_t type)
{
	return julia_word(heap, julia_word(heap, type + JULIA_TYPE_NAME) + 8);
}

static bool is_core_type(const struct julia_heap *heap, uint64_t type, const char *wanted)
{
	char name[JULIA_NAME_BYTES];
	return read_type_name(heap, type, name) && strcmp(name, wanted) == 0 &&
	       module_of(heap, type) == heap->core_module;
}

static uint64_t parameter_of(const struct julia_heap *heap, uint64_t type, uint64_t index)
{
	return julia_element(heap, julia_word(heap, type + JULIA_TYPE_PARAMETERS), index);
}

static struct layout layout_of(const struct julia_heap *heap, uint64_t type)
{
	struct layout layout;
	heap_image_read(heap->image, julia_word(heap, type + JULIA_TYPE_LAYOUT), &layout, sizeof layout);
	return layout;
}

static uint64_t type_of_tag(const struct julia_heap *heap, uint64_t tag)
{
	return tag < JULIA_SMALL_TAG_END ? julia_word(heap, heap->small_types + tag) : tag;
}

static bool describe_type(const struct julia_heap *heap, uint64_t tag, struct julia_type *out)
{
	*out = (struct julia_type){ type_of_tag(heap, tag) };
	char name[JULIA_NAME_BYTES];
	// A buffer's tag is the address of some function of the runtime's.
	if (tag >= heap->library->start && tag < heap->library->end) {
		out->kind = JULIA_KIND_BUFFER;
		return true;
	}
	if (!read_type_name(heap, out->address, name))
		return false;
	for (size_t i = 0; i < LENGTH(core_types); i++)
		if (strcmp(name, core_types[i].name) == 0 && is_core_type(heap, out->address, name))
			out->kind = core_types[i].kind;
	struct layout layout = layout_of(heap, out->address);
	out->bytes = layout.bytes;
	out->lacks_layout = !layout.alignment;
	out->has_boxed_elements = layout.flags & LAYOUT_BOXED_ELEMENTS;
	out->element = parameter_of(heap, out->address, out->kind == JULIA_KIND_MEMORY);
	return true;
}

struct julia_type *julia_type_of(struct julia_heap *heap, uint64_t value)
{
	// In a free cell, the header is a link to the header of another, which mostly has this bit.
	const uint64_t header = julia_word(heap, value - 8), tag = header & ~(uint64_t)JULIA_HEADER_FLAGS;
	if (!tag || header & 8)
		return NULL;
	uint32_t row = map_get(&heap->type_rows, tag);
	if (!row) {
		struct julia_type type;
		if (!describe_type(heap, tag, &type))
			return NULL;
		row = 1 + (uint32_t)array_add(&heap->types, type);
		map_put(&heap->type_rows, tag, row);
	}
	return &heap->types.items[row - 1];
}

static void spell_symbol(const struct julia_heap *heap, uint64_t symbol, struct buffer *out)
{
	char name[JULIA_NAME_BYTES];
	buffer_add_text(out, julia_symbol_name(heap, symbol, name) ? name : "?");
}

void julia_spell_module(const struct julia_heap *heap, uint64_t module, struct buffer *out)
{
	const uint64_t main = heap->main_module, base = heap->base_module;
	uint64_t around[MAX_MODULE_DEPTH];
	size_t count = 0;
	while (count < LENGTH(around) && module != main && julia_tag(heap, module) == JULIA_MODULE &&
	       (!count || (module != around[count - 1] && around[count - 1] != base))) {
		around[count++] = module;
		module = julia_word(heap, module + JULIA_MODULE_PARENT);
	}
	while (count--) {
		spell_symbol(heap, julia_word(heap, around[count]), out);
		buffer_add_text(out, ".");
	}
}

static void spell(const struct julia_heap *heap, uint64_t value, int depth, struct buffer *out);

static void spell_parameters(const struct julia_heap *heap, uint64_t type, uint64_t first, uint64_t end,
			     int depth, struct buffer *out)
{
	for (uint64_t i = first; i < end; i++) {
		buffer_add_text(out, i == first ? "{" : ", ");
		if (i == MAX_PARAMETERS || depth >= MAX_TYPE_DEPTH || out->count > ENOUGH_NAME_BYTES) {
			buffer_add_text(out, "...");
			break;
		}
		spell(heap, parameter_of(heap, type, i), depth + 1, out);
	}
	buffer_add_text(out, first < end ? "}" : "");
}

static void spell_type_name(const struct julia_heap *heap, uint64_t type, struct buffer *out)
{
	uint64_t module = module_of(heap, type);
	if (module != heap->core_module && module != heap->base_module)
		julia_spell_module(heap, module, out);
	spell_symbol(heap, julia_word(heap, julia_word(heap, type + JULIA_TYPE_NAME)), out);
}

static void spell_data_type(const struct julia_heap *heap, uint64_t type, int depth, struct buffer *out)
{
	uint64_t rank = is_core_type(heap, type, "Array") ? julia_word(heap, parameter_of(heap, type, 1)) : 0;
	if (rank == 1 || rank == 2) {
		buffer_add_text(out, rank == 1 ? "Vector" : "Matrix");
		spell_parameters(heap, type, 0, 1, depth, out);
	} else if (is_core_type(heap, type, "GenericMemory") ||
		   is_core_type(heap, type, "GenericMemoryRef")) {
		buffer_add_text(out, is_core_type(heap, type, "GenericMemory") ? "Memory" : "MemoryRef");
		spell_parameters(heap, type, 1, 2, depth, out);
	} else {
		spell_type_name(heap, type, out);
		spell_parameters(heap, type, 0,
				 julia_word(heap, julia_word(heap, type + JULIA_TYPE_PARAMETERS)), depth,
				 out);
	}
}

static void spell_union_members(const struct julia_heap *heap, uint64_t type, int depth, struct buffer *out)
{
	for (int i = 0; i < MAX_PARAMETERS && julia_tag(heap, type) == JULIA_UNION; i++) {
		spell(heap, julia_word(heap, type), depth + 1, out);
		buffer_add_text(out, ", ");
		type = julia_word(heap, type + 8);
	}
	spell(heap, type, depth + 1, out);
}

/// A parameter that is no type: a number, a symbol, or the names of a NamedTuple.
static void spell_constant(const struct julia_heap *heap, uint64_t value, int depth, struct buffer *out)
{
	const uint64_t type = type_of_tag(heap, julia_tag(heap, value));
	if (is_core_type(heap, type, "Int64")) {
		SCOPED(memory) char *number = string_format("%" PRId64, (int64_t)julia_word(heap, value));
		buffer_add_text(out, number);
	} else if (is_core_type(heap, type, "Bool")) {
		buffer_add_text(out, (uint8_t)julia_word(heap, value) ? "true" : "false");
	} else if (is_core_type(heap, type, "Tuple") &&
		   is_core_type(heap, parameter_of(heap, type, 0), "Symbol")) {
		uint32_t count = layout_of(heap, type).pointer_count;
		for (uint64_t i = 0; i < LESSER(count, (uint32_t)MAX_PARAMETERS); i++) {
			buffer_add_text(out, i ? ", " : "(");
			spell(heap, julia_word(heap, value + 8 * i), depth + 1, out);
		}
		buffer_add_text(out, count > MAX_PARAMETERS ? ", ...)" : ")");
	} else {
		buffer_add_text(out, "...");
	}
}

static void spell(const struct julia_heap *heap, uint64_t value, int depth, struct buffer *out)
{
	if (depth > MAX_TYPE_DEPTH + 1 || out->count > ENOUGH_NAME_BYTES) {
		buffer_add_text(out, "...");
		return;
	}
	switch (julia_tag(heap, value)) {
	case JULIA_DATA_TYPE:
		spell_data_type(heap, value, depth, out);
		break;
	case JULIA_UNION:
		buffer_add_text(out, "Union{");
		spell_union_members(heap, value, depth, out);
		buffer_add_text(out, "}");
		break;
	case JULIA_UNION_ALL:
		for (int i = 0; i < 4 * MAX_PARAMETERS && julia_tag(heap, value) == JULIA_UNION_ALL; i++)
			value = julia_word(heap, value + 8);
		spell(heap, value, depth + 1, out);
		break;
	case JULIA_TYPE_VARIABLE:
		spell_symbol(heap, julia_word(heap, value), out);
		break;
	case JULIA_SYMBOL:
		buffer_add_text(out, ":");
		spell_symbol(heap, value, out);
		break;
	default:
		spell_constant(heap, value, depth, out);
	}
}

uint32_t julia_type_row(struct julia_heap *heap, struct julia_type *type)
{
	if (type->row)
		return type->row;
	SCOPED(array) struct buffer name = { 0 };
	if (type->kind == JULIA_KIND_BUFFER)
		buffer_add_text(&name, "[Julia's buffer]");
	else
		spell(heap, type->address, 0, &name);
	buffer_add(&name, "", 1);
	return type->row = traversal_type(heap->traversal, (const char *)name.items, false);
}

/// Two numbers of 1, 2 or 4 bytes: the size with a bit for being a value, and the offset.
static struct field read_field(const struct julia_heap *heap, uint64_t type, struct layout layout,
			       uint64_t index)
{
	const size_t width = (size_t)1 << LESSER(layout.flags >> LAYOUT_WIDTH_SHIFT & 3, 2);
	const uint64_t address =
		julia_word(heap, type + JULIA_TYPE_LAYOUT) + LAYOUT_BYTES + 2 * width * index;
	uint32_t size = 0, offset = 0;
	heap_image_read(heap->image, address, &size, width);
	heap_image_read(heap->image, address + width, &offset, width);
	return (struct field){ offset, size >> 1, size & 1 };
}

/// The last field that starts at or before the offset.
static uint32_t find_field(const struct julia_heap *heap, uint64_t type, struct layout layout,
			   uint32_t offset)
{
	uint32_t low = 0, high = layout.field_count;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;
		*(read_field(heap, type, layout, middle).offset > offset ? &high : &low) = middle;
	}
	return low;
}

static uint32_t field_step(struct julia_heap *heap, uint64_t type, struct layout layout, uint32_t index,
			   uint32_t before)
{
	uint64_t names =
		julia_word(heap, julia_word(heap, type + JULIA_TYPE_NAME) + heap->version->field_names);
	uint64_t symbol = is_core_type(heap, type, "NamedTuple")
				  ? julia_word(heap, parameter_of(heap, type, 0) + 8 * (uint64_t)index)
				  : julia_element(heap, names, index);
	char name[JULIA_NAME_BYTES];
	SCOPED(memory)
	char *text = julia_symbol_name(heap, symbol, name)       ? string_format(".%s", name)
		     : layout.field_count <= MAX_NUMBERED_FIELDS ? string_format("[%" PRIu32 "]", index + 1)
								 : string_copy("[*]");
	return traversal_step(heap->traversal, before, text, 0);
}

static enum julia_word describe_word(struct julia_heap *heap, uint64_t type, uint32_t offset, uint32_t *step)
{
	for (int depth = 0; depth < MAX_FIELD_DEPTH && julia_tag(heap, type) == JULIA_DATA_TYPE; depth++) {
		if (is_core_type(heap, type, "Ptr"))
			return JULIA_WORD_NATIVE;
		struct layout layout = layout_of(heap, type);
		if (!layout.alignment)
			return JULIA_WORD_UNKNOWN;
		if (!layout.field_count)
			break;
		uint32_t index = find_field(heap, type, layout, offset);
		struct field field = read_field(heap, type, layout, index);
		if (!field.bytes)
			return JULIA_WORD_UNKNOWN;
		if (offset - field.offset >= field.bytes)
			break;
		*step = field_step(heap, type, layout, index, *step);
		if (field.is_value)
			return JULIA_WORD_VALUE;
		offset -= field.offset;
		type = julia_element(heap, julia_word(heap, type + JULIA_TYPE_FIELD_TYPES), index);
	}
	return JULIA_WORD_BITS;
}

enum julia_word julia_field_at(struct julia_heap *heap, uint64_t type, uint32_t offset, uint32_t *step)
{
	const uint64_t key = hash_mix(type) ^ map_pair(*step, offset);
	uint32_t known = map_get(&heap->fields, key);
	if (!known) {
		enum julia_word word = describe_word(heap, type, offset, step);
		known = *step << 3 | (word + 1);
		map_put(&heap->fields, key, known);
	}
	*step = known >> 3;
	return (known & 7) - 1;
}
