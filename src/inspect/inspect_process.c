/// Inspects a running process: stops it, reads it, lets it go, and only then works the figures out.
#include "base/file.h"
#include "base/memory.h"
#include "base/quote.h"
#include "base/units.h"
#include "inspect/graph_scan.h"
#include "inspect/ledger.h"
#include "inspect/live_process.h"
#include "inspect/walk_notes.h"
#include "measure/cgroup.h"

#include <limits.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define TRANSFER_LIMIT_NS (10 * NS_PER_S)

enum {
	MAX_COMMAND_BYTES = 4096
};

static char *read_command(int32_t tid)
{
	char text[MAX_COMMAND_BYTES + 1] = "";
	file_peek(text, MAX_COMMAND_BYTES, "/proc/%d/cmdline", tid);
	size_t length = MAX_COMMAND_BYTES;
	while (length && !text[length - 1]) // A program that sets its title pads it.
		length--;
	SCOPED(array) ARRAY(char *) words = { 0 };
	for (char *at = text; at < text + length; at += strlen(at) + 1)
		array_add(&words, at);
	array_add(&words, NULL);
	return words.count == 2 ? string_copy(text) : shell_join(words.items);
}

static void describe_process(const struct inspected_process *process, struct profile *profile)
{
	struct utsname system = { 0 };
	uname(&system);
	char executable[PATH_MAX] = "";
	SCOPED(memory) char *link = string_format("/proc/%d/exe", process->living_tid);
	SCOPED(memory) char *command = read_command(process->living_tid);
	struct process *row = &profile->processes.items[1];
	row->pid = process->pid;
	row->parent_pid = process->usage.parent_pid;
	row->command = profile_intern(profile, command);
	row->executable = readlink(link, executable, sizeof executable - 1) > 0
				  ? profile_intern(profile, executable)
				  : 0;
	row->host = profile->run.host = profile_intern(profile, system.nodename);
}

static void add_threads(struct inspection *inspection, const struct stop_result *stop)
{
	for (size_t i = 0; i < stop->thread_count; i++) {
		struct inspected_thread *thread = array_extend(&inspection->threads, 1);
		thread->tid = stop->threads[i].tid;
		thread->registers = stop->threads[i].registers;
		if (file_peek(thread->name, sizeof thread->name, "/proc/%d/comm", thread->tid))
			thread->name[strcspn(thread->name, "\n")] = '\0';
	}
	struct profile *profile = inspection->accounts->profile;
	inspection->scan.stopped.threads_unknown = stop->lacks_threads;
	if (stop->lacks_threads || stop->has_unsafe_threads)
		profile_note(profile, "not_stopped", 0, "A thread %s, so a few blocks may be wrong.",
			     stop->lacks_threads ? "did not stop in time"
						 : "had to be stopped inside malloc");
	for (const struct stopped_thread *thread = stop->threads; thread < stop->threads + stop->thread_count;
	     thread++)
		if (thread->is_disturbed)
			profile_note(profile, "disturbed_call", 0, "The stop %s.",
				     thread->result > 0
					     ? "made a write or a receive return with part of its data"
					     : "made the timeout of a waiting system call start over");
}

static void add_totals(struct inspection *inspection, const struct inspected_process *process,
		       const struct ledger *ledger)
{
	struct profile *profile = inspection->accounts->profile;
	uint64_t total_bytes = ledger_total(ledger);
	SCOPED(cgroup) struct cgroup cgroup = { 0 };
	cgroup_follow(&cgroup, process->pid);
	struct sysinfo system = { 0 };
	sysinfo(&system);
	profile->rss_summary =
		(struct rss_summary){ total_bytes, .peak_anonymous_bytes = total_bytes - ledger->files,
				      .limit_bytes = cgroup.limit_bytes,
				      .system_bytes = (uint64_t)system.totalram * system.mem_unit };
	profile->processes.items[1].resident_peak_bytes = GREATER(process->usage.highest_bytes, total_bytes);
	struct sample *sample = &inspection->accounts->chart.current;
	sample->rss_bytes = sample->pss_bytes = total_bytes;
	sample->virtual_bytes = process->usage.virtual_bytes;
	sample->swap_bytes = process->usage.swap_bytes;
	if (process->usage.swap_bytes > total_bytes / 100)
		profile_note(profile, "swapped", 0,
			     "Another %s was in swap. It counts in the blocks' sizes, and not in the figures "
			     "for RAM.",
			     format_size(process->usage.swap_bytes).text);
	if (process->usage.huge_bytes)
		profile_note(
			profile, "hugetlb", 0,
			"The process has %s of hugetlb pages, which the kernel does not count as resident.",
			format_size(process->usage.huge_bytes).text);
	walk_notes_add_outside(&inspection->walk, &process->areas, ledger->mappings,
			       ledger->live + ledger->overhead + ledger->kept, profile);
}

static void find_modules(struct inspection *inspection, const struct inspected_process *process)
{
	struct profile *profile = inspection->accounts->profile;
	found_modules_find(inspection->source, inspection->areas, profile, &inspection->modules);
	found_modules_hold_files(&inspection->modules, process->living_tid, profile);
}

/// Roughly the anonymous memory that is in no heap.
static uint64_t count_outside(const struct inspection *inspection)
{
	return inspection->memory_bytes - LESSER(inspection->walk.walked_bytes, inspection->memory_bytes);
}

static struct error *read_process(struct inspection *inspection, struct inspected_process *process,
				  struct resident_pages *pages)
{
	const struct inspect_options *options = inspection->options;
	struct profile *profile = inspection->accounts->profile;
	inspection->source = process->source;
	inspection->areas = &process->areas;
#ifdef __aarch64__
	inspection->is_aarch64 = true;
#endif
	inspection->memory_bytes = process->usage.anonymous_bytes + process->usage.swap_bytes;
	find_modules(inspection, process);
	graph_scan_prepare(inspection);
	if (!options->no_stop) {
		inspected_process_announce(process, options, true);
		TRY(inspected_process_stop(
			process, &(struct inspection_stop){ options->despite_transfer, TRANSFER_LIMIT_NS }));
		add_threads(inspection, process_stop_result(process->stop));
	}
	// First, since reading the memory brings pages in.
	resident_pages_read(process->pid, true, NULL, pages);
	find_modules(inspection, process); // A library may have come or gone.
	if (!kernel_roots_read(process->living_tid, process->source, &(struct scan_record){ 0 },
			       &inspection->scan.stopped.kernel_roots))
		inspection->scan.unread_places |= UNREAD_EPOLL;
	inspection_walk(inspection);
	inspection_read_pointers(inspection, count_outside(inspection));
	bool is_alive = inspected_process_is_alive(process);
	inspected_process_resume(process);
	profile->run.stopped_ns = process->stopped_ns;
	return is_alive ? NULL : error_new("it ended while it was read");
}

struct error *inspect_process(int32_t pid, const struct inspect_options *options, struct profile **out)
{
	SCOPED(inspected_process) struct inspected_process *process = NULL;
	TRY(inspected_process_open(pid, &process));
	SCOPED(inspection)
	struct inspection *inspection =
		inspection_new(options, options->no_stop ? INSPECTED_RUNNING : INSPECTED_STOPPED);
	describe_process(process, inspection->accounts->profile);
	SCOPED(resident_pages) struct resident_pages pages = { 0 };
	TRY(read_process(inspection, process, &pages));

	TRY(inspection_conclude(inspection));
	struct ledger_store store = { 0 };
	struct ledger ledger = inspection_measure(inspection, &pages, &store);
	add_totals(inspection, process, &ledger);
	*out = inspection_build_profile(inspection);
	ledger_store_save(&store, *out);
	ledger_store_free(&store);
	return NULL;
}
