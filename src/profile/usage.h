/// The profile's table for --access: how much each site's blocks were read and written.
#pragma once

#include "profile/history.h"

/// Of the blocks of one site that --access watched. Sorted by site, with one row for each.
struct usage {
	uint32_t site;
	struct amount watched;
	uint64_t read_bytes, written_bytes;
	struct amount unread; ///< Written, and never read.
	struct amount untouched; ///< Neither, as far as rebuilt code is concerned.
	/// From the last use of each block that had any until its end: added up, and weighted by its size.
	uint64_t idle_us, idle_byte_ms;
};

static inline void usage_add(struct usage *sum, const struct usage *part)
{
	amount_add(&sum->watched, part->watched);
	amount_add(&sum->unread, part->unread);
	amount_add(&sum->untouched, part->untouched);
	sum->read_bytes += part->read_bytes;
	sum->written_bytes += part->written_bytes;
	sum->idle_us += part->idle_us;
	sum->idle_byte_ms += part->idle_byte_ms;
}
