/// Exports a profile in the file format of Valgrind's Massif.
#include "views/export/massif.h"

#include "base/clock.h"
#include "base/memory.h"
#include "profile/mappings.h"
#include "views/export/exporter.h"
#include "views/export/text.h"

#include <inttypes.h>
#include <string.h>

/// ms_print takes the rest of a line for a comment.
static escapes special = { "#№", NULL };

struct writer {
	const struct massif_options *options;
	FILE *out;
	unsigned snapshot_count;
};

static bool is_main(const struct query *query, const struct tree_node *node)
{
	return node->label && strcmp(stacks_label(query->stacks, node->label)->name, "main") == 0;
}

static void write_label(const struct writer *writer, const struct query *query, const struct tree_node *node)
{
	if (!node->depth) {
		bool is_of_pages =
			query->resource && query->resource == profile_mapping_resource(query->profile);
		fputs(is_of_pages ? "(page allocation syscalls) mmap/mremap/brk, --alloc-fns, etc."
				  : "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.",
		      writer->out);
	} else if (node->joined_count) {
		fprintf(writer->out, "in %u place%s below massif's threshold (%.2f%%)", node->joined_count,
			node->joined_count == 1 ? "," : "s, all", 100 * writer->options->threshold);
	} else {
		SCOPED(memory) char *frame = valgrind_frame(stacks_label(query->stacks, node->label));
		escape_put(writer->out, frame, special);
	}
}

static void write_tree(const struct writer *writer, const struct query *query)
{
	const struct massif_options *options = writer->options;
	SCOPED(tree)
	struct tree *tree = tree_new(query, &(struct tree_options){ .bottom_up = true,
								    .lines = true,
								    .fold_wrappers = options->fold_wrappers,
								    .threshold = options->threshold,
								    .max_depth = options->max_depth });
	const struct tree_node *nodes = tree->nodes.items;
	for (uint32_t row = 0; row < tree->nodes.count;) {
		bool is_last = is_main(query, &nodes[row]);
		unsigned child_count = 0;
		for (uint32_t child = row + 1; !is_last && child < nodes[row].end; child = nodes[child].end)
			child_count++;
		fprintf(writer->out, "%*sn%u: %" PRIu64 " ", (int)nodes[row].depth, "", child_count,
			nodes[row].total.amount.bytes);
		write_label(writer, query, &nodes[row]);
		fputc('\n', writer->out);
		row = is_last ? nodes[row].end : row + 1;
	}
}

/// A site's blocks are taken to be of one size.
static uint64_t extra_bytes(const struct massif_options *options, const struct query *query)
{
	uint64_t sum = 0, alignment = options->alignment_bytes;
	if (!alignment || query->resource != RESOURCE_HEAP)
		return 0;
	ARRAY_EACH(site, &query->sites) {
		struct amount live = query->metric->measure(query, *site);
		if (!live.count)
			continue;
		uint64_t mean = (live.bytes + live.count - 1) / live.count;
		sum += live.count * (options->admin_bytes + (mean + alignment - 1) / alignment * alignment) -
		       live.bytes;
	}
	return sum;
}

/// The profile knows only how deep each stack ever got.
static uint64_t stack_bytes(const struct query *query, uint64_t time)
{
	const struct profile *profile = query->profile;
	uint64_t sum = 0;
	for (uint32_t row = 1; query->resource == RESOURCE_HEAP && row < profile->threads.count; row++) {
		const struct thread *thread = &profile->threads.items[row];
		if (query->threads[row] && thread->start_time <= time &&
		    time <= profile->processes.items[thread->process].end_time)
			sum += GREATER(thread->stack_seen_bytes, thread->stack_touched_bytes);
	}
	return sum;
}

/// `kind` is "empty", "detailed" or "peak".
static void write_snapshot(struct writer *writer, const struct query *query, uint64_t time, const char *kind)
{
	uint64_t bytes = query_total(query).amount.bytes;
	// massif-visualizer drops a tree of no bytes, and a peak must have one.
	kind = !bytes && strcmp(kind, "peak") == 0 ? "empty" : kind;
	fprintf(writer->out,
		"#-----------\nsnapshot=%u\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRIu64
		"\nmem_heap_extra_B=%" PRIu64 "\nmem_stacks_B=%" PRIu64 "\nheap_tree=%s\n",
		writer->snapshot_count++, query->profile->run.time_unit == TIME_NS ? time / NS_PER_MS : time,
		bytes, extra_bytes(writer->options, query), stack_bytes(query, time), kind);
	if (strcmp(kind, "empty") != 0)
		write_tree(writer, query);
}

/// A selection may have held more at some moment than it did at the peak of the whole.
static uint32_t highest_moment(const struct query *live, uint64_t at_peak_bytes)
{
	uint32_t highest = UINT32_MAX;
	for (uint32_t moment = live->window.from.moment; moment <= live->window.to.moment; moment++) {
		struct query then = query_with_window(
			live, window_between(live->profile, live->window.from.moment, moment));
		uint64_t bytes = query_total(&then).amount.bytes;
		if (bytes > at_peak_bytes) {
			at_peak_bytes = bytes;
			highest = moment;
		}
	}
	return highest;
}

struct error *massif_write(const struct query *query, const struct massif_options *options, FILE *out)
{
	static const char *const units[] = { [TIME_NS] = "ms", [TIME_CALLS] = "i", [TIME_BYTES] = "B" };
	const struct profile *profile = query->profile;
	if (!analysis_has_history(query->analysis))
		return error_new("this profile has no history, which Massif's format needs");
	struct query live = query_with_metric(query, &metric_live),
		     peak = query_with_metric(query, &metric_peak);
	SCOPED(memory) char *title = export_title(&live);
	fputs("desc: ", out);
	escape_put(out, options->description ? options->description : title, special);
	fputs("\ncmd: ", out);
	escape_put(out, options->command ? options->command : profile_text(profile, profile->run.command),
		   special);
	fprintf(out, "\ntime_unit: %s\n", units[profile->run.time_unit]);

	struct writer writer = { options, out };
	uint32_t first = query->window.from.moment, last = query->window.to.moment;
	uint64_t peak_time = profile->resources.items[query->resource].peak_time;
	bool peak_is_due =
		!first && (peak_time <= profile->moments.items[last].time || query->window.to.is_peak);
	uint32_t highest = query->filtered || !peak_is_due
				   ? highest_moment(&live, peak_is_due ? query_total(&peak).amount.bytes : 0)
				   : UINT32_MAX;
	// The end, the peak and the highest moment come on top.
	uint32_t stride = options->max_snapshots > 4 ? (last - first) / (options->max_snapshots - 4) + 1 : 1;
	for (uint32_t row = first; row <= last && !ferror(out); row++) {
		const struct moment *moment = &profile->moments.items[row];
		if (peak_is_due && row != first && (moment->time > peak_time || row == last)) {
			write_snapshot(&writer, &peak, LESSER(peak_time, moment->time),
				       highest == UINT32_MAX ? "peak" : "detailed");
			peak_is_due = false;
		}
		if ((row - first) % stride && row != last && row != highest)
			continue;
		bool detailed = row == last || moment_is_named(moment) ||
				((row - first) / stride + 1) % GREATER(options->detailed_period, 1) == 0;
		struct query then = query_with_window(&live, window_between(profile, first, row));
		write_snapshot(&writer, &then, moment->time,
			       row == highest ? "peak"
			       : detailed     ? "detailed"
					      : "empty");
	}
	return NULL;
}

static struct error *write_massif(const struct query *query, const struct export_options *options, FILE *out)
{
	struct massif_options massif = MASSIF_DEFAULTS;
	massif.fold_wrappers = options->fold_wrappers;
	return massif_write(query, &massif, out);
}

const struct exporter massif_exporter = {
	.name = "massif",
	.needs = MISSING_HISTORY,
	.summary = "snapshots for ms_print and massif-visualizer",
	.parts = PART_CELLS,
	.write = write_massif,
};
