/// Compiles unwind tables into one small rule for each return address, and caches the rules.
#include "unwind/rules.h"

#include "unwind/expression.h"
#include "unwind/host.h"

enum {
	FIRST_SLOT_COUNT = 512,
	MAX_SLOT_COUNT = 1 << 24,
	FORGOTTEN = 1,
	MAX_CFA_OFFSET = (1 << 23) - 1
};

enum {
	MAX_PAUSES = 20000
};

static struct {
	struct rule_table table;
	struct rule_slot slot;
} empty;

struct rule_table *_Atomic rules_current = &empty.table;
static atomic_bool writing;

static union rule plain_rule(enum rule_kind kind)
{
	return (union rule){ .kind = kind };
}

/// Matches "the frame pointer plus an offset", followed by `suffix` if that is not 0.
static bool is_fp_relative(struct bytes code, unsigned suffix, int64_t *offset)
{
	bool matches = bytes_unsigned(&code, 1) == OP_BREG0 + REGISTER_FP;
	*offset = (int64_t)bytes_sleb(&code);
	return matches && (!suffix || bytes_unsigned(&code, 1) == suffix) && !code.failed &&
	       code.at == code.end;
}

/// GCC describes a frame that it realigns by two expressions.
static union rule realigned_rule(const struct cfi_entry *entry, const struct cfi_row *row,
				 int16_t return_offset)
{
	struct cfi_location fp = row->registers[REGISTER_FP];
	int64_t cfa_offset, fp_offset;
	if (fp.how != CFI_AT_EXPRESSION || !is_fp_relative(cfi_expression(entry, fp), 0, &fp_offset) ||
	    fp_offset || !is_fp_relative(cfi_expression(entry, row->cfa), OP_DEREF, &cfa_offset) ||
	    cfa_offset >= 0 || cfa_offset < -WINDOW_PAGE_BYTES)
		return plain_rule(RULE_GENERAL);
	return (union rule){ .kind = RULE_REALIGNED,
			     .cfa_offset = (int32_t)cfa_offset,
			     .return_offset = return_offset };
}

static bool is_near_slot(struct cfi_location location)
{
	return location.how == CFI_AT_OFFSET && location.value <= -8 &&
	       location.value >= INT16_MIN * SLOT_UNIT_BYTES && location.value % SLOT_UNIT_BYTES == 0;
}

static union rule rule_of_row(const struct cfi_entry *entry, const struct cfi_row *row)
{
	struct cfi_location ra = row->registers[entry->return_column], fp = row->registers[REGISTER_FP];
	if (ra.how == CFI_UNDEFINED)
		return plain_rule(RULE_ROOT);
	if (entry->is_signal_frame || !is_near_slot(ra) || row->registers[REGISTER_SP].how != CFI_SAME)
		return plain_rule(RULE_GENERAL);
	if (row->cfa.how == CFI_IS_EXPRESSION)
		return realigned_rule(entry, row, (int16_t)(ra.value / SLOT_UNIT_BYTES));

	bool keeps_fp = fp.how == CFI_SAME;
	if ((row->cfa_register != REGISTER_SP && row->cfa_register != REGISTER_FP) || row->cfa.value < 0 ||
	    row->cfa.value > MAX_CFA_OFFSET || (!keeps_fp && (!is_near_slot(fp) || fp.value >= ra.value)))
		return plain_rule(RULE_GENERAL);
	return (union rule){ .kind = row->cfa_register == REGISTER_SP ? RULE_SP : RULE_FP,
			     .cfa_offset = row->cfa.value,
			     .fp_offset = (int16_t)((keeps_fp ? ra.value : fp.value) / SLOT_UNIT_BYTES),
			     .return_offset = (int16_t)(ra.value / SLOT_UNIT_BYTES) };
}

union rule rules_compile(uintptr_t pc)
{
	struct cfi_tables tables;
	struct cfi_entry entry, next;
	struct cfi_row row;
	bool is_sure = false;
	if (cfi_describe_known_code(pc, &entry, &row))
		return plain_rule(RULE_GENERAL);
	if (unwind_host_tables(pc - 1, &tables)) {
		bool covered = cfi_find_entry(&tables, pc - 1, &entry);
		if ((!covered || entry.end == pc) && cfi_find_entry(&tables, pc, &next) &&
		    !follows_call(pc, tables.code_start))
			return plain_rule(next.is_signal_frame ? RULE_GENERAL : RULE_ENTRY);
		if (covered && cfi_find_row(&entry, pc - 1, &row))
			return rule_of_row(&entry, &row);
		if (!covered && tables.is_loader)
			return plain_rule(RULE_ROOT);
		// The compilers' start-up files have small functions without entries, in every binary.
		is_sure = follows_frame_setup(pc, tables.code_start);
	}
	if (!is_sure)
		unwind_host_guessing(pc - 1);
	return GUESSING_RULE;
}

/// Nobody looks for an address whose code is gone, so its slot can be used again at once.
static void insert(struct rule_table *table, uintptr_t pc, uint64_t rule)
{
	struct rule_slot *slot;
	for (uint64_t i = rules_home(pc); (slot = &table->slots[i & table->mask])->pc > FORGOTTEN; i++)
		if (slot->pc == pc)
			return;
	table->used += !slot->pc;
	atomic_store_explicit(&slot->rule, rule, memory_order_relaxed);
	atomic_store_explicit(&slot->pc, pc, memory_order_release);
}

/// Most lookups should hit at the first try, so a table is never over a third full.
static struct rule_table *table_with_room(void)
{
	struct rule_table *old = rules_current;
	if (old->used < old->mask / 3)
		return old;
	uint64_t count = old->mask ? 4 * (old->mask + 1) : FIRST_SLOT_COUNT;
	struct rule_table *table =
		count > MAX_SLOT_COUNT ? NULL : unwind_host_map(sizeof *table + count * sizeof *table->slots);
	if (!table)
		return NULL;
	table->mask = count - 1;
	for (uint64_t i = 0; old->mask && i <= old->mask; i++)
		if (old->slots[i].pc > FORGOTTEN)
			insert(table, old->slots[i].pc, old->slots[i].rule);
	rules_current = table;
	return table;
}

union rule rules_learn(uintptr_t pc)
{
	union rule rule = rules_compile(pc);
	// A thread that finds another writing just compiles the rule again next time.
	if (!atomic_exchange(&writing, true)) {
		struct rule_table *table = table_with_room();
		if (table)
			insert(table, pc, rule.bits);
		writing = false;
	}
	return rule;
}

void rules_forget(uintptr_t start, uintptr_t end)
{
	// A writer that a signal handler has jumped out of never finishes.
	for (int pauses = 0; atomic_exchange(&writing, true) && pauses < MAX_PAUSES; pauses++)
		unwind_host_pause();
	struct rule_table *table = rules_current;
	for (uint64_t i = 0; table->mask && i <= table->mask; i++)
		if (table->slots[i].pc > start && table->slots[i].pc <= end)
			table->slots[i].pc = FORGOTTEN;
	writing = false;
}

void rules_after_fork(void)
{
	writing = false;
}
