/// Asks of an earlier profile what a selection asks of a later one, although ids and times differ between
/// runs.
#pragma once

#include "query/query.h"

/// `query` was made from `selection`. In `other`, a process id stands for the same program and a thread id
/// for the thread of the same name, each counted in order of birth. A mark stands for the mark of the same
/// name, and a time for the one that is as far along between the marks that both profiles have.
MUST_USE struct error *query_counterpart(const struct query *query, const struct selection *selection,
					 const struct analysis *other, struct query **out);
