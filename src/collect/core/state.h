/// The parts of the collector that all its features work with. What a feature keeps for itself is not here.
///
/// Unless a field says otherwise, it belongs to the main thread, which reads the rings. That thread never
/// waits for /proc or the disk: it posts such work to a worker, and the worker posts the result back.
#pragma once

#include "collect/core/acceptor.h"
#include "collect/core/feature.h"
#include "collect/intake/reader.h"

struct collector {
	// Fixed once the features have started; any thread may read these.
	const struct collector_options *options;
	struct control *control;
	struct wire_settings settings;
	struct worker *io_worker; ///< For quick reads of /proc and the file system.
	struct worker *writer_thread; ///< For names and checkpoints, which may take seconds.
	struct job_queue inbox;
	ARRAY(struct started_feature)
	features; ///< Those that this recording uses, in the order of their table.

	struct accounts *accounts;
	struct profile *profile; ///< The accounts' own.
	struct process_tree tree;
	struct code_map code_map;
	struct intake intake;
	bool was_paused; ///< At any time, so there are blocks that were not recorded.

	// For collector.c alone.
	struct acceptor *acceptor;
	struct rank_server *rank_server; ///< NULL unless ranks share this collector.
	struct owner owner;
	uint64_t next_write_us;
	/// The ring of a process that waits for the profile before it ends, and what to answer it.
	struct ring *waiting_ring;
	uint32_t waiting_ticket;
};

/// Has the main thread run the job between two rounds. Any thread may call it.
void collector_post(struct collector *collector, job_function *run, void *argument);
/// The recording so far, as a profile without names that the caller owns. Nothing can follow one that
/// `is_final`.
struct profile *collector_profile(struct collector *collector, bool is_final);
