/// Parses limits such as `peak=10M`, and checks a profile against them.
#include "query/budget.h"

#include "base/memory.h"
#include "base/wildcard.h"
#include "query/budget_gaps.h"
#include "query/budget_types.h"
#include "query/resident.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum {
	MAX_ALLOWANCE_BYTES = 4096
};

static char *trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	for (char *end = strchr(text, '\0'); end > text && isspace((unsigned char)end[-1]);)
		*--end = '\0';
	return text;
}

static void budget_release(struct budget *budget)
{
	free(budget->name);
	free(budget->resource);
	free(budget->function);
	free(budget->type);
}

void drop_budget_list(struct budget_list *list)
{
	ARRAY_EACH(budget, list)
		budget_release(budget);
	array_free(list);
}

static struct error *parse_subject(char *text, struct budget *budget)
{
	static const char blocks[] = "_blocks";
	char *function = text, *metric = strsep(&function, "@"), *colon = strrchr(metric, ':');
	if (colon) {
		*colon = '\0';
		budget->resource = string_copy(trim(metric));
		metric = colon + 1;
	}
	if (function && !*(budget->function = string_copy(trim(function))))
		return error_new("the name of a function or type must follow the @");

	metric = trim(metric);
	budget->is_footprint = strcasecmp(metric, "footprint") == 0;
	if (strcasecmp(metric, "rss") == 0 || budget->is_footprint) {
		budget->is_rss = true;
		budget->metric = &metric_resident;
		budget->name = string_copy(budget->is_footprint ? "footprint" : "rss");
		return colon || function
			       ? error_new("'%s' is for the whole run; under a function, use 'resident'",
					   budget->name)
			       : NULL;
	}
	char *suffix = strcasestr(metric, blocks);
	budget->counts_blocks = suffix && !suffix[strlen(blocks)];
	if (budget->counts_blocks)
		*suffix = '\0';
	budget->is_retained = strcasecmp(metric, "retained") == 0 && !budget->counts_blocks;
	if (budget->is_retained || strcasecmp(metric, "type") == 0) {
		if (colon || !function)
			return error_new(
				"write a budget on a type as type@Session=10M, type_blocks@Session=1000 or "
				"retained@Session=1G");
		budget->metric = &metric_live;
		budget->type = TAKE(budget->function);
		budget->name = string_format("%s%s@%s", budget->is_retained ? "retained" : "type",
					     budget->counts_blocks ? blocks : "", budget->type);
		return NULL;
	}
	TRY(metric_named(metric, &budget->metric));
	budget->name = string_format("%s%s%s%s%s%s", colon ? budget->resource : "", colon ? ":" : "",
				     budget->metric->name, budget->counts_blocks ? blocks : "",
				     function ? "@" : "", function ? budget->function : "");
	return NULL;
}

static struct error *parse_limit(char *text, struct budget *budget)
{
	budget->is_relative = *text == '+';
	text = trim(text + budget->is_relative);
	if (!strchr(text, '%')) {
		bool is_count = budget->counts_blocks || budget->metric->traits & METRIC_COUNTS;
		return (is_count ? parse_count : parse_size)(text, &budget->limit);
	}
	char *end = NULL;
	budget->share = strtod(text, &end) / 100;
	if (!budget->is_relative || end == text || strcmp(trim(end), "%") != 0 ||
	    !(budget->share >= 0 && budget->share <= 1e6))
		return error_new("write growth over the baseline as +10%%");
	return NULL;
}

struct error *budget_parse(const char *text, struct budget_list *list)
{
	if (strlen(text) > MAX_ALLOWANCE_BYTES)
		return error_new("a budget may have at most %d bytes", MAX_ALLOWANCE_BYTES);
	SCOPED(memory) char *copy = string_copy(text);
	char *equals =
		strrchr(copy, '='); // Splits at the last `=`, since a function may be called `operator=`.
	if (!equals)
		return error_new("'%s' is not a budget; write one as peak=512M or calls@parse=+10%%", text);
	*equals = '\0';

	struct budget budget = { 0 };
	struct error *err = parse_subject(copy, &budget);
	err = err ? err : parse_limit(trim(equals + 1), &budget);
	if (err)
		budget_release(&budget);
	else
		array_add(list, budget);
	return error_wrap(err, "the budget '%s'", text);
}

/// The length of a function's name without the parameters after it, which profiles do not keep.
static size_t length_without_parameters(const char *name)
{
	const char *at = strrchr(name, ')');
	if (!at || (at[1] && strcmp(at + 1, " const") != 0))
		return strlen(name);
	for (size_t depth = 1; depth && at > name;) {
		at--;
		depth += *at == ')';
		depth -= *at == '(';
	}
	size_t length = (size_t)(at - name), word_bytes = strlen("operator");
	bool is_operator = length >= word_bytes && strncmp(at - word_bytes, "operator", word_bytes) == 0;
	return length && !is_operator ? length : strlen(name);
}

/// Outer namespaces and template arguments may be left out.
static uint8_t *mark_functions(const struct stacks *stacks, const char *name)
{
	SCOPED(memory) char *bare = string_copy_n(name, length_without_parameters(name));
	static const char *const forms[][2] = { { "", "" }, { "*::", "" }, { "", "<*>" }, { "*::", "<*>" } };
	uint8_t *marks = NEW_ARRAY(uint8_t, stacks->labels.count);
	for (size_t form = 0; form < LENGTH(forms); form++) {
		SCOPED(memory)
		char *pattern = string_format("%s%s%s", forms[form][0], trim(bare), forms[form][1]);
		for (uint32_t row = 1; row < stacks->labels.count; row++) {
			const struct label *label = stacks_label(stacks, row);
			marks[row] |= label->function == row && (wildcard_matches(pattern, label->name) ||
								 strcmp(name, label->name) == 0);
		}
	}
	return marks;
}

/// False if the profile has no such function at all.
static bool keep_sites_under(struct query *query, const char *name, uint64_t *unplaced)
{
	const struct profile *profile = query->profile;
	SCOPED(memory) uint8_t *functions = mark_functions(query->stacks, name);
	SCOPED(memory) uint8_t *under = stacks_mark_nodes(query->stacks, functions, 0);
	bool is_named = memchr(under, 1, profile->nodes.count) != NULL;
	*unplaced = budget_unplaced(query, under, is_named && !strchr(name, '*'));
	size_t kept = 0;
	ARRAY_EACH(site, &query->sites)
		if (under[profile->sites.items[*site].node])
			query->sites.items[kept++] = *site;
	query->sites.count = kept;
	query->filtered = true;
	return is_named;
}

static struct error *measure(struct budget_result *result, enum side side, const struct analysis *analysis,
			     struct selection selection, struct budget_measurement *out)
{
	const struct budget *budget = result->budget;
	selection.metric = budget->type ? NULL : budget->metric->name;
	selection.resource = budget->resource ? budget->resource : selection.resource;
	TRY(query_new(analysis, &selection, &result->queries[side]));
	struct query *query = result->queries[side];
	*out = (struct budget_measurement){ budget, query };
	if (budget->type) {
		holder_tree_free(TAKE(result->holders));
		TRY(budget_measure_type(budget, query, &out->figure, &result->holders));
		out->holders = side == SIDE_NEW ? result->holders : NULL;
		return NULL;
	}
	if (budget->counts_blocks)
		query->metric = &result->metric;
	if (budget->function)
		result->function_is_absent = !keep_sites_under(query, budget->function, &out->unplaced);
	struct value total = query_total(query);
	out->figure = query_reading(query, &total);
	out->figure.estimated |= query->resource == RESOURCE_HEAP && query->profile->run.sample_bytes;
	if (budget->is_rss && (query->filtered || query->window.given))
		return error_new("'%s' is for the whole run; with selectors, use 'resident'", budget->name);
	if (budget->is_rss)
		out->figure = (struct reading){ query->profile->rss_summary.peak_bytes, .is_bytes = true };
	if (budget->is_footprint && !query->profile->footprint.bytes)
		return error_new("this profile has no measurement of the footprint");
	if (budget->is_footprint)
		out->figure.number = query->profile->footprint.bytes;
	return NULL;
}

static uint64_t limit_above(const struct budget *budget, uint64_t baseline)
{
	uint64_t limit, share = (uint64_t)fmin((double)baseline * budget->share, 0x1p62);
	return __builtin_add_overflow(baseline + share, budget->limit, &limit) ? UINT64_MAX : limit;
}

static const char *resource_name(const struct query *query)
{
	return profile_text(query->profile, query->profile->resources.items[query->resource].name);
}

/// A gap in the baseline lowers the limit, so it casts doubt only on a failure.
static struct budget_gap find_baseline_gap(const struct budget_result *result, struct budget_measurement *old,
					   const struct text_list *allowed)
{
	static const char kind[] = "baseline";
	if (!result->budget->is_relative || budget_gap_is_allowed(kind, allowed))
		return (struct budget_gap){ 0 };
	if (!result->budget->is_rss && old->query->resource == RESOURCE_HEAP &&
	    !old->query->profile->run.sample_bytes != !result->queries[SIDE_NEW]->profile->run.sample_bytes)
		return (struct budget_gap){
			kind, string_copy("Of the profile and its baseline, only one is sampled.")
		};
	if (!result->is_over)
		return (struct budget_gap){ 0 };
	old->room = result->figure.number - result->limit.number - 1;
	struct budget_gap gap = budget_gap_find(old, allowed);
	SCOPED(memory) char *reason = gap.reason;
	return gap.kind
		       ? (struct budget_gap){ kind, string_format("The baseline may be too low. %s", reason) }
		       : gap;
}

/// The sites' own peaks need not have come at one time, so their sum is a bound.
static uint64_t own_peak_bound(const struct query *query)
{
	uint64_t bytes = 0;
	ARRAY_EACH(site, &query->sites)
		bytes += query->profile->sites.items[*site].own_peak_bytes;
	return bytes;
}

struct error *budget_result_new(const struct budget *budget, const struct analysis *analysis,
				const struct analysis *baseline, const struct selection *selection,
				const struct text_list *allowed, struct budget_result **out)
{
	SCOPED(budget_result) struct budget_result *result = NEW(struct budget_result);
	result->budget = budget;
	result->metric = *budget->metric;
	result->metric.traits |= METRIC_COUNTS;
	struct budget_measurement old = { 0 }, new = { 0 };
	if (budget->is_relative)
		TRY(error_wrap(measure(result, SIDE_OLD, baseline, *selection, &old), "in the baseline"));
	TRY(measure(result, SIDE_NEW, analysis, *selection, &new));
	if (old.query && !budget->is_rss && strcmp(resource_name(old.query), resource_name(new.query)) != 0)
		return error_new("the profile counts the resource '%s', but the baseline '%s'; record both "
				 "in the same way",
				 resource_name(new.query), resource_name(old.query));

	result->baseline = old.figure;
	result->figure = new.figure;
	result->limit =
		(struct reading){ limit_above(budget, old.figure.number), .is_bytes = new.figure.is_bytes };
	result->is_over = new.figure.number > result->limit.number;
	result->gap = find_baseline_gap(result, &old, allowed);
	if (!result->gap.kind && !result->is_over) {
		new.room = result->limit.number - new.figure.number;
		result->gap = budget_gap_find(&new, allowed);
	}
	result->is_over &= !result->gap.kind;
	if (budget->function && budget->metric == &metric_peak &&
	    new.figure.is_bytes &&own_peak_bound(new.query) > new.figure.number)
		result->own_peak_bytes = own_peak_bound(new.query);
	if (result->is_over && !budget->type)
		result->diff = diff_new(result->queries[SIDE_OLD], result->queries[SIDE_NEW], true);
	*out = TAKE(result);
	return NULL;
}

void budget_result_free(struct budget_result *result)
{
	if (!result)
		return;
	free(result->gap.reason);
	diff_free(result->diff);
	holder_tree_free(result->holders);
	query_free(result->queries[SIDE_OLD]);
	query_free(result->queries[SIDE_NEW]);
	free(result);
}

size_t budget_results_count_over(const struct budget_results *results)
{
	size_t count = 0;
	ARRAY_EACH(result, results)
		count += (*result)->is_over;
	return count;
}

size_t budget_results_count_unchecked(const struct budget_results *results)
{
	size_t count = 0;
	ARRAY_EACH(result, results)
		count += (*result)->gap.kind != NULL;
	return count;
}

void drop_budget_results(struct budget_results *results)
{
	ARRAY_EACH(result, results)
		budget_result_free(*result);
	array_free(results);
}

struct error *budget_check_profile(const struct profile *profile)
{
	if (profile->damage)
		return error_new("the file is not whole");
	if (!profile->run.complete)
		return error_new("the recording is incomplete");
	return NULL;
}
