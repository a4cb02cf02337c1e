/// Grows the dynamic arrays and byte buffers of array.h.
#include "base/array.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void any_array_reserve(struct any_array *array, size_t count, size_t item_size)
{
	if (count <= array->capacity && array->items)
		return;
	array->capacity = GREATER(count, array->capacity + array->capacity / 2 + 8);
	array->items = memory_resize(array->items, array->capacity, item_size);
}

void *any_array_extend(struct any_array *array, size_t count, size_t item_size)
{
	any_array_reserve(array, array->count + count, item_size);
	void *first = array->items + array->count * item_size;
	array->count += count;
	return memset(first, 0, count * item_size);
}

void any_array_free(struct any_array *array)
{
	free(array->items);
	*array = (struct any_array){ 0 };
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	if (!size)
		return;
	array_reserve(buffer, buffer->count + size);
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}
