/// The resident pages of a process tree that stands still, counted exactly. For the tracing thread.
#pragma once

#include "base/pagemap.h"
#include "profile/residence.h"
#include "wire/trace.h"

struct space_picture {
	int32_t pid;
	struct ledger ledger;
	struct page_runs runs; ///< All that is resident, in order.
	/// How much of a page of each `enum page_kind` is this process's own, from 0 to 1.
	double shares[PAGE_FILE + 1];
};

struct picture {
	ARRAY(struct space_picture) spaces;
	uint64_t anonymous_bytes;
	uint64_t file_bytes; ///< Shared memory too. A page that several map counts once.
	bool has_unreadable; ///< Some process may not be looked at, so its pages count in full.
};

/// The pages of anonymous memory alone, which is quicker than a picture.
uint64_t picture_anonymous_bytes(const struct traced_space *spaces, size_t count);
/// With `is_alone`, pages that the spaces share with others count in full.
struct picture *picture_take(const struct traced_space *spaces, size_t count, bool is_alone);
void picture_free(struct picture *picture);
DEFINE_DROP(picture)

/// The space's share of the resident bytes between two addresses.
uint64_t picture_resident_bytes(const struct space_picture *space, uint64_t start, uint64_t end);
