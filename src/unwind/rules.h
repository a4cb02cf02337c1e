/// One small rule per return address, compiled from the unwind tables on first use and shared by all threads.
#pragma once

#include "unwind/cfi.h"

#include <stdatomic.h>

enum rule_kind {
	RULE_SP, ///< The frame's address is the stack pointer plus `cfa_offset`.
	RULE_FP, ///< The same from the frame pointer.
	RULE_GUESS, ///< As RULE_FP, for code without tables.
	RULE_REALIGNED, ///< The address is saved at `cfa_offset` from the frame pointer, which points at the
			///< old one.
	RULE_ROOT, ///< Has no caller.
	RULE_ENTRY, ///< Has no caller, and the address is its first instruction, as makecontext() arranges.
	RULE_GENERAL, ///< Needs more registers than these rules follow.
};

/// `fp_offset` and `return_offset` count SLOT_UNIT_BYTES from the frame's address. They are equal if the
/// frame leaves the frame pointer alone; otherwise the first is lower.
union rule {
	struct {
		int32_t kind : 8, cfa_offset : 24;
		int16_t fp_offset, return_offset;
	};
	uint64_t bits;
};

static inline uintptr_t rule_slot_address(uintptr_t cfa, int16_t offset)
{
	return cfa + (intptr_t)offset * SLOT_UNIT_BYTES;
}

#define GUESSING_RULE \
	((union rule){ .kind = RULE_GUESS, \
		       .cfa_offset = 16, \
		       .fp_offset = -16 / SLOT_UNIT_BYTES, \
		       .return_offset = -8 / SLOT_UNIT_BYTES })

/// Unless FRAME_RECORD_IS_ON_TOP, a guess finds only the least that the caller's stack pointer can be. This
/// gives a rule for that caller which does not need it.
static inline union rule rule_after_guess(union rule rule)
{
	if (rule.kind != RULE_SP)
		return rule;
	if ((rule.return_offset - rule.fp_offset) * SLOT_UNIT_BYTES != sizeof(uintptr_t))
		return GUESSING_RULE;
	rule.kind = RULE_FP;
	rule.cfa_offset = -rule.fp_offset * SLOT_UNIT_BYTES;
	return rule;
}

struct rule_slot {
	/// Stored with release after `rule`; rules_find() acquires it.
	_Atomic uintptr_t pc;
	_Atomic uint64_t rule;
};

struct rule_table {
	uint64_t mask, used;
	struct rule_slot slots[];
};

/// Replaced when it fills. Old ones stay mapped, since another thread may be reading them.
extern __attribute__((visibility("hidden"))) struct rule_table *_Atomic rules_current;

union rule rules_compile(uintptr_t pc);
/// Compiles the rule and remembers it.
union rule rules_learn(uintptr_t pc);
/// For code that is gone.
void rules_forget(uintptr_t start, uintptr_t end);
/// For the only thread of a forked child.
void rules_after_fork(void);

static inline uint64_t rules_home(uintptr_t pc)
{
	return pc * 0x9e3779b97f4a7c15u >> 40;
}

/// `pc` is a return address, above the first page.
static inline union rule rules_find(const struct rule_table *table, uintptr_t pc)
{
	for (uint64_t i = rules_home(pc);; i++) {
		const struct rule_slot *slot = &table->slots[i & table->mask];
		uintptr_t found = atomic_load_explicit(&slot->pc, memory_order_acquire);
		if (__builtin_expect(found == pc, 1))
			return (union rule){ .bits = atomic_load_explicit(&slot->rule,
									  memory_order_relaxed) };
		if (!found)
			return rules_learn(pc);
	}
}

/// Whether `fp` could be the frame pointer of a frame whose stack pointer is `sp`.
static inline bool frame_pointer_plausible(uintptr_t fp, uintptr_t sp)
{
	return fp - sp < 1 << 20 && fp % sizeof fp == 0;
}
