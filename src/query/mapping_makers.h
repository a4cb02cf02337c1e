/// Decides whom an anonymous mapping is charged to, from the stack that made it.
///
/// The function that called mmap() owns a plain mapping. An allocator's pool goes to the caller that made it
/// grow. A garbage-collected heap goes to no function, since the one that reserved it says nothing of what
/// fills it.
#pragma once

#include "query/stacks.h"

struct mapping_maker {
	const char *runtime_memory; ///< Such as "Go heap". If it is not NULL, the rest is zero.
	uint32_t label;
	const char *pool; ///< The library or function whose pool the label's code made grow, or NULL.
	bool is_loader; ///< The dynamic loader mapped it, as part of a program or library.
};

/// What is known of all the places that call mmap() in one profile.
struct mapping_makers;

struct mapping_makers *mapping_makers_new(const struct stacks *stacks);
void mapping_makers_free(struct mapping_makers *makers);
DEFINE_DROP(mapping_makers)

/// `site` is one of the resource `mapping`. The texts last as long as the stacks.
struct mapping_maker mapping_makers_find(const struct mapping_makers *makers, uint32_t site);
