/// `heaptally report`: shows where a profile's memory went, as text or JSON.
#include "views/text/report.h"
#include "cli/command.h"
#include "cli/selectors.h"
#include "profile/schema.h"
#include "views/json/document.h"

#include <malloc.h>
#include <string.h>

enum {
	JSON_SITES = 100,
};

struct report_settings {
	struct selectors selectors;
	struct report_options text;
	uint64_t width;
	bool json;
};

static struct error *parse_percent(const char *text, void *field)
{
	char *end = NULL;
	double percent = strtod(text, &end);
	if (end == text || end[strspn(end, " %")] || !(percent >= 0 && percent <= 100))
		return error_new("'%s' is not a percentage; write one as 0.5 or 5%%", text);
	*(double *)field = percent / 100;
	return NULL;
}

#define FIELD(field) .offset = offsetof(struct report_settings, field)

static const struct option_spec options[] = {
	{ "json", .kind = OPTION_FLAG, FIELD(json), .help = "print JSON for scripts" },
	{ "show", .value_name = "LIST", .kind = OPTION_LIST, FIELD(text.sections),
	  .help = "only these sections: summary, findings, graph, resident, owners, heaps, marks, sites, "
		  "leaks, "
		  "holders, types, blocks, resources, top-down, bottom-up, mappings, stacks, globals, "
		  "pagemap, ranks, "
		  "processes, threads, contexts" },
	{ "top", 'n', .kind = OPTION_COUNT, FIELD(text.top),
	  .help = "rows in each list, or 0 for all (default: 10, and 100 sites in JSON)" },
	{ "threshold", .value_name = "PERCENT", .kind = OPTION_CUSTOM, .parse = parse_percent,
	  FIELD(text.threshold),
	  .help = "leave out the branches of a tree that are smaller than this (default: 5)" },
	{ "depth", .kind = OPTION_COUNT, FIELD(text.depth),
	  .help = "levels of a tree (default: all from the top, 4 from the bottom)" },
	{ "lines", .kind = OPTION_FLAG, FIELD(text.lines),
	  .help = "tell the lines of a function apart in trees" },
	{ "all-frames", .kind = OPTION_FLAG, FIELD(text.all_frames),
	  .help = "keep allocation wrappers and long chains of calls in trees" },
	WIDTH_OPTION(FIELD(width)),
	{ 0 },
};

static const struct option_group group = { .options = options };
static const struct option_use groups[] = {
	{ &group, 0 },
	{ &selector_options, offsetof(struct report_settings, selectors) },
	{ 0 },
};
static const struct report_settings defaults = { .text = { .top = 10, .threshold = 0.05 } };

static struct error *run_report(struct invocation *call)
{
	const struct report_settings *settings = call->settings;
	const struct selection *selection = &settings->selectors.selection;
	if (settings->json && settings->text.sections.count)
		return error_new("--show picks sections of the text, so it cannot go with --json");

	// Otherwise malloc would keep each large table that is freed, for others that rarely fit there.
	mallopt(M_MMAP_THRESHOLD, MIB);
	unsigned parts = selection_parts(selection, true) | PART_HISTOGRAM | PART_CELLS | PART_PACKED;
	SCOPED(analysis) struct analysis *analysis = NULL;
	SCOPED(query) struct query *query = NULL;
	TRY(analysis_open(call->operands[0], parts, &settings->selectors.stacks, &analysis));
	if (!settings->json)
		resource_hide_unmeasured(&analysis->profile->resources.items[RESOURCE_HEAP]);
	TRY(query_new(analysis, selection, &query));

	struct page page = page_open(stdout, settings->width);
	struct report report = { &page, query, selection, settings->text };
	if (!settings->json)
		return report_print(&report);
	document_write(query, invocation_given(call, "top") ? report_limit(&report) : JSON_SITES, stdout);
	return NULL;
}

const struct command report_command = {
	.name = "report",
	.summary = "Show where a profile's memory went",
	.operands = "[FILE]",
	.description =
		"Prints the summary, a graph of memory over time, the top sites of each metric, call trees, "
		"and the totals of processes and threads. Without FILE, it reads the newest profile in "
		"this folder. FILE may also be perf.data, or the profile of another tool.",
	.examples = "heaptally report\n"
		    "heaptally report app.tally --metric calls --focus parse\n"
		    "heaptally report --from 10s --to 60s --show sites\n"
		    "heaptally report --json | jq .heap.peak",
	.groups = groups,
	.settings_size = sizeof defaults,
	.defaults = &defaults,
	.max_operands = 1,
	.run = run_report,
};
