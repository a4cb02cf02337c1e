/// Prints resources other than memory: a line for each in the summary, and those that were not released by
/// the end.
#include "base/memory.h"
#include "query/ranking.h"
#include "query/unreleased.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

#include <inttypes.h>

enum {
	LABEL_COLUMNS = 36,
	/// Larger ids are addresses or hashes.
	MAX_DECIMAL_ID = INT32_MAX,
};

static const struct resource *resource_of(const struct query *query)
{
	return &query->profile->resources.items[query->resource];
}

static struct phrase format_amount(const struct page *page, const struct query *query, struct amount amount)
{
	struct value value = { .amount = amount };
	return page_reading(page, query_reading(query, &value));
}

static void add_summary_row(struct grid *grid, const struct query *query)
{
	const struct page *page = grid->page;
	SCOPED(entry_totals) struct entry_totals totals = entry_totals_of(query);
	SCOPED(unreleased_rows) struct unreleased_rows unreleased_resources = unreleased_select(query);
	SCOPED(groups) struct groups *owners = groups_new(query, GROUP_OWNER, 1);
	grid_row(grid, STYLE_PLAIN);
	grid_cell(grid, "%s", resource_noun(query));
	grid_cell(grid, "%s", format_count(totals.sum.allocated.count).text);
	grid_cell(grid, "%s",
		  resource_of(query)->sized ? format_amount(page, query, totals.sum.allocated).text : "");
	grid_cell(grid, "%s", format_amount(page, query, totals.sum.at_peak).text);
	grid_cell(grid, "%s", format_amount(page, query, totals.sum.unfreed).text);
	SCOPED(memory)
	char *owner = owners->top.count
			      ? page_fit_label(page, stacks_label(query->stacks, owners->top.items[0].row),
					       LABEL_COLUMNS)
			      : string_copy("");
	uint64_t unseen = unreleased_resources.counts[UNRELEASED_UNSEEN];
	grid_cell(grid, "%s%s%s%s%s", owner,
		  unreleased_resources.counts[UNRELEASED_SYSTEM_WIDE] ? "; still in the system" : "",
		  unseen && *owner ? "; " : "", unseen ? format_count(unseen).text : "",
		  unseen ? " more opened unseen" : "");
}

void print_resource_lines(struct report *report)
{
	const struct profile *profile = report->query->profile;
	if (report->query->resource != RESOURCE_HEAP)
		return;
	SCOPED(grid) struct grid grid = { report->page, "lrrrrl" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Tracked (--resource)");
	bool any_sized = false;
	for (size_t row = 0; row < profile->resources.count; row++) {
		SCOPED(query)
		struct query *query = resource_is_tracked(profile, row)
					      ? query_for_resource(report->query, report->selection, row)
					      : NULL;
		any_sized |= query && resource_of(query)->sized;
		if (query)
			add_summary_row(&grid, query);
	}
	if (grid.rows.count == 1)
		return;
	const char *const headings[] = { "made", any_sized ? "bytes" : "", "peak", "left", "most left by" };
	for (size_t i = 0; i < LENGTH(headings); i++)
		grid_give(&grid, 0, string_copy(headings[i]));
	page_gap(report->page);
	grid_print(&grid);
}

static void print_entries(struct report *report, const struct query *query)
{
	SCOPED(entry_totals) struct entry_totals totals = entry_totals_of(query);
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	if (!totals.rows.count)
		return;
	bool sized = resource_of(query)->sized;
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "%s by kind", resource_noun(query));
	grid_cell(&grid, "made");
	grid_cell(&grid, "%s", sized ? "bytes" : "");
	grid_cell(&grid, "at peak");
	grid_cell(&grid, "left");
	for (size_t i = 0; i < LESSER(totals.rows.count, report_limit(report)); i++) {
		const struct entry_total *total = &totals.rows.items[i];
		const char *name = profile_text(query->profile, total->entry);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1, page_cut(report->page, *name ? name : "[others]", LABEL_COLUMNS));
		grid_cell(&grid, "%s", format_count(total->allocated.count).text);
		grid_cell(&grid, "%s",
			  sized ? format_amount(report->page, query, total->allocated).text : "");
		grid_cell(&grid, "%s", format_amount(report->page, query, total->at_peak).text);
		grid_cell(&grid, "%s", format_amount(report->page, query, total->unfreed).text);
	}
	page_gap(report->page);
	grid_print(&grid);
}

static void add_unreleased_row(struct grid *grid, const struct query *query, const struct unreleased *row)
{
	const struct profile *profile = query->profile;
	SCOPED(memory)
	char *id = string_format(row->id > MAX_DECIMAL_ID ? "%#" PRIx64 : "%" PRIu64, row->id);
	grid_row(grid, row->kind == UNRELEASED_INHERITED ? STYLE_DIM : STYLE_PLAIN);
	grid_cell(grid, "%s%s%s", id, row->count > 1 ? " and " : "",
		  row->count > 1 ? format_counted(row->count - 1, "more", "more").text : "");
	grid_cell(grid, "%s", resource_of(query)->sized ? format_size(row->bytes).text : "");
	grid_give(grid, grid->rows.count - 1,
		  profile->processes.count > 2
			  ? string_format("%d", profile->processes.items[row->process].pid)
			  : string_copy(""));
	grid_give(grid, grid->rows.count - 1,
		  row->site ? page_fit_label(
				      grid->page,
				      stacks_label(query->stacks, group_of(query, GROUP_OWNER, row->site)),
				      LABEL_COLUMNS)
			    : string_format("[%s]", unreleased_kind_name(row->kind)));
}

static void print_unreleased(struct report *report, const struct query *query)
{
	SCOPED(unreleased_rows) struct unreleased_rows unreleased_resources = unreleased_select(query);
	SCOPED(grid) struct grid grid = { report->page, "lrrl" };
	size_t count = LESSER(unreleased_resources.rows.count, report_limit(report));
	if (!count)
		return;
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "%s left %s", resource_noun(query),
		  unreleased_resources.counts[UNRELEASED_SYSTEM_WIDE] ? "in the system" : "at the end");
	grid_cell(&grid, "%s", resource_of(query)->sized ? "bytes" : "");
	grid_cell(&grid, "%s", query->profile->processes.count > 2 ? "process" : "");
	grid_cell(&grid, "made by");
	for (size_t i = 0; i < count; i++)
		add_unreleased_row(&grid, query, unreleased_resources.rows.items[i]);
	// A path is of no use when it is cut, so these lines may be long.
	for (size_t i = 0; i < count; i++)
		grid_give(
			&grid, i + 1,
			string_copy(profile_text(query->profile, unreleased_resources.rows.items[i]->text)));
	page_gap(report->page);
	grid_print(&grid);
	if (count < unreleased_resources.rows.count) {
		page_print(
			report->page, STYLE_DIM, "  %s; --top 0 lists all",
			format_counted(unreleased_resources.rows.count - count, "more entry", "more entries")
				.text);
		page_end_line(report->page);
	}
}

void print_resources(struct report *report)
{
	const struct query *asked = report->query;
	for (size_t row = 0; row < asked->profile->resources.count; row++) {
		bool is_wanted = resource_is_tracked(asked->profile, row) &&
				 (asked->resource == RESOURCE_HEAP || asked->resource == row);
		SCOPED(query)
		struct query *query = is_wanted ? query_for_resource(asked, report->selection, row) : NULL;
		if (query && asked->resource == row)
			print_entries(report, query);
		if (query)
			print_unreleased(report, query);
	}
}
