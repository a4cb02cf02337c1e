/// Everything that takes records out of the agents' rings and into the accounts. One thread uses it.
#pragma once

#include "account/batch.h"
#include "collect/intake/endpoint.h"
#include "collect/processes/process_tree.h"
#include "wire/shared.h"

struct reader;

/// One of the rare, long records. `body` is a private copy followed by a NUL, so that text at its end is
/// terminated.
struct incoming_record {
	struct intake *intake;
	struct reader *reader;
	struct image *image;
	void *state; ///< As given to intake_add_handlers().
	void *body;
	size_t bytes;
};

/// Reads the records of one type, once all events before them are in the accounts.
struct record_handler {
	enum record_type type;
	void (*read)(const struct incoming_record *in);
	size_t min_bytes; ///< A shorter one is taken for corruption.
};

/// The creator sets the first seven fields, and then calls intake_start().
struct intake {
	const struct endpoint *endpoint;
	struct control *control;
	const struct wire_settings *settings;
	struct accounts *accounts;
	struct process_tree *tree;
	struct code_map *code_map;
	uint64_t started_ns;

	struct {
		const struct record_handler *handler;
		void *state;
	} handlers[RECORD_TYPE_COUNT];
	ARRAY(struct reader *) readers;
	ARRAY(struct reader *) queue; ///< Those that have unread records in this round.
	struct parallel_reader *parallel; ///< If NULL, the ordinary merge reads everything.
	struct ring **rings; ///< By index; mapped on first use.
	struct batch batch; ///< Empty between rounds, and while a handler runs.
	text_id entry_names[ENTRY_COUNT];
	struct map context_index; ///< From the hash of a context's parent and name.
	uint64_t us_per_stamp; ///< With 40 bits after the point.
	uint64_t last_event_count; ///< In the previous round.
	uint32_t sole_writer_count, next_sole_writer; ///< For `sole_writer` in the control page.
	bool cut_short; ///< See intake_cut_short().
};

/// Identifies a thread that waits for an answer, even after its process was killed and its ring given to
/// another.
struct waiting_thread {
	struct ring *ring;
	uint32_t image;
};

/// Once the accounts' observers are set. `thread_count` threads share the work when many rings are busy.
void intake_start(struct intake *intake, uint32_t thread_count);
void intake_free(struct intake *intake);
/// `handlers` ends with a zeroed one, and may be NULL. Long records without a handler are passed over.
void intake_add_handlers(struct intake *intake, const struct record_handler *handlers, void *state);
/// Calls the handler of a long record whose `body` is still in the ring. False if the record is malformed.
bool intake_dispatch(struct intake *intake, struct reader *reader, unsigned type, const void *body,
		     size_t bytes);
/// Gives the thread `ticket`, if it is still there.
void intake_answer(const struct intake *intake, struct waiting_thread thread, uint32_t ticket);

/// For when stack_limit_is_reached(). If merging makes no room, ends the recording and returns false.
bool intake_merge_stacks(struct intake *intake);
/// Ends the recording with a note, and lets the program run on. `reason` follows "because".
void intake_cut_short(struct intake *intake, const char *kind, uint32_t process, const char *reason);
/// The same, because the shared memory holds something that no agent wrote. `process` may be NULL.
void intake_found_corruption(struct intake *intake, const struct live_process *process);

static inline uint64_t intake_stamp_us(const struct intake *intake, uint64_t stamp)
{
	return (uint64_t)((__uint128_t)stamp * intake->us_per_stamp >> 40);
}
