#include "collect/process_tree.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "collect/accounts/blocks.h"
#include "collect/blind_spots.h"
#include "collect/ranks.h"
#include "collect/resident/watch.h"
#include "collect/resources/live_resources.h"
#include "collect/resources/mappings.h"
#include "collect/resources/system_wide.h"
#include "collect/resources/unreleased.h"
#include "collect/state.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>

enum {
	/// A child reports at once. A fork that none has claimed after this long has failed.
	FORK_SNAPSHOT_LIFE_US = 10 * 1000 * 1000,
	/// How long a recording waits for such a child when nobody else is left.
	CHILD_TIMEOUT_US = 1000 * 1000,
	/// The death of a process whose id is unknown goes unnoticed, so only this much silence tells.
	UNKNOWN_PID_TIMEOUT_US = 60 * 1000 * 1000,
	POLL_PERIOD_US = 10 * 1000,
};

void process_tree_init(struct process_tree *tree)
{
	*tree = (struct process_tree){ .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
}

static void free_tables(struct image *image)
{
	live_resources_free(image);
	mappings_free(image);
	live_table_free(&image->heap);
	for (struct live_table **table = image->tables; table < image->tables + MAX_RESOURCES; table++) {
		if (*table)
			live_table_free(*table);
		free(TAKE(*table));
	}
}

static void image_free(struct image *image)
{
	free_tables(image);
	array_free(&image->placements);
	array_free(&image->resident.pools);
	map_free(&image->frames);
	jit_code_free(&image->jit);
	map_free(&image->pool_numbers);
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
		image_free(fork_snapshot->tables);
	ARRAY_EACH(image, &tree->images)
		image_free(*image);
	ARRAY_EACH(process, &tree->processes)
		process_free(*process);
	if (tree->system) {
		free(tree->system->process);
		image_free(tree->system);
	}
	array_free(&tree->fork_snapshots);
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

struct live_process *process_tree_process(struct collector *collector, int32_t pid)
{
	struct process_tree *tree = &collector->tree;
	ARRAY_EACH(known, &tree->processes)
		if (pid && (*known)->pid == pid)
			return *known;

	struct live_process *process = NEW(struct live_process);
	process->pid = pid;
	process->row = (uint32_t)array_add(&collector->profile->processes,
					   { .pid = pid,
					     .host = collector->profile->run.host,
					     .rank = -1,
					     .exit = EXIT_UNKNOWN,
					     .start_time = collector->accounts->time });
	map_put(&tree->row_by_pid, (uint64_t)pid, process->row);
	array_add(&tree->processes, process);
	watch_exit(tree, process);
	return process;
}

struct image *process_tree_image(struct collector *collector, uint32_t number, int32_t pid)
{
	ARRAY_EACH(known, &collector->tree.images)
		if ((*known)->number == number)
			return *known;
	struct image *image = NEW(struct image);
	image->number = number;
	image->process = process_tree_process(collector, pid > 0 ? pid : 0);
	array_add(&collector->tree.images, image);
	return image;
}

uint32_t process_tree_add_thread(struct collector *collector, struct image *image, int32_t tid,
				 const char *name)
{
	struct profile *profile = collector->profile;
	array_extend(&collector->accounts->threads, 1);
	text_id text = string_pool_borrow(&profile->strings, name, strlen(name));
	return (uint32_t)array_add(&profile->threads, { .process = image->process->row,
							.tid = tid,
							.name = text,
							.start_time = collector->accounts->time });
}

static void expire_fork_snapshots(struct process_tree *tree, uint64_t now_us)
{
	while (tree->fork_snapshots.count &&
	       tree->fork_snapshots.items[0].made_us + FORK_SNAPSHOT_LIFE_US < now_us) {
		image_free(tree->fork_snapshots.items[0].tables);
		tree->fork_snapshots.items[0] = tree->fork_snapshots.items[--tree->fork_snapshots.count];
	}
}

/// Nothing tells of the death of a process whose id is unknown, until `run` has no child left but ourselves.
/// All orphans go to it.
static bool presume_unknown_dead(struct collector *collector)
{
	if (collector->owner != OWNER_DONE || collector->options->is_attached || collector->rank_server)
		return false;
	SCOPED(array) struct pid_list children = { 0 };
	bool any = false;
	ARRAY_EACH(process, &collector->tree.processes) {
		if ((*process)->pid || (*process)->dead)
			continue;
		if (!children.count)
			proc_add_children(getppid(), &children);
		any |= (*process)->dead = children.count == 1;
	}
	return any;
}

bool process_tree_poll_exits(struct collector *collector)
{
	struct process_tree *tree = &collector->tree;
	struct epoll_event events[64];
	bool any = presume_unknown_dead(collector);
	for (int count = LENGTH(events); count == LENGTH(events); any |= count > 0) {
		count = epoll_wait(tree->epoll_fd, events, LENGTH(events), 0);
		for (int i = 0; i < count; i++)
			((struct live_process *)events[i].data.ptr)->dead = true;
	}

	uint64_t now_us = collector->accounts->clock.now_us;
	if (tree->last_poll_us && now_us < tree->last_poll_us + POLL_PERIOD_US)
		return any;
	tree->last_poll_us = now_us;
	ARRAY_EACH(process, &tree->processes)
		if ((*process)->pidfd < 0 && (*process)->pid && !(*process)->dead &&
		    looks_dead((*process)->pid))
			any = (*process)->dead = true;
	expire_fork_snapshots(tree, now_us);
	return any;
}

static void end_image(struct collector *collector, struct image *image)
{
	if (image->ended)
		return;
	image->ended = true;
	image_begin_exit(collector->accounts, image);
	image_log_unfreed(collector->accounts, image, &collector->accounts->freed);
	collector->profile->run.contradiction_count += image->contradiction_count;
	image->contradiction_count = 0;
	unreleased_list(collector->accounts, image, collector->profile);
	free_tables(image);
	system_wide_sweep(collector, 0);
}

/// The program that was announced ran without an agent.
static void note_exec_without_agent(struct collector *collector, struct live_process *process)
{
	if (!process->exec_pending)
		return;
	struct process *stored = stored_process(collector, process);
	stored->executable = process->exec_path;
	if (stored->recorded || !stored->command)
		stored->command = process->exec_path;
	blind_spot_program(collector, process->row, process->exec_verdict,
			   profile_text(collector->profile, process->exec_path));
	process->exec_pending = false;
}

void process_tree_remove(struct collector *collector, struct live_process *process)
{
	struct process_tree *tree = &collector->tree;
	bool had_no_agent = !process->image || process->exec_pending;
	note_exec_without_agent(collector, process);
	if (process->dead && had_no_agent)
		watch_process_vanished(collector, process->row);
	for (size_t i = tree->images.count; i--;) {
		struct image *image = tree->images.items[i];
		if (image->process != process)
			continue;
		end_image(collector, image);
		image_free(image);
		tree->images.items[i] = tree->images.items[--tree->images.count];
	}

	struct process *stored = stored_process(collector, process);
	stored->end_time = collector->accounts->time;
	stored->peak_bytes = process->heap.peak_bytes;
	stored->peak_time = process->heap.peak_time;
	ARRAY_EACH(known, &tree->processes)
		if (*known == process)
			*known = tree->processes.items[--tree->processes.count];
	process_free(process);
}

bool process_tree_is_alive(const struct collector *collector)
{
	bool is_lively =
		collector->accounts->clock.now_us < collector->tree.last_event_us + UNKNOWN_PID_TIMEOUT_US;
	ARRAY_EACH(process, &collector->tree.processes)
		if ((*process)->pid || (is_lively && (!(*process)->image || !(*process)->image->is_exiting)))
			return true;
	ARRAY_EACH(fork_snapshot, &collector->tree.fork_snapshots)
		if (fork_snapshot->made_us + CHILD_TIMEOUT_US > collector->accounts->clock.now_us)
			return true;
	return false;
}

void process_tree_set_parent(struct collector *collector, struct live_process *child, uint32_t parent_row)
{
	struct process *stored = stored_process(collector, child);
	if (stored->parent_pid || !parent_row || parent_row == child->row)
		return;
	stored->parent_pid = collector->profile->processes.items[parent_row].pid;
	stored->parent = parent_row;
}

static void share_tables(struct image *from, struct image *to)
{
	live_resources_copy(from, to);
	for (unsigned resource = 0; resource < MAX_RESOURCES; resource++)
		if (resource == RESOURCE_HEAP || from->tables[resource])
			live_table_share(image_table(from, resource), image_table(to, resource));
}

void process_tree_forking(struct collector *collector, struct image *image, uint32_t fork_number)
{
	struct image *tables = NEW(struct image);
	share_tables(image, tables);
	array_add(&collector->tree.fork_snapshots, { image->number, fork_number, image->process->row,
						     collector->accounts->clock.now_us, tables });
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
		child->heap = found.tables->heap;
		memcpy(child->tables, found.tables->tables, sizeof child->tables);
		child->live_resources = found.tables->live_resources;
		free(found.tables);
		return found.parent_row;
	}
	// A bare clone() is noticed only at the child's first event. The parent's blocks of now must do.
	ARRAY_EACH(parent, &tree->images) {
		if ((*parent)->number == record->parent_image && *parent != child) {
			share_tables(*parent, child);
			return (*parent)->process->row;
		}
	}
	return map_get(&tree->row_by_pid, (uint64_t)record->parent_pid);
}

/// `parent_image` is 0 after an exec.
static void inherit_notes(const struct process_tree *tree, struct image *image, uint32_t parent_image)
{
	struct resident_notes *notes = &image->resident;
	notes->lineage = parent_image ? parent_image : image->number;
	ARRAY_EACH(parent, &tree->images) {
		if ((*parent)->number != parent_image || *parent == image)
			continue;
		struct address_ranges pools = notes->pools;
		ARRAY_EACH(pool, &(*parent)->resident.pools)
			array_add(&pools, *pool);
		*notes = (*parent)->resident;
		notes->pools = pools;
	}
}

void process_tree_image_started(struct collector *collector, struct image *image,
				const struct start_record *record, const char *executable)
{
	struct live_process *process = image->process;
	struct process *stored = stored_process(collector, process);
	if (image->born_us)
		return;
	if (process->image)
		end_image(collector, process->image);
	// A static program may start a dynamic one in the same process.
	if (process->exec_verdict != VERDICT_LOADS &&
	    strcmp(executable, profile_text(collector->profile, process->exec_path)) != 0 &&
	    !strstr(profile_text(collector->profile, process->exec_path), "ld-"))
		note_exec_without_agent(collector, process);
	process->exec_pending = false;
	process->image = image;
	inherit_notes(&collector->tree, image, record->parent_image);
	image->born_us = ++collector->accounts->clock.now_us;
	if (!stored->recorded)
		stored->start_time = collector->accounts->time;
	stored->recorded = true;

	if (record->parent_image) {
		free_tables(image);
		uint32_t parent_row = inherit(&collector->tree, image, record);
		process_tree_set_parent(collector, process, parent_row);
		stored->command = collector->profile->processes.items[parent_row].command;
		stored->executable = collector->profile->processes.items[parent_row].executable;
		return;
	}
	stored->command = stored->executable = profile_intern(collector->profile, executable);
	if (record->rank_plus_1 && record->rank_plus_1 <= INT32_MAX)
		ranks_enter(collector, stored, (int32_t)record->rank_plus_1 - 1, record->rank_count);
	if (record->parent_pid > 0)
		process_tree_set_parent(collector, process,
					map_get(&collector->tree.row_by_pid, (uint64_t)record->parent_pid));
	if (!stored->parent_pid)
		stored->parent_pid = record->parent_pid;
}

void process_tree_expect_exec(struct collector *collector, struct live_process *process, enum verdict verdict,
			      const char *path)
{
	process->exec_pending = true;
	process->exec_since_us = 0;
	process->exec_verdict = verdict;
	process->exec_path = profile_intern(collector->profile, path);
}
