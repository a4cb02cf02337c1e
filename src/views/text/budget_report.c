/// Prints the results of checking budgets, as text and as JUnit XML.
#include "views/text/budget_report.h"

#include "base/memory.h"
#include "query/budget_types.h"
#include "query/footprint.h"
#include "views/text/diff.h"
#include "views/text/grid.h"
#include "views/text/holders.h"

#include <string.h>

enum {
	CULPRITS_SHOWN = 5,
	JUNIT_COLUMNS = 200
};

/// The caller frees it.
static char *describe_type(const struct budget_result *result)
{
	if (!result->holders)
		return string_copy("");
	SCOPED(memory) bool *types = budget_mark_types(result->budget, result->holders);
	SCOPED(memory) char *when = holder_tree_when(result->holders);
	return memchr(types, true, result->holders->types.count)
		       ? string_format("; that was %s", when)
		       : string_copy("; no block had a type of that name");
}

/// "peak is 12.0 MiB, over the limit of 10.0 MiB by 2.0 MiB". The caller frees it.
static char *describe_result(const struct page *page, const struct budget_result *result)
{
	const struct budget *budget = result->budget;
	if (result->gap.kind)
		return string_format(
			"%s cannot be checked against the limit of %s. %s What was measured is %s; "
			"--allow-unseen %s judges by that.",
			budget->name, page_reading(page, result->limit).text, result->gap.reason,
			page_reading(page, result->figure).text, result->gap.kind);
	struct reading excess = change_between(result->limit, result->figure).size;
	SCOPED(memory)
	char *by =
		result->is_over ? string_format(" by %s", page_reading(page, excess).text) : string_copy("");
	SCOPED(memory)
	char *baseline = budget->is_relative ? string_format(" (the baseline has %s)",
							     page_reading(page, result->baseline).text)
					     : string_copy("");
	SCOPED(memory)
	char *elsewhen = result->own_peak_bytes ? string_format("; that is its share of the whole peak, and "
								"at another time it may have held up to %s",
								format_size(result->own_peak_bytes).text)
						: string_copy("");
	SCOPED(memory) char *type = describe_type(result);
	return string_format("%s is %s, %s the limit of %s%s%s%s%s%s", budget->name,
			     page_reading(page, result->figure).text, result->is_over ? "over" : "within",
			     page_reading(page, result->limit).text, by, baseline, elsewhen, type,
			     result->function_is_absent ? "; no stack has a function of that name" : "");
}

/// The stacks that are responsible for an exceeded budget.
static void print_grown_stacks(struct page *page, const struct budget_result *result)
{
	const struct diff *diff = result->diff;
	SCOPED(array) struct weighted_rows rows = { 0 };
	size_t count = diff_rank_stacks(diff, 1, CULPRITS_SHOWN, &rows);
	if (!count)
		return;
	SCOPED(grid) struct grid grid = { page, "lrl" };
	grid_row(&grid, STYLE_DIM);
	grid_cell(&grid,
		  query_resource(diff->sides[SIDE_NEW])->perf_kind ? "  sampled in" : "  allocated by");
	grid_cell(&grid, diff->sides[SIDE_OLD] ? "growth" : "share");
	ARRAY_EACH(row, &rows) {
		const struct diff_stack *stack = &diff->stacks.items[row->row];
		struct change change = diff_change(diff, stack->values);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1,
			  page_fit_label(page, diff_label(diff, stack->node), page->width * 2 / 5));
		grid_cell(
			&grid, "%s",
			(diff->sides[SIDE_OLD] ? page_change(page, change) : page_reading(page, change.size))
				.text);
	}
	size_t room = grid_room(&grid);
	grid_give(&grid, 0, string_copy("under"));
	for (size_t i = 0; i < rows.count; i++)
		grid_give(&grid, i + 1,
			  diff_fit_callers(page, diff, diff->stacks.items[rows.items[i].row].node, room));
	if (count > rows.count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s",
			  format_counted(count - rows.count, "other stack", "other stacks").text);
	}
	grid_print(&grid);
}

static void print_ram_files(struct page *page, const struct profile *profile)
{
	SCOPED(grid) struct grid grid = { page, "lr" };
	grid_row(&grid, STYLE_DIM);
	grid_cell(&grid, "  outside the processes");
	grid_cell(&grid, "RAM");
	ARRAY_EACH(file, &profile->ram_files) {
		if (grid.rows.count > CULPRITS_SHOWN ||
		    file->unmapped_bytes <= profile->footprint.bytes / 100)
			continue;
		SCOPED(memory) char *name = ram_file_text(profile, file);
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, grid.rows.count - 1, page_cut(page, name, page->width * 3 / 5));
		grid_cell(&grid, "%s", format_size(file->unmapped_bytes).text);
	}
	if (grid.rows.count > 1)
		grid_print(&grid);
}

static uint64_t stacks_growth(const struct diff *diff)
{
	SCOPED(array) struct weighted_rows rows = { 0 };
	diff_rank_stacks(diff, 1, diff->stacks.count, &rows);
	uint64_t bytes = 0;
	ARRAY_EACH(row, &rows)
		bytes += diff_change(diff, diff->stacks.items[row->row].values).size.number;
	return bytes;
}

static void print_holders(struct page *page, const struct budget_result *result)
{
	const struct holder_tree *tree = result->holders;
	SCOPED(memory) bool *types = budget_mark_types(result->budget, tree);
	SCOPED(array) struct held_shares holders = { 0 };
	holder_tree_holders_of_types(tree, types, &holders);
	SCOPED(grid) struct grid grid = { page, "lr" };
	grid_row(&grid, STYLE_DIM);
	grid_cell(&grid, "  held by");
	grid_cell(&grid, "bytes");
	grid_cell(&grid, "blocks");
	for (size_t i = 0; i < LESSER(holders.count, (size_t)CULPRITS_SHOWN); i++) {
		grid_row(&grid, STYLE_PLAIN);
		grid_give(&grid, i + 1,
			  page_fit_path(page, tree->holders.items[holders.items[i].row].path,
					page->width * 3 / 5));
		grid_cell(&grid, "%s", format_size(holders.items[i].amount.bytes).text);
		grid_cell(&grid, "%s", format_count(holders.items[i].amount.count).text);
	}
	if (holders.count)
		grid_print(&grid);
}

/// A budget on RAM can be broken by what is not in the heap, and then the heap's stacks are not to blame.
static void print_culprits(struct page *page, const struct budget_result *result)
{
	if (result->holders) {
		print_holders(page, result);
		return;
	}
	if (result->budget->is_footprint)
		print_ram_files(page, result->diff->sides[SIDE_NEW]->profile);
	uint64_t growth = result->figure.number - result->baseline.number;
	uint64_t heap_bytes = result->budget->is_rss ? stacks_growth(result->diff) : growth;
	if (heap_bytes >= growth / 20)
		print_grown_stacks(page, result);
	if (heap_bytes < growth / 2) {
		page_print(page, STYLE_PLAIN,
			   "  Recorded heap blocks are only %s of %s; 'heaptally report' shows the rest.",
			   format_size(heap_bytes).text, result->budget->is_relative ? "the growth" : "it");
		page_end_line(page);
	}
}

void budget_results_print(struct page *page, const struct budget_results *results, bool all)
{
	ARRAY_EACH(entry, results) {
		const struct budget_result *result = *entry;
		if (!result->is_over && !result->gap.kind && !all)
			continue;
		SCOPED(memory) char *text = describe_result(page, result);
		if (result->gap.kind) {
			page_print(page, STYLE_RED, "???  ");
			page_print(page, STYLE_PLAIN, "%s", text);
			page_end_line(page);
			continue;
		}
		page_print(page, result->is_over ? STYLE_RED : STYLE_GREEN,
			   result->is_over ? "FAIL " : "ok   ");
		page_print(page, STYLE_PLAIN, "%s", text);
		page_end_line(page);
		if (result->is_over)
			print_culprits(page, result);
	}
}

/// As ASCII, in which other bytes are spelled as they are on a page.
static void put_xml(const char *text, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (strchr("<>&\"'", *at))
			fprintf(out, "&#%d;", *at);
		else if (*at == '\n' || (*at >= ' ' && *at <= '~'))
			fputc(*at, out);
		else
			fprintf(out, "\\x%02x", *at);
	}
}

static void put_failure(const struct budget_result *result, const char *message, FILE *out)
{
	SCOPED(memory) char *culprits = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&culprits, &size);
	if (stream) {
		print_culprits(&(struct page){ stream, JUNIT_COLUMNS }, result);
		fclose(stream);
	}
	fputs("    <failure type=\"budget\" message=\"", out);
	put_xml(message, out);
	fputs("\">", out);
	put_xml(culprits ? culprits : "", out);
	fputs("</failure>\n", out);
}

static void open_suite(size_t count, size_t failure_count, size_t error_count, FILE *out)
{
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
		"<testsuite name=\"heaptally\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"0\">\n",
		count, failure_count, error_count);
}

static void close_suite(FILE *out)
{
	fputs("</testsuite>\n</testsuites>\n", out);
}

/// `result` may be NULL if `unreliable` gives a reason why the budget could not be checked.
static void put_case(const char *name, const struct budget_result *result, const char *unreliable, FILE *out)
{
	SCOPED(memory)
	char *message =
		result ? describe_result(&(struct page){ .width = JUNIT_COLUMNS }, result) : string_copy("");
	fputs("  <testcase classname=\"heaptally\" time=\"0\" name=\"", out);
	put_xml(name, out);
	fputs("\">\n", out);
	if (result && result->is_over) {
		put_failure(result, message, out);
	} else if (result && result->gap.kind) {
		fputs("    <error type=\"unmeasured\" message=\"", out);
		put_xml(message, out);
		fputs("\"/>\n", out);
	} else {
		fputs(unreliable ? "    <error type=\"recording\" message=\"" : "    <system-out>", out);
		put_xml(unreliable ? unreliable : message, out);
		fputs(unreliable ? "\"/>\n" : "</system-out>\n", out);
	}
	fputs("  </testcase>\n", out);
}

void budget_results_print_junit(const struct budget_results *results, const char *unreliable, FILE *out)
{
	size_t over_count = budget_results_count_over(results);
	open_suite(results->count, over_count,
		   unreliable ? results->count - over_count : budget_results_count_unchecked(results), out);
	ARRAY_EACH(entry, results)
		put_case((*entry)->budget->name, *entry, unreliable, out);
	close_suite(out);
}

void budget_list_print_junit(const struct budget_list *list, const char *cause, FILE *out)
{
	open_suite(list->count, 0, list->count, out);
	ARRAY_EACH(budget, list)
		put_case(budget->name, NULL, cause, out);
	close_suite(out);
}
