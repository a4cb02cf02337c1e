/// What is known of each live descriptor, object or other resource beyond its block in the live table: its
/// text and its references. One whose creation was not seen has an entry here and no block.
#pragma once

#include "account/address_space.h"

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

/// These results are valid until the address space's entries next change. NULL if there is none.
struct live_resource *live_resources_find(const struct address_space *space, unsigned resource, uint64_t id);
/// Replaces any of the same id. It starts with one reference. `text` is copied.
struct live_resource *live_resources_add(struct address_space *space, unsigned resource, uint64_t id,
					 const char *text);
void live_resources_remove(struct address_space *space, unsigned resource, uint64_t id);
/// In no order. Removing one moves the last into its place.
struct live_resource *live_resources_all(const struct address_space *space, size_t *count);

/// For a fork. `to` has none yet.
void live_resources_copy(const struct address_space *from, struct address_space *to);
void live_resources_free(struct address_space *space);
