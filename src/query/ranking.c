#include "query/ranking.h"

#include "base/memory.h"
#include "query/languages.h"

enum {
	/// How far to look for the next caller worth naming.
	MAX_PASSED_OVER = 48,
	MAX_GLUE_FRAMES = 8,
};

/// One site of a top place, on its way toward the root.
struct climber {
	struct stack_end end;
	uint32_t place; ///< Its index among the top places.
	uint32_t function;
	uint64_t weight;
};

struct climbers {
	struct climber *items;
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

static bool climb_once(const struct stacks *stacks, struct climber *climber)
{
	for (int i = 0; i < MAX_PASSED_OVER; i++) {
		climber->end = stacks_caller(stacks, climber->end);
		if (!climber->end.count)
			break;
		const struct label *label = stacks_label(stacks, stacks_innermost(stacks, climber->end));
		if (!(label->flags & (LABEL_WRAPPER | LABEL_UNNAMED)) &&
		    label->function != climber->function) {
			climber->function = label->function;
			return true;
		}
	}
	return false;
}

static bool is_in_script(const struct stacks *stacks, const struct climber *climber)
{
	return language_is_script(stacks_label(stacks, stacks_innermost(stacks, climber->end))->language);
}

/// Native code between two functions of scripts is glue, and the outer function tells more.
static bool climb(const struct stacks *stacks, struct climber *climber)
{
	bool was_in_script = is_in_script(stacks, climber);
	if (!climb_once(stacks, climber))
		return false;
	struct climber scout = *climber;
	for (int i = 0; was_in_script && i < MAX_GLUE_FRAMES; i++) {
		if (is_in_script(stacks, &scout)) {
			*climber = scout;
			break;
		}
		if (!climb_once(stacks, &scout))
			break;
	}
	return true;
}

static void start_climbers(const struct query *query, const struct groups *places, struct climbers *climbers)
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
			array_add(climbers, { end, position[owner] - 1, stacks_label(stacks, owner)->function,
					      weight });
	}
}

/// Finds each place's caller at one level, and keeps only the climbers that came through it.
static void elect_callers(const struct query *query, struct ranking *ranking, struct climbers *climbers,
			  size_t level)
{
	SCOPED(memory) struct vote *votes = NEW_ARRAY(struct vote, ranking->places->top.count);
	ARRAY_EACH(climber, climbers) {
		if (climb(query->stacks, climber))
			vote_for(&votes[climber->place], climber->function, climber->weight);
		else
			climber->weight = 0;
	}
	ARRAY_EACH(climber, climbers)
		if (climber->function == votes[climber->place].candidate)
			votes[climber->place].support += climber->weight;

	for (size_t i = 0; i < ranking->places->top.count; i++) {
		uint64_t half = query_weight(query, ranking->places->top.items[i].value.amount) / 2;
		if (votes[i].support > half)
			ranking->callers[i].labels[level] = votes[i].candidate;
		else if (!level)
			ranking->callers[i].several = votes[i].cast > half;
	}
	size_t kept = 0;
	ARRAY_EACH(climber, climbers)
		if (climber->weight && climber->function == ranking->callers[climber->place].labels[level])
			climbers->items[kept++] = *climber;
	climbers->count = kept;
}

struct ranking *ranking_new(const struct query *query, size_t limit)
{
	struct ranking *ranking = NEW(struct ranking);
	ranking->places = groups_new(query, GROUP_OWNER, limit);
	ranking->callers = NEW_ARRAY(struct callers, ranking->places->top.count);

	SCOPED(array) struct climbers climbers = { 0 };
	start_climbers(query, ranking->places, &climbers);
	for (size_t level = 0; level < RANKING_CALLERS; level++)
		elect_callers(query, ranking, &climbers, level);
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
