/// Answers the web view's request `tree`: a flame graph, cut to what a screen can show of the branch `zoom`.
/// With `against`, each branch also has its figure at another moment or in the baseline; `swap` exchanges the
/// two sides.
#include "base/memory.h"
#include "query/branches.h"
#include "views/http/answer.h"

#include <string.h>

enum {
	/// Branches narrower than one of these are joined.
	COLUMNS = 1200,
	/// Callers multiply so quickly that the narrow ones cost most and say least.
	COLUMNS_BOTTOM_UP = 400,
	/// Beyond the zoomed branch.
	LEVELS = 256,
	LEVELS_BOTTOM_UP = 32,
};

/// Keys in base 36, with dots between.
static struct error *parse_path(const char *text, struct branch_path *path)
{
	for (const char *at = text; at && *at; at += *at == '.') {
		char *end = NULL;
		array_add(path, (uint32_t)strtoul(at, &end, 36));
		if (end == at)
			return error_new("'%s' is not a place in a flame graph", text);
		at = end;
	}
	return NULL;
}

/// Without being told, lines are kept apart for scripts, where one name such as <module> covers a lot.
static bool wants_lines(const struct answer *answer)
{
	const char *given = question_get(answer->question, "lines");
	if (given)
		return strcmp(given, "on") == 0;
	ARRAY_EACH(label, &answer->query->stacks->labels)
		if (label->flags & LABEL_SCRIPT)
			return true;
	return false;
}

struct tree_options answer_tree_options(const struct answer *answer)
{
	struct tree_options options = answer->frames;
	// Lines and paths change with the program, so two profiles are matched by the names of functions
	// alone.
	options.by_file = !question_get(answer->question, "baseline");
	options.lines = options.by_file && wants_lines(answer);
	return options;
}

static void write_columns(const struct answer *answer, const struct query *query, const struct tree *tree)
{
	struct json_writer *json = answer->json;
	json_begin_list(json, "label");
	ARRAY_EACH(node, &tree->nodes)
		answer_put_label(answer, NULL, query->stacks, node->label);
	json_end_list(json);
	json_begin_list(json, "depth");
	ARRAY_EACH(node, &tree->nodes)
		json_put_count(json, NULL, node->depth);
	json_end_list(json);
	json_begin_list(json, "joined");
	ARRAY_EACH(node, &tree->nodes)
		json_put_count(json, NULL, node->joined_count);
	json_end_list(json);
	json_begin_list(json, "total");
	ARRAY_EACH(node, &tree->nodes)
		json_put_reading_pair(answer->json, NULL, query_reading(query, &node->total));
	json_end_list(json);
}

struct error *answer_tree(const struct answer *answer)
{
	SCOPED(array) struct branch_path zoom = { 0 };
	SCOPED(comparison) struct comparison sides = { 0 };
	TRY(parse_path(question_get(answer->question, "zoom"), &zoom));
	TRY(answer_get_comparison(answer, &sides));
	bool swap = sides.old && question_get(answer->question, "swap");
	struct query *query = swap ? sides.old : sides.new, *other = swap ? sides.new : sides.old;

	struct tree_options options = answer_tree_options(answer);
	options.threshold = 1.0 / (options.bottom_up ? COLUMNS_BOTTOM_UP : COLUMNS);
	options.max_depth = (uint32_t)zoom.count + (options.bottom_up ? LEVELS_BOTTOM_UP : LEVELS);
	json_put_count(answer->json, "max_depth", options.max_depth);
	json_put_bool(answer->json, "lines", options.lines);
	json_put_bool(answer->json, "by_file", options.by_file);
	if (zoom.count) {
		struct value whole = query_total(query);
		json_put_reading_pair(answer->json, "whole", query_reading(query, &whole));
		query_keep_branch(query, &options, &zoom);
	}
	SCOPED(tree) struct tree *tree = tree_new(query, &options);
	write_columns(answer, query, tree);
	if (!other)
		return NULL;

	SCOPED(memory) struct value *values = tree_values_in(tree, query->stacks, &options, other);
	json_begin_list(answer->json, "other");
	for (size_t row = 0; row < tree->nodes.count; row++)
		json_put_reading_pair(answer->json, NULL, query_reading(other, &values[row]));
	json_end_list(answer->json);
	return NULL;
}
