/// Exports the file format of Valgrind's Massif, with the choices that Massif's own options give.
#pragma once

#include "query/tree.h"

struct massif_options {
	const char *description; ///< For the `desc:` line. NULL describes the query.
	const char *command; ///< For the `cmd:` line. NULL takes the run's.
	double threshold; ///< Smaller parts of a snapshot, from 0 to 1, are joined.
	uint32_t max_depth;
	uint32_t detailed_period; ///< Every so many snapshots have a tree. So do marks, the peak and the end.
	uint32_t max_snapshots; ///< Moments are left out to keep to about this. 0 for any number.
	/// What each block is taken to cost besides its size. Without an alignment, nothing.
	uint32_t admin_bytes, alignment_bytes;
	bool fold_wrappers;
};

#define MASSIF_DEFAULTS ((struct massif_options){ .threshold = 0.01, .max_depth = 30, .detailed_period = 10 })

/// The profile needs PART_CELLS.
MUST_USE struct error *massif_write(const struct query *query, const struct massif_options *options,
				    FILE *out);
