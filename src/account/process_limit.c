/// Merges the smallest ended threads and processes when a run has too many.
#include "account/process_limit.h"

#include "account/own_peaks.h"
#include "account/renumber.h"
#include "base/memory.h"
#include "base/units.h"

#define ALWAYS_KEPT (UINT64_MAX / 2)

enum {
	THREADS_PER_PROCESS = 4
};

/// The arrays are by old row. A row whose weight is above its threshold is kept.
struct merge_plan {
	uint64_t *process_weights, *thread_weights;
	uint32_t *new_processes, *new_threads;
	uint64_t process_threshold, thread_threshold;
};

static void drop_merge_plan(struct merge_plan *plan)
{
	free(plan->process_weights);
	free(plan->thread_weights);
	free(plan->new_processes);
	free(plan->new_threads);
}

static void weigh(struct accounts *accounts, size_t limit, struct merge_plan *plan)
{
	const struct profile *profile = accounts->profile;
	SCOPED(memory) uint64_t *sites = site_weights(accounts);
	uint64_t *threads = plan->thread_weights, *processes = plan->process_weights;
	for (uint32_t site = 1; site < accounts->site_count; site++)
		threads[accounts->sites[site].thread] += sites[site];
	for (size_t row = 1; row < profile->threads.count; row++)
		processes[profile->threads.items[row].process] += threads[row];
	plan->thread_threshold =
		weight_threshold(threads, profile->threads.count, limit * THREADS_PER_PROCESS / 2);
	plan->process_threshold = weight_threshold(processes, profile->processes.count, limit / 2);

	processes[1] = ALWAYS_KEPT;
	ARRAY_EACH(process, &accounts->processes)
		processes[(*process)->row] = ALWAYS_KEPT;
}

static void merge_processes(struct profile *profile, struct merge_plan *plan)
{
	struct process *rows = profile->processes.items;
	uint32_t count = 1, merged = 0;
	for (uint32_t row = 1; row < profile->processes.count; row++) {
		struct process process = rows[row];
		if (plan->process_weights[row] > plan->process_threshold && !process.merged_count) {
			rows[plan->new_processes[row] = count++] = process;
			continue;
		}
		if (!merged)
			rows[merged = count++] =
				(struct process){ .command = profile_intern(profile, "[small processes]"),
						  .host = process.host,
						  .rank = -1,
						  .exit = EXIT_UNKNOWN,
						  .recorded = true,
						  .start_time = process.start_time };
		plan->new_processes[row] = merged;
		rows[merged].merged_count += GREATER(process.merged_count, 1);
		raise_to(&rows[merged].resident_peak_bytes, process.resident_peak_bytes);
		rows[merged].end_time = GREATER(rows[merged].end_time, process.end_time);
		rows[merged].peak_bytes += process.peak_bytes; // So that the sum of all peaks stays right.
	}
	profile->processes.count = count;
	for (uint32_t row = 1; row < count; row++)
		rows[row].parent = plan->new_processes[rows[row].parent];
	ARRAY_EACH(unreleased, &profile->unreleased_resources)
		unreleased->process = plan->new_processes[unreleased->process];
	ARRAY_EACH(note, &profile->notes)
		note->process = plan->new_processes[note->process];
}

static void merge_threads(struct accounts *accounts, struct merge_plan *plan)
{
	struct profile *profile = accounts->profile;
	struct thread *rows = profile->threads.items;
	struct thread_account *thread_accounts = accounts->threads.items;
	SCOPED(memory) uint32_t *merged_by_process = NEW_ARRAY(uint32_t, profile->processes.count);
	uint32_t count = 1;
	for (uint32_t row = 1; row < profile->threads.count; row++) {
		struct thread thread = rows[row];
		struct thread_account account = thread_accounts[row];
		thread.process = plan->new_processes[thread.process];
		bool is_large = plan->thread_weights[row] > plan->thread_threshold && thread.tid &&
				!profile->processes.items[thread.process].merged_count;
		if (is_large || account.is_active) {
			thread_accounts[count] = account;
			rows[plan->new_threads[row] = count++] = thread;
			continue;
		}
		uint32_t *merged = &merged_by_process[thread.process];
		if (!*merged) {
			thread_accounts[ *merged = count++] = (struct thread_account){ 0 };
			rows[*merged] = (struct thread){ thread.process, 0,
							 profile_intern(profile, "[small threads]"),
							 thread.start_time };
		}
		plan->new_threads[row] = *merged;
		thread_accounts[*merged].live_bytes += account.live_bytes;
		raise_to(&thread_accounts[*merged].peak_bytes,
			 GREATER(account.peak_bytes, thread_accounts[*merged].live_bytes));
	}
	profile->threads.count = accounts->threads.count = count;
}

static uint32_t move_to_new_thread(void *context, uint32_t old_node, struct origin *origin)
{
	origin->thread = ((const struct merge_plan *)context)->new_threads[origin->thread];
	return old_node;
}

/// Commands, titles and threads' names are borrowed from the pool, and only these rows hold them.
static void forget_names(struct profile *profile)
{
	SCOPED(memory) bool *is_used = NEW_ARRAY(bool, profile->strings.texts.count);
	ROWS_EACH(process, &profile->processes)
		is_used[process->command] = is_used[process->title] = true;
	ROWS_EACH(thread, &profile->threads)
		is_used[thread->name] = true;
	string_pool_sweep(&profile->strings, is_used);
}

void process_limit_enforce(struct accounts *accounts, size_t limit, size_t active_count)
{
	struct profile *profile = accounts->profile;
	size_t process_count = profile->processes.count, thread_count = profile->threads.count;
	// The living cannot be merged, so they do not count.
	if (process_count <= limit + accounts->processes.count &&
	    thread_count <= limit * THREADS_PER_PROCESS + active_count)
		return;
	profile_note(profile, "merged_processes", 0,
		     "The run had more processes or threads than the budget of %s and %s (--max-processes), "
		     "so the smallest were merged. Totals are exact.",
		     format_count(limit).text, format_count(limit * THREADS_PER_PROCESS).text);

	SCOPED(merge_plan)
	struct merge_plan plan = { NEW_ARRAY(uint64_t, process_count), NEW_ARRAY(uint64_t, thread_count),
				   NEW_ARRAY(uint32_t, process_count), NEW_ARRAY(uint32_t, thread_count) };
	own_peaks_update(accounts);
	weigh(accounts, limit, &plan);
	if (process_count <= limit)
		plan.process_threshold = 0;
	for (size_t row = 1; row < process_count && process_count <= limit; row++)
		plan.process_weights[row]++;
	merge_processes(profile, &plan);
	merge_threads(accounts, &plan);
	ARRAY_EACH(process, &accounts->processes)
		(*process)->row = plan.new_processes[(*process)->row];
	sites_renumber(accounts, move_to_new_thread, &plan,
		       (struct renumbering){ .threads = plan.new_threads, .processes = plan.new_processes });
	if (!accounts->observers.log) // A log cannot give a string's number to another.
		forget_names(profile);
}
