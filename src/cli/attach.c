/// `heaptally attach`: records a process that is already running.
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/signals.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/stop_display.h"
#include "cli/summary.h"
#include "inspect/older_blocks.h"
#include "launch/attach/inject.h"
#include "launch/spawn.h"
#include "record/recorder.h"
#include "wire/runtimes.h"
#include "wire/trackers.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>

struct attach_settings {
	struct recorder_settings recorder;
	uint64_t duration_ns;
	bool despite_seccomp, despite_transfer, older;
};

#define ANNOUNCED_STOP_NS (200 * NS_PER_MS)

enum {
	LOOK_PERIOD_MS = 50
};

static const char *const need_the_start[] = { "wrap",    "wrap-prefix", "python-domains", "leaks",
					      "holders", "access",      "runtimes",       NULL };

static struct error *refuse_options(const struct invocation *call)
{
	for (const char *const *name = need_the_start; *name; name++)
		if (invocation_given(call, *name))
			return error_new("--%s works only with `heaptally run`", *name);
	const struct attach_settings *settings = call->settings;
	const struct tracking *tracking = &settings->recorder.recording.tracking;
	if (tracking->trackers & ~(TRACKER_BIT(file) | TRACKER_BIT(mapping)) || *tracking->module_paths)
		return error_new("after an attach, --track knows only memory, file and mapping");
	return NULL;
}

/// From here on, they only end the recording.
static int hold_ending_signals(void)
{
	sigset_t ending = SIGNAL_SET(SIGINT, SIGTERM, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	return signalfd(-1, &ending, SFD_CLOEXEC);
}

static void wait_for_end(const struct invocation *call, int32_t pid, int signals,
			 const struct recorder *recorder)
{
	const struct attach_settings *settings = call->settings;
	bool is_timed = invocation_given(call, "for");
	if (!settings->recorder.quiet)
		terminal_say("recording process %d%s%s; Ctrl-C detaches", pid, is_timed ? " for " : "",
			     is_timed ? format_duration(settings->duration_ns).text : "");
	struct pollfd watched[] = { { signals, POLLIN }, { recorder->fd, POLLIN } };
	uint64_t started_ns = clock_now_ns(), limit_ns = is_timed ? settings->duration_ns : UINT64_MAX;
	struct proc_usage usage;
	for (uint64_t passed_ns; (passed_ns = clock_now_ns() - started_ns) < limit_ns;) {
		struct timespec nap =
			clock_timespec(LESSER(limit_ns - passed_ns, LOOK_PERIOD_MS * NS_PER_MS));
		if (ppoll(watched, LENGTH(watched), &nap, NULL) > 0 || !proc_read_usage(pid, &usage))
			return;
	}
}

/// Where some frees go unreported, older blocks would seem to stay for ever.
static bool reports_every_free(const struct recording_options *recording)
{
	const struct steering_options *steering = &recording->steering;
	return !recording->sample_bytes && !recording->tracking.ignores_heap && !steering->paused &&
	       !steering->threads_start_paused && !steering->only.count && !steering->skip.count;
}

static void add_older_blocks(const struct attach_settings *settings, const struct target *target)
{
	if (!settings->older || !reports_every_free(&settings->recorder.recording))
		return;
	SCOPED(stop_display) struct stop_display display = { target->request.pid, ANNOUNCED_STOP_NS };
	struct inspect_options options = { .despite_transfer = settings->despite_transfer };
	if (!settings->recorder.quiet)
		stop_display_start(&display, &options);
	SCOPED(error)
	struct error *err =
		older_blocks_report(display.pid, target->request.collector, target->state_offset, &options);
	progress_clear(&display.progress);
	if (err && !settings->recorder.quiet)
		terminal_say("its older blocks stay unknown: %s", error_text(err));
}

static struct error *record(const struct invocation *call, struct target *target, struct endpoint *endpoint,
			    const char *output)
{
	const struct attach_settings *settings = call->settings;
	int32_t pid = target->request.pid;
	SCOPED(fd) int signals = hold_ending_signals();
	struct recorder_settings chosen = settings->recorder;
	chosen.recording.runtimes_off |= RUNTIMES_STARTING_EARLY;
	struct recorder recorder;
	TRY(recorder_start(
		&chosen, endpoint,
		(struct collector_options){ .output_path = output, .root_pid = pid, .is_attached = true },
		&recorder));
	endpoint_close_sockets(endpoint);
	signal(SIGPIPE, SIG_IGN); // Nobody may be reading our messages.

	struct error *err =
		error_wrap(inject_agent(target, endpoint->address_text), "cannot attach to %d", pid);
	if (!err) {
		add_older_blocks(settings, target);
		wait_for_end(call, pid, signals, &recorder);
	}
	struct error *unsaved =
		recorder_finish(&recorder, (struct owner_message){ EXIT_UNKNOWN, .discard = err });
	endpoint_empty_rings(endpoint);
	if (!err)
		return unsaved;
	error_free(unsaved);
	return err;
}

static struct error *examine_and_record(struct invocation *call, int32_t pid, struct endpoint *endpoint,
					char **output)
{
	const struct attach_settings *settings = call->settings;
	SCOPED(memory) char *agent_path = NULL;
	TRY(spawn_find_agent(&agent_path));
	SCOPED(target) struct target *target = NULL;
	TRY(error_wrap(
		target_open(&(struct target_request){ pid, agent_path, &endpoint->address,
						      settings->despite_seccomp, settings->despite_transfer },
			    &target),
		"cannot attach to %d", pid));
	char program[PATH_MAX] = "";
	file_peek(program, sizeof program, "/proc/%d/comm", pid);
	program[strcspn(program, "\n")] = '\0';
	SCOPED(memory) char *executable = string_format("/proc/%d/exe", pid);
	TRY(file_uses_read(&call->files, "the program", executable));
	TRY(recorder_choose_output(&settings->recorder, &(struct output_owner){ step_find() }, program, pid,
				   &call->files, output));
	return record(call, target, endpoint, *output);
}

static struct error *attach(struct invocation *call)
{
	const struct attach_settings *settings = call->settings;
	uint64_t pid = 0;
	SCOPED(error) struct error *unreadable = parse_count(call->operands[0], &pid);
	if (unreadable || !pid || pid > INT32_MAX)
		return error_new("'%s' is not a process id; pgrep finds one by name", call->operands[0]);
	TRY(refuse_options(call));
	// The agent's substitute needs its fork handler to be the first, which it cannot be in a running
	// process.
	if (!proc_can_wipe_on_fork())
		return error_new(
			"cannot attach: this kernel lacks MADV_WIPEONFORK, so a child that the process forks "
			"could crash; use heaptally run, or docker run --runtime=runc in place of gVisor");

	SCOPED(endpoint) struct endpoint *endpoint = NULL;
	TRY(endpoint_open(&endpoint));
	SCOPED(memory) char *output = NULL;
	struct error *err = examine_and_record(call, (int32_t)pid, endpoint, &output);
	endpoint_remove(endpoint);

	if (err || settings->recorder.quiet || file_is_stream(output) || access(output, F_OK) < 0)
		return err;
	return summary_print_file(output, stderr);
}

static const struct option_spec options[] = {
	{ "for", 0, NULL, "detach after this long (default: at Ctrl-C, or when the process ends)",
	  OPTION_DURATION, offsetof(struct attach_settings, duration_ns) },
	{ "older", 0, NULL,
	  "begin by stopping the process and listing the blocks that it has (the default; --no-older skips "
	  "that)",
	  OPTION_FLAG, offsetof(struct attach_settings, older) },
	{ "despite-seccomp", 0, NULL,
	  "attach to a process under a seccomp filter, which must allow opening files and Unix sockets",
	  OPTION_FLAG, offsetof(struct attach_settings, despite_seccomp) },
	{ "despite-transfer", 0, NULL,
	  "stop a thread even in a long write, or a receive with MSG_WAITALL, which may then return short",
	  OPTION_FLAG, offsetof(struct attach_settings, despite_transfer) },
	{ 0 },
};

static const struct option_group group = { .options = options };
static const struct option_use groups[] = { { &group, 0 }, RECORDER_GROUPS(0), { 0 } };
static const struct attach_settings defaults = { .older = true };

const struct command attach_command = {
	.name = "attach",
	.summary = "Record a process that is already running",
	.operands = "PID",
	.description =
		"Loads the agent into the process, records its heap and that of the children that it starts "
		"meanwhile, saves a profile, and prints a summary on standard error. The process runs on, "
		"and can "
		"be attached to again. Blocks that it allocated before are listed first, under one name.\n\n"
		"It takes the permission to trace the process. What cannot work is refused before the "
		"process "
		"is touched. --wrap, --leaks, --holders, --access, the choice of runtimes, and trackers "
		"other than file "
		"and mapping need "
		"`run`.",
	.examples = "heaptally attach --for 30s 4120\n"
		    "heaptally attach --sample 512K -o server.tally $(pgrep -x server)\n",
	.groups = groups,
	.refused = need_the_start,
	.settings_size = sizeof(struct attach_settings),
	.defaults = &defaults,
	.min_operands = 1,
	.max_operands = 1,
	.configurable = true,
	.run = attach,
};
