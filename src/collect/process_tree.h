/// The process tree as the collector knows it: who is alive, and which address spaces they have.
#pragma once

#include "account/address_space.h"
#include "collect/code/jit_code.h"
#include "collect/resident/notes.h"
#include "wire/program.h"
#include "wire/record.h"

struct collector;

/// A process, from when it is first heard of until it has died and its rings are empty.
struct live_process {
	struct process_account account;
	int32_t pid; ///< 0 if unknown; its death then goes unnoticed.
	int pidfd; ///< -1 where the kernel has none.
	bool dead;
	uint32_t reader_count;
	struct image *image; ///< The one that is running, or NULL if no agent is.
	/// The program that it is about to run, until that one's agent reports.
	text_id exec_path;
	enum verdict exec_verdict;
	bool exec_pending;
	uint64_t exec_since_us; ///< When a census first found it so.
};

/// A module's place in one address space.
struct placement {
	uint64_t start, end, bias;
	uint32_t module;
	bool is_agent;
	uint64_t data_start; ///< Of its writable segments, once the survey of globals knows.
};

/// An address space: a process between one fork or exec and the next exec or its end.
struct image {
	struct live_process *process;
	struct address_space *space;
	bool ended; ///< Another image has replaced it, or the process is dead.
	uint64_t scanned_time; ///< Of its last scan for leaks; UINT64_MAX for the one at its end.
	uint32_t number;
	uint32_t context; ///< The one that the whole process is inside.
	ARRAY(struct placement) placements;
	struct map frames; ///< From a word of a stack to its frame.
	struct jit_code jit;
	struct map pool_numbers; ///< From the start of one of `resident.pools` to its index plus 1.
	struct map thread_rows; ///< From a pthread_t.
	struct resident_notes resident;
};

/// The parent's tables as of a fork, until the child claims them.
struct fork_snapshot {
	uint32_t parent_image, fork_number, parent_row;
	uint64_t made_us;
	struct address_space *space;
};

struct process_tree {
	ARRAY(struct live_process *) processes;
	ARRAY(struct image *) images;
	ARRAY(struct fork_snapshot) fork_snapshots;
	struct map row_by_pid; ///< The latest process that had the id, living or not.
	int epoll_fd;
	uint64_t last_poll_us, last_event_us;
};

void process_tree_init(struct process_tree *tree);
void process_tree_free(struct process_tree *tree, struct accounts *accounts);

/// Finds the living process with that id, or adds it. A `pid` of 0 always adds one.
struct live_process *process_tree_process(struct collector *collector, int32_t pid);
/// The image of a ring that has just been opened. Its RECORD_START may still be to come.
struct image *process_tree_image(struct collector *collector, uint32_t number, int32_t pid);
/// After threads and processes were merged.
void process_tree_renumber(struct collector *collector, const struct renumbering *numbers);

/// Sets `dead` on the members that have died. True if there were any.
bool process_tree_poll_exits(struct collector *collector);
/// For a dead member whose rings are all read, and for everyone when the recording ends.
void process_tree_remove(struct collector *collector, struct live_process *process);
/// Whether any process is alive, or may be about to report.
bool process_tree_is_alive(const struct collector *collector);

void process_tree_image_started(struct collector *collector, struct image *image,
				const struct start_record *record, const char *executable);
void process_tree_forking(struct collector *collector, struct image *image, uint32_t fork_number);
/// `process` is about to run the program at `path`, or has just been spawned with it.
void process_tree_expect_exec(struct collector *collector, struct live_process *process, enum verdict verdict,
			      const char *path);
void process_tree_set_parent(struct collector *collector, struct live_process *child, uint32_t parent_row);
