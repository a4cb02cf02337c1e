/// Finds the R interpreter, and reads its call stack from its list of contexts.
#include "agent/runtimes/r.h"

enum {
	CONTEXT_IS_FUNCTION = 4,
	/// So many lists of contexts are read with a probe before each step, which proves the layout.
	PROBED_WALKS = 16,
	/// Not every context is a function's.
	MAX_CONTEXTS = 4 * SCRIPT_MAX_DEPTH,
};

/// R exports no version, so each layout goes by a function that came with it. The newest is first.
static const struct {
	const char *symbol;
	uint16_t context_source;
} layouts[] = {
	{ "R_typeToChar", R_CONTEXT_REST + 168 }, // 4.4
	{ "R_mkhashtab", R_CONTEXT_REST + 152 }, // 4.2
};

struct r_activity r_activity;

static const void *const *top_context, *const *current_source;
static size_t context_source;
static unsigned probed_walks;

static INLINE const void *next_context(const void *context)
{
	return FIELD_AT(const void *, context, R_CONTEXT_NEXT);
}

static INLINE bool is_function(const void *context)
{
	return FIELD_AT(int32_t, context, R_CONTEXT_FLAGS) & CONTEXT_IS_FUNCTION;
}

static COLD bool is_plausible(void)
{
	const void *context = *top_context;
	for (int left = MAX_CONTEXTS; context && left; left--, context = next_context(context)) {
		if (!nolibc_readable((uintptr_t)context) ||
		    !nolibc_readable((uintptr_t)context + context_source))
			return false;
		if (!is_function(context))
			continue;
		const void *call = FIELD_AT(const void *, context, R_CONTEXT_CALL);
		if (!nolibc_readable((uintptr_t)call + R_CAR) ||
		    !nolibc_readable(FIELD_AT(uintptr_t, context, R_CONTEXT_FUNCTION)))
			return false;
		probed_walks += probed_walks < PROBED_WALKS && r_is(call, R_CALL);
	}
	return true;
}

static INLINE bool may_read(void)
{
	if (!r_runs_here())
		return false;
	if (likely(probed_walks == PROBED_WALKS && !r_activity.has_moved) || is_plausible())
		return true;
	if (!r_activity.has_moved)
		runtime_give_up(&r_runtime);
	return false;
}

static INLINE struct r_frame frame_of(const void *context, const void *source)
{
	const void *call = FIELD_AT(const void *, context, R_CONTEXT_CALL);
	return (struct r_frame){ call ? FIELD_AT(const void *, call, R_CAR) : NULL,
				 FIELD_AT(const void *, context, R_CONTEXT_FUNCTION), source };
}

/// Addresses tell objects apart until the next collection. Closures that share a body count as one.
static INLINE uint64_t key_of(struct r_frame frame, uint64_t seed)
{
	bool is_closure =
		frame.function && (FIELD_AT(uint32_t, frame.function, 0) & R_TYPE_MASK) == R_CLOSURE;
	uintptr_t body = is_closure ? FIELD_AT(uintptr_t, frame.function, R_CLOSURE_BODY) : 0;
	return stack_hash_step(stack_hash_step(seed, (uintptr_t)frame.callee ^ body << 17),
			       (uintptr_t)frame.source);
}

static INLINE uint64_t first_seed(void)
{
	return stack_hash_step(RUNTIME_R, r_activity.collection_count << 8);
}

static uint64_t hash_frames(union site_kind kind, uintptr_t pc)
{
	(void)kind, (void)pc;
	if (!may_read())
		return 0;
	const uint64_t seed = first_seed();
	uint64_t hash = seed;
	const void *context = *top_context, *source = *current_source;
	for (int left = MAX_CONTEXTS; context && left; left--, context = next_context(context)) {
		if (!is_function(context))
			continue;
		hash = key_of(frame_of(context, source), hash);
		source = FIELD_AT(const void *, context, context_source);
	}
	return hash == seed ? 0 : hash;
}

/// From 4.4, the context of a call from byte code to byte code is not on the C stack.
static uintptr_t anchor_of(const struct stack *stack, const void *context)
{
	uintptr_t address = (uintptr_t)context, outermost = stack->frames[1 + !stack->frames[1].sp].sp;
	return address >= stack->frames[stack->depth].sp && address < outermost ? address : ANCHOR_UNKNOWN;
}

static void list_frames(struct script_walk *walk)
{
	const uint64_t seed = first_seed();
	const void *context = may_read() ? *top_context : NULL, *source = *current_source;
	for (int left = MAX_CONTEXTS; context && left; left--, context = next_context(context)) {
		if (!is_function(context))
			continue;
		struct r_frame frame = frame_of(context, source);
		if (!script_walk_add(walk, key_of(frame, seed), anchor_of(&walk->thread->stack, context),
				     r_name_frame, &frame))
			break;
		// A context keeps the place from which it was called.
		source = FIELD_AT(const void *, context, context_source);
	}
}

static bool start(struct link_map *object)
{
	context_source = 0;
	for (size_t i = LENGTH(layouts); i--;)
		if (object_find(object, layouts[i].symbol).object)
			context_source = layouts[i].context_source;
	top_context = runtime_symbol(object, "R_GlobalContext");
	current_source = runtime_symbol(object, "R_Srcref");
	probed_walks = 0;
	return context_source && top_context && current_source && r_names_start(object) &&
	       r_heap_start(object);
}

const struct runtime r_runtime = {
	.part = RUNTIME_R,
	.marker = "Rf_allocVector3",
	.if_unknown = BLIND_R,
	.start = start,
	.hash_frames = hash_frames,
	.list_frames = list_frames,
};
