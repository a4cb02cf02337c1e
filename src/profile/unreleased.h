/// The profile's table of resources other than memory, such as descriptors, that were not released by the
/// end.
#pragma once

#include "profile/code.h"

enum unreleased_kind {
	UNRELEASED_CREATED, ///< It is part of its site's `unfreed`.
	UNRELEASED_INHERITED, ///< Its process had it from the start. It has no site, and is in no total.
	UNRELEASED_UNSEEN, ///< Only the kernel knew of it. It has no site, and is in no total.
	UNRELEASED_SYSTEM_WIDE, ///< As UNRELEASED_CREATED, and it stays in the system after its process.
};

/// Resources that differ only in id and size share a row, which has the lowest id.
struct unreleased {
	uint32_t process, site;
	uint16_t resource;
	uint8_t kind;
	text_id text; ///< A path, an address or a class; may be empty.
	uint64_t id, count, bytes;
};
