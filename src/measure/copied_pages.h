/// Finds the pages that exist more than once because a process wrote to them after a fork.
///
/// The kernel does not say that a page was copied. It is taken to be one if it holds something that the
/// process inherited, and an older process of its fork group has another page at the same address.
/// A fork group is a process and those that were forked from it without an exec.
#pragma once

#include "measure/attribution.h"

/// What the processes of one fork group that have been added so far have in RAM. A zeroed one has none.
struct fork_group {
	struct address_ranges resident, forked;
};

void drop_fork_group(struct fork_group *group);

/// Call it for each process of a group, the oldest first. Sets the ledger's `copied`, and adds rows for the
/// sites whose blocks and mappings lie on those pages. Any thread may call it.
void copied_pages_add(struct fork_group *group, const struct attribution_input *input,
		      struct attribution *attribution);
