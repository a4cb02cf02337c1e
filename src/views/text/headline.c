/// Prints the report's main figure, such as the heap's peak, and each process's share of it.
#include "base/memory.h"
#include "query/caveats.h"
#include "query/groups.h"
#include "query/own_peak.h"
#include "query/perf_metrics.h"
#include "query/unreleased.h"
#include "views/text/sections.h"

#include <ctype.h>

enum {
	MAX_SHARES = 4,
	COMMAND_COLUMNS = 24,
	ID_COLUMNS = 8,
	GUTTER = 4,
};

const char *resource_noun(const struct query *query)
{
	if (query->resource == RESOURCE_HEAP)
		return "block";
	return profile_text(query->profile, query->profile->resources.items[query->resource].name);
}

static char *describe_peak(const struct report *report, const struct groups *shares)
{
	const struct query *query = report->query;
	const struct resource *resource = &query->profile->resources.items[query->resource];
	const char *what = query->resource == RESOURCE_HEAP ? "heap" : resource_noun(query);
	struct phrase figure = page_reading(report->page, query_reading(query, &shares->total));
	struct figure time = format_time(query->profile, resource->peak_time);
	if (query->filtered)
		return string_format("%s of the %s peak of %s at %s", figure.text, what,
				     page_reading(report->page, resource_peak(query)).text, time.text);
	if (!shares->top.count)
		return string_format("No %s was seen in use", what);
	return string_format("Peak %s of %s at %s%s", figure.text, what, time.text,
			     query->profile->processes.count > 2 ? ", all processes together" : "");
}

static char *describe_samples(const struct report *report, const struct groups *shares)
{
	const struct query *query = report->query;
	struct phrase figure = page_reading(report->page, query_reading(query, &shares->total));
	if (query->metric == &metric_touched)
		return string_format(
			"%s of memory touched, in %s", figure.text,
			format_counted(shares->total.amount.count, "page fault", "page faults").text);
	return string_format(query->metric == &metric_samples ? "%s samples of %s"
							      : "A period of %s in all for %s",
			     figure.text, resource_noun(query));
}

/// The events of a recording of perf's, other than the one that is shown.
static void print_other_events(struct report *report)
{
	const struct profile *profile = report->query->profile;
	SCOPED(array) struct buffer names = { 0 };
	ARRAY_EACH(resource, &profile->resources) {
		if (resource->perf_kind && !resource->is_unlisted &&
		    resource != query_resource(report->query)) {
			buffer_add_text(&names, names.count ? ", " : "--resource shows the other events: ");
			buffer_add_text(&names, profile_text(profile, resource->name));
		}
	}
	if (array_add(&names, 0))
		page_paragraph(report->page, "  ", (const char *)names.items);
}

static char *describe_metric(const struct report *report, const struct groups *shares)
{
	const struct query *query = report->query;
	if (query_resource(query)->perf_kind)
		return describe_samples(report, shares);
	if (query->metric == &metric_live && query_lacks(query, MISSING_UNFREED))
		return string_format("%s of heap in use when this file was written",
				     page_reading(report->page, query_reading(query, &shares->total)).text);
	SCOPED(memory) char *window = query_describe_window(query);
	if (query->metric == &metric_own_peak)
		return string_format("%s of heap %s",
				     page_reading(report->page, query_reading(query, &shares->total)).text,
				     window);
	const char *unsaid = query->metric->traits & METRIC_AT     ? "at the end"
			     : query_lacks(query, MISSING_UNFREED) ? "until this file was written"
								   : "in the whole run";
	return string_format("%c%s: %s %s", toupper(*query->metric->name), query->metric->name + 1,
			     page_reading(report->page, query_reading(query, &shares->total)).text,
			     *window ? window : unsaid);
}

void print_shares(struct report *report, const struct groups *shares, const text_id *commands)
{
	struct page *page = report->page;
	const struct query *query = report->query;
	const size_t rest_columns = 28;
	size_t column = 0, left = shares->top.count + shares->rest_count;
	struct value rest = shares->rest;
	bool full = false;
	ARRAY_EACH(share, &shares->top) {
		const struct process *process = &query->profile->processes.items[share->row];
		text_id shown = commands ? commands[share - shares->top.items] : 0;
		shown = shown ? shown : process->title ? process->title : process->command;
		const char *name = profile_text(query->profile, shown);
		SCOPED(memory)
		char *command =
			process->rank < 0 && !process->merged_count
				? page_fit_process(page, name, process->pid, COMMAND_COLUMNS + ID_COLUMNS)
				: page_fit_command(page, name, COMMAND_COLUMNS);
		SCOPED(memory)
		char *rank = process->rank < 0 ? string_copy("") : string_format(" (rank %d)", process->rank);
		SCOPED(memory)
		char *text = string_format("%*s%s%s %s", column ? GUTTER : 2, "", command, rank,
					   page_reading(page, query_reading(query, &share->value)).text);
		size_t end = column + page_measure(page, text);
		full |= column && end + (left > 1 ? rest_columns : 0) > page->width;
		if (full) {
			value_add(&rest, &share->value);
			continue;
		}
		page_print(page, STYLE_PLAIN, "%s", text);
		column = end;
		left--;
	}
	if (left)
		page_print(page, STYLE_DIM, "%*s%s %s", GUTTER, "",
			   format_counted(left, "other", "others").text,
			   page_reading(page, query_reading(query, &rest)).text);
	page_end_line(page);
}

void print_heap_peak(struct report *report)
{
	const struct query *query = report->query;
	SCOPED(memory)
	char *text = string_format(
		"The heap's blocks alone, in RAM or not, came to most at %s: %s.",
		format_time(query->profile, query->profile->resources.items[RESOURCE_HEAP].peak_time).text,
		page_reading(report->page, resource_peak(query)).text);
	page_gap(report->page);
	page_paragraph(report->page, "", text);
}

void print_headline(struct report *report)
{
	struct page *page = report->page;
	const struct query *query = report->query;
	if (query->resource == RESOURCE_HEAP && heap_is_untracked(query->profile))
		return;
	SCOPED(groups) struct groups *shares = groups_new(query, GROUP_PROCESS, MAX_SHARES);
	SCOPED(memory)
	char *text = query->metric == &metric_peak ? describe_peak(report, shares)
						   : describe_metric(report, shares);

	page_gap(page);
	page_print(page, STYLE_BOLD, "%s", text);
	size_t used = page_measure(page, text) + GUTTER;
	if (used + 12 <= page->width && shares->top.count)
		print_sparkline(report, LESSER(page->width - used, 24));
	page_end_line(page);
	if (shares->top.count && query->profile->processes.count > 2)
		print_shares(report, shares, NULL);
	print_other_events(report);
}
