/// The instructions of which patches are made on aarch64.
#pragma once

#include <stdint.h>

enum {
	BRANCH_REACH_BYTES = 128 << 20,
	BRANCH_DISTANCE_MASK = (1 << 26) - 1,
};

/// A `patch_fixup` names one of these, which gets its distance, or eight zeroes, which get the address.
#define CODE_BRANCH 0x14000000u
#define CODE_JUMP_TO_X17 0xd61f0220u
/// bti c
#define CODE_LANDING_PAD 0xd503245fu

/// Loads a general register from the word that lies `distance` bytes after the instruction.
static inline uint32_t load_literal(uint32_t target, uint32_t distance)
{
	return 0x58000000 | distance / 4 << 5 | target;
}
