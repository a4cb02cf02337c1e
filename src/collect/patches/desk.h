/// Answers agents that ask for patches, on a thread of its own. Each file is examined once.
#pragma once

#include "base/error.h"

struct collector;
struct patch_desk;

MUST_USE struct error *patch_desk_new(struct collector *collector, struct patch_desk **out);
/// Takes over a connection that has said its hello. Any thread may call it.
void patch_desk_serve(struct patch_desk *desk, int connection);
/// For the draining thread, as the recording ends: notes the wrapped functions that no file had.
void patch_desk_conclude(struct patch_desk *desk);
void patch_desk_free(struct patch_desk *desk);
DEFINE_DROP(patch_desk)
