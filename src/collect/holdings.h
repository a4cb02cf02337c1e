/// What is known of each live resource beyond its block: its text and its references.
#pragma once

#include "collect/family.h"

struct holding {
	uint64_t id;
	char *text; ///< NULL if it has none.
	uint32_t reference_count;
	uint16_t attempt_count; ///< Releases that have begun, and may yet fail.
	uint16_t resource;
};

/// These results are valid until the image's holdings next change. NULL if there is none.
struct holding *holdings_find(const struct image *image, unsigned resource, uint64_t id);
/// Replaces any of the same id. It starts with one reference. `text` is copied.
struct holding *holdings_add(struct image *image, unsigned resource, uint64_t id, const char *text);
void holdings_remove(struct image *image, unsigned resource, uint64_t id);

/// For a fork. `to` has none yet.
void holdings_copy(const struct image *from, struct image *to);
void holdings_free(struct image *image);
