/// Prints the main figures of an inspection, which has one moment and no stacks.
#include "base/memory.h"
#include "query/leaks.h"
#include "query/owners.h"
#include "views/text/grid.h"
#include "views/text/sections.h"

enum {
	SUMMARY_SIZES = 3,
	SUMMARY_MAPPINGS = 4,
};

static const char *estimate_mark(const struct profile *profile)
{
	return profile->run.inspected == INSPECTED_RUNNING ? "~" : "";
}

char *describe_inspection(const struct profile *profile)
{
	int32_t pid = profile->processes.count == 2 ? profile->processes.items[1].pid : 0;
	SCOPED(memory)
	char *process = pid ? string_format("process %d", pid)
			    : string_copy(profile->processes.count > 2 ? "processes" : "a process");
	if (profile->run.inspected == INSPECTED_CORE)
		return string_format("core of %s", process);
	if (profile->run.inspected == INSPECTED_RUNNING)
		return string_format("%s, not stopped", process);
	return string_format("%s, stopped for %s", process, format_duration(profile->run.stopped_ns).text);
}

static void print_ram(struct report *report, const struct ledger_sum *now)
{
	struct page *page = report->page;
	const struct profile *profile = report->query->profile;
	uint64_t limit_bytes = profile->rss_summary.limit_bytes,
		 highest_bytes = profile->processes.items[now->sum.process].resident_peak_bytes;
	page_gap(page);
	page_print(page, STYLE_BOLD, "%s of RAM", format_size(now->total).text);
	if (limit_bytes && now->total > limit_bytes / 2)
		page_print(page, STYLE_BOLD, " (%s of the %s limit)",
			   format_share(now->total, limit_bytes).text, format_size(limit_bytes).text);
	if (highest_bytes > now->total + GREATER(now->total / 10, MIB))
		page_print(page, STYLE_PLAIN, ", down from a peak of %s", format_size(highest_bytes).text);
	page_end_line(page);
	print_ledger(report, now, "RAM", false);
	if (now->sum.kept <= GREATER(now->total / 20, MIB))
		return;
	SCOPED(memory)
	char *text = string_format("Of the freed memory, malloc_trim(0) would return %s%s.",
				   estimate_mark(profile),
				   now->sum.returnable ? format_size(now->sum.returnable).text : "nothing");
	page_paragraph(page, "", text);
}

static void print_core_heap(struct report *report, struct amount used)
{
	const struct profile *profile = report->query->profile;
	page_gap(report->page);
	page_print(report->page, STYLE_BOLD, "%s of heap in use, in %s", format_size(used.bytes).text,
		   format_counted(used.count, "block", "blocks").text);
	page_end_line(report->page);
	SCOPED(memory)
	char *text = string_format(
		"Another %s was free in the allocator. A core does not tell how much of either was in RAM.",
		format_size(profile->run.heap_free_bytes).text);
	page_paragraph(report->page, "", text);
}

static void add_size_row(struct grid *grid, const struct profile *profile, struct amount amount,
			 uint64_t total_bytes)
{
	grid_cell(grid, "%s%s", estimate_mark(profile), format_size(amount.bytes).text);
	grid_cell(grid, "%s", format_share(amount.bytes, total_bytes).text);
	grid_cell(grid, "%s%s", estimate_mark(profile), format_count(amount.count).text);
}

static void print_sizes(struct report *report, const struct groups *sizes)
{
	const struct query *query = report->query;
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "The heap by size");
	grid_cell(&grid, "in use");
	grid_cell(&grid, "share");
	grid_cell(&grid, "blocks");
	ARRAY_EACH(size, &sizes->top) {
		grid_row(&grid, STYLE_PLAIN);
		grid_cell(&grid, "%s", stacks_label(query->stacks, size->row)->name);
		add_size_row(&grid, query->profile, size->value.amount, sizes->total.amount.bytes);
	}
	if (sizes->rest_count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s", format_counted(sizes->rest_count, "other size", "other sizes").text);
		add_size_row(&grid, query->profile, sizes->rest.amount, sizes->total.amount.bytes);
	}
	page_gap(report->page);
	grid_print(&grid);
}

static void print_large_mappings(struct report *report, const struct ledger_sum *now)
{
	SCOPED(owners) struct owners *owners = owners_new(report->query);
	SCOPED(grid) struct grid grid = { report->page, "lr" };
	grid_row(&grid, STYLE_BOLD);
	grid_cell(&grid, "Outside the heap");
	grid_cell(&grid, "RAM");
	grid_cell(&grid, "share");
	size_t limit = report->options.is_alone ? SUMMARY_MAPPINGS : report_limit(report);
	uint64_t least_bytes = report->options.is_alone ? GREATER(now->total / 20, 4 * MIB) : 0;
	ARRAY_EACH(owner, &owners->rows) {
		uint64_t bytes = owner->resident.amount.bytes;
		if (owner->part == LEDGER_LIVE || bytes < least_bytes || grid.rows.count > limit)
			continue;
		grid_row(&grid, STYLE_PLAIN);
		SCOPED(memory)
		char *name = string_format("%s%s", owner->part == LEDGER_FILES && *owner->path ? "file " : "",
					   owner->name);
		grid_give(&grid, grid.rows.count - 1,
			  page_cut(report->page, name, GREATER(report->page->width * 2 / 3, 24)));
		grid_cell(&grid, "%s", format_size(bytes).text);
		grid_cell(&grid, "%s", format_share(bytes, now->total).text);
	}
	if (grid.rows.count == 1)
		return;
	page_gap(report->page);
	grid_print(&grid);
}

void print_inspection(struct report *report)
{
	struct query in_use = query_with_metric(report->query, &metric_peak);
	SCOPED(groups)
	struct groups *sizes = groups_new(&in_use, GROUP_OWNER,
					  report->options.is_alone ? SUMMARY_SIZES : report_limit(report));
	SCOPED(ledger_sum) struct ledger_sum now = { 0 };
	if (ledger_sum_at_peak(report->query, &now)) {
		print_ram(report, &now);
		print_large_mappings(report, &now);
	} else {
		print_core_heap(report, sizes->total.amount);
	}
	if (sizes->top.count)
		print_sizes(report, sizes);
	report->ranked = report->listed_owners = true;
}

void print_inspected_leaks(struct report *report)
{
	if (!query_supports(report->query, &metric_lost))
		return;
	struct query lost = query_with_metric(report->query, &metric_lost);
	struct amount amount = query_total(&lost).amount;
	SCOPED(memory)
	char *text = amount.count ? string_format("%s in %s is lost: no pointer leads to it.",
						  format_size(amount.bytes).text,
						  format_counted(amount.count, "block", "blocks").text)
				  : string_copy("No block is lost.");
	page_gap(report->page);
	page_paragraph(report->page, "", text);
}
