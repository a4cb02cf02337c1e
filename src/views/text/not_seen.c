/// Prints the report's warnings about what the figures leave out, and the meaning of ~ before an estimate.
#include "base/memory.h"
#include "query/caveats.h"
#include "views/text/sections.h"

enum {
	LEAST_SHOWN = 6
};

static void print_estimate_key(struct report *report)
{
	const struct query *query = report->query;
	const char *sign = page_symbol(report->page, "±", "+-");
	if (query->has_estimates) {
		uint64_t sample_bytes = query->profile->run.sample_bytes;
		SCOPED(memory)
		char *text = string_format("marks an estimate from samples%s%s; %s is its 95%% interval.",
					   sample_bytes ? ", one every " : "",
					   sample_bytes ? format_size(sample_bytes).text : "", sign);
		page_paragraph(report->page, "~ ", text);
	}
	if (query_is_rough(query))
		page_paragraph(report->page, "~ ",
			       "marks a figure with small sites that are exact only at marks and snapshots.");
}

void print_not_seen(struct report *report)
{
	static const char *const leads[] = {
		[CAVEAT_WARNING] = "Warning: ", [CAVEAT_NOT_SEEN] = "Not seen: ", [CAVEAT_NOTE] = "Note: "
	};
	struct page *page = report->page;
	SCOPED(caveats) struct caveats *caveats = caveats_new(report->query);
	if (caveats->count || query_has_uncertainty(report->query))
		page_gap(page);

	size_t shown = LESSER(caveats->count, GREATER(report_limit(report), LEAST_SHOWN));
	for (size_t i = 0; i < shown; i++)
		page_paragraph(page, leads[caveats->items[i].severity], caveats->items[i].text);
	if (shown < caveats->count) {
		SCOPED(memory)
		char *text = string_format(
			"%s, which 'heaptally report --top 0 --show summary' lists.",
			format_counted(caveats->count - shown, "more thing", "more things").text);
		page_paragraph(page, "Not seen: ", text);
	}
	print_estimate_key(report);
}
