/// A doubly linked list is reached from both of its ends at once, as from `queue.head` and `queue.tail`. This
/// finds such pairs of ends, so that the list gets one path instead of two that each have half of it.
#pragma once

#include "base/map.h"
#include "graph/holders/dominators.h"

/// Maps the node at the end of a list that was reached later to the node at its other end.
struct map list_ends_find(const struct object_graph *graph, const struct predecessors *predecessors);
