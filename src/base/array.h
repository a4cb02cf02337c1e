/// Growing arrays. A zeroed one is empty. Growth moves the items, so keep indexes and not pointers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY(type) \
	struct { \
		type *items; \
		size_t count, capacity; \
	}

/// The layout that every ARRAY shares, for code that handles them all alike.
struct __attribute__((may_alias)) any_array {
	char *items;
	size_t count, capacity;
};

/// Makes room for `count` items in all.
void any_array_reserve(struct any_array *array, size_t count, size_t item_size);
/// Adds `count` zeroed items, and returns the first.
void *any_array_extend(struct any_array *array, size_t count, size_t item_size);
void any_array_free(struct any_array *array);

/// SCOPED(array) works for every ARRAY.
static inline void drop_array(void *array)
{
	any_array_free(array);
}

// NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers.
#define array_reserve(array, n) any_array_reserve((struct any_array *)(array), n, sizeof *(array)->items)
#define array_extend(array, n) \
	((__typeof__((array)->items))any_array_extend((struct any_array *)(array), n, sizeof *(array)->items))
#define array_free(array) any_array_free((struct any_array *)(array))

/// Appends a value, and gives its index.
#define array_add(array, ...) \
	({ \
		__typeof__(*(array)->items) added_ = __VA_ARGS__; \
		if ((array)->count == (array)->capacity) \
			array_reserve(array, (array)->count + 1); \
		(array)->items[(array)->count] = added_; \
		(array)->count++; \
	})

/// Removes the item that equals `value`, if there is one, and moves the last into its place.
#define array_remove(array, value) \
	do { \
		for (size_t at_ = (array)->count; at_--;) { \
			if ((array)->items[at_] == (value)) { \
				(array)->items[at_] = (array)->items[--(array)->count]; \
				break; \
			} \
		} \
	} while (0)

#define array_sort(array, compare) \
	((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare) : (void)0)
// NOLINTEND(bugprone-sizeof-expression)

/// Declares `item` as a pointer to each item in turn.
#define ARRAY_EACH(item, array) \
	for (__typeof__(*(array)->items) *item = (array)->items; \
	     item && item < (array)->items + (array)->count; item++)

/// An ARRAY of borrowed strings.
struct text_list {
	const char **items;
	size_t count, capacity;
};

/// Bytes being collected. `items` is not terminated.
struct buffer {
	uint8_t *items;
	size_t count, capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
/// Without the NUL.
void buffer_add_text(struct buffer *buffer, const char *text);
