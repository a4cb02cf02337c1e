/// Tells the collector where a runtime keeps its objects, so that the rest of that space counts as its slack.
#pragma once

#include "agent/runtimes/runtimes.h"

/// `self` is inside its guard, or NULL.
void pool_report(struct thread *self, const void *start, size_t bytes, bool is_gone);

/// From now on, the large private mappings that `object` makes are pools; with `only_unreserved`, those
/// among them that have MAP_NORESERVE.
void pools_watch(struct link_map *object, bool only_unreserved);
