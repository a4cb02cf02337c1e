/// `heaptally export`: writes a profile in another tool's format.
#include "base/file.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/selectors.h"
#include "query/caveats.h"
#include "views/export/exporter.h"
#include "views/text/page.h"

#include <string.h>

struct export_settings {
	struct selectors selectors;
	struct export_options export;
	const char *format, *output;
};

#define FIELD(field) .offset = offsetof(struct export_settings, field)

static const struct option_spec options[] = {
	{ "format", 'f', "NAME", .kind = OPTION_TEXT, FIELD(format),
	  .help = "the format to write, such as folded; 'list' shows them all" },
	{ "output", 'o', "FILE", .kind = OPTION_TEXT, FIELD(output), .file = FILE_WRITTEN,
	  .help = "where to write it (default: standard output)" },
	{ "lines", .kind = OPTION_FLAG, FIELD(export.lines), .help = "add the file and line to each frame" },
	{ "fold-wrappers", .kind = OPTION_FLAG, FIELD(export.fold_wrappers),
	  .help = "end each stack at your own frame, above operator new and the like; --alloc-fn implies "
		  "it" },
	{ "label", 0, "KEY=VALUE", .kind = OPTION_LIST, FIELD(export.labels),
	  .help = "label every sample of a pprof file" },
	{ 0 },
};

static const struct option_group group = { .options = options };
static const struct option_use groups[] = {
	{ &group, 0 },
	{ &selector_options, offsetof(struct export_settings, selectors) },
	{ 0 },
};

struct job {
	const struct exporter *exporter;
	const struct query *query;
	struct export_options options;
};

static struct error *write_job(FILE *out, const void *context)
{
	const struct job *job = context;
	if (job->exporter->binary && isatty(fileno(out)))
		return error_new("%s is a binary format; name a file for it with -o", job->exporter->name);
	return job->exporter->write(job->query, &job->options, out);
}

/// Says on stderr what the format has no room for.
static void warn_of_doubts(const struct job *job)
{
	const struct query *query = job->query;
	if (window_is_rounded(query->profile, &query->window) && query_uses_cells(query)) {
		SCOPED(memory) char *window = query_describe_window(query);
		terminal_say("%s %s", query->metric->name, window);
	}
	if (!query->profile->run.complete && !query->profile->damage)
		terminal_say("the recording is incomplete");
	if (job->exporter->marks_estimates || !query_has_uncertainty(query))
		return;
	struct value total = query_total(query);
	struct page page = page_open(stderr, 0);
	terminal_say("these figures are estimates, which add up to %s",
		     page_reading(&page, query_reading(query, &total)).text);
}

static struct error *check_output(const char *output)
{
	const char *suffix = strrchr(output, '.');
	if (suffix && strcmp(suffix, ".tally") == 0)
		return error_new("%s is named like a profile; write to another file", output);
	return NULL;
}

static struct error *run_export(struct invocation *call)
{
	const struct export_settings *settings = call->settings;
	const struct selectors *selectors = &settings->selectors;
	if (!settings->format)
		return error_new("export needs a --format, such as folded; '--format list' shows them all");
	if (strcmp(settings->format, "list") == 0) {
		for (const struct exporter *const *exporter = exporters; *exporter; exporter++)
			printf("%-12s %s\n", (*exporter)->name, (*exporter)->summary);
		return NULL;
	}
	struct job job = { .options = settings->export };
	job.options.fold_wrappers |= selectors->stacks.alloc_functions.count > 0;
	TRY(exporter_named(settings->format, &job.exporter));
	bool to_file = settings->output && file_descriptor_named(settings->output) != STDOUT_FILENO;
	if (to_file)
		TRY(check_output(settings->output));

	unsigned parts =
		selection_parts(&selectors->selection, job.exporter->every_metric) | job.exporter->parts;
	SCOPED(analysis) struct analysis *analysis = NULL;
	SCOPED(query) struct query *query = NULL;
	TRY(analysis_open(call->operands[0], parts, &selectors->stacks, &analysis));
	TRY(query_new(analysis, &selectors->selection, &query));
	if (query_lacks(query, job.exporter->needs))
		return error_new(
			"the format %s needs figures that this file does not have; folded, pprof and csv "
			"take any",
			job.exporter->name);
	job.query = query;
	warn_of_doubts(&job);
	return to_file ? file_replace(settings->output, write_job, &job) : write_job(stdout, &job);
}

const struct command export_command = {
	.name = "export",
	.summary = "Write a profile in another tool's format",
	.operands = "[FILE]",
	.description =
		"Writes the selected part of a profile, with all processes summed. Without FILE, it reads "
		"the newest profile in this folder. FILE may also be perf.data, or the profile of another "
		"tool.",
	.examples = "heaptally export app.tally --format folded | flamegraph.pl > peak.svg\n"
		    "heaptally export app.tally --format folded --metric calls --lines -o calls.txt",
	.groups = groups,
	.settings_size = sizeof(struct export_settings),
	.max_operands = 1,
	.reads_operands = true,
	.run = run_export,
};
