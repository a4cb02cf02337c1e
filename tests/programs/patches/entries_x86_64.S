// Allocation functions whose first instructions are hard to move. Each gives what take() gives.
.macro function name
	.balign 16
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm
.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
function starts_with_jump
	jmp take
end starts_with_jump

function starts_with_branch
	test %edi, %edi
	jnz 1f
	ud2
1:	jmp take
end starts_with_branch

function starts_with_relative_compare
	cmpl $42, answer(%rip)
	je take
	ud2
end starts_with_relative_compare

function starts_with_call
	push %rax
	.cfi_adjust_cfa_offset 8
	call take
	pop %rcx
	.cfi_adjust_cfa_offset -8
	ret
end starts_with_call

function starts_with_indirect_call
	push %rax
	.cfi_adjust_cfa_offset 8
	call *pointer(%rip)
	pop %rcx
	.cfi_adjust_cfa_offset -8
	ret
end starts_with_indirect_call

function loops_to_its_start
	xor %eax, %eax
1:	inc %eax
	cmp $3, %eax
	jne 1b
	jmp take
end loops_to_its_start

function has_no_room
	jmp .Lneighbour
end has_no_room
	.type neighbour, @function
neighbour:
.Lneighbour:
	jmp take
	.size neighbour, . - neighbour

// Calls a function that touches no register but %rax, and counts on that, as compilers may.
function frugal
	lea answer(%rip), %rax
	ret
end frugal

function counts_on_registers
	mov $7, %edi
	.irp register, rsi, rdx, rcx, r8, r9, r10, r11, xmm0, xmm1, xmm15
	movq %rdi, %\register
	.endr
	call frugal
	.irp register, rsi, rdx, rcx, r8, r9, r10, r11, xmm0, xmm1, xmm15
	movq %\register, %rax
	add %rax, %rdi
	.endr
	mov %rdi, %rax
	ret
end counts_on_registers

	.data
answer:	.long 42
	.balign 8
pointer: .quad take
	.section .note.GNU-stack, "", @progbits
