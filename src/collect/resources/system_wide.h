/// Resources that belong to no process, such as shared memory segments. Their blocks are kept in an image of
/// their own, which never ends.
#pragma once

#include "collect/accounts/blocks.h"

struct collector;

/// `actor`, with that image in the place of its own if the resource is one of these.
struct actor system_wide_actor(struct collector *collector, struct actor actor, unsigned resource);
/// Ends those that were released, unless something in a living process is still anchored to them.
void system_wide_sweep(struct collector *collector, uint32_t thread);
