/// System calls without libc: they leave errno alone, are no cancellation points, and pass no one's hooks.
#pragma once

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#if defined(__x86_64__)
#include "wire/arch/x86_64.h"
#else
#error "heaptally does not know this processor"
#endif

/// SYSTEM(read, fd, bytes, size) gives the result, or minus the error number.
#define SYSTEM(name, ...) SYSTEM_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(number, a, b, c, d, e, f, ...) \
	system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/// For calls that return an address.
static inline void *system_address(long result)
{
	return (unsigned long)result > -4096UL ? NULL : (void *)result;
}

/// Sleeps while `*word` is `expected`. Works between processes. False if the time ran out.
static inline bool futex_wait(const _Atomic uint32_t *word, uint32_t expected, uint64_t limit_ns)
{
	struct timespec limit = { (time_t)(limit_ns / 1000000000), (long)(limit_ns % 1000000000) };
	return SYSTEM(futex, word, FUTEX_WAIT, expected, &limit) != -ETIMEDOUT;
}

static inline void futex_wake(const _Atomic uint32_t *word)
{
	SYSTEM(futex, word, FUTEX_WAKE, INT32_MAX);
}
