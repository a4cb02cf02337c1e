/// Reduces a heap's graph to the few thousand rows that a profile keeps of it.
#pragma once

#include "graph/objects/object_graph.h"

/// Gives a profile that has only the tables of profile/holders.h, with one graph in row 1, and notes. Its
/// sites are numbered as the blocks' are. It takes the graph's `edges`, and changes the types of its blocks.
struct profile *holders_summarize(struct object_graph *graph);
/// Adds only the notes that readers have made.
void holders_add_notes(const struct object_graph *graph, struct profile *out);
