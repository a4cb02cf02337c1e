/// Writes a pprof file at intervals, for --pprof-dir.
#include "record/pprof_series.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "views/export/exporter.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define FIELD(name) offsetof(struct pprof_series_settings, name)
#define DEFAULT_PERIOD_NS (60 * NS_PER_S)

enum {
	MIN_PERIOD_MS = 100,
	DEFAULT_KEPT_COUNT = 1440,
};

static const struct option_spec options[] = {
	{ "pprof-dir", 0, "FOLDER", "also write a pprof file to this folder every so often", OPTION_TEXT,
	  FIELD(folder) },
	{ "pprof-every", 0, NULL, "how often (default: 60s)", OPTION_DURATION, FIELD(period_ns) },
	{ "pprof-keep", 0, NULL, "remove all but this many of the newest files (default: 1,440)",
	  OPTION_COUNT, FIELD(kept_count) },
	{ "pprof-label", 0, "KEY=VALUE",
	  "label every sample; host and service default to the machine's and the program's names",
	  OPTION_LIST, FIELD(labels) },
	{ 0 },
};

const struct option_group pprof_series_options = { "Continuous profiling", options };

struct pprof_series {
	const struct pprof_series_settings *settings;
	struct text_list labels;
	char *stem; ///< Of the files' paths. NULL until the first profile has told what runs where.
	ARRAY(char *) paths; ///< Of the files that are kept, the oldest first.
	uint64_t missed_count;
	struct error *failure; ///< The latest.
};

static const char *label_value(const struct text_list *labels, const char *key, size_t key_length)
{
	ARRAY_EACH(label, labels)
		if (strncmp(*label, key, key_length) == 0 && (*label)[key_length] == '=')
			return *label + key_length + 1;
	return NULL;
}

static struct error *check_settings(const struct pprof_series_settings *settings)
{
	if (!settings->folder && (settings->period_ns || settings->kept_count || settings->labels.count))
		return error_new("--pprof-every, --pprof-keep and --pprof-label need --pprof-dir");
	if (settings->period_ns && settings->period_ns < MIN_PERIOD_MS * NS_PER_MS)
		return error_new("--pprof-every must be at least %d ms", MIN_PERIOD_MS);
	ARRAY_EACH(label, &settings->labels) {
		size_t key_length = strcspn(*label, "=");
		if (!key_length || !(*label)[key_length] || !(*label)[key_length + 1])
			return error_new("--pprof-label: '%s' is not KEY=VALUE, such as service=checkout",
					 *label);
		if (label_value(&settings->labels, *label, key_length) != *label + key_length + 1)
			return error_new("--pprof-label: %.*s is given twice", (int)key_length, *label);
	}
	return NULL;
}

static struct error *make_folder(const char *folder)
{
	if (mkdir(folder, 0777) < 0 && errno != EEXIST)
		return error_from_errno(errno, "cannot make %s", folder);
	SCOPED(memory) char *inside = string_format("%s/.", folder);
	return access(inside, W_OK | X_OK) < 0 ? error_from_errno(errno, "cannot write in %s", folder) : NULL;
}

struct error *pprof_series_new(const struct pprof_series_settings *settings, struct pprof_series **out)
{
	TRY(check_settings(settings));
	if (settings->folder)
		TRY(error_wrap(make_folder(settings->folder), "--pprof-dir"));
	*out = settings->folder ? memory_copy(&(struct pprof_series){ settings }, sizeof **out) : NULL;
	return NULL;
}

uint64_t pprof_series_period_ns(const struct pprof_series *series)
{
	return series->settings->period_ns ? series->settings->period_ns : DEFAULT_PERIOD_NS;
}

/// Returns the label's value as part of a file's name, which the caller frees.
static char *settle_label(struct pprof_series *series, const char *key, const char *otherwise)
{
	const char *value = label_value(&series->settings->labels, key, strlen(key));
	if (!value) {
		value = *otherwise ? otherwise : "unknown";
		array_add(&series->labels, string_format("%s=%s", key, value));
	}
	char *part = string_format("%.64s", value);
	for (char *at = part; *at; at++)
		*at = isalnum((unsigned char)*at) || (*at == '-' && at != part) ? *at : '_';
	return part;
}

/// Only once, so that a later exec does not start what would look like another service.
static void settle_names(struct pprof_series *series, const struct profile *profile)
{
	const struct process *first = &profile->processes.items[1];
	ARRAY_EACH(label, &series->settings->labels)
		array_add(&series->labels, *label);
	SCOPED(memory)
	char *service = settle_label(series, "service", basename(profile_text(profile, first->executable)));
	SCOPED(memory)
	char *host = settle_label(series, "host", profile_text(profile, profile->run.host));
	series->stem = string_format("%s/%s.%s.%d", series->settings->folder, service, host, first->pid);
}

static char *path_at(const struct pprof_series *series, uint64_t unix_ns)
{
	struct tm date;
	char text[32];
	gmtime_r(&(time_t){ (time_t)(unix_ns / NS_PER_S) }, &date);
	strftime(text, sizeof text, "%Y%m%dT%H%M%S", &date);
	return string_format("%s.%s.%06uZ.pb.gz", series->stem, text,
			     (unsigned)(unix_ns % NS_PER_S / NS_PER_US));
}

struct contents {
	const struct query *query;
	struct export_options options;
};

static struct error *write_contents(FILE *out, const void *context)
{
	const struct contents *contents = context;
	const struct exporter *pprof = NULL;
	TRY(exporter_named("pprof", &pprof));
	return pprof->write(contents->query, &contents->options, out);
}

static void keep_file(struct pprof_series *series, char *path)
{
	uint64_t kept_count =
		series->settings->kept_count ? series->settings->kept_count : DEFAULT_KEPT_COUNT;
	array_add(&series->paths, path);
	if (series->paths.count <= kept_count)
		return;
	char **paths = series->paths.items;
	unlink(*paths); // Whoever reads them may have done so already.
	free(*paths);
	memmove(paths, paths + 1, --series->paths.count * sizeof *paths);
}

static struct error *write_file(struct pprof_series *series, const struct analysis *analysis)
{
	const struct run *run = &analysis->profile->run;
	SCOPED(query) struct query *whole = NULL;
	TRY(query_new(analysis, &(struct selection){ 0 }, &whole));
	const struct query in_use = query_with_metric(whole, &metric_in_use);
	uint64_t unix_ns = run->started_unix_ns + run->duration_ns;
	SCOPED(memory) char *path = path_at(series, unix_ns);
	TRY(file_replace(
		path, write_contents,
		&(struct contents){ &in_use, { .labels = series->labels, .reading_unix_ns = unix_ns } }));
	keep_file(series, TAKE(path));
	return NULL;
}

void pprof_series_add(struct pprof_series *series, struct profile *profile)
{
	if (!series->stem)
		settle_names(series, profile);
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, NULL);
	struct error *err = write_file(series, analysis);
	if (!err)
		return;
	error_free(series->failure);
	series->failure = err;
	series->missed_count++;
}

void pprof_series_confess(const struct pprof_series *series, struct profile *profile)
{
	if (series->failure)
		profile_note(profile, "pprof_gaps", 0,
			     "%s of the pprof files could not be written; the last time: %s.",
			     format_count(series->missed_count).text, error_text(series->failure));
}
