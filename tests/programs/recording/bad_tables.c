/// Calls malloc from assembly whose unwind tables lie, are missing, or rest on another register.
#include <stdlib.h>

void *lying(size_t size);
void *bare(size_t size);
void *through_rbx(size_t size);

__asm__(".text\n"
	".type lying, @function\n"
	"lying: .cfi_startproc\n"
	"push %rbp; movabs $0x123456789000, %rbp; .cfi_def_cfa %rbp, 16\n"
	"call malloc@PLT; pop %rbp; ret\n"
	".cfi_endproc; .size lying, . - lying\n"
	".type bare, @function\n"
	"bare: push %rbp; mov $8, %ebp; call malloc@PLT; pop %rbp; ret\n"
	".size bare, . - bare\n"
	".type through_rbx, @function\n"
	"through_rbx: .cfi_startproc\n"
	"push %rbx; .cfi_def_cfa_offset 16; .cfi_offset %rbx, -16\n"
	"mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
	"sub $4096, %rsp; and $-64, %rsp; call malloc@PLT; mov %rbx, %rsp; pop %rbx; ret\n"
	".cfi_endproc; .size through_rbx, . - through_rbx\n");

int main(void)
{
	for (int i = 0; i < 1000; i++) {
		free(lying(1));
		free(bare(10));
		free(through_rbx(100));
	}
}
