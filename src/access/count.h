/// Counts one load or store in the heap block that it touches. Without `heaptally run --access` it does
/// nothing.
#pragma once

#include "wire/access.h"

#include <stdbool.h>

/// Declares and begins a function that the library exports.
#define EXPORTED(result, name, ...) \
	__attribute__((visibility("default"))) result name(__VA_ARGS__); \
	result name(__VA_ARGS__)

extern __attribute__((visibility("hidden"))) struct access_map access_map;
/// Points to glibc's flag, where it has one.
extern __attribute__((visibility("hidden"))) const char *access_is_alone;

static inline void count_access(const volatile void *address, size_t size, bool is_write)
{
	struct access_tally *tally = access_find(&access_map, (uintptr_t)address);
	if (!tally || !size)
		return;
	uint64_t *bytes = is_write ? &tally->written_bytes : &tally->read_bytes;
	if (*access_is_alone)
		*bytes += size;
	else
		__atomic_fetch_add(bytes, size, __ATOMIC_RELAXED);
	tally->last_use_us = atomic_load_explicit(access_map.clock_us, memory_order_relaxed);
}

static inline void count_read(const volatile void *address, size_t size)
{
	count_access(address, size, false);
}

static inline void count_write(const volatile void *address, size_t size)
{
	count_access(address, size, true);
}
