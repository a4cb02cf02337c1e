/// The unwind tables of one ELF file, `.eh_frame` and `.debug_frame`, as a rule for each address that is
/// asked about. Used by one thread at a time.
#pragma once

#include "symbols/module_files.h"

#include <elfutils/libdw.h>

enum {
	UNWIND_REGISTER_COUNT = 32
};

/// A DWARF expression over the registers of a frame.
struct unwind_expression {
	Dwarf_Op *ops;
	uint16_t count;
	uint8_t column; ///< The register of the caller that it yields.
	bool is_address; ///< It yields where the value is saved.
};

enum unwind_rule_kind {
	UNWIND_RULE_NONE,
	UNWIND_RULE_TABLE,
	UNWIND_RULE_STUB, ///< A linker's stub without an entry in the tables.
	UNWIND_RULE_ROOT, ///< The start of a process or thread.
};

struct unwind_rule {
	uint8_t kind, return_column, saved_count;
	bool is_signal_frame;
	struct unwind_expression cfa;
	struct unwind_expression saved[]; ///< The other registers keep their values.
};

struct unwind_table;

/// Takes over `files`, which must have a binary.
struct unwind_table *unwind_table_new(struct module_files *files);
void unwind_table_free(struct unwind_table *table);

/// Never NULL, even if `table` is. The rule lives as long as the table.
const struct unwind_rule *unwind_table_rule(struct unwind_table *table, uint64_t address);
