/// Finds lost cycles of counted references, and the holder that grew between snapshots.
#include "base/memory.h"
#include "query/findings/finders.h"
#include "query/holder_changes.h"

#include <string.h>

#define LEAST_GROWTH_BYTES MIB

enum {
	/// Growth is reported if it is one part in this many of the later heap.
	GROWTH_SHARE = 10
};

static void add_cycle(const struct query *query, const struct lost_cycle *cycle, struct findings *findings)
{
	const struct profile *profile = query->profile;
	uint32_t place = cycle->site ? stacks_owner(query->stacks, cycle->site) : LABEL_NONE;
	SCOPED(memory) char *members = join_lines(profile_text(profile, cycle->members));
	SCOPED(memory)
	char *remedy =
		*members
			? string_format(
				  "Make %s a weak reference, or clear it before the last owner lets go.",
				  strchr(profile_text(profile, cycle->members), '\n') ? "one of these" : "it")
			: string_copy("Make one of the references weak. With -g, heaptally would name the "
				      "members.");
	bool is_one = cycle->cycle_count == 1;
	findings_add(findings, (struct finding){ "cycle", place, cycle->retained.bytes }, remedy,
		     "%s %s of %s objects %s %s that nothing else reaches%s%s.",
		     format_count(cycle->cycle_count).text, is_one ? "cycle" : "cycles",
		     cycle->type ? profile_text(profile, cycle->type) : "counted", is_one ? "keeps" : "keep",
		     format_size(cycle->retained.bytes).text,
		     *members ? ": they own each other through " : "", members);
}

static bool has_graph(const struct holder_tree *tree, uint32_t graph)
{
	ARRAY_EACH(row, &tree->graphs)
		if (*row == graph)
			return true;
	return false;
}

static int compare_cycles(const void *left, const void *right)
{
	return COMPARE(((const struct lost_cycle *)right)->retained.bytes,
		       ((const struct lost_cycle *)left)->retained.bytes);
}

void find_cycles(const struct query *query, struct findings *findings)
{
	SCOPED(holder_tree)
	struct holder_tree *tree =
		query->profile->lost_cycles.count ? holder_tree_at(query, OCCASION_END, 0) : NULL;
	SCOPED(array) ARRAY(struct lost_cycle) cycles = { 0 };
	SCOPED(map) struct map rows = { 0 };
	ARRAY_EACH(cycle, &query->profile->lost_cycles) {
		if (!tree || !has_graph(tree, cycle->graph) ||
		    (cycle->site && !query->allowed_sites[cycle->site]))
			continue;
		uint32_t row = map_get(&rows, map_pair(cycle->type, cycle->members));
		if (row) {
			cycles.items[row - 1].cycle_count += cycle->cycle_count;
			amount_add(&cycles.items[row - 1].retained, cycle->retained);
		} else {
			map_put(&rows, map_pair(cycle->type, cycle->members),
				1 + (uint32_t)array_add(&cycles, *cycle));
		}
	}
	array_sort(&cycles, compare_cycles);
	for (size_t i = 0; i < LESSER(cycles.count, (size_t)FINDING_PLACES); i++)
		add_cycle(query, &cycles.items[i], findings);
}

static void add_growth(const struct holder_tree *const trees[SIDE_COUNT], const struct held_change *change,
		       struct findings *findings)
{
	const struct holder_tree *tree = trees[SIDE_NEW];
	SCOPED(array) struct held_shares places = { 0 };
	holder_tree_places_of(tree, change->row, &places);
	const struct held_share type = holder_tree_main_type(tree, change->row);
	SCOPED(memory) char *from = holder_tree_when(trees[SIDE_OLD]), *to = holder_tree_when(tree);
	SCOPED(memory)
	char *contents =
		type.row && tree->types.items[type.row].evidence
			? string_format(", where it has %s of type %s", format_count(type.amount.count).text,
					tree->types.items[type.row].name)
			: string_copy("");
	uint64_t old_bytes = change->amounts[SIDE_OLD].bytes, new_bytes = change->amounts[SIDE_NEW].bytes;
	findings_add(findings,
		     (struct finding){ "holder_growth", places.count ? places.items[0].row : LABEL_NONE,
				       new_bytes - old_bytes, .holder = change->name,
				       .from_time = trees[SIDE_OLD]->time, .to_time = tree->time },
		     "If that is not meant, remove its old entries, or limit its size.",
		     "%s grew from %s%s %s to %s %s%s.", change->name,
		     change->bounds[SIDE_OLD] ? "at most " : "",
		     format_size(old_bytes + change->bounds[SIDE_OLD]).text, from,
		     format_size(new_bytes).text, to, contents);
}

void find_holder_growth(const struct query *query, struct findings *findings)
{
	uint64_t first_time = UINT64_MAX, last_time = 0;
	ROWS_EACH(graph, &query->profile->heap_graphs) {
		if (graph->occasion != OCCASION_MOMENT || !query->processes[graph->process])
			continue;
		first_time = LESSER(first_time, graph->time);
		last_time = GREATER(last_time, graph->time);
	}
	if (first_time >= last_time)
		return;
	SCOPED(holder_tree)
	struct holder_tree *first = holder_tree_at(query, OCCASION_MOMENT, first_time),
			   *last = holder_tree_at(query, OCCASION_MOMENT, last_time);
	if (!first || !last || first->missing_count)
		return;
	const struct holder_tree *const trees[] = { first, last };
	SCOPED(array) struct held_changes changes = { 0 };
	holders_compare(trees, 1, true, &changes);
	for (size_t i = 0; i < LESSER(changes.count, (size_t)FINDING_PLACES); i++) {
		const struct held_change *change = &changes.items[i];
		uint64_t bytes = change->amounts[SIDE_NEW].bytes - change->amounts[SIDE_OLD].bytes;
		// Memory that only passed from one holder to another is no growth.
		if (path_kind_is_variable(last->holders.items[change->row].kind) &&
		    bytes >= GREATER(LEAST_GROWTH_BYTES, last->heap.bytes / GROWTH_SHARE) &&
		    last->heap.bytes >= first->heap.bytes + bytes / 2)
			add_growth(trees, change, findings);
	}
}
