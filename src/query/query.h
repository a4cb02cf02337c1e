/// A question about a profile: which sites, which stretch of the run, and which metric.
///
/// It gives a value for each site. These add them up, and every view shows one of them:
///   ranking.h  by the user's own frame     tree.h    along stacks, pruned    walk.h      the same, streamed
///   groups.h   by process, thread, ...     listing.h by whole stack          timeline.h  over time
#pragma once

#include "query/analysis.h"
#include "query/metric.h"
#include "query/value.h"
#include "query/window.h"

/// The selectors as the user typed them. A zeroed one asks for the peak of the whole heap.
/// A site must match one word of each list that has any, and none of `ignore`.
struct selection {
	const char *metric; ///< Without one, `peak`; or `live` if a moment is given.
	const char *resource;
	const char *at, *from, *to; ///< See window_parse().
	struct text_list processes; ///< Process ids, programs' names, or parts of command lines.
	struct text_list threads; ///< Thread ids or names.
	struct text_list ranks; ///< Numbers, or ranges such as 0-3.
	struct text_list contexts; ///< Names, or paths such as a/b. Each includes the contexts inside it.
	struct text_list focus,
		ignore; ///< Extended regular expressions for a function anywhere in the stack.

	// The rest is the web view's.
	/// Texts for frames_mark_matching(). A stack must match every one of `with`, and none of `without`.
	struct text_list with, without;
	struct text_list under, outside; ///< The same, with functions for frames_mark_function().
	bool is_for_other_build; ///< `under` and `outside` were chosen in a profile whose folders may differ.
	/// Where the profile lacks the stacks of an own peak, take the fullest moment that it keeps.
	bool allows_nearest_peak;
};

/// The `profile_part`s to load for `selection`. With `every_metric`, enough for query_with_metric() too.
unsigned selection_parts(const struct selection *selection, bool every_metric);

/// Whose peak the metric `own_peak` means; see own_peak.h.
struct own_peak_scope {
	bool is_chosen; ///< The selection names one, or asks for the metric.
	enum own_peak_kind kind;
	uint32_t moment; ///< Where the stretch with the window's highest peak starts.
	/// The figures are what was live at `moment` itself, or with `is_run_peak` at the peak of the run.
	bool is_nearest, is_run_peak;
};

/// Read-only once made.
struct query {
	const struct analysis *analysis;
	const struct profile *profile;
	const struct stacks *stacks;
	const struct metric *metric;
	uint16_t resource;
	struct window window;
	ARRAY(uint32_t) sites; ///< The selected ones, in order.
	/// By site, of whatever resource: whether the selectors allow it. Row 0 is for memory without a site.
	bool *allowed_sites;
	struct own_peak_scope own_peak;
	bool *processes, *threads, *contexts; ///< By row: whether the selectors allow it.
	bool filtered; ///< A selector other than the resource may have left sites out.
	bool has_estimates; ///< Some selected site was sampled.
	bool has_coarse_sites;
};

/// `analysis` must outlive the result; `selection` need not. Fails, and names what there is, on a word that
/// matches nothing; a pattern may match nothing.
MUST_USE struct error *query_new(const struct analysis *analysis, const struct selection *selection,
				 struct query **out);
void query_free(struct query *query);
DEFINE_DROP(query)

/// The metric for the query's resource where none is named. `has_moment` stands for --at, --from or --to.
const struct metric *query_default_metric(const struct query *query, bool has_moment);

/// The same sites, asked another way. These cost nothing, borrow from `query`, and are not freed.
struct query query_with_metric(const struct query *query, const struct metric *metric);
struct query query_with_window(const struct query *query, struct window window);

static inline const struct resource *query_resource(const struct query *query)
{
	return &query->profile->resources.items[query->resource];
}

/// Whether the profile is another tool's, and lacks any of these `missing_figures`.
static inline bool query_lacks(const struct query *query, unsigned figures)
{
	return query_resource(query)->missing & figures;
}

/// False for a resource of which each counts 1, such as descriptors.
static inline bool query_is_sized(const struct query *query)
{
	return query->profile->resources.items[query->resource].sized;
}

/// Whether the profile can answer `metric`.
bool query_supports(const struct query *query, const struct metric *metric);
/// Whether the figures are for the moments that the window's ends were rounded to, and not for the peak.
bool query_uses_cells(const struct query *query);
/// Whether some selected site is not exact at an end of the window.
bool query_is_rough(const struct query *query);

/// Whether any figure of the query may be an estimate.
static inline bool query_has_uncertainty(const struct query *query)
{
	return query->has_estimates || (query->has_coarse_sites && query_is_rough(query));
}

/// Adds to `sum` the uncertainty of the `amount` that was measured for the site in `row`.
void query_add_uncertainty(const struct query *query, uint32_t row, struct amount amount, struct value *sum);

/// Adds a site's value to `sum`.
static inline void query_add(const struct query *query, uint32_t site, struct value *sum)
{
	struct amount amount = query->metric->measure(query, site);
	amount_add(&sum->amount, amount);
	if (query->has_estimates || (query->has_coarse_sites && query->window.rough))
		query_add_uncertainty(query, site, amount, sum);
}

struct value query_total(const struct query *query);

/// The count or the bytes of an amount, whichever the metric ranks by.
static inline uint64_t query_weight(const struct query *query, struct amount amount)
{
	return query->metric->traits & METRIC_COUNTS ? amount.count : amount.bytes;
}

static inline uint64_t query_site_weight(const struct query *query, uint32_t site)
{
	return query_weight(query, query->metric->measure(query, site));
}

/// The same choice from a value, with its error.
struct reading query_reading(const struct query *query, const struct value *value);
/// The bytes for a metric of counts, and the reverse. False if that tells nothing more.
bool query_other_reading(const struct query *query, const struct value *value, struct reading *out);
