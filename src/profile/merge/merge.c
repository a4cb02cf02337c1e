/// Merges profiles in two passes. The first finds when each input ran, and the second adds its tables to the
/// output on a common time axis.
#include "profile/merge/merge.h"

#include "base/memory.h"
#include "base/units.h"
#include "profile/merge/rank_check.h"
#include "profile/merge/rows.h"
#include "profile/store.h"

#include <string.h>
#include <sys/stat.h>

enum {
	SLOT_COUNT = 64,
	SAMPLE_COUNT = 512,
	MIN_SITE_QUOTA = 16,
	MAX_NOTES = 200
};

/// When the inputs ran, by their own clocks.
struct span {
	uint64_t first_start_ns, last_start_ns, end_ns;
};

static struct error *load(const char *path, unsigned parts, struct profile **out)
{
	SCOPED(profile) struct profile *profile = NULL;
	TRY(profile_load(path, parts, &profile));
	if (profile->damage)
		return error_new("%s is not whole: %s", path, profile->damage);
	if (profile->run.time_unit != TIME_NS)
		return error_new(
			"%s counts time in calls or bytes, so it shares no clock with other profiles", path);
	*out = TAKE(profile);
	return NULL;
}

static struct error *read_span(char *const *paths, size_t count, struct span *span,
			       struct rank_check *rank_check, struct map *seed_counts)
{
	*span = (struct span){ UINT64_MAX };
	SCOPED(map) struct map seen = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct stat file = { 0 };
		uint64_t key = stat(paths[i], &file) == 0 ? hash_mix(file.st_dev) + file.st_ino : ~i;
		if (map_get(&seen, key))
			return error_new("%s is given twice, and would count twice", paths[i]);
		map_put(&seen, key, 1);
		SCOPED(profile) struct profile *profile = NULL;
		TRY(load(paths[i], PART_CORE, &profile));
		span->first_start_ns = LESSER(span->first_start_ns, profile->run.started_unix_ns);
		span->last_start_ns = GREATER(span->last_start_ns,
					      profile->run.started_unix_ns + profile->run.start_spread_ns);
		span->end_ns = GREATER(span->end_ns, profile->run.started_unix_ns + profile->run.end_time);
		rank_check_add(rank_check, profile, paths, i);
		uint64_t seed = profile->run.sample_seed;
		if (seed)
			map_put(seed_counts, seed, map_get(seed_counts, seed) + 1);
	}
	return NULL;
}

static void lay_out_time(struct profile *job, struct span span)
{
	uint64_t length = GREATER(span.end_ns - span.first_start_ns, (uint64_t)SAMPLE_COUNT);
	job->run = (struct run){ .started_unix_ns = span.first_start_ns,
				 .duration_ns = length,
				 .end_time = length,
				 .start_spread_ns = span.last_start_ns - span.first_start_ns };
	for (uint64_t i = 0; i < SLOT_COUNT; i++)
		array_add(&job->moments, { length / SLOT_COUNT * i, i ? MOMENT_TICK : MOMENT_START });
	array_add(&job->moments, { length, MOMENT_END });
	for (uint64_t i = 0; i < SAMPLE_COUNT; i++)
		array_add(&job->samples, { length / SAMPLE_COUNT * i });
}

static void merge_time(struct merge_input *input)
{
	const struct profile *from = input->profile;
	struct profile *job = input->job->profile;
	uint32_t *slots = input_new_rows(input, "moments");
	for (size_t i = 0; i < from->moments.count; i++)
		slots[i] = (uint32_t)LESSER((from->moments.items[i].time + input->offset_ns) /
						    (job->run.end_time / SLOT_COUNT),
					    SLOT_COUNT - 1);

	// Each of the job's samples gets the highest of the input's that overlap it.
	uint64_t width = job->run.end_time / SAMPLE_COUNT;
	const struct sample *next = from->samples.items, *end = next + from->samples.count;
	struct sample last = { 0 };
	ARRAY_EACH(sum, &job->samples) {
		struct sample most = last;
		if (sum->time > from->run.end_time + input->offset_ns)
			most = (struct sample){ 0 };
		for (; next < end && (next->time + input->offset_ns < sum->time + width ||
				      sum == &job->samples.items[SAMPLE_COUNT - 1]);
		     next++) {
			most.heap_bytes = GREATER(most.heap_bytes, next->heap_bytes);
			sample_join_readings(&most, next);
			struct sample readings = next->rss_bytes ? *next : last;
			last = readings;
			last.heap_bytes = next->heap_bytes;
			last.calls = next->calls;
			last.allocated_bytes = next->allocated_bytes;
		}
		most.calls = last.calls;
		most.allocated_bytes = last.allocated_bytes;
		combine_row(table_named("samples"), sum, &most, false);
	}
}

static void merge_resources(struct merge_input *input)
{
	struct profile *job = input->job->profile;
	uint32_t *new_rows = input_new_rows(input, "resources");
	ARRAY_EACH(resource, &input->profile->resources) {
		translate_row(input, table_named("resources"), resource);
		uint32_t row = 0;
		while (row < job->resources.count && job->resources.items[row].name != resource->name)
			row++;
		bool is_first = row == job->resources.count;
		if (is_first)
			array_add(&job->resources, { 0 });
		struct resource *sum = &job->resources.items[ *new_rows++ = row];
		sum->peak_time =
			resource->peak_bytes > sum->peak_bytes / 2 ? resource->peak_time : sum->peak_time;
		combine_row(table_named("resources"), sum, resource, is_first);
	}
}

static void merge_rss(struct merge_input *input)
{
	struct profile *job = input->job->profile;
	const struct rss_summary *part = &input->profile->rss_summary;
	struct rss_summary *sum = &job->rss_summary;
	sum->peak_time =
		part->peak_bytes > sum->peak_bytes / 2 ? part->peak_time + input->offset_ns : sum->peak_time;
	combine_row(table_named("residence"), sum, part, input->is_first);
	// A sum that lacks an older profile's part would be too low.
	bool has_footprint = input->profile->footprint.bytes && (input->is_first || job->footprint.bytes);
	combine_row(table_named("job_footprint"), &job->footprint, &input->profile->footprint,
		    input->is_first);
	job->footprint.time = sum->peak_time;
	job->footprint = has_footprint ? job->footprint : (struct footprint){ 0 };
	uint32_t *new_rows = input_new_rows(input, "ledgers");
	ROWS_EACH(ledger, &input->profile->ledgers) {
		translate_row(input, table_named("ledgers"), ledger);
		if (ledger->occasion != OCCASION_MOMENT)
			new_rows[ledger - input->profile->ledgers.items] =
				(uint32_t)array_add(&job->ledgers, *ledger);
	}
}

static void merge_notes(struct merge_input *input)
{
	struct profile *from = input->profile, *job = input->job->profile;
	bool is_first = !job->notes.count;
	ARRAY_EACH(note, &from->notes) {
		const char *kind = profile_text(from, note->kind);
		bool is_said_anew = strcmp(kind, "merged_job") == 0 || strcmp(kind, "missing_ranks") == 0;
		// Ranks list nearly the same libraries as stripped, so one such note will do.
		bool is_said = is_said_anew || (strcmp(kind, "names") == 0 && !is_first);
		if (!is_said && job->notes.count < MAX_NOTES)
			profile_note(job, kind, input_new_rows(input, "processes")[note->process], "%s",
				     profile_text(from, note->text));
	}
	bool has_marks = false;
	ARRAY_EACH(moment, &from->moments)
		has_marks |= moment->kind == MOMENT_MARK || moment->kind == MOMENT_SNAPSHOT;
	if (has_marks || from->reaches.count || from->usages.count || from->unreleased_resources.count ||
	    from->heap_graphs.count > 1 || from->deep_frames.count || from->page_dumps.count)
		profile_note(
			job, "not_merged", 0,
			"Marks, leak checks, holders, accesses, leftover resources, threads' stacks and page "
			"states are only in the profiles that were merged.");
}

/// Inputs with one seed may all err alike. The variance of a sum of N such is at most N times the sum of
/// theirs.
static void widen_errors(struct profile *input, const struct map *seed_counts)
{
	uint64_t count = input->run.sample_seed ? map_get(seed_counts, input->run.sample_seed) : 1;
	ROWS_EACH(site, &input->sites)
		site->spread_bytes = (uint32_t)LESSER(site->spread_bytes * count, (uint64_t)UINT32_MAX);
}

static struct error *merge_one(struct merge_output *job, const char *path, bool is_first,
			       const struct map *seed_counts)
{
	SCOPED(merge_input)
	struct merge_input input = { job, .is_first = is_first,
				     .new_rows = NEW_ARRAY(uint32_t *, profile_table_count) };
	TRY(load(path, PART_ALL, &input.profile));
	input.offset_ns = input.profile->run.started_unix_ns - job->profile->run.started_unix_ns;
	widen_errors(input.profile, seed_counts);
	merge_time(&input);
	translate_row(&input, table_named("run"), &input.profile->run);
	combine_row(table_named("run"), &job->profile->run, &input.profile->run, is_first);
	merge_resources(&input);
	copy_table(&input, "processes");
	copy_table(&input, "threads");
	copy_distinct(&input, "contexts");
	copy_distinct(&input, "modules");
	copy_distinct(&input, "places");
	copy_distinct(&input, "frames");
	merge_rss(&input);
	merge_sites(&input);
	merge_notes(&input);
	return NULL;
}

struct error *profile_merge(char *const *paths, size_t count, struct profile **out)
{
	if (count > MERGE_MAX_INPUTS)
		return error_new("at most %d profiles can be merged at once; merge them in groups, and then "
				 "the groups",
				 MERGE_MAX_INPUTS);
	struct span span;
	SCOPED(rank_check) struct rank_check rank_check = { 0 };
	SCOPED(map) struct map seed_counts = { 0 };
	TRY(read_span(paths, count, &span, &rank_check, &seed_counts));
	SCOPED(profile) struct profile *profile = profile_new();
	SCOPED(memory) struct map *interned = NEW_ARRAY(struct map, profile_table_count);
	struct merge_output job = { profile, interned,
				    GREATER(MERGE_MAX_SITES / count, (size_t)MIN_SITE_QUOTA) };
	lay_out_time(profile, span);
	struct error *err = NULL;
	for (size_t i = 0; i < count && !err; i++)
		err = merge_one(&job, paths[i], i == 0, &seed_counts);
	for (size_t i = 0; i < profile_table_count; i++)
		map_free(&interned[i]);
	TRY(err);
	rank_check_add_notes(&rank_check, profile);
	profile_note(
		profile, "merged_job", 0,
		"This joins %zu profiles. Peaks are the sums of theirs, each at its own time and with what "
		"they share, so the job may never have held as much. By their nodes' clocks they started "
		"within %s, which is the most that those can disagree if they started together.",
		count, format_duration(profile->run.start_spread_ns).text);
	*out = TAKE(profile);
	return NULL;
}
