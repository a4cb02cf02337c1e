/// The bodies of the records about resources other than the heap.
#pragma once

#include <stdint.h>

enum {
	RESOURCE_MAX_NAME_BYTES = 256,
	RESOURCE_MAX_TEXT_BYTES = 4096,
};

enum resource_trait {
	RESOURCE_SIZED = 1 << 0, ///< Otherwise each counts 1.
	/// Creating an id that is live adds a reference, and it dies when the last one is released.
	RESOURCE_COUNTED = 1 << 1,
	RESOURCE_FLEETING = 1 << 2, ///< An event, which is over as soon as it is created.
};

/// RECORD_RESOURCE_TYPE: before any other record with that key. All processes share the types.
struct resource_type_record {
	uint32_t key; ///< A hash of the name; never 0.
	uint32_t traits;
	char texts[]; ///< The name and the description, each ended by a NUL.
};

/// RECORD_RESOURCE_SITE: gives a slot to the stack of the preceding RECORD_SITE.
struct resource_site_record {
	uint32_t key;
	uint32_t slot;
	char entry[];
};

/// RECORD_CREATED. If the id is live and not counted, the older one has ended.
struct created_record {
	uint64_t id, size;
	uint32_t slot;
	char text[];
};

/// RECORD_RELEASED: every live id from `first_id` to `last_id`.
struct released_record {
	uint64_t first_id, last_id;
	uint32_t key;
};

enum attempt_stage {
	ATTEMPT_BEGINS,
	ATTEMPT_FAILED,
	ATTEMPT_SUCCEEDED,
};

/// RECORD_ATTEMPT: before and after a release that may fail.
struct attempt_record {
	uint64_t id;
	uint32_t key;
	uint32_t stage; ///< An `enum attempt_stage`.
};
