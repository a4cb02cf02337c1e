/// The file of Valgrind's DHAT, for its viewer dh_view.html.
#include "base/clock.h"
#include "base/memory.h"
#include "query/paths.h"
#include "views/export/exporter.h"
#include "views/export/text.h"
#include "views/json/writer.h"

enum {
	SHORT_LIFE_US = 1024
};

/// The sum of each site's lifetimes, in µs. A class stands for its middle, and blocks that were never
/// freed for the time from the middle of their birth slot to the end. The caller frees it.
static uint64_t *sum_lifetimes(const struct profile *profile)
{
	uint64_t *sums = NEW_ARRAY(uint64_t, profile->sites.count);
	ARRAY_EACH(bin, &profile->histogram)
		if (bin->lifetime_class < 40)
			sums[bin->site] +=
				bin->amount.count *
				(bin->lifetime_class ? (uint64_t)SHORT_LIFE_US * 3 / 4 << bin->lifetime_class
						     : SHORT_LIFE_US / 2);
	const struct moment *moments = profile->moments.items;
	size_t last = profile->moments.count - 1;
	ARRAY_EACH(cell, &profile->cells) {
		if (cell->fate < FATE_UNFREED || !profile->run.end_time)
			continue;
		double born = ((double)moments[cell->born].time +
			       (double)moments[LESSER(cell->born + 1u, last)].time) /
			      2;
		double share = ((double)moments[LESSER(cell->died + 1u, last)].time - born) /
			       (double)profile->run.end_time;
		sums[cell->site] += saturate_u64((double)cell->count * GREATER(share, 0) *
						 (double)profile->run.duration_ns / NS_PER_US);
	}
	return sums;
}

static void put_amount(struct json_writer *json, const char *bytes_key, const char *count_key,
		       struct amount amount)
{
	json_put_count(json, bytes_key, amount.bytes);
	json_put_count(json, count_key, amount.count);
}

static void write_point(struct json_writer *json, const struct query *query, const struct paths *paths,
			const struct path *path, const uint64_t *lifetimes)
{
	struct amount all = { 0 }, at_peak = { 0 }, unfreed = { 0 }, most = { 0 };
	uint64_t lifetime_us = 0;
	for (uint32_t row = path->first_site; row; row = paths->next_site[row]) {
		const struct site *site = &query->profile->sites.items[row];
		amount_add(&all, site->allocated);
		amount_add(&at_peak, site->at_peak);
		amount_add(&unfreed, site->unfreed);
		most.bytes = GREATER(most.bytes, site->own_peak_bytes);
		lifetime_us += lifetimes[row];
	}
	// The profile has the bytes of each site's own peak. Its blocks are taken to be of the mean size.
	most.bytes = GREATER(most.bytes, at_peak.bytes);
	most.count = all.bytes
			     ? saturate_u64((double)most.bytes * (double)all.count / (double)all.bytes + 0.5)
			     : 0;
	most.count = most.bytes == at_peak.bytes ? at_peak.count : GREATER(most.count, 1);

	json_begin_object(json, NULL);
	put_amount(json, "tb", "tbk", all);
	json_put_count(json, "tl", lifetime_us);
	put_amount(json, "mb", "mbk", most);
	put_amount(json, "gb", "gbk", at_peak);
	put_amount(json, "eb", "ebk", unfreed);
	json_begin_list(json, "fs");
	for (; path != paths->rows.items; path = &paths->rows.items[path->parent])
		json_put_count(json, NULL, path->label);
	json_end_list(json);
	json_end_object(json);
}

static void write_header(struct json_writer *json, const struct query *query)
{
	const struct profile *profile = query->profile;
	const struct run *run = &profile->run;
	double peak_share = share_of(profile->resources.items[query->resource].peak_time, run->end_time);
	json_put_count(json, "dhatFileVersion", 2);
	json_put_text(json, "mode", query_has_uncertainty(query) ? "heap, estimated from samples" : "heap");
	json_put_text(json, "verb", "Allocated");
	json_put_bool(json, "bklt", true);
	json_put_bool(json, "bkacc", false);
	json_put_text(json, "tu", "µs");
	json_put_text(json, "Mtu", "s");
	json_put_count(json, "tuth", SHORT_LIFE_US);
	json_put_text(json, "cmd", profile_text(profile, run->command));
	json_put_integer(json, "pid", profile->processes.count > 1 ? profile->processes.items[1].pid : 0);
	json_put_count(json, "te", GREATER(run->duration_ns / NS_PER_US, 1));
	json_put_count(json, "tg", saturate_u64(peak_share * (double)run->duration_ns / NS_PER_US));
}

static struct error *write_dhat(const struct query *query, const struct export_options *options, FILE *out)
{
	if (query->window.given)
		return error_new("DHAT's format describes a whole run; leave out --at, --from and --to");
	SCOPED(memory) uint64_t *lifetimes = sum_lifetimes(query->profile);
	SCOPED(paths)
	struct paths *paths = paths_new(
		query, &(struct tree_options){ .lines = true, .fold_wrappers = options->fold_wrappers });
	struct json_writer json = { out, 2 };
	json_begin_object(&json, NULL);
	write_header(&json, query);
	json_begin_list(&json, "pps");
	ARRAY_EACH(path, &paths->rows)
		if (path->first_site && !ferror(out))
			write_point(&json, query, paths, path, lifetimes);
	json_end_list(&json);

	json_begin_list(&json, "ftbl");
	json_put_text(&json, NULL, "[root]");
	ROWS_EACH(label, &query->stacks->labels) {
		SCOPED(memory) char *frame = valgrind_frame(label);
		json_put_text(&json, NULL, frame);
	}
	json_end_list(&json);
	json_end_object(&json);
	return NULL;
}

const struct exporter dhat_exporter = {
	.name = "dhat",
	.needs = MISSING_HISTORY,
	.summary = "totals, peaks and lifetimes for DHAT's viewer",
	.parts = PART_CELLS | PART_HISTOGRAM,
	.write = write_dhat,
};
