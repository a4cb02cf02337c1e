/// Recognises CPython's objects by their types, and reads the names of types, members and variables.
#include "base/memory.h"
#include "graph/python/python.h"

#include <ctype.h>
#include <string.h>

enum {
	MAX_BASES = 64,
	MAX_METATYPES = 8,
	MAX_MEMBERS = 1024,
	MAX_OBJECT_BYTES = 1 << 24,
	LINK_BYTES = 16, ///< The garbage collector's, and likewise the places for a dict and weak references.
	STRING_IS_COMPACT = 1 << 3,
	STRING_IS_ASCII = 1 << 4,
};

// clang-format off
static const struct {
	const char *name;
	enum python_kind kind;
} built_in_types[] = {
	{ "str", KIND_TEXT }, { "bytes", KIND_TEXT }, { "int", KIND_TEXT }, { "float", KIND_TEXT },
	{ "tuple", KIND_TUPLE }, { "list", KIND_LIST }, { "dict", KIND_DICT }, { "frozendict", KIND_DICT },
	{ "set", KIND_SET }, { "frozenset", KIND_SET }, { "collections.deque", KIND_DEQUE },
	{ "type", KIND_TYPE }, { "module", KIND_MODULE }, { "code", KIND_CODE }, { "frame", KIND_FRAME },
	{ "weakref", KIND_WEAKREF }, { "weakref.ReferenceType", KIND_WEAKREF },
	{ "weakproxy", KIND_WEAKREF }, { "weakref.ProxyType", KIND_WEAKREF },
	{ "weakcallableproxy", KIND_WEAKREF }, { "weakref.CallableProxyType", KIND_WEAKREF },
	{ "bytearray", KIND_BYTEARRAY }, { "array.array", KIND_ARRAY }, { "numpy.ndarray", KIND_NDARRAY },
};
// clang-format on

static bool is_type(const struct python_reader *python, uint64_t address)
{
	for (int depth = 0; depth < MAX_METATYPES && address && address % 8 == 0; depth++) {
		address = python_word(python, address + python->layout.at.type);
		if (address == python->type_type)
			return true;
		if (!(python_field(python, address, PY_TYPE_FLAGS) >> PY_FLAG_TYPE_BIT & 1))
			break;
	}
	return false;
}

static bool read_type_name(const struct python_reader *python, uint64_t type, char out[PYTHON_NAME_BYTES])
{
	return heap_image_name(python->image, python_field(python, type, PY_TYPE_NAME), out,
			       PYTHON_NAME_BYTES);
}

/// A class of the program's may be called `list` too, but its name then has no module and lies in the heap.
static void find_kind(const struct python_reader *python, struct python_type *type)
{
	uint64_t base = type->address;
	for (int depth = 0; base && depth < MAX_BASES;
	     depth++, base = python_field(python, base, PY_TYPE_BASE)) {
		char name[PYTHON_NAME_BYTES];
		if (!read_type_name(python, base, name) ||
		    (python_field(python, base, PY_TYPE_FLAGS) & PY_FLAG_HEAP_TYPE && !strchr(name, '.')))
			continue;
		for (size_t i = 0; i < LENGTH(built_in_types); i++) {
			if (strcmp(name, built_in_types[i].name) != 0)
				continue;
			type->kind = built_in_types[i].kind;
			type->built_in_bytes = (uint32_t)LESSER(
				python_field(python, base, PY_TYPE_BASIC_SIZE), type->basic_bytes);
			return;
		}
	}
}

static uint32_t add_type(struct python_reader *python, uint64_t address)
{
	const unsigned minor = python->layout.minor;
	const uint64_t known_flags = ~(uint64_t)((minor < 13 ? PY_FLAG_INLINE_VALUES : 0) |
						 (minor < 12 ? PY_FLAG_MANAGED_WEAK_LIST : 0) |
						 (minor < 11 ? PY_FLAG_MANAGED_DICT : 0));
	const uint64_t flags = python_field(python, address, PY_TYPE_FLAGS) & known_flags;
	const uint64_t basic_bytes = python_field(python, address, PY_TYPE_BASIC_SIZE),
		       item_bytes = python_field(python, address, PY_TYPE_ITEM_SIZE);
	if (basic_bytes < python->header_bytes || basic_bytes > MAX_OBJECT_BYTES ||
	    item_bytes > MAX_OBJECT_BYTES || !read_type_name(python, address, (char[PYTHON_NAME_BYTES]){ 0 }))
		return 0;
	const uint64_t as_buffer = python_field(python, address, PY_TYPE_AS_BUFFER);
	struct python_type type = {
		address,
		flags,
		flags & PY_FLAG_HEAP_TYPE ? python_word(python, as_buffer + PY_BUFFER_TO_SHARED_KEYS) : 0,
		(int64_t)python_field(python, address, PY_TYPE_DICT_OFFSET),
		(int64_t)python_field(python, address, PY_TYPE_WEAK_LIST_OFFSET),
		(uint32_t)basic_bytes,
		(uint32_t)item_bytes,
		(flags & PY_FLAG_HAS_GC && !python->is_free_threaded ? LINK_BYTES : 0) +
			(flags & (PY_FLAG_MANAGED_DICT | PY_FLAG_MANAGED_WEAK_LIST) ? LINK_BYTES : 0),
		python->header_bytes,
	};
	find_kind(python, &type);
	uint32_t row = (uint32_t)array_add(&python->types, type);
	map_put(&python->type_rows, address, row);
	return row;
}

static uint32_t type_row_of(struct python_reader *python, uint64_t object)
{
	uint64_t address = object % 8 ? 0 : python_word(python, object + python->layout.at.type);
	uint32_t row = map_get(&python->type_rows, address);
	return row || !is_type(python, address) ? row : add_type(python, address);
}

struct python_type python_type_of(struct python_reader *python, uint64_t object)
{
	uint32_t row = type_row_of(python, object);
	return python->types.items[row];
}

/// `__slots__`, and the members that a type written in C declares.
static void add_members(struct python_reader *python, uint64_t type, uint32_t basic_bytes)
{
	char name[PYTHON_NAME_BYTES + 1] = ".";
	uint64_t member = python_field(python, type, PY_TYPE_MEMBERS);
	for (int i = 0; member && i < MAX_MEMBERS && python_word(python, member);
	     i++, member += PY_MEMBER_BYTES) {
		uint32_t kind = (uint32_t)python_word(python, member + PY_MEMBER_KIND);
		uint64_t offset = python_word(python, member + PY_MEMBER_OFFSET);
		if ((kind != PY_MEMBER_OBJECT && kind != PY_MEMBER_OBJECT_OR_ERROR) ||
		    offset + 8 > basic_bytes || offset < python->header_bytes ||
		    !heap_image_name(python->image, python_word(python, member), name + 1, PYTHON_NAME_BYTES))
			continue;
		bool is_of_module = strcmp(name, ".__globals__") == 0 || strcmp(name, ".__builtins__") == 0;
		array_add(&python->members,
			  { (uint32_t)offset,
			    is_of_module ? 0 : traversal_step(python->traversal, 0, name, 0) });
	}
}

struct python_type python_named_type_of(struct python_reader *python, uint64_t object)
{
	uint32_t row = type_row_of(python, object);
	struct python_type type = python->types.items[row];
	if (!row || type.name)
		return type;
	char name[PYTHON_NAME_BYTES], module[PYTHON_NAME_BYTES];
	read_type_name(python, type.address, name);
	bool has_module =
		type.flags & PY_FLAG_HEAP_TYPE && !strchr(name, '.') &&
		python_name(python,
			    python_dict_get(python, python_field(python, type.address, PY_TYPE_DICT),
					    "__module__"),
			    module) &&
		strcmp(module, "__main__") != 0 && strcmp(module, "builtins") != 0;
	SCOPED(memory)
	char *full_name = has_module ? string_format("%s.%s", module, name) : string_copy(name);
	type.name = traversal_type(python->traversal, full_name, false);
	type.first_member = (uint32_t)python->members.count;
	uint64_t base = type.address;
	for (int depth = 0; base && depth < MAX_BASES;
	     depth++, base = python_field(python, base, PY_TYPE_BASE))
		add_members(python, base, type.basic_bytes);
	type.member_count = (uint32_t)python->members.count - type.first_member;
	return python->types.items[row] = type;
}

uint64_t python_reference_count(const struct python_reader *python, uint64_t object)
{
	if (python->is_free_threaded)
		return (python_word(python, object + (PY_LOCAL_COUNT & -8)) >> 32) +
		       (uint64_t)((int64_t)python_word(python, object + PY_SHARED_COUNT) >>
				  PY_SHARED_COUNT_SHIFT);
	// A dead object on a free list may have the link to the next here.
	uint64_t count = python_word(python, object);
	return count > UINT16_MAX && (heap_image_block(python->image, count) ||
				      loaded_code_at(&python->image->code, count))
		       ? 0
		       : count;
}

uint64_t python_object_in(struct python_reader *python, const struct graph_block *block)
{
	for (uint32_t before = 0; before <= 2 * LINK_BYTES && before + python->header_bytes <= block->size;
	     before += LINK_BYTES) {
		uint64_t object = block->start + (uint64_t)before;
		uint32_t row = type_row_of(python, object);
		if (row && python->types.items[row].before_bytes == before &&
		    python_reference_count(python, object))
			return object;
	}
	return 0;
}

static char *put_character(char *out, uint32_t character)
{
	int extra = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
	*out++ = (char)(extra ? 0xff80 >> extra | character >> 6 * extra : character);
	while (extra--)
		*out++ = (char)(0x80 | (character >> 6 * extra & 0x3f));
	return out;
}

static uint64_t string_state(const struct python_reader *python, uint64_t string)
{
	// The shift passes over the field `interned`.
	return python_field(python, string, PY_STRING_STATE) >>
	       (python->is_free_threaded && python->layout.minor >= 14 ? 8 : 2);
}

uint64_t python_inline_text(const struct python_reader *python, uint64_t string)
{
	const uint64_t state = string_state(python, string);
	if (!(state & STRING_IS_COMPACT))
		return 0;
	return string + python->layout.at.ascii_text +
	       (state & STRING_IS_ASCII ? 0 : python->layout.wide_text_gap);
}

bool python_name(struct python_reader *python, uint64_t string, char out[PYTHON_NAME_BYTES])
{
	char type_name[PYTHON_NAME_BYTES];
	struct python_type type = python_type_of(python, string);
	if (type.kind != KIND_TEXT || !read_type_name(python, type.address, type_name) ||
	    strcmp(type_name, "str") != 0)
		return false;
	const uint64_t state = string_state(python, string), text = python_inline_text(python, string);
	uint64_t length = python_field(python, string, PY_SIZE), width = state & 7;
	uint8_t bytes[PYTHON_NAME_BYTES];
	if (!text || !length || (width != 1 && width != 2 && width != 4) ||
	    length >= PYTHON_NAME_BYTES / (state & STRING_IS_ASCII && width == 1 ? 1 : 4) ||
	    heap_image_read(python->image, text, bytes, length * width) < length * width)
		return false;
	for (size_t i = 0; i < length; i++) {
		uint32_t character = 0;
		memcpy(&character, bytes + i * width, width);
		if (character < 0x80 ? !isalnum((int)character) && character != '_' && character != '.' &&
					       character != '<' && character != '>'
				     : state & STRING_IS_ASCII || character < 0xa0 || character > 0x10ffff)
			return false;
		out = put_character(out, character);
	}
	*out = '\0';
	return true;
}
