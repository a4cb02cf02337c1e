/// Follows the recorded processes through their forks, execs and exits.
#include "collect/processes/process_tree.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "base/quote.h"
#include "collect/processes/blind_spots.h"
#include "collect/processes/ranks.h"
#include "wire/kernel.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>

enum {
	/// A child reports at once. A fork whose child has not reported after this long has failed.
	FORK_SNAPSHOT_LIFE_US = 10 * 1000 * 1000,
	/// How long a recording waits for such a child when nobody else is left.
	CHILD_TIMEOUT_US = 1000 * 1000,
	/// The end of a process whose id is unknown goes unnoticed, so it is assumed after this long without
	/// events.
	UNKNOWN_PID_TIMEOUT_US = 60 * 1000 * 1000,
	/// A spawn is reported within this time. After it, an id that is spawned again is another process's.
	RECENT_EXIT_US = 1000 * 1000,
	POLL_PERIOD_US = 10 * 1000,
};

void process_tree_init(struct process_tree *tree, struct accounts *accounts)
{
	*tree = (struct process_tree){ accounts, .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
}

static void image_free(struct process_tree *tree, struct image *image)
{
	if (tree->observer.exit)
		tree->observer.exit(tree->observer.context, image);
	for (size_t i = 0; i < MAX_FEATURES; i++)
		free(image->feature_states[i]);
	space_free(tree->accounts, image->space);
	image_code_free(&image->code);
	map_free(&image->thread_rows);
	free(image);
}

static void process_free(struct live_process *process)
{
	drop_fd(&process->pidfd);
	free(process);
}

void process_tree_free(struct process_tree *tree)
{
	ARRAY_EACH(fork_snapshot, &tree->fork_snapshots)
		space_free(tree->accounts, fork_snapshot->space);
	ARRAY_EACH(image, &tree->images)
		image_free(tree, *image);
	ARRAY_EACH(process, &tree->processes)
		process_free(*process);
	array_free(&tree->fork_snapshots);
	array_free(&tree->recent_exits);
	array_free(&tree->images);
	array_free(&tree->processes);
	map_free(&tree->row_by_pid);
	drop_fd(&tree->epoll_fd);
}

/// A process whose first thread has ended shows as a zombie too, while others run.
static bool looks_dead(int32_t pid)
{
	char status[2048];
	if (!file_peek(status, sizeof status, "/proc/%d/status", pid))
		return kill(pid, 0) < 0 && errno == ESRCH;
	return strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t1\n");
}

static void watch_exit(struct process_tree *tree, struct live_process *process)
{
	process->pidfd = process->pid ? (int)syscall(SYS_pidfd_open, process->pid, 0) : -1;
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = process };
	if (process->pidfd >= 0 && epoll_ctl(tree->epoll_fd, EPOLL_CTL_ADD, process->pidfd, &event) < 0)
		close(take_fd(&process->pidfd));
	tree->last_poll_us *= process->pidfd >= 0; // Without one, it may well be gone already.
}

struct live_process *process_tree_process(struct process_tree *tree, int32_t pid)
{
	ARRAY_EACH(known, &tree->processes)
		if (pid && (*known)->pid == pid)
			return *known;

	struct live_process *process = NEW(struct live_process);
	process->pid = pid;
	accounts_add_process(tree->accounts, &process->account,
			     (struct process){ .pid = pid,
					       .host = tree->accounts->profile->run.host,
					       .rank = -1,
					       .exit = EXIT_UNKNOWN });
	map_put(&tree->row_by_pid, (uint64_t)pid, process->account.row);
	array_add(&tree->processes, process);
	watch_exit(tree, process);
	return process;
}

struct image *process_tree_image(struct process_tree *tree, uint32_t number, int32_t pid)
{
	ARRAY_EACH(known, &tree->images)
		if ((*known)->number == number)
			return *known;
	struct image *image = NEW(struct image);
	image->number = number;
	image->process = process_tree_process(tree, pid > 0 ? pid : 0);
	image->code.pid = image->process->pid;
	image->space = space_new(tree->accounts, &image->process->account);
	array_add(&tree->images, image);
	return image;
}

static void forget_old_entries(struct process_tree *tree, uint64_t now_us)
{
	for (size_t i = tree->fork_snapshots.count; i--;) {
		struct fork_snapshot *snapshot = &tree->fork_snapshots.items[i];
		if (snapshot->made_us + FORK_SNAPSHOT_LIFE_US < now_us) {
			space_free(tree->accounts, snapshot->space);
			*snapshot = tree->fork_snapshots.items[--tree->fork_snapshots.count];
		}
	}
	for (size_t i = tree->recent_exits.count; i--;)
		if (tree->recent_exits.items[i].time_us + RECENT_EXIT_US < now_us)
			tree->recent_exits.items[i] = tree->recent_exits.items[--tree->recent_exits.count];
}

static bool has_just_ended(const struct process_tree *tree, int32_t pid)
{
	ARRAY_EACH(recent, &tree->recent_exits)
		if (recent->pid == pid && recent->time_us + RECENT_EXIT_US >= tree->accounts->clock.now_us)
			return true;
	return false;
}

/// Nothing else tells of the end of a process whose id is unknown.
static bool presume_unknown_dead(struct process_tree *tree)
{
	if (!tree->parent_is_done)
		return false;
	SCOPED(array) struct pid_list children = { 0 };
	bool any = false;
	ARRAY_EACH(process, &tree->processes) {
		if ((*process)->pid || (*process)->dead)
			continue;
		if (!children.count)
			proc_add_children(getppid(), &children);
		any |= (*process)->dead = children.count == 1;
	}
	return any;
}

bool process_tree_poll_exits(struct process_tree *tree)
{
	struct epoll_event events[64];
	bool any = presume_unknown_dead(tree);
	for (int count = LENGTH(events); count == LENGTH(events); any |= count > 0) {
		count = epoll_wait(tree->epoll_fd, events, LENGTH(events), 0);
		for (int i = 0; i < count; i++)
			((struct live_process *)events[i].data.ptr)->dead = true;
	}

	uint64_t now_us = tree->accounts->clock.now_us;
	if (tree->last_poll_us && now_us < tree->last_poll_us + POLL_PERIOD_US)
		return any;
	tree->last_poll_us = now_us;
	ARRAY_EACH(process, &tree->processes)
		if ((*process)->pidfd < 0 && (*process)->pid && !(*process)->dead &&
		    looks_dead((*process)->pid))
			any = (*process)->dead = true;
	forget_old_entries(tree, now_us);
	return any;
}

static void end_image(struct process_tree *tree, struct image *image)
{
	if (image->ended)
		return;
	image->ended = true;
	space_end(tree->accounts, image->space);
}

/// The program that was announced ran without an agent.
static void note_exec_without_agent(struct process_tree *tree, struct live_process *process)
{
	if (!process->exec_pending)
		return;
	struct process *stored = stored_process(tree, process);
	stored->executable = process->exec_path;
	stored->title = 0;
	if (stored->recorded || !stored->command)
		stored->command = process->exec_path;
	blind_spot_program(tree->accounts->profile, process->account.row, process->exec_preload_status,
			   profile_text(tree->accounts->profile, process->exec_path));
	process->exec_pending = false;
}

static void report_killed(struct process_tree *tree, const struct live_process *process)
{
	if (tree->observer.killed)
		tree->observer.killed(tree->observer.context, process->account.row);
}

void process_tree_image_drained(struct process_tree *tree, struct image *image)
{
	if (!image->space->is_exiting && image == image->process->image)
		report_killed(tree, image->process);
	space_begin_exit(tree->accounts, image->space);
}

void process_tree_remove(struct process_tree *tree, struct live_process *process)
{
	bool had_no_agent = !process->image || process->exec_pending;
	note_exec_without_agent(tree, process);
	if (process->dead && had_no_agent)
		report_killed(tree, process);
	for (size_t i = tree->images.count; i--;) {
		struct image *image = tree->images.items[i];
		if (image->process != process)
			continue;
		end_image(tree, image);
		image_free(tree, image);
		tree->images.items[i] = tree->images.items[--tree->images.count];
	}

	array_add(&tree->recent_exits, { process->pid, tree->accounts->clock.now_us });
	accounts_end_process(tree->accounts, &process->account);
	array_remove(&tree->processes, process);
	process_free(process);
}

bool process_tree_is_alive(const struct process_tree *tree)
{
	bool is_lively = tree->accounts->clock.now_us < tree->last_event_us + UNKNOWN_PID_TIMEOUT_US;
	ARRAY_EACH(process, &tree->processes)
		if ((*process)->pid ||
		    (is_lively && (!(*process)->image || !(*process)->image->space->is_exiting)))
			return true;
	ARRAY_EACH(fork_snapshot, &tree->fork_snapshots)
		if (fork_snapshot->made_us + CHILD_TIMEOUT_US > tree->accounts->clock.now_us)
			return true;
	return false;
}

void process_tree_set_parent(struct process_tree *tree, struct live_process *child, uint32_t parent_row)
{
	struct process *stored = stored_process(tree, child);
	if (stored->parent_pid || !parent_row || parent_row == child->account.row)
		return;
	stored->parent_pid = tree->accounts->profile->processes.items[parent_row].pid;
	stored->parent = parent_row;
}

void process_tree_forking(struct process_tree *tree, struct image *image, uint32_t fork_number)
{
	struct address_space *space = space_new(tree->accounts, NULL);
	space_inherit(space, image->space);
	array_add(&tree->fork_snapshots, { image->number, fork_number, image->process->account.row,
					   tree->accounts->clock.now_us, space });
}

/// Gives a forked child its parent's blocks, and returns the parent's row.
static uint32_t inherit(struct process_tree *tree, struct image *child, const struct start_record *record)
{
	ARRAY_EACH(fork_snapshot, &tree->fork_snapshots) {
		if (fork_snapshot->parent_image != record->parent_image ||
		    fork_snapshot->fork_number != record->fork_number)
			continue;
		struct fork_snapshot found = *fork_snapshot;
		*fork_snapshot = tree->fork_snapshots.items[--tree->fork_snapshots.count];
		space_inherit(child->space, found.space);
		space_free(tree->accounts, found.space);
		return found.parent_row;
	}
	// A bare clone() is noticed only at the child's first event. The parent's blocks of now must do.
	ARRAY_EACH(parent, &tree->images) {
		if ((*parent)->number == record->parent_image && *parent != child) {
			space_inherit(child->space, (*parent)->space);
			return (*parent)->process->account.row;
		}
	}
	return map_get(&tree->row_by_pid, (uint64_t)record->parent_pid);
}

/// `parent_image` is 0 after an exec.
static void inherit_state(struct process_tree *tree, struct image *image, uint32_t parent_image)
{
	image->lineage = parent_image ? parent_image : image->number;
	image->is_older = image->lacks_older_blocks =
		tree->is_attached && (parent_image || image->number == 1);
	ARRAY_EACH(parent, &tree->images) {
		if ((*parent)->number != parent_image || *parent == image)
			continue;
		image->lineage = (*parent)->lineage;
		image->gaps_unknown = (*parent)->gaps_unknown;
		image->is_older = (*parent)->is_older;
		image->lacks_older_blocks = (*parent)->lacks_older_blocks;
		image->has_write_only = (*parent)->has_write_only;
		if (tree->observer.fork)
			tree->observer.fork(tree->observer.context, *parent, image);
	}
}

void process_tree_image_started(struct process_tree *tree, struct image *image,
				const struct start_record *record, const char *executable)
{
	struct live_process *process = image->process;
	struct process *stored = stored_process(tree, process);
	if (image->space->born_us)
		return;
	if (process->image)
		end_image(tree, process->image);
	// A static program may start a dynamic one in the same process.
	if (process->exec_preload_status != PRELOAD_OK &&
	    strcmp(executable, profile_text(tree->accounts->profile, process->exec_path)) != 0 &&
	    !program_is_loader(profile_text(tree->accounts->profile, process->exec_path)))
		note_exec_without_agent(tree, process);
	process->exec_pending = false;
	process->image = image;
	inherit_state(tree, image, record->parent_image);
	space_start(tree->accounts, image->space);
	if (!stored->recorded)
		stored->start_time = tree->accounts->time;
	stored->recorded = true;

	if (record->parent_image) {

		uint32_t parent_row = inherit(tree, image, record);
		process_tree_set_parent(tree, process, parent_row);
		stored->command = tree->accounts->profile->processes.items[parent_row].command;
		stored->executable = tree->accounts->profile->processes.items[parent_row].executable;
		return;
	}
	stored->command = stored->executable = profile_intern(tree->accounts->profile, executable);
	stored->title = 0;
	if (record->rank_plus_1 && record->rank_plus_1 <= INT32_MAX)
		ranks_enter(tree, stored, (int32_t)record->rank_plus_1 - 1, record->rank_count);
	if (record->parent_pid > 0)
		process_tree_set_parent(tree, process,
					map_get(&tree->row_by_pid, (uint64_t)record->parent_pid));
	if (!stored->parent_pid)
		stored->parent_pid = record->parent_pid;
}

void process_tree_expect_exec(struct process_tree *tree, struct live_process *process,
			      enum preload_status preload_status, const char *path)
{
	process->exec_pending = true;
	process->exec_since_us = 0;
	process->exec_preload_status = preload_status;
	process->exec_path = profile_intern(tree->accounts->profile, path);
}

/// A row that now stands for many is no longer found by its key.
static void renumber_rows(struct map *map, const uint32_t *new_rows, const struct profile *profile,
			  bool is_threads)
{
	SCOPED(map) struct map old = *map;
	*map = (struct map){ 0 };
	for (const struct map_slot *slot = old.slots; slot && slot < old.slots + old.capacity; slot++) {
		uint32_t row = slot->value ? new_rows[slot->value] : 0;
		if (row && (is_threads ? profile->threads.items[row].tid
				       : !profile->processes.items[row].merged_count))
			map_put(map, slot->key, row);
	}
}

void process_tree_renumber(struct process_tree *tree, const struct renumbering *numbers)
{
	if (!numbers->processes)
		return;
	renumber_rows(&tree->row_by_pid, numbers->processes, tree->accounts->profile, false);
	ARRAY_EACH(fork_snapshot, &tree->fork_snapshots)
		fork_snapshot->parent_row = numbers->processes[fork_snapshot->parent_row];
	ARRAY_EACH(image, &tree->images)
		renumber_rows(&(*image)->thread_rows, numbers->threads, tree->accounts->profile, true);
}

void process_tree_set_command(struct process_tree *tree, const struct live_process *process,
			      const char *arguments, size_t bytes)
{
	SCOPED(array) ARRAY(char *) words = { 0 };
	for (const char *at = arguments; at < arguments + bytes; at += strlen(at) + 1)
		array_add(&words, (char *)at);
	array_add(&words, NULL);
	SCOPED(memory) char *command = shell_join(words.items);
	if (*command)
		stored_process(tree, process)->command =
			string_pool_borrow(&tree->accounts->profile->strings, command, strlen(command));
}

void process_tree_spawned(struct process_tree *tree, const struct live_process *parent, int32_t pid,
			  enum preload_status preload_status, const char *path)
{
	const struct process *known =
		&tree->accounts->profile->processes.items[map_get(&tree->row_by_pid, (uint64_t)pid)];
	if (known->recorded && known->parent_pid == parent->pid && has_just_ended(tree, pid))
		return;
	struct live_process *child = process_tree_process(tree, pid);
	process_tree_set_parent(tree, child, parent->account.row);
	if (!child->image)
		process_tree_expect_exec(tree, child, preload_status, path);
}
