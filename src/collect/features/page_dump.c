/// --track globals and --track pagemap: reads which pages of a process are resident, and their states, at its
/// end and at snapshots.
#include "base/memory.h"
#include "base/pagemap.h"
#include "collect/core/state.h"
#include "measure/page_states.h"
#include "wire/layout_records.h"
#include "wire/trackers.h"

enum {
	MAX_PAGE_ROWS = 1 << 20
};

struct binary_data {
	uint32_t module;
	uint64_t bias, start, end;
	bool measured;
	struct page_runs runs;
};

struct page_dumps {
	struct collector *collector;
};

/// One reading of one process, which goes to the worker and back.
struct dump_job {
	struct collector *collector;
	struct page_dump row;
	char *command;
	struct waiting_thread thread; ///< Zeroed if none waits.
	uint32_t ticket;
	ARRAY(struct binary_data) binaries;
	bool wants_states, has_states;
	struct page_states states;
};

static bool is_tracked(const struct collector *collector, uint32_t tracker_bit)
{
	return collector->settings.trackers & tracker_bit;
}

static struct data_segment *segment_of(struct profile *profile, uint32_t module)
{
	ARRAY_EACH(segment, &profile->data_segments)
		if (segment->module == module)
			return segment;
	size_t row = array_add(&profile->data_segments, { module });
	return &profile->data_segments.items[row];
}

static struct error *start(void *state, struct collector *collector)
{
	((struct page_dumps *)state)->collector = collector;
	return NULL;
}

/// Notes where a binary's data is. The agent then asks for its pages to be read.
static void read_globals(const struct incoming_record *in)
{
	const struct globals_record *record = in->body;
	struct collector *collector = ((struct page_dumps *)in->state)->collector;
	struct image *image = in->image;
	const struct placement *found = code_map_placement(&image->code, record->start);
	if (!found || !found->module || record->end > found->end || record->end < record->start)
		return;
	struct placement *placement = image->code.placements.items + (found - image->code.placements.items);
	placement->data_start = record->start;
	struct data_segment *segment = segment_of(collector->profile, placement->module);
	segment->bytes = record->bytes;
	segment->thread_local_bytes = record->thread_local_bytes;
	segment->in_full = is_tracked(collector, TRACKER_BIT(globals));
}

static int compare_runs(const void *left, const void *right)
{
	const struct data_run *a = left, *b = right;
	return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

static void join_runs(struct profile *profile)
{
	array_sort(&profile->data_runs, compare_runs);
	size_t count = 0;
	ARRAY_EACH(run, &profile->data_runs) {
		struct data_run *last = count ? &profile->data_runs.items[count - 1] : NULL;
		if (last && last->module == run->module && run->address <= last->address + last->bytes)
			last->bytes = GREATER(last->bytes, run->address + run->bytes - last->address);
		else
			profile->data_runs.items[count++] = *run;
	}
	profile->data_runs.count = count;
}

static void enter_states(struct profile *profile, const struct dump_job *job)
{
	const struct page_states *states = &job->states;
	if (!job->has_states) {
		profile_note(
			profile, "pagemap", 0, "%s",
			pagemap_exists()
				? "The pages of some processes, which had gone or may not be looked at."
				: "The states of pages: --track pagemap needs /proc/PID/pagemap, which this "
				  "kernel lacks. In place of gVisor, use docker run --runtime=runc.");
		return;
	}
	if (states->are_contents_denied)
		profile_note(
			profile, "pagemap", 0,
			"Which pages hold only zeroes, so those count as written: reading another process's "
			"memory is denied. Use sudo, sysctl kernel.yama.ptrace_scope=0, or docker run "
			"--cap-add=SYS_PTRACE.");
	if (profile->page_dumps.count &&
	    profile->page_areas.count + profile->page_spans.count > MAX_PAGE_ROWS) {
		profile_note(profile, "pagemap", 0,
			     "The pages of later processes, once a million stretches were stored.");
		return;
	}
	uint32_t row = (uint32_t)array_add(&profile->page_dumps, job->row);
	profile->page_dumps.items[row].command = profile_intern(profile, job->command);
	uint32_t first_area = (uint32_t)profile->page_areas.count;
	ARRAY_EACH(area, &states->areas) {
		const char permissions[] = { area->readable ? 'r' : '-', area->writable ? 'w' : '-',
					     area->executable ? 'x' : '-', area->shared ? 's' : 'p', '\0' };
		array_add(&profile->page_areas,
			  { row, area->start, area->end - area->start, profile_intern(profile, permissions),
			    profile_intern(profile, area->name) });
	}
	ARRAY_EACH(span, &states->spans)
		array_add(&profile->page_spans,
			  { first_area + span->area, span->offset, span->bytes, span->state });
}

static void enter_dump(void *argument)
{
	SCOPED(memory) struct dump_job *job = argument;
	struct profile *profile = job->collector->profile;
	ARRAY_EACH(binary, &job->binaries) {
		segment_of(profile, binary->module)->measured |= binary->measured;
		ARRAY_EACH(run, &binary->runs) {
			uint64_t start = GREATER(run->start, binary->start),
				 end = LESSER(run->end, binary->end);
			array_add(&profile->data_runs, { binary->module, start - binary->bias, end - start });
		}
		array_free(&binary->runs);
	}
	join_runs(profile);
	if (job->wants_states)
		enter_states(profile, job);
	intake_answer(&job->collector->intake, job->thread, job->ticket);
	array_free(&job->binaries);
	drop_page_states(&job->states);
	free(job->command);
}

static void read_pages(void *argument)
{
	struct dump_job *job = argument;
	const uint64_t page_bytes = (uint64_t)getpagesize();
	SCOPED(fd) int fd = pagemap_open(job->row.pid);
	ARRAY_EACH(binary, &job->binaries)
		binary->measured =
			fd >= 0 && pagemap_scan(fd, PAGEMAP_WITH_SHARING, binary->start & -page_bytes,
						(binary->end + page_bytes - 1) & -page_bytes, &binary->runs);
	job->has_states = job->wants_states && page_states_read(job->row.pid, &job->states);
	collector_post(job->collector, enter_dump, job);
}

static struct dump_job *dump_job_new(struct collector *collector, const struct live_process *process)
{
	struct dump_job *job = NEW(struct dump_job);
	job->collector = collector;
	job->row = (struct page_dump){ .pid = process->pid, .time = collector->accounts->time };
	job->command = string_copy(
		profile_text(collector->profile, stored_process(&collector->tree, process)->command));
	job->wants_states = is_tracked(collector, TRACKER_BIT(pagemap));
	return job;
}

/// The thread is answered once the pages have been read.
static bool hold_thread(void *state, struct reader *reader, struct sync_record record)
{
	if (record.reason != SYNC_PAGEMAP_AT_EXIT && record.reason != SYNC_PAGEMAP_AT_SNAPSHOT)
		return false;
	struct collector *collector = ((struct page_dumps *)state)->collector;
	const struct image *image = reader->image;
	struct dump_job *job = dump_job_new(collector, image->process);
	job->thread = reader_thread(reader);
	job->ticket = record.ticket;
	// After a snapshot there is nothing to do but to queue up behind its surveys.
	job->row.at_end = record.reason == SYNC_PAGEMAP_AT_EXIT;
	job->wants_states &= job->row.at_end;
	ARRAY_EACH(placement, &image->code.placements)
		if (placement->data_start)
			array_add(&job->binaries, { placement->module, placement->bias, placement->data_start,
						    placement->end });
	worker_post(collector->io_worker, read_pages, job);
	return true;
}

/// Reads every living process while it runs on.
static void dump_all(void *state)
{
	struct collector *collector = ((struct page_dumps *)state)->collector;
	ARRAY_EACH(process, &collector->tree.processes)
		if (is_tracked(collector, TRACKER_BIT(pagemap)) && !(*process)->dead)
			worker_post(collector->io_worker, read_pages, dump_job_new(collector, *process));
}

const struct feature page_dump_feature = {
	.state_bytes = sizeof(struct page_dumps),
	.start = start,
	.records =
		(const struct record_handler[]){
			{ RECORD_GLOBALS, read_globals, sizeof(struct globals_record) }, { 0 } },
	.sync = hold_thread,
	.snapshot = dump_all,
};
