/// Calls malloc from assembly whose unwind tables lie, are missing, or rest on another register.
#include <stdlib.h>

void *lying(size_t size);
void *bare(size_t size);
void *through_register(size_t size);

#if defined(__aarch64__)
__asm__(".text\n"
	".type lying, %function\n"
	"lying: .cfi_startproc\n"
	"stp x29, x30, [sp, -16]!; mov x29, 0x123400000000; .cfi_def_cfa x29, 16; .cfi_offset x30, -8\n"
	"bl malloc; ldp x29, x30, [sp], 16; ret\n"
	".cfi_endproc; .size lying, . - lying\n"
	".type bare, %function\n"
	"bare: stp x29, x30, [sp, -16]!; mov x29, 8; bl malloc; ldp x29, x30, [sp], 16; ret\n"
	".size bare, . - bare\n"
	".type through_register, %function\n"
	"through_register: .cfi_startproc\n"
	"stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, -8\n"
	"mov x19, sp; .cfi_def_cfa_register x19\n"
	"sub sp, sp, 4096; bl malloc; mov sp, x19; ldp x19, x30, [sp], 16; ret\n"
	".cfi_endproc; .size through_register, . - through_register\n");
#else
__asm__(".text\n"
	".type lying, @function\n"
	"lying: .cfi_startproc\n"
	"push %rbp; movabs $0x123456789000, %rbp; .cfi_def_cfa %rbp, 16\n"
	"call malloc@PLT; pop %rbp; ret\n"
	".cfi_endproc; .size lying, . - lying\n"
	".type bare, @function\n"
	"bare: push %rbp; mov $8, %ebp; call malloc@PLT; pop %rbp; ret\n"
	".size bare, . - bare\n"
	".type through_register, @function\n"
	"through_register: .cfi_startproc\n"
	"push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
	"mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
	"sub $4096, %rsp; and $-64, %rsp; call malloc@PLT; mov %rbx, %rsp; pop %rbx; ret\n"
	".cfi_endproc; .size through_register, . - through_register\n");
#endif

int main(void)
{
	for (int i = 0; i < 1000; i++) {
		free(lying(1));
		free(bare(10));
		free(through_register(100));
	}
}
