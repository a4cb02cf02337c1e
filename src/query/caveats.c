/// Writes the warnings that qualify a query's figures.
#include "query/caveats.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "profile/mappings.h"
#include "query/own_peak.h"
#include "query/owners.h"
#include "query/resident.h"

#include <string.h>

#define MIN_OUTSIDE_HEAP_BYTES (16 * MIB)

static struct caveat *add(struct caveats *caveats, enum severity severity, const char *kind, char *text)
{
	struct caveat *caveat = array_extend(caveats, 1);
	caveat->severity = severity;
	caveat->kind = kind;
	caveat->text = text;
	return caveat;
}

static void add_damage(const struct query *query, struct caveats *caveats)
{
	const struct profile *profile = query->profile;
	if (profile->damage)
		add(caveats, CAVEAT_WARNING, "damaged",
		    string_format("The file is not whole (%s), so figures and names may be missing.",
				  profile->damage));
	else if (!profile->run.complete && query_resource(query)->perf_kind)
		add(caveats, CAVEAT_WARNING, "incomplete",
		    string_copy("Samples were lost, so the figures are too low."));
	else if (!profile->run.complete)
		add(caveats, CAVEAT_WARNING, "incomplete",
		    string_format(
			    "The recording is incomplete: it is a checkpoint after %s, or events were lost.",
			    format_duration(profile->run.duration_ns).text));
}

static void add_contradictions(const struct query *query, struct caveats *caveats)
{
	uint64_t count = query->profile->run.contradiction_count;
	if (count)
		add(caveats, CAVEAT_WARNING, "contradictions",
		    string_format("%s %s an address that was still live, so some frees were missed.",
				  format_count(count).text,
				  count == 1 ? "allocation returned" : "allocations returned"));
}

/// After merging, nothing is missing from the totals. Nor is it for a note that explains another tool's file.
enum severity caveat_severity_of(const char *kind)
{
	static const struct {
		const char *kind;
		enum severity severity;
	} exceptions[] = {
		{ "holders_sampled", CAVEAT_NOTE }, { "heap_damaged", CAVEAT_WARNING },
		{ "not_stopped", CAVEAT_WARNING },  { "core_cut_off", CAVEAT_WARNING },
		{ "inspected", CAVEAT_NOTE },       { "disturbed_call", CAVEAT_NOTE },
		{ "swapped", CAVEAT_NOTE },         { "format", CAVEAT_NOTE },
		{ "short_stacks", CAVEAT_NOTE },
	};
	for (size_t i = 0; i < LENGTH(exceptions); i++)
		if (strcmp(kind, exceptions[i].kind) == 0)
			return exceptions[i].severity;
	return starts_with(kind, "merged_") ? CAVEAT_NOTE : CAVEAT_NOT_SEEN;
}

const char *caveat_lead(enum severity severity)
{
	return severity == CAVEAT_WARNING    ? "Warning: "
	       : severity == CAVEAT_NOT_SEEN ? "Not seen: "
					     : "Note: ";
}

/// A note on a process that was measured and held under 1% of the peak, or on a limit that leaves all totals
/// exact.
static bool is_minor(const struct query *query, const struct note *note)
{
	const struct profile *profile = query->profile;
	const char *kind = profile_text(profile, note->kind);
	if (strcmp(kind, "short_stacks") == 0)
		return !query->stacks->shows_runtime_frames;
	uint64_t bytes = profile->processes.items[note->process].resident_peak_bytes;
	return strcmp(kind, "no_unwind_tables") == 0 || strcmp(kind, "merged_processes") == 0 ||
	       strcmp(kind, "holders_sampled") == 0 ||
	       (note->process > 1 && bytes && bytes < profile->rss_summary.peak_bytes / 100);
}

static void add_notes(const struct query *query, struct caveats *caveats)
{
	const struct profile *profile = query->profile;
	ARRAY_EACH(note, &profile->notes)
		if (note->text && (!note->process || query->processes[note->process]))
			array_add(caveats, { caveat_severity_of(profile_text(profile, note->kind)),
					     profile_text(profile, note->kind),
					     string_copy(profile_text(profile, note->text)), note->process,
					     is_minor(query, note) });
}

/// How many calls have a stack that includes a frame of this kind, of how many, and what those held at the
/// peak.
static uint64_t count_calls_through(const struct query *query, enum frame_kind kind, uint64_t *all,
				    uint64_t *peak_bytes)
{
	const struct profile *profile = query->profile;
	uint64_t found = 0;
	bool any = false;
	ROWS_EACH(frame, &profile->frames)
		any |= frame->kind == kind;
	if (!any)
		return found;

	SCOPED(memory) bool *through = NEW_ARRAY(bool, profile->nodes.count);
	for (size_t i = 1; i < profile->nodes.count; i++) {
		const struct node *node = &profile->nodes.items[i];
		through[i] = through[node->parent] || profile->frames.items[node->frame].kind == kind;
	}
	ARRAY_EACH(row, &query->sites) {
		const struct site *site = &profile->sites.items[*row];
		*all += site->allocated.count;
		found += through[site->node] ? site->allocated.count : 0;
		*peak_bytes += through[site->node] ? site->at_peak.bytes : 0;
	}
	return found;
}

static void add_stack_caveat(const struct query *query, struct caveats *caveats, enum frame_kind frame_kind,
			     const char *kind, const char *what)
{
	uint64_t all = 0, peak_bytes = 0, count = count_calls_through(query, frame_kind, &all, &peak_bytes);
	if (count)
		add(caveats, CAVEAT_NOTE, kind,
		    string_format("The stacks of %s of %s %s %s.", format_count(count).text,
				  format_count(all).text,
				  query_resource(query)->perf_kind ? "samples" : "calls", what))
			->is_minor =
			peak_bytes < query->profile->resources.items[query->resource].peak_bytes / 20;
}

static void add_stacks(const struct query *query, struct caveats *caveats)
{
	add_stack_caveat(query, caveats, FRAME_MERGED, "merged_stacks",
			 "were merged into their callers as [small stacks]; totals are unaffected");
	add_stack_caveat(query, caveats, FRAME_TRUNCATED, "truncated_stacks",
			 "could not be followed to their root, and start with [truncated]");
}

static void add_merged_processes(const struct query *query, struct caveats *caveats)
{
	uint64_t count = 0;
	ROWS_EACH(process, &query->profile->processes)
		count += process->merged_count;
	if (count)
		add(caveats, CAVEAT_NOTE, "merged_processes",
		    string_format("%s small processes are not listed one by one; totals are unaffected.",
				  format_count(count).text))
			->is_minor = true;
}

static void add_waiting(const struct query *query, struct caveats *caveats)
{
	const struct run *run = &query->profile->run;
	if (run->waited_ns >= 100 * NS_PER_MS && run->waited_ns >= run->duration_ns / 10)
		add(caveats, CAVEAT_NOTE, "waited",
		    string_format("The program's threads waited %s in all for the collector.",
				  format_duration(run->waited_ns).text));
}

static void add_r_lines(const struct query *query, struct caveats *caveats)
{
	bool has_lines = false, has_functions = false, has_sourced = false, has_sourced_lines = false;
	ROWS_EACH(place, &query->profile->places) {
		if (place->language != LANGUAGE_R)
			continue;
		has_functions = true;
		has_lines |= place->line != 0;
		const char *function = profile_text(query->profile, place->function);
		has_sourced |= strcmp(function, "source") == 0;
		has_sourced_lines |= place->line && strcmp(function, "eval") == 0;
	}
	if (has_functions && (!has_lines || (has_sourced && !has_sourced_lines)))
		add(caveats, CAVEAT_NOT_SEEN, "r_lines",
		    string_copy("R's line numbers, except in the FILE of `Rscript FILE` or source(FILE, "
				"keep.source = TRUE)."));
}

/// Without this warning, a reader would take the sites for all of the program's memory.
static void add_outside_heap(const struct query *query, struct caveats *caveats)
{
	SCOPED(ledger_sum) struct ledger_sum peak = { 0 };
	if (query->profile->run.inspected || !ledger_sum_at_peak(query, &peak) ||
	    peak.sum.mappings < GREATER(peak.total / 2, MIN_OUTSIDE_HEAP_BYTES))
		return;
	struct query at_peak = query_with_window(query, (struct window){ 0 });
	SCOPED(owners) struct owners *owners = owners_new(&at_peak);
	const struct owner *first = owners->rows.items;
	if (first && first->is_runtimes)
		add(caveats, CAVEAT_NOTE, "outside_heap",
		    string_format("%s of the peak is the %s. heaptally cannot see into it, so it cannot say "
				  "what fills it or how much is in use.",
				  format_size(first->resident.amount.bytes).text, first->name));
	else if (!profile_mapping_resource(query->profile))
		add(caveats, CAVEAT_NOTE, "outside_heap",
		    string_format(
			    "%s of the peak was mapped without malloc, and this profile does not say by "
			    "whom. --pages would.",
			    format_size(peak.sum.mappings).text));
}

/// The versions that kept no peaks of their own for processes also did not wait before a teardown.
static void add_late_ledger(const struct query *query, struct caveats *caveats)
{
	const struct profile *profile = query->profile;
	SCOPED(ledger_sum) struct ledger_sum peak = { 0 };
	if (profile->run.has_own_peaks || profile->run.inspected || !ledger_sum_at_peak(query, &peak))
		return;
	uint64_t much_bytes = GREATER(peak.total / 4, MIN_OUTSIDE_HEAP_BYTES);
	if (peak.sum.kept > much_bytes &&
	    profile->resources.items[RESOURCE_HEAP].peak_bytes > peak.sum.live + much_bytes)
		add(caveats, CAVEAT_WARNING, "ledger_time",
		    string_copy("An earlier version made this profile. It may have examined the peak late, "
				"so that data which was then in use shows as freed."));
}

static void (*const sources[])(const struct query *, struct caveats *) = {
	add_damage, add_contradictions,   add_notes,   add_r_lines,     add_outside_heap,
	add_stacks, add_merged_processes, add_waiting, add_late_ledger,
};

struct caveats *caveats_new(const struct query *query)
{
	struct caveats *caveats = NEW(struct caveats);
	for (size_t i = 0; i < LENGTH(sources); i++)
		sources[i](query, caveats);
	return caveats;
}

void caveats_free(struct caveats *caveats)
{
	if (!caveats)
		return;
	ARRAY_EACH(caveat, caveats)
		free(caveat->text);
	array_free(caveats);
	free(caveats);
}

static char *describe_when(const struct profile *profile, struct window_end when)
{
	const struct moment *moment = &profile->moments.items[when.moment];
	struct figure time = format_time(profile, moment->time),
		      asked = format_time(profile, when.asked_time);
	SCOPED(memory) char *name = moment_name(profile, when.moment);
	const char *article = moment->kind == MOMENT_START || moment->kind == MOMENT_END ? "the " : "";
	if (when.is_peak)
		return string_format("%s%s (rounded from the peak at %s)", article, name, asked.text);
	if (when.asked_time != moment->time &&
	    (moment->kind != MOMENT_TICK || strcmp(time.text, asked.text) != 0))
		return string_format("%s%s (rounded from %s)", article, name, asked.text);
	if (*article || moment->kind == MOMENT_TICK)
		return string_format("%s%s", article, name);
	return string_format("%s (%s)", name, time.text);
}

char *query_describe_window(const struct query *query)
{
	const struct window *window = &query->window;
	unsigned traits = query->metric->traits;
	if (query->metric == &metric_own_peak)
		return own_peak_describe(query);
	if (!window->given || !(traits & (METRIC_AT | METRIC_WINDOW)))
		return string_copy("");
	if (traits & METRIC_AT && window_is_peak(window))
		return string_format("at the peak (%s)",
				     format_time(query->profile, window->to.asked_time).text);

	SCOPED(memory) char *from = describe_when(query->profile, window->from);
	SCOPED(memory) char *to = describe_when(query->profile, window->to);
	if (!(traits & METRIC_AT))
		return string_format("from %s to %s", from, to);
	if (!window->from.moment && !window->from.asked_time)
		return string_format("at %s", to);
	return string_format("at %s, allocated after %s", to, from);
}
