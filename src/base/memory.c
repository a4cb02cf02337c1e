/// Allocates memory and strings, and ends the process if that fails.
#include "base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	HUGE_PAGE_BYTES = 2 << 20,
	OWN_FAILURE_STATUS = 125
};

static void *require(void *memory)
{
	if (!memory) {
		fputs("heaptally: out of memory\n", stderr);
		_exit(OWN_FAILURE_STATUS);
	}
	return memory;
}

/// Filling a large array costs more in page faults than in anything else. The advice covers the block's whole
/// mapping, since realloc() would have to copy one that was split.
static void *with_huge_pages(void *memory, size_t size)
{
	if (__builtin_expect(size >= 2 * (size_t)HUGE_PAGE_BYTES, 0)) {
		size_t lead = (uintptr_t)memory % (size_t)getpagesize();
		madvise((char *)memory - lead, lead + malloc_usable_size(memory), MADV_HUGEPAGE);
	}
	return memory;
}

void *memory_new(size_t count, size_t item_size)
{
	return require(calloc(count ? count : 1, item_size));
}

void *memory_resize(void *memory, size_t count, size_t item_size)
{
	return with_huge_pages(require(reallocarray(memory, count ? count : 1, item_size)),
			       count * item_size);
}

void *memory_copy(const void *memory, size_t size)
{
	void *copy = memory_resize(NULL, size, 1);
	return size ? memcpy(copy, memory, size) : copy;
}

static size_t mapped_size(size_t size)
{
	return size < HUGE_PAGE_BYTES ? GREATER(size, 1)
				      : (size + HUGE_PAGE_BYTES - 1) & -(size_t)HUGE_PAGE_BYTES;
}

void *pages_new(size_t size)
{
	size = mapped_size(size);
	size_t slack = size < HUGE_PAGE_BYTES ? 0 : HUGE_PAGE_BYTES;
	char *start = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(start == MAP_FAILED ? NULL : start);
	if (!slack)
		return start;

	size_t lead = -(uintptr_t)start % HUGE_PAGE_BYTES;
	if (lead)
		munmap(start, lead);
	munmap(start + lead + size, slack - lead);
	madvise(start + lead, size, MADV_HUGEPAGE);
	return start + lead;
}

void pages_free(void *pages, size_t size)
{
	if (pages)
		munmap(pages, mapped_size(size));
}

void pages_clear(void *pages, size_t size)
{
	madvise(pages, mapped_size(size), MADV_DONTNEED);
}

void memory_prefer_huge_pages(void)
{
	static uintptr_t start, advised_end;
	uintptr_t end = (uintptr_t)sbrk(0);
	start = start ? start : end & -(uintptr_t)HUGE_PAGE_BYTES;
	if (end == advised_end || end - start < 2 * (uintptr_t)HUGE_PAGE_BYTES)
		return;
	// The heap must grow in steps of several huge pages, or none would ever be whole when first touched.
	mallopt(M_TOP_PAD, 8 * HUGE_PAGE_BYTES);
	mallopt(M_TRIM_THRESHOLD, 32 * HUGE_PAGE_BYTES);
	mallopt(M_MMAP_THRESHOLD, 2 * HUGE_PAGE_BYTES);
	madvise((void *)(start + HUGE_PAGE_BYTES), end - start - HUGE_PAGE_BYTES, MADV_HUGEPAGE);
	advised_end = end;
}

char *string_copy(const char *text)
{
	return require(strdup(text));
}

char *string_copy_n(const char *text, size_t max_length)
{
	return require(strndup(text, max_length));
}

char *string_vformat(const char *format, va_list arguments)
{
	char *text = NULL;
	return require(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = string_vformat(format, arguments);
	va_end(arguments);
	return text;
}
