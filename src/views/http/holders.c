/// Answers the web view's requests `holders`, for the types and holders of one moment, and `holder_changes`,
/// for those that differ from another moment or from the baseline.
#include "views/json/holders.h"

#include "base/memory.h"
#include "views/http/answer.h"

enum {
	CHANGES = 2000 ///< Of types and of holders, in each direction.
};

static bool was_read_at(const struct profile *profile, const struct moment *moment)
{
	ROWS_EACH(graph, &profile->heap_graphs)
		if (moment->kind == MOMENT_SNAPSHOT && graph->occasion == OCCASION_MOMENT &&
		    graph->time == moment->time)
			return true;
	return false;
}

void snapshots_with_holders(const struct profile *profile, struct row_list *out)
{
	for (uint32_t row = 0; row < profile->moments.count; row++)
		if (was_read_at(profile, &profile->moments.items[row]))
			array_add(out, row);
}

void answer_put_holder_moments(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const struct profile *profile = answer->query->profile;
	if (!profile->leak_check.wanted_holders && profile->heap_graphs.count < 2)
		return;
	struct query whole = query_with_window(answer->query, window_whole(profile));
	whole.window.given = false;
	whole.resource = RESOURCE_HEAP;
	SCOPED(holder_tree) struct holder_tree *usual = holder_tree_of_most(&whole);
	SCOPED(array) struct row_list snapshots = { 0 };
	snapshots_with_holders(profile, &snapshots);
	json_begin_object(json, "holders");
	json_put_text(json, "usual", usual && usual->occasion == OCCASION_PEAK ? "peak" : "end");
	json_begin_list(json, "moments");
	ARRAY_EACH(row, &snapshots) {
		SCOPED(memory) char *address = moment_address(profile, *row);
		json_put_text(json, NULL, address);
	}
	if (usual && !profile->run.inspected)
		json_put_text(json, NULL, "peak");
	json_put_text(json, NULL, "end");
	json_end_list(json);
	json_end_object(json);
}

static void put_reading(struct json_writer *json, const struct holder_tree *tree)
{
	SCOPED(memory) char *when = holder_tree_when(tree), *limits = holder_tree_limits(tree);
	json_put_text(json, "when", when);
	json_put_text(json, "limits", limits);
	json_put_count(json, "total", tree->holders.items[0].retained.bytes);
}

static void list_holders(struct json_writer *json, const struct holder_tree *tree)
{
	json_begin_list(json, "holders");
	ARRAY_EACH(holder, &tree->holders) {
		json_begin_object(json, NULL);
		json_put_count(json, "parent", holder->parent);
		json_put_text(json, "path", holder->path);
		json_put_text(json, "step", holder_tree_step(tree, (uint32_t)(holder - tree->holders.items)));
		json_put_text(json, "kind", path_kind_name(holder->kind));
		json_put_text(json, "file", holder->file);
		json_put_count(json, "line", holder->line);
		json_put_count(json, "bytes", holder->retained.bytes);
		json_put_count(json, "blocks", holder->retained.count);
		json_put_count(json, "shared", holder->shared_bytes);
		json_put_text(json, "sharers", holder->sharers);
		json_end_object(json);
	}
	json_end_list(json);
}

static void list_main_holders(struct json_writer *json, const struct holder_tree *tree)
{
	SCOPED(array) struct weighted_rows rows = { 0 };
	holder_tree_main(tree, NULL, &rows);
	json_begin_list(json, "main");
	ARRAY_EACH(row, &rows) {
		const struct held_share type = holder_tree_main_type(tree, row->row);
		json_begin_object(json, NULL);
		json_put_count(json, "holder", row->row);
		json_put_count(json, "type", type.row);
		json_put_count(json, "blocks", type.amount.count);
		json_end_object(json);
	}
	json_end_list(json);
}

static void list_types(struct json_writer *json, const struct holder_tree *tree)
{
	json_begin_list(json, "types");
	ARRAY_EACH(type, &tree->types) {
		json_begin_object(json, NULL);
		json_put_text(json, "name", type->name);
		json_put_text(json, "evidence", evidence_name(type->evidence));
		json_put_count(json, "bytes", type->amount.bytes);
		json_put_count(json, "blocks", type->amount.count);
		json_put_count(json, "retained", type->retained_bytes);
		json_end_object(json);
	}
	json_end_list(json);
}

/// The page adds these up for whichever holder, type or line is chosen, so that a file can do so too.
static void list_parts(const struct answer *answer, const struct holder_tree *tree)
{
	struct json_writer *json = answer->json;
	json_begin_list(json, "parts");
	ARRAY_EACH(part, &tree->blocks) {
		json_begin_list(json, NULL);
		json_put_count(json, NULL, part->holder);
		json_put_count(json, NULL, part->type);
		answer_put_label(answer, NULL, tree->query->stacks, part->place);
		json_put_count(json, NULL, part->amount.bytes);
		json_put_count(json, NULL, part->amount.count);
		json_end_list(json);
	}
	json_end_list(json);
}

struct error *answer_holders(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	TRY(holder_tree_check(answer->query));
	SCOPED(holder_tree) struct holder_tree *tree = holder_tree_new(answer->query);
	put_reading(json, tree);
	json_put_bool(json, "narrowed", tree->is_narrowed);
	json_put_bool(json, "estimated", answer->query->has_estimates);
	list_holders(json, tree);
	list_main_holders(json, tree);
	list_types(json, tree);
	list_parts(answer, tree);
	return NULL;
}

/// The paths of the holders whose changes tell most. None lies within another that changed the same way.
static void list_main_changes(struct json_writer *json, const struct holder_tree *const trees[SIDE_COUNT])
{
	json_begin_list(json, "main");
	for (int sign = 1; sign >= -1; sign -= 2) {
		SCOPED(array) struct held_changes changes = { 0 };
		holders_compare(trees, sign, true, &changes);
		ARRAY_EACH(change, &changes)
			json_put_text(json, NULL, change->name);
	}
	json_end_list(json);
}

struct error *answer_holder_changes(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	SCOPED(comparison) struct comparison sides = { 0 };
	TRY(answer_get_comparison(answer, &sides));
	if (!sides.old)
		return error_new("say what to compare with, in the parameter 'against' or 'baseline'");
	TRY(holder_tree_check(sides.old));
	TRY(holder_tree_check(sides.new));
	SCOPED(holder_tree) struct holder_tree *old = holder_tree_new(sides.old);
	SCOPED(holder_tree) struct holder_tree *new = holder_tree_new(sides.new);
	json_begin_object(json, "old");
	put_reading(json, old);
	json_end_object(json);
	list_main_changes(json, (const struct holder_tree *const[]){ old, new });
	holder_changes_write_json(json, (const struct query *const[]){ sides.old, sides.new }, CHANGES);
	return NULL;
}
