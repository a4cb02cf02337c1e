/// Ranks the source lines in the user's own code by a metric, and finds the main callers of each.
#pragma once

#include "query/groups.h"

enum {
	RANKING_CALLERS = 3
};

/// The functions through which over half of a place's weight came, nearest first, up to a LABEL_NONE.
/// Wrappers, frames without a name and recursive calls are passed over.
struct callers {
	uint32_t labels[RANKING_CALLERS];
	bool several; ///< It has callers, but none with over half.
};

struct ranking {
	struct groups *places; ///< By GROUP_OWNER.
	struct callers *callers; ///< For each of the top places.
};

struct ranking *ranking_new(const struct query *query, size_t limit);
void ranking_free(struct ranking *ranking);
DEFINE_DROP(ranking)
