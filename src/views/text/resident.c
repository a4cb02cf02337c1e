/// Prints resident memory in the summary: the peak, its division by cause, and the source lines that held it.
#include "query/resident.h"
#include "base/memory.h"
#include "query/ranking.h"
#include "query/uncollected.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	MAX_SHARES = 4,
	NAME_COLUMNS = 12,
	GUTTER = 4,
};

void print_oom_kills(struct report *report)
{
	const struct profile *profile = report->query->profile;
	ROWS_EACH(process, &profile->processes) {
		if (!process->oom_killed)
			continue;
		SCOPED(memory)
		char *text = describe_oom_kill(profile, (uint32_t)(process - profile->processes.items));
		page_gap(report->page);
		page_paragraph(report->page, "", text);
	}
}

static void print_process_shares(struct report *report, const struct ledger_sum *peak)
{
	SCOPED(groups) struct groups *shares = NEW(struct groups);
	text_id commands[MAX_SHARES];
	ARRAY_EACH(row, &peak->rows) {
		const struct ledger *ledger = &report->query->profile->ledgers.items[*row];
		if (shares->top.count < MAX_SHARES) {
			commands[shares->top.count] = ledger->command;
			array_add(&shares->top,
				  { ledger->process, { .amount.bytes = ledger_total(ledger) } });
		} else {
			shares->rest.amount.bytes += ledger_total(ledger);
			shares->rest_count++;
		}
	}
	print_shares(report, shares, commands);
}

char *describe_ram_peak(const struct profile *profile, uint64_t bytes, uint64_t time)
{
	uint64_t limit_bytes = profile->rss_summary.limit_bytes;
	// A limit that is far away is not worth the room.
	SCOPED(memory)
	char *limit = limit_bytes && bytes > limit_bytes / 2
			      ? string_format(" (%s of the %s limit)", format_share(bytes, limit_bytes).text,
					      format_size(limit_bytes).text)
			      : string_copy("");
	return string_format("%s of RAM%s at %s", format_size(bytes).text, limit,
			     format_time(profile, time).text);
}

static void print_peak(struct report *report, const struct ledger_sum *peak)
{
	struct page *page = report->page;
	const struct profile *profile = report->query->profile;
	const struct rss_summary *rss_summary = &profile->rss_summary;
	bool has_several = profile->processes.count > 2;
	SCOPED(memory)
	char *figure = describe_ram_peak(profile, rss_summary->peak_bytes, rss_summary->peak_time);
	SCOPED(memory)
	char *text =
		print_footprint_peak(report)
			? string_format("The %s used at most %s",
					has_several ? "processes themselves" : "process itself", figure)
			: string_format("Peak %s%s", figure, has_several ? ", all processes together" : "");
	page_gap(page);
	page_print(page, STYLE_BOLD, "%s", text);
	size_t used = page_measure(page, text) + GUTTER;
	if (used + 12 <= page->width)
		print_resident_sparkline(report, LESSER(page->width - used, 24));
	page_end_line(page);
	if (has_several)
		print_process_shares(report, peak);
}

static void add_figure(struct grid *grid, const struct ledger_sum *ledgers, int part)
{
	if (!ledgers->rows.count)
		return;
	bool is_estimate = ledgers->sum.flags & LEDGER_ESTIMATED && part == LEDGER_LIVE;
	uint64_t bytes = part == LEDGER_PART_COUNT ? ledgers->total : ledgers->sum.parts[part];
	grid_cell(grid, "%s%s", is_estimate ? "~" : "", bytes ? format_size(bytes).text : "-");
}

static bool is_notable(const struct ledger_sum *ledgers, int part)
{
	return ledgers->sum.parts[part] > ledgers->total / 100;
}

static const char *explain_unexplained(const struct ledger_sum *first, const struct ledger_sum *end)
{
	if (first->missed_bytes > first->sum.unexplained / 2)
		return "gone before it could be examined";
	if ((first->sum.flags | end->sum.flags) & LEDGER_ESTIMATED)
		return "overhead and freed memory, which sampling cannot tell apart";
	if ((first->sum.flags | end->sum.flags) & LEDGER_GAPS_UNKNOWN)
		return "memory whose allocations were not recorded";
	return "";
}

/// A row under that of the data in use, which would otherwise pass for all being needed.
static void add_uncollected(struct report *report, struct grid *grid, const struct ledger_sum *first,
			    const struct ledger_sum *end)
{
	uint64_t first_bytes = uncollected_in_doubt(report->query, first),
		 end_bytes = uncollected_in_doubt(report->query, end);
	if (first_bytes <= first->total / 10 && end_bytes <= end->total / 10)
		return;
	grid_row(grid, STYLE_DIM);
	grid_cell(grid, "  of it, perhaps garbage");
	grid_cell(grid, "%s", first_bytes ? format_size(first_bytes).text : "-");
	if (end->rows.count)
		grid_cell(grid, "%s", end_bytes ? format_size(end_bytes).text : "-");
	grid_give(grid, grid->rows.count - 1,
		  page_cut(report->page, "not yet examined by a collection", grid_room(grid)));
}

/// A row under that of the runtime's pools. A moment without a graph of its objects has no figure.
static void add_garbage(struct report *report, struct grid *grid, const struct ledger_sum *first,
			const struct ledger_sum *end)
{
	if (first->sum.garbage <= first->total / 50 && end->sum.garbage <= end->total / 50)
		return;
	grid_row(grid, STYLE_DIM);
	grid_cell(grid, "  of it, garbage");
	const struct ledger_sum *columns[] = { first, end };
	for (size_t i = 0; i < LENGTH(columns) && columns[i]->rows.count; i++)
		grid_cell(grid, "%s",
			  columns[i]->sum.flags & LEDGER_COUNTS_GARBAGE
				  ? format_size(columns[i]->sum.garbage).text
				  : "");
	grid_give(grid, grid->rows.count - 1,
		  page_cut(report->page, "nothing refers to it", grid_room(grid)));
}

void print_ledger(struct report *report, const struct ledger_sum *first, const char *heading, bool in_full)
{
	const struct profile *profile = report->query->profile;
	SCOPED(ledger_sum) struct ledger_sum end = { 0 };
	if (first->sum.occasion != OCCASION_END && !profile->run.inspected)
		ledger_sum_at_end(report->query, &end);
	// The end of a shell or a launcher says nothing about the job that it ran.
	if (!in_full && profile->processes.count > 2 && end.total < first->total / 4) {
		drop_ledger_sum(&end);
		end = (struct ledger_sum){ 0 };
	}
	SCOPED(grid) struct grid grid = { report->page, end.rows.count ? "lrrl" : "lrl" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "What it was");
	grid_cell(&grid, "%s", heading);
	if (end.rows.count && profile->processes.count > 2) {
		SCOPED(memory) char *name = process_name(profile, end.sum.process);
		SCOPED(memory) char *short_name = page_cut(report->page, name, NAME_COLUMNS);
		grid_cell(&grid, "%s's end", short_name);
	} else if (end.rows.count) {
		grid_cell(&grid, "at end");
	}

	struct ledger_sum first_rest = *first, end_rest = end;
	for (int part = 0; part < LEDGER_PART_COUNT; part++) {
		if (!in_full && !is_notable(first, part) && !is_notable(&end, part))
			continue;
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1,
			  ledger_part_text(profile, (struct ledger_sum[]){ *first, end }, 2, part));
		add_figure(&grid, first, part);
		add_figure(&grid, &end, part);
		first_rest.total -= first->sum.parts[part];
		end_rest.total -= end.sum.parts[part];
		if (part == LEDGER_LIVE)
			add_uncollected(report, &grid, first, &end);
		if (part == LEDGER_RUNTIME_SLACK)
			add_garbage(report, &grid, first, &end);
		if (part == LEDGER_UNEXPLAINED) {
			SCOPED(memory)
			char *why =
				page_cut(report->page, explain_unexplained(first, &end), grid_room(&grid));
			grid_cell(&grid, "%s", why);
		}
	}
	if (in_full || first_rest.total || end_rest.total) {
		grid_row(&grid, in_full ? STYLE_BOLD : STYLE_DIM);
		grid_cell(&grid, in_full ? "total" : "the rest");
		add_figure(&grid, in_full ? first : &first_rest, LEDGER_PART_COUNT);
		add_figure(&grid, in_full ? &end : &end_rest, LEDGER_PART_COUNT);
	}
	if (first->sum.lazy_free > first->total / 100 || end.sum.lazy_free > end.total / 100) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "of all this, lazily freed");
		grid_cell(&grid, "%s", format_size(first->sum.lazy_free).text);
		if (end.rows.count)
			grid_cell(&grid, "%s", format_size(end.sum.lazy_free).text);
		grid_give(&grid, grid.rows.count - 1,
			  page_cut(report->page, "the kernel takes it when it needs RAM", grid_room(&grid)));
	}
	if (first->sum.copied > first->total / 20 && first->sum.copied > MIB) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "of all this, copied after a fork");
		grid_cell(&grid, "%s", format_size(first->sum.copied).text);
	}
	page_gap(report->page);
	grid_print(&grid);
}

bool print_resident_summary(struct report *report)
{
	const struct query *query = report->query;
	SCOPED(ledger_sum) struct ledger_sum peak = { 0 };
	if (report->selection->metric || report->selection->resource || query->window.given ||
	    query->filtered || !ledger_sum_at_peak(query, &peak))
		return false;
	print_peak(report, &peak);
	print_ledger(report, &peak, "at peak", false);
	bool is_heap_minor =
		report->has_footprint && query->profile->resources.items[RESOURCE_HEAP].peak_bytes <
						 query->profile->footprint.bytes / 20;
	if (print_owners_at_peak(report) && !is_heap_minor) {
		print_heap_peak(report);
		print_ranking_as(report, query, "Who allocated those");
		report->ranked = true;
	}
	return true;
}
