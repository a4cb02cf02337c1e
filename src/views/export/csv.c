/// Exports CSV (RFC 4180), with one row for each stack and a column for each metric.
#include "base/memory.h"
#include "query/columns.h"
#include "query/paths.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <inttypes.h>
#include <string.h>

/// The most that spreadsheets take in a cell, less some room for the marks.
enum {
	MAX_CELL_BYTES = 32000
};

static escapes in_text = { "\"\"\"", NULL }, in_stack = { "\"\"\"", ";,", NULL };

/// A spreadsheet would run a cell that starts like a formula, so such a one gets an apostrophe first.
static void put_cell(FILE *out, const struct buffer *cell)
{
	size_t start = 0;
	while (start < cell->count && cell->items[start] == ' ')
		start++;
	fputs(start < cell->count && strchr("=+-@", cell->items[start]) ? "\"'" : "\"", out);
	if (cell->count)
		fwrite(cell->items, 1, cell->count, out);
	fputc('"', out);
}

static void put_text(FILE *out, const char *text, struct buffer *cell)
{
	cell->count = 0;
	escape_into(cell, text, in_text);
	put_cell(out, cell);
	fputc(',', out);
}

/// Innermost first, so that the cut takes the least telling frames.
static void put_callers(FILE *out, const struct stacks *stacks, const struct paths *paths,
			const struct path *path, struct buffer *cell)
{
	cell->count = 0;
	for (; path != paths->rows.items; path = &paths->rows.items[path->parent]) {
		const struct label *label = stacks_label(stacks, path->label);
		size_t before = cell->count;
		buffer_add(cell, ";", before > 0);
		escape_into(cell, label->name, in_stack);
		char line[16];
		buffer_add(cell, line,
			   label->line ? (size_t)snprintf(line, sizeof line, ":%u", label->line) : 0);
		if (cell->count > MAX_CELL_BYTES) {
			cell->count = before;
			buffer_add(cell, ";…", strlen(";…"));
			break;
		}
	}
	put_cell(out, cell);
}

/// False if all are 0.
static bool read_columns(const struct metric_columns *columns, const struct paths *paths,
			 const struct path *path, struct reading *readings)
{
	bool any = false;
	for (size_t i = 0; i < columns->count && path->first_site; i++) {
		struct value value = paths_value(paths, &columns->items[i].query, path);
		readings[i] = query_reading(&columns->items[i].query, &value);
		any |= readings[i].number != 0;
	}
	return any;
}

static struct error *write_csv(const struct query *query, const struct export_options *options, FILE *out)
{
	SCOPED(metric_columns) struct metric_columns columns = metric_columns_all(query, true);
	bool has_errors = query_has_uncertainty(query);
	fputs("function,file,line,module,", out);
	for (size_t i = 0; i < columns.count; i++)
		fprintf(out, has_errors ? "%1$s,%1$s_error," : "%1$s,", columns.items[i].query.metric->name);
	fputs("callers\r\n", out);

	SCOPED(paths)
	struct paths *paths =
		paths_new(query, &(struct tree_options){ .lines = options->lines,
							 .fold_wrappers = options->fold_wrappers });
	SCOPED(memory) struct reading *readings = NEW_ARRAY(struct reading, columns.count);
	SCOPED(array) struct buffer cell = { 0 };
	ARRAY_EACH(path, &paths->rows) {
		if (ferror(out) || !read_columns(&columns, paths, path, readings))
			continue;
		const struct label *label = stacks_label(query->stacks, path->label);
		put_text(out, label->name, &cell);
		put_text(out, label->file, &cell);
		fprintf(out, label->line ? "%u," : ",", label->line);
		put_text(out, label->module, &cell);
		for (size_t i = 0; i < columns.count; i++)
			fprintf(out, has_errors ? "%" PRIu64 ",%" PRIu64 "," : "%" PRIu64 ",",
				readings[i].number, readings[i].error);
		put_callers(out, query->stacks, paths, &paths->rows.items[path->parent], &cell);
		fputs("\r\n", out);
	}
	return NULL;
}

const struct exporter csv_exporter = {
	.name = "csv",
	.summary = "one row for each stack with every metric, for spreadsheets",
	.every_metric = true,
	.marks_estimates = true,
	.write = write_csv,
};
