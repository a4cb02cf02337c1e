/// Finds and sends the short stacks of small blocks.
#include "agent/runtimes/short_stacks.h"

#include "agent/core/writer.h"
#include "agent/runtimes/script_state.h"
#include "wire/trackers.h"

enum {
	MAX_WHOLE_SITES = 1 << 15
};

atomic_bool short_stacks_are_on;

void short_stacks_count_site(void)
{
	static _Atomic uint32_t count;
	if (short_stacks_are_on || count >= MAX_WHOLE_SITES || ++count < MAX_WHOLE_SITES)
		return;
	// Suppressions of leaks name the interpreter's functions, and the stack tracker looks at every frame.
	const struct wire_settings *settings = &agent.settings;
	short_stacks_are_on = runtime_is_wanted(PYTHON_SHORT_STACKS) && !settings->leaks &&
			      !settings->sample_bytes && !settings->depth_limit &&
			      !(settings->trackers & TRACKER_BIT(stack));
}

/// Walks the native stack, and hashes the frames that have changed. A frame's address on the stack counts
/// too, since it decides between which script frames it goes.
static uint64_t hash_native_frames(struct thread *self, struct code_range hidden, struct caller caller)
{
	struct stack *stack = &self->stack;
	stack_walk(stack, caller.pc, caller.sp, caller.fp);
	uint64_t *hashes = self->scripts->short_hashes;
	hashes[0] = ~stack->frames[0].hash; // Unlike any whole stack's.
	uint64_t hash = hashes[stack->unchanged_depth];
	for (uint32_t depth = stack->unchanged_depth + 1; depth <= stack->depth; hashes[depth++] = hash) {
		const struct stack_frame *frame = &stack->frames[depth];
		if (!code_range_has(hidden, frame->pc))
			hash = stack_hash_step(stack_hash_step(hash, frame->pc), frame->sp);
	}
	stack->unchanged_depth = stack->depth;
	return hash;
}

static NOINLINE void send_site(struct thread *self, const struct runtime *runtime, union site_kind kind,
			       uint64_t hash)
{
	struct scripts *scripts = self->scripts;
	const void *import = scripts->import.frame;
	self->site_hashes[hash % SITE_SLOT_COUNT] = hash;
	if (!scripts->has_noted_short_stacks)
		writer_blind_spot(self, BLIND_SHORT_STACKS, 0);
	scripts->has_noted_short_stacks = true;
	scripts->waiter_hash = 0;
	for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++)
		scripts_list(self, &scripts->walks[i], i ? NULL : runtime, kind, import);
	scripts_send(self, kind, hash % SITE_SLOT_COUNT, *runtime->interpreter, import);
}

uint32_t short_stacks_import_site(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
				  uintptr_t fp)
{
	struct scripts *scripts = self->scripts;
	const struct runtime *runtime = scripts->short_runtime;
	runtime->find_import(kind, pc, &scripts->import);
	uint64_t import_hash = scripts->import.frame ? scripts->import.hash + self->stack.seed : 0;
	// The native frames outside an import stay as they are until it ends, so they need no walk.
	bool is_same_import = import_hash == scripts->import_script_hash;
	scripts->import_script_hash = import_hash;
	if (!scripts->import.frame)
		return SITE_SLOT_NONE;
	uint64_t hash = scripts->import_native_hash + import_hash + kind.bits;
	if (is_same_import && site_is_known(self, hash))
		return hash % SITE_SLOT_COUNT;

	uint64_t native_hash = hash_native_frames(self, *runtime->interpreter, (struct caller){ pc, sp, fp });
	if (!is_same_import)
		scripts->import_native_hash = native_hash;
	hash = scripts->import_native_hash + import_hash + kind.bits;
	if (!site_is_known(self, hash))
		send_site(self, runtime, kind, hash);
	return hash % SITE_SLOT_COUNT;
}

uint32_t short_stacks_walk(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
			   uintptr_t fp)
{
	const struct runtime *runtime = self->scripts->short_runtime;
	uint64_t native_hash = hash_native_frames(self, *runtime->interpreter, (struct caller){ pc, sp, fp }),
		 hash = native_hash + self->scripts->frames.hash + kind.bits;
	bool is_known = site_is_known(self, hash);
	scripts_update_predictor(self, true, native_hash, is_known);
	if (is_known)
		return hash % SITE_SLOT_COUNT;
	// A stack in which an import has just begun is never known by this hash, so no other needs the
	// search.
	uint32_t slot = short_stacks_import_site(self, kind, pc, sp, fp);
	if (slot != SITE_SLOT_NONE)
		return slot;
	send_site(self, runtime, kind, hash);
	return hash % SITE_SLOT_COUNT;
}
