/// Has libdw work out the unwind rule for an address once, and keeps it.
#include "symbols/unwind_table.h"

#include "base/memory.h"

#include <dwarf.h>

enum {
	/// The dynamic loader's entry point has no tables to say that it is a root.
	ENTRY_CODE_BYTES = 64,
	MAX_OPS = 256,
};

struct unwind_table {
	struct module_files *files;
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf; ///< Opened for `.debug_frame`, once `.eh_frame` lacks an address.
	bool has_tried_dwarf;
	ARRAY(struct unwind_rule *) rules; ///< All different: a large program has a few thousand.
	struct map rule_at_address, rule_with_hash; ///< One more than the index.
};

struct unwind_table *unwind_table_new(struct module_files *files)
{
	struct unwind_table *table = NEW(struct unwind_table);
	table->files = files;
	table->eh_frame = dwarf_getcfi_elf(files->binary->elf);
	return table;
}

static void rule_free(struct unwind_rule *rule)
{
	free(rule->cfa.ops);
	for (size_t i = 0; i < rule->saved_count; i++)
		free(rule->saved[i].ops);
	free(rule);
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	ARRAY_EACH(rule, &table->rules)
		rule_free(*rule);
	array_free(&table->rules);
	map_free(&table->rule_at_address);
	map_free(&table->rule_with_hash);
	if (table->eh_frame)
		dwarf_cfi_end(table->eh_frame);
	dwarf_end(table->dwarf);
	module_files_free(table->files);
	free(table);
}

static Dwarf_CFI *debug_frame(struct unwind_table *table)
{
	struct elf_file *candidates[] = { table->files->binary, table->files->separate };
	for (size_t i = 0; i < LENGTH(candidates) && !table->has_tried_dwarf && !table->dwarf; i++) {
		if (!candidates[i] || !elf_file_section(candidates[i], ".debug_frame"))
			continue;
		SCOPED(error)
		struct error *err =
			elf_file_inflate_only(candidates[i], (const char *[]){ ".debug_frame", NULL });
		table->dwarf = err ? NULL : dwarf_begin_elf(candidates[i]->elf, DWARF_C_READ, NULL);
	}
	table->has_tried_dwarf = true;
	return table->dwarf ? dwarf_getcfi(table->dwarf) : NULL;
}

static struct unwind_expression copy_expression(const Dwarf_Op *ops, size_t count, int column)
{
	bool is_value = ops[count - 1].atom == DW_OP_stack_value;
	count = count > MAX_OPS ? 0 : count - is_value;
	return (struct unwind_expression){ memory_copy(ops, count * sizeof *ops), (uint16_t)count,
					   (uint8_t)column, !is_value && ops->atom != DW_OP_regx };
}

/// NULL if the frame's description is of no use.
static struct unwind_rule *rule_of_frame(Dwarf_Frame *frame)
{
	bool is_signal_frame = false;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
	Dwarf_Op room[3], *ops;
	size_t count;
	if (return_column < 0 || return_column >= UNWIND_REGISTER_COUNT ||
	    dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
		return NULL;
	struct unwind_rule *rule = memory_new(1, sizeof *rule + UNWIND_REGISTER_COUNT * sizeof *rule->saved);
	*rule = (struct unwind_rule){ UNWIND_RULE_TABLE, (uint8_t)return_column, 0, is_signal_frame,
				      copy_expression(ops, count, 0) };
	rule->cfa.is_address = false;
	for (int column = 0; column < UNWIND_REGISTER_COUNT; column++) {
		if (dwarf_frame_register(frame, column, room, &ops, &count) != 0)
			continue;
		if (count)
			rule->saved[rule->saved_count++] = copy_expression(ops, count, column);
		else if (ops && column == return_column) // That is libdw's way to say "undefined".
			rule->kind = UNWIND_RULE_ROOT;
	}
	return memory_resize(rule, 1, sizeof *rule + rule->saved_count * sizeof *rule->saved);
}

static enum unwind_rule_kind kind_without_entry(const struct elf_file *binary, uint64_t address)
{
	static const char *const stubs[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	GElf_Ehdr file;
	if (gelf_getehdr(binary->elf, &file) && file.e_entry && address - file.e_entry < ENTRY_CODE_BYTES)
		return UNWIND_RULE_ROOT;
	for (size_t i = 0; i < LENGTH(stubs); i++) {
		GElf_Shdr section;
		if (gelf_getshdr(elf_file_section(binary, stubs[i]), &section) &&
		    address - section.sh_addr < section.sh_size)
			return UNWIND_RULE_STUB;
	}
	return UNWIND_RULE_NONE;
}

static uint64_t hash_expression(uint64_t hash, const struct unwind_expression *expression)
{
	hash = hash_mix(hash + map_pair(expression->count, expression->column << 1 | expression->is_address));
	for (const Dwarf_Op *op = expression->ops; op < expression->ops + expression->count; op++)
		hash = hash_mix(hash_mix(hash_mix(hash + op->atom) + op->number) + op->number2);
	return hash;
}

/// Takes over the rule, and gives one more than the index of its like.
static uint32_t intern_rule(struct unwind_table *table, struct unwind_rule *rule)
{
	uint64_t hash = hash_mix(map_pair(rule->kind, rule->return_column << 1 | rule->is_signal_frame));
	hash = hash_expression(hash, &rule->cfa);
	for (size_t i = 0; i < rule->saved_count; i++)
		hash = hash_expression(hash, &rule->saved[i]);
	uint32_t number = map_get(&table->rule_with_hash, hash);
	if (number)
		rule_free(rule);
	else
		map_put(&table->rule_with_hash, hash, number = 1 + (uint32_t)array_add(&table->rules, rule));
	return number;
}

const struct unwind_rule *unwind_table_rule(struct unwind_table *table, uint64_t address)
{
	static const struct unwind_rule none = { UNWIND_RULE_NONE };
	if (!table)
		return &none;
	uint32_t known = map_get(&table->rule_at_address, address);
	if (known)
		return table->rules.items[known - 1];

	SCOPED(memory) Dwarf_Frame *frame = NULL;
	bool is_described = dwarf_cfi_addrframe(table->eh_frame, address, &frame) == 0 ||
			    dwarf_cfi_addrframe(debug_frame(table), address, &frame) == 0;
	struct unwind_rule *rule = is_described ? rule_of_frame(frame) : NULL;
	if (!rule) {
		rule = NEW(struct unwind_rule);
		rule->kind = (uint8_t)kind_without_entry(table->files->binary, address);
	}
	map_put(&table->rule_at_address, address, known = intern_rule(table, rule));
	return table->rules.items[known - 1];
}
