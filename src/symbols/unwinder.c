/// Steps from frame to frame of a foreign stack, by evaluating the rules of unwind tables.
#include "symbols/unwinder.h"

#include <dwarf.h>

enum {
	MAX_OPERANDS = 16,
	AARCH64_LINK_REGISTER = 30,
};

struct walk {
	const struct unwind_target *target;
	struct unwind_registers *registers;
	uint64_t cfa;
	enum unwind_end end; ///< Why the last step failed.
};

unsigned unwind_stack_pointer(uint16_t machine)
{
	return machine == EM_AARCH64 ? 31 : 7;
}

static bool read_word(struct walk *walk, uint64_t address, uint64_t *word)
{
	if (walk->target->read(walk->target->context, address, word))
		return true;
	walk->end = UNWIND_UNREADABLE;
	return false;
}

/// For the operations that take no operand from the stack.
static bool load(const struct walk *walk, const Dwarf_Op *op, uint64_t *value)
{
	uint64_t number = op->number, offset = 0;
	if (op->atom == DW_OP_call_frame_cfa) {
		*value = walk->cfa;
		return true;
	}
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
		*value = op->atom - DW_OP_lit0;
		return true;
	}
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts) {
		*value = op->number;
		return true;
	}
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		number = op->atom - DW_OP_breg0;
		offset = op->number;
	} else if (op->atom == DW_OP_bregx) {
		offset = op->number2;
	} else if (op->atom != DW_OP_regx) {
		return false;
	}
	if (number >= UNWIND_REGISTER_COUNT)
		return false;
	*value = walk->registers->values[number] + offset;
	return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	case DW_OP_drop:
		return true;
	default:
		return false;
	}
}

/// It knows the operations that compilers, linkers and glibc put in unwind tables.
static bool evaluate(struct walk *walk, const struct unwind_expression *expression, uint64_t *out)
{
	uint64_t stack[MAX_OPERANDS];
	size_t depth = 0;
	walk->end = UNWIND_LOST;
	for (const Dwarf_Op *op = expression->ops; op < expression->ops + expression->count; op++) {
		if (depth < MAX_OPERANDS && load(walk, op, &stack[depth])) {
			depth++;
		} else if (depth && op->atom == DW_OP_plus_uconst) {
			stack[depth - 1] += op->number;
		} else if (depth && op->atom == DW_OP_deref) {
			if (!read_word(walk, stack[depth - 1], &stack[depth - 1]))
				return false;
		} else if (depth >= 2 && combine(op->atom, &stack[depth - 2], stack[depth - 1])) {
			depth--;
		} else {
			return false;
		}
	}
	if (!depth)
		return false;
	*out = stack[depth - 1];
	return !expression->is_address || read_word(walk, *out, out);
}

static bool step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
	if (!evaluate(walk, &rule->cfa, &walk->cfa))
		return false;
	struct unwind_registers caller = *walk->registers;
	caller.values[unwind_stack_pointer(walk->target->machine)] = walk->cfa;
	for (const struct unwind_expression *saved = rule->saved; saved < rule->saved + rule->saved_count;
	     saved++) {
		// In an epilogue, the tables still point below the stack pointer for registers that have been
		// restored. A copy of the stack lacks those words, and the register is right as it is.
		uint64_t value;
		if (evaluate(walk, saved, &value))
			caller.values[saved->column] = value;
		else if (saved->column == rule->return_column)
			return false;
	}
	caller.pc = caller.values[rule->return_column];
	*walk->registers = caller;
	return true;
}

static bool step_by_frame_pointer(struct walk *walk)
{
	uint16_t machine = walk->target->machine;
	uint64_t *sp = &walk->registers->values[unwind_stack_pointer(machine)];
	uint64_t *fp = &walk->registers->values[machine == EM_AARCH64 ? 29 : 6], record = *fp;
	bool has_stepped = record >= *sp && record % 8 == 0 && read_word(walk, record, fp) &&
			   read_word(walk, record + 8, &walk->registers->pc) && walk->registers->pc;
	if (has_stepped)
		*sp = record + 16;
	walk->end = UNWIND_LOST; // The register may have held anything.
	return has_stepped;
}

/// A stub has made no frame, so the return address is where the call left it.
static bool step_from_stub(struct walk *walk)
{
	struct unwind_registers *registers = walk->registers;
	if (walk->target->machine == EM_AARCH64) {
		registers->pc = registers->values[AARCH64_LINK_REGISTER];
		return true;
	}
	uint64_t *sp = &registers->values[unwind_stack_pointer(EM_X86_64)];
	*sp += 8;
	return read_word(walk, *sp - 8, &registers->pc);
}

enum unwind_end unwind_stack(const struct unwind_target *target, struct unwind_registers *registers,
			     size_t max_frames)
{
	struct walk walk = { target, registers };
	const uint64_t *sp = &registers->values[unwind_stack_pointer(target->machine)];
	for (bool is_interrupted = true; max_frames--;) {
		struct unwind_code code = { 0 };
		if (!target->enter(target->context, registers->pc - !is_interrupted, &code))
			return UNWIND_LOST;
		const struct unwind_rule *rule = unwind_table_rule(code.table, code.address);
		if (rule->kind == UNWIND_RULE_ROOT)
			return UNWIND_ROOT;
		uint64_t old_pc = registers->pc, old_sp = *sp;
		if (!(rule->kind == UNWIND_RULE_TABLE  ? step_by_rule(&walk, rule)
		      : rule->kind == UNWIND_RULE_STUB ? step_from_stub(&walk)
						       : step_by_frame_pointer(&walk)))
			return walk.end;
		if (target->machine == EM_AARCH64) // The top bits may hold a signature.
			registers->pc &= (UINT64_C(1) << 48) - 1;
		if (!registers->pc)
			return UNWIND_ROOT;
		if (registers->pc == old_pc && *sp == old_sp)
			return UNWIND_LOST;
		is_interrupted = rule->is_signal_frame;
	}
	return UNWIND_LOST;
}
