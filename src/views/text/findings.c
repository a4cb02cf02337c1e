/// Prints the findings, the likely problems that a profile shows, in the summary and the report.
#include "query/findings/findings.h"
#include "base/memory.h"
#include "views/text/sections.h"

enum {
	SUMMARY_FINDINGS = 3
};

/// False if there is none.
static bool print_some(struct report *report, size_t limit)
{
	struct page *page = report->page;
	SCOPED(findings) struct findings *findings = findings_new(report->query);
	if (!findings->count)
		return false;
	page_gap(page);
	page_print(page, STYLE_BOLD, "Worth a look");
	page_end_line(page);
	for (size_t i = 0; i < LESSER(findings->count, limit); i++) {
		const struct finding *finding = &findings->items[i];
		SCOPED(memory)
		char *place = page_fit_label(page, stacks_label(report->query->stacks, finding->place),
					     page->width / 2);
		SCOPED(memory) char *lead = string_format("  %s%s", place, *place ? ": " : "");
		SCOPED(memory) char *text = string_format("%s %s", finding->evidence, finding->remedy);
		page_paragraph(page, lead, text);
	}
	if (findings->count > limit) {
		page_print(page, STYLE_DIM, "  %zu more: heaptally report --show findings",
			   findings->count - limit);
		page_end_line(page);
	}
	return true;
}

void print_top_findings(struct report *report)
{
	// They are about the whole run.
	if (!report->query->window.given)
		print_some(report, report->options.is_alone ? SUMMARY_FINDINGS : report_limit(report));
}

void print_findings(struct report *report)
{
	// Otherwise the summary has them.
	if (report->options.sections.count && !print_some(report, SIZE_MAX))
		page_paragraph(report->page, "", "Nothing stands out.");
}
