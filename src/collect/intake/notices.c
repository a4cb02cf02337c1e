#include "collect/intake/notices.h"

#include "base/memory.h"
#include "base/quote.h"
#include "collect/accounts/contexts.h"
#include "collect/accounts/usage.h"
#include "collect/blind_spots.h"
#include "collect/code/script_frames.h"
#include "collect/leaks/checks.h"
#include "collect/resident/runtime_pools.h"
#include "collect/resident/watch.h"
#include "collect/resources/mappings.h"
#include "collect/resources/resources.h"
#include "collect/resources/survey.h"

#include <string.h>

/// A private copy of a record's body, followed by a NUL, so that text at its end is terminated.
struct notice {
	struct collector *collector;
	struct reader *reader;
	struct image *image;
	void *body;
	size_t bytes;
};

static void read_thread(const struct notice *notice)
{
	struct thread_record *record = notice->body;
	struct reader *reader = notice->reader;
	record->name[sizeof record->name - 1] = '\0';
	reader_abandon_resize(reader);
	reader->actor.thread = family_add_thread(notice->collector, notice->image, record->tid, record->name);
	contexts_start_thread(reader);
	map_put(&notice->image->thread_rows, record->handle, reader->actor.thread);
}

static void read_thread_name(const struct notice *notice)
{
	const struct thread_name_record *record = notice->body;
	struct profile *profile = notice->collector->profile;
	uint32_t row = map_get(&notice->image->thread_rows, record->handle);
	if (row)
		profile->threads.items[row].name =
			string_pool_borrow(&profile->strings, record->name, sizeof record->name);
}

static void read_start(const struct notice *notice)
{
	const struct start_record *record = notice->body;
	family_image_started(notice->collector, notice->image, record, record->executable);
}

static void read_command(const struct notice *notice)
{
	SCOPED(array) ARRAY(char *) arguments = { 0 };
	for (char *at = notice->body; at < (char *)notice->body + notice->bytes; at += strlen(at) + 1)
		array_add(&arguments, at);
	array_add(&arguments, NULL);
	SCOPED(memory) char *command = shell_join(arguments.items);
	if (*command)
		collector_process(notice->collector, notice->image->member)->command =
			string_pool_borrow(&notice->collector->profile->strings, command, strlen(command));
}

static void read_module(const struct notice *notice)
{
	const struct module_record *record = notice->body;
	code_map_load(notice->collector, notice->image, record, record->path);
}

static void read_script_frame(const struct notice *notice)
{
	script_frames_add(notice->collector, notice->body, notice->bytes);
}

static void read_pool(const struct notice *notice)
{
	runtime_pools_change(notice->image, notice->body);
}

static void read_jit_code(const struct notice *notice)
{
	jit_code_add_part(notice->collector, notice->image, notice->body, notice->bytes);
}

static void read_perf_map(const struct notice *notice)
{
	jit_code_add_map(notice->collector, notice->image, notice->body);
}

static void read_unload(const struct notice *notice)
{
	code_map_unload(notice->image, ((const struct unload_record *)notice->body)->start);
}

static void read_fork(const struct notice *notice)
{
	family_forking(notice->collector, notice->image, ((const struct fork_record *)notice->body)->number);
}

static void expect_child(const struct notice *notice, const struct exec_record *record)
{
	struct collector *collector = notice->collector;
	// A spawn is told afterwards, when the child may have reported, or even ended.
	uint32_t row = map_get(&collector->family.row_by_pid, (uint64_t)record->child_pid);
	const struct process *known = &collector->profile->processes.items[row];
	if (known->recorded && known->parent_pid == notice->image->member->pid &&
	    known->end_time + NS_PER_S > collector->books->time)
		return;
	struct member *child = family_member(collector, record->child_pid);
	family_adopt(collector, child, notice->image->member->row);
	if (!child->image)
		family_expect(collector, child, record->verdict, record->path);
}

static void read_exec(const struct notice *notice)
{
	const struct exec_record *record = notice->body;
	if (record->verdict >= VERDICT_COUNT)
		return;
	if (record->child_pid > 0) {
		expect_child(notice, record);
	} else if (record->child_pid == 0) {
		family_expect(notice->collector, notice->image->member, record->verdict, record->path);
		image_leave(notice->collector->books, notice->image);
	} else if (record->verdict != VERDICT_LOADS) {
		blind_spot_program(notice->collector, notice->image->member->row, record->verdict,
				   record->path);
	}
}

static void read_exec_failed(const struct notice *notice)
{
	int32_t child_pid = ((const struct exec_failed_record *)notice->body)->child_pid;
	if (child_pid == 0 && !notice->image->ended) {
		notice->image->member->awaiting = false;
		image_return(notice->collector->books, notice->image);
	}
	ARRAY_EACH(member, &notice->collector->family.members)
		if (child_pid > 0 && (*member)->pid == child_pid)
			(*member)->awaiting = false;
}

static void read_exit(const struct notice *notice)
{
	collector_process(notice->collector, notice->image->member)->exit =
		((const struct exit_record *)notice->body)->status;
	image_leave(notice->collector->books, notice->image);
}

static void read_reaped(const struct notice *notice)
{
	const struct reaped_record *record = notice->body;
	uint32_t row = map_get(&notice->collector->family.row_by_pid, (uint64_t)record->pid);
	if (row)
		notice->collector->profile->processes.items[row].exit = record->status;
}

static void read_blind_spot(const struct notice *notice)
{
	blind_spot_reported(notice->collector, notice->image, notice->body);
}

static void read_moment(const struct notice *notice)
{
	moments_read(notice->collector, notice->body);
}

static void read_context(const struct notice *notice)
{
	contexts_change(notice->collector, notice->reader, notice->body,
			notice->bytes - sizeof(struct context_record));
}

static bool everyone_has_left(const struct family *family)
{
	ARRAY_EACH(entry, &family->members) {
		const struct member *member = *entry;
		if (!member->dead && (!member->image || !member->image->left || member->awaiting))
			return false;
	}
	return !family->bequests.count;
}

static void read_mapping(const struct notice *notice)
{
	const struct mapping_change *change = notice->body;
	mappings_change(notice->collector, notice->reader->actor, *change,
			change->slot < SITE_SLOT_COUNT ? notice->reader->sites[change->slot] : 0);
}

static void read_deep_stack(const struct notice *notice)
{
	deep_stacks_read(notice->collector, notice->reader, notice->body, notice->bytes);
}

static void read_stack_use(const struct notice *notice)
{
	deep_stacks_read_use(notice->collector, notice->reader, notice->body);
}

static void read_globals(const struct notice *notice)
{
	survey_add_globals(notice->collector, notice->image, notice->body);
}

static void read_sync(const struct notice *notice)
{
	const struct sync_record *record = notice->body;
	struct collector *collector = notice->collector;
	struct ring *ring = notice->reader->ring;
	if (watch_hold(collector->watch, notice->reader, *record))
		return;
	if (record->reason == SYNC_SURVEY || record->reason == SYNC_SURVEYED) {
		survey_hold(collector, notice->reader, *record);
	} else if (record->reason == SYNC_LAST_WORDS && everyone_has_left(&collector->family)) {
		collector->last_words_ring = ring;
		collector->last_words_ticket = record->ticket;
	} else {
		ring_answer(ring, record->ticket);
	}
}

static void read_access(const struct notice *notice)
{
	usage_read(notice->collector, notice->image, notice->body);
}

static void read_scan(const struct notice *notice)
{
	leak_checks_request(notice->collector, notice->reader, notice->body);
}

static const struct {
	void (*read)(const struct notice *notice);
	size_t min_bytes;
} kinds[RECORD_TYPE_COUNT] = {
	[RECORD_THREAD] = { read_thread, sizeof(struct thread_record) },
	[RECORD_THREAD_NAME] = { read_thread_name, sizeof(struct thread_name_record) },
	[RECORD_START] = { read_start, offsetof(struct start_record, executable) },
	[RECORD_COMMAND] = { read_command, 0 },
	[RECORD_MODULE] = { read_module, offsetof(struct module_record, path) },
	[RECORD_SCRIPT_FRAME] = { read_script_frame, sizeof(struct script_frame_record) },
	[RECORD_POOL] = { read_pool, sizeof(struct pool_record) },
	[RECORD_JIT_CODE] = { read_jit_code, sizeof(struct jit_code_record) },
	[RECORD_PERF_MAP] = { read_perf_map, sizeof(struct perf_map_record) },
	[RECORD_UNLOAD] = { read_unload, sizeof(struct unload_record) },
	[RECORD_FORK] = { read_fork, sizeof(struct fork_record) },
	[RECORD_EXEC] = { read_exec, sizeof(struct exec_record) },
	[RECORD_EXEC_FAILED] = { read_exec_failed, sizeof(struct exec_failed_record) },
	[RECORD_EXIT] = { read_exit, sizeof(struct exit_record) },
	[RECORD_REAPED] = { read_reaped, sizeof(struct reaped_record) },
	[RECORD_BLIND_SPOT] = { read_blind_spot, sizeof(struct blind_spot_record) },
	[RECORD_MAPPING] = { read_mapping, sizeof(struct mapping_change) },
	[RECORD_DEEP_STACK] = { read_deep_stack, sizeof(struct deep_stack_record) },
	[RECORD_STACK_USE] = { read_stack_use, sizeof(struct stack_use_record) },
	[RECORD_GLOBALS] = { read_globals, sizeof(struct globals_record) },
	[RECORD_ACCESS] = { read_access, sizeof(struct access_tally) },
	[RECORD_SCAN] = { read_scan, sizeof(struct scan_record) },
	[RECORD_SYNC] = { read_sync, sizeof(struct sync_record) },
	[RECORD_MOMENT] = { read_moment, sizeof(struct moment_record) },
	[RECORD_CONTEXT] = { read_context, sizeof(struct context_record) },
};

bool notice_read(struct collector *collector, struct reader *reader, unsigned type, const void *body,
		 size_t bytes)
{
	bool is_resource = resources_reads(type);
	if (!is_resource && (type >= RECORD_TYPE_COUNT || !kinds[type].read || bytes < kinds[type].min_bytes))
		return false;
	uint64_t copy[RECORD_MAX_BODY_BYTES / sizeof(uint64_t) + 1];
	*(char *)mempcpy(copy, body, bytes) = '\0';
	if (is_resource)
		return resources_read(collector, reader, type, copy, bytes);
	kinds[type].read(&(struct notice){ collector, reader, reader->actor.image, copy, bytes });
	return true;
}
