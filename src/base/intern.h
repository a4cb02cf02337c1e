/// Numbers for strings: equal text gets the same number, and 0 is "". A zeroed pool is empty.
#pragma once

#include "base/array.h"
#include "base/map.h"

struct string_pool {
	ARRAY(const char *) texts; ///< Text never moves while the pool lives.
	ARRAY(char *) blocks;
	char *room;
	size_t room_bytes;
	struct map index;
	size_t indexed_count;
};

/// `text` ends at its first NUL, or after `length` bytes.
uint32_t string_pool_intern_n(struct string_pool *pool, const char *text, size_t length);
/// NULL counts as "".
uint32_t string_pool_intern(struct string_pool *pool, const char *text);
/// Gives `text` the next number without looking for it, which is how a stored pool is read back.
uint32_t string_pool_append(struct string_pool *pool, const char *text, size_t length);

static inline const char *string_pool_text(const struct string_pool *pool, uint32_t number)
{
	return number < pool->texts.count ? pool->texts.items[number] : "";
}

/// Makes the empty `copy` hold the same strings under the same numbers.
void string_pool_copy(const struct string_pool *pool, struct string_pool *copy);
void string_pool_free(struct string_pool *pool);

static inline void drop_string_pool(struct string_pool *pool)
{
	string_pool_free(pool);
}
