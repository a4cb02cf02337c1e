/// On aarch64 a patch is one branch, after a landing pad if the function starts with one. Instructions have
/// one length, and few of them depend on their place, so no decoder is needed.
#if defined(__aarch64__)
#include "patch/plan.h"

#include "base/macros.h"
#include "patch/body.h"
#include "wire/arch/aarch64_code.h"

#include <string.h>

enum {
	INSTRUCTION_BYTES = 4,
	SCRATCH_REGISTER = 16,
};

static uint32_t instruction_at(const struct body *body, size_t offset)
{
	uint32_t instruction;
	memcpy(&instruction, body->code + offset, sizeof instruction);
	return instruction;
}

/// The signed number in `bits` bits from bit `first`.
static uint64_t field_of(uint32_t instruction, unsigned first, unsigned bits)
{
	return (uint64_t)((int64_t)((uint64_t)instruction << (64 - first - bits)) >> (64 - bits));
}

/// A bti of any kind, paciasp or pacibsp.
static bool is_landing_pad(uint32_t instruction)
{
	return (instruction & 0xffffff3f) == 0xd503241f || (instruction & 0xffffffbf) == 0xd503233f;
}

/// b or bl.
static bool is_direct(uint32_t instruction)
{
	return (instruction & 0x7c000000) == CODE_BRANCH;
}

static bool is_call(uint32_t instruction)
{
	return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
}

/// How many bits, from bit 5, hold the distance of a conditional branch. 0 for other instructions.
static unsigned condition_bits(uint32_t instruction)
{
	if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
		return 19; // b.cond, cbz and cbnz
	return (instruction & 0x7e000000) == 0x36000000 ? 14 : 0; // tbz and tbnz
}

static struct transfer read_transfer(void *context, const struct body *body, size_t offset)
{
	(void)context;
	uint32_t instruction = instruction_at(body, offset);
	uint64_t address = body->address + offset;
	struct transfer transfer = { INSTRUCTION_BYTES, .is_call = is_call(instruction) };
	if (is_direct(instruction))
		transfer.target = address + field_of(instruction, 0, 26) * INSTRUCTION_BYTES;
	else if (condition_bits(instruction))
		transfer.target =
			address + field_of(instruction, 5, condition_bits(instruction)) * INSTRUCTION_BYTES;
	return transfer;
}

static void emit(struct patch *patch, uint32_t instruction)
{
	memcpy(patch->code + patch->code_bytes, &instruction, sizeof instruction);
	patch->code_bytes += sizeof instruction;
}

static void emit_branch(struct patch *patch, uint64_t target)
{
	patch->fixups[patch->fixup_count++] =
		(struct patch_fixup){ target, patch->code_bytes, patch->code_bytes };
	emit(patch, CODE_BRANCH);
}

static void emit_address(struct patch *patch, uint32_t target_register, uint64_t address)
{
	emit(patch, load_literal(target_register, 2 * INSTRUCTION_BYTES));
	emit(patch, CODE_BRANCH | 3); // Over the address.
	patch->fixups[patch->fixup_count++] = (struct patch_fixup){ address, patch->code_bytes };
	patch->code_bytes += sizeof address;
}

/// Turns a load from near the instruction into one through a register. A prefetch is left out.
static void emit_literal_load(struct patch *patch, uint32_t instruction, uint64_t address)
{
	static const uint32_t loads[2][4] = { { 0xb9400000, 0xf9400000, 0xb9800000 }, // w, x and signed w
					      { 0xbd400000, 0xfd400000, 0x3dc00000 } }; // s, d and q
	uint32_t load = loads[instruction >> 26 & 1][instruction >> 30];
	if (!load)
		return;
	emit_address(patch, SCRATCH_REGISTER, address + field_of(instruction, 5, 19) * INSTRUCTION_BYTES);
	emit(patch, load | SCRATCH_REGISTER << 5 | (instruction & 31));
}

/// Emits the last of the moved instructions, and the way back.
static bool emit_moved(struct patch *patch, const struct body *body, size_t offset)
{
	uint32_t instruction = instruction_at(body, offset);
	uint64_t address = body->address + offset, next = address + INSTRUCTION_BYTES;
	struct transfer transfer = read_transfer(NULL, body, offset);
	// A call would return here, where there are no tables. An exclusive load may not be parted from its
	// store.
	if (transfer.is_call || (instruction & 0xff000000) == 0xd4000000 ||
	    (instruction & 0x3fc00000) == 0x08400000)
		return false;

	if (is_direct(instruction)) {
		next = transfer.target;
	} else if (condition_bits(instruction)) {
		uint32_t mask = ((1u << condition_bits(instruction)) - 1) << 5;
		emit(patch, (instruction & ~mask) | 2 << 5); // Over the next branch.
		emit_branch(patch, next);
		next = transfer.target;
	} else if ((instruction & 0x1f000000) == 0x10000000) { // adr and adrp
		uint64_t distance = field_of(instruction, 5, 19) << 2 | (instruction >> 29 & 3);
		emit_address(patch, instruction & 31,
			     instruction >> 31 ? ((address >> 12) + distance) << 12 : address + distance);
	} else if ((instruction & 0x3b000000) == 0x18000000) {
		emit_literal_load(patch, instruction, address);
	} else {
		emit(patch, instruction);
	}
	emit_branch(patch, next);
	return true;
}

const char *patch_plan(struct binary *binary, uint64_t address, struct patch *patch)
{
	*patch = (struct patch){ .address = address };
	SCOPED(body) struct body body = body_read(binary, address);
	if (!body.size || address % INSTRUCTION_BYTES)
		return "its size is unknown";
	if (is_landing_pad(instruction_at(&body, 0)))
		emit(patch, instruction_at(&body, 0));
	patch->moved_bytes = patch->code_bytes + INSTRUCTION_BYTES;
	if (LESSER(body.size, binary_next_function(binary, address) - address) < patch->moved_bytes)
		return "another function starts within the bytes that a jump needs";
	memcpy(patch->moved, body.code, patch->moved_bytes);
	if (!emit_moved(patch, &body, patch->code_bytes))
		return "one of its first instructions cannot be moved";

	const struct transfer_reader reader = { read_transfer };
	const char *refusal = body_check_branches(&body, reader, patch->moved_bytes);
	patch->is_conventional = !refusal && body_calls_unknown_code(binary, address, reader);
	return refusal;
}
#endif
