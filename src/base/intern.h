/// Interns strings: equal text gets the same number, and 0 is "". A zeroed pool is empty.
#pragma once

#include "base/array.h"
#include "base/macros.h"
#include "base/map.h"

struct string_pool {
	ARRAY(const char *) texts; ///< Text never moves while the pool lives, unless it is swept.
	ARRAY(char *) blocks;
	char *room;
	size_t room_bytes;
	struct map index;
	size_t indexed_count;
	ARRAY(struct loose_text {
		char *text;
		uint32_t number;
	})
	loose; ///< Each in a block of its own.
	struct map sweepable; ///< The numbers of those that nobody has asked for in another way.
	ARRAY(uint32_t) free_numbers;
};

/// `text` ends at its first NUL, or after `length` bytes.
uint32_t string_pool_intern_n(struct string_pool *pool, const char *text, size_t length);
/// NULL counts as "".
uint32_t string_pool_intern(struct string_pool *pool, const char *text);
/// Interns the formatted text, and gives the pool's copy.
PRINTF(2) const char *string_pool_format(struct string_pool *pool, const char *format, ...);
/// As string_pool_intern_n(), but string_pool_sweep() may take it back, unless it is ever interned too.
uint32_t string_pool_borrow(struct string_pool *pool, const char *text, size_t length);
/// Frees the borrowed texts for whose number `is_used` is false. Later ones get those numbers.
void string_pool_sweep(struct string_pool *pool, const bool *is_used);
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
