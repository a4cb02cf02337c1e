/// Tells from a sample of a block's words what kind of data it holds.
#pragma once

#include "graph/objects/sparse_copy.h"

/// A zeroed one has seen no word.
struct content_sample {
	uint32_t counts[CONTENT_COUNT];
};

void content_sample_add(struct content_sample *sample, uint64_t word, bool is_pointer);
enum content content_sample_verdict(const struct content_sample *sample);
/// The name that stands for a type, such as "[text, up to 64 B]". The caller frees it.
char *content_name(enum content content, uint64_t size_class);
/// The size, where one size suggests one type, and otherwise the next power of two.
uint64_t content_size_class(enum content content, uint64_t size);
