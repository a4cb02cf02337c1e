/// Saves the profile from time to time while the program runs.
#include "collect/features/checkpoints.h"

#include "base/memory.h"
#include "collect/resident/rss_monitor.h"
#include "collect/scans/scans.h"
#include "profile/store.h"

enum {
	FIRST_NAMING_US = 20 * 1000,
	FIRST_CHECKPOINT_US = 2 * 1000 * 1000,
	CHECKPOINT_PERIOD_US = 10 * 1000 * 1000,
	/// What a checkpoint costs per site, per row of the history and per live block.
	CHECKPOINT_SITE_NS = 300,
	CHECKPOINT_ROW_NS = 100,
	CHECKPOINT_BLOCK_NS = 30,
	/// Checkpoints take no more than one part in this many of the time.
	DUTY = 50,
	/// Snapshots may come faster than they are measured, and must be saved all the same.
	LEDGER_TIMEOUT_US = 3 * 1000 * 1000,
	REQUESTED_DUTY = 10, ///< The same for profiles that somebody has asked for.
};

struct checkpoints {
	struct collector *collector;
	uint64_t next_naming_us, last_checkpoint_us;
	uint64_t next_build_us; ///< No profile is built on request before this.
	size_t named_frame_count;
	bool has_unsaved_snapshot;
	uint64_t unsaved_since_us;
};

extern const struct feature checkpoints_feature;

/// A profile for the writer thread.
struct save_job {
	const struct collector *collector;
	struct profile *profile;
	bool is_final;
};

static void name_frames(struct profile *profile, void *context)
{
	const struct save_job *job = context;
	const struct collector_options *options = job->collector->options;
	if (options->name_frames)
		options->name_frames(profile, job->is_final, options->context);
}

struct error *checkpoint_save(const struct collector *collector, struct profile *profile, const char *path,
			      bool is_final)
{
	struct save_job job = { collector, profile, is_final };
	struct save_options saving = { !is_final, name_frames, &job };
	// Naming then redacts too, which changes every table, so none can be packed meanwhile.
	if (collector->options->recording.steering.redact) {
		name_frames(profile, &job);
		saving.meanwhile = NULL;
	}
	return profile_save(profile, path, &saving);
}

static void run_naming(void *argument)
{
	SCOPED(memory) struct save_job *job = argument;
	name_frames(job->profile, job);
	profile_free(job->profile);
}

static void run_save(void *argument)
{
	SCOPED(memory) struct save_job *job = argument;
	// A failure leaves the last checkpoint. If its cause lasts, the final save reports it.
	error_free(
		checkpoint_save(job->collector, job->profile, job->collector->options->output_path, false));
	profile_free(job->profile);
}

static void post_job(struct collector *collector, job_function *run, struct profile *profile)
{
	worker_post(collector->writer_thread, run,
		    memory_copy(&(struct save_job){ collector, profile }, sizeof(struct save_job)));
}

bool checkpoint_may_build(const struct collector *collector, uint64_t asked_us)
{
	const struct checkpoints *self = feature_state(collector, &checkpoints_feature);
	uint64_t now_us = collector->accounts->clock.now_us;
	return now_us >= self->next_build_us && !scans_are_awaited(collector, asked_us) &&
	       (!rss_monitor_is_measuring(rss_monitor_of(collector)) ||
		now_us >= asked_us + LEDGER_TIMEOUT_US);
}

struct profile *checkpoint_build(struct collector *collector, bool is_for_output)
{
	struct checkpoints *self = feature_state(collector, &checkpoints_feature);
	self->has_unsaved_snapshot &= !is_for_output ||
				      scans_are_awaited(collector, collector->accounts->clock.now_us) ||
				      rss_monitor_is_measuring(rss_monitor_of(collector));
	uint64_t began_ns = clock_now_ns();
	struct profile *profile = collector_profile(collector, false);
	self->next_build_us =
		collector->accounts->clock.now_us + (clock_now_ns() - began_ns) / NS_PER_US * REQUESTED_DUTY;
	return profile;
}

/// Resolves the frames that are new since last time, only to have them remembered.
static void name_ahead(struct checkpoints *self, uint64_t now_us)
{
	struct collector *collector = self->collector;
	const struct profile *known = collector->profile;
	if (now_us < GREATER(self->next_naming_us, (uint64_t)FIRST_NAMING_US) ||
	    known->frames.count <= self->named_frame_count)
		return;
	struct profile *profile = profile_new();
	ROWS_EACH(module, &known->modules) {
		struct module copy = *module;
		copy.path = profile_intern(profile, profile_text(known, module->path));
		copy.build_id = profile_intern(profile, profile_text(known, module->build_id));
		array_add(&profile->modules, copy);
	}
	for (size_t i = self->named_frame_count; i < known->frames.count; i++)
		if (known->frames.items[i].module)
			array_add(&profile->frames,
				  { known->frames.items[i].module, known->frames.items[i].address });
	self->named_frame_count = known->frames.count;
	self->next_naming_us = 3 * now_us;
	post_job(collector, run_naming, profile);
}

static bool checkpoint_is_due(const struct checkpoints *self, uint64_t now_us)
{
	const struct collector *collector = self->collector;
	const struct accounts *accounts = collector->accounts;
	uint64_t since_us = now_us - self->last_checkpoint_us;
	if (self->has_unsaved_snapshot)
		return checkpoint_may_build(collector,
					    GREATER(self->unsaved_since_us, self->last_checkpoint_us));
	uint64_t row_count = accounts->freed.rows.count + accounts->lifetimes.cells.count;
	uint64_t cost_ns =
			 (uint64_t)accounts->site_count * CHECKPOINT_SITE_NS + row_count * CHECKPOINT_ROW_NS,
		 allowed_ns = since_us * NS_PER_US / DUTY;
	if (since_us < (self->last_checkpoint_us ? CHECKPOINT_PERIOD_US : FIRST_CHECKPOINT_US) ||
	    cost_ns > allowed_ns)
		return false;
	for (uint32_t site = 1; site < accounts->site_count && cost_ns <= allowed_ns; site++)
		if (!accounts->sites[site].sample_bytes)
			cost_ns += accounts->sites[site].live.count * CHECKPOINT_BLOCK_NS;
	return cost_ns <= allowed_ns;
}

static void use_writer(void *state)
{
	struct checkpoints *self = state;
	uint64_t now_us = self->collector->accounts->clock.now_us;
	// The OOM killer may end the collector too.
	if (rss_monitor_take_save_request(rss_monitor_of(self->collector)) ||
	    checkpoint_is_due(self, now_us)) {
		self->last_checkpoint_us = now_us;
		post_job(self->collector, run_save, checkpoint_build(self->collector, true));
	} else {
		name_ahead(self, now_us);
	}
}

static void note_snapshot(void *state)
{
	struct checkpoints *self = state;
	if (!self->has_unsaved_snapshot)
		self->unsaved_since_us = self->collector->accounts->clock.now_us;
	self->has_unsaved_snapshot = true;
}

static struct error *start(void *state, struct collector *collector)
{
	*(struct checkpoints *)state = (struct checkpoints){ collector, .named_frame_count = 1 };
	return NULL;
}

const struct feature checkpoints_feature = {
	.state_bytes = sizeof(struct checkpoints),
	.start = start,
	.writer_idle = use_writer,
	.snapshot = note_snapshot,
};
