/// Lists the sections of the summary and of `heaptally report`, and prints the chosen ones.
#include "views/text/report.h"

#include "base/memory.h"
#include "query/choices.h"
#include "views/text/sections.h"

#include <string.h>

static void print_main_figures(struct report *report)
{
	if (report->query->profile->run.inspected && !report->selection->metric && !report->query->filtered) {
		print_inspection(report);
		return;
	}
	if (print_resident_summary(report))
		return;
	print_headline(report);
	print_main_sites(report);
}

// clang-format off
static void (*const summary_sections[])(struct report *) = {
	print_header,
	print_oom_kills,
	print_main_figures,
	print_footprint,
	print_totals,
	print_holder_summary,
	print_leak_summary,
	print_usage,
	print_resource_lines,
	print_tracked_address_space,
	print_top_findings,
	print_not_seen,
};

static const struct section {
	const char *name;
	void (*print)(struct report *);
	bool needs_recording; ///< An inspection has neither time nor stacks, and shows it only if it is asked for.
} sections[] = {
	{ "summary", summary_print },
	{ "findings", print_findings },
	{ "graph", print_graph, true },
	{ "resident", print_resident },
	{ "owners", print_owners },
	{ "heaps", print_heaps },
	{ "marks", print_marks },
	{ "sites", print_sites, true },
	{ "leaks", print_leaks },
	{ "holders", print_holder_tree },
	{ "types", print_types },
	{ "blocks", print_block_stats, true },
	{ "resources", print_resources },
	{ "top-down", print_top_down, true },
	{ "bottom-up", print_bottom_up, true },
	{ "mappings", print_mappings },
	{ "stacks", print_stacks },
	{ "globals", print_globals },
	{ "pagemap", print_pagemap },
	{ "ranks", print_ranks },
	{ "processes", print_processes },
	{ "threads", print_threads },
	{ "contexts", print_contexts },
};
// clang-format on

size_t report_limit(const struct report *report)
{
	return report->options.top ? report->options.top : SIZE_MAX;
}

void summary_print(struct report *report)
{
	for (size_t i = 0; i < LENGTH(summary_sections); i++)
		summary_sections[i](report);
}

static struct error *choose_section(const char *name, bool chosen[])
{
	SCOPED(choices) struct choices choices = { 0 };
	for (size_t i = 0; i < LENGTH(sections); i++) {
		if (strcasecmp(sections[i].name, name) == 0) {
			chosen[i] = true;
			return NULL;
		}
		choices_add(&choices, sections[i].name);
	}
	return choices_refuse(&choices, "section", name);
}

struct error *report_print(struct report *report)
{
	bool chosen[LENGTH(sections)] = { 0 };
	ARRAY_EACH(list, &report->options.sections) {
		SCOPED(memory) char *copy = string_copy(*list);
		for (char *rest = copy, *name; (name = strsep(&rest, ", "));)
			if (*name)
				TRY(choose_section(name, chosen));
	}
	bool all = !report->options.sections.count;
	for (size_t i = 0; i < LENGTH(sections); i++)
		if (chosen[i] ||
		    (all && !(sections[i].needs_recording && report->query->profile->run.inspected)))
			sections[i].print(report);
	// No figure is shown without what qualifies it.
	if (!all && !chosen[0])
		print_not_seen(report);
	return NULL;
}
