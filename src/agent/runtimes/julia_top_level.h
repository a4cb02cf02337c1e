/// Gives Julia's top-level code a frame. It is mostly interpreted, so no machine code tells its line.
#pragma once

#include "agent/runtimes/scripts.h"

void julia_top_level_start(struct link_map *object);
struct hashed_frames julia_top_level_hash(union site_kind kind, uintptr_t pc);
void julia_top_level_list(struct script_walk *walk);
