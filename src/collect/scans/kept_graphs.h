/// The summaries of the graphs that a recording has made so far, of which it keeps a bounded number.
#pragma once

#include "account/accounts.h"

struct kept_graph {
	uint32_t image_number;
	struct profile *summary;
};

/// A zeroed one is empty.
struct kept_graphs {
	ARRAY(struct kept_graph) all; ///< The oldest first.
	bool has_dropped;
};

/// Takes over the summary, whose sites and process are the recording's. It replaces the image's earlier graph
/// near its peak, unless that is larger.
void kept_graphs_add(struct kept_graphs *graphs, struct kept_graph graph);
void kept_graphs_renumber(struct kept_graphs *graphs, const struct renumbering *numbers);
/// Adds them all to a profile that has none.
void kept_graphs_save(const struct kept_graphs *graphs, struct profile *profile);
void kept_graphs_free(struct kept_graphs *graphs);
