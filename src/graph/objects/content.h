/// Tells from a sample of a block's words what kind of data it holds.
#pragma once

#include "graph/objects/sparse_copy.h"

/// A zeroed one has seen no word.
struct content_sample {
	uint32_t counts[CONTENT_COUNT];
};

/// Printable ASCII or white space, perhaps up to a NUL and with zeroes after it.
static inline bool word_is_text(uint64_t word)
{
	uint64_t used = UINT64_C(0x0101010101010101) >> (__builtin_clzll(word) & -8), high = used << 7;
	return used > 0x101 && !(word & high) && ((word + used * (0x80 - '\t')) & high) == high;
}

static inline bool word_is_double(uint64_t word)
{
	const uint64_t exponent_of_one = 1023, usual = 50; // Between about 1e-15 and 1e15.
	return (word >> 52 & 0x7ff) - (exponent_of_one - usual) <= 2 * usual;
}

static inline void content_sample_add(struct content_sample *sample, uint64_t word, bool is_pointer)
{
	sample->counts[!word                  ? CONTENT_ZEROES
		       : is_pointer           ? CONTENT_POINTERS
		       : word_is_text(word)   ? CONTENT_TEXT
		       : word_is_double(word) ? CONTENT_FLOATS
					      : CONTENT_MIXED]++;
}

enum content content_sample_verdict(const struct content_sample *sample);
/// The name that stands for a type, such as "[text, up to 64 B]". The caller frees it.
char *content_name(enum content content, uint64_t size_class);
/// The size, where one size suggests one type, and otherwise the next power of two.
uint64_t content_size_class(enum content content, uint64_t size);
