/// Applies perf's records of processes, threads and mappings.
#include "open/perf/tasks.h"

#include "base/memory.h"
#include "base/text.h"

#define KERNEL_NAME "[kernel.kallsyms]"

enum {
	MISC_MMAP_HAS_BUILD_ID = 1 << 14,
	MISC_BUILD_ID_HAS_SIZE = 1 << 15,
	BUILD_ID_BYTES = 20,
};

void drop_perf_tasks(struct perf_tasks *tasks)
{
	ARRAY_EACH(process, &tasks->processes)
		array_free(&process->mappings);
	array_free(&tasks->processes);
	array_free(&tasks->threads);
	map_free(&tasks->process_of_pid);
	map_free(&tasks->thread_of_tid);
}

static text_id intern(const struct perf_tasks *tasks, const char *text)
{
	return profile_intern(tasks->files->import->profile, text);
}

static uint32_t add_process(struct perf_tasks *tasks, int32_t pid)
{
	struct process facts = { .pid = pid, .rank = -1, .exit = EXIT_UNKNOWN, .recorded = true };
	facts.command = pid ? 0 : intern(tasks, "[idle]");
	uint32_t index = (uint32_t)array_add(&tasks->processes, { facts });
	map_put(&tasks->process_of_pid, (uint32_t)pid, index + 1);
	return index;
}

static uint32_t process_of(struct perf_tasks *tasks, int32_t pid)
{
	uint32_t number = map_get(&tasks->process_of_pid, (uint32_t)pid);
	return number ? number - 1 : add_process(tasks, pid);
}

static struct perf_thread *add_thread(struct perf_tasks *tasks, uint32_t process, int32_t tid)
{
	size_t index = array_add(&tasks->threads, { { .tid = tid }, process });
	map_put(&tasks->thread_of_tid, (uint32_t)tid, (uint32_t)index + 1);
	tasks->processes.items[process].thread_count++;
	return &tasks->threads.items[index];
}

static struct perf_thread *thread_of(struct perf_tasks *tasks, int32_t pid, int32_t tid)
{
	uint32_t process = process_of(tasks, pid), number = map_get(&tasks->thread_of_tid, (uint32_t)tid);
	if (number && tasks->threads.items[number - 1].process == process)
		return &tasks->threads.items[number - 1];
	return add_thread(tasks, process, tid);
}

static void take_fork(struct perf_tasks *tasks, const struct perf_record *record)
{
	struct cursor body = record->body;
	int32_t pid = (int32_t)cursor_u32(&body), parent_pid = (int32_t)cursor_u32(&body);
	int32_t tid = (int32_t)cursor_u32(&body), parent_tid = (int32_t)cursor_u32(&body);
	struct perf_thread creator = *thread_of(tasks, parent_pid, parent_tid);
	uint32_t process = pid == parent_pid ? creator.process : add_process(tasks, pid);
	struct perf_thread *thread = add_thread(tasks, process, tid);
	thread->facts.name = creator.facts.name;
	thread->facts.start_time = record->time;
	if (pid == parent_pid)
		return;

	struct perf_process *child = &tasks->processes.items[process];
	const struct perf_process *parent = &tasks->processes.items[creator.process];
	child->parent = creator.process + 1;
	child->facts.parent_pid = parent_pid;
	child->facts.start_time = record->time;
	// With this flag, perf describes a process that ran before it, and its own mappings follow.
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return;
	child->facts.command = parent->facts.command;
	child->facts.executable = parent->facts.executable;
	thread->root_sp = creator.root_sp;
	ARRAY_EACH(mapping, &parent->mappings)
		array_add(&child->mappings, *mapping);
}

static void take_exit(struct perf_tasks *tasks, const struct perf_record *record)
{
	struct cursor body = record->body;
	int32_t pid = (int32_t)cursor_u32(&body);
	cursor_u32(&body);
	struct perf_thread *thread = thread_of(tasks, pid, (int32_t)cursor_u32(&body));
	struct perf_process *process = &tasks->processes.items[thread->process];
	process->thread_count -= !thread->has_ended;
	thread->has_ended = true;
	if (!process->thread_count) {
		process->facts.end_time = record->time;
		array_free(&process->mappings);
	}
}

static void take_name(struct perf_tasks *tasks, const struct perf_record *record)
{
	struct cursor body = record->body;
	int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
	struct perf_thread *thread = thread_of(tasks, pid, tid);
	struct perf_process *process = &tasks->processes.items[thread->process];
	// perf gives this name to the child that will run its command.
	bool is_perfs_child = thread->facts.name == intern(tasks, "perf-exec");
	thread->facts.name = intern(tasks, cursor_text(body));
	if (pid == tid)
		process->facts.command = thread->facts.name;
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		tasks->first_program = tasks->first_program ? tasks->first_program : thread->facts.name;
		if (is_perfs_child && !tasks->started_program)
			tasks->started_program = thread->facts.name;
		process->mappings.count = 0;
		process->facts.executable = 0;
		process->thread_count +=
			thread->has_ended; // Another thread's exec ends the first, and takes its id.
		thread->has_ended = false;
		thread->root_sp = 0;
	}
}

static char *format_build_id(struct cursor id, size_t bytes)
{
	return build_id_format((struct bytes){ id.at, LESSER(bytes, id.left) });
}

static uint32_t add_code(struct perf_tasks *tasks, struct perf_process *process, const char *path,
			 const char *build_id, uint64_t inode)
{
	bool is_file = *path == '/' && !starts_with(path, "//anon") && !starts_with(path, "/memfd:") &&
		       !starts_with(path, "/dev/zero") && !starts_with(path, "/anon_hugepage");
	if (is_file && !process->facts.executable)
		process->facts.executable = intern(tasks, path);
	if (is_file || strcmp(path, "[vdso]") == 0)
		return code_files_add(tasks->files, path, build_id, inode);
	SCOPED(memory) char *map = string_format("/tmp/perf-%d.map", process->facts.pid);
	return code_files_add(tasks->files, map, "", 0);
}

static void take_mapping(struct perf_tasks *tasks, const struct perf_record *record)
{
	struct cursor body = record->body;
	int32_t pid = (int32_t)cursor_u64(&body);
	struct file_mapping mapping = { .start = cursor_u64(&body) };
	mapping.end = mapping.start + cursor_u64(&body);
	mapping.offset = cursor_u64(&body);
	bool is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	struct cursor id = { 0 };
	uint64_t inode = 0, id_bytes = 0;
	if (record->type == PERF_RECORD_MMAP2) {
		struct cursor identity = cursor_take(&body, 3, sizeof(uint64_t));
		if (record->misc & MISC_MMAP_HAS_BUILD_ID) {
			id_bytes = cursor_u32(&identity) & UINT8_MAX;
			id = identity;
		} else {
			cursor_u64(&identity); // The device, which an overlay file system changes.
			inode = cursor_u64(&identity);
		}
		cursor_u64(&body); // The protection and the flags.
	}
	const char *path = cursor_text(body);
	SCOPED(memory) char *build_id = format_build_id(id, id_bytes);

	if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER) {
		uint32_t index = process_of(tasks, pid);
		struct perf_process *process = &tasks->processes.items[index];
		mapping.file = is_code ? add_code(tasks, process, path, build_id, inode) : 0;
		mapping_list_put(&process->mappings, mapping);
		tasks->boundary_bits |= mapping.start | mapping.end;
	} else if (starts_with(path, KERNEL_NAME)) {
		tasks->kernel.symbol = intern(tasks, path + strlen(KERNEL_NAME));
		tasks->kernel.symbol_address = mapping.offset;
		tasks->kernel.build_id = *build_id ? intern(tasks, build_id) : tasks->kernel.build_id;
	}
}

static void take_build_id(struct perf_tasks *tasks, const struct perf_record *record)
{
	struct cursor body = record->body;
	cursor_u32(&body); // The process of a virtual machine.
	struct cursor id = cursor_take(&body, BUILD_ID_BYTES, 1);
	size_t bytes = cursor_u32(&body) & UINT8_MAX;
	SCOPED(memory)
	char *build_id = format_build_id(id, record->misc & MISC_BUILD_ID_HAS_SIZE ? bytes : BUILD_ID_BYTES);
	if (strcmp(cursor_text(body), KERNEL_NAME) == 0)
		tasks->kernel.build_id = intern(tasks, build_id);
	else
		code_files_set_build_id(tasks->files, cursor_text(body), build_id);
}

void perf_tasks_update(struct perf_tasks *tasks, const struct perf_record *record)
{
	if (record->type == PERF_RECORD_FORK)
		take_fork(tasks, record);
	else if (record->type == PERF_RECORD_EXIT)
		take_exit(tasks, record);
	else if (record->type == PERF_RECORD_COMM)
		take_name(tasks, record);
	else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		take_mapping(tasks, record);
	else if (record->type == RECORD_BUILD_ID)
		take_build_id(tasks, record);
}

struct perf_thread *perf_tasks_sampled(struct perf_tasks *tasks, int32_t pid, int32_t tid)
{
	struct profile *profile = tasks->files->import->profile;
	struct perf_thread *thread = thread_of(tasks, pid, tid);
	struct perf_process *process = &tasks->processes.items[thread->process];
	if (!process->row) {
		process->facts.parent = process->parent ? tasks->processes.items[process->parent - 1].row : 0;
		process->row = (uint32_t)array_add(&profile->processes, process->facts);
	}
	if (!thread->row) {
		thread->facts.process = process->row;
		thread->row = (uint32_t)array_add(&profile->threads, thread->facts);
	}
	return thread;
}

void perf_tasks_finish(struct perf_tasks *tasks, uint64_t start_time, uint64_t end_time)
{
	struct profile *profile = tasks->files->import->profile;
	ARRAY_EACH(process, &tasks->processes) {
		struct process *facts = &process->facts;
		facts->start_time -= LESSER(facts->start_time, start_time);
		facts->end_time = facts->end_time ? facts->end_time : end_time;
		facts->end_time -= LESSER(facts->end_time, start_time);
		if (process->row)
			profile->processes.items[process->row] = *facts;
	}
	ARRAY_EACH(thread, &tasks->threads) {
		thread->facts.start_time -= LESSER(thread->facts.start_time, start_time);
		if (thread->row)
			profile->threads.items[thread->row] = thread->facts;
	}
}

uint8_t perf_tasks_page_shift(const struct perf_tasks *tasks)
{
	const int least = 12, most = 16;
	int shift = tasks->boundary_bits ? __builtin_ctzll(tasks->boundary_bits) : least;
	return (uint8_t)(shift < least || shift > most ? least : shift);
}
