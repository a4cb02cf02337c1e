/// Writes the output of `heaptally diff --json`.
#include "views/json/diff.h"

#include "views/json/document.h"
#include "views/json/holders.h"

static void write_figures(struct json_writer *json, const struct query *query,
			  const struct value values[SIDE_COUNT])
{
	struct reading old = query_reading(query, &values[SIDE_OLD]),
		       new = query_reading(query, &values[SIDE_NEW]);
	struct change change = change_between(old, new);
	json_put_reading(json, "old", old);
	json_put_reading(json, "new", new);
	json_put_integer(json, "change", change.sign * (int64_t)LESSER(change.size.number, INT64_MAX));
	json_put_error(json, "change", change.size);
}

static void write_totals(struct json_writer *json, const struct diff *diff)
{
	json_begin_object(json, "totals");
	for (size_t i = 0; i < metric_count; i++) {
		if (!diff_has_total(diff, metrics[i]))
			continue;
		struct query old = query_with_metric(diff->sides[SIDE_OLD], metrics[i]),
			     new = query_with_metric(diff->sides[SIDE_NEW], metrics[i]);
		json_begin_object(json, metrics[i]->name);
		write_figures(json, &new, (struct value[]){ query_total(&old), query_total(&new) });
		json_end_object(json);
	}
	json_end_object(json);
}

static void write_functions(struct json_writer *json, const struct diff *diff, size_t limit)
{
	SCOPED(array) struct weighted_rows rows = { 0 };
	size_t count = diff_rank_functions(diff, 0, limit, &rows);
	json_put_count(json, "functions_omitted", count - rows.count);
	json_begin_list(json, "functions");
	ARRAY_EACH(row, &rows) {
		const struct diff_function *function = &diff->functions.items[row->row];
		json_begin_object(json, NULL);
		json_put_text(json, "function", function->label.name);
		if (*function->label.file)
			json_put_text(json, "file", function->label.file);
		write_figures(json, diff->sides[SIDE_NEW], function->values);
		json_end_object(json);
	}
	json_end_list(json);
}

static void write_stacks(struct json_writer *json, const struct diff *diff, size_t limit)
{
	SCOPED(array) struct weighted_rows rows = { 0 };
	SCOPED(array) struct label_list nodes = { 0 };
	size_t count = diff_rank_stacks(diff, 0, limit, &rows);
	json_put_count(json, "stacks_omitted", count - rows.count);
	json_begin_list(json, "stacks");
	ARRAY_EACH(row, &rows) {
		const struct diff_stack *stack = &diff->stacks.items[row->row];
		json_begin_object(json, NULL);
		write_figures(json, diff->sides[SIDE_NEW], stack->values);
		diff_expand(diff, stack->node, &nodes);
		json_begin_list(json, "stack");
		ARRAY_EACH(node, &nodes)
			json_put_text(json, NULL, diff_label(diff, *node)->name);
		json_end_list(json);
		json_end_object(json);
	}
	json_end_list(json);
}

void diff_write_json(struct json_writer *json, const struct diff *diff, size_t limit)
{
	const struct profile *old = diff->sides[SIDE_OLD]->profile, *new = diff->sides[SIDE_NEW]->profile;
	json_begin_object(json, NULL);
	json_put_count(json, "version", 1);
	json_put_text(json, "metric", diff->sides[SIDE_NEW]->metric->name);
	json_put_bool(json, "complete",
		      old->run.complete && new->run.complete && !old->damage && !new->damage);
	write_totals(json, diff);
	write_functions(json, diff, limit);
	write_stacks(json, diff, limit);
	holder_changes_write_json(json, diff->sides, limit);
	json_end_object(json);
}
