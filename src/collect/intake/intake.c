/// Hands the records of the agents' rings to their handlers and to the accounts.
#include "collect/intake/intake.h"

#include "account/stack_limit.h"
#include "base/memory.h"
#include "base/units.h"
#include "collect/intake/parallel_reader.h"
#include "collect/intake/reader.h"

#include <string.h>
#include <sys/mman.h>

void intake_start(struct intake *intake, uint32_t thread_count)
{
	static const char *const entry_names[] = {
#define X(name, text) text,
		ENTRY_POINTS(X)
#undef X
	};
	for (size_t i = 0; i < ENTRY_COUNT; i++)
		intake->entry_names[i] = profile_intern(intake->accounts->profile, entry_names[i]);
	intake->rings = NEW_ARRAY(struct ring *, RING_COUNT);
	batch_init(&intake->batch, intake->accounts);
	intake->parallel = parallel_reader_new(intake, thread_count);
}

void intake_free(struct intake *intake)
{
	parallel_reader_free(intake->parallel);
	ARRAY_EACH(reader, &intake->readers)
		reader_free(intake, *reader, false);
	for (uint32_t i = 0; intake->rings && i < RING_COUNT; i++)
		if (intake->rings[i])
			munmap(intake->rings[i], ring_bytes(i));
	free(intake->rings);
	array_free(&intake->readers);
	array_free(&intake->queue);
	map_free(&intake->context_index);
}

void intake_add_handlers(struct intake *intake, const struct record_handler *handlers, void *state)
{
	for (; handlers && handlers->read; handlers++) {
		intake->handlers[handlers->type].handler = handlers;
		intake->handlers[handlers->type].state = state;
	}
}

bool intake_dispatch(struct intake *intake, struct reader *reader, unsigned type, const void *body,
		     size_t bytes)
{
	if (type < RECORD_FIRST_LONG || type >= RECORD_TYPE_COUNT)
		return false;
	const struct record_handler *handler = intake->handlers[type].handler;
	if (!handler || bytes < handler->min_bytes)
		return !handler;
	uint64_t copy[RECORD_MAX_BODY_BYTES / sizeof(uint64_t) + 1];
	*(char *)mempcpy(copy, body, bytes) = '\0';
	handler->read(&(struct incoming_record){ intake, reader, reader->image, intake->handlers[type].state,
						 copy, bytes });
	intake->accounts->log_text = NULL; // It may point into the copy.
	intake->accounts->log_node = 0;
	return true;
}

void intake_answer(const struct intake *intake, struct waiting_thread thread, uint32_t ticket)
{
	ARRAY_EACH(reader, &intake->readers)
		if ((*reader)->ring == thread.ring && (*reader)->image->number == thread.image)
			ring_answer(thread.ring, ticket);
}

void intake_cut_short(struct intake *intake, const char *kind, uint32_t process, const char *reason)
{
	if (!intake->cut_short)
		profile_note(intake->accounts->profile, kind, process,
			     "The recording ended at %s, because %s.",
			     format_duration(intake->accounts->clock.now_us * NS_PER_US).text, reason);
	intake->cut_short = true;
	intake->control->abandoned = true;
}

void intake_found_corruption(struct intake *intake, const struct live_process *process)
{
	intake_cut_short(
		intake, "corrupt", process ? process->account.row : 0,
		"the program overwrote the memory that it shares with heaptally, as a wild pointer would");
}

bool intake_merge_stacks(struct intake *intake)
{
	batch_enter(&intake->batch);
	if (stack_limit_enforce(intake->accounts, code_map_special_frame(intake->code_map, FRAME_MERGED)))
		return true;
	intake_cut_short(intake, "budget", 0,
			 "--max-stacks is too small for the stacks that the threads were in");
	return false;
}
