/// Allocation that cannot fail: running out of memory ends the process with a message.
#pragma once

#include "base/macros.h"

#include <stdarg.h>
#include <stddef.h>

/// Zeroed room for `count` items. Never NULL, even for none.
__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t item_size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t item_size);
__attribute__((returns_nonnull)) void *memory_copy(const void *memory, size_t size);

#define NEW(type) ((type *)memory_new(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_new(count, sizeof(type)))

/// Zeroed memory straight from the kernel, in huge pages where it grants them. For large tables.
__attribute__((returns_nonnull)) void *pages_new(size_t size);
void pages_free(void *pages, size_t size);
/// Gives their memory back. They stay mapped, and read as zeroes.
void pages_clear(void *pages, size_t size);

/// Asks for huge pages for what malloc has added to the heap since the last call, once the heap is large.
/// For a program whose speed rests on scattered reads of it. One thread calls it now and then.
void memory_prefer_huge_pages(void);

/// These return strings that the caller frees.
__attribute__((returns_nonnull)) char *string_copy(const char *text);
__attribute__((returns_nonnull)) char *string_copy_n(const char *text, size_t max_length);
__attribute__((returns_nonnull)) PRINTF(1) char *string_format(const char *format, ...);
__attribute__((returns_nonnull)) char *string_vformat(const char *format, va_list arguments);
