/// Answers the web view's request `search`: how much of a whole flame graph lies under the frames that match
/// the parameter `text`, and the paths of the largest such frames, however narrow they are.
#include "base/memory.h"
#include "query/branches.h"
#include "query/frame_search.h"
#include "query/heaviest.h"
#include "query/stack_map.h"
#include "views/http/answer.h"

enum {
	MAX_STACKS = 2000, ///< The paths are those of the heaviest stacks.
	MAX_PATHS = 50,
};

/// Position 1 is reached at the first frame that matches.
static uint32_t step(void *marks, uint32_t position, uint32_t label)
{
	return position || ((const uint8_t *)marks)[label];
}

/// Replaces `keys` with the path from the graph's root to the first match in a stack, and returns its hash.
static uint64_t find_path(const struct stacks *stacks, const struct tree_options *options,
			  const uint8_t *marks, struct stack_end end, struct branch_path *keys)
{
	SCOPED(array) struct label_list labels = { 0 };
	stacks_expand(stacks, end, &labels);
	uint64_t hash = 0;
	keys->count = 0;
	for (size_t i = 0; i < labels.count; i++) {
		uint32_t label = labels.items[options->bottom_up ? labels.count - 1 - i : i];
		array_add(keys, label_key(stacks_label(stacks, label), tree_key_kind(options)));
		hash = hash * 1000003 + keys->items[i];
		if (marks[label])
			break;
	}
	return hash;
}

struct error *answer_search(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	const char *text = question_get(answer->question, "text");
	if (!text)
		return error_new("say what to search for, in the parameter 'text'");
	SCOPED(comparison) struct comparison sides = { 0 };
	TRY(answer_get_comparison(answer, &sides));
	const struct query *query =
		sides.old && question_get(answer->question, "swap") ? sides.old : sides.new;
	const struct stacks *stacks = query->stacks;
	struct tree_options options = answer_tree_options(answer);
	SCOPED(memory) uint8_t *marks = NEW_ARRAY(uint8_t, stacks->labels.count);
	frames_mark_matching(stacks, text, marks);

	SCOPED(stack_map) struct stack_map matches = { stacks, step, marks };
	SCOPED(array) struct weighted_rows sites = { 0 };
	struct value total = { 0 };
	ARRAY_EACH(site, &query->sites) {
		uint64_t weight = query_site_weight(query, *site);
		struct stack_end end =
			stacks_end(stacks, stacks_node_of(stacks, *site), options.fold_wrappers);
		if (!weight || !end.count || !stack_map_follow(&matches, end))
			continue;
		query_add(query, *site, &total);
		array_add(&sites, { weight, *site });
	}
	json_put_reading_pair(json, "total", query_reading(query, &total));

	bool has_more = keep_heaviest(&sites, MAX_STACKS) > 0;
	SCOPED(array) struct branch_path keys = { 0 };
	SCOPED(map) struct map listed = { 0 };
	size_t listed_count = 0;
	json_begin_list(json, "paths");
	ARRAY_EACH(site, &sites) {
		struct stack_end end =
			stacks_end(stacks, stacks_node_of(stacks, site->row), options.fold_wrappers);
		uint64_t hash = find_path(stacks, &options, marks, end, &keys);
		if (map_get(&listed, hash))
			continue;
		if (listed_count++ == MAX_PATHS) {
			has_more = true;
			break;
		}
		map_put(&listed, hash, 1);
		json_begin_list(json, NULL);
		ARRAY_EACH(key, &keys)
			json_put_count(json, NULL, *key);
		json_end_list(json);
	}
	json_end_list(json);
	json_put_bool(json, "more", has_more);
	return NULL;
}
