#include "collect/family.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "collect/accounts/blocks.h"
#include "collect/blind_spots.h"
#include "collect/ranks.h"
#include "collect/resident/watch.h"
#include "collect/resources/holdings.h"
#include "collect/resources/leftovers.h"
#include "collect/resources/mappings.h"
#include "collect/resources/system_wide.h"
#include "collect/state.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>

enum {
	/// A child reports at once. A fork that none has claimed after this long has failed.
	BEQUEST_LIFE_US = 10 * 1000 * 1000,
	/// How long a recording waits for such a child when nobody else is left.
	BEQUEST_PATIENCE_US = 1000 * 1000,
	/// The death of a process whose id is unknown goes unnoticed, so only this much silence tells.
	UNKNOWN_PATIENCE_US = 60 * 1000 * 1000,
	POLL_PERIOD_US = 10 * 1000,
};

void family_init(struct family *family)
{
	*family = (struct family){ .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
}

static void free_tables(struct image *image)
{
	holdings_free(image);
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

static void member_free(struct member *member)
{
	drop_fd(&member->pidfd);
	free(member);
}

void family_free(struct family *family)
{
	ARRAY_EACH(bequest, &family->bequests)
		image_free(bequest->tables);
	ARRAY_EACH(image, &family->images)
		image_free(*image);
	ARRAY_EACH(member, &family->members)
		member_free(*member);
	if (family->system) {
		free(family->system->member);
		image_free(family->system);
	}
	array_free(&family->bequests);
	array_free(&family->images);
	array_free(&family->members);
	map_free(&family->row_by_pid);
	drop_fd(&family->epoll_fd);
}

/// A process whose first thread has ended shows as a zombie too, while others run.
static bool looks_dead(int32_t pid)
{
	char status[2048];
	if (!file_peek(status, sizeof status, "/proc/%d/status", pid))
		return kill(pid, 0) < 0 && errno == ESRCH;
	return strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t1\n");
}

static void watch_death(struct family *family, struct member *member)
{
	member->pidfd = member->pid ? (int)syscall(SYS_pidfd_open, member->pid, 0) : -1;
	struct epoll_event event = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = member };
	if (member->pidfd >= 0 && epoll_ctl(family->epoll_fd, EPOLL_CTL_ADD, member->pidfd, &event) < 0)
		close(take_fd(&member->pidfd));
	family->last_poll_us *= member->pidfd >= 0; // Without one, it may well be gone already.
}

struct member *family_member(struct collector *collector, int32_t pid)
{
	struct family *family = &collector->family;
	ARRAY_EACH(known, &family->members)
		if (pid && (*known)->pid == pid)
			return *known;

	struct member *member = NEW(struct member);
	member->pid = pid;
	member->row =
		(uint32_t)array_add(&collector->profile->processes, { .pid = pid,
								      .host = collector->profile->run.host,
								      .rank = -1,
								      .exit = EXIT_UNKNOWN,
								      .start_time = collector->books->time });
	map_put(&family->row_by_pid, (uint64_t)pid, member->row);
	array_add(&family->members, member);
	watch_death(family, member);
	return member;
}

struct image *family_image(struct collector *collector, uint32_t number, int32_t pid)
{
	ARRAY_EACH(known, &collector->family.images)
		if ((*known)->number == number)
			return *known;
	struct image *image = NEW(struct image);
	image->number = number;
	image->member = family_member(collector, pid > 0 ? pid : 0);
	array_add(&collector->family.images, image);
	return image;
}

uint32_t family_add_thread(struct collector *collector, struct image *image, int32_t tid, const char *name)
{
	struct profile *profile = collector->profile;
	array_extend(&collector->books->threads, 1);
	text_id text = string_pool_borrow(&profile->strings, name, strlen(name));
	return (uint32_t)array_add(&profile->threads, { .process = image->member->row,
							.tid = tid,
							.name = text,
							.start_time = collector->books->time });
}

static void expire_bequests(struct family *family, uint64_t now_us)
{
	while (family->bequests.count && family->bequests.items[0].made_us + BEQUEST_LIFE_US < now_us) {
		image_free(family->bequests.items[0].tables);
		family->bequests.items[0] = family->bequests.items[--family->bequests.count];
	}
}

/// Nothing tells of the death of a process whose id is unknown, until `run` has no child left but ourselves.
/// All orphans go to it.
static bool presume_unknown_dead(struct collector *collector)
{
	if (collector->owner != OWNER_DONE || collector->options->is_attached || collector->lobby)
		return false;
	SCOPED(array) struct pid_list children = { 0 };
	bool any = false;
	ARRAY_EACH(member, &collector->family.members) {
		if ((*member)->pid || (*member)->dead)
			continue;
		if (!children.count)
			proc_add_children(getppid(), &children);
		any |= (*member)->dead = children.count == 1;
	}
	return any;
}

bool family_poll_deaths(struct collector *collector)
{
	struct family *family = &collector->family;
	struct epoll_event events[64];
	bool any = presume_unknown_dead(collector);
	for (int count = LENGTH(events); count == LENGTH(events); any |= count > 0) {
		count = epoll_wait(family->epoll_fd, events, LENGTH(events), 0);
		for (int i = 0; i < count; i++)
			((struct member *)events[i].data.ptr)->dead = true;
	}

	uint64_t now_us = collector->books->calendar.now_us;
	if (family->last_poll_us && now_us < family->last_poll_us + POLL_PERIOD_US)
		return any;
	family->last_poll_us = now_us;
	ARRAY_EACH(member, &family->members)
		if ((*member)->pidfd < 0 && (*member)->pid && !(*member)->dead && looks_dead((*member)->pid))
			any = (*member)->dead = true;
	expire_bequests(family, now_us);
	return any;
}

static void end_image(struct collector *collector, struct image *image)
{
	if (image->ended)
		return;
	image->ended = true;
	image_leave(collector->books, image);
	image_log_remains(collector->books, image, &collector->books->log);
	collector->profile->run.contradiction_count += image->contradiction_count;
	image->contradiction_count = 0;
	leftovers_list(collector->books, image, collector->profile);
	free_tables(image);
	system_wide_sweep(collector, 0);
}

/// The program that was announced ran without an agent.
static void give_up_waiting(struct collector *collector, struct member *member)
{
	if (!member->awaiting)
		return;
	struct process *process = collector_process(collector, member);
	process->executable = member->awaited_path;
	if (process->recorded || !process->command)
		process->command = member->awaited_path;
	blind_spot_program(collector, member->row, member->awaited_verdict,
			   profile_text(collector->profile, member->awaited_path));
	member->awaiting = false;
}

void family_bury(struct collector *collector, struct member *member)
{
	struct family *family = &collector->family;
	bool had_no_agent = !member->image || member->awaiting;
	give_up_waiting(collector, member);
	if (member->dead && had_no_agent)
		watch_process_vanished(collector, member->row);
	for (size_t i = family->images.count; i--;) {
		struct image *image = family->images.items[i];
		if (image->member != member)
			continue;
		end_image(collector, image);
		image_free(image);
		family->images.items[i] = family->images.items[--family->images.count];
	}

	struct process *process = collector_process(collector, member);
	process->end_time = collector->books->time;
	process->peak_bytes = member->heap.peak_bytes;
	process->peak_time = member->heap.peak_time;
	ARRAY_EACH(known, &family->members)
		if (*known == member)
			*known = family->members.items[--family->members.count];
	member_free(member);
}

bool family_is_alive(const struct collector *collector)
{
	bool is_lively =
		collector->books->calendar.now_us < collector->family.last_event_us + UNKNOWN_PATIENCE_US;
	ARRAY_EACH(member, &collector->family.members)
		if ((*member)->pid || (is_lively && (!(*member)->image || !(*member)->image->left)))
			return true;
	ARRAY_EACH(bequest, &collector->family.bequests)
		if (bequest->made_us + BEQUEST_PATIENCE_US > collector->books->calendar.now_us)
			return true;
	return false;
}

void family_adopt(struct collector *collector, struct member *child, uint32_t parent_row)
{
	struct process *process = collector_process(collector, child);
	if (process->parent_pid || !parent_row || parent_row == child->row)
		return;
	process->parent_pid = collector->profile->processes.items[parent_row].pid;
	process->parent = parent_row;
}

static void share_tables(struct image *from, struct image *to)
{
	holdings_copy(from, to);
	for (unsigned resource = 0; resource < MAX_RESOURCES; resource++)
		if (resource == RESOURCE_HEAP || from->tables[resource])
			live_table_share(image_table(from, resource), image_table(to, resource));
}

void family_forking(struct collector *collector, struct image *image, uint32_t fork_number)
{
	struct image *tables = NEW(struct image);
	share_tables(image, tables);
	array_add(&collector->family.bequests, { image->number, fork_number, image->member->row,
						 collector->books->calendar.now_us, tables });
}

/// Gives a forked child its parent's blocks, and returns the parent's row.
static uint32_t inherit(struct family *family, struct image *child, const struct start_record *record)
{
	ARRAY_EACH(bequest, &family->bequests) {
		if (bequest->parent_image != record->parent_image ||
		    bequest->fork_number != record->fork_number)
			continue;
		struct bequest found = *bequest;
		*bequest = family->bequests.items[--family->bequests.count];
		child->heap = found.tables->heap;
		memcpy(child->tables, found.tables->tables, sizeof child->tables);
		child->holdings = found.tables->holdings;
		free(found.tables);
		return found.parent_row;
	}
	// A bare clone() is noticed only at the child's first event. The parent's blocks of now must do.
	ARRAY_EACH(parent, &family->images) {
		if ((*parent)->number == record->parent_image && *parent != child) {
			share_tables(*parent, child);
			return (*parent)->member->row;
		}
	}
	return map_get(&family->row_by_pid, (uint64_t)record->parent_pid);
}

/// `parent_image` is 0 after an exec.
static void inherit_notes(const struct family *family, struct image *image, uint32_t parent_image)
{
	struct resident_notes *notes = &image->resident;
	notes->lineage = parent_image ? parent_image : image->number;
	ARRAY_EACH(parent, &family->images) {
		if ((*parent)->number != parent_image || *parent == image)
			continue;
		struct address_ranges pools = notes->pools;
		ARRAY_EACH(pool, &(*parent)->resident.pools)
			array_add(&pools, *pool);
		*notes = (*parent)->resident;
		notes->pools = pools;
	}
}

void family_image_started(struct collector *collector, struct image *image, const struct start_record *record,
			  const char *executable)
{
	struct member *member = image->member;
	struct process *process = collector_process(collector, member);
	if (image->born_us)
		return;
	if (member->image)
		end_image(collector, member->image);
	// A static program may start a dynamic one in the same process.
	if (member->awaited_verdict != VERDICT_LOADS &&
	    strcmp(executable, profile_text(collector->profile, member->awaited_path)) != 0 &&
	    !strstr(profile_text(collector->profile, member->awaited_path), "ld-"))
		give_up_waiting(collector, member);
	member->awaiting = false;
	member->image = image;
	inherit_notes(&collector->family, image, record->parent_image);
	image->born_us = ++collector->books->calendar.now_us;
	if (!process->recorded)
		process->start_time = collector->books->time;
	process->recorded = true;

	if (record->parent_image) {
		free_tables(image);
		uint32_t parent_row = inherit(&collector->family, image, record);
		family_adopt(collector, member, parent_row);
		process->command = collector->profile->processes.items[parent_row].command;
		process->executable = collector->profile->processes.items[parent_row].executable;
		return;
	}
	process->command = process->executable = profile_intern(collector->profile, executable);
	if (record->rank_plus_1 && record->rank_plus_1 <= INT32_MAX)
		ranks_enter(collector, process, (int32_t)record->rank_plus_1 - 1, record->rank_count);
	if (record->parent_pid > 0)
		family_adopt(collector, member,
			     map_get(&collector->family.row_by_pid, (uint64_t)record->parent_pid));
	if (!process->parent_pid)
		process->parent_pid = record->parent_pid;
}

void family_expect(struct collector *collector, struct member *member, enum verdict verdict, const char *path)
{
	member->awaiting = true;
	member->awaited_since_us = 0;
	member->awaited_verdict = verdict;
	member->awaited_path = profile_intern(collector->profile, path);
}
