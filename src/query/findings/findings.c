/// Runs every function that looks for a likely problem in a profile, and orders what they find.
#include "query/findings/findings.h"

#include "base/memory.h"
#include "query/findings/finders.h"

#include <string.h>

enum {
	/// For ranking calls against bytes.
	BYTES_PER_CALL = 16
};

// clang-format off
static const struct {
	void (*find)(const struct query *, struct findings *);
	bool needs_recording; ///< It rests on times, or on the sizes that were asked for, which an inspection lacks.
} finders[] = {
	{ find_cycles },
	{ find_lost },
	{ find_holder_growth },
	{ find_growth, true },
	{ find_freed },
	{ find_copied },
	{ find_uncollected },
	{ find_untouched },
	{ find_small_steps, true },
	{ find_churn, true },
	{ find_tiny_blocks, true },
	{ find_idle, true },
	{ find_imbalance },
};
// clang-format on

void findings_add(struct findings *findings, struct finding finding, const char *remedy, const char *format,
		  ...)
{
	va_list arguments;
	va_start(arguments, format);
	finding.evidence = string_vformat(format, arguments);
	va_end(arguments);
	finding.remedy = string_copy(remedy);
	array_add(findings, finding);
}

struct groups *finder_places(const struct query *query, const struct metric *metric)
{
	struct query other = query_with_metric(query, metric);
	return query_supports(query, metric) ? groups_new(&other, GROUP_OWNER, FINDING_PLACES) : NULL;
}

const char *finder_estimate_prefix(const struct query *query)
{
	return query->has_estimates ? "about " : "";
}

static int compare_impact(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = COMPARE(GREATER(b->bytes, b->calls * BYTES_PER_CALL),
			    GREATER(a->bytes, a->calls * BYTES_PER_CALL));
	order = order ? order : strcmp(a->kind, b->kind);
	return order ? order : COMPARE(a->place, b->place);
}

struct findings *findings_new(const struct query *query)
{
	struct findings *findings = NEW(struct findings);
	struct query whole = query_with_window(query, window_whole(query->profile));
	whole.metric = &metric_peak;
	for (size_t i = 0;
	     i < LENGTH(finders) && query->resource == RESOURCE_HEAP && !query_lacks(query, MISSING_PEAK);
	     i++)
		if (!finders[i].needs_recording || !query->profile->run.inspected)
			finders[i].find(&whole, findings);
	array_sort(findings, compare_impact);
	return findings;
}

void findings_free(struct findings *findings)
{
	if (!findings)
		return;
	ARRAY_EACH(finding, findings) {
		free(finding->evidence);
		free(finding->remedy);
	}
	array_free(findings);
	free(findings);
}
