/// Enters the blocks that a process had before `heaptally attach` began to record it, all under one frame.
#pragma once

#include "base/address_ranges.h"
#include "collect/intake/intake.h"

/// What the profile says until then, and if that never happens.
void older_blocks_note_unknown(struct profile *profile);
/// Reads the `struct older_range`s in `fd`. The accounts must have exactly the events from before the walk
/// that found them. Python's pools are added to `pools`.
void older_blocks_enter(struct intake *intake, struct image *image, int fd, struct address_ranges *pools);
