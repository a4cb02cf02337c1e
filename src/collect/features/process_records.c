/// Reads the records that describe processes: their threads, forks, execs and exits, their code, and their
/// contexts.
#include "base/memory.h"
#include "collect/code/script_frames.h"
#include "collect/core/feature.h"
#include "collect/intake/contexts.h"
#include "collect/intake/reader.h"
#include "collect/processes/blind_spots.h"
static void read_thread(const struct incoming_record *in)
{
	struct thread_record *record = in->body;
	struct reader *reader = in->reader;
	record->name[sizeof record->name - 1] = '\0';
	reader_set_thread(reader, accounts_add_thread(in->intake->accounts, &in->image->process->account,
						      record->tid, record->name));
	contexts_start_thread(reader);
	map_put(&in->image->thread_rows, record->handle, reader->actor.thread);
}

static void read_thread_name(const struct incoming_record *in)
{
	const struct thread_name_record *record = in->body;
	struct profile *profile = in->intake->accounts->profile;
	uint32_t row = map_get(&in->image->thread_rows, record->handle);
	if (row)
		profile->threads.items[row].name =
			string_pool_borrow(&profile->strings, record->name, sizeof record->name);
}

static void read_start(const struct incoming_record *in)
{
	const struct start_record *record = in->body;
	process_tree_image_started(in->intake->tree, in->image, record, record->executable);
}

static void read_command(const struct incoming_record *in)
{
	process_tree_set_command(in->intake->tree, in->image->process, in->body, in->bytes);
}

static void read_module(const struct incoming_record *in)
{
	const struct module_record *record = in->body;
	code_map_load(in->intake->code_map, &in->image->code, record, record->path);
}

static void read_script_frame(const struct incoming_record *in)
{
	script_frames_add(in->intake->code_map, in->body, in->bytes);
}

static void read_jit_code(const struct incoming_record *in)
{
	jit_code_add_part(&in->image->code.jit, in->intake->accounts->profile,
			  in->image->process->account.row, in->body, in->bytes);
}

static void read_perf_map(const struct incoming_record *in)
{
	const struct perf_map_record *record = in->body;
	SCOPED(memory) char *path = string_format(PERF_MAP_PREFIX "%d" PERF_MAP_SUFFIX, record->own_pid);
	// The image's number keeps apart the processes that had one id.
	uint32_t module = code_map_module(in->intake->code_map, in->image->process->pid,
					  &(struct module_record){ .modified_ns = in->image->number }, path);
	jit_code_set_map(&in->image->code.jit, in->intake->accounts->profile, module);
}

static void read_unload(const struct incoming_record *in)
{
	code_map_unload(&in->image->code, ((const struct unload_record *)in->body)->start);
}

static void read_fork(const struct incoming_record *in)
{
	process_tree_forking(in->intake->tree, in->image, ((const struct fork_record *)in->body)->number);
}

static void read_exec(const struct incoming_record *in)
{
	const struct exec_record *record = in->body;
	if (record->preload_status >= PRELOAD_STATUS_COUNT)
		return;
	if (record->child_pid > 0) {
		process_tree_spawned(in->intake->tree, in->image->process, record->child_pid,
				     record->preload_status, record->path);
	} else if (record->child_pid == 0) {
		process_tree_expect_exec(in->intake->tree, in->image->process, record->preload_status,
					 record->path);
		space_begin_exit(in->intake->accounts, in->image->space);
	} else if (record->preload_status != PRELOAD_OK) {
		blind_spot_program(in->intake->accounts->profile, in->image->process->account.row,
				   record->preload_status, record->path);
	}
}

static void read_exec_failed(const struct incoming_record *in)
{
	int32_t child_pid = ((const struct exec_failed_record *)in->body)->child_pid;
	if (child_pid == 0 && !in->image->ended) {
		in->image->process->exec_pending = false;
		space_cancel_exit(in->intake->accounts, in->image->space);
	}
	ARRAY_EACH(process, &in->intake->tree->processes)
		if (child_pid > 0 && (*process)->pid == child_pid)
			(*process)->exec_pending = false;
}

static void read_exit(const struct incoming_record *in)
{
	stored_process(in->intake->tree, in->image->process)->exit =
		((const struct exit_record *)in->body)->status;
	space_begin_exit(in->intake->accounts, in->image->space);
}

static void read_reaped(const struct incoming_record *in)
{
	const struct reaped_record *record = in->body;
	uint32_t row = map_get(&in->intake->tree->row_by_pid, (uint64_t)record->pid);
	if (row)
		in->intake->accounts->profile->processes.items[row].exit = record->status;
}

static void read_blind_spot(const struct incoming_record *in)
{
	blind_spot_reported(in->intake->tree, in->image, in->body);
}

static void read_context(const struct incoming_record *in)
{
	contexts_change(in->intake, in->reader, in->body, in->bytes - sizeof(struct context_record));
}

static const struct record_handler records[] = {
	{ RECORD_THREAD, read_thread, sizeof(struct thread_record) },
	{ RECORD_THREAD_NAME, read_thread_name, sizeof(struct thread_name_record) },
	{ RECORD_START, read_start, offsetof(struct start_record, executable) },
	{ RECORD_COMMAND, read_command, 0 },
	{ RECORD_MODULE, read_module, offsetof(struct module_record, path) },
	{ RECORD_SCRIPT_FRAME, read_script_frame, sizeof(struct script_frame_record) },
	{ RECORD_JIT_CODE, read_jit_code, sizeof(struct jit_code_record) },
	{ RECORD_PERF_MAP, read_perf_map, sizeof(struct perf_map_record) },
	{ RECORD_UNLOAD, read_unload, sizeof(struct unload_record) },
	{ RECORD_FORK, read_fork, sizeof(struct fork_record) },
	{ RECORD_EXEC, read_exec, sizeof(struct exec_record) },
	{ RECORD_EXEC_FAILED, read_exec_failed, sizeof(struct exec_failed_record) },
	{ RECORD_EXIT, read_exit, sizeof(struct exit_record) },
	{ RECORD_REAPED, read_reaped, sizeof(struct reaped_record) },
	{ RECORD_BLIND_SPOT, read_blind_spot, sizeof(struct blind_spot_record) },
	{ RECORD_CONTEXT, read_context, sizeof(struct context_record) },
	{ 0 },
};

const struct feature process_records_feature = { .records = records };
