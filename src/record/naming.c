/// The options and the progress display for resolving function names.
#include "record/naming.h"

#include "base/memory.h"
#include "base/units.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct naming {
	struct text_list debug_dirs; ///< Ends with NULL.
	struct symbolizer_options options;
	struct symbolizer *symbolizer;
	struct progress progress;
};

static const struct option_spec options[] = {
	{ .name = "debug-dir",
	  .value_name = "DIR",
	  .help = "look for debug files here before /usr/lib/debug",
	  .kind = OPTION_LIST,
	  .offset = offsetof(struct naming_settings, debug_dirs) },
	{ .name = "debuginfod",
	  .help = "download missing debug files from the servers in DEBUGINFOD_URLS",
	  .kind = OPTION_FLAG,
	  .offset = offsetof(struct naming_settings, debuginfod) },
	{ .name = "debuginfod-limit",
	  .help = "the time for all downloads together (default 60s)",
	  .kind = OPTION_DURATION,
	  .offset = offsetof(struct naming_settings, debuginfod_limit_ns) },
	{ .name = "fresh-names",
	  .help = "neither read nor write the cache of names in ~/.cache/heaptally",
	  .kind = OPTION_FLAG,
	  .offset = offsetof(struct naming_settings, fresh_names) },
	{ 0 },
};

const struct option_group naming_options = { .title = "Names", .options = options };

static struct error *check_folder(const char *option, const char *path)
{
	struct stat status;
	int problem = stat(path, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
	return problem ? error_from_errno(problem, "%s %s", option, path) : NULL;
}

static struct error *check_settings(const struct naming_settings *settings)
{
	ARRAY_EACH(folder, &settings->debug_dirs)
		TRY(check_folder("--debug-dir", *folder));
	if (settings->sysroot)
		TRY(check_folder("--sysroot", settings->sysroot));
	const char *urls = getenv("DEBUGINFOD_URLS");
	if (settings->debuginfod && (!urls || !urls[strspn(urls, " ")]))
		return error_new("--debuginfod needs the address of a server in DEBUGINFOD_URLS");
	return NULL;
}

static void draw_progress(void *context, const char *module, size_t done_frames, size_t total_frames)
{
	struct naming *naming = context;
	progress_show(&naming->progress, "naming frames, %s of %s: %s", format_count(done_frames).text,
		      format_count(total_frames).text, basename(module));
}

struct error *naming_new(const struct naming_settings *settings, struct naming **out)
{
	TRY(check_settings(settings));
	struct naming *naming = NEW(struct naming);
	ARRAY_EACH(folder, &settings->debug_dirs)
		array_add(&naming->debug_dirs, *folder);
	array_add(&naming->debug_dirs, NULL);
	naming->options = (struct symbolizer_options){ .debug_dirs = naming->debug_dirs.items,
						       .sysroot = settings->sysroot,
						       .debuginfod = settings->debuginfod,
						       .debuginfod_limit_ns = settings->debuginfod_limit_ns,
						       .no_cache = settings->fresh_names,
						       .progress = draw_progress,
						       .context = naming };
	naming->symbolizer = symbolizer_new(&naming->options);
	*out = naming;
	return NULL;
}

void naming_free(struct naming *naming)
{
	if (!naming)
		return;
	symbolizer_free(naming->symbolizer);
	array_free(&naming->debug_dirs);
	free(naming);
}

const char *const *naming_debug_dirs(const struct naming *naming)
{
	return naming->debug_dirs.items;
}

void naming_resolve(struct naming *naming, struct profile *profile, bool show_progress)
{
	naming->progress = show_progress ? progress_start() : (struct progress){ 0 };
	symbolizer_resolve(naming->symbolizer, profile);
	progress_clear(&naming->progress);
}
