#include "agent/sites.h"

#include "agent/writer.h"

_Static_assert((int)STACK_TRUNCATED == FRAME_WORD_TRUNCATED, "frames are sent as they are");
_Static_assert(STACK_MAX_DEPTH <= UINT16_MAX, "kept_depth has 16 bits");

void site_send(struct thread *self, union site_kind kind, uint32_t slot)
{
	struct stack *stack = &self->stack;
	do {
		uint32_t kept = stack->unchanged_depth, count = stack->depth - kept;
		bool is_last = count <= SITE_RECORD_MAX_FRAMES;
		count = is_last ? count : SITE_RECORD_MAX_FRAMES;
		size_t bytes = sizeof(struct site_record) + count * sizeof(uint64_t);

		struct site_record *record = writer_begin(self, bytes);
		*record = (struct site_record){ (uint16_t)(is_last ? slot : SITE_SLOT_NONE), (uint16_t)kept,
						kind.entry, kind.resource };
		const struct stack_frame *frames = stack->frames + kept + 1;
		for (uint32_t i = 0; i < count; i++)
			record->frames[i] = frames[i].pc;
		writer_end(self, RECORD_SITE, bytes);
		stack->unchanged_depth = kept + count;
	} while (stack->unchanged_depth < stack->depth);
}
