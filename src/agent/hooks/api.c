/// Implements the calls of <heaptally.h>, and the signals for pauses and snapshots.
#include "agent/hooks/api.h"

#include "agent/core/event_filter.h"
#include "agent/core/real.h"
#include "agent/core/writer.h"
#include "agent/leaks/leaks.h"
#include "agent/resources/pools.h"
#include "agent/resources/resource.h"
#include "wire/trackers.h"

#include <heaptally.h>
#include <signal.h>
#include <string.h>

/// False if the thread cannot write a record now.
static bool report_moment(enum moment_reason reason, const char *name)
{
	struct thread *self = thread_enter();
	if (!self)
		return false;
	size_t length = name ? strnlen(name, NAME_MAX_BYTES) : 0;
	self->sole_writer = NOT_SOLE_WRITER;
	struct moment_record *record = writer_begin(self, sizeof *record + length);
	record->reason = reason;
	if (length)
		memcpy(record->name, name, length);
	writer_end(self, RECORD_MOMENT, sizeof *record + length);
	if (reason == MOMENT_REASON_SNAPSHOT || reason == MOMENT_REASON_SIGNAL)
		leaks_scan(self, 0);
	if (reason == MOMENT_REASON_SNAPSHOT)
		writer_sync(self, SYNC_SNAPSHOT);
	if (reason == MOMENT_REASON_SNAPSHOT && agent.settings.trackers & TRACKER_BIT(pagemap))
		writer_sync(self, SYNC_PAGEMAP_AT_SNAPSHOT);
	thread_leave(self);
	return true;
}

/// This may be the first hook of a new process.
static bool is_connected(void)
{
	thread_leave(thread_enter());
	return agent_is_recording();
}

static int is_recording(void)
{
	struct thread *self = thread_enter();
	bool records = self && resources_are_recorded();
	thread_leave(self);
	return records;
}

/// Each mark lies outside the stretch that is recorded.
static void set_recording(int on)
{
	if (!is_connected())
		return;
	if (on && agent.control->mode != MODE_RECORDING) {
		report_moment(MOMENT_REASON_RESUMED, NULL);
		control_resume(agent.control);
	} else if (!on && control_pause(agent.control)) {
		report_moment(MOMENT_REASON_PAUSED, NULL);
	}
}

static void pause_thread(int pause)
{
	struct thread *self = thread_enter();
	if (!self)
		return;
	if (pause && !agent.control->thread_was_paused)
		agent.control->thread_was_paused = true;
	if (pause)
		self->scopes.pause_depth++;
	else if (self->scopes.pause_depth)
		self->scopes.pause_depth--;
	event_filter_update(self);
	thread_leave(self);
}

static void mark(const char *name)
{
	report_moment(MOMENT_REASON_MARK, name);
}

static void snapshot(const char *name)
{
	report_moment(MOMENT_REASON_SNAPSHOT, name);
}

static void enter_context(int whole_process, const char *name)
{
	struct thread *self = thread_enter();
	if (self)
		scopes_change(self, whole_process, name && *name ? name : "unnamed");
	thread_leave(self);
}

static void leave_context(int whole_process)
{
	struct thread *self = thread_enter();
	if (self)
		scopes_change(self, whole_process, NULL);
	thread_leave(self);
}

static const struct heaptally_table table = {
	.size = sizeof table,
	.is_recording = is_recording,
	.set_recording = set_recording,
	.pause_thread = pause_thread,
	.mark = mark,
	.snapshot = snapshot,
	.enter_context = enter_context,
	.leave_context = leave_context,
	.pool_add = pool_add,
	.pool_reset = pool_reset,
	.pool_remove = pool_remove,
	.pool_alloc = pool_alloc,
	.pool_free = pool_free,
};

long api_sysconf(int query, long (*next)(int))
{
	return query == HEAPTALLY_QUERY ? (long)&table : next(query);
}

EXPORT long sysconf(int query)
{
	real_resolve();
	return api_sysconf(query, real.sysconf);
}

/// What the program had set for each signal that we took. After an attach, it may rely on that.
static struct sigaction earlier_actions[NSIG];

static bool has_handler(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool takes_snapshot(int number)
{
	return agent.settings.snapshot_signals >> (number - 1) & 1;
}

/// A handler that has interrupted a hook cannot write a record, so it counts the signal on the control page.
static void act_on_signal(int number)
{
	if (number == agent.settings.toggle_signal)
		set_recording(agent.control->mode != MODE_RECORDING);
	else if (takes_snapshot(number) && !report_moment(MOMENT_REASON_SIGNAL, NULL))
		agent.control->unreported_signals++;
	control_ring_doorbell(agent.control);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	if (is_connected())
		act_on_signal(number);
	const struct sigaction *earlier = &earlier_actions[number];
	if (has_handler(earlier) && earlier->sa_flags & SA_SIGINFO)
		earlier->sa_sigaction(number, info, context);
	else if (has_handler(earlier))
		earlier->sa_handler(number);
}

static void take_signal(int number)
{
	struct sigaction action;
	if (!number || number >= NSIG || sigaction(number, NULL, &action) < 0 ||
	    action.sa_sigaction == on_signal)
		return;
	earlier_actions[number] = action;
	action.sa_flags = (has_handler(&action) ? action.sa_flags : SA_RESTART) | SA_SIGINFO;
	action.sa_sigaction = on_signal;
	sigaction(number, &action, NULL);
}

void api_listen(void)
{
	take_signal(agent.settings.toggle_signal);
	for (int number = 1; number < NSIG; number++)
		if (takes_snapshot(number))
			take_signal(number);
}
