/// Chooses the graphs of one moment, and joins their types and paths by name.
#include "query/holder_tree.h"

#include "base/memory.h"

#include <string.h>

enum {
	/// A process counts as missing if its own peak is one part in this many of the run's.
	NOTABLE_SHARE = 100,
	/// The peak is shown in place of the end if the heap was larger by one part in this many.
	LARGER_SHARE = 4,
};

struct joining {
	struct holder_tree *tree;
	const struct profile *profile;
	bool *is_chosen; ///< By graph.
	uint32_t *type_rows, *holder_rows; ///< By row of the profile.
};

const char *evidence_name(enum evidence evidence)
{
	static const char *const names[EVIDENCE_COUNT] = { "content", "stack", "debug_info", "vtable",
							   "runtime" };
	return names[evidence];
}

const char *path_kind_name(enum path_kind kind)
{
	static const char *const names[PATH_KIND_COUNT] = { "heap",    "global",  "local", "thread_local",
							    "runtime", "globals", "stack", "mapping",
							    "weak",    "garbage", "lost" };
	return names[kind];
}

static bool suits_better(const struct heap_graph *graph, const struct heap_graph *best,
			 enum occasion occasion, uint64_t time)
{
	if (occasion == OCCASION_MOMENT)
		return graph->occasion == OCCASION_MOMENT && graph->time == time;
	if (!best)
		return true;
	return occasion == OCCASION_PEAK
		       ? graph->heap.bytes > best->heap.bytes
		       : graph->occasion == OCCASION_END ||
				 (best->occasion != OCCASION_END && graph->time >= best->time);
}

static bool is_missing(const struct profile *profile, const struct process *process, enum occasion occasion,
		       uint64_t time)
{
	bool was_running = occasion != OCCASION_MOMENT ||
			   (process->start_time <= time && (time < process->end_time || !process->end_time));
	return was_running &&
	       process->peak_bytes > profile->resources.items[RESOURCE_HEAP].peak_bytes / NOTABLE_SHARE;
}

/// A row that stands for several small processes gets one graph all the same, and the others are missed.
static void choose_graphs(struct joining *joining, uint64_t time)
{
	struct holder_tree *tree = joining->tree;
	const struct profile *profile = joining->profile;
	const struct heap_graph *graphs = profile->heap_graphs.items;
	SCOPED(memory) uint32_t *best = NEW_ARRAY(uint32_t, profile->processes.count);
	ROWS_EACH(graph, &profile->heap_graphs)
		if (suits_better(graph, best[graph->process] ? &graphs[best[graph->process]] : NULL,
				 tree->occasion, time))
			best[graph->process] = (uint32_t)(graph - graphs);
	uint64_t most_bytes = 0;
	for (uint32_t row = 1; row < profile->processes.count; row++) {
		const struct process *process = &profile->processes.items[row];
		const struct heap_graph *graph = &graphs[best[row]];
		if (!tree->query->processes[row])
			continue;
		tree->missing_count += !best[row] && is_missing(profile, process, tree->occasion, time);
		if (!best[row])
			continue;
		joining->is_chosen[best[row]] = true;
		array_add(&tree->graphs, best[row]);
		amount_add(&tree->heap, graph->heap);
		tree->typed_bytes += graph->typed_bytes;
		tree->explained_bytes += graph->explained_bytes;
		tree->peak_bytes += process->peak_bytes;
		tree->least_type_bytes += graph->least_type_bytes;
		tree->least_path_bytes += graph->least_path_bytes;
		tree->is_early |= tree->occasion == OCCASION_END && graph->occasion != OCCASION_END;
		if (graph->heap.bytes >= most_bytes) {
			most_bytes = graph->heap.bytes;
			tree->time = graph->time;
		}
	}
}

static void join_types(struct joining *joining)
{
	struct holder_tree *tree = joining->tree;
	const struct profile *profile = joining->profile;
	SCOPED(map) struct map by_name = { 0 };
	array_add(&tree->types, { "" });
	ROWS_EACH(type, &profile->object_types) {
		if (!joining->is_chosen[type->graph])
			continue;
		uint32_t row = map_get(&by_name, type->name);
		if (!row) {
			row = (uint32_t)array_add(&tree->types,
						  { profile_text(profile, type->name), type->evidence });
			map_put(&by_name, type->name, row);
		}
		joining->type_rows[type - profile->object_types.items] = row;
		amount_add(&tree->types.items[row].amount, type->amount);
		tree->types.items[row].retained_bytes += type->retained_bytes;
	}
}

static void join_paths(struct joining *joining)
{
	struct holder_tree *tree = joining->tree;
	const struct profile *profile = joining->profile;
	SCOPED(map) struct map by_name = { 0 };
	array_add(&tree->holders, { .path = "", .file = "", .retained = tree->heap, .sharers = "" });
	ROWS_EACH(path, &profile->holder_paths) {
		if (!joining->is_chosen[path->graph])
			continue;
		uint32_t parent = joining->holder_rows[path->parent],
			 row = map_get(&by_name, map_pair(parent, path->path));
		if (!row) {
			row = (uint32_t)array_add(&tree->holders,
						  { parent, profile_text(profile, path->path), path->kind,
						    profile_text(profile, path->file), path->line,
						    .sharers = "" });
			map_put(&by_name, map_pair(parent, path->path), row);
		}
		joining->holder_rows[path - profile->holder_paths.items] = row;
		struct holder_row *holder = &tree->holders.items[row];
		if (path->shared_bytes > holder->shared_bytes)
			holder->sharers = profile_text(profile, path->sharers);
		amount_add(&holder->retained, path->retained);
		holder->shared_bytes += path->shared_bytes;
		holder->type = holder->type ? holder->type : joining->type_rows[path->type];
	}
}

/// Adds the figures up anew, from the blocks that are left.
static void narrow(struct holder_tree *tree)
{
	ARRAY_EACH(holder, &tree->holders)
		holder->retained = (struct amount){ 0 };
	ARRAY_EACH(type, &tree->types)
		*type = (struct type_row){ type->name, type->evidence };
	ARRAY_EACH(blocks, &tree->blocks) {
		amount_add(&tree->holders.items[blocks->holder].retained, blocks->amount);
		amount_add(&tree->types.items[blocks->type].amount, blocks->amount);
	}
	for (size_t row = tree->holders.count; --row;) {
		struct holder_row *holder = &tree->holders.items[row];
		holder->shared_bytes = LESSER(holder->shared_bytes, holder->retained.bytes);
		amount_add(&tree->holders.items[holder->parent].retained, holder->retained);
	}
}

static void join_parts(struct joining *joining)
{
	struct holder_tree *tree = joining->tree;
	const struct query *query = tree->query;
	ARRAY_EACH(part, &joining->profile->holder_parts)
		tree->is_narrowed |=
			joining->is_chosen[part->graph] && part->site && !query->allowed_sites[part->site];
	ARRAY_EACH(part, &joining->profile->holder_parts) {
		if (!joining->is_chosen[part->graph] || (part->site && !query->allowed_sites[part->site]))
			continue;
		if (tree->is_narrowed && !part->site)
			tree->unplaced_bytes += part->amount.bytes;
		else
			array_add(&tree->blocks,
				  { joining->holder_rows[part->path], joining->type_rows[part->type],
				    part->site ? stacks_owner(query->stacks, part->site) : LABEL_NONE,
				    part->amount });
	}
	if (tree->is_narrowed)
		narrow(tree);
}

struct holder_tree *holder_tree_at(const struct query *query, enum occasion occasion, uint64_t time)
{
	const struct profile *profile = query->profile;
	SCOPED(holder_tree) struct holder_tree *tree = NEW(struct holder_tree);
	*tree = (struct holder_tree){ query, .occasion = occasion };
	SCOPED(memory) bool *is_chosen = NEW_ARRAY(bool, profile->heap_graphs.count);
	struct joining joining = { tree, profile, is_chosen };
	choose_graphs(&joining, time);
	if (!tree->graphs.count || query->resource != RESOURCE_HEAP)
		return NULL;
	SCOPED(memory)
	uint32_t *type_rows = joining.type_rows = NEW_ARRAY(uint32_t, profile->object_types.count);
	SCOPED(memory)
	uint32_t *holder_rows = joining.holder_rows = NEW_ARRAY(uint32_t, profile->holder_paths.count);
	join_types(&joining);
	join_paths(&joining);
	join_parts(&joining);
	return TAKE(tree);
}

struct holder_tree *holder_tree_new(const struct query *query)
{
	const struct window *window = &query->window;
	const struct moment *moment = &query->profile->moments.items[window->to.moment];
	if (window->given && window->to.is_peak)
		return holder_tree_at(query, OCCASION_PEAK, 0);
	if (!window->given || moment->kind == MOMENT_END)
		return holder_tree_at(query, OCCASION_END, 0);
	return moment->kind == MOMENT_SNAPSHOT ? holder_tree_at(query, OCCASION_MOMENT, moment->time) : NULL;
}

struct holder_tree *holder_tree_of_most(const struct query *query)
{
	SCOPED(holder_tree) struct holder_tree *tree = holder_tree_new(query);
	SCOPED(holder_tree)
	struct holder_tree *peak =
		tree && !query->window.given ? holder_tree_at(query, OCCASION_PEAK, 0) : NULL;
	return peak && peak->heap.bytes > tree->heap.bytes + tree->heap.bytes / LARGER_SHARE ? TAKE(peak)
											     : TAKE(tree);
}

static const char *why_none_was_read(const struct profile *profile)
{
	if (!profile->leak_check.wanted_holders)
		return "types and holders need a profile that was recorded with --holders, and not merged";
	ARRAY_EACH(note, &profile->notes)
		if (strcmp(profile_text(profile, note->kind), "holders_unscanned") == 0)
			return "no process could be read";
	return "no process could be read, as when its heap is not recorded, or it ends by a signal while it "
	       "is still small";
}

struct error *holder_tree_check(const struct query *query)
{
	const struct profile *profile = query->profile;
	if (profile->heap_graphs.count < 2)
		return error_new("%s", why_none_was_read(profile));
	if (query->resource != RESOURCE_HEAP)
		return error_new("types and holders are only known for the heap");
	SCOPED(holder_tree) struct holder_tree *tree = holder_tree_new(query);
	return tree ? NULL
	       : query->window.given
		       ? error_new("types and holders were not read at that moment; name a snapshot, the "
				   "peak or the end")
		       : error_new("none of the selected processes was read for its types and holders");
}

void holder_tree_free(struct holder_tree *tree)
{
	if (!tree)
		return;
	array_free(&tree->holders);
	array_free(&tree->types);
	array_free(&tree->blocks);
	array_free(&tree->graphs);
	free(tree);
}

char *holder_tree_when(const struct holder_tree *tree)
{
	const struct profile *profile = tree->query->profile;
	if (profile->run.inspected)
		return string_copy("when inspected");
	if (tree->occasion == OCCASION_PEAK)
		return string_copy("near the peak");
	if (tree->occasion == OCCASION_END)
		return tree->is_early ? string_format("at %s", format_time(profile, tree->time).text)
				      : string_copy("at the end");
	for (uint32_t row = 0; row < profile->moments.count; row++) {
		const struct moment *moment = &profile->moments.items[row];
		SCOPED(memory)
		char *name = moment->kind == MOMENT_SNAPSHOT && moment->time == tree->time
				     ? moment_name(profile, row)
				     : NULL;
		if (name)
			return string_format("at %s", name);
	}
	return string_format("at %s", format_time(profile, tree->time).text);
}

static bool was_mostly_freed(const struct holder_tree *tree)
{
	const struct query whole = query_with_window(tree->query, window_whole(tree->query->profile));
	const struct query unfreed = query_with_metric(&whole, &metric_unfreed);
	const uint64_t bytes = tree->holders.items[0].retained.bytes;
	return bytes > MIB && query_total(&unfreed).amount.bytes < bytes / 2;
}

char *holder_tree_limits(const struct holder_tree *tree)
{
	SCOPED(string_pool) struct string_pool pool = { 0 };
	const char *near = "", *missing = "", *unplaced = "";
	bool is_short = tree->heap.bytes < tree->peak_bytes - tree->peak_bytes / 50;
	if (tree->occasion == OCCASION_PEAK && is_short)
		near = string_pool_format(&pool, " The heap was read when it had %s, of a peak of %s.",
					  format_size(tree->heap.bytes).text,
					  format_size(tree->peak_bytes).text);
	else if (tree->is_early)
		near = " A process was not read at its end, as when it was killed or still runs, so its last "
		       "reading stands in.";
	else if (tree->occasion == OCCASION_END && was_mostly_freed(tree))
		near = " This was read before the program's destructors or its interpreter's shutdown freed "
		       "it.";
	if (tree->missing_count)
		missing = string_pool_format(&pool, " %s %s not read then, and %s left out.",
					     format_count(tree->missing_count).text,
					     tree->missing_count == 1 ? "process was" : "processes were",
					     tree->missing_count == 1 ? "is" : "are");
	if (tree->unplaced_bytes > tree->heap.bytes / 100)
		unplaced = string_pool_format(
			&pool,
			" For another %s, the allocating stack was not kept, so the selection leaves it out.",
			format_size(tree->unplaced_bytes).text);
	const char *all = string_pool_format(
		&pool, "%s%s%s%s", near, missing, unplaced,
		tree->query->window.from.moment ? " Blocks from before the window count too." : "");
	return string_copy(all + (*all == ' '));
}

char *join_lines(const char *lines)
{
	struct buffer text = { 0 };
	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
		buffer_add(&text, lines, (size_t)(end - lines));
		buffer_add_text(&text, strchr(end + 1, '\n') ? ", " : " and ");
	}
	buffer_add(&text, lines, strlen(lines) + 1);
	return (char *)text.items;
}
