/// Prints the report's warnings about what the figures leave out, and the meaning of ~ before an estimate.
#include "base/memory.h"
#include "query/caveats.h"
#include "views/text/sections.h"

enum {
	SUMMARY_CAVEATS = 4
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
	struct page *page = report->page;
	SCOPED(caveats) struct caveats *caveats = caveats_new(report->query);
	if (caveats->count || query_has_uncertainty(report->query))
		page_gap(page);

	// The summary that follows a run keeps to what could change its answer. It never holds a warning
	// back.
	size_t room = report->options.is_alone ? SUMMARY_CAVEATS : SIZE_MAX, hidden_count = 0,
	       major_count = 0;
	ARRAY_EACH(caveat, caveats) {
		bool is_minor = caveat->is_minor && report->options.is_alone;
		if (caveat->severity == CAVEAT_WARNING || (room && !is_minor)) {
			page_paragraph(page, caveat_lead(caveat->severity), caveat->text);
			room -= room > 0;
		} else {
			hidden_count++;
			major_count += !is_minor;
		}
	}
	if (hidden_count) {
		SCOPED(memory)
		char *text =
			string_format("'heaptally report --show summary' lists %s of this recording.",
				      format_counted(hidden_count, major_count ? "more limit" : "small limit",
						     major_count ? "more limits" : "small limits")
					      .text);
		page_paragraph(page, major_count ? "Not seen: " : "Note: ", text);
	}
	print_estimate_key(report);
}
