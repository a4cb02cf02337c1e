/// On x86-64 a patch is a jump of five bytes. The whole instructions beneath it move elsewhere.
#if defined(__x86_64__)
#include "patch/plan.h"

#include "patch/body.h"
#include "patch/decoder.h"

#include <string.h>

enum {
	JUMP_BYTES = 5,
	MAX_INSTRUCTION_BYTES = 15,

	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_BRANCH = 0x70,
	OPCODE_ESCAPE = 0x0f,
	OPCODE_NEAR_BRANCH = 0x80,
	/// Turns the ModRM byte of an indirect call into that of a jump.
	CALL_TO_JUMP = 0x30,
};

static const char unmovable[] = "one of its first instructions cannot be moved";

static const cs_insn *body_decode(struct decoder *decoder, const struct body *body, size_t offset)
{
	return decoder_read(decoder, body->code + offset, body->readable - offset, body->address + offset);
}

/// Where a direct jump, branch or call leads; otherwise 0.
static uint64_t direct_target(const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	bool transfers = instruction_is(instruction, CS_GRP_BRANCH_RELATIVE) ||
			 instruction_is(instruction, CS_GRP_JUMP) || instruction_is(instruction, CS_GRP_CALL);
	return transfers && x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM
		       ? (uint64_t)x86->operands[0].imm
		       : 0;
}

static const x86_op_mem *memory_based_on(const cs_insn *instruction, x86_reg base)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	for (size_t i = 0; i < x86->op_count; i++)
		if (x86->operands[i].type == X86_OP_MEM && x86->operands[i].mem.base == base)
			return &x86->operands[i].mem;
	return NULL;
}

/// Appends an instruction. With a `target`, the four bytes at `field` in it are the distance to that.
static bool emit(struct patch *patch, const uint8_t *bytes, size_t size, size_t field, uint64_t target)
{
	size_t start = patch->code_bytes;
	if (start + size > PATCH_MAX_CODE_BYTES || (target && patch->fixup_count == PATCH_MAX_FIXUPS))
		return false;
	memcpy(patch->code + start, bytes, size);
	patch->code_bytes += size;
	if (target)
		patch->fixups[patch->fixup_count++] =
			(struct patch_fixup){ target, (uint8_t)(start + field), patch->code_bytes };
	return true;
}

static bool emit_jump(struct patch *patch, uint64_t target)
{
	return emit(patch, (uint8_t[JUMP_BYTES]){ OPCODE_JUMP }, JUMP_BYTES, 1, target);
}

/// A moved call returns to the function itself, where unwinders and exceptions find their tables.
static bool emit_return_address(struct patch *patch, uint64_t address)
{
	static const uint8_t load[] = { 0x50, 0x50, 0x48, 0x8d, 0x05, 0, 0, 0, 0 }; // push, push, lea to %rax
	static const uint8_t store[] = { 0x48, 0x89, 0x44, 0x24, 0x08, 0x58 }; // mov %rax, 8(%rsp); pop
	return emit(patch, load, sizeof load, 5, address) && emit(patch, store, sizeof store, 0, 0);
}

/// `bytes` are the instruction's own, perhaps with another ModRM byte.
static bool emit_copy(struct patch *patch, const cs_insn *instruction, const uint8_t *bytes)
{
	const x86_op_mem *relative = memory_based_on(instruction, X86_REG_RIP);
	if (!relative)
		return !memory_based_on(instruction, X86_REG_EIP) &&
		       emit(patch, bytes, instruction->size, 0, 0);
	size_t field = instruction->detail->x86.encoding.modrm_offset + 1;
	int32_t distance = (int32_t)relative->disp;
	return field + sizeof distance <= instruction->size &&
	       memcmp(bytes + field, &distance, sizeof distance) == 0 &&
	       emit(patch, bytes, instruction->size, field,
		    instruction->address + instruction->size + (uint64_t)distance);
}

static bool emit_call(struct patch *patch, const cs_insn *instruction)
{
	uint64_t end = instruction->address + instruction->size, target = direct_target(instruction);
	if (instruction->id != X86_INS_CALL || end < patch->address + JUMP_BYTES ||
	    memory_based_on(instruction, X86_REG_RSP) || !emit_return_address(patch, end))
		return false;
	if (target)
		return emit_jump(patch, target);
	uint8_t jump[MAX_INSTRUCTION_BYTES];
	memcpy(jump, instruction->bytes, instruction->size);
	jump[instruction->detail->x86.encoding.modrm_offset] ^= CALL_TO_JUMP;
	return emit_copy(patch, instruction, jump);
}

static bool emit_moved(struct patch *patch, const cs_insn *instruction)
{
	const uint8_t *opcode = instruction->detail->x86.opcode;
	uint64_t target = direct_target(instruction);
	if (instruction_is(instruction, CS_GRP_CALL))
		return emit_call(patch, instruction);
	if (!target)
		return !instruction_is(instruction, CS_GRP_INT) &&
		       emit_copy(patch, instruction, instruction->bytes);
	if (instruction->id == X86_INS_JMP)
		return emit_jump(patch, target);

	bool is_near = opcode[0] == OPCODE_ESCAPE;
	uint8_t branch[6] = { OPCODE_ESCAPE, OPCODE_NEAR_BRANCH | (opcode[is_near] & 15) };
	return (opcode[is_near] & 0xf0) == (is_near ? OPCODE_NEAR_BRANCH : OPCODE_SHORT_BRANCH) &&
	       emit(patch, branch, sizeof branch, 2, target);
}

static const char *move_entry(struct decoder *decoder, const struct body *body, struct patch *patch)
{
	size_t offset = 0;
	for (bool goes_on = true; offset < JUMP_BYTES;) {
		const cs_insn *instruction = body_decode(decoder, body, offset);
		if (offset < body->size) {
			if (!instruction || !emit_moved(patch, instruction))
				return unmovable;
			goes_on = instruction->id != X86_INS_JMP && !instruction_is(instruction, CS_GRP_RET);
		} else if (goes_on || !instruction ||
			   (instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3)) {
			return "it is shorter than a jump, and no padding follows it";
		}
		offset += instruction->size;
	}
	patch->moved_bytes = (uint8_t)offset;
	memcpy(patch->moved, body->code, offset);
	return emit_jump(patch, body->address + offset) ? NULL : unmovable;
}

static struct transfer read_transfer(void *decoder, const struct body *body, size_t offset)
{
	const cs_insn *instruction = body_decode(decoder, body, offset);
	if (!instruction)
		return (struct transfer){ 0 };
	return (struct transfer){ instruction->size, direct_target(instruction),
				  instruction->id == X86_INS_CALL };
}

const char *patch_plan(struct binary *binary, uint64_t address, struct patch *patch)
{
	*patch = (struct patch){ .address = address };
	SCOPED(decoder) struct decoder decoder = { 0 };
	if (!decoder_open(CS_ARCH_X86, CS_MODE_64, &decoder))
		return "the Capstone library is not installed";
	SCOPED(body) struct body body = body_read(binary, address);
	if (!body.size)
		return "its size is unknown";
	if (binary_next_function(binary, address) < address + JUMP_BYTES)
		return "another function starts within the five bytes that a jump needs";
	const struct transfer_reader reader = { read_transfer, &decoder };
	const char *refusal = move_entry(&decoder, &body, patch);
	refusal = refusal ? refusal : body_check_branches(&body, reader, JUMP_BYTES);
	patch->is_conventional = !refusal && body_calls_unknown_code(binary, address, reader);
	return refusal;
}
#endif
