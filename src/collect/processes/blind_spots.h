/// Puts into words what a recording could not see.
#pragma once

#include "collect/processes/process_tree.h"

/// Why a process's resident memory is not known in full.
enum unseen_pages {
	PAGES_HIDDEN,
	PAGES_UNCOUNTED,
	PAGES_HUGE,
};

void blind_spot_pages(struct profile *profile, uint32_t row, enum unseen_pages reason);
/// A program ran without an agent. `row` is its process, or the parent if the child is unknown.
void blind_spot_program(struct profile *profile, uint32_t row, enum preload_status preload_status,
			const char *path);
void blind_spot_reported(struct process_tree *tree, struct image *image,
			 const struct blind_spot_record *record);
