/// Exports the profile format of the MALT profiler, version 1.1 or 1.6. docs/malt.md says how its figures
/// follow from ours.
#pragma once

#include "query/query.h"
#include "views/export/malt/config.h"

enum malt_format {
	MALT_AS_JSON,
	MALT_AS_LUA,
	MALT_AS_CALLGRIND,
};

/// A zeroed one gives JSON with MALT's defaults.
struct malt_options {
	struct malt_config config; ///< Borrowed.
	struct text_list wrappers; ///< The symbols that were given to --wrap.
	uint32_t process; ///< The row that the query is limited to, or 0.
	const char *caveat; ///< A sentence to add to the notes, or NULL.
	const char *trace_path; ///< May be NULL.
	uint64_t machine_bytes; ///< The RAM of the machine that ran it, or 0 if unknown.
	enum malt_format format;
	bool with_mappings; ///< Count the selected threads' mappings as allocations, as MALT does.
	bool fold_wrappers;
};

/// The profile needs PART_CELLS and PART_HISTOGRAM.
MUST_USE struct error *malt_write(const struct query *query, const struct malt_options *options, FILE *out);

/// The `stackId` of a stack, from that of its callers; the empty stack's is 0. It depends on names alone, so
/// a profile and an event log agree on it.
uint64_t malt_stack_id(uint64_t callers_id, const struct label *label);
