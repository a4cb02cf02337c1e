/// Exports a call graph of the functions that matter most, for Graphviz.
#include "base/memory.h"
#include "query/rollup.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <math.h>

enum {
	MAX_FUNCTIONS = 80,
	MAX_NAME_BYTES = 120
};

#define MIN_CALL_SHARE 0.001

/// Graphviz reads entities even in plain labels.
static escapes special = { "\"\\\"", "\\\\\\", "&&amp;", NULL };

static void put_shortened(FILE *out, const char *text)
{
	size_t length = 0;
	while (text[length] && (length < MAX_NAME_BYTES || (text[length] & 0xc0) == 0x80))
		length++;
	SCOPED(memory) char *shown = string_format("%.*s%s", (int)length, text, text[length] ? "…" : "");
	escape_put(out, shown, special);
}

static void write_function(FILE *out, const struct query *query, const struct rollup *rollup, uint32_t row,
			   uint64_t whole)
{
	SCOPED(memory)
	char *self = reading_text(subtotal_reading(query, rollup->self[row])),
	     *total = reading_text(subtotal_reading(query, rollup->total[row]));
	double self_share = share_of(rollup->self[row].weight, whole);
	fprintf(out, "\tn%u [label=\"", row);
	put_shortened(out, stacks_label(query->stacks, row)->name);
	if (rollup->self[row].weight)
		fprintf(out, "\\n%s itself", self);
	fprintf(out, "\\n%s in all, %.1f%%\", fontsize=%.0f, fillcolor=\"0.08 %.2f 1\"];\n", total,
		100 * share_of(rollup->total[row].weight, whole), 11 + 14 * sqrt(self_share),
		0.7 * sqrt(self_share));
}

static struct error *write_dot(const struct query *query, const struct export_options *options, FILE *out)
{
	SCOPED(call_tree) struct call_tree *tree = call_tree_new(query, options->fold_wrappers);
	SCOPED(memory) uint32_t *functions = classes_by_function(query->stacks);
	SCOPED(rollup) struct rollup *all = rollup_new(tree, functions, true);
	SCOPED(memory) uint32_t *shown = classes_for_graph(query->stacks, all, MAX_FUNCTIONS);
	SCOPED(rollup) struct rollup *rollup = rollup_new(tree, shown, true);
	struct value value = query_total(query);
	uint64_t whole = query_weight(query, value.amount);

	SCOPED(memory) char *title = export_title(query), *total = reading_text(query_reading(query, &value));
	fputs("digraph heaptally {\n\tlabelloc=t;\n\tlabel=\"", out);
	put_shortened(out, title);
	fprintf(out,
		"\\n%s in all\";\n\tfontname=sans;\n\tnode [shape=box, style=filled, fontname=sans];\n\tedge "
		"[fontname=sans, fontsize=10];\n",
		total);
	for (uint32_t row = 1; row < query->stacks->labels.count; row++) {
		// What a function allocates itself must not include the callees that are left out.
		rollup->self[row] = all->self[row];
		if (rollup->total[row].weight)
			write_function(out, query, rollup, row, whole);
	}
	ARRAY_EACH(call, &rollup->calls) {
		double share = share_of(call->subtotal.weight, whole);
		SCOPED(memory) char *figure = reading_text(subtotal_reading(query, call->subtotal));
		if (share >= MIN_CALL_SHARE)
			fprintf(out, "\tn%u -> n%u [label=\" %s\", penwidth=%.1f%s];\n", call->caller,
				call->callee, figure, 1 + 5 * share, call->direct ? "" : ", style=dashed");
	}
	fputs("}\n", out);
	return NULL;
}

const struct exporter dot_exporter = {
	.name = "dot",
	.summary = "a call graph for Graphviz",
	.marks_estimates = true,
	.write = write_dot,
};
