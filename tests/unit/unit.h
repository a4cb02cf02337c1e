/// cmocka, with what it needs first, and the checks that the unit tests share.
#pragma once

#include "base/error.h"
#include "base/map.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/// Declares a test that needs no state.
#define TEST(name) static void name(__attribute__((unused)) void **state)

/// Ends the test unless `condition` holds. Unlike cmocka's checks, it tells the static analyser so.
#define REQUIRE(condition, ...) \
	do { \
		if (!(condition)) { \
			print_error(__VA_ARGS__); \
			fail(); \
			abort(); \
		} \
	} while (0)

#define assert_ok(call) \
	do { \
		struct error *failure_ = (call); \
		REQUIRE(!failure_, "%s\n", error_text(failure_)); \
	} while (0)

#define assert_contains(text, part) REQUIRE(strstr(text, part), "'%s' does not hold '%s'\n", text, part)

/// The call must fail, with `part` in its message.
#define assert_fails(call, part) \
	do { \
		struct error *failure_ = (call); \
		REQUIRE(failure_, "no error; expected '%s'\n", part); \
		assert_contains(error_text(failure_), part); \
		error_free(failure_); \
	} while (0)

/// The next number of the sequence that the first value of `*seed` fixes.
static inline uint64_t random_next(uint64_t *seed)
{
	*seed += 0xa0761d6478bd642fu;
	return hash_mix(hash_mix(*seed) ^ *seed);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return random_next(seed) % limit;
}
