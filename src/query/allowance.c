#include "query/allowance.h"

#include "base/memory.h"
#include "base/wildcard.h"
#include "query/leaks.h"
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

static void allowance_release(struct allowance *allowance)
{
	free(allowance->name);
	free(allowance->resource);
	free(allowance->function);
}

void drop_allowances(struct allowances *allowances)
{
	ARRAY_EACH(allowance, allowances)
		allowance_release(allowance);
	array_free(allowances);
}

static struct error *parse_subject(char *text, struct allowance *allowance)
{
	static const char blocks[] = "_blocks";
	char *function = text, *metric = strsep(&function, "@"), *colon = strrchr(metric, ':');
	if (colon) {
		*colon = '\0';
		allowance->resource = string_copy(trim(metric));
		metric = colon + 1;
	}
	if (function && !*(allowance->function = string_copy(trim(function))))
		return error_new("a function's name must follow the @");

	metric = trim(metric);
	if (strcasecmp(metric, "rss") == 0) {
		allowance->is_rss = true;
		allowance->metric = &metric_resident;
		allowance->name = string_copy("rss");
		return colon || function
			       ? error_new("'rss' is for the whole run; under a function, use 'resident'")
			       : NULL;
	}
	char *suffix = strcasestr(metric, blocks);
	allowance->counts_blocks = suffix && !suffix[strlen(blocks)];
	if (allowance->counts_blocks)
		*suffix = '\0';
	TRY(metric_named(metric, &allowance->metric));
	allowance->name = string_format("%s%s%s%s%s%s", colon ? allowance->resource : "", colon ? ":" : "",
					allowance->metric->name, allowance->counts_blocks ? blocks : "",
					function ? "@" : "", function ? allowance->function : "");
	return NULL;
}

static struct error *parse_limit(char *text, struct allowance *allowance)
{
	allowance->is_relative = *text == '+';
	text = trim(text + allowance->is_relative);
	if (!strchr(text, '%')) {
		bool is_count = allowance->counts_blocks || allowance->metric->traits & METRIC_COUNTS;
		return (is_count ? parse_count : parse_size)(text, &allowance->limit);
	}
	char *end = NULL;
	allowance->share = strtod(text, &end) / 100;
	if (!allowance->is_relative || end == text || strcmp(trim(end), "%") != 0 ||
	    !(allowance->share >= 0 && allowance->share <= 1e6))
		return error_new("write growth over the baseline as +10%%");
	return NULL;
}

struct error *allowance_parse(const char *text, struct allowances *allowances)
{
	if (strlen(text) > MAX_ALLOWANCE_BYTES)
		return error_new("a budget may have at most %d bytes", MAX_ALLOWANCE_BYTES);
	SCOPED(memory) char *copy = string_copy(text);
	char *equals = strrchr(copy, '='); // The last, because of `operator=`.
	if (!equals)
		return error_new("'%s' is not a budget; write one as peak=512M or calls@parse=+10%%", text);
	*equals = '\0';

	struct allowance allowance = { 0 };
	struct error *err = parse_subject(copy, &allowance);
	err = err ? err : parse_limit(trim(equals + 1), &allowance);
	if (err)
		allowance_release(&allowance);
	else
		array_add(allowances, allowance);
	return error_wrap(err, "the budget '%s'", text);
}

/// Outer namespaces and template arguments may be left out.
static bool *mark_functions(const struct stacks *stacks, const char *name)
{
	static const char *const forms[][2] = { { "", "" }, { "*::", "" }, { "", "<*>" }, { "*::", "<*>" } };
	bool *marks = NEW_ARRAY(bool, stacks->labels.count);
	for (size_t form = 0; form < LENGTH(forms); form++) {
		SCOPED(memory) char *pattern = string_format("%s%s%s", forms[form][0], name, forms[form][1]);
		for (uint32_t row = 1; row < stacks->labels.count; row++) {
			const struct label *label = stacks_label(stacks, row);
			marks[row] |= label->function == row && wildcard_matches(pattern, label->name);
		}
	}
	return marks;
}

/// False if the profile has no such function at all.
static bool keep_sites_under(struct query *query, const char *name)
{
	const struct profile *profile = query->profile;
	SCOPED(memory) bool *functions = mark_functions(query->stacks, name);
	SCOPED(memory) bool *under = NEW_ARRAY(bool, profile->nodes.count);
	bool any = false;
	for (uint32_t node = 1; node < profile->nodes.count; node++) {
		struct label_span labels =
			stacks_frame_labels(query->stacks, profile->nodes.items[node].frame);
		under[node] = under[profile->nodes.items[node].parent];
		for (uint32_t i = 0; i < labels.count; i++)
			under[node] |= functions[stacks_label(query->stacks, labels.items[i])->function];
		any |= under[node];
	}
	size_t kept = 0;
	ARRAY_EACH(site, &query->sites)
		if (under[profile->sites.items[*site].node])
			query->sites.items[kept++] = *site;
	query->sites.count = kept;
	query->filtered = true;
	return any;
}

static struct error *measure(struct audit *audit, enum side side, const struct analysis *analysis,
			     struct selection selection, struct reading *out)
{
	const struct allowance *allowance = audit->allowance;
	selection.metric = allowance->metric->name;
	selection.resource = allowance->resource ? allowance->resource : selection.resource;
	TRY(query_new(analysis, &selection, &audit->queries[side]));
	struct query *query = audit->queries[side];
	if (allowance->function)
		audit->function_is_absent = !keep_sites_under(query, allowance->function);
	if (allowance->counts_blocks)
		query->metric = &audit->metric;
	struct value total = query_total(query);
	*out = query_reading(query, &total);
	if (allowance->is_rss && (query->filtered || query->window.given))
		return error_new("'rss' is for the whole run; with selectors, use 'resident'");
	if (allowance->is_rss)
		*out = (struct reading){ query->profile->residence.peak_bytes, .is_bytes = true };
	if (allowance->metric == &metric_lost) {
		SCOPED(leak_totals) struct leak_totals totals = leak_totals_of(query);
		audit->unscanned_bytes = totals.unscanned.bytes;
	}
	return NULL;
}

static uint64_t limit_above(const struct allowance *allowance, uint64_t baseline)
{
	uint64_t limit, share = (uint64_t)fmin((double)baseline * allowance->share, 0x1p62);
	return __builtin_add_overflow(baseline + share, allowance->limit, &limit) ? UINT64_MAX : limit;
}

struct error *audit_new(const struct allowance *allowance, const struct analysis *analysis,
			const struct analysis *baseline, const struct selection *selection,
			struct audit **out)
{
	SCOPED(audit) struct audit *audit = NEW(struct audit);
	audit->allowance = allowance;
	audit->metric = *allowance->metric;
	audit->metric.traits |= METRIC_COUNTS;
	if (allowance->is_relative)
		TRY(error_wrap(measure(audit, SIDE_OLD, baseline, *selection, &audit->baseline),
			       "in the baseline"));
	TRY(measure(audit, SIDE_NEW, analysis, *selection, &audit->figure));

	audit->limit = (struct reading){ limit_above(allowance, audit->baseline.number),
					 .is_bytes = audit->figure.is_bytes };
	audit->is_over = audit->figure.number > audit->limit.number;
	if (audit->is_over)
		audit->diff = diff_new(audit->queries[SIDE_OLD], audit->queries[SIDE_NEW], true);
	*out = TAKE(audit);
	return NULL;
}

void audit_free(struct audit *audit)
{
	if (!audit)
		return;
	diff_free(audit->diff);
	query_free(audit->queries[SIDE_OLD]);
	query_free(audit->queries[SIDE_NEW]);
	free(audit);
}

size_t audits_count_over(const struct audits *audits)
{
	size_t count = 0;
	ARRAY_EACH(audit, audits)
		count += (*audit)->is_over;
	return count;
}

void drop_audits(struct audits *audits)
{
	ARRAY_EACH(audit, audits)
		audit_free(*audit);
	array_free(audits);
}

struct error *audit_check_profile(const struct profile *profile)
{
	if (profile->damage)
		return error_new("the file is not whole");
	if (!profile->run.complete)
		return error_new("the recording is incomplete");
	bool any = false;
	ROWS_EACH(process, &profile->processes)
		any |= process->recorded;
	if (!any || (profile->sites.count <= 1 && profile->notes.count))
		return error_new("no allocation could be recorded");
	return NULL;
}
