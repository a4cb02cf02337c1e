// Allocation functions whose first instructions are hard to move. Each gives what take() gives.
.macro function name
	.balign 16
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
.endm
.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm
// Goes on to take() if the register holds 42.
.macro expect_answer register
	cmp \register, 42
	b.ne 9f
	b take
9:	udf 0
.endm

	.text
function starts_with_jump
	b take
end starts_with_jump

function starts_with_branch
	cbnz x0, 1f
	udf 0
1:	b take
end starts_with_branch

function starts_with_untaken_branch
	tbnz x0, 40, 1f
	b take
1:	udf 0
end starts_with_untaken_branch

function starts_with_page
	adrp x9, answer
	ldr w9, [x9, :lo12:answer]
	expect_answer w9
end starts_with_page

function starts_with_address
	adr x9, constant
	ldr w9, [x9]
	expect_answer w9
end starts_with_address

function starts_with_literal
	ldr d1, constant
	fmov x9, d1
	expect_answer x9
end starts_with_literal

function starts_with_landing_pad
	hint 34 // bti c
	ldr w9, constant
	expect_answer w9
end starts_with_landing_pad

function starts_with_signature
	hint 25 // paciasp
	.cfi_negate_ra_state
	stp x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	bl take
	ldp x29, x30, [sp], 16
	hint 29 // autiasp
	ret
end starts_with_signature

	.balign 8
constant: .quad 42

function loops_to_its_start
1:	add x0, x0, 1
	tbz x0, 2, 1b
	b take
end loops_to_its_start

function has_no_room
	hint 34
end has_no_room
	.type neighbour, %function
neighbour:
	b take
	.size neighbour, . - neighbour

// Calls a function that touches no register but x0, and counts on that, as compilers may.
function frugal
	adr x0, constant
	ret
end frugal

function counts_on_registers
	str x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -16
	mov x0, 7
	.irp register, x1, x2, x5, x8, x9, x15, x18
	mov \register, x0
	.endr
	.irp register, d0, d7, d16, d31
	fmov \register, x0
	.endr
	bl frugal
	mov x0, 0
	.irp register, x1, x2, x5, x8, x9, x15, x18
	add x0, x0, \register
	.endr
	.irp register, d0, d7, d16, d31
	fmov x1, \register
	add x0, x0, x1
	.endr
	ldr x30, [sp], 16
	ret
end counts_on_registers

// Gives 0 if the whole of a scalable vector and a predicate have outlived the call.
	.arch_extension sve
function counts_on_scalable_registers
	str x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -16
	ptrue p3.b
	dup z20.b, 7
	bl frugal
	cmpeq p1.b, p3/z, z20.b, 7
	cntp x0, p3, p1.b
	decb x0
	ldr x30, [sp], 16
	ret
end counts_on_scalable_registers

	.data
answer:	.long 42
	.section .note.GNU-stack, "", %progbits
