/// Reads CPython's dicts, and the attributes of objects in each of the forms that its versions have.
#include "graph/python/python.h"

#include <string.h>

enum {
	/// The keys of a larger dict of attributes are taken for data.
	MAX_ATTRIBUTES = 500,
	NO_NAME = UINT32_MAX,
};

/// How many items of `stride` bytes fit from `first` to the end of its block, if `count` do not.
static uint64_t fitting_count(const struct python_reader *python, uint64_t first, uint64_t stride,
			      uint64_t count)
{
	const struct graph_block *block = count ? heap_image_block(python->image, first) : NULL;
	return block ? LESSER(count, (graph_block_end(block) - first + stride - 8) / stride) : 0;
}

struct python_entries python_keys_entries(const struct python_reader *python, uint64_t keys, uint64_t values)
{
	struct python_entries entries = { .key_stride = 24 };
	if (python->layout.minor < 11) {
		uint64_t size = python_word(python, keys + PY_OLD_KEYS_SIZE);
		entries.count = python_word(python, keys + PY_OLD_KEYS_COUNT);
		entries.first_key = keys + PY_OLD_KEYS_INDICES + 8 +
				    size * (size <= UINT8_MAX    ? 1
					    : size <= UINT16_MAX ? 2
					    : size <= UINT32_MAX ? 4
								 : 8);
	} else {
		uint64_t sizes = python_word(python, keys + (PY_KEYS_KIND & -8));
		bool has_hashes = !(sizes >> PY_KEYS_KIND % 8 * 8 & 0xff);
		entries.count = python_word(python, keys + PY_KEYS_COUNT);
		entries.key_stride = has_hashes ? 24 : 16;
		entries.first_key = keys + PY_KEYS_INDICES +
				    (UINT64_C(1) << (sizes >> PY_KEYS_LOG_INDEX_BYTES % 8 * 8 & 63)) +
				    (has_hashes ? 8 : 0);
	}
	entries.first_value = values ? values : entries.first_key + 8;
	entries.value_stride = values ? 8 : entries.key_stride;
	entries.count = fitting_count(python, entries.first_key, entries.key_stride, entries.count);
	entries.count = fitting_count(python, entries.first_value, entries.value_stride, entries.count);
	return entries;
}

/// From 3.13, a struct of values tells how many it has room for, and the keys may be more.
static struct python_entries split_entries(const struct python_reader *python, uint64_t keys, uint64_t values)
{
	if (python->layout.minor < 13)
		return python_keys_entries(python, keys, values);
	struct python_entries entries = python_keys_entries(python, keys, values + PY_VALUES_ITEMS);
	entries.count = LESSER(entries.count, python_word(python, values) & 0xff);
	return entries;
}

struct python_entries python_dict_entries(const struct python_reader *python, uint64_t dict)
{
	uint64_t keys = python_field(python, dict, PY_DICT_KEYS),
		 values = python_field(python, dict, PY_DICT_VALUES);
	return values ? split_entries(python, keys, values) : python_keys_entries(python, keys, 0);
}

uint64_t python_dict_get(struct python_reader *python, uint64_t dict, const char *name)
{
	if (python_type_of(python, dict).kind != KIND_DICT)
		return 0;
	const struct python_entries entries = python_dict_entries(python, dict);
	const size_t length = strlen(name);
	for (uint64_t i = 0; i < entries.count; i++) {
		char text[PYTHON_NAME_BYTES];
		uint64_t key = python_word(python, entries.first_key + i * entries.key_stride);
		if (key && python_field(python, key, PY_SIZE) == length && python_name(python, key, text) &&
		    strcmp(text, name) == 0)
			return python_word(python, entries.first_value + i * entries.value_stride);
	}
	return 0;
}

static uint32_t attribute_step(struct python_reader *python, uint64_t key)
{
	uint32_t step = map_get(&python->attribute_steps, key);
	if (!step) {
		char name[PYTHON_NAME_BYTES + 1] = ".";
		step = python_name(python, key, name + 1) ? traversal_step(python->traversal, 0, name, 0) : 0;
		step = step ? step : NO_NAME;
		map_put(&python->attribute_steps, key, step);
	}
	return step == NO_NAME ? python->element_step : step;
}

/// The names of attributes belong to the code that uses them, and shared keys to a class.
static void follow_entries(struct python_reader *python, struct python_entries entries, bool has_attributes)
{
	has_attributes &= entries.count <= MAX_ATTRIBUTES;
	for (uint64_t i = 0; i < entries.count; i++) {
		uint64_t key = entries.first_key + i * entries.key_stride,
			 value = entries.first_value + i * entries.value_stride;
		if (!python_word(python, value))
			continue;
		python_follow(python, value,
			      has_attributes ? attribute_step(python, python_word(python, key))
					     : python->element_step);
		if (value == key + 8)
			python_follow(python, key, has_attributes ? 0 : python->key_step);
	}
}

void python_visit_dict(struct python_reader *python, uint64_t dict, bool has_attributes)
{
	struct sparse_copy *copy = python->image->copy;
	const uint64_t fields = dict + python->header_bytes;
	follow_entries(python, python_dict_entries(python, dict), has_attributes);
	uint64_t values = python_word(python, fields + PY_DICT_VALUES);
	if (!values) {
		python_follow_buffer(python, sparse_copy_take(copy, fields + PY_DICT_KEYS),
				     python->buffer_types[KIND_DICT]);
		return;
	}
	sparse_copy_take(copy, fields + PY_DICT_VALUES);
	if (python->layout.minor < 13)
		python_follow_buffer(python, values - (python->layout.minor > 10), python->values_type);
	else if (!(python_word(python, values) >> PY_VALUES_ARE_INLINE * 8 & 0xff))
		python_follow_buffer(python, values, python->values_type);
}

static void follow_dict(struct python_reader *python, uint64_t address)
{
	uint64_t dict = sparse_copy_take(python->image->copy, address);
	traversal_follow(python->traversal, dict, (struct target){ .layout = PYTHON_ATTRIBUTES });
}

/// Before 3.13, an object has either a dict or a block of values.
static void follow_managed(struct python_reader *python, uint64_t object, const struct python_type *type)
{
	const unsigned minor = python->layout.minor;
	const uint64_t dict_at = object - (python->is_free_threaded ? 8 : 24);
	if (type->flags & PY_FLAG_INLINE_VALUES) {
		uint64_t values = object + type->basic_bytes;
		if (python_word(python, values) >> PY_VALUES_ARE_VALID * 8 & 0xff)
			follow_entries(python, split_entries(python, type->shared_keys, values), true);
		// Once the attributes have moved to a dict, what is left here holds nothing.
		sparse_copy_discard(python->image->copy, values,
				    values + 8 * (1 + (python_word(python, values) & 0xff)));
	} else if (minor == 11 || (minor == 12 && python_word(python, dict_at) & 1)) {
		uint64_t values = minor == 11 ? sparse_copy_take(python->image->copy, object - 32)
					      : sparse_copy_take(python->image->copy, dict_at) + 1;
		if (values > 1) {
			follow_entries(python, split_entries(python, type->shared_keys, values), true);
			python_follow_buffer(python, values - 1, python->values_type);
		}
	}
	follow_dict(python, dict_at);
}

void python_visit_attributes(struct python_reader *python, const struct object *object,
			     const struct python_type *type)
{
	if (type->flags & PY_FLAG_MANAGED_DICT) {
		follow_managed(python, object->address, type);
		return;
	}
	uint64_t offset = (uint64_t)type->dict_offset;
	if (type->dict_offset < 0) {
		int64_t count = (int64_t)python_field(python, object->address, PY_SIZE);
		offset += (type->basic_bytes +
			   (count < 0 ? -(uint64_t)count : (uint64_t)count) * type->item_bytes + 7) &
			  -8;
	}
	if (offset >= python->header_bytes && offset < graph_block_end(object->block) - object->address)
		follow_dict(python, object->address + offset);
}
