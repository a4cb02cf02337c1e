/// Parses and formats sizes, durations and counts for people.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/// "4096", "512K", "1.5 GiB", "2gb". Every prefix is a power of 1024.
MUST_USE struct error *parse_size(const char *text, uint64_t *bytes);
/// "2.5s", "300 ms", "10min", "1h". A bare number is seconds.
MUST_USE struct error *parse_duration(const char *text, uint64_t *ns);
/// A whole number, with optional `_` or `,` between groups of three digits.
MUST_USE struct error *parse_count(const char *text, uint64_t *count);
/// "yes", "true", "on", "1" and their opposites, in any case.
MUST_USE struct error *parse_flag(const char *text, bool *flag);

/// The whole part. Unlike a cast it takes any number, as a damaged file may yield, and gives the nearest; NaN
/// gives 0.
static inline uint64_t saturate_u64(double number)
{
	return number >= 0x1p64 ? UINT64_MAX : number > 0 ? (uint64_t)number : 0;
}

/// Returned by value, so that `format_size(n).text` can be an argument to printf.
struct figure {
	char text[32];
};

/// "512 B", "1.2 MiB", "921 MiB".
struct figure format_size(uint64_t bytes);
/// "340 ms", "12.4 s", "3 min 20 s".
struct figure format_duration(uint64_t ns);
/// "1,234,567".
struct figure format_count(uint64_t count);
