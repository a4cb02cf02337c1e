#include "collect/intake/records.h"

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
struct incoming_record {
	struct collector *collector;
	struct reader *reader;
	struct image *image;
	void *body;
	size_t bytes;
};

static void read_thread(const struct incoming_record *in)
{
	struct thread_record *record = in->body;
	struct reader *reader = in->reader;
	record->name[sizeof record->name - 1] = '\0';
	reader_set_thread(reader, accounts_add_thread(in->collector->accounts, &in->image->process->account,
						      record->tid, record->name));
	contexts_start_thread(reader);
	map_put(&in->image->thread_rows, record->handle, reader->actor.thread);
}

static void read_thread_name(const struct incoming_record *in)
{
	const struct thread_name_record *record = in->body;
	struct profile *profile = in->collector->profile;
	uint32_t row = map_get(&in->image->thread_rows, record->handle);
	if (row)
		profile->threads.items[row].name =
			string_pool_borrow(&profile->strings, record->name, sizeof record->name);
}

static void read_start(const struct incoming_record *in)
{
	const struct start_record *record = in->body;
	process_tree_image_started(in->collector, in->image, record, record->executable);
}

static void read_command(const struct incoming_record *in)
{
	SCOPED(array) ARRAY(char *) arguments = { 0 };
	for (char *at = in->body; at < (char *)in->body + in->bytes; at += strlen(at) + 1)
		array_add(&arguments, at);
	array_add(&arguments, NULL);
	SCOPED(memory) char *command = shell_join(arguments.items);
	if (*command)
		stored_process(in->collector, in->image->process)->command =
			string_pool_borrow(&in->collector->profile->strings, command, strlen(command));
}

static void read_module(const struct incoming_record *in)
{
	const struct module_record *record = in->body;
	code_map_load(in->collector, in->image, record, record->path);
}

static void read_script_frame(const struct incoming_record *in)
{
	script_frames_add(in->collector, in->body, in->bytes);
}

static void read_pool(const struct incoming_record *in)
{
	runtime_pools_change(in->image, in->body);
}

static void read_jit_code(const struct incoming_record *in)
{
	jit_code_add_part(in->collector, in->image, in->body, in->bytes);
}

static void read_perf_map(const struct incoming_record *in)
{
	jit_code_add_map(in->collector, in->image, in->body);
}

static void read_unload(const struct incoming_record *in)
{
	code_map_unload(in->image, ((const struct unload_record *)in->body)->start);
}

static void read_fork(const struct incoming_record *in)
{
	process_tree_forking(in->collector, in->image, ((const struct fork_record *)in->body)->number);
}

static void expect_child(const struct incoming_record *in, const struct exec_record *record)
{
	struct collector *collector = in->collector;
	// A spawn is told afterwards, when the child may have reported, or even ended.
	uint32_t row = map_get(&collector->tree.row_by_pid, (uint64_t)record->child_pid);
	const struct process *known = &collector->profile->processes.items[row];
	if (known->recorded && known->parent_pid == in->image->process->pid &&
	    known->end_time + NS_PER_S > collector->accounts->time)
		return;
	struct live_process *child = process_tree_process(collector, record->child_pid);
	process_tree_set_parent(collector, child, in->image->process->account.row);
	if (!child->image)
		process_tree_expect_exec(collector, child, record->verdict, record->path);
}

static void read_exec(const struct incoming_record *in)
{
	const struct exec_record *record = in->body;
	if (record->verdict >= VERDICT_COUNT)
		return;
	if (record->child_pid > 0) {
		expect_child(in, record);
	} else if (record->child_pid == 0) {
		process_tree_expect_exec(in->collector, in->image->process, record->verdict, record->path);
		space_begin_exit(in->collector->accounts, in->image->space);
	} else if (record->verdict != VERDICT_LOADS) {
		blind_spot_program(in->collector, in->image->process->account.row, record->verdict,
				   record->path);
	}
}

static void read_exec_failed(const struct incoming_record *in)
{
	int32_t child_pid = ((const struct exec_failed_record *)in->body)->child_pid;
	if (child_pid == 0 && !in->image->ended) {
		in->image->process->exec_pending = false;
		space_cancel_exit(in->collector->accounts, in->image->space);
	}
	ARRAY_EACH(process, &in->collector->tree.processes)
		if (child_pid > 0 && (*process)->pid == child_pid)
			(*process)->exec_pending = false;
}

static void read_exit(const struct incoming_record *in)
{
	stored_process(in->collector, in->image->process)->exit =
		((const struct exit_record *)in->body)->status;
	space_begin_exit(in->collector->accounts, in->image->space);
}

static void read_reaped(const struct incoming_record *in)
{
	const struct reaped_record *record = in->body;
	uint32_t row = map_get(&in->collector->tree.row_by_pid, (uint64_t)record->pid);
	if (row)
		in->collector->profile->processes.items[row].exit = record->status;
}

static void read_blind_spot(const struct incoming_record *in)
{
	blind_spot_reported(in->collector, in->image, in->body);
}

static void read_moment(const struct incoming_record *in)
{
	moments_read(in->collector, in->body);
}

static void read_context(const struct incoming_record *in)
{
	contexts_change(in->collector, in->reader, in->body, in->bytes - sizeof(struct context_record));
}

static bool all_are_exiting(const struct process_tree *tree)
{
	ARRAY_EACH(entry, &tree->processes) {
		const struct live_process *process = *entry;
		if (!process->dead &&
		    (!process->image || !process->image->space->is_exiting || process->exec_pending))
			return false;
	}
	return !tree->fork_snapshots.count;
}

static void read_mapping(const struct incoming_record *in)
{
	const struct mapping_change *change = in->body;
	if (!in->image->ended)
		mappings_change(in->reader->actor, mappings_resource(in->collector->profile), *change,
				change->slot < SITE_SLOT_COUNT ? in->reader->sites[change->slot] : 0);
}

static void read_deep_stack(const struct incoming_record *in)
{
	deep_stacks_read(in->collector, in->reader, in->body, in->bytes);
}

static void read_stack_use(const struct incoming_record *in)
{
	deep_stacks_read_use(in->collector, in->reader, in->body);
}

static void read_globals(const struct incoming_record *in)
{
	survey_add_globals(in->collector, in->image, in->body);
}

static void read_sync(const struct incoming_record *in)
{
	const struct sync_record *record = in->body;
	struct collector *collector = in->collector;
	struct ring *ring = in->reader->ring;
	if (watch_hold(collector->watch, in->reader, *record))
		return;
	if (record->reason == SYNC_SURVEY || record->reason == SYNC_SURVEYED) {
		survey_hold(collector, in->reader, *record);
	} else if (record->reason == SYNC_LAST_WORDS && all_are_exiting(&collector->tree)) {
		collector->waiting_ring = ring;
		collector->waiting_ticket = record->ticket;
	} else {
		ring_answer(ring, record->ticket);
	}
}

static void read_access(const struct incoming_record *in)
{
	usage_read(in->collector, in->image, in->body);
}

static void read_scan(const struct incoming_record *in)
{
	leak_checks_request(in->collector, in->reader, in->body);
}

static const struct {
	void (*read)(const struct incoming_record *in);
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

bool record_dispatch(struct collector *collector, struct reader *reader, unsigned type, const void *body,
		     size_t bytes)
{
	bool is_resource = resources_reads(type);
	if (!is_resource && (type >= RECORD_TYPE_COUNT || !kinds[type].read || bytes < kinds[type].min_bytes))
		return false;
	uint64_t copy[RECORD_MAX_BODY_BYTES / sizeof(uint64_t) + 1];
	*(char *)mempcpy(copy, body, bytes) = '\0';
	if (is_resource)
		return resources_read(collector, reader, type, copy, bytes);
	kinds[type].read(&(struct incoming_record){ collector, reader, reader->image, copy, bytes });
	return true;
}
