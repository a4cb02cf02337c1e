/// --track stack: keeps each thread's deepest stack, with the size of each frame, and how much of its stack
/// it used.
#include "collect/core/feature.h"
#include "collect/intake/reader.h"
#include "wire/layout_records.h"

enum {
	MAX_DEPTH = 1 << 16
};

struct deep_step {
	uint32_t frame, bytes;
};

struct deep_path {
	ARRAY(struct deep_step) steps; ///< Outermost first.
};

/// A thread's row holds one more than its index here, so it survives the renumbering of threads.
struct deep_stacks {
	ARRAY(struct deep_path) paths;
};

static void deep_stacks_free(void *state)
{
	struct deep_stacks *stacks = state;
	ARRAY_EACH(path, &stacks->paths)
		array_free(&path->steps);
	array_free(&stacks->paths);
}

/// Forgets the paths of threads that have been merged.
static void compact(struct deep_stacks *stacks, struct profile *profile)
{
	struct deep_stacks old = *stacks;
	*stacks = (struct deep_stacks){ 0 };
	ROWS_EACH(thread, &profile->threads) {
		if (!thread->deep_path)
			continue;
		struct deep_path *path = &old.paths.items[thread->deep_path - 1];
		thread->deep_path = (uint32_t)array_add(&stacks->paths, *path) + 1;
		*path = (struct deep_path){ 0 };
	}
	deep_stacks_free(&old);
}

static void read_deep_stack(const struct incoming_record *in)
{
	const struct deep_stack_record *record = in->body;
	const struct reader *reader = in->reader;
	struct deep_stacks *stacks = in->state;
	struct profile *profile = in->intake->accounts->profile;
	struct thread *thread = &profile->threads.items[reader->actor.thread];
	if (!reader->actor.thread)
		return;
	if (stacks->paths.count > 2 * profile->threads.count)
		compact(stacks, profile);
	if (!thread->deep_path)
		thread->deep_path = (uint32_t)array_add(&stacks->paths, { 0 }) + 1;
	struct deep_path *path = &stacks->paths.items[thread->deep_path - 1];
	if (record->kept_depth > LESSER(path->steps.count, MAX_DEPTH))
		return;
	path->steps.count = record->kept_depth;
	for (size_t i = 0; i < (in->bytes - sizeof *record) / sizeof *record->frames; i++)
		array_add(&path->steps, { code_map_frame(in->intake->code_map, &reader->image->code,
							 record->frames[i].word),
					  (uint32_t)LESSER(record->frames[i].bytes, UINT32_MAX) });
	thread->stack_seen_bytes = record->used_bytes;
	thread->stack_instrumented |= record->is_instrumented != 0;
}

static void read_stack_use(const struct incoming_record *in)
{
	const struct stack_use_record *record = in->body;
	uint32_t row = map_get(&in->image->thread_rows, record->handle);
	struct thread *thread = &in->intake->accounts->profile->threads.items[row];
	if (!row)
		return;
	thread->stack_limit_bytes = record->limit_bytes;
	raise_to(&thread->stack_seen_bytes, record->used_bytes);
	raise_to(&thread->stack_touched_bytes, record->touched_bytes);
	raise_to(&thread->stack_resident_bytes, record->resident_bytes);
}

static void save(void *state, struct profile *profile)
{
	const struct deep_stacks *stacks = state;
	ROWS_EACH(thread, &profile->threads) {
		if (!thread->deep_path)
			continue;
		SCOPED(map) struct map rows = { 0 };
		ARRAY_EACH(step, &stacks->paths.items[thread->deep_path - 1].steps) {
			if (step->frame == FRAME_OF_AGENT)
				continue;
			if (!map_get(&rows, step->frame))
				map_put(&rows, step->frame,
					(uint32_t)array_add(&profile->deep_frames,
							    { (uint32_t)(thread - profile->threads.items),
							      step->frame }) +
						1);
			struct deep_frame *sum = &profile->deep_frames.items[map_get(&rows, step->frame) - 1];
			sum->count++;
			sum->bytes += step->bytes;
		}
	}
}

static const struct record_handler records[] = {
	{ RECORD_DEEP_STACK, read_deep_stack, sizeof(struct deep_stack_record) },
	{ RECORD_STACK_USE, read_stack_use, sizeof(struct stack_use_record) },
	{ 0 },
};

const struct feature deep_stacks_feature = {
	.state_bytes = sizeof(struct deep_stacks),
	.records = records,
	.save = save,
	.free = deep_stacks_free,
};
