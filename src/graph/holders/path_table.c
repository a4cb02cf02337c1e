/// Adds up what each path retains, and gives the large ones a row.
#include "base/memory.h"
#include "graph/holders/tables.h"

enum {
	/// A path gets a row if it retains one part in this many of the heap, and is among the largest.
	LEAST_SHARE = 2000,
	MAX_ROWS = 1000,
	SURE_SHARE = 100, ///< From here on it always does.
};

static const struct step *root_of(const struct summary *summary, uint32_t path)
{
	const struct path_tree *paths = &summary->paths;
	return &summary->graph->steps.items[paths->names.items[paths->paths.items[path].name].root_step];
}

static void count_blocks(struct summary *summary, struct amount *retained)
{
	const struct object_graph *graph = summary->graph;
	const struct path_tree *paths = &summary->paths;
	SCOPED(memory) uint64_t *untyped_bytes = NEW_ARRAY(uint64_t, paths->paths.count);
	for (uint32_t i = 0; i < graph->index->count; i++) {
		__builtin_prefetch(&paths->of_node[graph->states[LESSER(i + 16, graph->index->count)].node]);
		uint32_t path = paths->of_node[graph->states[i].node];
		struct amount amount = summary_block_amount(summary, i);
		amount_add(&retained[path], amount);
		*(graph->states[i].evidence ? &summary->row->typed_bytes : &untyped_bytes[path]) +=
			amount.bytes;
	}
	summary->row->explained_bytes = summary->row->typed_bytes;
	for (uint32_t path = (uint32_t)paths->paths.count; --path;) {
		amount_add(&retained[paths->paths.items[path].parent], retained[path]);
		if (path_kind_is_variable(root_of(summary, path)->kind))
			summary->row->explained_bytes += untyped_bytes[path];
	}
	summary->row->heap = retained[0];
}

static uint64_t find_cutoff(const struct summary *summary, const struct amount *retained)
{
	const uint64_t heap_bytes = retained[0].bytes, least = heap_bytes / LEAST_SHARE;
	SCOPED(array) ARRAY(uint64_t) sizes = { 0 };
	for (size_t path = 1; path < summary->paths.paths.count; path++)
		if (retained[path].bytes > least)
			array_add(&sizes, retained[path].bytes);
	uint64_t cutoff = summary_cutoff(sizes.items, sizes.count, MAX_ROWS);
	return GREATER(least, LESSER(cutoff, heap_bytes / (SURE_SHARE + 1)));
}

/// Memory that is lost or garbage is worth knowing of in any amount.
static bool is_always_listed(const struct summary *summary, uint32_t path)
{
	return !summary->paths.paths.items[path].parent && root_of(summary, path)->kind >= PATH_WEAK &&
	       summary->paths.names.items[summary->paths.paths.items[path].name].depth == 1;
}

void path_table_fill(struct summary *summary)
{
	const struct path_tree *paths = &summary->paths;
	SCOPED(memory) struct amount *retained = NEW_ARRAY(struct amount, paths->paths.count);
	count_blocks(summary, retained);
	summary->row->least_path_bytes = find_cutoff(summary, retained);
	uint32_t *rows = summary->path_rows = NEW_ARRAY(uint32_t, paths->paths.count);
	for (uint32_t path = 1; path < paths->paths.count; path++) {
		rows[path] = rows[paths->paths.items[path].parent];
		if (retained[path].bytes <=
		    (is_always_listed(summary, path) ? 0 : summary->row->least_path_bytes))
			continue;
		const struct step *root = root_of(summary, path);
		SCOPED(memory)
		char *text = path_tree_spell(paths, summary->graph, paths->paths.items[path].name);
		rows[path] = (uint32_t)array_add(&summary->out->holder_paths,
						 { 1, rows[path], profile_intern(summary->out, text),
						   root->kind, summary_text(summary, root->file), root->line,
						   retained[path] });
	}
}

void path_table_add_types(struct summary *summary)
{
	const struct path_tree *paths = &summary->paths;
	for (uint32_t path = 1; path < paths->paths.count; path++) {
		const struct path_name *name = &paths->names.items[paths->paths.items[path].name];
		if (summary->path_rows[path] != summary->path_rows[paths->paths.items[path].parent])
			summary->out->holder_paths.items[summary->path_rows[path]].type =
				summary->type_rows[name->owned_type ? name->owned_type : name->type];
	}
}
