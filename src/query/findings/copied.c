/// Finds the data that forked processes have each made their own copy of, by writing to its pages.
#include "base/units.h"
#include "query/findings/finders.h"
#include "query/resident.h"

#include <string.h>

#define LEAST_COPIED_BYTES (16 * MIB)

/// The profile does not show which writes made the copies, so each remedy covers all of them. gc.freeze()
/// stops only those of Python's garbage collector, and is offered with that condition.
static const char *remedy_for(const struct label *place)
{
	const char *suffix = strrchr(place->file, '.');
	if (place->flags & LABEL_SCRIPT && suffix && strcmp(suffix, ".py") == 0)
		return "Python writes to an object even to read it or to look for garbage. Keep the data in "
		       "a few large objects, such as arrays or bytes, which stay shared if they are only "
		       "read. For data that the children never use, call gc.freeze() before the fork.";
	return "A write to any byte copies its whole page. Keep what is only read apart from what is "
	       "changed, or let each process load only the part that it needs.";
}

void find_copied(const struct query *query, struct findings *findings)
{
	SCOPED(ledger_sum) struct ledger_sum peak = { 0 };
	if (!ledger_sum_at_peak(query, &peak) ||
	    peak.sum.copied < GREATER(LEAST_COPIED_BYTES, peak.total / 10))
		return;
	SCOPED(groups) struct groups *places = finder_places(query, &metric_copied);
	const struct group *top = places && places->top.count ? &places->top.items[0] : NULL;
	uint32_t place = top && top->value.amount.bytes >= peak.sum.copied / 4 ? top->row : LABEL_NONE;
	if (!place && query->filtered)
		return;
	const char *remedy = remedy_for(stacks_label(query->stacks, place));
	struct finding finding = { "copied", place, peak.sum.copied };
	if (place)
		findings_add(findings, finding, remedy,
			     "At the peak, forked processes had %s of copies of pages that were shared at "
			     "the fork. What was allocated here made up %s of them.",
			     format_size(peak.sum.copied).text, format_size(top->value.amount.bytes).text);
	else
		findings_add(findings, finding, remedy,
			     "At the peak, forked processes had %s of copies of pages that were shared at "
			     "the fork.",
			     format_size(peak.sum.copied).text);
}
