/// The collector's insides, for the files of this room. Unless a field says otherwise, it belongs to
/// the thread that drains the rings. That thread never waits for /proc or the disk: it posts such
/// work to a worker, and the worker posts the result back.
#pragma once

#include "account/batch.h"
#include "base/worker.h"
#include "collect/code/code_map.h"
#include "collect/collector.h"
#include "collect/publisher.h"
#include "collect/resources/deep_stacks.h"
#include "collect/resources/resources.h"
#include "collect/steering/log_writer.h"
#include "collect/steering/moments.h"
#include "collect/steering/requests.h"
#include "wire/shared.h"

struct reader;

enum owner_state {
	OWNER_NONE,
	OWNER_WAITING,
	OWNER_DONE
};

struct collector {
	// Fixed from the start; any thread may read these.
	const struct collector_options *options;
	const struct endpoint *endpoint;
	struct control *control;
	struct wire_settings settings;
	uint64_t started_ns;
	struct worker *io_worker; ///< For quick looks at /proc and the file system.
	struct worker *writer_thread; ///< For names and checkpoints, which may take seconds.
	struct job_queue inbox;

	struct acceptor *acceptor;
	struct rank_server *rank_server; ///< NULL unless ranks share this collector.
	struct watch *watch;
	struct patch_desk *patch_desk;
	_Atomic enum owner_state owner; ///< The door stores it after `last_message`.
	struct owner_message last_message;

	/// Holds the strings, the run and the small tables. The books hold the rest until a profile is drawn
	/// up.
	struct profile *profile;
	struct accounts *accounts;
	struct process_tree tree;
	struct code_map code_map;
	struct leak_checks *leak_checks; ///< NULL until the first scan.
	text_id entry_names[ENTRY_COUNT];
	struct map context_index; ///< From the hash of a context's parent and name.
	struct moments moments;
	struct triggers triggers;
	struct requests requests;
	struct log_writer *log_writer; ///< NULL unless every event is logged.
	struct resource_types resource_types;
	struct deep_stacks deep_stacks;
	struct tracing *tracing; ///< NULL unless --pages was given; see traced/tracing.h.

	ARRAY(struct reader *) readers;
	ARRAY(struct reader *) queue; ///< Scratch space for merging them.
	struct batch batch; ///< Empty between rounds, and whenever a notice is read.

	struct ring **rings; ///< By index; mapped on first use.
	uint64_t us_per_stamp; ///< With 40 bits after the point.
	uint32_t solo_count;

	uint64_t next_sample_us, next_naming_us, last_checkpoint_us;
	uint64_t next_build_us; ///< No profile is drawn up on request before this.
	size_t named_frame_count;
	struct publisher publisher;
	/// The ring of a process that waits for the profile before it ends, and what to answer it.
	struct ring *waiting_ring;
	uint32_t waiting_ticket;
	bool cut_short;
};

/// Has the draining thread run the job between two rounds. Any thread may call it.
void collector_post(struct collector *collector, job_function *run, void *argument);

/// Ends the recording, and lets the program run on. `reason` follows "because".
void collector_cut_short(struct collector *collector, const char *kind, uint32_t process, const char *reason);
/// The same, because the shared memory holds something that no agent wrote.
void collector_found_corruption(struct collector *collector, const struct live_process *process);

/// For when stack_limit_is_reached(). If merging makes no room, ends the recording and returns false.
bool collector_merge_stacks(struct collector *collector);
/// The recording so far, as a profile without names that the caller owns. Nothing can follow one that
/// `is_final`.
struct profile *collector_profile(struct collector *collector, bool is_final);

/// Valid until the next process is added.
static inline struct process *stored_process(const struct collector *collector,
					     const struct live_process *process)
{
	return &collector->profile->processes.items[process->account.row];
}

static inline uint64_t collector_stamp_us(const struct collector *collector, uint64_t stamp)
{
	return (uint64_t)((__uint128_t)stamp * collector->us_per_stamp >> 40);
}
