/// What is known of each live resource beyond its block: its text and its references. One whose creation was
/// not seen has a holding and no block.
#pragma once

#include "collect/process_tree.h"

struct live_resource {
	uint64_t id;
	char *text; ///< NULL if it has none.
	uint32_t reference_count;
	uint16_t attempt_count; ///< Releases that have begun, and may yet fail.
	uint16_t resource;
	uint16_t anchor_resource; ///< Of the system-wide resource that it keeps alive, or 0.
	bool is_inherited; ///< By fork or exec.
	bool is_confirmed; ///< By the kernel, at the end.
	uint64_t anchor_id;
};

/// These results are valid until the image's holdings next change. NULL if there is none.
struct live_resource *live_resources_find(const struct image *image, unsigned resource, uint64_t id);
/// Replaces any of the same id. It starts with one reference. `text` is copied.
struct live_resource *live_resources_add(struct image *image, unsigned resource, uint64_t id,
					 const char *text);
void live_resources_remove(struct image *image, unsigned resource, uint64_t id);
/// In no order. Removing one moves the last into its place.
struct live_resource *live_resources_all(const struct image *image, size_t *count);

/// For a fork. `to` has none yet.
void live_resources_copy(const struct image *from, struct image *to);
void live_resources_free(struct image *image);
