/// Writes the web view as one HTML file with its answers embedded. Each answer is one line: its question as
/// in a URL, a space, and itself, deflated and in base 64. web/src/ask.ts looks them up by the parameters, so
/// these must be just the ones that the page gives.
#include "views/http/standalone.h"

#include "base/memory.h"
#include "query/leaks.h"
#include "query/own_peak.h"
#include "query/resident.h"
#include "query/rollup.h"
#include "views/http/answer.h"
#include "views/http/page.h"

#include <ctype.h>
#include <libdeflate.h>
#include <string.h>

/// Fewer answers are embedded once they have reached this size. The labels and the script come on top.
#define ANSWER_BUDGET (6 * MIB)
#define SOURCE_BUDGET (2 * MIB)

enum {
	SPACED_MOMENTS = 12,
	MAX_MARKS = 200, ///< If there are more, an evenly spaced selection is embedded.
	EARLY_SNAPSHOTS =
		8, ///< The page maps, leaks and holders of these come before the budget is looked at.
	COMPRESSION_LEVEL = 6,
};

/// A metric of a resource, at a moment or in a window.
struct view_state {
	const char *resource, *metric, *at, *from, *to;
	const char *against; ///< The moment to compare with.
};

struct packer {
	const struct viewed_profile *viewed;
	struct label_table label_table;
	struct libdeflate_compressor *compressor;
	FILE *out;
	size_t written_bytes;
	ARRAY(struct view_state) view_states; ///< The most wanted first.
	struct string_pool addresses;
};

static void drop_packer(struct packer *packer)
{
	drop_label_table(&packer->label_table);
	libdeflate_free_compressor(packer->compressor);
	array_free(&packer->view_states);
	string_pool_free(&packer->addresses);
}

static void write_packed(struct packer *packer, const char *text)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t room = libdeflate_zlib_compress_bound(packer->compressor, strlen(text));
	SCOPED(memory) uint8_t *bytes = NEW_ARRAY(uint8_t, room + 1);
	size_t size = libdeflate_zlib_compress(packer->compressor, text, strlen(text), bytes, room);
	bytes[size] = 0;
	for (size_t bit = 0; bit < 8 * size; bit += 6, packer->written_bytes++)
		fputc_unlocked(digits[(bytes[bit / 8] << 8 | bytes[bit / 8 + 1]) >> (10 - bit % 8) & 63],
			       packer->out);
}

/// Escapes all but letters and digits, so that no name can end the element.
static void write_escaped(struct packer *packer, const char *text)
{
	for (const char *at = text; *at; at++)
		packer->written_bytes += (size_t)fprintf(
			packer->out, isalnum((unsigned char)*at) ? "%c" : "%%%02X", (unsigned char)*at);
}

/// The filters are the same for all questions, so they are left out of the line.
static void embed(struct packer *packer, const char *topic, const struct parameter *parameters)
{
	SCOPED(question) struct question question = { topic };
	for (const struct parameter *parameter = parameters; parameter->name; parameter++)
		question_add(&question, parameter->name, parameter->value);
	packer->written_bytes += (size_t)fprintf(packer->out, "%s?", topic);
	ARRAY_EACH(parameter, &question.parameters) {
		packer->written_bytes += (size_t)fprintf(packer->out, "&%s=", parameter->name);
		write_escaped(packer, parameter->value);
	}
	// As in the page, RAM is divided by process and by nothing finer.
	bool of_processes = strcmp(topic, "ledgers") == 0 || strcmp(topic, "heaps") == 0;
	question_add_filters(&question, packer->viewed->selection, of_processes);
	SCOPED(memory) char *text = answer_text(&question, &packer->label_table, true);
	fputc(' ', packer->out);
	write_packed(packer, text);
	fputc('\n', packer->out);
}

#define EMBED(packer, topic, ...) embed(packer, topic, (const struct parameter[]){ __VA_ARGS__, { 0 } })

/// With up to two more parameters.
static void embed_for(struct packer *packer, const struct view_state *view_state, const char *topic,
		      struct parameter first, struct parameter second)
{
	EMBED(packer, topic, { "resource", view_state->resource }, { "metric", view_state->metric },
	      { "at", view_state->at }, { "from", view_state->from }, { "to", view_state->to }, first,
	      second);
}

static void embed_view_state(struct packer *packer, const struct view_state *view_state)
{
	static const char *const topics[] = { "totals",    "ranking", "sites", "tree",
					      "functions", "graph",   "lines", "members" };
	const struct parameter none = { 0 }, swap = { "swap", "1" };
	for (size_t i = 0; i < LENGTH(topics); i++)
		embed_for(packer, view_state, topics[i], none, none);
	embed_for(packer, view_state, "tree", (struct parameter){ "up", "1" }, none);

	const struct parameter sides[] = {
		{ "against", view_state->against },
		{ "baseline", packer->viewed->baseline && !view_state->at ? "1" : NULL },
	};
	for (size_t i = 0; i < LENGTH(sides); i++) {
		if (!sides[i].value)
			continue;
		embed_for(packer, view_state, "changes", sides[i], none);
		embed_for(packer, view_state, "tree", sides[i], none);
		embed_for(packer, view_state, "tree", sides[i], swap);
	}
}

/// What does not depend on the metric or the moment.
static void embed_resource(struct packer *packer, const char *resource)
{
	static const char *const stackings[] = { "site", "process", "thread", "context" };
	for (size_t i = 0; i < LENGTH(stackings); i++)
		EMBED(packer, "timeline", { "resource", resource }, { "stack", stackings[i] });
	EMBED(packer, "shapes", { "resource", resource });
	EMBED(packer, "growth", { "resource", resource });
	EMBED(packer, "leaks", { "resource", resource }, { "metric", "lost" });
	EMBED(packer, "leftovers", { "resource", resource });
	EMBED(packer, "findings", { "resource", resource });
	for (size_t i = 0; report_section_name(i); i++)
		EMBED(packer, "report", { "resource", resource }, { "section", report_section_name(i) });
}

static void embed_sources(struct packer *packer)
{
	const struct stacks *stacks = packer->viewed->analysis->stacks;
	SCOPED(memory) uint32_t *file_of = classes_by_file(stacks);
	size_t limit = packer->written_bytes + SOURCE_BUDGET;
	for (uint32_t label = 1; label < stacks->labels.count && packer->written_bytes < limit; label++) {
		if (file_of[label] != label || !packer->label_table.used[label])
			continue;
		SCOPED(memory) char *number = string_format("%u", label);
		EMBED(packer, "source", { "label", number });
	}
	SCOPED(map) struct map embedded = { 0 };
	ROWS_EACH(path, &stacks->profile->holder_paths) {
		if (!path->file || map_get(&embedded, path->file) || packer->written_bytes >= limit)
			continue;
		map_put(&embedded, path->file, 1);
		EMBED(packer, "source", { "declaring", profile_text(stacks->profile, path->file) });
	}
}

static const char *address_of(struct packer *packer, uint32_t moment)
{
	SCOPED(memory) char *address = moment_address(packer->viewed->analysis->profile, moment);
	return string_pool_text(&packer->addresses, string_pool_intern(&packer->addresses, address));
}

static void embed_pages(struct packer *packer, const char *moment)
{
	EMBED(packer, "heaps", { "at", moment });
	EMBED(packer, "ranking", { "metric", metric_pinned.name }, { "at", moment });
}

/// What was measured or scanned at the marks and snapshots, for those numbered from `first` to before
/// `limit`.
static void embed_snapshots(struct packer *packer, const struct query *asked, size_t first, size_t limit)
{
	const struct profile *profile = asked->profile;
	size_t number = 0;
	for (uint32_t i = 0; i < profile->moments.count && number < limit; i++) {
		if (!moment_is_named(&profile->moments.items[i]))
			continue;
		struct query then = query_with_window(asked, window_between(profile, 0, i));
		then.resource = RESOURCE_HEAP;
		bool is_measured = query_supports(&then, &metric_resident),
		     is_scanned = query_supports(&then, &metric_lost);
		if (!(is_measured || is_scanned) || number++ < first)
			continue;
		if (first && packer->written_bytes >= ANSWER_BUDGET)
			return;
		if (is_measured)
			embed_pages(packer, address_of(packer, i));
		if (is_scanned)
			EMBED(packer, "leaks", { "metric", metric_lost.name },
			      { "at", address_of(packer, i) });
	}
}

/// The holders of one moment, and how they differ from the baseline's and from those of two other moments,
/// which may be NULL.
static void embed_holders(struct packer *packer, const char *at, const char *first, const char *second)
{
	const struct view_state state = { .metric = metric_live.name, .at = at };
	const struct parameter none = { 0 };
	const struct parameter sides[] = {
		{ "against", first },
		{ "against", second == first ? NULL : second },
		{ "baseline", packer->viewed->baseline ? "1" : NULL },
	};
	embed_for(packer, &state, "holders", none, none);
	for (size_t i = 0; i < LENGTH(sides); i++)
		if (sides[i].value)
			embed_for(packer, &state, "holder_changes", sides[i], none);
}

/// With `is_early`, those of the first snapshots, the last one, the peak and the end; otherwise those of the
/// other snapshots, as far as there is room. Each is compared with the first snapshot and with the one
/// before.
static void embed_holder_moments(struct packer *packer, const struct profile *profile, bool is_early)
{
	SCOPED(array) struct row_list snapshots = { 0 };
	snapshots_with_holders(profile, &snapshots);
	const char *first = NULL, *before = NULL;
	for (size_t i = 0; i < snapshots.count; i++) {
		const char *at = address_of(packer, snapshots.items[i]);
		if ((i < EARLY_SNAPSHOTS || i == snapshots.count - 1) == is_early &&
		    (is_early || packer->written_bytes < ANSWER_BUDGET))
			embed_holders(packer, at, first, before);
		first = first ? first : at;
		before = at;
	}
	if (!is_early || (!profile->leak_check.wanted_holders && profile->heap_graphs.count < 2))
		return;
	if (!profile->run.inspected)
		embed_holders(packer, "peak", first, NULL);
	embed_holders(packer, "end", first, before || profile->run.inspected ? before : "peak");
}

/// The page gives no name for the first resource that it lists, which is the heap if there is one.
static const char *resource_name(const struct profile *profile, size_t resource)
{
	size_t first = RESOURCE_HEAP;
	while (first < resource && profile->resources.items[first].is_unlisted)
		first++;
	return resource == first ? NULL : profile_text(profile, profile->resources.items[resource].name);
}

static void plan_metrics(struct packer *packer, const struct query *asked, uint16_t resource)
{
	struct query query = query_with_window(asked, window_whole(asked->profile));
	query.resource = resource;
	const char *name = resource_name(query.profile, resource);
	for (size_t i = 0; i < metric_count; i++) {
		if (metrics[i] == &metric_live && !query_lacks(&query, MISSING_PEAK))
			array_add(&packer->view_states, { name, metrics[i]->name, "end", .against = "peak" });
		else if (query_supports(&query, metrics[i]))
			array_add(&packer->view_states, { name, metrics[i]->name });
	}
}

/// Each mark, compared with the one before it, and then evenly spaced ticks.
static void plan_moments(struct packer *packer, const struct query *asked)
{
	const struct profile *profile = asked->profile;
	const char *resource = resource_name(profile, asked->resource), *before = NULL;
	if (!analysis_has_history(asked->analysis))
		return;
	size_t mark_count = 0, passed_count = 0;
	ARRAY_EACH(moment, &profile->moments)
		mark_count += moment_is_named(moment);
	size_t stride = GREATER((mark_count + MAX_MARKS - 1) / MAX_MARKS, 1);
	for (uint32_t i = 0; i < profile->moments.count; i++) {
		if (!moment_is_named(&profile->moments.items[i]) || passed_count++ % stride)
			continue;
		array_add(&packer->view_states,
			  { resource, metric_live.name, address_of(packer, i), .against = before });
		before = address_of(packer, i);
	}
	uint64_t gap = profile->moments.items[profile->moments.count - 1].time / (SPACED_MOMENTS + 1) + 1;
	uint64_t next = gap;
	for (uint32_t i = 0; i < profile->moments.count; i++) {
		const struct moment *moment = &profile->moments.items[i];
		if (moment->kind != MOMENT_TICK || moment->time < next)
			continue;
		array_add(&packer->view_states, { resource, metric_live.name, address_of(packer, i) });
		next = (moment->time / gap + 1) * gap;
	}
}

static void plan(struct packer *packer, const struct query *asked)
{
	const struct selection *given = packer->viewed->selection;
	if (asked->window.given)
		array_add(&packer->view_states, { resource_name(asked->profile, asked->resource),
						  asked->metric->name, given->at, given->from, given->to });
	else if (asked->own_peak.is_chosen)
		array_add(&packer->view_states,
			  { resource_name(asked->profile, asked->resource), metric_own_peak.name });
	plan_metrics(packer, asked, asked->resource);
	for (size_t resource = 0; resource < asked->profile->resources.count; resource++)
		if (resource != asked->resource && !asked->profile->resources.items[resource].is_unlisted)
			plan_metrics(packer, asked, (uint16_t)resource);
	plan_moments(packer, asked);
}

void standalone_write(const struct viewed_profile *viewed, const struct query *asked, FILE *out,
		      standalone_progress *progress, void *context)
{
	const struct profile *profile = asked->profile;
	SCOPED(packer) struct packer packer = { viewed, label_table_open(viewed), .out = out };
	packer.compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	plan(&packer, asked);

	fprintf(out,
		"%s<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
		"script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
		"<style>%s</style>\n<body><script type=\"text/plain\" id=\"answers\">\n",
		web_head, web_style);
	EMBED(&packer, "run", { 0 });
	EMBED(&packer, "ledgers", { 0 });
	embed_pages(&packer, "peak");
	embed_pages(&packer, "end");
	embed_snapshots(&packer, asked, 0, EARLY_SNAPSHOTS);
	embed_holder_moments(&packer, profile, true);
	for (size_t resource = 0; resource < profile->resources.count; resource++)
		embed_resource(&packer, resource_name(profile, resource));
	size_t count = packer.view_states.count;
	for (size_t i = 0; i < count && (!i || packer.written_bytes < ANSWER_BUDGET) && !ferror(out); i++) {
		progress(i, count, context);
		embed_view_state(&packer, &packer.view_states.items[i]);
	}
	embed_snapshots(&packer, asked, EARLY_SNAPSHOTS, MAX_MARKS);
	embed_holder_moments(&packer, profile, false);
	if (viewed->sources)
		embed_sources(&packer);
	EMBED(&packer, "labels", { 0 });
	fprintf(out, "</script>\n<script>%s</script>\n", web_script);
}
