/// The clock that orders the events of all threads and processes.
#pragma once

#include "wire/shared.h"

/// Later than every load that came before it. Fits the 56 bits of a record for over half a year.
static inline uint64_t stamp_read(const struct wire_settings *settings)
{
	if (__builtin_expect(settings->stamps_are_cycles, 1))
		return cycles_read() - settings->stamp_origin;
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - settings->stamp_origin;
}
