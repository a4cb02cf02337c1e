/// Adds source locations (places) to a profile without duplicates.
#pragma once

#include "profile/profile.h"

/// Set `profile` and zero the rest. Places that the profile has already are found too.
struct place_index {
	struct profile *profile;
	struct map rows;
	size_t indexed_count;
};

/// The row that equals `place`, or 0 if it has no function.
uint32_t place_index_add(struct place_index *index, struct place place);

static inline void drop_place_index(struct place_index *index)
{
	map_free(&index->rows);
}
