/// The bodies of the records about resources other than the heap.
#pragma once

#include "wire/mapping.h"

enum {
	RESOURCE_MAX_NAME_BYTES = 256,
	RESOURCE_MAX_TEXT_BYTES = 4096,
};

enum resource_trait {
	RESOURCE_SIZED = 1 << 0, ///< Otherwise each counts 1.
	/// Creating an id that is live adds a reference, and it dies when the last one is released.
	RESOURCE_COUNTED = 1 << 1,
	RESOURCE_IS_EVENT = 1 << 2, ///< An event, which is over as soon as it is created.
	/// It outlives its process, and any process may release it. It then ends with the last one anchored
	/// to it.
	RESOURCE_SYSTEM_WIDE = 1 << 3,
	RESOURCE_UNLISTED = 1 << 4, ///< Nobody asked for it. It is recorded to give resident pages an owner.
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
	uint64_t anchor_id;
	uint32_t anchor_key; ///< Of the system-wide resource that it keeps alive, or 0.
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

enum resource_update {
	UPDATE_INHERITED, ///< The program had it when it started.
	UPDATE_CHANGED, ///< It has a new text.
	UPDATE_REMARK, ///< The text is added to its own.
	UPDATE_PRESENT, ///< The kernel says that it is there at the end, with this text.
	UPDATE_NO_OTHERS, ///< Those that were not said to be present are gone. The id means nothing.
};

/// RECORD_RESOURCE_UPDATE: what is learned of a resource other than by its creation and release.
struct resource_update_record {
	uint64_t id;
	uint32_t key;
	uint32_t update; ///< An `enum resource_update`.
	char text[];
};

/// RECORD_EXTENT: for a resource whose ids are ranges of addresses, as those of `mapping` are.
struct extent_record {
	struct mapping_change change;
	uint32_t key;
	char text[];
};
