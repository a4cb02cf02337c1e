/// Writes function patches on aarch64. x16 and x17 are free at a function's entry, since the linker may use
/// them in any call.
#if defined(__aarch64__)
#include "agent/patches/arch.h"

#include "agent/patches/calls.h"
#include "wire/arch/aarch64_code.h"

#include <string.h>
#include <sys/auxv.h>

const uintptr_t patch_reach_bytes = BRANCH_REACH_BYTES;

/// If so, preserving_hook() saves those: loading a plain vector register clears the rest of the scalable one.
__attribute__((used)) static bool has_scalable_vectors;

static bool reaches(uintptr_t from, uintptr_t to)
{
	return to - from + BRANCH_REACH_BYTES < 2 * (uintptr_t)BRANCH_REACH_BYTES;
}

static uint32_t branch(uintptr_t from, uintptr_t to)
{
	return CODE_BRANCH | ((uint32_t)(to - from) >> 2 & BRANCH_DISTANCE_MASK);
}

bool patch_write_moved(uint8_t *code, const struct patch *patch, uintptr_t bias)
{
	memcpy(code, patch->code, patch->code_bytes);
	for (const struct patch_fixup *fixup = patch->fixups; fixup < patch->fixups + patch->fixup_count;
	     fixup++) {
		uint32_t *field = (uint32_t *)(code + fixup->field);
		uintptr_t target = bias + fixup->target;
		if (*field != CODE_BRANCH)
			memcpy(field, &target, sizeof target);
		else if (reaches((uintptr_t)field, target))
			*field = branch((uintptr_t)field, target);
		else
			return false;
	}
	// The jump to the stub, which lies beside the code, must reach as well.
	uintptr_t reach_bytes = patch_reach_bytes - nolibc_page_bytes();
	return bias + patch->address - (uintptr_t)code + reach_bytes < 2 * reach_bytes;
}

void patch_write_stub(uint8_t stub[STUB_MAX_BYTES], struct patch_route route, const struct patched *patched)
{
	has_scalable_vectors = getauxval(AT_HWCAP) & HWCAP_SVE;
	// The two loads refer to the words that follow the code.
	const uint32_t code[] = { load_literal(route.kind == ROUTE_SIXTH_ARGUMENT ? 5 : 16, 16),
				  load_literal(17, 20), CODE_JUMP_TO_X17, 0 };
	const void *words[] = { patched, route.hook };
	memcpy(mempcpy(stub, code, sizeof code), words, sizeof words);
}

struct attach_jump patch_make_jump(const struct patch *patch, uintptr_t entry, const uint8_t *stub)
{
	struct attach_jump jump = { entry, .code_bytes = patch->moved_bytes };
	uint32_t code[] = { CODE_LANDING_PAD, branch(entry + jump.code_bytes - 4, (uintptr_t)stub) };
	memcpy(jump.code, (uint8_t *)code + sizeof code - jump.code_bytes, jump.code_bytes);
	return jump;
}

/// The frame of preserving_hook().
struct preserved {
	uintptr_t stack_arguments[4];
	uintptr_t general[19], flags;
	uint8_t vectors[32][16];
	uintptr_t caller_fp, return_address;
	uintptr_t is_recorded;
	const struct call_shape *shape;
	struct call call;
};

#define FRAME_BYTES 832

_Static_assert(offsetof(struct preserved, general) == 32 && offsetof(struct preserved, vectors) == 192 &&
		       offsetof(struct preserved, caller_fp) == 704 &&
		       offsetof(struct preserved, is_recorded) == 720 &&
		       sizeof(struct preserved) <= FRAME_BYTES,
	       "the assembly knows these");

/// Leaves the original function in x17.
__attribute__((used)) static void before_call(struct preserved *saved)
{
	const struct patched *patched = (const struct patched *)saved->general[16];
	const uintptr_t *caller_sp = (const uintptr_t *)((uintptr_t)saved + FRAME_BYTES);
	saved->shape = &patched->shape;
	for (size_t i = 0; i < SHAPE_ARGUMENT_COUNT; i++)
		saved->call.arguments[i] = saved->general[i];
	for (size_t i = 0; i < LENGTH(saved->stack_arguments); i++)
		saved->stack_arguments[i] = caller_sp[i];
	saved->is_recorded = call_begin(&saved->call, saved->shape->action, saved->shape,
					(uintptr_t)caller_sp, saved->return_address);
	saved->general[17] = (uintptr_t)patched->original;
}

__attribute__((used)) static void after_call(const struct preserved *saved)
{
	call_end(&saved->call, saved->shape->action, saved->shape, saved->general[0],
		 (struct caller){ saved->return_address, (uintptr_t)saved + FRAME_BYTES, saved->caller_fp });
}

#define ALL_VECTORS \
	"0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, " \
	"16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31"

__asm__(".arch_extension sve\n"
	".macro each_general move\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n"
	"	\\move x\\n, [sp, 32 + 8 * \\n]\n"
	"	.endr\n"
	".endm\n"
	".macro each_vector move\n"
	"	.irp n, " ALL_VECTORS "\n"
	"	\\move q\\n, [sp, 192 + 16 * \\n]\n"
	"	.endr\n"
	".endm\n"
	".macro each_scalable move\n"
	"	.irp n, " ALL_VECTORS "\n"
	"	\\move z\\n, [sp, 2 + \\n, mul vl]\n"
	"	.endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	\\move p\\n, [sp, \\n, mul vl]\n"
	"	.endr\n"
	".endm\n"
	".macro with_registers_saved function\n"
	"	each_general str\n"
	"	mrs x0, nzcv\n"
	"	str x0, [sp, 184]\n"
	"	mov x0, sp\n"
	"	adrp x1, has_scalable_vectors\n"
	"	ldrb w1, [x1, :lo12:has_scalable_vectors]\n"
	"	cbnz w1, 8f\n"
	"	each_vector str\n"
	"	bl \\function\n"
	"	each_vector ldr\n"
	"	b 9f\n"
	"8:	addvl sp, sp, -32\n"
	"	addvl sp, sp, -2\n"
	"	each_scalable str\n"
	"	bl \\function\n"
	"	each_scalable ldr\n"
	"	sub sp, x29, 704\n"
	"9:	ldr x0, [sp, 184]\n"
	"	msr nzcv, x0\n"
	"	each_general ldr\n"
	".endm\n"
	".macro leave_frame\n"
	"	.cfi_def_cfa sp, 832\n"
	"	ldr x29, [sp, 704]\n"
	"	ldr x30, [sp, 712]\n"
	"	add sp, sp, 832\n"
	"	.cfi_def_cfa_offset 0\n"
	"	.cfi_restore x29\n"
	"	.cfi_restore x30\n"
	".endm\n"
	".pushsection .text\n"
	".balign 4\n"
	".globl preserving_hook\n"
	".hidden preserving_hook\n"
	".type preserving_hook, %function\n"
	"preserving_hook:\n"
	"	.cfi_startproc\n" CALL_PERSONALITY "	hint 34\n" // bti c
	"	sub sp, sp, 832\n"
	"	.cfi_def_cfa_offset 832\n"
	"	str x29, [sp, 704]\n"
	"	str x30, [sp, 712]\n"
	"	.cfi_offset x29, 704 - 832\n"
	"	.cfi_offset x30, 712 - 832\n"
	"	add x29, sp, 704\n"
	"	.cfi_def_cfa x29, 832 - 704\n"
	"	with_registers_saved before_call\n"
	"	ldr x16, [sp, 720]\n"
	"	cbnz x16, 1f\n"
	"	.cfi_remember_state\n"
	"	leave_frame\n"
	"	br x17\n"
	"	.cfi_restore_state\n"
	"1:	blr x17\n"
	"	with_registers_saved after_call\n"
	"	leave_frame\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size preserving_hook, . - preserving_hook\n"
	".popsection\n");
#endif
