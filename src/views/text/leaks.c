/// Prints the results of --leaks: the totals by class, the leaking lines, the holders and the suppressions
/// used.
#include "query/leaks.h"
#include "base/memory.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#include <string.h>

static struct phrase format_amount(const struct query *query, struct amount amount)
{
	struct phrase phrase;
	if (query_is_sized(query) && amount.count)
		snprintf(phrase.text, sizeof phrase.text, "%s in %.60s", format_size(amount.bytes).text,
			 format_counted(amount.count, "block", "blocks").text);
	else
		snprintf(phrase.text, sizeof phrase.text, "%s",
			 amount.count ? format_count(amount.count).text : "nothing");
	return phrase;
}

static void print_heap_totals(struct page *page, const struct query *query, const char *when)
{
	SCOPED(leak_totals) struct leak_totals totals = leak_totals_of(query);
	const struct amount *classes = totals.classes;
	struct amount lost = { classes[LEAK_DEFINITE].count + classes[LEAK_INDIRECT].count,
			       classes[LEAK_DEFINITE].bytes + classes[LEAK_INDIRECT].bytes };
	SCOPED(memory)
	char *indirect =
		classes[LEAK_INDIRECT].count
			? string_format(" (%s indirectly)", format_size(classes[LEAK_INDIRECT].bytes).text)
			: string_copy("");
	SCOPED(memory)
	char *unscanned =
		totals.unscanned.count
			? string_format(
				  " %s in other processes, or in programs that exec'd, was not scanned.",
				  format_size(totals.unscanned.bytes).text)
			: string_copy("");
	SCOPED(memory)
	char *text = string_format("%s%s. Possibly lost %s, reachable %s, suppressed %s.%s",
				   format_amount(query, lost).text, indirect,
				   format_size(classes[LEAK_POSSIBLE].bytes).text,
				   format_size(classes[LEAK_REACHABLE].bytes).text,
				   format_size(totals.suppressed.bytes).text, unscanned);
	SCOPED(memory) char *lead = string_format("Lost at %s: ", when);
	page_paragraph(page, lead, text);
}

static void print_resource_totals(struct page *page, const struct query *query)
{
	SCOPED(leak_totals) struct leak_totals totals = leak_totals_of(query);
	SCOPED(memory)
	char *lead = string_format(
		"Never released (%s): ",
		profile_text(query->profile, query->profile->resources.items[query->resource].name));
	SCOPED(memory)
	char *text =
		string_format("%s; suppressed %s.", format_amount(query, totals.classes[LEAK_DEFINITE]).text,
			      format_amount(query, totals.suppressed).text);
	page_paragraph(page, lead, text);
}

/// False if there was no scan, which is said if one was asked for.
static bool print_totals_of(struct report *report)
{
	const struct query *query = report->query;
	struct query lost = query_with_metric(query, &metric_lost);
	SCOPED(error) struct error *refusal = metric_lost.check(&lost);
	if (refusal && (!query->profile->leak_check.wanted || query->window.given))
		return false;
	page_gap(report->page);
	SCOPED(memory) char *moment = moment_name(query->profile, query->window.to.moment);
	if (refusal)
		page_paragraph(report->page, "Leaks: ", error_text(refusal));
	else if (query->resource == RESOURCE_HEAP)
		print_heap_totals(report->page, query, strcmp(moment, "end") == 0 ? "the end" : moment);
	else
		print_resource_totals(report->page, query);
	return !refusal;
}

static void print_unused_count(struct report *report)
{
	if (!report->query->profile->suppressions.count)
		return;
	SCOPED(leak_totals) struct leak_totals totals = leak_totals_of(report->query);
	size_t count = totals.unused_rules.count;
	if (!count)
		return;
	SCOPED(memory)
	char *text =
		count == 1
			? string_format("The suppression %s matched nothing.", totals.unused_rules.items[0])
			: string_format("%zu suppressions matched nothing; 'report --show leaks' lists them.",
					count);
	page_paragraph(report->page, "", text);
}

static void print_idle_rules(struct report *report)
{
	const struct profile *profile = report->query->profile;
	if (!profile->suppressions.count || profile->leak_check.wanted ||
	    report->query->resource != RESOURCE_HEAP)
		return;
	page_gap(report->page);
	page_paragraph(report->page, "Note: ",
		       "The suppressions hide nothing of the heap, since it was recorded without --leaks.");
}

void print_leak_summary(struct report *report)
{
	if (report->query->profile->run.inspected) {
		print_inspected_leaks(report);
		return;
	}
	if (!print_totals_of(report)) {
		print_idle_rules(report);
		return;
	}
	print_unused_count(report);
	if (report->query->metric == &metric_lost)
		return;
	struct query lost = query_with_metric(report->query, &metric_lost);
	print_ranking(report, &lost);
}

static char *describe_holder(const struct holder_total *held)
{
	const char *name = held->name, *module = basename(held->module);
	// A scan by objects gives names that say what they are, such as "[garbage]" or "main():rows".
	if (!*module && (strchr(name, ' ') || strcmp(name, "[garbage]") == 0) && *name == '[')
		return string_copy(name);
	if (strstr(name, "():"))
		return string_format("local %s", name);
	switch (held->kind) {
	case HOLDER_GLOBAL:
		return !*name                        ? string_format("other globals of %s", module)
		       : strncmp(name, "0x", 2) == 0 ? string_format("global at %s+%s", module, name)
						     : string_format("global %s  %s", name, module);
	case HOLDER_STACK:
		return string_format("stack of thread %s", name);
	case HOLDER_THREAD_LOCAL:
		return string_format("thread-locals of %s", name);
	default:
		return *name ? string_format("mapping %s", name) : string_copy("anonymous mappings");
	}
}

static void add_amount_cells(struct grid *grid, struct amount amount)
{
	grid_cell(grid, "%s", format_size(amount.bytes).text);
	grid_cell(grid, "%s", format_count(amount.count).text);
}

static void print_holders(struct report *report)
{
	struct page *page = report->page;
	SCOPED(holder_totals) struct holder_totals *holders = holder_totals_new(report->query);
	size_t shown = LESSER(holders->all.count, report_limit(report));
	if (!shown)
		return;
	SCOPED(grid) struct grid grid = { page, "lrrl" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "What holds the rest");
	grid_cell(&grid, "bytes");
	grid_cell(&grid, "blocks");
	struct amount rest = { 0 };
	ARRAY_EACH(held, &holders->all) {
		if (grid.rows.count > shown) {
			rest = (struct amount){ rest.count + held->amount.count,
						rest.bytes + held->amount.bytes };
			continue;
		}
		SCOPED(memory) char *name = describe_holder(held);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_cut(page, name, page->width * 2 / 5));
		add_amount_cells(&grid, held->amount);
	}
	if (rest.count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s",
			  format_counted(holders->all.count - shown, "other root", "other roots").text);
		add_amount_cells(&grid, rest);
	}
	size_t room = grid_room(&grid);
	for (size_t i = 0; i <= shown && room >= 20; i++)
		grid_give(&grid, i,
			  i ? page_fit_label(
				      page,
				      stacks_label(report->query->stacks, holders->all.items[i - 1].place),
				      room)
			    : string_copy("mostly allocated by"));
	page_gap(page);
	grid_print(&grid);
}

static void print_rules(struct report *report)
{
	SCOPED(leak_totals) struct leak_totals totals = leak_totals_of(report->query);
	if (!totals.rules.count && !totals.unused_rules.count)
		return;
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Suppressed by");
	ARRAY_EACH(use, &totals.rules) {
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1,
			  page_cut(report->page, use->name, report->page->width / 2));
		grid_cell(&grid, "%s", format_amount(report->query, use->amount).text);
	}
	ARRAY_EACH(name, &totals.unused_rules) {
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_cut(report->page, *name, report->page->width / 2));
		grid_cell(&grid, "matched nothing");
	}
	page_gap(report->page);
	grid_print(&grid);
}

static void print_snapshots(struct report *report)
{
	const struct profile *profile = report->query->profile;
	size_t shown = 0;
	for (uint32_t i = 0; i < profile->moments.count && shown < report_limit(report); i++) {
		struct query then = query_with_window(report->query, window_between(profile, 0, i));
		if (profile->moments.items[i].kind != MOMENT_SNAPSHOT || !query_supports(&then, &metric_lost))
			continue;
		if (!shown++)
			page_gap(report->page);
		SCOPED(memory) char *name = moment_name(profile, i);
		print_heap_totals(report->page, &then, name);
	}
}

void print_leaks(struct report *report)
{
	const struct query *query = report->query;
	bool is_alone = report->options.sections.count;
	if (is_alone && !query->analysis->suppressions)
		page_paragraph(report->page, "Leaks: ", "this profile was recorded without --leaks.");
	if (!query->window.given)
		print_snapshots(report);
	// Otherwise the summary has printed the totals.
	if (is_alone ? !print_totals_of(report) : !query_supports(query, &metric_lost))
		return;
	for (int leak_class = 0; leak_class < LEAK_REACHABLE; leak_class++) {
		struct query of_class = query_with_metric(query, &leak_class_metrics[leak_class]);
		print_ranking(report, &of_class);
	}
	print_holders(report);
	print_rules(report);
}
