/// Enters the result of a leak scan in a profile.
#pragma once

#include "graph/leaks/leak_scan.h"

/// Which process and moment a scan was of, and what it could not see.
struct leak_scan_facts {
	bool at_end;
	uint64_t time; ///< Of the snapshot, unless it is `at_end`.
	const uint32_t *new_sites; ///< The profile's site for each of the scan's; NULL if they are the same.
	unsigned unread_places; ///< Bits of `enum unread_place`.
	uint64_t took_ns;
	bool is_before_shutdown;
};

/// `holder_rows` finds the profile's holders again: it is empty at first, and the same in each call.
/// The caller has to sort the `reaches` before the profile is saved.
void leaks_store(struct profile *profile, struct map *holder_rows, const struct leak_scan *scan,
		 struct leak_scan_facts facts);
void leaks_sort_reaches(struct profile *profile);
/// Notes what keeps a scan from being exact. `flags` are those of `enum scan_flag`.
void leaks_note_limits(struct profile *profile, unsigned flags, bool gaps_unknown);
