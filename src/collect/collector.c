#include "collect/collector.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "collect/accounts/budget.h"
#include "collect/accounts/statement.h"
#include "collect/chores.h"
#include "collect/intake/door.h"
#include "collect/intake/reader.h"
#include "collect/intake/round.h"
#include "collect/intake/shards.h"
#include "collect/leaks/checks.h"
#include "collect/patches/desk.h"
#include "collect/ranks.h"
#include "collect/resident/watch.h"
#include "collect/traced/tracing.h"
#include "wire/stamp.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>

enum {
	/// With fewer events in a round, the naps between rounds grow.
	BUSY_EVENTS = 64,
	/// With more, the next round starts at once.
	FLOOD_EVENTS = 1 << 16,
	SPARE_NODES = 1 << 17, ///< So that even the smallest budget holds the deepest stack.
	MIN_MAX_STACKS = 1000,
	MIN_MAX_PROCESSES = 16,
};

#define SHORT_NAP_NS NS_PER_MS
#define DOZE_NS (4 * NS_PER_MS)
#define LONG_NAP_NS (16 * NS_PER_MS)

struct error *recording_options_check(const struct recording_options *options)
{
	if (options->sample_bytes > GIB)
		return error_new("--sample: the distance between samples can be at most 1 GiB");
	if ((options->leaks || options->access) && options->sample_bytes)
		return error_new("--%s has to know every block, so it cannot go with --sample",
				 options->leaks ? "leaks" : "access");
	if (options->max_stacks &&
	    (options->max_stacks < MIN_MAX_STACKS || options->max_stacks > MAX_MAX_STACKS))
		return error_new("--max-stacks must be from %d to %d", MIN_MAX_STACKS, MAX_MAX_STACKS);
	if (options->thread_count > MAX_SHARD_THREADS)
		return error_new("--collector-threads can be at most %d", MAX_SHARD_THREADS);
	if (options->max_processes && options->max_processes < MIN_MAX_PROCESSES)
		return error_new("--max-processes must be at least %d", MIN_MAX_PROCESSES);
	TRY(steering_options_check(&options->steering));
	return NULL;
}

void collector_post(struct collector *collector, job_function *run, void *argument)
{
	job_queue_post(&collector->inbox, run, argument);
	control_ring_doorbell(collector->control);
}

void collector_cut_short(struct collector *collector, const char *kind, uint32_t process, const char *reason)
{
	if (!collector->cut_short)
		profile_note(collector->profile, kind, process, "The recording ended at %s, because %s.",
			     format_duration(collector->books->calendar.now_us * NS_PER_US).text, reason);
	collector->cut_short = true;
	collector->control->abandoned = true;
}

void collector_found_corruption(struct collector *collector, const struct member *member)
{
	collector_cut_short(
		collector, "corrupt", member ? member->row : 0,
		"the program overwrote the memory that it shares with heaptally, as a wild pointer would");
}

static bool cycles_are_trusted(void)
{
	char source[64];
	return file_peek(source, sizeof source,
			 "/sys/devices/system/clocksource/clocksource0/current_clocksource") &&
	       strcmp(source, CYCLE_CLOCK_SOURCE "\n") == 0;
}

static struct error *open_control(struct collector *collector)
{
	struct control *control = mmap(NULL, SHARED_GRAIN_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
				       collector->venue->memory_fd, 0);
	if (control == MAP_FAILED)
		return error_from_errno(errno, "cannot map shared memory");
	collector->control = control;

	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&control->lifeline, &attributes);
	pthread_mutexattr_destroy(&attributes);
	pthread_mutex_lock(&control->lifeline);

	const struct recording_options *options = &collector->options->recording;
	struct wire_settings *settings = &collector->settings;
	*settings = (struct wire_settings){ .sample_bytes = options->sample_bytes,
					    .sample_seed = options->seed,
					    .leaks = options->leaks,
					    .access = options->access,
					    .runtimes_off = options->runtimes_off,
					    .trackers = options->tracking.trackers,
					    .ignores_heap = options->tracking.ignores_heap,
					    .wraps_functions = options->wraps.functions.count ||
							       options->wraps.prefixes.count,
					    .stamps_are_cycles = cycles_are_trusted() };
	if (!settings->sample_seed && getrandom(&settings->sample_seed, sizeof settings->sample_seed, 0) < 0)
		return error_from_errno(errno, "cannot get random numbers");
	settings->unowned_root_pid =
		collector->options->root_awaits_profile ? collector->options->root_pid : 0;
	settings->large_ring_count = (uint32_t)LESSER(2 * sysconf(_SC_NPROCESSORS_ONLN), LARGE_RING_COUNT);
	collector->started_ns = clock_now_ns();
	settings->stamp_origin = stamp_read(settings);
	control->settings = *settings;
	control->ring_count = collector->venue->ring_count;
	return NULL;
}

static void describe_run(struct collector *collector)
{
	static const char *const entry_names[] = {
#define X(name, text) text,
		ENTRY_POINTS(X)
#undef X
	};
	const struct collector_options *options = collector->options;
	struct profile *profile = collector->profile;
	struct utsname system = { 0 };
	uname(&system);
	profile->run.command = profile_intern(profile, options->command);
	profile->run.host = profile_intern(profile, options->job ? options->job->node : system.nodename);
	profile->run.directory = profile_intern(profile, options->directory);
	profile->run.version = profile_intern(profile, options->version);
	profile->run.started_unix_ns = clock_read_ns(CLOCK_REALTIME);
	profile->run.sample_bytes = options->recording.sample_bytes;
	for (size_t i = 0; i < ENTRY_COUNT; i++)
		collector->entry_names[i] = profile_intern(profile, entry_names[i]);

	if (options->recording.tracking.ignores_heap)
		profile_note(profile, "heap_untracked", 0, "The heap, since --track does not name memory.");

	if (options->is_attached)
		profile_note(
			profile, "attached", 0,
			"Blocks from before the attach are unknown. The heap's figures count only what was "
			"allocated since, and \"unfreed\" is what of that was still live at the end. "
			"Calls through a pointer to malloc or free that was copied earlier are not seen.");

	struct member *root = family_member(collector, options->root_pid);
	collector_process(collector, root)->command = profile->run.command;
	if (options->job)
		ranks_enter(collector, collector_process(collector, root), options->job->rank,
			    options->job->rank_count);
	if (options->root_path)
		family_expect(collector, root, options->root_verdict, options->root_path);
}

struct error *collector_new(const struct venue *venue, const struct collector_options *options,
			    struct collector **out)
{
	uint32_t max_stacks =
		options->recording.max_stacks ? (uint32_t)options->recording.max_stacks : DEFAULT_MAX_STACKS;
	SCOPED(collector) struct collector *collector = NEW(struct collector);
	*collector = (struct collector){ .options = options,
					 .venue = venue,
					 .monitor = worker_new(false),
					 .scribe = worker_new(true),
					 .inbox = JOB_QUEUE_EMPTY,
					 .owner = options->owner_fd < 0 ? OWNER_NONE : OWNER_WAITING,
					 .last_message = { EXIT_UNKNOWN },
					 .profile = profile_new(),
					 .books = books_new(max_stacks,
							    max_stacks * NODES_PER_STACK + SPARE_NODES),
					 .rings = NEW_ARRAY(struct ring *, RING_COUNT),
					 .named_frame_count = 1 };
	family_init(&collector->family);
	batch_init(&collector->batch);
	batch_set_threads(&collector->batch, (unsigned)options->recording.thread_count);
	TRY(open_control(collector));
	collector->watch = watch_new(collector);
	TRY(patch_desk_new(collector, &collector->patch_desk));
	TRY(steering_start(collector));
	collector->lobby = lobby_of(options) ? lobby_new(collector) : NULL;
	TRY(door_open(collector, &collector->door));
	describe_run(collector);
	*out = TAKE(collector);
	return NULL;
}

static void stop_workers(struct collector *collector)
{
	leak_checks_finish(collector);
	worker_free(TAKE(collector->monitor));
	worker_free(TAKE(collector->scribe));
	job_queue_run(&collector->inbox);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	door_free(collector->door);
	lobby_free(collector->lobby);
	watch_free(collector->watch);
	patch_desk_free(collector->patch_desk);
	stop_workers(collector);
	requests_free(&collector->requests);
	journal_free(TAKE(collector->books->journal));
	ARRAY_EACH(reader, &collector->readers)
		reader_free(collector, *reader, false);
	for (uint32_t i = 0; i < RING_COUNT; i++)
		if (collector->rings[i])
			munmap(collector->rings[i], ring_bytes(i));
	if (collector->control) {
		pthread_mutex_unlock(&collector->control->lifeline);
		munmap(collector->control, SHARED_GRAIN_BYTES);
	}
	ROWS_EACH(module, &collector->profile->modules)
		if (module->held_fd)
			close(module->held_fd);
	array_free(&collector->readers);
	array_free(&collector->queue);
	batch_free(&collector->batch);
	free(collector->rings);
	code_map_free(&collector->code_map);
	deep_stacks_free(&collector->deep_stacks);
	map_free(&collector->context_index);
	family_free(&collector->family);
	books_free(collector->books);
	profile_free(collector->profile);
	free(collector);
}

static bool is_over(const struct collector *collector)
{
	return collector->last_words_ring || collector->control->abandoned ||
	       collector->owner == OWNER_DONE ||
	       (collector->owner == OWNER_NONE && !family_is_alive(collector));
}

static void drain(struct collector *collector)
{
	struct control *control = collector->control;
	for (uint64_t nap_ns = SHORT_NAP_NS; !is_over(collector);) {
		uint32_t doorbell = control->doorbell;
		uint64_t started_ns = clock_now_ns(), event_count = round_run(collector);
		if (event_count >= FLOOD_EVENTS && !collector->options->recording.thread_count &&
		    !collector->is_stepwise)
			staffing_observe(&collector->staffing, &collector->batch, event_count,
					 clock_now_ns() - started_ns);
		chores_run(collector);
		if (collector->options->publish_period_ns)
			publisher_tend(collector);
		if (collector->lobby)
			lobby_tend(collector->lobby);
		nap_ns = event_count >= BUSY_EVENTS ? SHORT_NAP_NS : LESSER(2 * nap_ns, LONG_NAP_NS);
		if (event_count >= FLOOD_EVENTS || is_over(collector))
			continue;
		control->dozing = nap_ns >= DOZE_NS;
		futex_wait(&control->doorbell, doorbell, nap_ns);
	}
	// What the dead wrote after the last cut, and then their deaths.
	for (int i = 0; i < 2 && !collector->cut_short; i++)
		round_run(collector);
}

/// Says why the recording is not whole, if it is not.
static bool check_completeness(struct collector *collector)
{
	struct profile *profile = collector->profile;
	size_t note_count = profile->notes.count;
	uint32_t ringless = collector->control->ringless_threads;
	if (collector->cut_short)
		return false;
	// A process that waits for the profile would take this for leave to go, so it is told afterwards.
	if (collector->last_words_ring ? collector->control->abandoned
				       : atomic_exchange(&collector->control->abandoned, true))
		profile_note(profile, "abandoned", 0,
			     "The recording ended early: the collector was stalled or memory ran out, so the "
			     "program went on without it.");
	else if (!collector->options->is_attached && !collector->last_words_ring &&
		 collector->family.members.count)
		profile_note(profile, "still_running", 0,
			     "The recording ended while %zu of the processes were still running.",
			     collector->family.members.count);
	if (ringless)
		profile_note(profile, "ringless", 0,
			     "%u threads were not recorded, for lack of address space or of rings.",
			     ringless);
	return profile->notes.count == note_count;
}

/// Buries the processes that have said goodbye, even if they are not quite gone.
static void bury_departed(struct collector *collector)
{
	for (size_t i = collector->readers.count; i--;) {
		struct reader *reader = collector->readers.items[i];
		const struct member *member = reader->actor.image->member;
		if (member->image && member->image->left && !member->awaiting) {
			reader_free(collector, reader, false);
			collector->readers.items[i] = collector->readers.items[--collector->readers.count];
		}
	}
	for (size_t i = collector->family.members.count; i--;) {
		struct member *member = collector->family.members.items[i];
		if (member->image && member->image->left && !member->reader_count)
			family_bury(collector, member);
	}
}

static struct error *conclude(struct collector *collector)
{
	struct profile *known = collector->profile;
	bury_departed(collector);
	known->run.complete = check_completeness(collector);
	patch_desk_conclude(collector->patch_desk);
	if (collector->owner == OWNER_DONE && collector->last_message.exit != EXIT_UNKNOWN)
		known->processes.items[1].exit = collector->last_message.exit;
	known->run.exit = known->processes.items[1].exit;
	if (collector->lobby)
		lobby_conclude(collector->lobby);
	ranks_conclude(collector);
	watch_finish(collector->watch);

	stop_workers(collector);
	struct journal *journal = collector->books->journal;
	if (journal)
		journal_end_events(journal);
	SCOPED(profile) struct profile *profile = statement_draw(collector, true);
	struct error *err = chores_save(collector, profile, collector->options->output_path, true);
	if (journal)
		journal_end(journal, profile);
	if (collector->options->conclude)
		collector->options->conclude();
	collector->control->abandoned = true;
	if (collector->last_words_ring)
		ring_answer(collector->last_words_ring, collector->last_words_ticket);
	return err;
}

struct error *collector_run(struct collector *collector)
{
	drain(collector);
	tracing_finish(collector);
	venue_remove(collector->venue);
	if (collector->lobby)
		lobby_close(collector->lobby);
	bool is_discarded = collector->owner == OWNER_DONE && collector->last_message.discard;
	struct error *err = is_discarded ? NULL : conclude(collector);
	if (collector->lobby)
		lobby_dismiss(collector->lobby, err);
	return err;
}
