/// The slow stack walk, which follows every register through the unwind tables.
#include "unwind/general.h"

#include "unwind/expression.h"
#include "unwind/host.h"
#include "unwind/rules.h"

struct unwinding {
	struct cfi_entry entry;
	const uintptr_t *registers;
	struct window *window;
	uintptr_t cfa;
};

/// Leaves `*value` alone for a register that the frame does not change.
static bool recover(const struct unwinding *from, struct cfi_location location, uintptr_t *value)
{
	switch (location.how) {
	case CFI_AT_OFFSET:
	case CFI_IS_OFFSET:
		*value = from->cfa + (uintptr_t)(intptr_t)location.value;
		break;
	case CFI_AT_EXPRESSION:
	case CFI_IS_EXPRESSION:
		*value = from->cfa;
		if (!expression_evaluate(cfi_expression(&from->entry, location), from->registers,
					 from->window, value))
			return false;
		break;
	case CFI_IN_REGISTER:
		*value = (uint32_t)location.value < REGISTER_COUNT ? from->registers[location.value] : 0;
		break;
	default:
		break;
	}
	bool is_address = location.how == CFI_AT_OFFSET || location.how == CFI_AT_EXPRESSION;
	return !is_address || window_read(from->window, *value, value);
}

static enum general_result arrive(struct general_frame *caller, uintptr_t address, bool interrupted)
{
	caller->pc = return_address_clean(address) + interrupted;
	return !address ? GENERAL_ROOT : caller->pc < WINDOW_PAGE_BYTES ? GENERAL_LOST : GENERAL_STEPPED;
}

static enum general_result follow_frame_pointer(struct window *window, struct general_frame *caller)
{
	uintptr_t fp = caller->registers[REGISTER_FP];
	if (!frame_pointer_plausible(fp, caller->registers[REGISTER_SP]) ||
	    !window_cover(window, fp, fp + 16, true))
		return GENERAL_LOST;
	const uintptr_t *record = (const uintptr_t *)fp;
	caller->registers[REGISTER_FP] = record[0];
	caller->registers[REGISTER_SP] = fp + 16;
	return record[1] ? arrive(caller, record[1], false) : GENERAL_LOST;
}

static bool find_entry(uintptr_t pc, struct cfi_entry *entry)
{
	struct cfi_tables tables;
	return unwind_host_tables(pc - 1, &tables) &&
	       (cfi_find_entry(&tables, pc - 1, entry) || cfi_find_entry(&tables, pc, entry));
}

enum general_result general_step(struct general_frame *frame, struct window *window,
				 struct general_frame *caller)
{
	*caller = *frame;
	union rule rule = rules_find(rules_current, frame->pc);
	if (!FRAME_RECORD_IS_ON_TOP && frame->is_guessed && rule.kind == RULE_SP) {
		union rule by_fp = rule_after_guess(rule);
		if (by_fp.kind == RULE_FP)
			frame->registers[REGISTER_SP] =
				frame->registers[REGISTER_FP] + by_fp.cfa_offset - rule.cfa_offset;
		rule = by_fp;
	}
	enum rule_kind kind = rule.kind;
	caller->is_guessed = kind == RULE_GUESS;
	frame->pc += kind == RULE_ENTRY;
	if (kind == RULE_ROOT || kind == RULE_ENTRY)
		return GENERAL_ROOT;
	if (kind == RULE_GUESS)
		return follow_frame_pointer(window, caller);

	struct unwinding from = { .registers = frame->registers, .window = window };
	struct cfi_row row;
	bool is_known = kind == RULE_GENERAL && cfi_describe_known_code(frame->pc, &from.entry, &row);
	if (!is_known && !find_entry(frame->pc, &from.entry))
		return GENERAL_LOST;
	// The kernel returns to its start; nothing called from there.
	frame->pc += from.entry.is_signal_frame;
	if (!is_known && !cfi_find_row(&from.entry, frame->pc - 1, &row))
		return GENERAL_LOST;

	uintptr_t cfa = 0;
	from.cfa = row.cfa.how == CFI_IS_OFFSET ? frame->registers[row.cfa_register] : 0;
	if (!recover(&from, row.cfa, &cfa))
		return GENERAL_LOST;
	from.cfa = caller->registers[REGISTER_SP] = cfa;
	for (int column = 0; column < REGISTER_COUNT; column++)
		if (!recover(&from, row.registers[column], &caller->registers[column]))
			return GENERAL_LOST;

	enum general_result result =
		arrive(caller, caller->registers[from.entry.return_column], from.entry.is_signal_frame);
	bool stuck =
		caller->pc == frame->pc && caller->registers[REGISTER_SP] == frame->registers[REGISTER_SP];
	return stuck ? GENERAL_LOST : result;
}
