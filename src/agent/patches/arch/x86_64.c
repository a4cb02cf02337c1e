/// Writes the jumps and stubs of function patches on x86-64, and has the hook that preserves all registers.
#if defined(__x86_64__)
#include "agent/patches/arch.h"

#include "agent/patches/calls.h"

#include <string.h>

const uintptr_t patch_reach_bytes = INT32_MAX;

bool patch_write_moved(uint8_t *code, const struct patch *patch, uintptr_t bias)
{
	memcpy(code, patch->code, patch->code_bytes);
	for (const struct patch_fixup *fixup = patch->fixups; fixup < patch->fixups + patch->fixup_count;
	     fixup++) {
		intptr_t distance = (intptr_t)(bias + fixup->target - (uintptr_t)(code + fixup->origin));
		int32_t field = (int32_t)distance;
		if (field != distance)
			return false;
		memcpy(code + fixup->field, &field, sizeof field);
	}
	// The jump to the stub, which lies beside the code, must reach as well.
	uintptr_t reach_bytes = patch_reach_bytes - nolibc_page_bytes();
	return bias + patch->address - (uintptr_t)code + reach_bytes < 2 * reach_bytes;
}

void patch_write_stub(uint8_t stub[STUB_MAX_BYTES], struct patch_route route, const struct patched *patched)
{
	// Each refers to a word after the jump: the hook's address, and then `patched`.
	static const uint8_t load[] = { 0x4c, 0x8b, 0x0d, 14, 0, 0, 0 }; // mov to %r9
	static const uint8_t push[] = { 0xff, 0x35, 14, 0, 0, 0 };
	static const uint8_t jump[] = { 0xff, 0x25, 0, 0, 0, 0 };
	if (route.kind == ROUTE_SIXTH_ARGUMENT)
		stub = mempcpy(stub, load, sizeof load);
	else if (route.kind == ROUTE_PRESERVING)
		stub = mempcpy(stub, push, sizeof push);
	const void *words[] = { route.hook, patched };
	memcpy(mempcpy(stub, jump, sizeof jump), words, sizeof words);
}

struct attach_jump patch_make_jump(const struct patch *patch, uintptr_t entry, const uint8_t *stub)
{
	(void)patch;
	struct attach_jump jump = { entry, { 0xe9 }, 5 };
	int32_t distance = (int32_t)((uintptr_t)stub - entry - jump.code_bytes);
	memcpy(jump.code + 1, &distance, sizeof distance);
	return jump;
}

/// The locals of preserving_hook().
struct preserved {
	uintptr_t stack_arguments[4];
	uintptr_t arguments[6], result, others[2];
	uintptr_t is_recorded;
	uint8_t vectors[16][16];
	const struct call_shape *shape;
	struct call call;
};

/// What its frame pointer points to.
struct linkage {
	uintptr_t caller_fp;
	union {
		const struct patched *patched;
		void *original; ///< Takes its place once the call has begun.
	};
	uintptr_t return_address;
	uintptr_t stack_arguments[4];
};

_Static_assert(offsetof(struct preserved, arguments) == 32 &&
		       offsetof(struct preserved, is_recorded) == 104 &&
		       offsetof(struct preserved, vectors) == 112 && sizeof(struct preserved) <= 512,
	       "the assembly knows these");

__attribute__((used)) static void before_call(struct preserved *saved, struct linkage *linkage)
{
	const struct call_shape *shape = saved->shape = &linkage->patched->shape;
	for (size_t i = 0; i < SHAPE_ARGUMENT_COUNT; i++)
		saved->call.arguments[i] = saved->arguments[i];
	for (size_t i = 0; i < LENGTH(saved->stack_arguments); i++)
		saved->stack_arguments[i] = linkage->stack_arguments[i];
	saved->is_recorded =
		call_begin(&saved->call, shape->action, shape, (uintptr_t)linkage, linkage->return_address);
	linkage->original = linkage->patched->original;
}

__attribute__((used)) static void after_call(const struct preserved *saved, const struct linkage *linkage)
{
	call_end(&saved->call, saved->shape->action, saved->shape, saved->result,
		 (struct caller){ linkage->return_address, (uintptr_t)linkage->stack_arguments,
				  linkage->caller_fp });
}

__asm__(".macro with_registers_saved function\n"
	"	.set .Lplace, 32\n"
	"	.irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
	"	mov %\\name, .Lplace(%rsp)\n"
	"	.set .Lplace, .Lplace + 8\n"
	"	.endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	movaps %xmm\\n, 112 + 16 * \\n(%rsp)\n"
	"	.endr\n"
	"	mov %rsp, %rdi\n"
	"	mov %rbp, %rsi\n"
	"	call \\function\n"
	"	.set .Lplace, 32\n"
	"	.irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
	"	mov .Lplace(%rsp), %\\name\n"
	"	.set .Lplace, .Lplace + 8\n"
	"	.endr\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	movaps 112 + 16 * \\n(%rsp), %xmm\\n\n"
	"	.endr\n"
	".endm\n"
	".pushsection .text\n"
	".globl preserving_hook\n"
	".hidden preserving_hook\n"
	".type preserving_hook, @function\n"
	"preserving_hook:\n"
	"	.cfi_startproc\n" CALL_PERSONALITY "	.cfi_def_cfa_offset 16\n"
	"	push %rbp\n"
	"	.cfi_def_cfa_offset 24\n"
	"	.cfi_offset %rbp, -24\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	sub $512, %rsp\n"
	"	and $-16, %rsp\n"
	"	with_registers_saved before_call\n"
	"	cmpq $0, 104(%rsp)\n"
	"	jne 1f\n"
	"	.cfi_remember_state\n"
	"	leave\n"
	"	.cfi_def_cfa %rsp, 16\n"
	"	.cfi_restore %rbp\n"
	"	add $8, %rsp\n"
	"	.cfi_def_cfa_offset 8\n"
	"	jmp *-8(%rsp)\n"
	"	.cfi_restore_state\n"
	"1:	call *8(%rbp)\n"
	"	with_registers_saved after_call\n"
	"	leave\n"
	"	.cfi_def_cfa %rsp, 16\n"
	"	.cfi_restore %rbp\n"
	"	add $8, %rsp\n"
	"	.cfi_def_cfa_offset 8\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size preserving_hook, . - preserving_hook\n"
	".popsection\n");
#endif
