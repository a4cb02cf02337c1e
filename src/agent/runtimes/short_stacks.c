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

/// NULL unless just one runtime has frames, and it can shorten them.
static INLINE const struct runtime *only_runtime(void)
{
	for (size_t i = 1; i < SCRIPT_RUNTIME_COUNT; i++)
		if (atomic_load_explicit(&script_runtimes[i], memory_order_relaxed))
			return NULL;
	const struct runtime *runtime = atomic_load_explicit(&script_runtimes[0], memory_order_acquire);
	return runtime && runtime->hash_short_frames ? runtime : NULL;
}

/// Walks the native stack, and hashes the frames that have changed. A frame's address on the stack counts
/// too, since it decides between which script frames it goes.
static uint64_t hash_native_frames(struct thread *self, struct code_range hidden, struct caller caller)
{
	struct stack *stack = &self->stack;
	stack_walk(stack, caller.pc, caller.sp, caller.fp);
	uint64_t *hashes = self->scripts->short_hashes;
	hashes[0] = stack->frames[0].hash;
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
			       uint32_t slot, const void *import)
{
	struct scripts *scripts = self->scripts;
	if (!scripts->has_noted_short_stacks)
		writer_blind_spot(self, BLIND_SHORT_STACKS, 0);
	scripts->has_noted_short_stacks = true;
	scripts->waiter_hash = 0;
	for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++)
		scripts_list(self, &scripts->walks[i], i ? NULL : runtime, kind, import);
	scripts_send(self, kind, slot, *runtime->interpreter, import);
}

uint32_t short_stacks_site(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
			   uintptr_t fp)
{
	const struct caller caller = { pc, sp, fp };
	struct scripts *scripts = self->scripts;
	const struct runtime *runtime = only_runtime();
	if (!runtime ||
	    (unlikely(atomic_load_explicit(&waiting_threads, memory_order_relaxed)) && waiting_own()))
		return SITE_SLOT_NONE;
	uint64_t script_hash = runtime->hash_short_frames(kind, pc, &scripts->import);
	const void *import = scripts->import.frame;
	uint64_t import_hash = import ? script_hash + self->stack.seed : 0;
	// The native frames outside an import stay as they are until it ends, so they need no walk.
	bool is_same_import = import && import_hash == scripts->import_script_hash;
	scripts->import_script_hash = import_hash;
	if (!script_hash)
		return SITE_SLOT_NONE;
	uint64_t hash = scripts->import_native_hash + script_hash + kind.bits;
	uint32_t slot = hash % SITE_SLOT_COUNT, predictor_kind = kind.bits ^ (uint32_t)script_hash;
	if (is_same_import && self->site_hashes[slot] == hash)
		return slot;
	if (!import && predictor_lookup(&self->predictor, predictor_kind, caller, &slot) &&
	    scripts->slot_hashes[slot] == script_hash)
		return slot;

	uint64_t native_hash = hash_native_frames(self, *runtime->interpreter, caller);
	if (import && !is_same_import)
		scripts->import_native_hash = native_hash;
	hash = (import ? scripts->import_native_hash : native_hash) + script_hash + kind.bits;
	slot = hash % SITE_SLOT_COUNT;
	bool is_new = self->site_hashes[slot] != hash;
	if (is_new) {
		self->site_hashes[slot] = hash;
		scripts->slot_hashes[slot] = script_hash;
		send_site(self, runtime, kind, slot, import);
	}
	predictor_update(&self->predictor, &self->stack, predictor_kind, slot, is_new);
	return slot;
}
