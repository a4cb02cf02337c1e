#include "collect/resources/deep_stacks.h"

#include "collect/intake/reader.h"

enum {
	MAX_DEPTH = 1 << 16
};

void deep_stacks_free(struct deep_stacks *stacks)
{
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

void deep_stacks_read(struct collector *collector, struct reader *reader,
		      const struct deep_stack_record *record, size_t bytes)
{
	struct deep_stacks *stacks = &collector->deep_stacks;
	struct thread *thread = &collector->profile->threads.items[reader->actor.thread];
	if (!reader->actor.thread)
		return;
	if (stacks->paths.count > 2 * collector->profile->threads.count)
		compact(stacks, collector->profile);
	if (!thread->deep_path)
		thread->deep_path = (uint32_t)array_add(&stacks->paths, { 0 }) + 1;
	struct deep_path *path = &stacks->paths.items[thread->deep_path - 1];
	if (record->kept_depth > LESSER(path->steps.count, MAX_DEPTH))
		return;
	path->steps.count = record->kept_depth;
	for (size_t i = 0; i < (bytes - sizeof *record) / sizeof *record->frames; i++)
		array_add(&path->steps, { code_map_frame(collector, reader->image, record->frames[i].word),
					  (uint32_t)LESSER(record->frames[i].bytes, UINT32_MAX) });
	thread->stack_seen_bytes = record->used_bytes;
	thread->stack_instrumented |= record->is_instrumented != 0;
}

void deep_stacks_read_use(struct collector *collector, const struct reader *reader,
			  const struct stack_use_record *record)
{
	uint32_t row = map_get(&reader->image->thread_rows, record->handle);
	struct thread *thread = &collector->profile->threads.items[row];
	if (!row)
		return;
	thread->stack_limit_bytes = record->limit_bytes;
	raise_to(&thread->stack_seen_bytes, record->used_bytes);
	raise_to(&thread->stack_touched_bytes, record->touched_bytes);
	raise_to(&thread->stack_resident_bytes, record->resident_bytes);
}

void deep_stacks_draw(const struct deep_stacks *stacks, struct profile *profile)
{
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
