/// Follows the processes and threads of a perf recording, and what each process has mapped. Only those with
/// samples get a row in the profile.
#pragma once

#include "open/code_files.h"
#include "open/perf/record.h"

struct perf_process {
	struct process facts; ///< Its times are perf's.
	struct mapping_list mappings;
	uint32_t parent; ///< One more than its index, or 0.
	uint32_t row, thread_count;
};

struct perf_thread {
	struct thread facts;
	uint32_t process; ///< An index.
	uint32_t row;
	bool has_ended;
	uint64_t root_sp; ///< The stack pointer of its outermost frame, once a stack has reached that.
};

/// What the recording says of the kernel's code.
struct perf_kernel {
	text_id build_id;
	text_id symbol; ///< One whose address was recorded, which tells where the kernel was loaded.
	uint64_t symbol_address;
};

/// Zero all but `files`.
struct perf_tasks {
	struct code_files *files;
	struct perf_kernel kernel;
	ARRAY(struct perf_process) processes;
	ARRAY(struct perf_thread) threads;
	struct map process_of_pid, thread_of_tid; ///< One more than the index.
	text_id first_program; ///< The name from the first exec.
	text_id started_program; ///< The one that perf itself started; 0 if the recording does not tell.
	uint64_t boundary_bits; ///< The starts and ends of all mappings, ORed together.
};

void drop_perf_tasks(struct perf_tasks *tasks);

/// Takes the records of forks, execs, names, exits, mappings and build ids, and ignores all others.
void perf_tasks_update(struct perf_tasks *tasks, const struct perf_record *record);
/// The thread of a sample, with its row. It stays in place until the next call on `tasks`.
struct perf_thread *perf_tasks_sampled(struct perf_tasks *tasks, int32_t pid, int32_t tid);
/// Fills in the rows, with times that count from `start_time`.
void perf_tasks_finish(struct perf_tasks *tasks, uint64_t start_time, uint64_t end_time);
/// The base 2 logarithm of the recorded machine's page size, which the file tells only through its mappings.
uint8_t perf_tasks_page_shift(const struct perf_tasks *tasks);
