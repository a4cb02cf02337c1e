/// Runs call frame instructions (DWARF 5, section 6.4.2).
#include "unwind/cfi.h"

enum instruction {
	CFA_NOP,
	CFA_SET_LOC,
	CFA_ADVANCE_LOC1,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_VAL_OFFSET,
	CFA_VAL_OFFSET_SF,
	CFA_VAL_EXPRESSION,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE,
	CFA_GNU_NEGATIVE_OFFSET_EXTENDED,
	// These three hold an operand in their low six bits.
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
};

enum {
	MAX_REMEMBERED = 3
}; // Compilers use one.

struct machine {
	const struct cfi_entry *entry;
	struct bytes code;
	uintptr_t location;
	struct cfi_row *row;
	struct cfi_row initial, remembered[MAX_REMEMBERED];
	unsigned remembered_count;
};

static struct cfi_location make_location(struct machine *machine, enum cfi_how how, uint64_t value)
{
	machine->code.failed |= (int64_t)value != (int32_t)value;
	return (struct cfi_location){ (int32_t)value, (uint8_t)how };
}

/// Columns beyond the general registers do not matter for finding callers.
static void set_register(struct machine *machine, uint64_t column, enum cfi_how how, uint64_t value)
{
	if (column < REGISTER_COUNT)
		machine->row->registers[column] = make_location(machine, how, value);
}

static void restore_register(struct machine *machine, uint64_t column)
{
	if (column < REGISTER_COUNT)
		machine->row->registers[column] = machine->initial.registers[column];
}

static uint64_t factored(struct machine *machine, bool is_signed)
{
	return bytes_leb(&machine->code, is_signed) * (uint64_t)machine->entry->data_factor;
}

/// Skips an expression, and gives its place relative to the entry's program.
static uint64_t expression(struct machine *machine)
{
	uint64_t offset = (uintptr_t)machine->code.at - (uintptr_t)machine->entry->program.at;
	bytes_take(&machine->code, bytes_uleb(&machine->code));
	return offset;
}

struct bytes cfi_expression(const struct cfi_entry *entry, struct cfi_location location)
{
	const uint8_t *at = entry->program.at + location.value;
	bool is_own = at >= entry->program.at && at < entry->program.end;
	struct bytes rest = { at, is_own ? entry->program.end : entry->common_program.end, false };
	return bytes_take(&rest, bytes_uleb(&rest));
}

static void run_register_instruction(struct machine *machine, enum instruction instruction)
{
	uint64_t column = bytes_uleb(&machine->code);
	switch (instruction) {
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		set_register(machine, column, CFI_AT_OFFSET,
			     factored(machine, instruction != CFA_OFFSET_EXTENDED));
		break;
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		set_register(machine, column, CFI_AT_OFFSET, -factored(machine, false));
		break;
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF:
		set_register(machine, column, CFI_IS_OFFSET,
			     factored(machine, instruction != CFA_VAL_OFFSET));
		break;
	case CFA_RESTORE_EXTENDED:
		restore_register(machine, column);
		break;
	case CFA_UNDEFINED:
		set_register(machine, column, CFI_UNDEFINED, 0);
		break;
	case CFA_SAME_VALUE:
		set_register(machine, column, CFI_SAME, 0);
		break;
	case CFA_REGISTER:
		set_register(machine, column, CFI_IN_REGISTER, bytes_uleb(&machine->code));
		break;
	case CFA_EXPRESSION:
		set_register(machine, column, CFI_AT_EXPRESSION, expression(machine));
		break;
	case CFA_VAL_EXPRESSION:
		set_register(machine, column, CFI_IS_EXPRESSION, expression(machine));
		break;
	default:
		machine->code.failed = true;
	}
}

static void set_cfa_register(struct machine *machine)
{
	uint64_t column = bytes_uleb(&machine->code);
	machine->code.failed |= column >= REGISTER_COUNT;
	machine->row->cfa_register = (uint8_t)column;
	machine->row->cfa.how = CFI_IS_OFFSET;
}

static void set_cfa_offset(struct machine *machine, bool is_factored)
{
	uint64_t offset = is_factored ? factored(machine, true) : bytes_uleb(&machine->code);
	machine->row->cfa = make_location(machine, CFI_IS_OFFSET, offset);
}

static void run_instruction(struct machine *machine)
{
	struct bytes *code = &machine->code;
	unsigned byte = (unsigned)bytes_unsigned(code, 1), operand = byte & 0x3f;
	enum instruction instruction = byte >= CFA_ADVANCE_LOC ? byte - operand : byte;
	switch (instruction) {
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE: // Signatures are always stripped.
		break;
	case CFA_GNU_ARGS_SIZE:
		bytes_uleb(code);
		break;
	case CFA_SET_LOC:
		machine->location = cfi_read_pointer(code, machine->entry->pointer_encoding);
		break;
	case CFA_ADVANCE_LOC:
		machine->location += operand * machine->entry->code_factor;
		break;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		machine->location += bytes_unsigned(code, 1u << (instruction - CFA_ADVANCE_LOC1)) *
				     machine->entry->code_factor;
		break;
	case CFA_OFFSET:
		set_register(machine, operand, CFI_AT_OFFSET, factored(machine, false));
		break;
	case CFA_RESTORE:
		restore_register(machine, operand);
		break;
	case CFA_REMEMBER_STATE:
		code->failed |= machine->remembered_count == MAX_REMEMBERED;
		if (!code->failed)
			machine->remembered[machine->remembered_count++] = *machine->row;
		break;
	case CFA_RESTORE_STATE:
		code->failed |= !machine->remembered_count;
		if (!code->failed)
			*machine->row = machine->remembered[--machine->remembered_count];
		break;
	case CFA_DEF_CFA:
	case CFA_DEF_CFA_SF:
		set_cfa_register(machine);
		set_cfa_offset(machine, instruction == CFA_DEF_CFA_SF);
		break;
	case CFA_DEF_CFA_REGISTER:
		set_cfa_register(machine);
		break;
	case CFA_DEF_CFA_OFFSET:
	case CFA_DEF_CFA_OFFSET_SF:
		set_cfa_offset(machine, instruction == CFA_DEF_CFA_OFFSET_SF);
		break;
	case CFA_DEF_CFA_EXPRESSION:
		machine->row->cfa = make_location(machine, CFI_IS_EXPRESSION, expression(machine));
		break;
	default:
		run_register_instruction(machine, instruction);
	}
}

static bool run(struct machine *machine, struct bytes code, uintptr_t address)
{
	machine->code = code;
	while (bytes_left(&machine->code) && machine->location <= address)
		run_instruction(machine);
	return !machine->code.failed;
}

bool cfi_find_row(const struct cfi_entry *entry, uintptr_t address, struct cfi_row *out)
{
	*out = (struct cfi_row){ 0 };
	struct machine machine;
	machine.entry = entry;
	machine.location = entry->start;
	machine.row = out;
	machine.initial = *out;
	machine.remembered_count = 0;
	if (!run(&machine, entry->common_program, address))
		return false;
	machine.initial = *out;
	return run(&machine, entry->program, address) && out->cfa.how != CFI_SAME;
}
