/// `heaptally view`: serves a profile to the browser, or writes it as one HTML file.
#include "base/file.h"
#include "base/memory.h"
#include "base/signals.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/selectors.h"
#include "open/suppression_files.h"
#include "profile/schema.h"
#include "query/unreleased.h"
#include "views/http/page.h"
#include "views/http/server.h"
#include "views/http/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <spawn.h>
#include <string.h>

enum {
	KEPT_FREE_BYTES = 256 << 20
};

struct view_settings {
	struct selectors selectors;
	const char *html, *baseline;
	struct text_list source_folders, source_maps;
	uint64_t port;
	bool open, with_source;
};

#define FIELD(field) .offset = offsetof(struct view_settings, field)

static const struct option_spec options[] = {
	{ "html", .value_name = "OUT", .kind = OPTION_TEXT, FIELD(html), .file = FILE_WRITTEN,
	  .help = "write the page as one file that works offline, and serve nothing" },
	{ "baseline", .value_name = "FILE", .kind = OPTION_TEXT, FIELD(baseline), .file = FILE_READ,
	  .help = "an earlier profile, to show what has changed since" },
	{ "source-dir", .value_name = "DIR", .kind = OPTION_LIST, FIELD(source_folders),
	  .help = "show source files that lie under this folder (default: the current one)" },
	{ "source-map", .value_name = "OLD=NEW", .kind = OPTION_LIST, FIELD(source_maps),
	  .help = "look in NEW for source files that were built in OLD" },
	{ "with-source", .kind = OPTION_FLAG, FIELD(with_source),
	  .help = "put the text of those source files in the file that --html writes" },
	{ "port", .kind = OPTION_COUNT, FIELD(port), .help = "the port on 127.0.0.1 (default: a free one)" },
	{ "open", .kind = OPTION_FLAG, FIELD(open),
	  .help = "start $BROWSER, or the desktop's browser (the default; --no-open only prints the "
		  "address)" },
	{ 0 },
};

static const struct option_group group = { .options = options };
static const struct option_use groups[] = {
	{ &group, 0 },
	{ &selector_options, offsetof(struct view_settings, selectors) },
	{ 0 },
};
static const struct view_settings defaults = { .open = true };

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);
	return value && *value;
}

/// Without a desktop, xdg-open would start a text browser, which cannot show the page.
static void open_browser(const char *address)
{
	if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
		return;
	// $BROWSER is a list of commands with colons between, in which %s may stand for the address.
	static const char script[] = "IFS=:; set -f; for b in $BROWSER xdg-open; do IFS=' '; case $b in "
				     "*%s*) ${b%%%s*}$1${b#*%s};; *) $b \"$1\";; esac && break; done";
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	// In a session of its own, the browser outlasts our Ctrl-C.
	posix_spawnattr_t attributes;
	sigset_t none;
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	pid_t child = 0;
	char *const argv[] = { "sh", "-c", (char *)script, "sh", (char *)address, NULL };
	int failure = posix_spawn(&child, "/bin/sh", &actions, &attributes, argv, environ);
	if (failure)
		terminal_say("cannot start a browser: %s", strerror(failure));
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
}

static struct error *serve(struct viewed_profile *viewed, const struct view_settings *settings)
{
	// The server's threads inherit the mask, so these come to this one.
	sigset_t endings = SIGNAL_SET(SIGINT, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &endings, NULL);

	SCOPED(server) struct server *server = NULL;
	TRY(server_start(viewed, (uint16_t)settings->port, &server));
	printf("%s\n", server_address(server));
	fflush(stdout);
	terminal_say("showing %s at this address until Ctrl-C", viewed->path);
	char host[256] = "HOST";
	if (is_set("SSH_CONNECTION") && gethostname(host, sizeof host - 1) == 0)
		terminal_say("to reach it from your own machine: ssh -N -L %u:127.0.0.1:%u %s",
			     server_port(server), server_port(server), host);
	if (settings->open)
		open_browser(server_one_time_address(server));
	int ending = 0;
	sigwait(&endings, &ending);
	return NULL;
}

static void show_progress(size_t done, size_t count, void *progress)
{
	progress_show(progress, "writing the page: %zu of %zu views", done, count);
}

struct page_job {
	const struct viewed_profile *viewed;
	const struct query *query;
};

static struct error *write_page(FILE *out, const void *context)
{
	const struct page_job *job = context;
	SCOPED(progress) struct progress progress = progress_start();
	standalone_write(job->viewed, job->query, out, show_progress, &progress);
	return NULL;
}

static struct error *check_settings(const struct view_settings *settings)
{
	if (!web_is_built())
		return error_new(
			"this build has no web view, as HEAPTALLY_WEB was off; use 'heaptally report'");
	if (settings->port > UINT16_MAX)
		return error_new("--port: the highest port is %u", UINT16_MAX);
	const char *suffix = settings->html ? strrchr(settings->html, '.') : NULL;
	if (suffix && strcmp(suffix, ".tally") == 0)
		return error_new(
			"--html takes the page to write, such as page.html, and %s is a profile's name",
			settings->html);
	return NULL;
}

/// Every answer makes tables as long as the profile's, and fresh pages cost more than filling them does.
static void reuse_freed_memory(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
}

/// The first tracked resource of which something was not released, or else the first. NULL without any.
static const char *most_telling_resource(const struct profile *profile)
{
	SCOPED(memory) bool *is_left = NEW_ARRAY(bool, profile->resources.count);
	ROWS_EACH(site, &profile->sites)
		is_left[site->resource] |= site->unfreed.count > 0;
	size_t best = RESOURCE_HEAP;
	for (size_t i = RESOURCE_HEAP + 1; i < profile->resources.count; i++)
		if (!profile->resources.items[i].is_unlisted &&
		    (best == RESOURCE_HEAP || is_left[i] > is_left[best]))
			best = i;
	return best == RESOURCE_HEAP ? NULL : profile_text(profile, profile->resources.items[best].name);
}

static struct error *run_view(struct invocation *call)
{
	const struct view_settings *settings = call->settings;
	const struct selectors *selectors = &settings->selectors;
	SCOPED(memory) char *path = NULL;
	SCOPED(sources) struct sources *sources = NULL;
	TRY(profile_choose(call->operands[0], &path));
	TRY(sources_new(&settings->source_folders, &settings->source_maps, &sources));
	SCOPED(profile) struct profile *rules = NULL;
	struct stack_options stack_options = selectors->stacks;
	struct selection selection = selectors->selection;
	SCOPED(viewed_profile)
	struct viewed_profile viewed = { .path = path,
					 .stack_options = &stack_options,
					 .baseline_path = settings->baseline,
					 .sources = !settings->html || settings->with_source ? sources : NULL,
					 .selection = &selection };
	if (stat(path, &viewed.status) != 0)
		return error_from_errno(errno, "cannot open %s", path);
	TRY(check_settings(settings));
	TRY(suppression_files_read(&stack_options.suppressions, &rules));
	stack_options.suppressions.rules = rules;
	TRY(analysis_open(path, PART_ALL, &stack_options, &viewed.analysis));
	if (settings->baseline)
		TRY(analysis_open(settings->baseline, PART_ALL, &stack_options, &viewed.baseline));
	if (!selection.resource && heap_is_untracked(viewed.analysis->profile))
		selection.resource = most_telling_resource(viewed.analysis->profile);
	selection.allows_nearest_peak = true;

	reuse_freed_memory();
	SCOPED(query) struct query *query = NULL;
	TRY(query_new(viewed.analysis, &selection, &query));
	if (settings->html)
		return file_replace(settings->html, write_page, &(struct page_job){ &viewed, query });
	query_free(TAKE(query));
	return serve(&viewed, settings);
}

const struct command view_command = {
	.name = "view",
	.summary = "Explore a profile in the browser",
	.operands = "[FILE]",
	.description =
		"Serves a page with a timeline, flame graphs, tables and source on 127.0.0.1, prints its "
		"address, and opens it if there is a browser. The page follows a file that changes. The "
		"selectors choose what it shows first. Without FILE, it reads the newest profile in this "
		"folder. FILE may also be perf.data, or the profile of another tool.",
	.examples = "heaptally view\n"
		    "heaptally view new.tally --baseline old.tally\n"
		    "heaptally view app.tally --port 8080 --no-open --source-dir ~/app\n"
		    "heaptally view app.tally --html app.html",
	.groups = groups,
	.settings_size = sizeof defaults,
	.defaults = &defaults,
	.max_operands = 1,
	.reads_operands = true,
	.run = run_view,
};
