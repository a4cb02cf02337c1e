/// Unwinds the copy of a thread's stack, and evaluates the DWARF expressions that give variables' places.
#include "graph/native/frames.h"

#include <dwarf.h>
#include <string.h>

enum {
	MAX_FRAMES = 512,
	X86_GENERAL_COUNT = 15,
	X86_RED_ZONE_BYTES = 128,
	/// The registers that keep their values through a call, with the stack pointer.
	X86_KEPT_REGISTERS = 1 << 3 | 1 << 6 | 1 << 7 | 0xf << 12,
};

#define AARCH64_KEPT_REGISTERS (UINT32_C(0x7ff) << 19 | UINT32_C(1) << 31)

struct walk {
	const struct heap_image *image;
	struct unwind_registers registers;
	uint16_t machine;
	uint32_t known_registers, kept_registers;
	struct native_frames *out;
	size_t first;
};

static void load_registers(struct walk *walk, const struct scan_thread *thread)
{
	// DWARF's number for each register, in the order that ptrace and cores have. On aarch64, they agree.
	static const uint8_t x86_numbers[X86_GENERAL_COUNT] = { 15, 14, 13, 12, 6, 3, 11, 10,
								9,  8,  0,  2,  1, 4, 5 };
	const bool is_x86 = walk->machine == EM_X86_64;
	// The thread that asked for the scan gives a frame that waits for a call. It alone has DWARF's order
	// throughout, with the stack pointer among its registers.
	const bool is_in_call =
		thread->registers[unwind_stack_pointer(walk->machine)] == thread->stack_pointer;
	uint64_t *values = walk->registers.values, *sp = &values[unwind_stack_pointer(walk->machine)];
	walk->kept_registers = is_x86 ? X86_KEPT_REGISTERS : AARCH64_KEPT_REGISTERS;
	walk->known_registers = is_in_call ? walk->kept_registers : is_x86 ? 0xffff : UINT32_MAX;
	walk->registers.pc = thread->pc - is_in_call;
	memcpy(values, thread->registers, sizeof walk->registers.values);
	for (size_t i = 0; is_x86 && !is_in_call && i < X86_GENERAL_COUNT; i++)
		values[x86_numbers[i]] = thread->registers[i];
	*sp = thread->stack_pointer + (is_x86 && !is_in_call ? X86_RED_ZONE_BYTES : 0);
}

static bool enter_frame(void *context, uint64_t address, struct unwind_code *out)
{
	struct walk *walk = context;
	const struct loaded_code *code = &walk->image->code;
	if (walk->out->count > walk->first)
		walk->out->items[walk->out->count - 1].cfa =
			walk->registers.values[unwind_stack_pointer(walk->machine)];
	const struct loaded_module *module = loaded_code_at(code, address);
	struct native_frame *frame = array_extend(walk->out, 1);
	*frame = (struct native_frame){ module, module ? address - module->bias : 0,
					.known_registers = walk->known_registers };
	memcpy(frame->registers, walk->registers.values, sizeof frame->registers);
	walk->known_registers = walk->kept_registers;
	*out = (struct unwind_code){ module ? loaded_module_unwind_table(code, module) : NULL,
				     frame->address };
	// Past code without tables, the saved registers are unknown.
	if (unwind_table_rule(out->table, out->address)->kind == UNWIND_RULE_NONE)
		walk->known_registers = walk->kept_registers &=
			walk->machine == EM_X86_64 ? 1 << 6 | 1 << 7 : UINT32_C(5) << 29;
	return true;
}

/// Every pointer has been copied, so any other word may as well be 0.
static bool read_word(void *context, uint64_t address, uint64_t *word)
{
	*word = heap_image_word(((struct walk *)context)->image, address);
	return true;
}

void frames_unwind(const struct heap_image *image, const struct scan_thread *thread,
		   struct native_frames *out)
{
	const struct loaded_code *code = &image->code;
	const struct elf_file *binary = NULL;
	for (size_t i = 0; !binary && i < code->modules.count; i++)
		binary = loaded_module_files(code, &code->modules.items[i])->binary;
	GElf_Ehdr header;
	if (!thread->is_stopped || !thread->pc || !binary || !gelf_getehdr(binary->elf, &header))
		return;
	struct walk walk = { image, .machine = header.e_machine, .out = out, .first = out->count };
	load_registers(&walk, thread);
	unwind_stack(&(struct unwind_target){ walk.machine, enter_frame, read_word, &walk }, &walk.registers,
		     MAX_FRAMES);
	for (size_t low = walk.first, high = out->count; low + 1 < high; low++, high--) {
		const struct native_frame inner = out->items[low];
		out->items[low] = out->items[high - 1];
		out->items[high - 1] = inner;
	}
}

static size_t read_expression(const struct native_frame *frame, Dwarf_Die *entry, unsigned name,
			      Dwarf_Op **ops)
{
	Dwarf_Attribute attribute;
	size_t count;
	return dwarf_attr(entry, name, &attribute) &&
			       dwarf_getlocation_addr(&attribute, frame->address, ops, &count, 1) == 1
		       ? count
		       : 0;
}

static bool read_register(const struct native_frame *frame, uint64_t number, uint64_t offset, uint64_t *out)
{
	if (number >= UNWIND_REGISTER_COUNT || !(frame->known_registers >> number & 1))
		return false;
	*out = frame->registers[number] + offset;
	return true;
}

/// It knows the expressions that compilers use for pointers and structs. `base` is 0 if it is unknown.
static bool evaluate(const struct heap_image *image, const struct native_frame *frame, uint64_t base,
		     const Dwarf_Op *op, const Dwarf_Op *end, struct variable_piece *piece)
{
	uint64_t *value = &piece->value;
	if (op == end)
		return false;
	piece->is_in_memory = !(op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
	bool is_known = false;
	if (!piece->is_in_memory) {
		is_known = read_register(frame, op->atom - DW_OP_reg0, 0, value);
	} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
		is_known = read_register(frame, op->atom - DW_OP_breg0, op->number, value);
	} else if (op->atom == DW_OP_fbreg) {
		*value = base + op->number;
		is_known = base;
	} else if (op->atom == DW_OP_call_frame_cfa) {
		*value = frame->cfa;
		is_known = frame->cfa;
	}
	while (is_known && ++op < end) {
		if (op->atom == DW_OP_deref)
			*value = heap_image_word(image, *value);
		else if (op->atom == DW_OP_plus_uconst)
			*value += op->number;
		else if (op->atom == DW_OP_stack_value)
			piece->is_in_memory = false;
		else
			is_known = false;
	}
	return is_known;
}

size_t frame_locate(const struct heap_image *image, const struct native_frame *frame, Dwarf_Die *function,
		    Dwarf_Die *variable, struct variable_piece out[MAX_PIECES])
{
	Dwarf_Op *ops;
	struct variable_piece base = { 0 };
	size_t count = read_expression(frame, function, DW_AT_frame_base, &ops), found = 0;
	if (!count || !evaluate(image, frame, 0, ops, ops + count, &base))
		base.value = 0;
	count = read_expression(frame, variable, DW_AT_location, &ops);
	uint64_t offset = 0;
	for (size_t start = 0, end; start < count && found < MAX_PIECES; start = end + 1) {
		for (end = start; end < count && ops[end].atom != DW_OP_piece;)
			end++;
		out[found] = (struct variable_piece){ offset, end < count ? ops[end].number : 0 };
		offset += out[found].size;
		found += evaluate(image, frame, base.value, ops + start, ops + end, &out[found]);
	}
	return found;
}
