/// Which processes are the ranks of an MPI job, and whether any ranks are missing from the recording.
#pragma once

#include "collect/processes/process_tree.h"

/// `rank_count` is that of the whole job, or 0 if unknown.
void ranks_enter(struct process_tree *tree, struct process *process, int32_t rank, uint32_t rank_count);
/// For a recording of the program at `root_path`: if that is a launcher, notes the ranks that ran out of its
/// sight.
void ranks_note_missing(struct profile *profile, const char *root_path);
