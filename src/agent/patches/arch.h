/// What patches need of the processor. Each has its own file in arch/.
#pragma once

#include "agent/patches/patch.h"
#include "wire/attach.h"

enum {
	STUB_MAX_BYTES = 32
};

/// How far a patch, and the code that it moves, can reach.
extern HIDDEN const uintptr_t patch_reach_bytes;

/// Writes the moved instructions at `code`. False if that is too far from what they refer to.
bool patch_write_moved(uint8_t *code, const struct patch *patch, uintptr_t bias);
/// Writes the code that leads from a patch to its hook.
void patch_write_stub(uint8_t stub[STUB_MAX_BYTES], struct patch_route route, const struct patched *patched);
/// The jump from `entry` to `stub`.
struct attach_jump patch_make_jump(const struct patch *patch, uintptr_t entry, const uint8_t *stub);

/// Records a call, and leaves every register as the function alone would have.
HIDDEN void preserving_hook(void);
