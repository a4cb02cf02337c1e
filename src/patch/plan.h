/// Plans the jump that is written over one function's entry. Each processor has its own file in arch/.
#pragma once

#include "patch/binary.h"
#include "wire/patch.h"

/// Fills in all of `*patch` but its shape, for the function at `address`, and returns NULL. If a patch
/// would not be safe, returns the reason, which follows "because".
const char *patch_plan(struct binary *binary, uint64_t address, struct patch *patch);
