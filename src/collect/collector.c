#include "collect/collector.h"

#include "account/profile_builder.h"
#include "account/stack_limit.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "collect/accounts/usage.h"
#include "collect/checkpoints.h"
#include "collect/intake/acceptor.h"
#include "collect/intake/reader.h"
#include "collect/intake/round.h"
#include "collect/leaks/checks.h"
#include "collect/patches/desk.h"
#include "collect/ranks.h"
#include "collect/resident/archive.h"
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
	MIN_MAX_STACKS = 1000,
	MIN_MAX_PROCESSES = 16,
	MAX_COLLECTOR_THREADS = 16,
};

#define SHORT_SLEEP_NS NS_PER_MS
#define WAKEABLE_SLEEP_NS (4 * NS_PER_MS)
#define LONG_SLEEP_NS (16 * NS_PER_MS)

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
	if (options->thread_count > MAX_COLLECTOR_THREADS)
		return error_new("--collector-threads can be at most %d", MAX_COLLECTOR_THREADS);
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
			     format_duration(collector->accounts->clock.now_us * NS_PER_US).text, reason);
	collector->cut_short = true;
	collector->control->abandoned = true;
}

void collector_found_corruption(struct collector *collector, const struct live_process *process)
{
	collector_cut_short(
		collector, "corrupt", process ? process->account.row : 0,
		"the program overwrote the memory that it shares with heaptally, as a wild pointer would");
}

bool collector_merge_stacks(struct collector *collector)
{
	batch_enter(&collector->batch);
	if (stack_limit_enforce(collector->accounts, code_map_special_frame(collector, FRAME_MERGED)))
		return true;
	collector_cut_short(collector, "budget", 0,
			    "--max-stacks is too small for the stacks that the threads were in");
	return false;
}

static void renumber(void *context, const struct renumbering *numbers)
{
	struct collector *collector = context;
	process_tree_renumber(collector, numbers);
	ARRAY_EACH(reader, &collector->readers)
		reader_renumber(*reader, numbers);
	usage_renumber(collector, numbers->sites);
	leak_checks_renumber(collector, numbers->sites);
	archive_renumber_sites(watch_archive(collector->watch), numbers->sites);
	if (numbers->processes)
		watch_renumber_processes(collector->watch, numbers->processes);
}

struct profile *collector_profile(struct collector *collector, bool is_final)
{
	struct profile *profile = profile_build(collector->accounts, is_final);
	profile->run.waited_ns = collector->control->waited_ns;
	archive_draw(watch_archive(collector->watch), profile);
	deep_stacks_draw(&collector->deep_stacks, profile);
	usage_draw(collector, profile);
	leak_checks_draw(collector, profile);
	profile_order_processes(profile);
	return profile;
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
				       collector->endpoint->memory_fd, 0);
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
	control->ring_count = collector->endpoint->ring_count;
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

	struct live_process *root = process_tree_process(collector, options->root_pid);
	stored_process(collector, root)->command = profile->run.command;
	if (options->job)
		ranks_enter(collector, stored_process(collector, root), options->job->rank,
			    options->job->rank_count);
	if (options->root_path)
		process_tree_expect_exec(collector, root, options->root_verdict, options->root_path);
}

struct error *collector_new(const struct endpoint *endpoint, const struct collector_options *options,
			    struct collector **out)
{
	uint32_t max_stacks =
		options->recording.max_stacks ? (uint32_t)options->recording.max_stacks : DEFAULT_MAX_STACKS;
	SCOPED(collector) struct collector *collector = NEW(struct collector);
	*collector = (struct collector){ .options = options,
					 .endpoint = endpoint,
					 .io_worker = worker_new(false),
					 .writer_thread = worker_new(true),
					 .inbox = JOB_QUEUE_EMPTY,
					 .owner = options->owner_fd < 0 ? OWNER_NONE : OWNER_WAITING,
					 .last_message = { EXIT_UNKNOWN },

					 .accounts = accounts_new(max_stacks),
					 .rings = NEW_ARRAY(struct ring *, RING_COUNT),
					 .named_frame_count = 1 };
	process_tree_init(&collector->tree);
	collector->profile = collector->accounts->profile;
	collector->accounts->observers.renumbered = renumber;
	collector->accounts->observers.renumbered_context = collector;
	TRY(open_control(collector));
	collector->watch = watch_new(collector);
	TRY(patch_desk_new(collector, &collector->patch_desk));
	TRY(steering_start(collector));
	batch_init(&collector->batch, collector->accounts);
	collector->rank_server = rank_server_of(options) ? rank_server_new(collector) : NULL;
	TRY(acceptor_open(collector, &collector->acceptor));
	describe_run(collector);
	*out = TAKE(collector);
	return NULL;
}

static void stop_workers(struct collector *collector)
{
	leak_checks_finish(collector);
	worker_free(TAKE(collector->io_worker));
	worker_free(TAKE(collector->writer_thread));
	job_queue_run(&collector->inbox);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	acceptor_free(collector->acceptor);
	rank_server_free(collector->rank_server);
	watch_free(collector->watch);
	patch_desk_free(collector->patch_desk);
	stop_workers(collector);
	requests_free(&collector->requests);
	log_writer_free(TAKE(collector->log_writer));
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

	free(collector->rings);
	code_map_free(&collector->code_map);
	deep_stacks_free(&collector->deep_stacks);
	map_free(&collector->context_index);
	process_tree_free(&collector->tree, collector->accounts);
	accounts_free(collector->accounts);

	free(collector);
}

static bool is_over(const struct collector *collector)
{
	return collector->waiting_ring || collector->control->abandoned || collector->owner == OWNER_DONE ||
	       (collector->owner == OWNER_NONE && !process_tree_is_alive(collector));
}

static void drain(struct collector *collector)
{
	struct control *control = collector->control;
	for (uint64_t sleep_ns = SHORT_SLEEP_NS; !is_over(collector);) {
		uint32_t doorbell = control->doorbell;
		uint64_t event_count = round_run(collector);
		periodic_tasks_run(collector);
		if (collector->options->publish_period_ns)
			publisher_poll(collector);
		if (collector->rank_server)
			rank_server_poll(collector->rank_server);
		sleep_ns = event_count >= BUSY_EVENTS ? SHORT_SLEEP_NS : LESSER(2 * sleep_ns, LONG_SLEEP_NS);
		if (event_count >= FLOOD_EVENTS || is_over(collector))
			continue;
		control->dozing = sleep_ns >= WAKEABLE_SLEEP_NS;
		futex_wait(&control->doorbell, doorbell, sleep_ns);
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
	if (collector->waiting_ring ? collector->control->abandoned
				    : atomic_exchange(&collector->control->abandoned, true))
		profile_note(profile, "abandoned", 0,
			     "The recording ended early: the collector was stalled or memory ran out, so the "
			     "program went on without it.");
	else if (!collector->options->is_attached && !collector->waiting_ring &&
		 collector->tree.processes.count)
		profile_note(profile, "still_running", 0,
			     "The recording ended while %zu of the processes were still running.",
			     collector->tree.processes.count);
	if (ringless)
		profile_note(profile, "ringless", 0,
			     "%u threads were not recorded, for lack of address space or of rings.",
			     ringless);
	return profile->notes.count == note_count;
}

/// Buries the processes that have said goodbye, even if they are not quite gone.
static void remove_exited(struct collector *collector)
{
	for (size_t i = collector->readers.count; i--;) {
		struct reader *reader = collector->readers.items[i];
		const struct live_process *process = reader->image->process;
		if (process->image && process->image->space->is_exiting && !process->exec_pending) {
			reader_free(collector, reader, false);
			collector->readers.items[i] = collector->readers.items[--collector->readers.count];
		}
	}
	for (size_t i = collector->tree.processes.count; i--;) {
		struct live_process *process = collector->tree.processes.items[i];
		if (process->image && process->image->space->is_exiting && !process->reader_count)
			process_tree_remove(collector, process);
	}
}

static struct error *conclude(struct collector *collector)
{
	struct profile *known = collector->profile;
	remove_exited(collector);
	known->run.complete = check_completeness(collector);
	patch_desk_conclude(collector->patch_desk);
	if (collector->owner == OWNER_DONE && collector->last_message.exit != EXIT_UNKNOWN)
		known->processes.items[1].exit = collector->last_message.exit;
	known->run.exit = known->processes.items[1].exit;
	if (collector->rank_server)
		rank_server_finish(collector->rank_server);
	ranks_conclude(collector);
	watch_finish(collector->watch);

	stop_workers(collector);
	struct log_writer *log_writer = collector->log_writer;
	if (log_writer)
		log_writer_end_events(log_writer);
	SCOPED(profile) struct profile *profile = collector_profile(collector, true);
	const char *path = collector->options->final_path;
	struct error *err =
		checkpoint_save(collector, profile, path ? path : collector->options->output_path, true);
	if (log_writer)
		log_writer_end(log_writer, profile);
	if (collector->options->conclude)
		collector->options->conclude(collector->options->context);
	collector->control->abandoned = true;
	if (collector->waiting_ring)
		ring_answer(collector->waiting_ring, collector->waiting_ticket);
	return err;
}

struct error *collector_run(struct collector *collector)
{
	drain(collector);
	tracing_finish(collector);
	endpoint_remove(collector->endpoint);
	if (collector->rank_server)
		rank_server_close(collector->rank_server);
	bool is_discarded = collector->owner == OWNER_DONE && collector->last_message.discard;
	struct error *err = is_discarded ? NULL : conclude(collector);
	if (collector->rank_server)
		rank_server_release_all(collector->rank_server, err);
	return err;
}
