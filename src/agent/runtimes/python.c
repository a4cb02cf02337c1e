/// Finds CPython, and follows the frames of the running thread.
#include "agent/runtimes/python.h"

#include "agent/core/writer.h"
#include "agent/runtimes/python_imports.h"
#include "agent/runtimes/python_root.h"
#include "agent/runtimes/waiting.h"

#include <string.h>

enum {
	CODE_EPOCH_BITS = 13,
	READER_STRIPE_BITS = 4,
	/// So many lists of frames are read with a probe before each step, which proves the layout.
	PROBED_WALKS = 8,
	MAX_WAIT_PAUSES = 50000,
	/// An import makes its lock within so many frames of its start, so other stacks need no search beyond
	/// them.
	IMPORT_START_FRAMES = 4,
	MAX_IMPORT_REUSES = 64,
};

struct python python;

static const void *(*thread_state)(void);
static int (*is_finalizing)(void);
static void (*real_code_dealloc)(void *code);
static uintptr_t code_start, code_bytes, loop_start, loop_bytes;
static struct code_range interpreter; ///< Empty if its code lies among that of another program.

/// From the first thread state until finalising. Otherwise the library may be gone, and is not called.
static atomic_bool is_running;
static _Atomic int probed_walks;
static atomic_bool has_reported_jit;

/// By a hash of a code object's address. Odd once such an object is named, and raised when one is freed.
static _Atomic uint32_t code_epochs[1 << CODE_EPOCH_BITS];
/// Rises with any of them. It is part of every hash, so no site outlives a code object of its stack.
static _Atomic uint64_t epoch;

/// The threads that are reading their frames without the GIL. Finalising frees their states under them.
static struct {
	alignas(64) _Atomic uint32_t count;
} readers[1 << READER_STRIPE_BITS];

static INLINE uint64_t top_bits(const void *address, unsigned bits)
{
	return (uintptr_t)address * 0x9e3779b97f4a7c15u >> (64 - bits);
}

static void code_dealloc(void *code)
{
	_Atomic uint32_t *own = &code_epochs[top_bits(code, CODE_EPOCH_BITS)];
	uint32_t seen = *own;
	if (seen & 1 && atomic_compare_exchange_strong(own, &seen, seen + 1))
		epoch++;
	python_code_forget(code);
	real_code_dealloc(code);
}

void python_before_raw_free(void)
{
	if (!is_running || !is_finalizing())
		return;
	is_running = false;
	// A reader that a signal handler has jumped out of never finishes.
	for (size_t i = 0, pauses = 0; i < LENGTH(readers); i++)
		for (; readers[i].count && pauses < MAX_WAIT_PAUSES; pauses++)
			nolibc_sleep();
}

/// Permission to read a thread's frames. It must be given back with reading_end().
struct reading {
	const void *state; ///< NULL if it was refused.
	_Atomic uint32_t *count;
};

static INLINE void reading_end(struct reading reading)
{
	if (reading.count)
		atomic_fetch_sub_explicit(reading.count, 1, memory_order_release);
}

static INLINE bool holds_gil(union site_kind kind)
{
	return kind.bits == ENTRY_PYTHON_OBJECT || kind.bits == ENTRY_PYTHON_MEM;
}

static INLINE struct reading reading_begin(union site_kind kind)
{
	struct reading reading = { thread_state() };
	if (!reading.state || holds_gil(kind))
		return reading;
	reading.count = &readers[top_bits(reading.state, READER_STRIPE_BITS)].count;
	++*reading.count;
	if (!is_running || is_finalizing())
		reading.state = NULL;
	return reading;
}

static INLINE const void *top_frame(const void *state)
{
	const struct python_layout *layout = &python.layout;
	const void *top = FIELD_AT(const void *, state, layout->at.top_frame);
	return top && layout->cframe_previous ? FIELD_AT(const void *, top, layout->cframe_frame) : top;
}

static INLINE const void *previous_frame(const void *frame)
{
	return FIELD_AT(const void *, frame, python.layout.at.previous);
}

static const void *code_of(const void *frame)
{
	return (const void *)(FIELD_AT(uintptr_t, frame, python.layout.at.code) & ~(uintptr_t)3);
}

static bool marks_loop(const void *frame)
{
	return python.layout.at.owner &&
	       FIELD_AT(uint8_t, frame, python.layout.at.owner) >= PYTHON_OWNED_BY_LOOP;
}

static bool is_plausible(const void *state)
{
	const struct python_layout *layout = &python.layout;
	uintptr_t top = FIELD_AT(uintptr_t, state, layout->at.top_frame);
	if (top && layout->cframe_previous && !nolibc_readable(top + layout->cframe_frame))
		return false;
	const void *frame = top_frame(state);
	for (int depth = 0; frame && depth < SCRIPT_MAX_DEPTH; depth++, frame = previous_frame(frame))
		if (!nolibc_readable((uintptr_t)frame) ||
		    !nolibc_readable((uintptr_t)frame + layout->at.position + sizeof(void *)) ||
		    (!marks_loop(frame) && !python_is_code(code_of(frame))))
			return false;
	return true;
}

static COLD bool probe(const void *state)
{
	if (!is_plausible(state)) {
		runtime_give_up(&python_runtime);
		return false;
	}
	if (top_frame(state) && ++probed_walks == 1)
		python_domains_hook(); // Start-up swaps the raw allocator back and forth until now.
	return true;
}

static COLD bool wake(uintptr_t pc)
{
	if (pc - code_start >= code_bytes || is_finalizing() || !thread_state())
		return false;
	python_domains_hook();
	python_code_forget_all();
	probed_walks = 0;
	is_running = true;
	return true;
}

/// The thread's innermost frame, or NULL. `*reading` must be ended either way.
static INLINE const void *begin_hashing(union site_kind kind, uintptr_t pc, struct reading *reading)
{
	*reading = (struct reading){ 0 };
	if (unlikely(!atomic_load_explicit(&is_running, memory_order_acquire)) && !wake(pc))
		return NULL;
	*reading = reading_begin(kind);
	bool is_readable =
		reading->state &&
		(likely(atomic_load_explicit(&probed_walks, memory_order_relaxed) >= PROBED_WALKS) ||
		 probe(reading->state));
	return is_readable ? top_frame(reading->state) : NULL;
}

static INLINE uint64_t first_hash(uint64_t variant)
{
	return stack_hash_step(variant, atomic_load_explicit(&epoch, memory_order_relaxed) << 2);
}

/// What tells a frame's line. From 3.11 the position is an address, which tells the code object too.
static INLINE uint64_t frame_point(const void *frame, struct python_offsets at)
{
	return likely(at.bytecode)
		       ? FIELD_AT(uintptr_t, frame, at.position)
		       : FIELD_AT(uintptr_t, frame, at.code) << 16 ^ FIELD_AT(uint32_t, frame, at.position);
}

/// Adds at most `count` frames, from `frame` outwards.
static INLINE uint64_t hash_outwards(uint64_t hash, const void *frame, int count)
{
	const struct python_offsets at = python.layout.at;
	for (; frame && count; count--, frame = FIELD_AT(const void *, frame, at.previous))
		hash = stack_hash_step(hash, frame_point(frame, at));
	return hash;
}

/// `has_addresses` says that a position is one; see frame_point().
static INLINE struct hashed_frames hash_chain(const void *frame, bool has_addresses)
{
	if (!frame) {
		python_root_note_no_frames();
		return (struct hashed_frames){ 0 };
	}
	struct python_offsets at = python.layout.at;
	at.bytecode = has_addresses;
	const void *const root_frame = atomic_load_explicit(&python_root.frame, memory_order_relaxed);
	struct hashed_frames found = { first_hash(1) };
	int left = SCRIPT_MAX_DEPTH;
	do {
		found.hash = stack_hash_step(found.hash, frame_point(frame, at));
		if (frame == root_frame &&
		    code_of(frame) == atomic_load_explicit(&python_root.code, memory_order_relaxed))
			found.root = &python_root.script;
		frame = FIELD_AT(const void *, frame, at.previous);
	} while (frame && --left);
	return found;
}

static NOINLINE struct hashed_frames hash_frames_carefully(union site_kind kind, uintptr_t pc)
{
	struct reading reading;
	const void *frame = begin_hashing(kind, pc, &reading);
	struct hashed_frames found =
		python.layout.at.bytecode ? hash_chain(frame, true) : hash_chain(frame, false);
	reading_end(reading);
	return found;
}

static struct hashed_frames hash_frames(union site_kind kind, uintptr_t pc)
{
	if (unlikely(!holds_gil(kind) || !atomic_load_explicit(&is_running, memory_order_acquire) ||
		     atomic_load_explicit(&probed_walks, memory_order_relaxed) < PROBED_WALKS ||
		     !python.layout.at.bytecode))
		return hash_frames_carefully(kind, pc);
	const void *state = thread_state();
	return hash_chain(state ? top_frame(state) : NULL, true);
}

/// The stack ends at the outermost frame that begins an import inside which none of the user's code is
/// running.
///
/// Imports nest a hundred frames deep, so the search stops at the innermost one if that is where it was last
/// time. It is then still the same call: a new one would have made an object for its lock, at an earlier
/// point. Only a pause of the recording could hide that, so the whole search is repeated now and then.
static void find_import(union site_kind kind, uintptr_t pc, struct import_state *import)
{
	struct reading reading;
	const void *frame = begin_hashing(kind, pc, &reading);
	const struct python_offsets at = python.layout.at;
	struct import_state found = { 0 };
	int left = SCRIPT_MAX_DEPTH, search_until = import->frame ? 0 : left - IMPORT_START_FRAMES;
	for (; frame; frame = FIELD_AT(const void *, frame, at.previous)) {
		const void *code = (const void *)(FIELD_AT(uintptr_t, frame, at.code) & ~(uintptr_t)3);
		enum code_kind code_kind;
		if (unlikely(!python_code_kind(code, &code_kind)))
			code_kind = marks_loop(frame) ? CODE_INSTALLED : python_code_classify(code);
		uint64_t point = frame_point(frame, at);
		found.hash = stack_hash_step(found.hash, point);
		if (--left > search_until && likely(code_kind == CODE_INSTALLED))
			continue;
		if (code_kind != CODE_IMPORT) {
			found.hash = found.frame ? hash_outwards(found.hash, previous_frame(frame), left) : 0;
			break;
		}
		if (!found.frame && frame == import->inner_frame && point == import->inner_point &&
		    import->reuse_count < MAX_IMPORT_REUSES) {
			found = *import;
			found.reuse_count++;
			break;
		}
		if (!found.frame)
			found.inner_point = point;
		else if (!found.inner_frame && runtime_is_wanted(PYTHON_OBJECT))
			found.inner_frame = found.frame;
		found.frame = frame;
		found.hash = first_hash(2);
		left = SCRIPT_MAX_DEPTH;
		search_until = 0;
	}
	reading_end(reading);
	*import = found;
}

static intptr_t bytecode_offset(const void *frame, const void *code)
{
	const struct python_offsets *at = &python.layout.at;
	if (!at->bytecode)
		return (intptr_t)FIELD_AT(int32_t, frame, at->position) * (python.layout.minor == 10 ? 2 : 1);
	uintptr_t start = (uintptr_t)code + at->bytecode;
	// Without the GIL, threads run copies of the bytecode, which are listed after their number.
	int32_t copy = at->bytecode_copy ? FIELD_AT(int32_t, frame, at->bytecode_copy) : 0;
	const uintptr_t *copies = copy > 0 ? FIELD_AT(const uintptr_t *, code, at->bytecode_copies) : NULL;
	if (copies && (uintptr_t)copy < copies[0])
		start = copies[1 + copy];
	return (intptr_t)(FIELD_AT(uintptr_t, frame, at->position) - start);
}

/// Compiled code does not keep its frame's position current.
static void report_if_compiled(struct thread *thread, const void *code)
{
	if (python.layout.minor >= 13 && !has_reported_jit && code &&
	    FIELD_AT(const void *, code, python.layout.at.type) == python.code_type &&
	    FIELD_AT(const void *, code, python.layout.at.line_table + PYTHON_LINE_TABLE_TO_EXECUTORS) &&
	    !atomic_exchange(&has_reported_jit, true))
		writer_blind_spot(thread, BLIND_PYTHON_JIT, 0);
}

static bool name_import(const void *frame, struct script_name *name)
{
	(void)frame;
	script_name_add(name, "[import]", SIZE_MAX);
	script_name_start_file(name);
	script_name_add(name, PYTHON_IMPORT_FILE, SIZE_MAX);
	return true;
}

static INLINE bool add_frame(struct script_walk *walk, const void *frame, uintptr_t anchor)
{
	if (walk->import) {
		if (frame != walk->import)
			return true;
		walk->import = NULL;
		return script_walk_add(walk, (uintptr_t)name_import, anchor, name_import, NULL);
	}
	const void *code = code_of(frame);
	walk->last_frame = frame;
	report_if_compiled(walk->thread, code);
	_Atomic uint32_t *own = &code_epochs[top_bits(code, CODE_EPOCH_BITS)];
	uint32_t own_epoch = *own;
	if (!(own_epoch & 1))
		own_epoch = atomic_fetch_or(own, 1) | 1;
	struct python_point point = { code, bytecode_offset(frame, code),
				      stack_hash_step((uintptr_t)code, (uint64_t)own_epoch << 40) };
	return script_walk_add(walk, stack_hash_step(point.code_key, (uintptr_t)point.offset), anchor,
			       python_name_point, &point);
}

/// 3.9 and 3.10: each frame has a call of the interpreter's loop to itself.
static void list_by_loops(struct script_walk *walk, const void *state)
{
	const struct stack *stack = &walk->thread->stack;
	uint32_t depth = stack->depth;
	for (const void *frame = top_frame(state); frame; frame = previous_frame(frame)) {
		while (depth && stack->frames[depth].pc - loop_start >= loop_bytes)
			depth--;
		if (!add_frame(walk, frame, depth ? stack->frames[depth--].sp : ANCHOR_UNKNOWN))
			return;
	}
}

/// 3.11: each call of the loop has a record on the C stack, which names its latest frame.
static void list_by_records(struct script_walk *walk, const void *state)
{
	const struct python_layout *layout = &python.layout;
	const void *record = NULL, *outer = FIELD_AT(const void *, state, layout->at.top_frame);
	for (const void *frame = top_frame(state); frame; frame = previous_frame(frame)) {
		while (outer && frame == FIELD_AT(const void *, outer, layout->cframe_frame)) {
			record = outer;
			outer = FIELD_AT(const void *, record, layout->cframe_previous);
		}
		if (!add_frame(walk, frame, (uintptr_t)record))
			return;
	}
}

/// From 3.12: each call of the loop starts with a frame of its own on the C stack.
static void list_by_marks(struct script_walk *walk, const void *state)
{
	uint32_t anchored = 0;
	for (const void *frame = top_frame(state); frame; frame = previous_frame(frame)) {
		if (marks_loop(frame))
			while (anchored < walk->count)
				walk->frames[anchored++].anchor = (uintptr_t)frame;
		else if (!add_frame(walk, frame, ANCHOR_UNKNOWN))
			return;
	}
}

static void list_frames(struct script_walk *walk)
{
	struct reading reading = reading_begin(walk->kind);
	walk->last_frame = NULL;
	if (reading.state && python.layout.at.owner)
		list_by_marks(walk, reading.state);
	else if (reading.state && python.layout.cframe_previous)
		list_by_records(walk, reading.state);
	else if (reading.state)
		list_by_loops(walk, reading.state);
	if (walk->last_frame && !walk->is_truncated)
		python_root_consider(walk, walk->last_frame, code_of(walk->last_frame));
	reading_end(reading);
}

static bool start(struct link_map *object)
{
	if (!python_find_layout(object))
		return false;
	char *code_type = runtime_symbol(object, "PyCode_Type");
	struct definition loop = object_find(object, "_PyEval_EvalFrameDefault");
	thread_state = runtime_symbol(object, "PyGILState_GetThisThreadState");
	is_finalizing =
		runtime_symbol(object, python.layout.minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
	if (!code_type || !loop.object || !thread_state || !is_finalizing)
		return false;
	const char *type_name =
		FIELD_AT(const char *, code_type, python.layout.at.type + PYTHON_TYPE_TO_TYPE_NAME);
	if (!nolibc_readable((uintptr_t)type_name) || strncmp(type_name, "code", sizeof "code") != 0)
		return false;

	python.code_type = code_type;
	loop_start = (uintptr_t)definition_address(loop);
	loop_bytes = loop.symbol->st_size;
	const Elf64_Phdr *segment = object_segment_at(object, loop_start);
	code_start = segment ? object->l_addr + segment->p_vaddr : 0;
	code_bytes = segment ? segment->p_memsz : 0;
	interpreter = (struct code_range){ code_start, python_is_whole_object(object) ? code_bytes : 0 };
	python_root_start(python_is_whole_object(objects_first()));
	is_running = false;
	if (!python_domains_start(object))
		return false;

	void (**dealloc)(void *) = (void *)(code_type + python.layout.at.type + PYTHON_TYPE_TO_DEALLOC);
	python_waits_start(object, (struct code_range){ code_start, code_bytes });
	real_code_dealloc = *dealloc;
	__atomic_store_n(dealloc, code_dealloc, __ATOMIC_RELEASE);
	return true;
}

static void after_fork(void)
{
	memset(readers, 0, sizeof readers);
	waiting_after_fork();
}

const struct runtime python_runtime = {
	.part = RUNTIME_PYTHON,
	.marker = "Py_GetVersion",
	.if_unknown = BLIND_PYTHON,
	.start = start,
	.hash_frames = hash_frames,
	.find_import = find_import,
	.interpreter = &interpreter,
	.list_frames = list_frames,
	.after_fork = after_fork,
};
