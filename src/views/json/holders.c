/// Writes the keys `types`, `holders` and `heap_graph`.
#include "views/json/holders.h"

#include "base/memory.h"
#include "views/json/document.h"

#include <string.h>

enum {
	DETAIL_ROWS = 5
};

static void put_amount(struct json_writer *json, struct amount amount)
{
	json_put_count(json, "bytes", amount.bytes);
	json_put_count(json, "blocks", amount.count);
}

static void write_graph(struct json_writer *json, const struct holder_tree *tree)
{
	const struct profile *profile = tree->query->profile;
	SCOPED(memory) char *when = holder_tree_when(tree), *limits = holder_tree_limits(tree);
	uint64_t pointer_count = 0, stop_ns = 0, work_ns = 0;
	ARRAY_EACH(row, &tree->graphs) {
		pointer_count += profile->heap_graphs.items[*row].pointer_count;
		stop_ns += profile->heap_graphs.items[*row].stop_ns;
		work_ns += profile->heap_graphs.items[*row].work_ns;
	}
	json_begin_object(json, "heap_graph");
	json_put_text(json, "when", when);
	json_put_time(json, "time", profile, tree->time);
	json_put_count(json, "processes", tree->graphs.count);
	json_put_count(json, "processes_missing", tree->missing_count);
	put_amount(json, tree->holders.items[0].retained);
	json_put_count(json, "typed", tree->typed_bytes);
	json_put_count(json, "explained", tree->explained_bytes);
	json_put_count(json, "pointers", pointer_count);
	json_put_seconds(json, "stop_seconds", stop_ns);
	json_put_seconds(json, "work_seconds", work_ns);
	json_put_text(json, "limits", limits);
	json_end_object(json);
}

static void write_types(struct json_writer *json, const struct holder_tree *tree, size_t limit)
{
	SCOPED(array) struct weighted_rows rows = { 0 };
	holder_tree_rank_types(tree, &rows);
	size_t omitted_count = 0;
	json_begin_list(json, "types");
	for (size_t i = 0; i < rows.count; i++) {
		const struct type_row *type = &tree->types.items[rows.items[i].row];
		if (i >= limit && type->retained_bytes < tree->heap.bytes / 100) {
			omitted_count++;
			continue;
		}
		json_begin_object(json, NULL);
		json_put_text(json, "name", type->name);
		put_amount(json, type->amount);
		if (!tree->is_narrowed)
			json_put_count(json, "retained", type->retained_bytes);
		json_put_text(json, "evidence", evidence_name(type->evidence));
		json_end_object(json);
	}
	json_end_list(json);
	json_put_count(json, "types_omitted", omitted_count);
}

static void write_contents(struct json_writer *json, const struct holder_tree *tree, uint32_t holder)
{
	SCOPED(array) struct held_shares types = { 0 }, places = { 0 };
	holder_tree_types_of(tree, holder, &types);
	holder_tree_places_of(tree, holder, &places);
	json_begin_list(json, "types");
	for (size_t i = 0; i < LESSER(types.count, (size_t)DETAIL_ROWS); i++) {
		json_begin_object(json, NULL);
		json_put_text(json, "name", tree->types.items[types.items[i].row].name);
		put_amount(json, types.items[i].amount);
		json_end_object(json);
	}
	json_end_list(json);
	json_begin_list(json, "sites");
	for (size_t i = 0; i < LESSER(places.count, (size_t)DETAIL_ROWS); i++) {
		const struct label *place = stacks_label(tree->query->stacks, places.items[i].row);
		json_begin_object(json, NULL);
		json_put_text(json, "function", place->name);
		if (*place->file) {
			json_put_text(json, "file", place->file);
			json_put_count(json, "line", place->line);
		}
		put_amount(json, places.items[i].amount);
		json_end_object(json);
	}
	json_end_list(json);
}

/// `places` has, by holder, one more than its index in the list.
static void write_holder(struct json_writer *json, const struct holder_tree *tree, uint32_t row,
			 const uint32_t *places, bool is_main)
{
	const struct holder_row *holder = &tree->holders.items[row];
	json_begin_object(json, NULL);
	json_put_text(json, "path", holder->path);
	json_put_count(json, "retained", holder->retained.bytes);
	json_put_count(json, "blocks", holder->retained.count);
	json_put_text(json, "kind", path_kind_name(holder->kind));
	if (places[holder->parent])
		json_put_count(json, "parent", places[holder->parent] - 1);
	json_put_bool(json, "main", is_main);
	if (*holder->file) {
		json_put_text(json, "file", holder->file);
		json_put_count(json, "line", holder->line);
	}
	json_put_count(json, "shared", holder->shared_bytes);
	json_begin_list(json, "shared_with");
	SCOPED(memory) char *sharers = string_copy(holder->sharers);
	for (char *rest = *sharers ? sharers : NULL, *sharer; (sharer = strsep(&rest, "\n"));)
		json_put_text(json, NULL, sharer);
	json_end_list(json);
	write_contents(json, tree, row);
	json_end_object(json);
}

void holder_tree_write_json(struct json_writer *json, const struct holder_tree *tree, size_t type_limit,
			    uint64_t least_bytes)
{
	write_graph(json, tree);
	write_types(json, tree, type_limit);
	SCOPED(array) struct weighted_rows rows = { 0 }, main = { 0 };
	for (uint32_t row = 1; row < tree->holders.count; row++) {
		const struct holder_row *holder = &tree->holders.items[row];
		if (holder->retained.count &&
		    (holder->retained.bytes >= least_bytes || (holder->kind >= PATH_WEAK && !holder->parent)))
			array_add(&rows, { holder->retained.bytes, row });
	}
	keep_heaviest(&rows, SIZE_MAX);
	holder_tree_main(tree, NULL, &main);
	SCOPED(memory) bool *is_main = NEW_ARRAY(bool, tree->holders.count);
	ARRAY_EACH(row, &main)
		is_main[row->row] = true;
	SCOPED(memory) uint32_t *places = NEW_ARRAY(uint32_t, tree->holders.count);
	json_begin_list(json, "holders");
	for (uint32_t i = 0; i < rows.count; i++) {
		places[rows.items[i].row] = i + 1;
		write_holder(json, tree, rows.items[i].row, places, is_main[rows.items[i].row]);
	}
	json_end_list(json);
}

void write_holders(const struct document *document)
{
	SCOPED(holder_tree) struct holder_tree *tree = holder_tree_new(document->query);
	if (tree)
		holder_tree_write_json(
			document->json, tree, document->site_limit,
			document->site_limit == SIZE_MAX ? 0 : tree->holders.items[0].retained.bytes / 100);
}

static void write_changes(struct json_writer *json, const char *key, const struct held_changes *changes,
			  size_t limit)
{
	for (size_t i = 0; i < LESSER(changes->count, limit); i++) {
		const struct held_change *change = &changes->items[i];
		json_begin_object(json, NULL);
		json_put_text(json, key, change->name);
		json_put_count(json, "old", change->amounts[SIDE_OLD].bytes);
		json_put_count(json, "new", change->amounts[SIDE_NEW].bytes);
		json_put_integer(
			json, "change",
			(int64_t)(change->amounts[SIDE_NEW].bytes - change->amounts[SIDE_OLD].bytes));
		if (change->bounds[SIDE_OLD] | change->bounds[SIDE_NEW])
			json_put_count(json, "change_error",
				       change->bounds[SIDE_OLD] | change->bounds[SIDE_NEW]);
		json_put_count(json, "old_blocks", change->amounts[SIDE_OLD].count);
		json_put_count(json, "new_blocks", change->amounts[SIDE_NEW].count);
		json_end_object(json);
	}
}

void holder_changes_write_json(struct json_writer *json, const struct query *const sides[SIDE_COUNT],
			       size_t limit)
{
	SCOPED(holder_tree)
	struct holder_tree *old = holder_tree_new(sides[SIDE_OLD]), *new = holder_tree_new(sides[SIDE_NEW]);
	const struct holder_tree *const trees[] = { old, new };
	for (int of_holders = 0; old && new &&of_holders < 2; of_holders++) {
		json_begin_list(json, of_holders ? "holders" : "types");
		for (int sign = 1; sign >= -1; sign -= 2) {
			SCOPED(array) struct held_changes changes = { 0 };
			if (of_holders)
				holders_compare(trees, sign, false, &changes);
			else
				types_compare(trees, sign, &changes);
			write_changes(json, of_holders ? "path" : "name", &changes, limit);
		}
		json_end_list(json);
	}
}
