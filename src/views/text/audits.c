#include "views/text/audits.h"

#include "base/memory.h"
#include "views/text/changes.h"
#include "views/text/grid.h"

#include <string.h>

enum {
	CULPRITS_SHOWN = 5,
	JUNIT_COLUMNS = 200
};

/// "peak is 12.0 MiB, over the limit of 10.0 MiB by 2.0 MiB". The caller frees it.
static char *audit_describe(const struct page *page, const struct audit *audit)
{
	const struct allowance *allowance = audit->allowance;
	struct reading excess = change_between(audit->limit, audit->figure).size;
	SCOPED(memory)
	char *by =
		audit->is_over ? string_format(" by %s", page_reading(page, excess).text) : string_copy("");
	SCOPED(memory)
	char *baseline = allowance->is_relative ? string_format(" (the baseline has %s)",
								page_reading(page, audit->baseline).text)
						: string_copy("");
	SCOPED(memory)
	char *unscanned = audit->unscanned_bytes
				  ? string_format("; %s in killed or replaced programs was not scanned",
						  format_size(audit->unscanned_bytes).text)
				  : string_copy("");
	return string_format("%s is %s, %s the limit of %s%s%s%s%s", allowance->name,
			     page_reading(page, audit->figure).text, audit->is_over ? "over" : "within",
			     page_reading(page, audit->limit).text, by, baseline, unscanned,
			     audit->function_is_absent ? "; no stack has a function of that name" : "");
}

/// The stacks that are responsible for an audit that is over.
static void audit_print_culprits(struct page *page, const struct audit *audit)
{
	const struct diff *diff = audit->diff;
	SCOPED(array) struct weighed_list rows = { 0 };
	size_t count = diff_rank_stacks(diff, 1, CULPRITS_SHOWN, &rows);
	if (!count)
		return;
	SCOPED(grid) struct grid grid = { page, "lrl" };
	grid_row(&grid, STYLE_DIM);
	grid_cell(&grid, "  allocated by");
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
			  changes_fit_callers(page, diff, diff->stacks.items[rows.items[i].row].node, room));
	if (count > rows.count) {
		grid_row(&grid, STYLE_DIM);
		grid_cell(&grid, "%s",
			  format_counted(count - rows.count, "other stack", "other stacks").text);
	}
	grid_print(&grid);
}

void audits_print(struct page *page, const struct audits *audits, bool all)
{
	ARRAY_EACH(entry, audits) {
		const struct audit *audit = *entry;
		if (!audit->is_over && !all)
			continue;
		SCOPED(memory) char *text = audit_describe(page, audit);
		page_print(page, audit->is_over ? STYLE_RED : STYLE_GREEN,
			   audit->is_over ? "FAIL " : "ok   ");
		page_print(page, STYLE_PLAIN, "%s", text);
		page_end_line(page);
		if (audit->is_over)
			audit_print_culprits(page, audit);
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

static void put_failure(const struct audit *audit, const char *message, FILE *out)
{
	SCOPED(memory) char *culprits = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&culprits, &size);
	if (stream) {
		audit_print_culprits(&(struct page){ stream, JUNIT_COLUMNS }, audit);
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

/// `audit` may be NULL if there is a doubt.
static void put_case(const char *name, const struct audit *audit, const char *doubt, FILE *out)
{
	SCOPED(memory)
	char *message =
		audit ? audit_describe(&(struct page){ .width = JUNIT_COLUMNS }, audit) : string_copy("");
	fputs("  <testcase classname=\"heaptally\" time=\"0\" name=\"", out);
	put_xml(name, out);
	fputs("\">\n", out);
	if (audit && audit->is_over) {
		put_failure(audit, message, out);
	} else {
		fputs(doubt ? "    <error type=\"recording\" message=\"" : "    <system-out>", out);
		put_xml(doubt ? doubt : message, out);
		fputs(doubt ? "\"/>\n" : "</system-out>\n", out);
	}
	fputs("  </testcase>\n", out);
}

void audits_print_junit(const struct audits *audits, const char *doubt, FILE *out)
{
	size_t over_count = audits_count_over(audits);
	open_suite(audits->count, over_count, doubt ? audits->count - over_count : 0, out);
	ARRAY_EACH(entry, audits)
		put_case((*entry)->allowance->name, *entry, doubt, out);
	close_suite(out);
}

void allowances_print_junit(const struct allowances *allowances, const char *cause, FILE *out)
{
	open_suite(allowances->count, 0, allowances->count, out);
	ARRAY_EACH(allowance, allowances)
		put_case(allowance->name, NULL, cause, out);
	close_suite(out);
}
