/// Works out the dominators and paths of a heap's graph, and divides what each path retains by type and site.
#include "graph/holders/summary.h"

#include "base/memory.h"
#include "graph/holders/sampled_sites.h"
#include "graph/holders/tables.h"

enum {
	MAX_PARTS = 4000
};

struct parts {
	ARRAY(struct holder_part) rows;
	struct map index;
};

static int compare_descending(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

uint64_t summary_cutoff(uint64_t *values, size_t count, size_t wanted)
{
	if (count <= wanted)
		return 0;
	qsort(values, count, sizeof *values, compare_descending);
	return values[wanted];
}

static void drop_parts(struct parts *parts)
{
	array_free(&parts->rows);
	map_free(&parts->index);
}

static void add_part(void *context, struct holder_part part)
{
	struct parts *parts = context;
	uint64_t key = (uint64_t)part.path << 44 | (uint64_t)part.type << 22 | part.site;
	uint32_t row = map_get(&parts->index, key);
	if (row)
		amount_add(&parts->rows.items[row - 1].amount, part.amount);
	else
		map_put(&parts->index, key, 1 + (uint32_t)array_add(&parts->rows, part));
}

/// All but the largest lose their site, or else their type.
static void join_small_parts(struct parts *parts, bool loses_type)
{
	SCOPED(memory) uint64_t *sizes = NEW_ARRAY(uint64_t, parts->rows.count);
	for (size_t i = 0; i < parts->rows.count; i++)
		sizes[i] = parts->rows.items[i].amount.bytes + 1;
	uint64_t cutoff =
		summary_cutoff(sizes, parts->rows.count, loses_type ? 3 * MAX_PARTS / 2 : MAX_PARTS);
	struct parts joined = { 0 };
	ARRAY_EACH(part, &parts->rows) {
		if (part->amount.bytes < cutoff)
			*part = (struct holder_part){ part->path, loses_type ? 0 : part->type, 0,
						      part->amount };
		add_part(&joined, *part);
	}
	drop_parts(parts);
	*parts = joined;
}

static void fill_parts(struct summary *summary)
{
	const struct object_graph *graph = summary->graph;
	SCOPED(parts) struct parts parts = { 0 };
	SCOPED(sampled_sites) struct sampled_sites listed = { 0 };
	for (uint32_t i = 0; i < graph->index->count; i++) {
		__builtin_prefetch(
			&summary->paths.of_node[graph->states[LESSER(i + 16, graph->index->count)].node]);
		struct holder_part part = { summary->path_rows[summary->paths.of_node[graph->states[i].node]],
					    summary->type_rows[graph->states[i].type],
					    graph->index->blocks[i].site, summary_block_amount(summary, i) };
		if (part.amount.count && graph->states[i].is_listed)
			sampled_sites_add(&listed, part);
		else if (part.amount.count)
			add_part(&parts, part);
	}
	sampled_sites_divide(&listed, add_part, &parts);
	if (listed.has_estimated)
		profile_note(summary->out, "holders_sampled", 0,
			     "Types and holders are exact, but which lines made a holder's small R or Julia "
			     "objects is "
			     "estimated from samples.");
	join_small_parts(&parts, false);
	join_small_parts(&parts, true);
	ARRAY_EACH(part, &parts.rows)
		array_add(&summary->out->holder_parts, *part);
}

void holders_add_notes(const struct object_graph *graph, struct profile *out)
{
	ARRAY_EACH(note, &graph->notes)
		profile_note(out, string_pool_text(&graph->texts, note->kind), 0, "%s",
			     string_pool_text(&graph->texts, note->text));
}

struct profile *holders_summarize(struct object_graph *graph)
{
	struct summary summary = { graph, predecessors_new(graph), .out = profile_new() };
	summary.row = array_extend(&summary.out->heap_graphs, 1);
	summary.row->pointer_count = graph->pointer_count;
	summary.dominators = dominators_new(graph->nodes, &summary.predecessors);
	summary.paths = path_tree_new(graph, &summary.predecessors, &summary.dominators);
	path_table_fill(&summary);
	sharers_fill(&summary);
	drop_predecessors(&summary.predecessors);
	type_table_fill(&summary);
	path_table_add_types(&summary);
	cycle_table_fill(&summary);
	fill_parts(&summary);

	holders_add_notes(graph, summary.out);
	if (summary.paths.is_cut)
		profile_note(
			summary.out, "holders_limit", 0,
			"A heap has over a million different paths, so the deepest count only to the holders "
			"above them.");
	drop_dominators(&summary.dominators);
	drop_path_tree(&summary.paths);
	free(summary.path_rows);
	free(summary.type_rows);
	return summary.out;
}
