/// Prints the summary after a run and the output of `heaptally report`. Each is a table of sections; a new
/// one is a file and a row in report.c.
#pragma once

#include "views/text/page.h"

struct report_options {
	struct text_list sections; ///< Names, or lists of them with commas. Empty for all.
	uint64_t top; ///< Rows in each list; 0 for all.
	double threshold; ///< For the trees, from 0 to 1.
	uint64_t depth; ///< Of the trees; 0 for the default.
	bool lines; ///< The trees tell the lines of a function apart.
	bool all_frames; ///< The trees keep wrappers, and every frame of a long chain.
	bool is_alone; ///< Only the summary is printed.
};

/// What a section prints, and where. A section that has nothing to say prints nothing.
struct report {
	struct page *page;
	const struct query *query;
	const struct selection *selection; ///< What `query` was made from.
	struct report_options options;
	bool ranked; ///< The top sites of the query's own metric are on the page already.
	bool has_footprint; ///< So is the peak with the RAM outside the processes.
	bool listed_owners;
};

/// `options.top` as a limit.
size_t report_limit(const struct report *report);

/// One screen. It needs no PART_CELLS, unless the query does.
void summary_print(struct report *report);
/// Fails, before it prints anything, if a section's name is unknown.
MUST_USE struct error *report_print(struct report *report);
