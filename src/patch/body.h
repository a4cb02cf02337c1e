/// Examines the machine code of a function that is to be patched.
#pragma once

#include "patch/binary.h"

struct body {
	uint64_t address;
	uint64_t size; ///< 0 if it is unknown.
	uint8_t *code; ///< With what follows the function, up to `readable`.
	size_t readable;
};

struct body body_read(struct binary *binary, uint64_t address);
void drop_body(struct body *body);

/// What one instruction does to the flow of control.
struct transfer {
	size_t size; ///< Of the instruction; 0 if it cannot be decoded.
	uint64_t target; ///< Of a direct jump, branch or call; otherwise 0.
	bool is_call;
};

/// How a processor's instructions are read.
struct transfer_reader {
	struct transfer (*read)(void *context, const struct body *body, size_t offset);
	void *context;
};

/// Why a jump of this size may not replace its start, or NULL.
const char *body_check_branches(const struct body *body, struct transfer_reader reader, size_t jump_bytes);
/// Whether the function, or one that it calls, calls through a pointer or an import.
bool body_calls_unknown_code(struct binary *binary, uint64_t address, struct transfer_reader reader);
