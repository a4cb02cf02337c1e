/// Ranks the source lines of the user's own code by a metric.
#include "query/ranking.h"

#include "base/memory.h"
#include "query/languages.h"

enum {
	/// How far to look for the next caller worth naming.
	MAX_PASSED_OVER = 48,
	MAX_GLUE_FRAMES = 8,
};

/// One site of a top place, on its way toward the root.
struct caller_cursor {
	struct stack_end end;
	uint32_t place; ///< Its index among the top places.
	uint32_t function;
	uint64_t weight;
};

struct caller_cursors {
	struct caller_cursor *items;
	size_t count, capacity;
};

/// A weighted majority vote: if any function has over half, it is left as the candidate.
struct vote {
	uint32_t candidate;
	uint64_t lead, support, cast;
};

static void vote_for(struct vote *vote, uint32_t function, uint64_t weight)
{
	vote->cast += weight;
	if (vote->candidate == function) {
		vote->lead += weight;
	} else if (vote->lead >= weight) {
		vote->lead -= weight;
	} else {
		vote->candidate = function;
		vote->lead = weight - vote->lead;
	}
}

static bool climb_once(const struct stacks *stacks, struct caller_cursor *caller_cursor)
{
	for (int i = 0; i < MAX_PASSED_OVER; i++) {
		caller_cursor->end = stacks_caller(stacks, caller_cursor->end);
		if (!caller_cursor->end.count)
			break;
		const struct label *label =
			stacks_label(stacks, stacks_innermost(stacks, caller_cursor->end));
		if (!(label->flags & (LABEL_WRAPPER | LABEL_UNNAMED)) &&
		    label->function != caller_cursor->function) {
			caller_cursor->function = label->function;
			return true;
		}
	}
	return false;
}

static bool is_in_script(const struct stacks *stacks, const struct caller_cursor *caller_cursor)
{
	return language_is_script(
		stacks_label(stacks, stacks_innermost(stacks, caller_cursor->end))->language);
}

/// Native code between two functions of scripts is glue, and the outer function tells more.
static bool climb(const struct stacks *stacks, struct caller_cursor *caller_cursor)
{
	bool was_in_script = is_in_script(stacks, caller_cursor);
	if (!climb_once(stacks, caller_cursor))
		return false;
	struct caller_cursor scout = *caller_cursor;
	for (int i = 0; was_in_script && i < MAX_GLUE_FRAMES; i++) {
		if (is_in_script(stacks, &scout)) {
			*caller_cursor = scout;
			break;
		}
		if (!climb_once(stacks, &scout))
			break;
	}
	return true;
}

static void start_cursors(const struct query *query, const struct groups *places,
			  struct caller_cursors *caller_cursors)
{
	const struct stacks *stacks = query->stacks;
	SCOPED(memory) uint32_t *position = NEW_ARRAY(uint32_t, stacks->labels.count);
	for (uint32_t i = 0; i < places->top.count; i++)
		position[places->top.items[i].row] = i + 1;
	ARRAY_EACH(site, &query->sites) {
		uint64_t weight = query_site_weight(query, *site);
		if (!weight)
			continue;
		struct stack_end end = stacks_end(stacks, stacks_node_of(stacks, *site), true);
		uint32_t owner = stacks_innermost(stacks, end);
		if (position[owner])
			array_add(caller_cursors, { end, position[owner] - 1,
						    stacks_label(stacks, owner)->function, weight });
	}
}

/// Finds each place's main caller at one level, and keeps only the cursors that came through it.
static void elect_callers(const struct query *query, struct ranking *ranking,
			  struct caller_cursors *caller_cursors, size_t level)
{
	SCOPED(memory) struct vote *votes = NEW_ARRAY(struct vote, ranking->places->top.count);
	ARRAY_EACH(caller_cursor, caller_cursors) {
		if (climb(query->stacks, caller_cursor))
			vote_for(&votes[caller_cursor->place], caller_cursor->function,
				 caller_cursor->weight);
		else
			caller_cursor->weight = 0;
	}
	ARRAY_EACH(caller_cursor, caller_cursors)
		if (caller_cursor->function == votes[caller_cursor->place].candidate)
			votes[caller_cursor->place].support += caller_cursor->weight;

	for (size_t i = 0; i < ranking->places->top.count; i++) {
		uint64_t half = query_weight(query, ranking->places->top.items[i].value.amount) / 2;
		if (votes[i].support > half)
			ranking->callers[i].labels[level] = votes[i].candidate;
		else if (!level)
			ranking->callers[i].several = votes[i].cast > half;
	}
	size_t kept = 0;
	ARRAY_EACH(caller_cursor, caller_cursors)
		if (caller_cursor->weight &&
		    caller_cursor->function == ranking->callers[caller_cursor->place].labels[level])
			caller_cursors->items[kept++] = *caller_cursor;
	caller_cursors->count = kept;
}

struct ranking *ranking_new(const struct query *query, size_t limit)
{
	struct ranking *ranking = NEW(struct ranking);
	ranking->places = groups_new(query, GROUP_OWNER, limit);
	ranking->callers = NEW_ARRAY(struct callers, ranking->places->top.count);

	SCOPED(array) struct caller_cursors caller_cursors = { 0 };
	start_cursors(query, ranking->places, &caller_cursors);
	for (size_t level = 0; level < RANKING_CALLERS; level++)
		elect_callers(query, ranking, &caller_cursors, level);
	return ranking;
}

void ranking_free(struct ranking *ranking)
{
	if (!ranking)
		return;
	groups_free(ranking->places);
	free(ranking->callers);
	free(ranking);
}
