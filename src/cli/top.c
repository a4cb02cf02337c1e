/// `heaptally top`: watches a recording live.
#include "base/clock.h"
#include "base/memory.h"
#include "cli/command.h"
#include "cli/selectors.h"
#include "launch/steer.h"
#include "open/open.h"
#include "profile/schema.h"
#include "record/options.h"
#include "views/top/screen.h"

#include <errno.h>
#include <poll.h>

#define MIN_PERIOD_NS (100 * NS_PER_MS)

struct top_settings {
	struct selectors selectors;
	uint64_t period_ns;
	bool is_batch;
	uint64_t count;
};

struct watcher {
	const struct top_settings *settings;
	struct address address;
	struct screen *screen;
	struct analysis *analysis;
	struct query *query;
	int connection; ///< -1 unless an answer is awaited.
	uint64_t next_ns; ///< When to ask again; UINT64_MAX once the recording has ended.
};

static void drop_watcher(struct watcher *watcher)
{
	screen_free(watcher->screen);
	query_free(watcher->query);
	analysis_free(watcher->analysis);
	drop_fd(&watcher->connection);
}

static struct error *take_look(struct watcher *watcher)
{
	const struct selectors *selectors = &watcher->settings->selectors;
	SCOPED(fd) int connection = take_fd(&watcher->connection);
	SCOPED(fd) int profile_fd = -1;
	struct steering_answer answer;
	TRY(steer_receive(connection, &answer, &profile_fd));
	SCOPED(memory) char *path = string_format("/proc/self/fd/%d", profile_fd);
	SCOPED(analysis) struct analysis *analysis = NULL;
	TRY(analysis_load(path, PART_CORE | PART_CELLS, &selectors->stacks, &analysis));
	struct query *query = NULL;
	TRY(query_new(analysis, &selectors->selection, &query));

	screen_show(watcher->screen, query);
	screen_set_state(watcher->screen, answer.was_recording ? "recording" : "paused");
	query_free(watcher->query);
	analysis_free(watcher->analysis);
	watcher->query = query;
	watcher->analysis = TAKE(analysis);
	return NULL;
}

/// Waits for a key, an answer or the time to ask, and deals with the last two.
static struct error *await_news(struct watcher *watcher)
{
	uint64_t now_ns = clock_now_ns();
	if (watcher->connection < 0 && now_ns >= watcher->next_ns) {
		watcher->next_ns = now_ns + watcher->settings->period_ns;
		TRY(steer_send(&watcher->address, STEER_LIVE_PROFILE, NULL, &watcher->connection));
	}
	struct pollfd watched[] = { { STDIN_FILENO, POLLIN }, { watcher->connection, POLLIN } };
	struct timespec limit = clock_timespec(
		watcher->connection < 0 ? LESSER(watcher->next_ns - now_ns, NS_PER_S) : NS_PER_S);
	ppoll(watched, LENGTH(watched), &limit, NULL);
	if (watched[0].revents & (POLLHUP | POLLERR))
		return error_new("the terminal has gone");
	return watched[1].revents ? take_look(watcher) : NULL;
}

/// Prints until there have been enough updates, or the recording ends.
static struct error *print_updates(struct watcher *watcher)
{
	const struct top_settings *settings = watcher->settings;
	watcher->screen = screen_new_batch();
	for (uint64_t done = 0; !settings->count || done < settings->count; done++) {
		struct timespec pause = clock_timespec(done ? settings->period_ns : 0);
		nanosleep(&pause, NULL);
		SCOPED(error)
		struct error *err =
			steer_send(&watcher->address, STEER_LIVE_PROFILE, NULL, &watcher->connection);
		err = err ? err : take_look(watcher);
		if (err)
			return done && error_number(err) == ECONNREFUSED ? NULL : TAKE(err);
		screen_print(watcher->screen);
		if (fflush(stdout))
			return error_from_errno(errno, "cannot write to the standard output");
	}
	return NULL;
}

static struct error *watch(struct invocation *call)
{
	const struct top_settings *settings = call->settings;
	const struct selection *selection = &settings->selectors.selection;
	SCOPED(watcher) struct watcher watcher = { settings, .connection = -1 };
	int32_t pid = 0;
	TRY(parse_pid(call->operands[0], &pid));
	if (selection->at || selection->from || selection->to || selection->metric)
		return error_new("top shows the present, so it takes no moment and no metric");
	if (settings->period_ns < MIN_PERIOD_NS)
		return error_new("--every must be at least 100 ms");
	TRY(steer_find(pid, &watcher.address));
	if (settings->is_batch || settings->count)
		return print_updates(&watcher);
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_new("top needs a terminal; with --batch it prints to a pipe or a file");

	TRY(screen_new(&watcher.screen));
	while (screen_refresh(watcher.screen)) {
		SCOPED(error) struct error *err = await_news(&watcher);
		if (err && error_number(err) != ECONNREFUSED)
			return TAKE(err);
		if (err) {
			watcher.next_ns = UINT64_MAX;
			screen_set_state(watcher.screen, "ended; last seen");
		}
	}
	return NULL;
}

static const struct option_spec options[] = {
	{ "every", 'd', NULL, "how often to look (default: 1s); a large recording answers less often",
	  OPTION_DURATION, offsetof(struct top_settings, period_ns) },
	{ "batch", 'b', NULL, "print each update as plain text, for a pipe or a file", OPTION_FLAG,
	  offsetof(struct top_settings, is_batch) },
	{ "count", 'n', "N", "print N updates as --batch does, and leave", OPTION_COUNT,
	  offsetof(struct top_settings, count) },
	{ 0 },
};
static const struct option_group group = { .options = options };
static const struct option_use groups[] = {
	{ &group, 0 },
	{ &selector_options, offsetof(struct top_settings, selectors) },
	{ 0 },
};
static const struct top_settings defaults = { .period_ns = NS_PER_S };

const struct command top_command = {
	.name = "top",
	.summary = "Watch a running recording live",
	.operands = "PID",
	.description = "Shows the totals, what the resident memory is, and the places that hold or grow "
		       "most. PID is "
		       "any process of the recording, or the `heaptally run` or `attach` that makes it.\n\n"
		       "The keys l, g, b and c sort by live bytes, growth, blocks and calls. Enter shows the "
		       "stacks of "
		       "a place, z counts growth from now, and q leaves.",
	.examples = "heaptally top 4120\n"
		    "heaptally top 4120 --context checkout --every 5s\n"
		    "heaptally top 4120 --batch --count 1 > now.txt\n",
	.groups = groups,
	.refused = (const char *const[]){ "at", "from", "to", "metric", NULL },
	.settings_size = sizeof defaults,
	.defaults = &defaults,
	.min_operands = 1,
	.max_operands = 1,
	.run = watch,
};
