/// Capstone, loaded on first use: linking it would add milliseconds to every start of the command.
#pragma once

#include <capstone/capstone.h>

/// Used by one thread at a time.
struct decoder {
	csh handle;
	cs_insn *instruction; ///< The last one that was decoded, with its details.
};

/// False if the library is not installed.
bool decoder_open(cs_arch processor, cs_mode mode, struct decoder *out);
/// Accepts a zeroed one.
void drop_decoder(struct decoder *decoder);
/// Decodes the instruction at the start of `code`, which stands at `address`. NULL if there is none.
const cs_insn *decoder_read(struct decoder *decoder, const uint8_t *code, size_t size, uint64_t address);
bool instruction_is(const cs_insn *instruction, cs_group_type group);
