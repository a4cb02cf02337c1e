/// System calls without libc: they leave errno alone, are no cancellation points, and pass no one's hooks.
#pragma once

#include "wire/kernel.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#if defined(__x86_64__)
#include "wire/arch/x86_64.h"
#elif defined(__aarch64__)
#include "wire/arch/aarch64.h"
#else
#error "heaptally does not know this processor"
#endif

/// SYSTEM(read, fd, bytes, size) gives the result, or minus the error number.
#define SYSTEM(name, ...) SYSTEM_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_PADDED(number, a, b, c, d, e, f, ...) \
	system_call_safely(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#ifdef HEAPTALLY_AGENT
/// Whether the program has installed a seccomp filter, and whether that punishes a call
/// (agent/core/sandbox.c).
extern __attribute__((visibility("hidden"))) _Atomic bool system_is_filtered;
bool system_call_is_fatal(long number, const long arguments[6]);
#endif

/// In the agent, a call that would cost the program its life fails instead.
static inline __attribute__((always_inline)) long system_call_safely(long number, long a, long b, long c,
								     long d, long e, long f)
{
#ifdef HEAPTALLY_AGENT
	if (__builtin_expect(system_is_filtered, 0) &&
	    system_call_is_fatal(number, (const long[]){ a, b, c, d, e, f }))
		return -EPERM;
#endif
	return system_call(number, a, b, c, d, e, f);
}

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
