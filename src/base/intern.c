/// A pool of strings in which equal texts share one number.
#include "base/intern.h"

#include "base/memory.h"
#include "base/scope.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
	BLOCK_BYTES = 64 << 10
};

uint32_t string_pool_append(struct string_pool *pool, const char *text, size_t length)
{
	if (!pool->texts.count)
		array_add(&pool->texts, "");
	if (length >= pool->room_bytes) {
		pool->room_bytes = GREATER(length + 1, (size_t)BLOCK_BYTES);
		pool->room = memory_resize(NULL, pool->room_bytes, 1);
		array_add(&pool->blocks, pool->room);
	}
	char *copy = memcpy(pool->room, text, length);
	copy[length] = '\0';
	pool->room += length + 1;
	pool->room_bytes -= length + 1;
	return (uint32_t)array_add(&pool->texts, copy);
}

/// Returns the text's number, or 0 and the key under which it belongs.
static uint32_t find(const struct string_pool *pool, const char *text, size_t length, uint64_t *key)
{
	for (*key = XXH3_64bits(text, length);; ++*key) {
		uint32_t number = map_get(&pool->index, *key);
		const char *known = string_pool_text(pool, number);
		if (!number || (strncmp(known, text, length) == 0 && !known[length]))
			return number;
	}
}

static void index_appended(struct string_pool *pool)
{
	while (pool->indexed_count + 1 < pool->texts.count) {
		const char *text = pool->texts.items[++pool->indexed_count];
		uint64_t key;
		if (*text && !find(pool, text, strlen(text), &key))
			map_put(&pool->index, key, (uint32_t)pool->indexed_count);
	}
}

uint32_t string_pool_intern_n(struct string_pool *pool, const char *text, size_t length)
{
	length = length ? strnlen(text, length) : 0;
	if (!length)
		return 0;
	index_appended(pool);
	uint64_t key;
	uint32_t number = find(pool, text, length, &key);
	if (!number) {
		number = string_pool_append(pool, text, length);
		map_put(&pool->index, key, number);
		pool->indexed_count = number;
	} else if (map_get(&pool->sweepable, number)) {
		map_remove(&pool->sweepable, number);
	}
	return number;
}

uint32_t string_pool_borrow(struct string_pool *pool, const char *text, size_t length)
{
	length = length ? strnlen(text, length) : 0;
	if (!length)
		return 0;
	index_appended(pool);
	uint64_t key;
	uint32_t number = find(pool, text, length, &key);
	if (number)
		return number;
	number = pool->free_numbers.count ? pool->free_numbers.items[--pool->free_numbers.count]
					  : string_pool_append(pool, "", 0);
	char *copy = string_copy_n(text, length);
	pool->texts.items[number] = copy;
	array_add(&pool->loose, { copy, number });
	map_put(&pool->sweepable, number, 1);
	map_put(&pool->index, key, number);
	pool->indexed_count = pool->texts.count - 1;
	return number;
}

void string_pool_sweep(struct string_pool *pool, const bool *is_used)
{
	size_t kept = 0;
	ARRAY_EACH(loose, &pool->loose) {
		if (is_used[loose->number] || !map_get(&pool->sweepable, loose->number)) {
			pool->loose.items[kept++] = *loose;
			continue;
		}
		free(loose->text);
		pool->texts.items[loose->number] = "";
		map_remove(&pool->sweepable, loose->number);
		array_add(&pool->free_numbers, loose->number);
	}
	pool->loose.count = kept;
	map_free(&pool->index);
	pool->indexed_count = 0;
}

uint32_t string_pool_intern(struct string_pool *pool, const char *text)
{
	return text ? string_pool_intern_n(pool, text, strlen(text)) : 0;
}

void string_pool_copy(const struct string_pool *pool, struct string_pool *copy)
{
	for (size_t i = 1; i < pool->texts.count; i++)
		string_pool_append(copy, pool->texts.items[i], strlen(pool->texts.items[i]));
}

void string_pool_free(struct string_pool *pool)
{
	ARRAY_EACH(block, &pool->blocks)
		free(*block);
	ARRAY_EACH(loose, &pool->loose)
		free(loose->text);
	array_free(&pool->loose);
	array_free(&pool->free_numbers);
	map_free(&pool->sweepable);
	array_free(&pool->blocks);
	array_free(&pool->texts);
	map_free(&pool->index);
	*pool = (struct string_pool){ 0 };
}

const char *string_pool_format(struct string_pool *pool, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *text = string_vformat(format, arguments);
	va_end(arguments);
	return string_pool_text(pool, string_pool_intern(pool, text));
}
