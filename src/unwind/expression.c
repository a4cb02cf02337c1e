/// Evaluates the DWARF expressions in unwind tables.
#include "unwind/expression.h"

enum operation {
	OP_ADDR = 0x03,
	OP_CONST1U = 0x08,
	OP_CONST8S = 0x0f,
	OP_CONSTU,
	OP_CONSTS,
	OP_DUP,
	OP_DROP,
	OP_OVER,
	OP_PICK,
	OP_SWAP,
	OP_ROT,
	OP_ABS = 0x19,
	OP_AND,
	OP_DIV,
	OP_MINUS,
	OP_MOD,
	OP_MUL,
	OP_NEG,
	OP_NOT,
	OP_OR,
	OP_PLUS,
	OP_PLUS_UCONST,
	OP_SHL,
	OP_SHR,
	OP_SHRA,
	OP_XOR,
	OP_BRA,
	OP_EQ,
	OP_GE,
	OP_GT,
	OP_LE,
	OP_LT,
	OP_NE,
	OP_SKIP,
	OP_LIT0,
	OP_LIT31 = 0x4f,
	OP_BREG31 = 0x8f,
	OP_BREGX = 0x92,
	OP_DEREF_SIZE = 0x94,
	OP_NOP = 0x96,
};

enum {
	MAX_VALUES = 12,
	MAX_STEPS = 256
};

struct evaluation {
	struct bytes whole, code;
	const uintptr_t *registers;
	struct window *window;
	uintptr_t values[MAX_VALUES];
	unsigned count;
};

static void push(struct evaluation *state, uintptr_t value)
{
	state->code.failed |= state->count == MAX_VALUES;
	if (!state->code.failed)
		state->values[state->count++] = value;
}

static uintptr_t peek(struct evaluation *state, uint64_t depth)
{
	state->code.failed |= depth >= state->count;
	return state->code.failed ? 0 : state->values[state->count - 1 - depth];
}

static uintptr_t pop(struct evaluation *state)
{
	uintptr_t value = peek(state, 0);
	state->count -= !state->code.failed;
	return value;
}

static uintptr_t combine(struct evaluation *state, unsigned operation)
{
	uintptr_t right = pop(state), left = pop(state);
	if ((operation == OP_DIV || operation == OP_MOD) && !right)
		operation = OP_NOP; // Which fails below.
	// clang-format off
	switch (operation) {
	case OP_DIV: return right == UINTPTR_MAX ? -left : (uintptr_t)((intptr_t)left / (intptr_t)right);
	case OP_MOD: return left % right;
	case OP_AND: return left & right;
	case OP_OR: return left | right;
	case OP_XOR: return left ^ right;
	case OP_PLUS: return left + right;
	case OP_MINUS: return left - right;
	case OP_MUL: return left * right;
	case OP_SHL: return left << (right & 63);
	case OP_SHR: return left >> (right & 63);
	case OP_SHRA: return (uintptr_t)((intptr_t)left >> (right & 63));
	case OP_EQ: return left == right;
	case OP_NE: return left != right;
	case OP_GE: return (intptr_t)left >= (intptr_t)right;
	case OP_GT: return (intptr_t)left > (intptr_t)right;
	case OP_LE: return (intptr_t)left <= (intptr_t)right;
	case OP_LT: return (intptr_t)left < (intptr_t)right;
	default: state->code.failed = true; return 0;
	}
	// clang-format on
}

static void jump(struct evaluation *state, bool taken)
{
	int64_t distance = bytes_signed(&state->code, 2);
	if (!taken || state->code.failed)
		return;
	distance += state->code.at - state->whole.at;
	state->code = state->whole;
	bytes_take(&state->code, (uint64_t)distance);
}

static void push_register(struct evaluation *state, uint64_t column)
{
	state->code.failed |= column >= REGISTER_COUNT;
	if (!state->code.failed)
		push(state, state->registers[column] + bytes_sleb(&state->code));
}

static void step(struct evaluation *state)
{
	struct bytes *code = &state->code;
	unsigned operation = (unsigned)bytes_unsigned(code, 1);
	uintptr_t value = 0;
	switch (operation) {
	case OP_NOP:
		break;
	case OP_LIT0 ... OP_LIT31:
		push(state, operation - OP_LIT0);
		break;
	case OP_ADDR:
		push(state, bytes_unsigned(code, 8));
		break;
	case OP_CONST1U ... OP_CONST8S: {
		unsigned size = 1u << (operation - OP_CONST1U) / 2;
		push(state, operation % 2 ? (uintptr_t)bytes_signed(code, size) : bytes_unsigned(code, size));
		break;
	}
	case OP_CONSTU:
	case OP_CONSTS:
		push(state, bytes_leb(code, operation == OP_CONSTS));
		break;
	case OP_BREG0 ... OP_BREG31:
		push_register(state, operation - OP_BREG0);
		break;
	case OP_BREGX:
		push_register(state, bytes_uleb(code));
		break;
	case OP_DEREF:
		code->failed |= !window_read(state->window, pop(state), &value);
		push(state, value);
		break;
	case OP_DEREF_SIZE: {
		uint64_t size = bytes_unsigned(code, 1);
		code->failed |= !window_read(state->window, pop(state), &value);
		push(state, size < sizeof value ? value & ~(UINTPTR_MAX << 8 * size) : value);
		break;
	}
	case OP_DUP:
	case OP_OVER:
		push(state, peek(state, operation == OP_OVER));
		break;
	case OP_PICK:
		push(state, peek(state, bytes_unsigned(code, 1)));
		break;
	case OP_DROP:
		pop(state);
		break;
	case OP_SWAP: {
		uintptr_t top = pop(state), below = pop(state);
		push(state, top);
		push(state, below);
		break;
	}
	case OP_ROT: {
		uintptr_t top = pop(state), second = pop(state), third = pop(state);
		push(state, top);
		push(state, third);
		push(state, second);
		break;
	}
	case OP_ABS:
		value = pop(state);
		push(state, (intptr_t)value < 0 ? -value : value);
		break;
	case OP_NEG:
		push(state, -pop(state));
		break;
	case OP_NOT:
		push(state, ~pop(state));
		break;
	case OP_PLUS_UCONST:
		value = pop(state);
		push(state, value + bytes_uleb(code));
		break;
	case OP_SKIP:
	case OP_BRA:
		jump(state, operation == OP_SKIP || pop(state));
		break;
	default:
		push(state, combine(state, operation));
	}
}

bool expression_evaluate(struct bytes code, const uintptr_t registers[REGISTER_COUNT], struct window *window,
			 uintptr_t *value)
{
	struct evaluation state = { code, code, registers, window, { *value }, 1 };
	for (unsigned steps = 0; bytes_left(&state.code); steps++) {
		state.code.failed |= steps == MAX_STEPS;
		step(&state);
	}
	*value = pop(&state);
	return !state.code.failed;
}
