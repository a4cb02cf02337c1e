/// Answers the web view's requests for functions with their callers and callees, the call graph, lines, and
/// source text.
#include "base/memory.h"
#include "query/branches.h"
#include "query/heaviest.h"
#include "query/rollup.h"
#include "views/http/answer.h"

#include <string.h>

enum {
	FUNCTIONS = 300, ///< By total, and as many again by their own.
	FUNCTIONS_IN_FILE = 100,
	NEIGHBOURS = 12, ///< Callers of each, and callees.
	GRAPH_FUNCTIONS = 20,
	FILES = 200,
	LINES_IN_FILE = 1500,
};

static void put_subtotal(const struct answer *answer, const char *key, struct subtotal subtotal)
{
	json_put_reading_pair(answer->json, key, subtotal_reading(answer->query, subtotal));
}

/// Marks the classes with the `limit` largest subtotals.
static void mark_heaviest(const struct answer *answer, const struct subtotal *subtotals, size_t limit,
			  bool *marks)
{
	SCOPED(array) struct weighted_rows top = { 0 };
	for (uint32_t label = 1; label < answer->query->stacks->labels.count; label++)
		if (subtotals[label].weight)
			array_add(&top, { subtotals[label].weight, label });
	keep_heaviest(&top, limit);
	ARRAY_EACH(class, &top)
		marks[class->row] = true;
}

/// The classes that are largest by either measure. The caller frees the marks.
static bool *choose_classes(const struct answer *answer, const struct rollup *rollup, size_t limit)
{
	bool *marks = NEW_ARRAY(bool, answer->query->stacks->labels.count);
	mark_heaviest(answer, rollup->self, limit, marks);
	mark_heaviest(answer, rollup->total, limit, marks);
	return marks;
}

/// Lists the marked classes that have any weight, and returns how many others have.
static size_t write_classes(const struct answer *answer, const char *key, const struct rollup *rollup,
			    const bool *marks)
{
	size_t omitted_count = 0;
	json_begin_list(answer->json, key);
	for (uint32_t label = 1; label < answer->query->stacks->labels.count; label++) {
		if (!rollup->total[label].weight)
			continue;
		if (marks && !marks[label]) {
			omitted_count++;
			continue;
		}
		json_begin_object(answer->json, NULL);
		answer_put_label(answer, "label", answer->query->stacks, label);
		put_subtotal(answer, "self", rollup->self[label]);
		put_subtotal(answer, "total", rollup->total[label]);
		json_end_object(answer->json);
	}
	json_end_list(answer->json);
	return omitted_count;
}

static void write_call(const struct answer *answer, const struct call *call)
{
	json_begin_object(answer->json, NULL);
	answer_put_label(answer, "caller", answer->query->stacks, call->caller);
	answer_put_label(answer, "callee", answer->query->stacks, call->callee);
	put_subtotal(answer, "figure", call->subtotal);
	if (!call->direct)
		json_put_bool(answer->json, "indirect", true);
	json_end_object(answer->json);
}

static int compare_heaviest_first(const void *left, const void *right)
{
	const struct call *a = left, *b = right;
	return a->subtotal.weight != b->subtotal.weight
		       ? COMPARE(b->subtotal.weight, a->subtotal.weight)
		       : COMPARE(map_pair(a->caller, a->callee), map_pair(b->caller, b->callee));
}

/// Marks the function whose key is the parameter `function`, however small it is.
static void mark_wanted(const struct answer *answer, const struct rollup *rollup, bool *marks)
{
	const char *wanted = question_get(answer->question, "function");
	const struct stacks *stacks = answer->query->stacks;
	unsigned long key = wanted ? strtoul(wanted, NULL, 36) : 0;
	for (uint32_t label = 1; wanted && label < stacks->labels.count; label++)
		marks[label] |= rollup->total[label].weight &&
				(label_key(stacks_label(stacks, label), KEY_FUNCTION) == key ||
				 label_key(stacks_label(stacks, label), KEY_NAME) == key);
}

struct error *answer_functions(const struct answer *answer)
{
	const struct stacks *stacks = answer->query->stacks;
	SCOPED(call_tree) struct call_tree *tree = call_tree_new(answer->query, answer->frames.fold_wrappers);
	SCOPED(memory) uint32_t *classes = classes_by_function(stacks);
	SCOPED(rollup) struct rollup *rollup = rollup_new(tree, classes, true);
	SCOPED(memory)
	bool *marks = choose_classes(answer, rollup, answer->for_file ? FUNCTIONS_IN_FILE : FUNCTIONS);
	mark_wanted(answer, rollup, marks);
	json_put_count(answer->json, "omitted", write_classes(answer, "functions", rollup, marks));

	SCOPED(memory) uint32_t *caller_counts = NEW_ARRAY(uint32_t, stacks->labels.count);
	SCOPED(memory) uint32_t *callee_counts = NEW_ARRAY(uint32_t, stacks->labels.count);
	array_sort(&rollup->calls, compare_heaviest_first);
	json_put_count(answer->json, "neighbours", NEIGHBOURS);
	json_begin_list(answer->json, "calls");
	ARRAY_EACH(call, &rollup->calls) {
		bool as_caller = marks[call->callee] && caller_counts[call->callee]++ < NEIGHBOURS;
		bool as_callee = marks[call->caller] && callee_counts[call->caller]++ < NEIGHBOURS;
		if (as_caller || as_callee)
			write_call(answer, call);
	}
	json_end_list(answer->json);
	return NULL;
}

struct error *answer_graph(const struct answer *answer)
{
	const struct stacks *stacks = answer->query->stacks;
	SCOPED(call_tree) struct call_tree *tree = call_tree_new(answer->query, answer->frames.fold_wrappers);
	SCOPED(memory) uint32_t *all = classes_by_function(stacks);
	SCOPED(rollup) struct rollup *functions = rollup_new(tree, all, true);
	SCOPED(memory) uint32_t *chosen = classes_for_graph(stacks, functions, GRAPH_FUNCTIONS);
	SCOPED(rollup) struct rollup *graph = rollup_new(tree, chosen, true);
	write_classes(answer, "functions", graph, NULL);
	array_sort(&graph->calls, compare_heaviest_first);
	json_begin_list(answer->json, "calls");
	ARRAY_EACH(call, &graph->calls)
		write_call(answer, call);
	json_end_list(answer->json);
	return NULL;
}

/// A server lists all the lines of the listed files that have a figure, and a file the largest.
struct error *answer_lines(const struct answer *answer)
{
	const struct stacks *stacks = answer->query->stacks;
	SCOPED(call_tree) struct call_tree *tree = call_tree_new(answer->query, answer->frames.fold_wrappers);
	SCOPED(memory) uint32_t *file_of = classes_by_file(stacks);
	SCOPED(rollup) struct rollup *files = rollup_new(tree, file_of, false);
	SCOPED(memory) bool *listed = choose_classes(answer, files, FILES);
	json_put_count(answer->json, "files_omitted", write_classes(answer, "files", files, listed));

	SCOPED(memory) uint32_t *line_of = classes_by_line(stacks);
	SCOPED(rollup) struct rollup *lines = rollup_new(tree, line_of, false);
	SCOPED(memory)
	bool *marks = choose_classes(answer, lines, answer->for_file ? LINES_IN_FILE : SIZE_MAX);
	for (uint32_t label = 1; label < stacks->labels.count; label++)
		marks[label] &= listed[file_of[label]];
	size_t omitted_count = write_classes(answer, "lines", lines, marks);
	json_put_count(answer->json, "lines_omitted", answer->for_file ? omitted_count : 0);
	return NULL;
}

/// The file of the parameter `label`, or the parameter `declaring` if a holder is declared in that file. So
/// only the profile's own files can be asked for.
static struct error *get_source_name(const struct answer *answer, const char **out)
{
	const struct profile *profile = answer->query->profile;
	const char *declaring = question_get(answer->question, "declaring");
	if (!declaring) {
		uint32_t label = 0;
		TRY(answer_get_label(answer, "label", &label));
		*out = stacks_label(answer->query->stacks, label)->file;
		return NULL;
	}
	ROWS_EACH(path, &profile->holder_paths)
		if (strcmp(profile_text(profile, path->file), declaring) == 0) {
			*out = declaring;
			return NULL;
		}
	return error_new("no holder is declared in %s", declaring);
}

struct error *answer_source(const struct answer *answer)
{
	const char *name = "";
	TRY(get_source_name(answer, &name));
	if (!*name || !answer->viewed->sources)
		return error_new("there is no source text for this place");
	SCOPED(source_file) struct source_file file = { 0 };
	TRY(sources_read(answer->viewed->sources, answer->query->stacks, name, &file));
	json_put_text(answer->json, "path", file.path);
	json_put_bool(answer->json, "guessed", file.guessed);
	json_put_bool(answer->json, "newer", file.newer);
	json_put_text(answer->json, "text", file.text);
	return NULL;
}
