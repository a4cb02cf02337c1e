/// Finds the R interpreter, and reads its call stack from its list of contexts.
#include "agent/runtimes/r.h"

#include "agent/runtimes/r_script.h"

enum {
	CONTEXT_IS_FUNCTION = 4,
	CONTEXT_IS_NATIVE = 8,
	MAX_CONTEXT_BYTES = R_CONTEXT_REST + 512,
	MAX_SCOPE_STEPS = 16,
	/// So many lists of contexts are read with a probe before each step, which proves the layout.
	PROBED_WALKS = 16,
	/// Not every context is a function's.
	MAX_CONTEXTS = 4 * SCRIPT_MAX_DEPTH,
};

/// R exports no version, so each layout goes by a function that came with it. The newest is first.
static const struct {
	const char *symbol;
	uint16_t context_source;
	bool has_code_offset;
} layouts[] = {
	{ "R_typeToChar", R_CONTEXT_REST + 168, true }, // 4.4
	{ "R_mkhashtab", R_CONTEXT_REST + 152, false }, // 4.2
};

struct r_activity r_activity;

static const void **top_context, *const *current_source;
static const void *const *in_byte_code, *const *base_namespace, *const *global_environment;
static void (*begin_context)(void *context, int flags, const void *call, const void *scope,
			     const void *caller, const void *arguments, const void *function);
static size_t context_source;
static bool has_code_offset;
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

/// Where the byte code was when the context began.
static INLINE struct r_position saved_position(const void *context)
{
	const void *code = r_part(context, R_CONTEXT_CODE), *pc = r_part(context, R_CONTEXT_PC);
	if (!code || !pc || r_type_of(code) != R_BYTE_CODE)
		return (struct r_position){ 0 };
	if (has_code_offset)
		return (struct r_position){ code, FIELD_AT(size_t, context, R_CONTEXT_CODE_OFFSET) };
	uintptr_t first = (uintptr_t)r_part(code, R_CODE_INSTRUCTIONS) + R_VECTOR_DATA;
	return (struct r_position){ code, ((uintptr_t)r_part(pc, 0) - first) / sizeof(void *) };
}

/// R does not export the variables with this, but copies them to a new context. That does nothing else but
/// to make the context the innermost, which is undone.
static NOINLINE struct r_position running_position(void)
{
	static uint64_t context[MAX_CONTEXT_BYTES / sizeof(uint64_t)];
	const void *innermost = *top_context, *scope = *global_environment;
	begin_context(context, CONTEXT_IS_NATIVE, scope, scope, scope, scope, scope);
	*top_context = innermost;
	return saved_position(context);
}

/// A package's function has no lines unless it has attributes, and its positions would only multiply sites.
static INLINE bool may_have_lines(const void *function)
{
	if (!function || r_type_of(function) != R_CLOSURE ||
	    r_type_of(r_part(function, R_ATTRIBUTES)) == R_PAIR)
		return true;
	const void *scope = r_part(function, R_CLOSURE_ENVIRONMENT);
	for (int left = MAX_SCOPE_STEPS;
	     left && scope != *global_environment && r_type_of(scope) == R_ENVIRONMENT;
	     left--, scope = r_part(scope, R_ENVIRONMENT_PARENT))
		if (scope == *base_namespace)
			return false;
	return true;
}

/// A context keeps the place from which it was called. `callee` is NULL for the innermost function.
static INLINE const void *source_of(const void *callee)
{
	return callee ? r_part(callee, context_source) : *current_source;
}

static INLINE struct r_position position_of(const void *context, const void *callee)
{
	if (in_byte_code && begin_context && source_of(callee) == *in_byte_code && !r_activity.has_moved)
		return callee ? saved_position(callee) : running_position();
	return (struct r_position){ .call = callee ? r_part(callee, R_CONTEXT_CALL) : NULL,
				    .primitive = r_primitive_call.context == context ? r_primitive_call.call
										     : NULL };
}

static INLINE struct r_frame frame_of(const void *context, const void *callee)
{
	const void *call = r_part(context, R_CONTEXT_CALL), *function = r_part(context, R_CONTEXT_FUNCTION);
	return (struct r_frame){ call ? r_part(call, R_CAR) : NULL, function, source_of(callee),
				 may_have_lines(function) ? position_of(context, callee)
							  : (struct r_position){ 0 } };
}

static INLINE uint64_t position_bits(struct r_position position)
{
	return (uintptr_t)position.code ^ (uintptr_t)position.call ^ (uintptr_t)position.primitive << 15 ^
	       position.offset << 44;
}

static INLINE uint64_t top_level_key(struct r_position position, uint64_t seed)
{
	return stack_hash_step(stack_hash_step(seed, r_script_top_line()), position_bits(position));
}

/// Addresses tell objects apart until the next collection. Closures that share a body count as one.
static INLINE uint64_t key_of(struct r_frame frame, uint64_t seed)
{
	bool is_closure =
		frame.function && (FIELD_AT(uint32_t, frame.function, 0) & R_TYPE_MASK) == R_CLOSURE;
	uintptr_t body = is_closure ? FIELD_AT(uintptr_t, frame.function, R_CLOSURE_BODY) : 0;
	return stack_hash_step(stack_hash_step(seed, (uintptr_t)frame.callee ^ body << 17),
			       (uintptr_t)frame.source << 9 ^ position_bits(frame.position));
}

static INLINE uint64_t first_seed(void)
{
	return stack_hash_step(RUNTIME_R, r_activity.collection_count << 8);
}

static struct hashed_frames hash_frames(union site_kind kind, uintptr_t pc)
{
	(void)kind, (void)pc;
	if (!may_read())
		return (struct hashed_frames){ 0 };
	const uint64_t seed = first_seed();
	uint64_t hash = seed;
	const void *context = *top_context, *callee = NULL;
	for (int left = MAX_CONTEXTS; context && left; left--, context = next_context(context)) {
		if (!next_context(context) && r_script_top_line())
			hash = top_level_key(position_of(context, callee), hash);
		if (!is_function(context))
			continue;
		hash = key_of(frame_of(context, callee), hash);
		callee = context;
	}
	return (struct hashed_frames){ hash == seed ? 0 : hash };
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
	const void *context = may_read() ? *top_context : NULL, *callee = NULL;
	for (int left = MAX_CONTEXTS; context && left; left--, context = next_context(context)) {
		if (!next_context(context) && r_script_top_line()) {
			struct r_position position = position_of(context, callee);
			script_walk_add(walk, top_level_key(position, seed),
					anchor_of(&walk->thread->stack, r_script_anchor()), r_name_top_level,
					&position);
		}
		if (!is_function(context))
			continue;
		struct r_frame frame = frame_of(context, callee);
		if (!script_walk_add(walk, key_of(frame, seed), anchor_of(&walk->thread->stack, context),
				     r_name_frame, &frame))
			break;
		callee = context;
	}
}

static bool start(struct link_map *object)
{
	context_source = 0;
	for (size_t i = LENGTH(layouts); i--;) {
		if (!object_find(object, layouts[i].symbol).object)
			continue;
		context_source = layouts[i].context_source;
		has_code_offset = layouts[i].has_code_offset;
	}
	in_byte_code = runtime_symbol(object, "R_InBCInterpreter");
	base_namespace = runtime_symbol(object, "R_BaseNamespace");
	global_environment = runtime_symbol(object, "R_GlobalEnv");
	begin_context = runtime_symbol(object, "Rf_begincontext");
	r_script_find_symbols(object);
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
