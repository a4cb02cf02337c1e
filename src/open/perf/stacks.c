/// Turns a sample's call chain, copied stack or branches into frames, and counts the stacks that were cut.
#include "open/perf/stacks.h"

#include "base/memory.h"
#include "base/units.h"

#include <inttypes.h>

enum {
	MAX_FRAMES = 8192,
	MAX_COPY_BYTES = 65528,
	/// The kernel's default for kernel.perf_event_max_stack.
	USUAL_CHAIN_FRAMES = 127,
	/// A deferred chain has a limit of its own: what fits into 4 KiB after a header.
	DEFERRED_CHAIN_FRAMES = 510,
	AARCH64_PC = 32,
	X86_64_PC = 8,
};

#ifdef __aarch64__
#define OUR_ARCH "aarch64"
#else
#define OUR_ARCH "x86_64"
#endif

struct walk {
	struct perf_stacks *stacks;
	const struct perf_sample *sample;
	struct perf_thread *thread;
	const struct mapping_list *mappings;
	uint64_t sp; ///< The address of the copied stack.
	uint64_t refused_address;
};

void drop_perf_stacks(struct perf_stacks *stacks)
{
	array_free(&stacks->frames);
}

static void add_kernel_frame(struct perf_stacks *stacks, uint64_t address)
{
	struct import *import = stacks->tasks->files->import;
	if (!stacks->kernel_module)
		stacks->kernel_module = (uint32_t)array_add(
			&import->profile->modules, { profile_intern(import->profile, KERNEL_MODULE_PATH) });
	array_add(&stacks->frames, import_unnamed_frame(import, stacks->kernel_module, address));
}

static bool add_user_frame(void *context, uint64_t address, struct unwind_code *code)
{
	struct walk *walk = context;
	const struct file_mapping *mapping = mapping_list_find(walk->mappings, address);
	if (!mapping || !mapping->file)
		return false;
	array_add(&walk->stacks->frames,
		  code_files_frame(walk->stacks->tasks->files, mapping, address, code));
	return true;
}

static bool read_copy(void *context, uint64_t address, uint64_t *word)
{
	struct walk *walk = context;
	struct cursor stack = walk->sample->stack;
	cursor_take(&stack, address - walk->sp, 1);
	*word = cursor_u64(&stack);
	walk->refused_address = stack.has_failed ? address : walk->refused_address;
	return !stack.has_failed;
}

/// perf numbers the registers of aarch64 as DWARF does, and those of x86-64 in another way.
static struct unwind_registers read_registers(struct cursor values, uint64_t mask, uint16_t machine)
{
	static const int8_t x86_64[] = { 0,  3,  2,  1,  4, 5, 6,  7,  16, -1, -1, -1,
					 -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15 };
	struct unwind_registers registers = { 0 };
	for (; mask; mask &= mask - 1) {
		int bit = __builtin_ctzll(mask);
		int column = machine == EM_AARCH64 ? bit : bit < (int)LENGTH(x86_64) ? x86_64[bit] : -1;
		uint64_t value = cursor_u64(&values);
		if (bit == (machine == EM_AARCH64 ? AARCH64_PC : X86_64_PC))
			registers.pc = value;
		if (column >= 0 && column < UNWIND_REGISTER_COUNT)
			registers.values[column] = value;
	}
	return registers;
}

/// The stack ends at the thread's outermost frame, or failing that at the end of its mapping.
static void count_cut_stack(const struct walk *walk)
{
	struct perf_stacks *stacks = walk->stacks;
	const struct file_mapping *mapping = mapping_list_find(walk->mappings, walk->sp);
	uint64_t top = walk->thread->root_sp;
	if (top < walk->refused_address || (mapping && top > mapping->end))
		top = mapping ? mapping->end : 0;
	stacks->cut_count++;
	stacks->copy_bytes = GREATER(stacks->copy_bytes, walk->sample->stack_room_bytes);
	if (top < walk->refused_address)
		return;
	uint64_t bytes = top - walk->sp;
	stacks->deepest_bytes = GREATER(stacks->deepest_bytes, bytes);
	if (bytes < MAX_COPY_BYTES)
		stacks->held_counts[bytes / PERF_STACK_STEP_BYTES]++;
	else
		stacks->too_deep_count++;
}

/// This and the two below return whether the stack is whole, for all that one can tell.
static bool add_unwound(struct walk *walk, uint64_t register_mask, const char *arch)
{
	const struct perf_sample *sample = walk->sample;
	uint16_t machine = strcmp(arch, "x86_64") == 0    ? EM_X86_64
			   : strcmp(arch, "aarch64") == 0 ? EM_AARCH64
							  : 0;
	if (!machine || sample->registers_abi != PERF_SAMPLE_REGS_ABI_64) {
		walk->stacks->foreign_count++;
		add_user_frame(walk, sample->ip, NULL);
		return false;
	}
	struct unwind_registers registers = read_registers(sample->registers, register_mask, machine);
	const uint64_t *sp = &registers.values[unwind_stack_pointer(machine)];
	walk->sp = *sp;
	enum unwind_end end = unwind_stack(
		&(struct unwind_target){ machine, add_user_frame, read_copy, walk }, &registers, MAX_FRAMES);
	if (end == UNWIND_ROOT)
		walk->thread->root_sp = GREATER(walk->thread->root_sp, *sp);
	if (end == UNWIND_UNREADABLE && walk->refused_address >= walk->sp &&
	    sample->stack.left == sample->stack_room_bytes)
		count_cut_stack(walk);
	return end == UNWIND_ROOT;
}

/// Each entry is a call that has not returned. Processors have room for 8, 16 or 32.
static bool add_branches(struct walk *walk, uint64_t ip)
{
	struct cursor branches = walk->sample->branches;
	size_t count = branches.left / sizeof(struct perf_branch_entry);
	add_user_frame(walk, ip, NULL);
	while (branches.left) {
		struct cursor entry = cursor_take(&branches, 1, sizeof(struct perf_branch_entry));
		if (!add_user_frame(walk, cursor_u64(&entry), NULL))
			return false;
	}
	return count && count != 8 && count != 16 && count < 32;
}

static bool add_chain(struct walk *walk, struct cursor chain, const struct perf_event_attr *attr)
{
	size_t limit = attr->sample_max_stack ? attr->sample_max_stack : USUAL_CHAIN_FRAMES;
	if (walk->sample->is_deferred)
		limit = walk->stacks->frames.count + DEFERRED_CHAIN_FRAMES;
	walk->stacks->chained_count++;
	for (bool is_first = true; chain.left; is_first = false) {
		uint64_t address = cursor_u64(&chain);
		if (!address && !is_first)
			break;
		if (!add_user_frame(walk, address - !is_first, NULL))
			return false;
	}
	return walk->stacks->frames.count < limit;
}

/// Returns the program's part of the chain. It has failed if that is missing, or of a kind that we do not
/// know.
static struct cursor add_kernel_chain(struct perf_stacks *stacks, const struct perf_sample *sample)
{
	struct cursor chain = sample->chain;
	while (chain.left) {
		uint64_t address = cursor_u64(&chain);
		if (address == PERF_CONTEXT_USER)
			break;
		if (address == CONTEXT_USER_DEFERRED && sample->is_deferred)
			return sample->user_chain;
		if (address < PERF_CONTEXT_MAX)
			add_kernel_frame(stacks, address - (stacks->frames.count > 0));
		else if (address != PERF_CONTEXT_KERNEL)
			return (struct cursor){ .has_failed = true };
	}
	return chain;
}

uint32_t perf_stacks_add(struct perf_stacks *stacks, const struct perf_record *record,
			 const struct perf_event_attr *attr, const struct perf_sample *sample,
			 struct perf_thread *thread, const char *arch)
{
	struct import *import = stacks->tasks->files->import;
	struct walk walk = { stacks, sample, thread,
			     &stacks->tasks->processes.items[thread->process].mappings };
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	stacks->count++;
	stacks->frames.count = 0;
	struct cursor chain = add_kernel_chain(stacks, sample);
	if (!stacks->frames.count && mode == PERF_RECORD_MISC_KERNEL)
		add_kernel_frame(stacks, sample->ip);

	bool is_whole = !chain.has_failed;
	if (sample->registers_abi && attr->sample_type & PERF_SAMPLE_STACK_USER)
		is_whole = add_unwound(&walk, attr->sample_regs_user, arch ? arch : OUR_ARCH);
	else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK &&
		 (chain.left || sample->branches.left))
		is_whole = add_branches(&walk, chain.left ? cursor_u64(&chain) : sample->ip);
	else if (chain.left)
		is_whole = add_chain(&walk, chain, attr);
	else if (mode == PERF_RECORD_MISC_USER)
		add_user_frame(&walk, sample->ip, NULL);
	stacks->bare_count += !(attr->sample_type & PERF_SAMPLE_CALLCHAIN);

	if (!stacks->frames.count)
		array_add(&stacks->frames, import_unnamed_frame(import, 0, sample->ip));
	if (!is_whole)
		array_add(&stacks->frames, import_truncated_frame(import));
	return import_node(import, stacks->frames.items, stacks->frames.count);
}

static char *advise_on_size(const struct perf_stacks *stacks)
{
	uint64_t held_count = 0, bytes = 0;
	for (uint64_t step = 0; step < PERF_STACK_STEPS; step++) {
		held_count += stacks->held_counts[step];
		if (stacks->held_counts[step])
			bytes = LESSER((step + 1) * PERF_STACK_STEP_BYTES, MAX_COPY_BYTES);
	}
	SCOPED(memory)
	char *held =
		!held_count
			? string_copy("")
			: string_format(" 'perf record --call-graph dwarf,%" PRIu64 "' would have held %s.",
					bytes,
					held_count == stacks->cut_count ? "them all"
									: format_count(held_count).text);
	if (stacks->too_deep_count)
		return string_format(
			"%s %s are up to %s deep, which is more than perf can copy; frame pointers "
			"and '--call-graph fp' can follow those.",
			held, format_count(stacks->too_deep_count).text,
			format_size(stacks->deepest_bytes).text);
	return string_format(
		"%s%s", held,
		held_count < stacks->cut_count ? " The recording does not tell how deep all were." : "");
}

void perf_stacks_finish(const struct perf_stacks *stacks)
{
	struct profile *profile = stacks->tasks->files->import->profile;
	SCOPED(memory) char *advice = advise_on_size(stacks);
	if (stacks->cut_count)
		profile_note(profile, "stack_copy", 0,
			     "perf copied %s of each stack, which cut short %s of %s stacks.%s",
			     format_size(stacks->copy_bytes).text, format_count(stacks->cut_count).text,
			     format_count(stacks->count).text, advice);
	if (stacks->foreign_count)
		profile_note(profile, "foreign_stacks", 0,
			     "The callers of %s samples: only stacks of x86-64 and aarch64 can be unwound.",
			     format_count(stacks->foreign_count).text);
	if (stacks->chained_count)
		profile_note(profile, "frame_pointers", 0,
			     "The callers of code that was built without frame pointers. 'perf record "
			     "--call-graph dwarf' finds them.");
	if (stacks->bare_count)
		profile_note(profile, "no_stacks", 0,
			     "The callers of %s samples. 'perf record --call-graph dwarf' records them.",
			     format_count(stacks->bare_count).text);
}
