/// Callgrind's format, for KCachegrind and callgrind_annotate. Each metric is one event.
#include "views/export/callgrind.h"

#include "base/memory.h"
#include "query/columns.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

/// A line's own cost, or that of its calls to one function.
struct cost {
	uint32_t function, label;
	uint32_t callee; ///< 0 for the line's own.
	uint32_t depth; ///< How often it is on the stack that is being visited.
	uint64_t calls;
	uint64_t figures[CALLGRIND_MAX_EVENTS];
};

struct graph {
	const struct stacks *stacks;
	const struct callgrind_events *events;
	ARRAY(struct cost) costs; ///< From 1.
	struct map index;
};

/// A path whose descendants are being added up.
struct visit {
	uint32_t next_child;
	uint32_t call; ///< The cost of the call that leads here, or 0.
	uint32_t label;
	struct cost sum;
};

static uint32_t cost_of(struct graph *graph, uint32_t label, uint32_t callee)
{
	uint32_t row = map_get(&graph->index, map_pair(label, callee));
	if (!row) {
		row = (uint32_t)array_add(&graph->costs,
					  { stacks_label(graph->stacks, label)->function, label, callee });
		map_put(&graph->index, map_pair(label, callee), row);
	}
	return row;
}

static void add_cost(const struct graph *graph, struct cost *sum, const struct cost *part)
{
	sum->calls += part->calls;
	for (size_t i = 0; i < graph->events->count; i++)
		sum->figures[i] += part->figures[i];
}

static void enter(struct graph *graph, const struct paths *paths, const struct path *path, uint32_t caller,
		  struct visit *visit)
{
	visit->label = path->label;
	if (caller) {
		visit->call = cost_of(graph, caller, stacks_label(graph->stacks, path->label)->function);
		graph->costs.items[visit->call].depth++;
	}
	if (!path->first_site)
		return;
	visit->sum.calls = graph->events->measure(paths, path, visit->sum.figures, graph->events->context);
	uint32_t own = cost_of(graph, path->label, 0);
	add_cost(graph, &graph->costs.items[own], &visit->sum);
}

/// Returns the total. A call that recurs in a stack counts once for it.
static struct cost add_up(struct graph *graph, const struct paths *paths)
{
	SCOPED(memory)
	uint32_t *first_child = NEW_ARRAY(uint32_t, paths->rows.count),
		 *next_sibling = NEW_ARRAY(uint32_t, paths->rows.count);
	for (uint32_t row = 1; row < paths->rows.count; row++) {
		next_sibling[row] = first_child[paths->rows.items[row].parent];
		first_child[paths->rows.items[row].parent] = row;
	}
	SCOPED(array) ARRAY(struct visit) stack = { 0 };
	array_add(&stack, { first_child[0] });
	for (struct visit *top = stack.items; stack.count > 1 || top->next_child;
	     top = &stack.items[stack.count - 1]) {
		uint32_t row = top->next_child, caller = top->label;
		if (row) {
			top->next_child = next_sibling[row];
			struct visit *visit = array_extend(&stack, 1);
			visit->next_child = first_child[row];
			enter(graph, paths, &paths->rows.items[row], caller, visit);
			continue;
		}
		if (top->call && !--graph->costs.items[top->call].depth)
			add_cost(graph, &graph->costs.items[top->call], &top->sum);
		add_cost(graph, &top[-1].sum, &top->sum);
		stack.count--;
	}
	return stack.items[0].sum;
}

/// Numbers for names, so that each is spelled once. Binaries, files and functions have their own.
struct names {
	struct string_pool objects, files, functions;
};

static void put_name(FILE *out, const char *key, struct string_pool *pool, const char *name)
{
	size_t known_count = pool->texts.count;
	name = *name ? name : "???";
	fprintf(out, "%s=(%u)", key, string_pool_intern(pool, name));
	if (pool->texts.count > known_count) {
		fputc(' ', out);
		escape_put(out, name, NULL);
	}
	fputc('\n', out);
}

static void put_function(FILE *out, struct names *names, const struct label *function, bool is_callee)
{
	put_name(out, is_callee ? "cob" : "ob", &names->objects, function->module);
	put_name(out, is_callee ? "cfl" : "fl", &names->files, function->file);
	put_name(out, is_callee ? "cfn" : "fn", &names->functions, function->name);
}

static void put_figures(FILE *out, const struct graph *graph, const struct cost *cost)
{
	for (size_t i = 0; i < graph->events->count; i++)
		fprintf(out, " %" PRIu64, cost->figures[i]);
	fputc('\n', out);
}

static int compare_costs(const void *a, const void *b)
{
	const struct cost *x = a, *y = b;
	return x->function != y->function
		       ? COMPARE(x->function, y->function)
		       : COMPARE(map_pair(x->label, x->callee), map_pair(y->label, y->callee));
}

static void write_costs(FILE *out, struct graph *graph)
{
	struct names names = { 0 };
	array_sort(&graph->costs, compare_costs);
	ROWS_EACH(cost, &graph->costs) {
		const struct label *label = stacks_label(graph->stacks, cost->label),
				   *function = stacks_label(graph->stacks, cost->function);
		if (cost->function != cost[-1].function) {
			fputc('\n', out);
			put_function(out, &names, function, false);
		}
		if (cost->callee) {
			put_function(out, &names, stacks_label(graph->stacks, cost->callee), true);
			// How often functions were called is unknown; this counts the allocations that they
			// led to.
			fprintf(out, "calls=%" PRIu64 " 0\n", GREATER(cost->calls, 1));
		}
		// Readers know a function by its one file, so a line in another would be shown in the wrong
		// one.
		fprintf(out, "%u", strcmp(label->file, function->file) == 0 ? label->line : 0);
		put_figures(out, graph, cost);
	}
	string_pool_free(&names.objects);
	string_pool_free(&names.files);
	string_pool_free(&names.functions);
}

void callgrind_write(const struct query *query, const struct paths *paths,
		     const struct callgrind_events *events, FILE *out)
{
	struct graph graph = { query->stacks, events };
	array_extend(&graph.costs, 1);
	struct cost total = add_up(&graph, paths);

	// Older readers look for `events` within the first 2 KiB, so the command is cut.
	SCOPED(memory)
	char *command = string_copy_n(profile_text(query->profile, query->profile->run.command), 256);
	fprintf(out, "# callgrind format\nversion: 1\ncreator: heaptally\n%scmd: ",
		query_has_uncertainty(query) ? "desc: Figures: estimates\n" : "");
	escape_put(out, command, NULL);
	fputs("\npositions: line\nevents:", out);
	for (size_t i = 0; i < events->count; i++)
		fprintf(out, " %s", events->names[i]);
	fputc('\n', out);
	write_costs(out, &graph);
	fputs("\ntotals:", out);
	put_figures(out, &graph, &total);
	array_free(&graph.costs);
	map_free(&graph.index);
}

static uint64_t measure_columns(const struct paths *paths, const struct path *path, uint64_t *figures,
				const void *context)
{
	const struct metric_columns *columns = context;
	uint64_t calls = 0;
	for (size_t i = 0; i < columns->count; i++) {
		const struct query *column = &columns->items[i].query;
		figures[i] = query_weight(column, paths_value(paths, column, path).amount);
		calls += column->metric == &metric_calls ? figures[i] : 0;
	}
	return calls;
}

static struct error *write_callgrind(const struct query *query, const struct export_options *options,
				     FILE *out)
{
	SCOPED(metric_columns) struct metric_columns columns = metric_columns_all(query, true);
	assert(columns.count <= CALLGRIND_MAX_EVENTS);
	struct callgrind_events events = { .count = columns.count, measure_columns, &columns };
	for (size_t i = 0; i < columns.count; i++)
		events.names[i] = columns.items[i].query.metric->name;
	SCOPED(paths)
	struct paths *paths = paths_new(
		query, &(struct tree_options){ .lines = true, .fold_wrappers = options->fold_wrappers });
	callgrind_write(query, paths, &events, out);
	return NULL;
}

const struct exporter callgrind_exporter = {
	.name = "callgrind",
	.summary = "a call graph with every metric, for KCachegrind and callgrind_annotate",
	.every_metric = true,
	.write = write_callgrind,
};
