/// Prints the report's line with the totals of the metrics other than the chosen one.
#include "base/memory.h"
#include "views/text/sections.h"

static struct value total_of(const struct query *query, const struct metric *metric)
{
	struct query other = query_with_metric(query, metric);
	return query_total(&other);
}

void print_totals(struct report *report)
{
	struct page *page = report->page;
	const struct query *query = report->query;
	if (!query_supports(query, &metric_calls) || query_lacks(query, MISSING_LIVE))
		return;
	struct value allocated = total_of(query, &metric_calls);
	if (!allocated.amount.count)
		return;
	struct value unfreed = total_of(query, &metric_unfreed);

	struct query calls = query_with_metric(query, &metric_calls);
	struct reading bytes;
	bool sized = query_other_reading(&calls, &allocated, &bytes);
	const char *scope = query->window.whole         ? "In all"
			    : query->window.from.moment ? "In the window"
							: "Until then";
	const char *noun = query->resource == RESOURCE_HEAP ? "allocation" : "call";
	const char *fate = query_lacks(query, MISSING_UNFREED) ? "was still in use"
			   : query->window.whole               ? "had not been freed at the end"
							       : "was never freed";
	SCOPED(memory)
	char *text = string_format(
		"%s: %s %s%s%s%s, of which %s %s.", scope, page_reading(page, value_count(&allocated)).text,
		noun, allocated.amount.count == 1 ? "" : "s", sized ? " for " : "",
		sized ? page_reading(page, bytes).text : "",
		page_reading(page, sized ? value_bytes(&unfreed) : value_count(&unfreed)).text, fate);
	page_gap(page);
	page_paragraph(page, "", text);
}
