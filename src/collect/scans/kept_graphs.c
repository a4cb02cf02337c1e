/// Keeps the summaries of a recording's graphs, and drops the least useful once there are too many.
#include "collect/scans/kept_graphs.h"

#include "graph/holders/garbage.h"
#include "graph/holders/store.h"

#include <string.h>

enum {
	MAX_GRAPHS = 256
};

static struct heap_graph *row_of(const struct kept_graph *graph)
{
	return &graph->summary->heap_graphs.items[1];
}

static void remove_graph(struct kept_graphs *graphs, struct kept_graph *graph)
{
	profile_free(graph->summary);
	memmove(graph, graph + 1, (size_t)(graphs->all.items + --graphs->all.count - graph) * sizeof *graph);
}

/// What would be lost with a graph. One between two others of its image tells only how the heap changed
/// meanwhile; any other tells of a whole heap.
static uint64_t worth_of(const struct kept_graphs *graphs, size_t index)
{
	const struct kept_graph *all = graphs->all.items, *before = NULL, *after = NULL;
	for (size_t i = index; !before && i--;)
		before = all[i].image_number == all[index].image_number ? &all[i] : NULL;
	for (size_t i = index + 1; !after && i < graphs->all.count; i++)
		after = all[i].image_number == all[index].image_number ? &all[i] : NULL;
	const struct heap_graph *row = row_of(&all[index]);
	if (!before || !after || row->occasion != OCCASION_MOMENT)
		return row->heap.bytes;
	uint64_t from = row_of(before)->time, to = row_of(after)->time;
	uint64_t last = row_of(&all[graphs->all.count - 1])->time;
	return from < to && to <= last
		       ? (uint64_t)((double)row->heap.bytes * (double)(to - from) / (double)last)
		       : 0;
}

/// Which code lacks debug information is said once for each image, by its largest graph.
static void drop_debug_info_note(struct profile *summary)
{
	size_t kept = 0;
	ARRAY_EACH(note, &summary->notes)
		if (strcmp(profile_text(summary, note->kind), "holders_debug_info") != 0)
			summary->notes.items[kept++] = *note;
	summary->notes.count = kept;
}

void kept_graphs_add(struct kept_graphs *graphs, struct kept_graph graph)
{
	ARRAY_EACH(old, &graphs->all)
		if (old->image_number == graph.image_number && row_of(old)->occasion == OCCASION_PEAK &&
		    row_of(old)->heap.bytes <= row_of(&graph)->heap.bytes) {
			remove_graph(graphs, old);
			break;
		}
	ARRAY_EACH(old, &graphs->all)
		if (old->image_number == graph.image_number)
			drop_debug_info_note(row_of(old)->heap.bytes < row_of(&graph)->heap.bytes
						     ? old->summary
						     : graph.summary);
	array_add(&graphs->all, graph);
	if (graphs->all.count <= MAX_GRAPHS)
		return;
	size_t least = 0;
	uint64_t least_worth = UINT64_MAX;
	for (size_t i = 0; i < graphs->all.count; i++) {
		uint64_t worth = worth_of(graphs, i);
		least = worth < least_worth ? i : least;
		least_worth = LESSER(least_worth, worth);
	}
	graphs->has_dropped |= row_of(&graphs->all.items[least])->heap.count > 0;
	remove_graph(graphs, &graphs->all.items[least]);
}

void kept_graphs_renumber(struct kept_graphs *graphs, const struct renumbering *numbers)
{
	ARRAY_EACH(graph, &graphs->all) {
		holders_renumber_sites(graph->summary, numbers->sites);
		if (numbers->processes)
			row_of(graph)->process = numbers->processes[row_of(graph)->process];
	}
}

void kept_graphs_save(const struct kept_graphs *graphs, struct profile *profile)
{
	ARRAY_EACH(graph, &graphs->all) {
		holders_store(profile, graph->summary);
		garbage_enter(profile, graph->summary);
	}
	if (graphs->has_dropped)
		profile_note(
			profile, "holders_dropped", 0,
			"Types and holders are kept for at most %d processes and snapshots, so the smallest "
			"processes, and snapshots that lie close together, have none.",
			MAX_GRAPHS);
}

void kept_graphs_free(struct kept_graphs *graphs)
{
	ARRAY_EACH(graph, &graphs->all)
		profile_free(graph->summary);
	array_free(&graphs->all);
}
