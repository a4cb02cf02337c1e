/// The processes that are being recorded: which are alive, who started whom, and which programs they run.
#pragma once

#include "account/address_space.h"
#include "collect/code/code_map.h"
#include "wire/program.h"
#include "wire/record.h"

enum {
	MAX_FEATURES = 32
};

/// A process, from when it is first heard of until it has died and its rings are empty.
struct live_process {
	struct process_account account;
	int32_t pid; ///< 0 if unknown; its end then goes unnoticed.
	int pidfd; ///< -1 where the kernel has none.
	bool dead; ///< The kernel says that it has ended.
	uint32_t reader_count;
	struct image *image; ///< The one that is running, or NULL if no agent is.
	/// The program that it is about to run, until that one's agent reports.
	text_id exec_path;
	enum preload_status exec_preload_status;
	bool exec_pending;
	uint64_t exec_since_us; ///< When a sample of resident memory first found the exec pending.
};

/// A process image: one process from a fork or exec to its next exec or its end.
struct image {
	struct live_process *process;
	struct address_space *space;
	struct image_code code;
	uint32_t number; ///< By which its rings know it.
	uint32_t lineage; ///< The same for all images that may share pages through fork().
	uint32_t context; ///< The one that the whole process is inside.
	bool ended; ///< Another image has replaced it, or the process is dead.
	/// Some of its blocks may be unrecorded, as when a filter leaves the process out. A forked child
	/// inherits this.
	bool gaps_unknown;
	/// It is the image that was attached to, or was forked from that, so it has older mappings; and,
	/// until a walk of its heap has listed them all, older blocks.
	bool is_older, lacks_older_blocks;
	bool has_write_only; ///< The program has write-only mappings, by which the agent's are otherwise
			     ///< known.
	struct map thread_rows; ///< From a pthread_t.
	void *feature_states[MAX_FEATURES]; ///< For feature_image_state(). Freed with the image.
};

/// The parent's blocks as of a fork, kept until the child's first record.
struct fork_snapshot {
	uint32_t parent_image, fork_number, parent_row;
	uint64_t made_us;
	struct address_space *space;
};

struct recent_exit {
	int32_t pid;
	uint64_t time_us; ///< Real time, whatever the profile's time counts.
};

/// Functions that the tree calls, with `context`. Any may be NULL.
struct process_observer {
	void (*fork)(void *context, struct image *parent, struct image *child);
	void (*exit)(void *context, struct image *image); ///< Just before it is freed.
	void (*killed)(void *context, uint32_t row); ///< The process has ended without announcing it.
	void *context;
};

struct process_tree {
	struct accounts *accounts;
	struct process_observer observer;
	bool is_attached; ///< The first process was running before the recording began.
	bool skips_ranks; ///< The user has chosen some ranks of an MPI job, so the others are not missed.
	/// Our parent adopts all orphans, and has seen its program end. Once we are its only child, all
	/// others have ended.
	bool parent_is_done;
	ARRAY(struct live_process *) processes;
	ARRAY(struct image *) images;
	ARRAY(struct fork_snapshot) fork_snapshots;
	ARRAY(struct recent_exit) recent_exits; ///< Of the last second.
	struct map row_by_pid; ///< The latest process that had the id, living or not.
	int epoll_fd;
	uint64_t last_poll_us, last_event_us;
};

void process_tree_init(struct process_tree *tree, struct accounts *accounts);
void process_tree_free(struct process_tree *tree);

/// Finds the living process with that id, or adds it. A `pid` of 0 always adds one.
struct live_process *process_tree_process(struct process_tree *tree, int32_t pid);
/// The image of a ring that has just been opened. Its RECORD_START may still be to come.
struct image *process_tree_image(struct process_tree *tree, uint32_t number, int32_t pid);
/// After threads and processes were merged.
void process_tree_renumber(struct process_tree *tree, const struct renumbering *numbers);

/// Sets `dead` on the processes that have ended. True if there were any.
bool process_tree_poll_exits(struct process_tree *tree);
/// For a dead process whose rings are all read, and for everyone when the recording ends.
void process_tree_remove(struct process_tree *tree, struct live_process *process);
/// Whether any process is alive, or may be about to report.
bool process_tree_is_alive(const struct process_tree *tree);

/// Enters an image's RECORD_START.
void process_tree_image_started(struct process_tree *tree, struct image *image,
				const struct start_record *record, const char *executable);
/// Before a fork, which may yet fail.
void process_tree_forking(struct process_tree *tree, struct image *image, uint32_t fork_number);
/// `process` is about to run the program at `path`, or has just been spawned with it.
void process_tree_expect_exec(struct process_tree *tree, struct live_process *process,
			      enum preload_status preload_status, const char *path);
/// A spawn is reported afterwards, when the child may have started its agent, or even ended.
void process_tree_spawned(struct process_tree *tree, const struct live_process *parent, int32_t pid,
			  enum preload_status preload_status, const char *path);
void process_tree_set_parent(struct process_tree *tree, struct live_process *child, uint32_t parent_row);

/// Sets the command line from `bytes` of arguments, each ended by a NUL.
void process_tree_set_command(struct process_tree *tree, const struct live_process *process,
			      const char *arguments, size_t bytes);
/// For a dead process's image, once its last record is read: takes its blocks out of what is live.
void process_tree_image_drained(struct process_tree *tree, struct image *image);

/// The process's row in the profile. Valid until the next process is added.
static inline struct process *stored_process(const struct process_tree *tree,
					     const struct live_process *process)
{
	return &tree->accounts->profile->processes.items[process->account.row];
}
