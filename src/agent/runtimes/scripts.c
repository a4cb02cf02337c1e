/// Merges the frames of interpreted languages, such as Python, into the native call stack.
#include "agent/runtimes/scripts.h"

#include "agent/core/upcalls.h"
#include "agent/core/writer.h"
#include "agent/runtimes/script_state.h"
#include "agent/runtimes/short_stacks.h"
#include "wire/trackers.h"

#include <string.h>

void scripts_forget(struct scripts *scripts)
{
	if (scripts->knows_frames)
		memset(scripts->known, 0, sizeof scripts->known);
	scripts->knows_frames = scripts->has_noted_short_stacks = false;
	scripts->import_script_hash = 0;
	scripts->import = (struct import_state){ 0 };
	scripts->sent_depth = 0;

	const struct runtime *sole = script_runtimes[0];
	for (size_t i = 1; i < SCRIPT_RUNTIME_COUNT; i++)
		sole = script_runtimes[i] ? NULL : sole;
	scripts->sole_runtime = sole;
	scripts->short_runtime = sole && sole->find_import ? sole : NULL;
}

void script_name_add(struct script_name *name, const char *text, size_t max_bytes)
{
	size_t room = (size_t)(name->end - name->at);
	name->at = mempcpy(name->at, text, strnlen(text, max_bytes < room ? max_bytes : room));
}

void script_name_add_character(struct script_name *name, uint32_t character)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	if (name->end - name->at <= more)
		return;
	*name->at++ = (char)(character ? leads[more] | character >> 6 * more : '?');
	while (more--)
		*name->at++ = (char)(0x80 | (character >> 6 * more & 0x3f));
}

void script_name_start_file(struct script_name *name)
{
	*name->at++ = '\0';
	name->end = name->at + SCRIPT_FILE_MAX_BYTES;
}

/// Returns the frame's word, or 0.
static COLD uint64_t send_frame(const struct script_walk *walk, script_namer *namer, const void *frame)
{
	const size_t max_bytes = SCRIPT_NAME_MAX_BYTES + SCRIPT_FILE_MAX_BYTES + 2 * sizeof(uint64_t);
	struct script_frame_record *record = writer_begin(walk->thread, sizeof *record + max_bytes);
	struct script_name name = { record->text, record->text + SCRIPT_NAME_MAX_BYTES };
	if (!namer(frame, &name))
		return 0;

	memset(name.at, 0, sizeof(uint64_t));
	uint64_t hash = stack_hash_step(walk->runtime->part, (uint64_t)name.line << 32);
	for (const char *at = record->text; at < name.at; at += sizeof(uint64_t))
		hash = stack_hash_step(hash, FIELD_AT(uint64_t, at, 0));
	hash |= FRAME_WORD_SCRIPT;
	*record = (struct script_frame_record){ hash, name.line, walk->runtime->part };
	writer_end(walk->thread, RECORD_SCRIPT_FRAME, (size_t)(name.at - (char *)record));
	return hash;
}

bool script_walk_add(struct script_walk *walk, uint64_t key, uintptr_t anchor, script_namer *namer,
		     const void *frame)
{
	if (walk->count == SCRIPT_MAX_DEPTH) {
		walk->is_truncated = true;
		return false;
	}
	struct scripts *scripts = walk->thread->scripts;
	struct known_frame *known = &scripts->known[key % KNOWN_FRAME_COUNT];
	if (known->key != key) {
		*known = (struct known_frame){ key, send_frame(walk, namer, frame) };
		scripts->knows_frames = true;
	}
	walk->frames[walk->count++] = (struct script_frame){ known->word, anchor };
	return true;
}

/// Writes a stack over the previous one, outermost first, and notes where they part.
struct stack_builder {
	uint64_t *words;
	uint32_t depth, kept_depth;
};

static INLINE void push_word(struct stack_builder *builder, uint64_t word)
{
	if (builder->depth < builder->kept_depth && builder->words[builder->depth] != word)
		builder->kept_depth = builder->depth;
	builder->words[builder->depth] = word;
	builder->depth += builder->depth < MAX_MIXED_DEPTH - 1;
}

/// The walks that had any frames.
struct open_walks {
	struct script_walk *items[SCRIPT_RUNTIME_COUNT];
	size_t count;
};

/// The walk whose next frame lies furthest out, or NULL if all are spent.
static INLINE struct script_walk *outermost(const struct open_walks *walks, uintptr_t *anchor)
{
	struct script_walk *best = NULL;
	*anchor = 0;
	for (size_t i = 0; i < walks->count; i++) {
		struct script_walk *walk = walks->items[i];
		if (walk->count && walk->frames[walk->count - 1].anchor >= *anchor) {
			best = walk;
			*anchor = walk->frames[walk->count - 1].anchor;
		}
	}
	return best;
}

/// Pushes the walk's next frame, and those after it that have the same anchor.
static INLINE void push_script_frames(struct stack_builder *builder, struct script_walk *walk)
{
	uint32_t count = walk->count;
	const uintptr_t anchor = walk->frames[count - 1].anchor;
	do {
		if (walk->frames[--count].word)
			push_word(builder, walk->frames[count].word);
	} while (count && walk->frames[count - 1].anchor == anchor);
	walk->count = count;
}

/// Pushes nothing if the thread has stopped waiting since its hash was taken.
static void push_waiting_frames(struct stack_builder *builder, uint64_t hash, uint64_t *words)
{
	const struct waiting_stack *waiter = waiting_only();
	uint32_t count = waiter && waiter->hash == hash ? waiter->count : 0;
	for (uint32_t i = 0; i < count; i++)
		words[i] = waiter->words[i];
	count = count && waiter->hash == hash ? count : 0;
	for (uint32_t i = 0; i < count; i++)
		push_word(builder, words[i]);
}

/// Returns how many outer frames are as before.
static uint32_t interleave(struct scripts *scripts, const struct stack *stack, bool is_truncated,
			   struct code_range hidden, bool ends_in_script)
{
	struct stack_builder builder = { scripts->sent, 0, scripts->sent_depth };
	const struct stack_frame *native = stack->frames + 1, *end = native + stack->depth;
	if (is_truncated && native->pc != STACK_TRUNCATED)
		push_word(&builder, FRAME_WORD_TRUNCATED);

	if (scripts->waiter_hash)
		push_waiting_frames(&builder, scripts->waiter_hash, scripts->waiter_words);
	struct open_walks walks = { 0 };
	for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++)
		if (scripts->walks[i].count)
			walks.items[walks.count++] = &scripts->walks[i];
	uintptr_t anchor;
	struct script_walk *walk = outermost(&walks, &anchor);
	for (; native < end && (walk || !ends_in_script); native++) {
		if (!code_range_has(hidden, native->pc))
			push_word(&builder, native->pc);
		uintptr_t floor = native + 1 < end ? native->sp : 0;
		for (; walk && anchor >= floor && native->sp; walk = outermost(&walks, &anchor))
			push_script_frames(&builder, walk);
	}
	scripts->sent_depth = builder.depth;
	return builder.kept_depth < builder.depth ? builder.kept_depth : builder.depth;
}

void scripts_list(struct thread *self, struct script_walk *walk, const struct runtime *runtime,
		  union site_kind kind, const void *import)
{
	walk->count = 0;
	walk->is_truncated = false;
	if (!runtime)
		return;
	walk->runtime = runtime;
	walk->thread = self;
	walk->kind = kind;
	walk->import = import;
	runtime->list_frames(walk);
}

void scripts_send(struct thread *self, union site_kind kind, uint32_t slot, struct code_range hidden,
		  bool ends_in_script)
{
	struct scripts *scripts = self->scripts;
	bool is_truncated = false;
	for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++)
		is_truncated |= scripts->walks[i].is_truncated;
	uint32_t kept_depth = interleave(scripts, &self->stack, is_truncated, hidden, ends_in_script);
	site_send_words(self, kind, slot, scripts->sent, kept_depth, scripts->sent_depth);
}

static NOINLINE void send_site(struct thread *self, union site_kind kind, uint32_t slot)
{
	struct scripts *scripts = self->scripts;
	for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++)
		scripts_list(self, &scripts->walks[i],
			     scripts->with_frames >> i & 1 ? script_runtimes[i] : NULL, kind, NULL);
	scripts_send(self, kind, slot, (struct code_range){ 0 }, false);
}

static COLD bool prepare(struct thread *self)
{
	if (!self->scripts)
		self->scripts = nolibc_map(sizeof *self->scripts);
	thread_forget_stacks(self);
	if (!self->scripts) // With the same version as the agent's, the thread takes the native path.
		self->code_version = agent.code_version;
	return self->scripts;
}

static INLINE bool is_prepared(const struct thread *self)
{
	uint32_t version = atomic_load_explicit(&agent.code_version, memory_order_relaxed);
	return (self->code_version ^ version) == CODE_HAS_SCRIPTS && self->scripts;
}

static INLINE bool is_ready(struct thread *self)
{
	return likely(is_prepared(self)) || prepare(self);
}

/// Sets `frames` and `with_frames`, and returns the hash.
static uint64_t hash_scripts(struct scripts *scripts, union site_kind kind, uintptr_t pc)
{
	scripts->frames = (struct hashed_frames){ 0 };
	scripts->with_frames = 0;
	for (size_t i = 0; i < SCRIPT_RUNTIME_COUNT; i++) {
		const struct runtime *runtime =
			atomic_load_explicit(&script_runtimes[i], memory_order_acquire);
		struct hashed_frames found =
			runtime ? runtime->hash_frames(kind, pc) : (struct hashed_frames){ 0 };
		scripts->frames.hash += found.hash;
		scripts->frames.root = found.root ? found.root : scripts->frames.root;
		scripts->with_frames |= (unsigned)(found.hash != 0) << i;
	}
	return scripts->frames.hash;
}

/// While some thread waits: the hash that stands for this thread's script frames, which are `own_hash`.
static NOINLINE uint64_t hash_with_waiter(struct scripts *scripts, uint64_t own_hash)
{
	// A thread whose frames have changed has gone back to its script by a way that is not hooked.
	if (waiting_own() && waiting_own()->hash != own_hash)
		waiting_end();
	const struct waiting_stack *waiter = own_hash ? NULL : waiting_only();
	scripts->waiter_hash = waiter ? waiter->hash : 0;
	return own_hash + scripts->waiter_hash;
}

static bool name_worker_frame(const void *frame, struct script_name *name)
{
	(void)frame;
	script_name_add(name, "[worker thread]", SIZE_MAX);
	script_name_start_file(name);
	return true;
}

void scripts_begin_wait(struct thread *self, const struct runtime *runtime, union site_kind kind)
{
	uint64_t hash = is_ready(self) ? hash_scripts(self->scripts, kind, 0) : 0;
	struct waiting_stack *waiter = hash ? waiting_claim() : NULL;
	if (!waiter)
		return;
	if (waiter->hash != hash) {
		struct script_walk *walk = self->scripts->walks;
		walk->thread = self;
		walk->runtime = runtime;
		walk->kind = kind;
		walk->count = 0;
		walk->is_truncated = false;
		walk->import = NULL;
		script_walk_add(walk, runtime->part, 0, name_worker_frame, NULL);
		runtime->list_frames(walk);
		uint32_t count = 0;
		waiter->hash = 0;
		if (walk->count >= WAITING_MAX_FRAMES) {
			walk->count = WAITING_MAX_FRAMES - 1;
			waiter->words[count++] = FRAME_WORD_TRUNCATED;
		}
		while (walk->count)
			if (walk->frames[--walk->count].word)
				waiter->words[count++] = walk->frames[walk->count].word;
		waiter->count = count;
		waiter->hash = hash;
	}
	waiting_begin();
}

void scripts_send_stack(struct thread *self, struct caller caller)
{
	if (!is_ready(self)) {
		site_send_stack(self, caller);
		return;
	}
	hash_with_waiter(self->scripts, hash_scripts(self->scripts, (union site_kind){ 0 }, caller.pc));
	stack_walk(&self->stack, caller.pc, caller.sp, caller.fp);
	send_site(self, (union site_kind){ 0 }, SITE_SLOT_NONE);
}

static NOINLINE uint32_t walk_whole(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
				    uintptr_t fp)
{
	uint64_t native_hash = stack_walk(&self->stack, pc, sp, fp),
		 hash = native_hash + self->scripts->frames.hash + kind.bits;
	uint32_t slot = hash % SITE_SLOT_COUNT;
	bool is_known = site_is_known(self, hash);
	if (!is_known) {
		self->site_hashes[slot] = hash;
		if (unlikely(agent.settings.trackers & TRACKER_BIT(stack)))
			stack_tracker_consider(self);
		send_site(self, kind, slot);
		short_stacks_count_site();
	}
	scripts_update_predictor(self, false, native_hash, is_known);
	return slot;
}

static INLINE uint32_t find_site(struct thread *self, union site_kind kind, struct caller caller,
				 struct hashed_frames frames, bool is_short)
{
	const struct prediction *prediction =
		predictor_lookup(&self->predictor, caller, scripts_stack_form(frames.root, is_short));
	if (likely(prediction && site_is_known(self, prediction->hash + frames.hash + kind.bits))) {
		if (!is_short)
			unwind_check_prediction(self, caller, prediction->hash);
		return (prediction->hash + frames.hash + kind.bits) % SITE_SLOT_COUNT;
	}
	self->scripts->frames = frames;
	return (is_short ? short_stacks_walk : walk_whole)(self, kind, caller.pc, caller.sp, caller.fp);
}

static INLINE bool may_be_short(const struct scripts *scripts, size_t size)
{
	return atomic_load_explicit(&short_stacks_are_on, memory_order_relaxed) &&
	       size <= SHORT_STACK_MAX_BYTES && scripts->short_runtime;
}

static INLINE bool has_waiters(const struct scripts *scripts)
{
	return atomic_load_explicit(&waiting_threads, memory_order_relaxed) | scripts->waiter_hash;
}

/// Deals with several runtimes, with threads that wait for others, and with imports.
static NOINLINE uint32_t site_generally(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp,
					uintptr_t fp, size_t size)
{
	if (!is_ready(self))
		return site_walk(self, kind, pc, sp, fp);
	struct scripts *scripts = self->scripts;
	bool is_short = may_be_short(scripts, size) && !(has_waiters(scripts) && waiting_own());
	if (is_short && scripts->import.frame) {
		uint32_t slot = short_stacks_import_site(self, kind, pc, sp, fp);
		if (slot != SITE_SLOT_NONE)
			return slot;
	}
	is_short &= hash_scripts(scripts, kind, pc) != 0;
	if (has_waiters(scripts))
		scripts->frames.hash = hash_with_waiter(scripts, scripts->frames.hash);
	return find_site(self, kind, (struct caller){ pc, sp, fp }, scripts->frames, is_short);
}

uint32_t scripts_site(struct thread *self, union site_kind kind, uintptr_t pc, uintptr_t sp, uintptr_t fp,
		      size_t size)
{
	struct scripts *scripts = self->scripts;
	if (unlikely(!is_prepared(self) || !scripts->sole_runtime || scripts->import.frame ||
		     has_waiters(scripts)))
		return site_generally(self, kind, pc, sp, fp, size);
	struct hashed_frames frames = scripts->sole_runtime->hash_frames(kind, pc);
	scripts->with_frames = frames.hash != 0;
	return find_site(self, kind, (struct caller){ pc, sp, fp }, frames,
			 frames.hash && may_be_short(scripts, size));
}
