/// Finds the types that a budget names, and the moment at which they had most.
#include "query/budget_types.h"

#include "base/memory.h"
#include "base/wildcard.h"

#include <string.h>

/// Outer namespaces, modules and template arguments may be left out.
bool *budget_mark_types(const struct budget *budget, const struct holder_tree *tree)
{
	static const char *const starts[] = { "", "*::", "*." }, *const ends[] = { "", "<*>", "{*}" };
	bool *marks = NEW_ARRAY(bool, tree->types.count);
	for (size_t form = 0; form < LENGTH(starts) * LENGTH(ends); form++) {
		SCOPED(memory)
		char *pattern = string_format("%s%s%s", starts[form / LENGTH(ends)], budget->type,
					      ends[form % LENGTH(ends)]);
		for (size_t row = 1; row < tree->types.count; row++) {
			const char *name = tree->types.items[row].name;
			// `Session` does not mean std::vector<app::Session<int>>.
			const char *arguments = name + strcspn(name, "<{");
			SCOPED(memory)
			char *bare = string_format("%.*s%s", (int)(arguments - name), name,
						   *arguments == '<' ? "<>"
						   : *arguments      ? "{}"
								     : "");
			marks[row] |= wildcard_matches(pattern, strpbrk(budget->type, "<{") ? name : bare) ||
				      strcmp(budget->type, name) == 0;
		}
	}
	return marks;
}

static uint64_t figure_of(const struct budget *budget, const struct holder_tree *tree)
{
	SCOPED(memory) bool *marks = budget_mark_types(budget, tree);
	uint64_t sum = 0;
	for (size_t row = 1; row < tree->types.count; row++) {
		const struct type_row *type = &tree->types.items[row];
		if (marks[row])
			sum += budget->is_retained     ? type->retained_bytes
			       : budget->counts_blocks ? type->amount.count
						       : type->amount.bytes;
	}
	return sum;
}

static void take_if_higher(const struct budget *budget, struct holder_tree *other, struct holder_tree **tree)
{
	if (other && figure_of(budget, other) > figure_of(budget, *tree)) {
		holder_tree_free(*tree);
		*tree = other;
	} else {
		holder_tree_free(other);
	}
}

/// A reading with at least this share of the peak is taken to have its mixture of types.
#define NEAR_PEAK 0.7
#define LEAST_UNREAD_BYTES (256 * KIB)
#define LEAST_BLOCK_BYTES 16

char *budget_type_check_peak(const struct budget *budget, const struct query *query, uint64_t limit)
{
	SCOPED(holder_tree)
	struct holder_tree *tree = !query->window.given || query->window.to.is_peak
					   ? holder_tree_at(query, OCCASION_PEAK, 0)
					   : NULL;
	if (!tree || tree->peak_bytes < tree->heap.bytes + GREATER(tree->peak_bytes / 50, LEAST_UNREAD_BYTES))
		return NULL;
	const double share = share_of(tree->heap.bytes, tree->peak_bytes);
	const uint64_t figure = figure_of(budget, tree), unread = tree->peak_bytes - tree->heap.bytes;
	const uint64_t at_peak = share >= NEAR_PEAK
					 ? saturate_u64((double)figure / share)
					 : figure + unread / (budget->counts_blocks ? LEAST_BLOCK_BYTES : 1);
	if (at_peak <= limit)
		return NULL;
	return string_format("The heap had at most %s when it was read, and %s at its peak. Take a snapshot "
			     "there, or check one moment with --at.",
			     format_size(tree->heap.bytes).text, format_size(tree->peak_bytes).text);
}

struct error *budget_measure_type(const struct budget *budget, const struct query *query,
				  struct reading *figure, struct holder_tree **out)
{
	TRY(holder_tree_check(query));
	SCOPED(holder_tree) struct holder_tree *tree = holder_tree_new(query);
	if (tree->is_narrowed)
		return error_new("a budget on a type is for whole processes, so it cannot go with selectors "
				 "of threads, "
				 "contexts or functions");
	if (!query->window.given) {
		take_if_higher(budget, holder_tree_at(query, OCCASION_PEAK, 0), &tree);
		ARRAY_EACH(moment, &query->profile->moments)
			if (moment->kind == MOMENT_SNAPSHOT)
				take_if_higher(budget, holder_tree_at(query, OCCASION_MOMENT, moment->time),
					       &tree);
	}
	*figure = (struct reading){ figure_of(budget, tree), .is_bytes = !budget->counts_blocks };
	*out = TAKE(tree);
	return NULL;
}
