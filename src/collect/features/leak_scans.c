/// --leaks: serves the agents' requests for a scan. A worker stops the process and reads its memory, and the
/// main thread adds the result to the profile.
#include "base/memory.h"
#include "collect/core/state.h"
#include "graph/leak_scan.h"
#include "graph/stop_threads.h"
#include "profile/mappings.h"

enum {
	HOLDERS_PER_SCAN = 1 << 16,
	/// Past this many rows, later scans name only the module of a global.
	SPARE_ROWS = 1 << 20,
};

struct process_memory {
	struct collector *collector;
	int32_t pid;
	int memory_fd;
};

/// From a request to stop a process's threads until its request for the scan.
struct held_stop {
	uint32_t image_number;
	struct process_stop *stop;
};

struct leak_scans {
	struct collector *collector;
	struct worker *worker; ///< NULL once the recording has ended.
	ARRAY(struct process_memory) memories;
	ARRAY(struct held_stop) stops;
	struct map holder_index;
};

struct scan_job {
	struct collector *collector;
	struct scan scan;
	struct waiting_thread thread;
	uint64_t time, took_ns;
	enum scan_answer answer;
};

/// Kept with each image.
struct scan_history {
	uint64_t scanned_time; ///< Of the snapshot of its last scan; UINT64_MAX after the scan at its end.
};

extern const struct feature leak_scans_feature;

static struct leak_scans *scans_of(const struct collector *collector)
{
	return feature_state(collector, &leak_scans_feature);
}

static bool is_wanted(const struct collector_options *options)
{
	return options->recording.leaks;
}

static struct error *start(void *state, struct collector *collector)
{
	*(struct leak_scans *)state = (struct leak_scans){ collector, worker_new(false) };
	return NULL;
}

/// Takes the descriptor of its own memory that the process has sent; -1 if there is none.
static int take_memory_fd(struct leak_scans *scans, int32_t pid)
{
	ARRAY_EACH(memory, &scans->memories) {
		if (memory->pid != pid)
			continue;
		int fd = memory->memory_fd;
		*memory = scans->memories.items[--scans->memories.count];
		return fd;
	}
	return -1;
}

static void keep_memory_fd(void *argument)
{
	SCOPED(memory) struct process_memory *memory = argument;
	struct leak_scans *scans = scans_of(memory->collector);
	SCOPED(fd) int unused = take_memory_fd(scans, memory->pid);
	array_add(&scans->memories, *memory);
}

static void close_memory_fd(void *argument)
{
	SCOPED(memory) struct process_memory *memory = argument;
	SCOPED(fd) int unused = take_memory_fd(scans_of(memory->collector), memory->pid);
}

/// Before a scan, a process sends a descriptor of its own memory.
static bool receive_memory_fd(void *state, struct connection *connection)
{
	if (connection->agent_version != WIRE_VERSION || connection->carried_fd < 0)
		return false;
	struct process_memory memory = { ((struct leak_scans *)state)->collector, connection->peer.pid,
					 take_fd(&connection->carried_fd) };
	collector_post(memory.collector, keep_memory_fd, memory_copy(&memory, sizeof memory));
	return true;
}

static void release_process(void *argument)
{
	const struct scan_job *job = argument;
	intake_answer(&job->collector->intake, job->thread, job->scan.record.ticket + job->answer);
}

/// NULL if there is none.
static struct process_stop *take_stop(struct leak_scans *scans, uint32_t image_number)
{
	ARRAY_EACH(held, &scans->stops) {
		if (held->image_number != image_number)
			continue;
		struct process_stop *stop = held->stop;
		*held = scans->stops.items[--scans->stops.count];
		return stop;
	}
	return NULL;
}

static void enter_stop(void *argument)
{
	SCOPED(memory) struct scan_job *job = argument;
	struct leak_scans *scans = scans_of(job->collector);
	process_stop_free(take_stop(scans, job->thread.image));
	array_add(&scans->stops, { job->thread.image, job->scan.stop });
	release_process(job);
}

static void run_stop(void *argument)
{
	static const enum scan_answer answers[] = { [STOP_DONE] = SCAN_DONE,
						    [STOP_FORBIDDEN] = SCAN_CANNOT_TRACE,
						    [STOP_WOULD_BE_NOTICED] = SCAN_STOP_WOULD_BE_NOTICED,
						    [STOP_CALLS_UNSEEN] = SCAN_STOP_WOULD_BE_NOTICED };
	struct scan_job *job = argument;
	struct scan *scan = &job->scan;
	scan->stop = scan_stop_threads(scan->pid, &scan->record, &job->collector->control->abandoned);
	job->answer = answers[process_stop_result(scan->stop)->outcome];
	collector_post(job->collector, enter_stop, job);
}

static uint32_t enter_holder(struct collector *collector, const struct found_holder *found)
{
	struct profile *profile = collector->profile;
	struct holder holder = found->holder;
	holder.name = profile_intern(profile, found->name);
	uint64_t key =
		hash_mix(map_pair(holder.module, holder.name)) + hash_mix(~holder.address) + holder.kind;
	for (uint32_t row; (row = map_get(&scans_of(collector)->holder_index, key)); key++) {
		const struct holder *known = &profile->holders.items[row];
		if (known->kind == holder.kind && known->module == holder.module &&
		    known->address == holder.address && known->name == holder.name)
			return row;
	}
	uint32_t row = (uint32_t)array_add(&profile->holders, holder);
	map_put(&scans_of(collector)->holder_index, key, row);
	return row;
}

static void note_unread_places(struct profile *profile, const struct scan *scan)
{
	static const struct {
		enum unread_place place;
		const char *text;
	} places[] = {
		{ UNREAD_PAGES, "pages that may not be read" },
		{ UNREAD_SHARED, "shared memory that the process had not touched, or had let go of" },
		{ UNREAD_REQUESTS, "the requests that wait in io_uring or in asynchronous I/O" },
		{ UNREAD_DEVICE, "the memory of a device" },
		{ UNREAD_EPOLL, "the events of epoll, which /proc withholds for this process" },
	};
	bool has_lost = false;
	ARRAY_EACH(reach, &scan->reaches)
		has_lost |= reach->leak_class == LEAK_DEFINITE;
	for (size_t i = 0; has_lost && i < LENGTH(places); i++)
		if (scan->unread_places & places[i].place)
			profile_note(
				profile, "leaks_unread", 0,
				"Pointers in %s. A block that only those lead to is wrongly called lost.",
				places[i].text);
}

static void note_limits(struct profile *profile, const struct scan *scan)
{
	if (scan->has_disturbed_threads)
		profile_note(
			profile, "leaks_disturbed", 0,
			"Stopping a thread for a scan may have made one of its system calls return early, or "
			"wait longer than its timeout.");
	if (scan->failure)
		profile_note(profile, "leaks_unscanned", 0,
			     "A process was not scanned for leaks, because %s.", scan->failure);
	if (scan->failure)
		return;
	note_unread_places(profile, scan);
	if (scan->record.flags & (SCAN_THREADS_UNKNOWN | SCAN_INSIDE_ALLOCATOR))
		profile_note(profile, "leaks_threads", 0,
			     "Not every thread could be stopped at a safe point for the scan, so blocks that "
			     "one was "
			     "working on may count as lost.");
	if (scan->stopped.gaps_unknown)
		profile_note(profile, "leaks_gaps", 0,
			     "Some blocks were not recorded, so the scan took all the rest of the heap for "
			     "roots. What "
			     "it calls lost is lost, but it misses leaks.");
	else if (scan->record.flags & SCAN_OTHER_ALLOCATOR)
		profile_note(profile, "leaks_allocator", 0,
			     "The allocator is not glibc's, so the scan took its free memory and its tables "
			     "for roots. "
			     "What it calls lost is lost, but it misses leaks.");
	else if (scan->record.flags & SCAN_PATCHED_ALLOCATOR)
		profile_note(profile, "leaks_allocator", 0,
			     "The program or one of its libraries has an allocator of its own, and the scan "
			     "took its free memory and its tables for roots. What it calls lost is lost, but "
			     "it can miss leaks.");
}

static void enter_result(void *argument)
{
	SCOPED(memory) struct scan_job *job = argument;
	SCOPED(scan) struct scan scan = job->scan;
	struct collector *collector = job->collector;
	struct profile *profile = collector->profile;
	bool at_end = scan.record.flags & SCAN_AT_END;
	ARRAY_EACH(found, &scan.reaches) {
		struct reachability reach = *found;
		reach.site = heap_copy_site(scan.copy, reach.site);
		reach.leader_site = heap_copy_site(scan.copy, reach.leader_site);
		if (reach.leak_class >= LEAK_POSSIBLE)
			reach.holder = enter_holder(collector, &scan.holders.items[reach.holder]);
		reach.at_end = at_end;
		reach.time = job->time;
		array_add(&profile->reaches, reach);
	}
	note_limits(profile, &scan);
	profile->leak_check.end_scan_count += at_end && !scan.failure;
	profile->leak_check.scanned_bytes += scan.live_bytes;
	profile->leak_check.scan_ns += job->took_ns;
	heap_copy_free(collector->accounts, scan.copy);
}

static void run_scan(void *argument)
{
	struct scan_job *job = argument;
	uint64_t started_ns = clock_now_ns();
	scan_read(&job->scan);
	collector_post(job->collector, release_process, job);
	scan_conclude(&job->scan);
	job->took_ns = clock_now_ns() - started_ns;
	collector_post(job->collector, enter_result, job);
}

/// This runs from the inbox, and so after the job that keeps the descriptor which the process sent
/// beforehand.
static void start_scan(void *argument)
{
	struct scan_job *job = argument;
	struct leak_scans *scans = scans_of(job->collector);
	job->scan.stopped.memory_fd = take_memory_fd(scans, job->scan.pid);
	if (scans->worker) {
		worker_post(scans->worker, run_scan, job);
	} else {
		job->scan.failure = "the recording ended first";
		enter_result(job);
	}
}

static uint64_t last_snapshot_time(const struct time_slots *slots)
{
	for (size_t i = slots->boundaries.count; i--;)
		if (slots->boundaries.items[i].moment.kind == MOMENT_SNAPSHOT)
			return slots->boundaries.items[i].moment.time;
	return 0;
}

/// One process is scanned at most once for each snapshot, and once at its end.
static bool is_due(const struct image *image, const struct scan_history *history, bool at_end,
		   uint64_t snapshot_time)
{
	return !image->space->is_exiting && history->scanned_time != UINT64_MAX &&
	       (at_end || snapshot_time > history->scanned_time);
}

static void note_block(void *context, uint64_t address, struct block block)
{
	(void)address, (void)block;
	*(bool *)context = true;
}

/// Many a forked child ends with none, and its parent's heap may be large.
static bool has_own_blocks(const struct image *image)
{
	bool any = image->process->account.heap.live_bytes > 0;
	if (!any)
		live_table_each(&image->space->heap, image->space->born_us, note_block, &any);
	return any;
}

static void add_range(void *context, uint64_t address, struct block block)
{
	array_add((struct address_ranges *)context, { address, address + block.size });
}

/// Lists what the address space holds of the resource of this name, whose ids are addresses.
static void list_ranges(const struct profile *profile, const struct address_space *space, const char *name,
			struct address_ranges *out)
{
	for (size_t row = 1; row < profile->resources.count; row++)
		if (space->tables[row] &&
		    strcmp(profile_text(profile, profile->resources.items[row].name), name) == 0)
			live_table_each(space->tables[row], 0, add_range, out);
}

static void read_scan(const struct incoming_record *in)
{
	const struct scan_record *record = in->body;
	struct leak_scans *scans = in->state;
	struct collector *collector = scans->collector;
	struct reader *reader = in->reader;
	struct image *image = in->image;
	struct scan_history *history = feature_image_state(collector, &leak_scans_feature, image);
	bool at_end = record->flags & SCAN_AT_END;
	uint64_t time = at_end ? 0 : last_snapshot_time(&collector->accounts->clock);
	if (record->thread_count > SCAN_MAX_THREADS) {
		ring_answer(reader->ring, record->ticket);
		return;
	}
	bool is_scanned = is_due(image, history, at_end, time);
	SCOPED(memory) struct scan_job *job = NEW(struct scan_job);
	*job = (struct scan_job){ collector, { image->process->pid, *record }, reader_thread(reader), time };
	if (record->flags & SCAN_STOP_OTHERS) {
		if (is_scanned && scans->worker)
			worker_post(scans->worker, run_stop, TAKE(job));
		else
			ring_answer(reader->ring, record->ticket + SCAN_NOT_DUE);
		return;
	}

	SCOPED(process_stop) struct process_stop *stop = take_stop(scans, image->number);
	if (is_scanned)
		history->scanned_time = at_end ? UINT64_MAX : time;
	if (!is_scanned || !has_own_blocks(image)) {
		collector->profile->leak_check.end_scan_count += is_scanned && at_end;
		collector_post(collector, close_memory_fd,
			       memory_copy(&(struct process_memory){ collector, image->process->pid },
					   sizeof(struct process_memory)));
		process_stop_free(TAKE(stop));
		ring_answer(reader->ring, record->ticket);
		return;
	}
	job->scan.stop = TAKE(stop);
	job->scan.copy = heap_copy_new(collector->accounts, image->space);
	job->scan.holder_budget = collector->profile->reaches.count < SPARE_ROWS ? HOLDERS_PER_SCAN : 0;
	job->scan.sample_bytes = heap_copy_sample_bytes(collector->accounts, job->scan.copy);
	struct stopped_process *stopped = &job->scan.stopped;
	stopped->gaps_unknown = job->scan.sample_bytes || collector->was_paused ||
				collector->options->is_attached || image->gaps_unknown;
	list_ranges(collector->profile, image->space, "pool", &stopped->pools);
	list_ranges(collector->profile, image->space, MAPPING_NAME, &stopped->mappings);
	job->scan.unread_places = image->has_write_only ? UNREAD_PAGES : 0;
	ARRAY_EACH(placement, &image->code.placements)
		array_add(&stopped->placements, *placement);
	for (size_t i = 0; i < image->thread_rows.capacity; i++)
		if (image->thread_rows.slots[i].value)
			array_add(&stopped->handles, image->thread_rows.slots[i].key);
	collector_post(collector, start_scan, TAKE(job));
}

/// Waits for the scans that have begun, and enters their results.
static void finish(void *state)
{
	struct leak_scans *scans = state;
	worker_free(TAKE(scans->worker));
	job_queue_run(&scans->collector->inbox);
	ARRAY_EACH(memory, &scans->memories)
		close(memory->memory_fd);
	array_free(&scans->memories);
	ARRAY_EACH(held, &scans->stops)
		process_stop_free(held->stop);
	array_free(&scans->stops);
	map_free(&scans->holder_index);
}

static int compare_reaches(const void *left, const void *right)
{
	const struct reachability *a = left, *b = right;
	const uint64_t keys[][2] = { { a->site, b->site },     { a->at_end, b->at_end },
				     { a->time, b->time },     { a->leak_class, b->leak_class },
				     { a->holder, b->holder }, { a->leader_site, b->leader_site } };
	for (size_t i = 0; i < LENGTH(keys); i++)
		if (keys[i][0] != keys[i][1])
			return COMPARE(keys[i][0], keys[i][1]);
	return 0;
}

static void sort_reaches(struct profile *profile)
{
	array_sort(&profile->reaches, compare_reaches);
	struct reachability *rows = profile->reaches.items;
	size_t count = 0;
	ARRAY_EACH(reach, &profile->reaches) {
		if (count && compare_reaches(&rows[count - 1], reach) == 0)
			amount_add(&rows[count - 1].amount, reach->amount);
		else
			rows[count++] = *reach;
	}
	profile->reaches.count = count;
}

static void renumber(void *state, const struct renumbering *numbers)
{
	const struct collector *collector = ((struct leak_scans *)state)->collector;
	ARRAY_EACH(reach, &collector->profile->reaches) {
		reach->site = numbers->sites[reach->site];
		reach->leader_site = numbers->sites[reach->leader_site];
	}
	sort_reaches(collector->profile);
}

static void save(void *state, struct profile *profile)
{
	(void)state;
	profile->leak_check.wanted = true;
	sort_reaches(profile);
}

const struct feature leak_scans_feature = {
	.state_bytes = sizeof(struct leak_scans),
	.image_state_bytes = sizeof(struct scan_history),
	.is_wanted = is_wanted,
	.start = start,
	.records = (const struct record_handler[]){ { RECORD_SCAN, read_scan, sizeof(struct scan_record) },
						    { 0 } },
	.connection = receive_memory_fd,
	.renumber = renumber,
	.finish = finish,
	.save = save,
	.free = finish,
};
