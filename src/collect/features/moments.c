/// Enters marks, snapshots and pauses in the recording.
#include "collect/features/moments.h"

#include "base/units.h"

enum {
	/// A program may pause around every call of something. The rest of the moments are for its own marks.
	MAX_PAUSE_MARKS = 1000,
	/// Time for a call that began before the pause to publish its block.
	SETTLING_US = 100 * 1000,
	TRIGGER_BURST = 100,
	TRIGGER_PERIOD_US = 100 * 1000,
};

struct moments {
	struct collector *collector;
	uint32_t pause_mark_count;
	uint64_t settled_us; ///< When MODE_SETTLING may become MODE_IDLE.
	uint64_t allowance_us; ///< Triggered snapshots have used up their rate limit until this time.
};

extern const struct feature moments_feature;

static struct error *start(void *state, struct collector *collector)
{
	((struct moments *)state)->collector = collector;
	return NULL;
}

bool moments_add(struct collector *collector, enum moment_kind kind, const char *name)
{
	if (kind == MOMENT_SNAPSHOT) {
		collector->control->snapshot_count++;
		FEATURES_CALL(collector, snapshot);
	}
	return accounts_add_moment(collector->accounts, kind, name);
}

void moments_add_triggered(struct collector *collector, const char *name)
{
	struct moments *moments = feature_state(collector, &moments_feature);
	uint64_t now_us = collector->accounts->clock.now_us;
	uint64_t spent_until_us = GREATER(moments->allowance_us, now_us) + TRIGGER_PERIOD_US;
	if (spent_until_us > now_us + (uint64_t)TRIGGER_BURST * TRIGGER_PERIOD_US) {
		profile_note(collector->profile, "trigger_rate", 0,
			     "Some triggers took no snapshot: after a burst of %d, the limit is %d a second.",
			     TRIGGER_BURST, 1000 * 1000 / TRIGGER_PERIOD_US);
		return;
	}
	moments->allowance_us = spent_until_us;
	moments_add(collector, MOMENT_SNAPSHOT, name);
}

static void note_pause(struct collector *collector)
{
	if (!collector->was_paused)
		profile_note(
			collector->profile, "paused", 0,
			"The recording was paused for a time. What was allocated then is in no figure of "
			"the heap.");
	collector->was_paused = true;
}

static void mark_pause(struct collector *collector, bool is_paused)
{
	struct moments *moments = feature_state(collector, &moments_feature);
	note_pause(collector);
	if (moments->pause_mark_count == MAX_PAUSE_MARKS) {
		profile_note(collector->profile, "too_many_pauses", 0, "Only the first %s pauses left marks.",
			     format_count(MAX_PAUSE_MARKS / 2).text);
		return;
	}
	moments->pause_mark_count++;
	moments_add(collector, MOMENT_MARK, is_paused ? "paused" : "resumed");
}

static void read_moment(const struct incoming_record *in)
{
	const struct moment_record *record = in->body;
	struct collector *collector = ((struct moments *)in->state)->collector;
	switch (record->reason) {
	case MOMENT_REASON_MARK:
		moments_add(collector, MOMENT_MARK, record->name);
		break;
	case MOMENT_REASON_SNAPSHOT:
		moments_add(collector, MOMENT_SNAPSHOT, record->name);
		break;
	case MOMENT_REASON_SIGNAL:
		moments_add_triggered(collector, "signal");
		break;
	default:
		mark_pause(collector, record->reason == MOMENT_REASON_PAUSED);
	}
}

bool moments_set_recording(struct collector *collector, bool on)
{
	if (on ? !control_resume(collector->control) : !control_pause(collector->control))
		return false;
	mark_pause(collector, !on);
	return true;
}

static bool anything_is_live(const struct accounts *accounts)
{
	for (size_t resource = 0; resource < MAX_RESOURCES; resource++)
		if (accounts->totals[resource].live_bytes)
			return true;
	for (uint32_t site = 1; site < accounts->site_count; site++)
		if (accounts->sites[site].live.count) // Blocks of no bytes.
			return true;
	return false;
}

/// An agent may start and stop the recording at any time, so the mode is only changed from what was seen.
static void change_mode(struct control *control, uint32_t seen, enum recording_mode mode)
{
	atomic_compare_exchange_strong(&control->mode, &seen, mode);
}

/// Once a paused recording has no live block left, the agents need not even report frees.
static void settle(struct moments *moments, uint32_t mode)
{
	struct collector *collector = moments->collector;
	struct control *control = collector->control;
	const struct accounts *accounts = collector->accounts;
	if (mode == MODE_PAUSED || (mode == MODE_SETTLING && moments->settled_us <= accounts->clock.now_us)) {
		bool is_idle = mode == MODE_SETTLING && !anything_is_live(accounts);
		moments->settled_us = accounts->clock.now_us + SETTLING_US;
		change_mode(control, mode, is_idle ? MODE_IDLE : MODE_SETTLING);
	} else if (mode == MODE_IDLE && accounts->totals[RESOURCE_HEAP].live_bytes) {
		change_mode(control, mode, MODE_PAUSED);
		profile_note(
			collector->profile, "late_block", 0,
			"An allocation that began before a pause ended long after it. Its block may show as "
			"unfreed although it was freed.");
	}
}

/// Follows the pauses and signals that agents have left on the control page.
static void poll_control(void *state)
{
	struct collector *collector = ((struct moments *)state)->collector;
	struct control *control = collector->control;
	uint32_t mode = control->mode;
	if (mode != MODE_RECORDING || control->thread_was_paused)
		note_pause(collector);
	settle(state, mode);
	uint32_t signals = control->unreported_signals ? atomic_exchange(&control->unreported_signals, 0) : 0;
	for (signals = LESSER(signals, TRIGGER_BURST + 1u); signals; signals--)
		moments_add_triggered(collector, "signal");
}

const struct feature moments_feature = {
	.state_bytes = sizeof(struct moments),
	.start = start,
	.records =
		(const struct record_handler[]){ { RECORD_MOMENT, read_moment, sizeof(struct moment_record) },
						 { 0 } },
	.round = poll_control,
};
