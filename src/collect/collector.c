/// The collector's main loop: reads the agents' events until the program ends, and saves the profile.
#include "collect/collector.h"

#include "account/process_limit.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/units.h"
#include "collect/core/filters.h"
#include "collect/core/rank_server.h"
#include "collect/core/state.h"
#include "collect/features.h"
#include "collect/features/checkpoints.h"
#include "collect/features/older_blocks.h"
#include "collect/intake/round.h"
#include "collect/processes/ranks.h"
#include "wire/stamp.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/utsname.h>

enum {
	/// With fewer events in a round, the sleeps between rounds grow.
	BUSY_EVENTS = 64,
	/// With more, the next round starts at once.
	FLOOD_EVENTS = 1 << 16,
	WRITE_PERIOD_US = 10 * 1000,
};

#define SHORT_SLEEP_NS NS_PER_MS
#define WAKEABLE_SLEEP_NS (4 * NS_PER_MS)
#define LONG_SLEEP_NS (16 * NS_PER_MS)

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
				       collector->intake.endpoint->memory_fd, 0);
	if (control == MAP_FAILED)
		return error_from_errno(errno, "cannot map shared memory");
	collector->control = collector->intake.control = control;

	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&control->liveness_mutex, &attributes);
	pthread_mutexattr_destroy(&attributes);
	pthread_mutex_lock(&control->liveness_mutex);

	const struct recording_options *options = &collector->options->recording;
	struct wire_settings *settings = &collector->settings;
	*settings = (struct wire_settings){ .sample_bytes = options->sample_bytes,
					    .sample_seed = options->seed,
					    .leaks = options->leaks || options->holders,
					    .holders = options->holders,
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
	collector->intake.started_ns = clock_now_ns();
	settings->stamp_origin = stamp_read(settings);
	const struct steering_options *steering = &options->steering;
	settings->toggle_signal = (uint8_t)steering->toggle_signal;
	settings->snapshot_signals = steering->snapshot_signals;
	settings->threads_start_paused = steering->threads_start_paused;
	control->thread_was_paused = steering->threads_start_paused;
	settings->wants_free_stacks = steering->log_free_stacks;
	control->mode = steering->paused ? MODE_IDLE : MODE_RECORDING;
	filters_apply(collector->options, control, settings, collector->profile);
	control->ring_count = collector->intake.endpoint->ring_count;
	return NULL;
}

static void describe_run(struct collector *collector)
{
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
	profile->run.sample_seed = options->recording.seed;
	profile->run.time_unit = (uint8_t)options->recording.steering.time_unit;
	if (profile->run.time_unit != TIME_NS)
		accounts_count_time(collector->accounts, profile->run.time_unit);
	if (options->recording.tracking.ignores_heap)
		profile_note(profile, "heap_untracked", 0, "The heap, since --track does not name memory.");

	if (options->is_attached)
		older_blocks_note_unknown(profile);

	struct live_process *root = process_tree_process(&collector->tree, options->root_pid);
	stored_process(&collector->tree, root)->command = profile->run.command;
	if (options->job)
		ranks_enter(&collector->tree, stored_process(&collector->tree, root), options->job->rank,
			    options->job->rank_count);
	if (options->root_path)
		process_tree_expect_exec(&collector->tree, root, options->root_preload_status,
					 options->root_path);
}

static bool all_are_exiting(const struct process_tree *tree)
{
	ARRAY_EACH(entry, &tree->processes) {
		const struct live_process *process = *entry;
		if (!process->dead &&
		    (!process->image || !process->image->space->is_exiting || process->exec_pending))
			return false;
	}
	return !tree->fork_snapshots.count;
}

static void read_sync(const struct incoming_record *in)
{
	const struct sync_record *record = in->body;
	struct collector *collector = in->state;
	ARRAY_EACH(each, &collector->features)
		if (each->feature->sync && each->feature->sync(each->state, in->reader, *record))
			return;
	if (record->reason == SYNC_AWAIT_PROFILE && all_are_exiting(&collector->tree)) {
		collector->waiting_ring = in->reader->ring;
		collector->waiting_ticket = record->ticket;
	} else {
		ring_answer(in->reader->ring, record->ticket);
	}
}

/// Runs on the acceptor's thread. A new agent is given the shared memory.
static void handle_connection(void *context, struct connection *connection)
{
	const struct collector *collector = context;
	ARRAY_EACH(each, &collector->features)
		if (each->feature->connection && each->feature->connection(each->state, connection))
			return;
	if (connection->agent_version != WIRE_VERSION || connection->carried_fd >= 0)
		return;
	const struct endpoint *endpoint = collector->intake.endpoint;
	pid_t pid = connection->peer.pid;
	struct welcome message = { pid, collector->rank_server &&
						rank_server_has_root(collector->rank_server, pid) };
	memcpy(message.proof, endpoint->address.proof, SECRET_LENGTH);
	memcpy(message.tracker_paths, collector->options->recording.tracking.module_paths,
	       sizeof message.tracker_paths);
	message_send(connection->fd, &message, sizeof message, endpoint->memory_fd);
}

struct error *collector_new(const struct endpoint *endpoint, const struct collector_options *options,
			    struct collector **out)
{
	static const struct record_handler records[] = {
		{ RECORD_SYNC, read_sync, sizeof(struct sync_record) }, { 0 }
	};
	uint64_t max_stacks = options->recording.max_stacks;
	struct accounts *accounts = accounts_new(max_stacks ? (uint32_t)max_stacks : DEFAULT_MAX_STACKS);
	SCOPED(collector) struct collector *collector = NEW(struct collector);
	*collector = (struct collector){
		.options = options,
		.io_worker = worker_new(false),
		.writer_thread = worker_new(true),
		.inbox = JOB_QUEUE_EMPTY,
		.accounts = accounts,
		.profile = accounts->profile,
		.intake = { endpoint, NULL, &collector->settings, accounts, &collector->tree,
			    &collector->code_map },
		.owner = { options->owner_fd < 0 ? OWNER_NONE : OWNER_WAITING, { EXIT_UNKNOWN } },
	};
	collector->code_map = (struct code_map){ accounts->profile, collector->io_worker, &collector->inbox };
	process_tree_init(&collector->tree, accounts);
	collector->tree.is_attached = options->is_attached;
	collector->tree.skips_ranks = options->recording.steering.ranks.count;
	TRY(open_control(collector));
	describe_run(collector);
	intake_add_handlers(&collector->intake, records, collector);
	TRY(features_start(collector, all_features));
	collector->control->settings = collector->settings;
	intake_start(&collector->intake, recording_thread_count(&options->recording));
	if (rank_server_of(options))
		collector->rank_server = rank_server_new(options, endpoint, &collector->tree);
	// After an attach, nobody but the owner could ever end the recording.
	TRY(acceptor_open((struct acceptor_options){ endpoint, collector->control, &collector->owner,
						     collector->rank_server ? -1 : options->owner_fd,
						     options->is_attached ? OWNER_DONE : OWNER_NONE,
						     handle_connection, collector },
			  &collector->acceptor));
	*out = TAKE(collector);
	return NULL;
}

static void wait_for_workers(struct collector *collector)
{
	worker_wait(collector->io_worker);
	worker_wait(collector->writer_thread);
	job_queue_run(&collector->inbox);
}

void collector_free(struct collector *collector)
{
	if (!collector)
		return;
	acceptor_free(collector->acceptor);
	rank_server_free(collector->rank_server);
	wait_for_workers(collector);
	FEATURES_CALL(collector, free);
	worker_free(collector->io_worker);
	worker_free(collector->writer_thread);
	job_queue_run(&collector->inbox);
	intake_free(&collector->intake);
	process_tree_free(&collector->tree);
	ARRAY_EACH(started, &collector->features)
		free(started->state);
	array_free(&collector->features);
	if (collector->control) {
		pthread_mutex_unlock(&collector->control->liveness_mutex);
		munmap(collector->control, SHARED_GRAIN_BYTES);
	}
	ROWS_EACH(module, &collector->profile->modules)
		if (module->held_fd)
			close(module->held_fd);
	code_map_free(&collector->code_map);
	accounts_free(collector->accounts);
	free(collector);
}

static bool is_over(const struct collector *collector)
{
	return collector->waiting_ring || collector->control->abandoned ||
	       collector->owner.state == OWNER_DONE ||
	       (collector->owner.state == OWNER_NONE && !process_tree_is_alive(&collector->tree));
}

static void after_round(struct collector *collector)
{
	uint64_t now_us = collector->accounts->clock.now_us,
		 limit = collector->options->recording.max_processes;
	memory_prefer_huge_pages();
	accounts_compact(collector->accounts);
	process_limit_enforce(collector->accounts, limit ? LESSER(limit, UINT32_MAX) : DEFAULT_MAX_PROCESSES,
			      collector->intake.readers.count);
	// Once that worker is idle and its results are in, every module's file is open.
	bool may_write = now_us >= collector->next_write_us && worker_is_idle(collector->io_worker);
	job_queue_run(&collector->inbox);
	FEATURES_CALL(collector, round);
	if (collector->rank_server)
		rank_server_poll(collector->rank_server, &collector->owner);
	if (!may_write)
		return;
	collector->next_write_us = now_us + WRITE_PERIOD_US;
	ARRAY_EACH(each, &collector->features)
		if (each->feature->writer_idle && worker_is_idle(collector->writer_thread))
			each->feature->writer_idle(each->state);
}

static void drain(struct collector *collector)
{
	struct control *control = collector->control;
	for (uint64_t sleep_ns = SHORT_SLEEP_NS; !is_over(collector);) {
		uint32_t doorbell = control->doorbell;
		uint64_t event_count = round_run(&collector->intake);
		after_round(collector);
		sleep_ns = event_count >= BUSY_EVENTS ? SHORT_SLEEP_NS : LESSER(2 * sleep_ns, LONG_SLEEP_NS);
		if (event_count >= FLOOD_EVENTS || is_over(collector))
			continue;
		control->is_sleeping = sleep_ns >= WAKEABLE_SLEEP_NS;
		if (sleep_ns >= WAKEABLE_SLEEP_NS) // A stamp must not be reused for so long.
			control->sole_writer = 0;
		futex_wait(&control->doorbell, doorbell, sleep_ns);
	}
	// One round reads what processes wrote just before their end, and the next sees that they have ended.
	collector->tree.parent_is_done = collector->owner.state == OWNER_DONE &&
					 !collector->options->is_attached && !collector->rank_server;
	for (int i = 0; i < 2 && !collector->intake.cut_short; i++)
		round_run(&collector->intake);
}

/// Says why the recording is not whole, if it is not.
static bool check_completeness(struct collector *collector)
{
	struct profile *profile = collector->profile;
	size_t note_count = profile->notes.count;
	uint32_t ringless = collector->control->ringless_threads;
	if (collector->intake.cut_short)
		return false;
	// A process that waits for the profile would stop waiting if it saw this, so it is told afterwards.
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

/// Removes the processes that have announced their exit, even if they are not quite gone.
static void remove_exited(struct collector *collector)
{
	for (size_t i = collector->intake.readers.count; i--;) {
		struct reader *reader = collector->intake.readers.items[i];
		const struct live_process *process = reader->image->process;
		if (process->image && process->image->space->is_exiting && !process->exec_pending) {
			reader_free(&collector->intake, reader, false);
			collector->intake.readers.items[i] =
				collector->intake.readers.items[--collector->intake.readers.count];
		}
	}
	for (size_t i = collector->tree.processes.count; i--;) {
		struct live_process *process = collector->tree.processes.items[i];
		if (process->image && process->image->space->is_exiting && !process->reader_count)
			process_tree_remove(&collector->tree, process);
	}
}

static struct error *conclude(struct collector *collector)
{
	struct profile *known = collector->profile;
	remove_exited(collector);
	known->run.complete = check_completeness(collector);
	if (collector->owner.state == OWNER_DONE && collector->owner.message.exit != EXIT_UNKNOWN)
		known->processes.items[1].exit = collector->owner.message.exit;
	known->run.exit = known->processes.items[1].exit;
	if (collector->rank_server)
		rank_server_finish(collector->rank_server);
	if (collector->options->root_path && !collector->options->job && !known->rss_summary.traced)
		ranks_note_missing(known, collector->options->root_path);
	worker_wait(collector->io_worker);
	job_queue_run(&collector->inbox);
	FEATURES_CALL(collector, finish);
	wait_for_workers(collector);

	SCOPED(profile) struct profile *profile = collector_profile(collector, true);
	const char *path = collector->options->final_path;
	struct error *err =
		checkpoint_save(collector, profile, path ? path : collector->options->output_path, true);
	FEATURES_CALL(collector, saved, profile);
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
	FEATURES_CALL(collector, stop);
	endpoint_remove(collector->intake.endpoint);
	if (collector->rank_server)
		rank_server_close(collector->rank_server);
	bool is_discarded = collector->owner.state == OWNER_DONE && collector->owner.message.discard;
	struct error *err = is_discarded ? NULL : conclude(collector);
	if (collector->rank_server)
		rank_server_release_all(collector->rank_server, err);
	return err;
}
