/// The budget for processes and threads; see budget.h.
#include "collect/accounts/stack_limit.h"

#include "base/memory.h"
#include "base/units.h"
#include "collect/accounts/renumber.h"
#include "collect/intake/reader.h"
#include "collect/resident/watch.h"

#define ALWAYS_KEPT (UINT64_MAX / 2)

/// Weights by old row; new numbers by old row.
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

static size_t process_limit(const struct collector *collector)
{
	uint64_t chosen = collector->options->recording.max_processes;
	return chosen ? LESSER(chosen, UINT32_MAX) : DEFAULT_MAX_PROCESSES;
}

static void weigh(const struct collector *collector, struct merge_plan *plan)
{
	const struct profile *profile = collector->profile;
	SCOPED(memory) uint64_t *sites = site_weights(collector);
	uint64_t *threads = plan->thread_weights, *processes = plan->process_weights;
	for (uint32_t site = 1; site < collector->accounts->site_count; site++)
		threads[collector->accounts->sites[site].thread] += sites[site];
	for (size_t row = 1; row < profile->threads.count; row++)
		processes[profile->threads.items[row].process] += threads[row];
	plan->thread_threshold = weight_threshold(threads, profile->threads.count,
						  process_limit(collector) * THREADS_PER_PROCESS / 2);
	plan->process_threshold =
		weight_threshold(processes, profile->processes.count, process_limit(collector) / 2);

	processes[1] = ALWAYS_KEPT;
	ARRAY_EACH(process, &collector->tree.processes)
		processes[(*process)->row] = ALWAYS_KEPT;
	ARRAY_EACH(reader, &collector->readers)
		threads[(*reader)->actor.thread] = ALWAYS_KEPT;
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

static void merge_threads(struct collector *collector, struct merge_plan *plan)
{
	struct profile *profile = collector->profile;
	struct thread *rows = profile->threads.items;
	struct thread_account *thread_accounts = collector->accounts->threads.items;
	SCOPED(memory) uint32_t *merged_by_process = NEW_ARRAY(uint32_t, profile->processes.count);
	uint32_t count = 1;
	for (uint32_t row = 1; row < profile->threads.count; row++) {
		struct thread thread = rows[row];
		struct thread_account account = thread_accounts[row];
		thread.process = plan->new_processes[thread.process];
		if (plan->thread_weights[row] > plan->thread_threshold && thread.tid &&
		    !profile->processes.items[thread.process].merged_count) {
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
	profile->threads.count = collector->accounts->threads.count = count;
}

/// Rows that were merged into one that stands for many are no longer found by their key.
static void renumber_map(struct map *map, const uint32_t *new_rows, const uint64_t *weights,
			 uint64_t threshold)
{
	SCOPED(map) struct map old = *map;
	*map = (struct map){ 0 };
	for (const struct map_slot *slot = old.slots; slot && slot < old.slots + old.capacity; slot++)
		if (slot->value && weights[slot->value] > threshold)
			map_put(map, slot->key, new_rows[slot->value]);
}

static void renumber_process_tree(struct collector *collector, const struct merge_plan *plan)
{
	struct process_tree *tree = &collector->tree;
	renumber_map(&tree->row_by_pid, plan->new_processes, plan->process_weights, plan->process_threshold);
	ARRAY_EACH(process, &tree->processes)
		(*process)->row = plan->new_processes[(*process)->row];
	ARRAY_EACH(fork_snapshot, &tree->fork_snapshots)
		fork_snapshot->parent_row = plan->new_processes[fork_snapshot->parent_row];
	ARRAY_EACH(image, &tree->images)
		renumber_map(&(*image)->thread_rows, plan->new_threads, plan->thread_weights,
			     plan->thread_threshold);
	ARRAY_EACH(reader, &collector->readers)
		(*reader)->actor.thread = plan->new_threads[(*reader)->actor.thread];
}

static uint32_t move_to_new_thread(void *context, uint32_t old_node, struct origin *origin)
{
	origin->thread = ((const struct merge_plan *)context)->new_threads[origin->thread];
	return old_node;
}

/// Commands and threads' names are borrowed from the pool, and only these rows hold them.
static void forget_names(struct profile *profile)
{
	SCOPED(memory) bool *is_used = NEW_ARRAY(bool, profile->strings.texts.count);
	ROWS_EACH(process, &profile->processes)
		is_used[process->command] = true;
	ROWS_EACH(thread, &profile->threads)
		is_used[thread->name] = true;
	string_pool_sweep(&profile->strings, is_used);
}

void process_limit_enforce(struct collector *collector)
{
	struct profile *profile = collector->profile;
	size_t budget = process_limit(collector), process_count = profile->processes.count,
	       thread_count = profile->threads.count;
	// The living cannot be merged, so they do not count.
	if (process_count <= budget + collector->tree.processes.count &&
	    thread_count <= budget * THREADS_PER_PROCESS + collector->readers.count)
		return;
	profile_note(profile, "merged_processes", 0,
		     "The run had more processes or threads than the budget of %s and %s (--max-processes), "
		     "so the smallest were merged. Totals are exact.",
		     format_count(budget).text, format_count(budget * THREADS_PER_PROCESS).text);

	SCOPED(merge_plan)
	struct merge_plan plan = { NEW_ARRAY(uint64_t, process_count), NEW_ARRAY(uint64_t, thread_count),
				   NEW_ARRAY(uint32_t, process_count), NEW_ARRAY(uint32_t, thread_count) };
	weigh(collector, &plan);
	if (process_count <= budget)
		plan.process_threshold = 0;
	for (size_t row = 1; row < process_count && process_count <= budget; row++)
		plan.process_weights[row]++;
	merge_processes(profile, &plan);
	merge_threads(collector, &plan);
	renumber_process_tree(collector, &plan);
	watch_renumber_processes(collector->watch, plan.new_processes);
	sites_renumber(collector, move_to_new_thread, &plan);
	if (!collector->accounts->log_writer) // A log cannot give a string's number to another.
		forget_names(profile);
}
