/// --leaks and --holders: serves the agents' requests for a scan, and stops a process that does not ask for
/// one after a snapshot.
#include "collect/scans/scans.h"

#include "base/memory.h"
#include "collect/core/state.h"
#include "collect/resident/resident_notes.h"
#include "collect/scans/scan_inputs.h"
#include "collect/scans/scan_jobs.h"
#include "graph/leaks/store.h"

enum {
	/// A process asks for its scan at its next allocation. One that makes none for this long is idle.
	IDLE_US = 100 * 1000,
	/// While this many of an image's graphs wait to be worked out, its snapshots get none.
	MAX_BACKLOG = 2,
	/// Rounds after a stop, so that the accounts have all that the stopped threads wrote.
	SETTLING_ROUNDS = 2,
};

struct lent_memory {
	struct scans *scans;
	int32_t pid;
	int memory_fd;
};

struct scans {
	struct scan_jobs jobs; ///< Comes first.
	struct collector *collector;
	ARRAY(struct lent_memory) memories;
	uint64_t snapshot_us; ///< Of the last one.
};

/// Kept with each image.
struct image_scans {
	struct scan_schedule schedule;
	struct scan_record description; ///< Its last record; without threads until there is one.
	/// From a request to stop its threads until its request for the scan, or through an unasked stop.
	struct process_stop *stop;
	uint64_t tried_time; ///< The last snapshot for which it was stopped unasked.
	bool is_stopping_unasked;
	uint32_t settling_rounds;
};

struct stop_job {
	struct scans *scans;
	struct agent_process process;
	struct waiting_thread thread;
};

extern const struct feature scans_feature;

static struct image_scans *scans_of(const struct scans *scans, struct image *image)
{
	return feature_image_state(scans->collector, &scans_feature, image);
}

/// NULL if it has gone.
static struct image *find_image(const struct scans *scans, uint32_t number)
{
	ARRAY_EACH(image, &scans->collector->tree.images)
		if ((*image)->number == number)
			return *image;
	return NULL;
}

static bool is_wanted(const struct collector_options *options)
{
	return options->recording.leaks || options->recording.holders;
}

static uint64_t written_file_bytes(const struct stopped_process *stopped)
{
	uint64_t bytes = 0;
	ARRAY_EACH(area, &stopped->areas)
		bytes += area->inode && area->writable && !area->shared ? area->resident_bytes : 0;
	return bytes;
}

static void note_reading(struct scan_jobs *jobs, const struct scan_job *job)
{
	struct image *image = find_image((struct scans *)jobs, job->thread.image);
	if (image)
		scan_schedule_note_stop(&scans_of((struct scans *)jobs, image)->schedule,
					jobs->intake->accounts->clock.now_us, job->scan.read_ns,
					written_file_bytes(&job->scan.stopped));
}

static struct error *start(void *state, struct collector *collector)
{
	struct scans *scans = state;
	*scans = (struct scans){
		{ &collector->intake, &collector->inbox, { collector->options->debug_dirs }, note_reading },
		collector
	};
	scan_jobs_start(&scans->jobs);
	return NULL;
}

/// Takes the descriptor of its own memory that the process has sent; -1 if there is none.
static int take_memory_fd(struct scans *scans, int32_t pid)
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

/// Without a descriptor, it only closes the one that is there.
static void keep_memory_fd(void *argument)
{
	SCOPED(memory) struct lent_memory *memory = argument;
	SCOPED(fd) int unused = take_memory_fd(memory->scans, memory->pid);
	if (memory->memory_fd >= 0)
		array_add(&memory->scans->memories, *memory);
}

static void post_memory_fd(struct lent_memory memory)
{
	collector_post(memory.scans->collector, keep_memory_fd, memory_copy(&memory, sizeof memory));
}

/// Before a scan, a process sends a descriptor of its own memory.
static bool receive_memory_fd(void *state, struct connection *connection)
{
	if (connection->agent_version != WIRE_VERSION || connection->carried_fd < 0)
		return false;
	post_memory_fd((struct lent_memory){ state, connection->peer.pid, take_fd(&connection->carried_fd) });
	return true;
}

static void note_not_stopped(struct profile *profile)
{
	profile_note(
		profile, "holders_late", 0,
		"An idle process could not be stopped for a snapshot, so it is read at its next allocation, "
		"if it makes one. --snapshot-signal reaches it at once.");
}

static void enter_stop(void *argument)
{
	static const enum scan_answer answers[] = { [STOP_DONE] = SCAN_DONE,
						    [STOP_FORBIDDEN] = SCAN_CANNOT_TRACE,
						    [STOP_WOULD_BE_NOTICED] = SCAN_STOP_WOULD_BE_NOTICED,
						    [STOP_CALLS_UNSEEN] = SCAN_STOP_WOULD_BE_NOTICED };
	SCOPED(memory) struct stop_job *job = argument;
	SCOPED(process_stop) struct process_stop *stop = job->process.stop;
	const struct stop_result *result = process_stop_result(stop);
	struct collector *collector = job->scans->collector;
	struct image *image = find_image(job->scans, job->thread.image);
	struct image_scans *own = image ? scans_of(job->scans, image) : NULL;
	if (job->thread.ring)
		intake_answer(&collector->intake, job->thread,
			      job->process.record.ticket + answers[result->outcome]);
	if (own && !job->thread.ring) {
		own->is_stopping_unasked = result->outcome == STOP_DONE && !result->has_unsafe_threads;
		own->settling_rounds = own->is_stopping_unasked ? SETTLING_ROUNDS : 0;
		if (!own->is_stopping_unasked && !image->space->is_exiting)
			note_not_stopped(collector->profile);
		// A request that came meanwhile was turned down.
		collector->control->snapshot_count += !own->is_stopping_unasked;
		control_ring_doorbell(collector->control);
	}
	if (own && (job->thread.ring || own->is_stopping_unasked)) {
		process_stop_free(own->stop);
		own->stop = TAKE(stop);
	}
}

static void run_stop(void *argument)
{
	struct stop_job *job = argument;
	agent_process_stop(&job->process, &job->scans->collector->control->abandoned);
	collector_post(job->scans->collector, enter_stop, job);
}

static void post_stop(struct scans *scans, const struct image *image, const struct scan_record *record,
		      struct ring *waiting_ring)
{
	struct stop_job job = { scans,
				{ image->process->pid, *record, -1 },
				{ waiting_ring, image->number } };
	worker_post(scans->jobs.reader, run_stop, memory_copy(&job, sizeof job));
}

/// This runs from the inbox, and so after the job that keeps the descriptor which the process sent
/// beforehand.
static void start_job(void *argument)
{
	struct scan_job *job = argument;
	job->process.memory_fd = take_memory_fd((struct scans *)job->jobs, job->process.pid);
	scan_jobs_add(job->jobs, job);
}

static uint64_t last_snapshot_time(const struct time_slots *slots)
{
	for (size_t i = slots->boundaries.count; i--;)
		if (slots->boundaries.items[i].moment.kind == MOMENT_SNAPSHOT)
			return slots->boundaries.items[i].moment.time;
	return 0;
}

static struct scan_offer offer_of(const struct scans *scans, const struct image *image, unsigned flags)
{
	const struct collector *collector = scans->collector;
	const struct recording_options *options = &collector->options->recording;
	return (struct scan_offer){ flags, last_snapshot_time(&collector->accounts->clock),
				    image->process->account.heap.live_bytes, options->leaks,
				    options->holders };
}

static struct scan_purpose purpose_of(const struct scans *scans, struct image *image, struct scan_offer offer)
{
	if (image->space->is_exiting)
		return (struct scan_purpose){ 0 };
	struct scan_purpose purpose = scan_schedule_purpose(&scans_of(scans, image)->schedule, offer);
	if ((purpose.wants_graph || offer.flags & SCAN_IS_PYTHON) && purpose.occasion == OCCASION_MOMENT &&
	    scan_jobs_backlog(&scans->jobs, image->number) >= MAX_BACKLOG) {
		profile_note(scans->collector->profile, "holders_skipped", 0,
			     "Snapshots came faster than their objects could be followed, so some were not "
			     "scanned.");
		purpose.wants_graph = false;
		purpose.wants_leaks &= !(offer.flags & SCAN_IS_PYTHON);
		purpose.is_due = purpose.wants_leaks;
	}
	return purpose;
}

/// It tells a heap that was empty from one that was not read.
static void keep_empty_graph(struct scans *scans, const struct image *image, enum occasion occasion,
			     uint64_t time)
{
	struct profile *summary = profile_new();
	array_add(&summary->heap_graphs, { image->process->account.row, occasion, time });
	kept_graphs_add(&scans->jobs.graphs, (struct kept_graph){ image->number, summary });
}

/// All threads of the image are stopped, or wait. False if it needs no scan.
static bool begin_scan(struct scans *scans, struct image *image, const struct scan_record *record,
		       struct ring *waiting_ring)
{
	struct collector *collector = scans->collector;
	struct image_scans *own = scans_of(scans, image);
	SCOPED(process_stop) struct process_stop *stop = TAKE(own->stop);
	const struct scan_offer offer = offer_of(scans, image, record->flags);
	const struct scan_purpose purpose = purpose_of(scans, image, offer);
	const uint64_t time =
		purpose.occasion == OCCASION_MOMENT ? offer.snapshot_time : collector->accounts->time;
	scan_schedule_enter(&own->schedule, offer, purpose);
	if (!purpose.is_due || !image_has_own_blocks(image)) {
		collector->profile->leak_check.end_scan_count +=
			purpose.wants_leaks && purpose.occasion == OCCASION_END;
		post_memory_fd((struct lent_memory){ scans, image->process->pid, -1 });
		if (purpose.wants_graph)
			keep_empty_graph(scans, image, purpose.occasion, time);
		return false;
	}
	struct scan_job *job = NEW(struct scan_job);
	*job = (struct scan_job){ { image->process->pid, *record, -1, TAKE(stop) },
				  { waiting_ring, image->number },
				  purpose,
				  image->process->account.row,
				  time,
				  offer.heap_bytes,
				  scans->snapshot_us,
				  heap_copy_new(collector->accounts, image->space),
				  .jobs = &scans->jobs };
	job->scan.wants_leaks = purpose.wants_leaks;
	job->scan.stopped.gaps_unknown = collector->was_paused || collector->options->is_attached;
	job->scan.leaks_follow_objects = purpose.wants_leaks && record->flags & SCAN_IS_PYTHON;
	job->scan.is_growing = purpose.occasion == OCCASION_PEAK;
	job->scan.skips_holders = !purpose.wants_graph;
	scan_inputs_copy(&job->scan, collector->accounts, image, job->copy,
			 &resident_notes_of(collector, image)->pools,
			 purpose.wants_graph || job->scan.leaks_follow_objects);
	collector_post(collector, start_job, job);
	return true;
}

static void read_scan(const struct incoming_record *in)
{
	const struct scan_record *record = in->body;
	struct scans *scans = in->state;
	struct image_scans *own = scans_of(scans, in->image);
	struct ring *ring = in->reader->ring;
	if (record->thread_count > SCAN_MAX_THREADS) {
		ring_answer(ring, record->ticket);
		return;
	}
	own->description = *record;
	own->description.thread_count = 1;
	own->description.flags =
		SCAN_DESCRIBES | (record->flags & (SCAN_LISTENS | SCAN_IS_PYTHON | SCAN_OTHER_ALLOCATOR |
						   SCAN_PATCHED_ALLOCATOR));
	if (record->flags & SCAN_DESCRIBES)
		return;

	// The stop that is under way waits for this thread to leave its hook.
	bool is_in_the_way =
		own->is_stopping_unasked && !(record->flags & (SCAN_AT_END | SCAN_BEFORE_TEARDOWN));
	if (!(record->flags & SCAN_STOP_OTHERS)) {
		if (is_in_the_way || !begin_scan(scans, in->image, record, ring))
			ring_answer(ring, record->ticket);
		return;
	}
	const struct scan_offer offer = offer_of(scans, in->image, record->flags);
	const struct scan_purpose purpose = purpose_of(scans, in->image, offer);
	if (purpose.is_due && scans->jobs.reader && !is_in_the_way) {
		post_stop(scans, in->image, record, ring);
		return;
	}
	if (!is_in_the_way)
		scan_schedule_enter(&own->schedule, offer, purpose);
	ring_answer(ring, record->ticket + SCAN_NOT_DUE);
}

/// Whether the image has yet to be read for the last snapshot, and may be stopped unasked for that.
static bool awaits_snapshot(const struct scans *scans, struct image *image)
{
	const struct image_scans *own = scans_of(scans, image);
	if (!scans->snapshot_us || image->ended || image->space->is_exiting || image->process->dead ||
	    !image->process->pid || !own->description.thread_count)
		return false;
	const struct scan_offer offer = offer_of(scans, image, 0);
	const struct scan_purpose purpose = scan_schedule_purpose(&own->schedule, offer);
	return purpose.wants_graph && purpose.occasion == OCCASION_MOMENT &&
	       (own->is_stopping_unasked || own->tried_time != offer.snapshot_time);
}

static void watch_image(struct scans *scans, struct image *image)
{
	struct collector *collector = scans->collector;
	struct image_scans *own = scans_of(scans, image);
	const uint64_t now_us = collector->accounts->clock.now_us;
	if (own->settling_rounds) {
		control_ring_doorbell(collector->control);
		if (--own->settling_rounds)
			return;
		own->is_stopping_unasked = false;
		if (own->stop)
			begin_scan(scans, image, &own->description, NULL);
	} else if (!own->is_stopping_unasked && !own->stop && now_us >= scans->snapshot_us + IDLE_US &&
		   worker_is_idle(scans->jobs.reader) && awaits_snapshot(scans, image)) {
		own->is_stopping_unasked = true;
		own->tried_time = last_snapshot_time(&collector->accounts->clock);
		post_stop(scans, image, &own->description, NULL);
	} else if (!own->schedule.wants_peak && !image->ended &&
		   scan_schedule_is_peak(&own->schedule, image->process->account.heap.live_bytes, now_us)) {
		own->schedule.wants_peak = true;
		collector->control->snapshot_count++;
	}
}

static void watch_images(void *state)
{
	struct scans *scans = state;
	if (!scans->collector->options->recording.holders || !scans->jobs.reader)
		return;
	ARRAY_EACH(image, &scans->collector->tree.images)
		watch_image(scans, *image);
	scan_jobs_release_peaks(&scans->jobs, 0);
}

bool scans_are_awaited(const struct collector *collector, uint64_t asked_us)
{
	const struct scans *scans = feature_state(collector, &scans_feature);
	if (!scans || !collector->options->recording.holders)
		return false;
	ARRAY_EACH(job, &scans->jobs.all)
		if ((*job)->purpose.occasion == OCCASION_MOMENT && (*job)->snapshot_us <= asked_us)
			return true;
	ARRAY_EACH(image, &collector->tree.images)
		if (scans->snapshot_us <= asked_us && awaits_snapshot(scans, *image))
			return true;
	return false;
}

static void note_snapshot(void *state)
{
	struct scans *scans = state;
	scans->snapshot_us = GREATER(scans->collector->accounts->clock.now_us, 1u);
}

static void note_fork(void *state, struct image *parent, struct image *child)
{
	struct image_scans *own = scans_of(state, child);
	own->schedule.is_forked = true;
	own->tried_time = last_snapshot_time(&((struct scans *)state)->collector->accounts->clock);
	own->description = scans_of(state, parent)->description;
}

static void note_exit(void *state, struct image *image)
{
	struct scans *scans = state;
	process_stop_free(TAKE(scans_of(scans, image)->stop));
	if (scans->jobs.reader)
		scan_jobs_release_peaks(&scans->jobs, image->number);
}

static void renumber(void *state, const struct renumbering *numbers)
{
	scan_jobs_renumber(state, numbers);
}

static void finish(void *state)
{
	struct scans *scans = state;
	scan_jobs_finish(&scans->jobs);
	ARRAY_EACH(image, &scans->collector->tree.images)
		process_stop_free(TAKE(scans_of(scans, *image)->stop));
}

static void save(void *state, struct profile *profile)
{
	struct scans *scans = state;
	profile->leak_check.wanted = scans->collector->options->recording.leaks;
	profile->leak_check.wanted_holders = scans->collector->options->recording.holders;
	leaks_sort_reaches(profile);
	kept_graphs_save(&scans->jobs.graphs, profile);
}

static void free_scans(void *state)
{
	struct scans *scans = state;
	scan_jobs_free(&scans->jobs);
	ARRAY_EACH(memory, &scans->memories)
		close(memory->memory_fd);
	array_free(&scans->memories);
}

const struct feature scans_feature = {
	.state_bytes = sizeof(struct scans),
	.image_state_bytes = sizeof(struct image_scans),
	.is_wanted = is_wanted,
	.start = start,
	.records = (const struct record_handler[]){ { RECORD_SCAN, read_scan, sizeof(struct scan_record) },
						    { 0 } },
	.connection = receive_memory_fd,
	.round = watch_images,
	.snapshot = note_snapshot,
	.fork = note_fork,
	.exit = note_exit,
	.renumber = renumber,
	.finish = finish,
	.save = save,
	.free = free_scans,
};
