/// Reads .eh_frame: for one address, where the caller's registers are. Trusts nothing in the tables.
#pragma once

#include "unwind/arch.h"
#include "unwind/bytes.h"

struct cfi_tables {
	struct bytes index; ///< .eh_frame_hdr. May be empty, and then `frames` starts with the first entry.
	struct bytes frames; ///< Readable memory that holds all of .eh_frame.
	uintptr_t code_start; ///< From here to the address asked about, code can be read.
	bool is_loader; ///< Its only code without an entry is where the process starts.
};

/// The entry that covers one function.
struct cfi_entry {
	uintptr_t start, end;
	struct bytes common_program, program;
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t return_column;
	uint8_t pointer_encoding;
	bool is_signal_frame;
};

enum cfi_how {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_OFFSET, ///< Saved at the frame's address plus `value`.
	CFI_IS_OFFSET,
	CFI_IN_REGISTER,
	CFI_AT_EXPRESSION, ///< `value` locates it; see cfi_expression().
	CFI_IS_EXPRESSION,
};

struct cfi_location {
	int32_t value;
	uint8_t how;
};

struct cfi_row {
	/// The frame's address is `cfa_register` plus `cfa.value`, unless `cfa.how` is CFI_IS_EXPRESSION.
	struct cfi_location cfa;
	uint8_t cfa_register;
	struct cfi_location registers[REGISTER_COUNT];
};

bool cfi_find_entry(const struct cfi_tables *tables, uintptr_t address, struct cfi_entry *out);
/// Where .eh_frame starts according to its index, or 0.
uintptr_t cfi_frames_address(struct bytes index);
/// Reads a pointer in one of the DW_EH_PE encodings that do not depend on a section's base.
uintptr_t cfi_read_pointer(struct bytes *bytes, uint8_t encoding);

/// Runs the entry's program up to `address`.
bool cfi_find_row(const struct cfi_entry *entry, uintptr_t address, struct cfi_row *out);
struct bytes cfi_expression(const struct cfi_entry *entry, struct cfi_location location);

/// For the code that the processor's kernel and linkers leave without tables. `pc` is as in `struct
/// stack_frame`. Each processor has its own file in arch/.
bool cfi_describe_known_code(uintptr_t pc, struct cfi_entry *entry, struct cfi_row *row);
