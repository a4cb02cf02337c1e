/// The options that select a part of a profile, which all reading commands share.
#include "cli/selectors.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "open/open.h"
#include "open/suppression_files.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#define SELECTOR(option, value, option_kind, field, text) \
	{ \
		.name = (option), .value_name = (value), .kind = (option_kind), \
		.offset = offsetof(struct selectors, field), .help = (text) \
	}

static const char *const frame_choices[] = { "mixed", "native", "script", "all", NULL };

static const struct option_spec options[] = {
	SELECTOR("metric", "NAME", OPTION_TEXT, selection.metric,
		 "peak, own_peak, live, unfreed, calls, bytes, temporary, resident or pinned; lost after "
		 "--leaks; read, "
		 "written, unread or idle after --access; samples, period or touched for perf.data (default: "
		 "peak, or live if a moment is given)"),
	SELECTOR("resource", "NAME", OPTION_TEXT, selection.resource, "what to look at (default: memory)"),
	SELECTOR("at", "MOMENT", OPTION_TEXT, selection.at,
		 "what was live at peak, end, a time such as 2.5s, or a mark; NAME#2 is a mark's second use"),
	SELECTOR("from", "MOMENT", OPTION_TEXT, selection.from, "only blocks allocated after this moment"),
	SELECTOR("to", "MOMENT", OPTION_TEXT, selection.to, "only blocks allocated before this moment"),
	SELECTOR("process", "PID|NAME", OPTION_LIST, selection.processes, "only these processes"),
	SELECTOR("thread", "TID|NAME", OPTION_LIST, selection.threads, "only what these threads allocated"),
	SELECTOR("rank", "N|N-M", OPTION_LIST, selection.ranks, "only these MPI ranks"),
	SELECTOR("context", "NAME", OPTION_LIST, selection.contexts, "only this context and those inside it"),
	SELECTOR("focus", "REGEX", OPTION_LIST, selection.focus, "only stacks with a function that matches"),
	SELECTOR("ignore", "REGEX", OPTION_LIST, selection.ignore, "no stacks with a function that matches"),
	SELECTOR("alloc-fn", "NAME", OPTION_LIST, stacks.alloc_functions,
		 "charge what this function allocates to its caller; * stands for any text"),
	SELECTOR("fold-recursion", NULL, OPTION_FLAG, stacks.fold_recursion,
		 "show each function at most once in a stack"),
	{ .name = "frames",
	  .help = "which frames of Python, R and Julia programs to show; mixed, the default, leaves out only "
		  "the interpreter's own",
	  .kind = OPTION_CHOICE,
	  .offset = offsetof(struct selectors, stacks.frames),
	  .choices = frame_choices },
	SELECTOR("packages", NULL, OPTION_FLAG, stacks.shows_packages,
		 "name sites by the lines inside installed Python, R and Julia packages, not by their "
		 "callers"),
	SELECTOR("fold-imports", NULL, OPTION_FLAG, stacks.fold_imports,
		 "charge all that loading a module or package allocates to the line that asked for it"),
	SELECTOR("redact", NULL, OPTION_FLAG, stacks.redact, "leave out arguments, hosts and paths"),
	SUPPRESSION_OPTIONS(offsetof(struct selectors, stacks.suppressions)),
	{ 0 },
};

const struct option_group selector_options = { .title = "Selectors", .options = options };

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

struct error *profile_choose(const char *operand, char **path)
{
	if (operand) {
		*path = string_copy(operand);
		return NULL;
	}
	SCOPED(dir) DIR *folder = opendir(".");
	if (!folder)
		return error_from_errno(errno, "cannot look for a profile in this folder");

	SCOPED(memory) char *newest = NULL;
	struct timespec newest_time = { 0 };
	for (struct dirent *entry; (entry = readdir(folder));) {
		struct stat status;
		if (fnmatch("*.tally", entry->d_name, FNM_PERIOD) != 0 || stat(entry->d_name, &status) != 0 ||
		    !S_ISREG(status.st_mode) || file_is_planted(entry->d_name) ||
		    (newest && !is_later(status.st_mtim, newest_time)))
			continue;
		free(newest);
		newest = string_copy(entry->d_name);
		newest_time = status.st_mtim;
	}
	if (!newest)
		return error_new("there is no .tally file in this folder; name a profile, or record one with "
				 "'heaptally run -- COMMAND'");
	*path = TAKE(newest);
	return NULL;
}

struct error *analysis_open(const char *operand, unsigned parts, const struct stack_options *stack_options,
			    struct analysis **out)
{
	SCOPED(memory) char *path = NULL;
	TRY(profile_choose(operand, &path));
	if (!operand)
		terminal_say("reading %s, the newest profile here", path);

	TRY(analysis_load(path, parts, stack_options, out));
	if ((*out)->profile->damage)
		terminal_say("%s: %s; showing what is whole", path, (*out)->profile->damage);
	return NULL;
}
