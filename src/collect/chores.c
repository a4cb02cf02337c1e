#include "collect/chores.h"

#include "base/memory.h"
#include "collect/accounts/budget.h"
#include "collect/accounts/statement.h"
#include "collect/resident/watch.h"
#include "profile/store.h"

enum {
	PERIOD_US = 10 * 1000,
	FIRST_NAMING_US = 20 * 1000,
	FIRST_CHECKPOINT_US = 2 * 1000 * 1000,
	CHECKPOINT_PERIOD_US = 10 * 1000 * 1000,
	/// What a checkpoint costs per site and per live block.
	CHECKPOINT_SITE_NS = 500,
	CHECKPOINT_BLOCK_NS = 20,
	/// Each chore takes no more than one part in this many of the time.
	DUTY = 50,
	/// Snapshots may come faster than they are measured, and must be saved all the same.
	LEDGER_PATIENCE_US = 3 * 1000 * 1000,
	REQUESTED_DUTY = 10, ///< The same for profiles that somebody has asked for.
};

/// A profile for the scribe.
struct draft {
	const struct collector *collector;
	struct profile *profile;
	bool is_final;
};

static void name_frames(struct profile *profile, void *context)
{
	const struct draft *draft = context;
	const struct collector_options *options = draft->collector->options;
	if (options->name_frames)
		options->name_frames(profile, draft->is_final, options->context);
}

struct error *chores_save(const struct collector *collector, struct profile *profile, const char *path,
			  bool is_final)
{
	struct draft draft = { collector, profile, is_final };
	struct save_options saving = { !is_final, name_frames, &draft };
	// Naming then redacts too, which changes every table, so none can be packed meanwhile.
	if (collector->options->recording.steering.redact) {
		name_frames(profile, &draft);
		saving.meanwhile = NULL;
	}
	return profile_save(profile, path, &saving);
}

static void name_draft(void *argument)
{
	SCOPED(memory) struct draft *draft = argument;
	name_frames(draft->profile, draft);
	profile_free(draft->profile);
}

static void save_draft(void *argument)
{
	SCOPED(memory) struct draft *draft = argument;
	// A failure leaves the last checkpoint. If its cause lasts, the final save reports it.
	error_free(
		chores_save(draft->collector, draft->profile, draft->collector->options->output_path, false));
	profile_free(draft->profile);
}

static void post_draft(struct collector *collector, job_function *job, struct profile *profile)
{
	worker_post(collector->scribe, job,
		    memory_copy(&(struct draft){ collector, profile }, sizeof(struct draft)));
}

bool chores_may_draw(const struct collector *collector, uint64_t asked_us)
{
	uint64_t now_us = collector->books->calendar.now_us;
	return now_us >= collector->next_draft_us &&
	       (!watch_is_measuring(collector->watch) || now_us >= asked_us + LEDGER_PATIENCE_US);
}

struct profile *chores_draw(struct collector *collector)
{
	uint64_t began_ns = clock_now_ns();
	struct profile *profile = statement_draw(collector, false);
	collector->next_draft_us =
		collector->books->calendar.now_us + (clock_now_ns() - began_ns) / NS_PER_US * REQUESTED_DUTY;
	return profile;
}

/// Resolves the frames that are new since last time, only to have them remembered.
static void name_ahead(struct collector *collector, uint64_t now_us)
{
	const struct profile *known = collector->profile;
	if (now_us < GREATER(collector->next_naming_us, (uint64_t)FIRST_NAMING_US) ||
	    known->frames.count <= collector->named_frame_count)
		return;
	struct profile *profile = profile_new();
	ROWS_EACH(module, &known->modules) {
		struct module copy = *module;
		copy.path = profile_intern(profile, profile_text(known, module->path));
		copy.build_id = profile_intern(profile, profile_text(known, module->build_id));
		array_add(&profile->modules, copy);
	}
	for (size_t i = collector->named_frame_count; i < known->frames.count; i++)
		if (known->frames.items[i].module)
			array_add(&profile->frames,
				  { known->frames.items[i].module, known->frames.items[i].address });
	collector->named_frame_count = known->frames.count;
	collector->next_naming_us = 3 * now_us;
	post_draft(collector, name_draft, profile);
}

static bool checkpoint_is_due(const struct collector *collector, uint64_t now_us)
{
	const struct books *books = collector->books;
	uint64_t since_us = now_us - collector->last_checkpoint_us;
	if (collector->moments.wants_checkpoint)
		return chores_may_draw(collector,
				       GREATER(collector->moments.wanted_us, collector->last_checkpoint_us));
	if (since_us < (collector->last_checkpoint_us ? CHECKPOINT_PERIOD_US : FIRST_CHECKPOINT_US) ||
	    since_us * NS_PER_US < (uint64_t)books->site_count * CHECKPOINT_SITE_NS * DUTY)
		return false;
	uint64_t live_count = 0;
	for (uint32_t site = 1; site < books->site_count; site++)
		live_count += books->accounts[site].sample_bytes ? 0 : books->accounts[site].live.count;
	return since_us * NS_PER_US >= live_count * CHECKPOINT_BLOCK_NS * DUTY;
}

void chores_run(struct collector *collector)
{
	uint64_t now_us = collector->books->calendar.now_us;
	memory_prefer_huge_pages();
	books_tidy(collector->books);
	budget_merge_processes(collector);
	steering_tend(collector);
	// Once the monitor is idle and its results are in, every module's file is held.
	bool is_due = now_us >= collector->next_sample_us && worker_is_idle(collector->monitor);
	job_queue_run(&collector->inbox);
	watch_tend(collector->watch);
	if (!is_due)
		return;
	if (worker_is_idle(collector->scribe) && !requests_serve_profile(collector)) {
		if (checkpoint_is_due(collector, now_us)) {
			collector->last_checkpoint_us = now_us;
			collector->moments.wants_checkpoint &= watch_is_measuring(collector->watch);
			post_draft(collector, save_draft, chores_draw(collector));
		} else {
			name_ahead(collector, now_us);
		}
	}
	collector->next_sample_us = now_us + PERIOD_US;
}
