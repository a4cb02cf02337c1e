/// Takes the classes of --leaks from the graph of a heap's objects. Unlike the plain scan, that knows which
/// of a runtime's pointers hold nothing, and which objects are garbage and so not lost.
#pragma once

#include "graph/leaks/leak_scan.h"
#include "graph/objects/object_graph.h"

/// Fills in the result of a scan that has not begun. No block is called possibly lost.
void leak_scan_from_objects(struct leak_scan *scan, const struct object_graph *graph);
