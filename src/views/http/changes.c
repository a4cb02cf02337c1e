/// Finds the two sides of the web view's comparisons, and answers its request `changes`: the totals of both,
/// and the functions that changed most, as `heaptally diff` lists them.
#include "base/memory.h"
#include "query/caveats.h"
#include "query/counterpart.h"
#include "query/diff.h"
#include "views/http/answer.h"

enum {
	CHANGED_FUNCTIONS = 5
};

static struct error *compare_moments(const struct answer *answer, const char *moment, struct comparison *out)
{
	const struct metric *metric = answer->query->metric;
	if (!(metric->traits & METRIC_HELD))
		return error_new("the metric '%s' is not for one moment; to compare two, choose live",
				 metric->name);
	struct selection selection = *answer->selection;
	selection.metric = metric->traits & METRIC_AT ? metric->name : metric_live.name;
	selection.from = selection.to = NULL;
	// A window has no one moment, so its end is compared with its start.
	if (answer->selection->from) {
		selection.at = answer->selection->to ? answer->selection->to : "end";
		TRY(query_new(answer->viewed->analysis, &selection, &out->own_new));
		out->new = out->own_new;
	}
	SCOPED(memory)
	char *start = moment_address(answer->query->profile, answer->query->window.from.moment);
	selection.at = answer->selection->from ? start : moment;
	return query_new(answer->viewed->analysis, &selection, &out->old);
}

struct error *answer_get_comparison(const struct answer *answer, struct comparison *out)
{
	const struct viewed_profile *viewed = answer->viewed;
	const char *moment = question_get(answer->question, "against");
	*out = (struct comparison){ .new = answer->query };
	if (!question_get(answer->question, "baseline"))
		return moment ? compare_moments(answer, moment, out) : NULL;
	if (!viewed->baseline)
		return error_new("there is no profile to compare with; name one with --baseline");
	return error_wrap(query_counterpart(answer->query, answer->selection, viewed->baseline, &out->old),
			  "%s", viewed->baseline_path);
}

static void put_side(const struct answer *answer, const char *key, const struct diff *diff, enum side side)
{
	const struct query *query = diff->sides[side];
	SCOPED(memory) char *window = query_describe_window(query);
	SCOPED(caveats) struct caveats *caveats = caveats_new(query);
	json_begin_object(answer->json, key);
	json_put_text(answer->json, "window", window);
	json_put_reading_pair(answer->json, "total", query_reading(query, &diff->totals[side]));
	json_begin_list(answer->json, "warnings");
	ARRAY_EACH(caveat, caveats)
		if (caveat->severity == CAVEAT_WARNING)
			json_put_text(answer->json, NULL, caveat->text);
	json_end_list(answer->json);
	json_end_object(answer->json);
}

static void put_source_label(const struct answer *answer, const struct diff *diff, const struct label *label)
{
	for (int side = SIDE_COUNT; side--;) {
		const struct stacks *stacks = diff->sides[side]->stacks;
		uintptr_t row = ((uintptr_t)label - (uintptr_t)stacks->labels.items) / sizeof *label;
		if (row < stacks->labels.count) {
			answer_put_label(answer, "label", stacks, (uint32_t)row);
			return;
		}
	}
}

/// The paths of the modules in which an offset means nothing to the other side.
static void list_rebuilt_modules(struct json_writer *json, const struct diff *diff)
{
	json_begin_list(json, "rebuilt");
	for (int side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = diff->sides[side]->profile;
		ROWS_EACH(module, &profile->modules)
			if (!module_is_in_both(profile, module, diff->sides[!side]->profile))
				json_put_text(json, NULL, profile_text(profile, module->path));
	}
	json_end_list(json);
}

struct error *answer_changes(const struct answer *answer)
{
	struct json_writer *json = answer->json;
	SCOPED(comparison) struct comparison sides = { 0 };
	TRY(answer_get_comparison(answer, &sides));
	if (!sides.old)
		return error_new("say what to compare with, in the parameter 'against' or 'baseline'");
	SCOPED(diff) struct diff *diff = diff_new(sides.old, sides.new, true);
	put_side(answer, "old", diff, SIDE_OLD);
	put_side(answer, "new", diff, SIDE_NEW);
	list_rebuilt_modules(json, diff);

	SCOPED(array) struct weighted_rows rows = { 0 };
	size_t changed_count = diff_rank_functions(diff, 0, CHANGED_FUNCTIONS, &rows);
	json_put_count(json, "omitted", changed_count - rows.count);
	json_begin_list(json, "functions");
	ARRAY_EACH(row, &rows) {
		const struct diff_function *function = &diff->functions.items[row->row];
		json_begin_object(json, NULL);
		json_put_text(json, "name", function->label.name);
		put_source_label(answer, diff, function->source);
		json_put_reading_pair(json, "old", query_reading(sides.old, &function->values[SIDE_OLD]));
		json_put_reading_pair(json, "new", query_reading(sides.new, &function->values[SIDE_NEW]));
		json_end_object(json);
	}
	json_end_list(json);
	return NULL;
}
