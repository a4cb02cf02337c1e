/// Lists the resources other than memory that were not released by the end, and adds them up by the call or
/// type that created them.
#pragma once

#include "query/query.h"

/// Rows of `unreleased_resources`: the program's own first, the largest first, and the inherited last.
struct unreleased_rows {
	ARRAY(const struct unreleased *) rows;
	uint64_t counts[UNRELEASED_SYSTEM_WIDE + 1]; ///< By kind.
};

/// Those that the selectors allow. The caller frees `rows`.
struct unreleased_rows unreleased_select(const struct query *query);

static inline void drop_unreleased_rows(struct unreleased_rows *unreleased_resources)
{
	array_free(&unreleased_resources->rows);
}

/// A word for a `unreleased_kind`.
const char *unreleased_kind_name(enum unreleased_kind kind);

/// The sites that share an entry point. For objects, that is the name of their type.
struct entry_total {
	text_id entry;
	struct amount allocated, at_peak, unfreed;
};

struct entry_totals {
	ARRAY(struct entry_total) rows; ///< By what is unfreed, then by what was allocated.
	struct entry_total sum;
};

/// Of the whole run, whatever the query's window.
struct entry_totals entry_totals_of(const struct query *query);

static inline void drop_entry_totals(struct entry_totals *totals)
{
	array_free(&totals->rows);
}

/// Whether --track asked for the resource in that row.
bool resource_is_tracked(const struct profile *profile, size_t resource);
/// The same selection for another resource, over the whole run. NULL if it cannot be asked.
struct query *query_for_resource(const struct query *query, const struct selection *selection,
				 size_t resource);
/// Whether --track left the heap out.
bool heap_is_untracked(const struct profile *profile);
