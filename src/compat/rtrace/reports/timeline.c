/// `sp-rtrace-timeline`: plots of a trace over time and by size, drawn by gnuplot.
#include "compat/rtrace/commands.h"
#include "compat/rtrace/reports/range.h"
#include "compat/rtrace/tool.h"
#include "open/rtrace/live.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>

static const char help[] =
	"Usage: sp-rtrace-timeline REPORT... [OPTIONS] -i TRACE -o PICTURE\n\n"
	"  -t, --totals              what is live over time\n"
	"  -l, --lifetime            each block as a line, by its size\n"
	"  -a, --activity            allocations and frees in each slice of time\n"
	"  -c, --histogram-count     the freed and unfreed blocks of each size\n"
	"  -s, --histogram-size      their bytes\n"
	"  -i, --in FILE; -o, --out FILE; -W, --working-dir DIR\n"
	"  -e, --eps; -g, --svg; -w, --wxt   instead of PNG\n"
	"  -S, --slice MS; -L, --logscale-size BASE; --scale, --scalex, --scaley PERCENT\n"
	"  --filter-size=10k-1m, --filter-index=A-B, --filter-time=[+][HH:][MM:]SS[.mmm]-...,\n"
	"  --filter-context=MASK, --filter-resource=TYPE\n";

#define REPORT_LETTERS "tlacs"
#define RELATIVE (UINT64_C(1) << 62) ///< Marks a time that counts from the first event.

enum {
	TOTALS,
	LIFETIME,
	ACTIVITY,
	HISTOGRAM_COUNT,
	HISTOGRAM_SIZE,
	REPORT_COUNT,
	STEP_COUNT = 1000,
	MAX_SLICES = 100000,
	MAX_LIFETIMES = 100000, ///< Further lines would only darken the picture.
	MAX_BARS = 60, ///< With more sizes, each bar is a power of two.
};

enum {
	SCALE = 256,
	SCALE_X,
	SCALE_Y,
	BY_SIZE,
	BY_INDEX,
	BY_TIME,
	BY_CONTEXT,
	BY_RESOURCE
};

static const struct option long_options[] = {
	{ "totals", 0, NULL, 't' },
	{ "lifetime", 0, NULL, 'l' },
	{ "activity", 0, NULL, 'a' },
	{ "histogram-count", 0, NULL, 'c' },
	{ "histogram-size", 0, NULL, 's' },
	{ "in", 1, NULL, 'i' },
	{ "out", 1, NULL, 'o' },
	{ "working-dir", 1, NULL, 'W' },
	{ "eps", 0, NULL, 'e' },
	{ "svg", 0, NULL, 'g' },
	{ "wxt", 0, NULL, 'w' },
	{ "slice", 1, NULL, 'S' },
	{ "logscale-size", 1, NULL, 'L' },
	{ "scale", 1, NULL, SCALE },
	{ "scalex", 1, NULL, SCALE_X },
	{ "scaley", 1, NULL, SCALE_Y },
	{ "filter-size", 1, NULL, BY_SIZE },
	{ "filter-index", 1, NULL, BY_INDEX },
	{ "filter-time", 1, NULL, BY_TIME },
	{ "filter-context", 1, NULL, BY_CONTEXT },
	{ "filter-resource", 1, NULL, BY_RESOURCE },
	{ "help", 0, NULL, 'h' },
	{ 0 },
};

struct block {
	uint64_t size, born;
};

/// Each of these is indexed by whether it is of frees.
struct bar {
	uint64_t size, counts[2], bytes[2];
};

struct timeline {
	unsigned reports;
	const char *input, *output, *resource;
	char terminal;
	uint64_t slice, log_base, scale_x, scale_y, context;
	bool has_context, has_clock;
	struct range sizes, indexes, times;

	uint64_t end; ///< In milliseconds, or without timestamps in events.
	uint64_t totals[STEP_COUNT + 1], live_bytes;
	size_t step;
	ARRAY(struct bar) slices, bars;
	ARRAY(struct {
		struct block block;
		uint64_t died;
	})
	lifetimes;
	struct map bar_of_size;
};

static void drop_timeline(struct timeline *timeline)
{
	array_free(&timeline->slices);
	array_free(&timeline->bars);
	array_free(&timeline->lifetimes);
	map_free(&timeline->bar_of_size);
}

static struct error *parse_time(const char *text, uint64_t *out)
{
	double seconds = 0;
	char *end = NULL;
	for (const char *at = text + (*text == '+'); !end || *end == ':'; at = end + 1)
		seconds = seconds * 60 + strtod(at, &end);
	if (*end || !(seconds >= 0 && seconds < 1e9))
		return error_new("'%s' is not a time, such as +1:30.5", text);
	*out = (uint64_t)(seconds * 1000 + 0.5) | (*text == '+' ? RELATIVE : 0);
	return NULL;
}

static struct error *set_option(struct timeline *timeline, int letter, char **argv)
{
	const char *report = letter < SCALE ? strchr(REPORT_LETTERS, letter) : NULL;
	if (report) {
		timeline->reports |= 1u << (strlen(REPORT_LETTERS) - strlen(report));
		return NULL;
	}
	switch (letter) {
	case 'i':
		timeline->input = optarg;
		return NULL;
	case 'o':
		timeline->output = optarg;
		return NULL;
	case 'W':
		tool_warn_idle('W', "no working files are made");
		return folder_check("--working-dir", optarg);
	case 'e':
	case 'g':
	case 'w':
		timeline->terminal = (char)letter;
		return NULL;
	case 'S':
		return tool_number("--slice", optarg, 10, &timeline->slice);
	case 'L':
		return tool_number("--logscale-size", optarg, 10, &timeline->log_base);
	case SCALE:
		TRY(tool_number("--scale", optarg, 10, &timeline->scale_x));
		timeline->scale_y = timeline->scale_x;
		return NULL;
	case SCALE_X:
		return tool_number("--scalex", optarg, 10, &timeline->scale_x);
	case SCALE_Y:
		return tool_number("--scaley", optarg, 10, &timeline->scale_y);
	case BY_SIZE:
		return range_parse(optarg, parse_size, &timeline->sizes);
	case BY_INDEX:
		return range_parse(optarg, parse_count, &timeline->indexes);
	case BY_TIME:
		return range_parse(optarg, parse_time, &timeline->times);
	case BY_CONTEXT:
		timeline->has_context = true;
		return tool_number("--filter-context", optarg, 16, &timeline->context);
	case BY_RESOURCE:
		timeline->resource = optarg;
		return NULL;
	default:
		return tool_bad_option(letter, argv);
	}
}

static void count_block(struct timeline *timeline, struct block block, uint64_t now, bool is_free)
{
	uint32_t number = map_get(&timeline->bar_of_size, block.size);
	if (!number)
		map_put(&timeline->bar_of_size, block.size,
			number = (uint32_t)array_add(&timeline->bars, { block.size }) + 1);
	struct bar *bars[] = { &timeline->bars.items[number - 1],
			       &timeline->slices.items[now / timeline->slice] };
	for (size_t i = 0; i < LENGTH(bars); i++) {
		bars[i]->counts[is_free]++;
		bars[i]->bytes[is_free] += block.size;
	}
	while (timeline->step < now * STEP_COUNT / timeline->end)
		timeline->totals[++timeline->step] = timeline->live_bytes;
	timeline->live_bytes += is_free ? -block.size : block.size;
	timeline->totals[timeline->step] = GREATER(timeline->totals[timeline->step], timeline->live_bytes);
	if (is_free && timeline->lifetimes.count < MAX_LIFETIMES)
		array_add(&timeline->lifetimes, { block, now });
}

static uint64_t time_since(uint64_t time, uint32_t first_ms)
{
	return time == UINT64_MAX ? time : time & RELATIVE ? time & ~RELATIVE : time - LESSER(time, first_ms);
}

/// Sizes of different resources do not add up, so a plot is of one: that of the filter, the heap or the
/// first.
static struct error *choose_resource(struct timeline *timeline, const struct trace *trace, uint32_t *row)
{
	const char *wanted = timeline->resource ? timeline->resource : "memory";
	while (*row < trace->resources.count && strcmp(trace->resources.items[*row].name, wanted) != 0)
		++*row;
	if (*row == trace->resources.count && (timeline->resource || !*row))
		return error_new("the trace has no resource type '%s'", wanted);
	*row %= (uint32_t)trace->resources.count;
	timeline->resource = trace->resources.items[*row].name;
	return NULL;
}

static struct error *read_events(struct timeline *timeline, struct trace_reader *reader)
{
	SCOPED(live_set) struct live_set live = { trace_reader_tables(reader) };
	struct trace_extent extent = trace_reader_extent(reader);
	uint32_t resource = 0;
	TRY(choose_resource(timeline, live.trace, &resource));
	struct range times = { time_since(timeline->times.low, extent.first_time_ms),
			       time_since(timeline->times.high, extent.first_time_ms) };
	timeline->has_clock = extent.duration_ms;
	timeline->end = GREATER(timeline->has_clock ? extent.duration_ms : extent.event_count, 1);
	timeline->slice = GREATER(timeline->slice ? timeline->slice : timeline->end / 20,
				  timeline->end / MAX_SLICES + 1);
	array_extend(&timeline->slices, timeline->end / timeline->slice + 1);
	struct trace_event event;
	for (uint64_t position = 0; trace_reader_next(reader, &event); position++) {
		uint64_t elapsed_ms = trace_reader_elapsed_ms(reader),
			 now = timeline->has_clock ? elapsed_ms : LESSER(position, timeline->end);
		if (event.resource != resource || !range_holds(timeline->indexes, event.index) ||
		    !range_holds(times, elapsed_ms))
			continue;
		SCOPED(memory) struct block *freed = event.is_free ? live_set_remove(&live, &event) : NULL;
		if (freed)
			count_block(timeline, *freed, now, true);
		bool is_in_context = !timeline->has_context ||
				     (timeline->context ? event.context & timeline->context : !event.context);
		void **data = !event.is_free && is_in_context && range_holds(timeline->sizes, event.size)
				      ? live_set_add(&live, &event)
				      : NULL;
		if (data) {
			*data = memory_copy(&(struct block){ event.size, now }, sizeof(struct block));
			count_block(timeline, (struct block){ event.size, now }, now, false);
		}
	}
	while (timeline->step < STEP_COUNT)
		timeline->totals[++timeline->step] = timeline->live_bytes;
	ARRAY_EACH(entry, &live.entries)
		if (entry->data && timeline->lifetimes.count < 2 * MAX_LIFETIMES)
			array_add(&timeline->lifetimes, { *(struct block *)entry->data, timeline->end });
	if (timeline->lifetimes.count >= MAX_LIFETIMES && timeline->reports & 1u << LIFETIME)
		tool_warn("the lifetimes are only of the first %d blocks, and of as many leaks; choose with "
			  "a filter",
			  MAX_LIFETIMES);
	return timeline->bars.count ? trace_reader_check(reader)
				    : error_new("no allocation passes the filters");
}

static int compare_bars(const void *a, const void *b)
{
	return COMPARE(((const struct bar *)a)->size, ((const struct bar *)b)->size);
}

static void plot_histogram(struct timeline *timeline, bool by_count, FILE *script)
{
	array_sort(&timeline->bars, compare_bars);
	bool is_joined = timeline->bars.count > MAX_BARS;
	uint64_t all = 0, freed = 0;
	fputs("$data << END\n", script);
	ARRAY_EACH(bar, &timeline->bars) {
		all += (by_count ? bar->counts : bar->bytes)[false];
		freed += (by_count ? bar->counts : bar->bytes)[true];
		uint64_t size = is_joined && bar->size ? UINT64_MAX >> __builtin_clzll(bar->size) : bar->size;
		if (bar + 1 < timeline->bars.items + timeline->bars.count && bar[1].size <= size)
			continue;
		fprintf(script, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", size, all - freed, freed);
		all = freed = 0;
	}
	fprintf(script,
		"END\nset style data histograms\nset style histogram rowstacked\nset style fill solid\nset "
		"boxwidth 0.8\n"
		"set xtics rotate\nset xlabel 'size%s'\nset ylabel '%s'\n"
		"plot $data using 2:xtic(1) title 'not freed', $data using 3 title 'freed'\n",
		is_joined ? ", up to" : "", by_count ? "blocks" : "total size");
}

static void plot_over_time(const struct timeline *timeline, int report, FILE *script)
{
	fprintf(script, "set xlabel '%s'\nset xrange [0:%" PRIu64 "]\n$data << END\n",
		timeline->has_clock ? "time (ms)" : "events", timeline->end);
	if (report == TOTALS) {
		for (size_t step = 0; step <= STEP_COUNT; step++)
			fprintf(script, "%f %" PRIu64 "\n", (double)(step * timeline->end) / STEP_COUNT,
				timeline->totals[step]);
		fputs("END\nset ylabel 'size'\nplot $data with steps title 'live'\n", script);
	} else if (report == ACTIVITY) {
		ARRAY_EACH(slice, &timeline->slices)
			fprintf(script, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
				(uint64_t)(slice - timeline->slices.items) * timeline->slice,
				slice->bytes[false], slice->counts[false], slice->counts[true]);
		fputs("END\nset ylabel 'size per slice'\nset y2label 'calls per slice'\nset y2tics\nset "
		      "y2range [0:*]\n"
		      "plot $data using 1:2 with steps title 'allocated', $data using 1:3 axes x1y2 with "
		      "steps title 'allocations', "
		      "$data using 1:4 axes x1y2 with steps title 'frees'\n",
		      script);
	} else {
		ARRAY_EACH(life, &timeline->lifetimes)
			fprintf(script, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", life->block.born,
				GREATER(life->block.size, 1), life->died - life->block.born);
		fprintf(script,
			"END\nset ylabel 'size'\nset yrange [0.9:*]\nset logscale y %" PRIu64 "\n"
			"plot $data using 1:2:3:(0) with vectors nohead title 'lifetime', $data with points "
			"title 'allocation'\n",
			GREATER(timeline->log_base, 2));
	}
}

/// gnuplot writes to its standard output, so that no file's name is part of its script.
static struct error *run_gnuplot(FILE *script, FILE *out, bool has_window)
{
	TRY(stream_check(script, scratch_folder()));
	rewind(script);
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(script), STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
	pid_t pid = 0;
	int status = 0,
	    failure = posix_spawnp(&pid, "gnuplot", &actions, NULL,
				   (char *[]){ "gnuplot", has_window ? "-p" : NULL, NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return error_from_errno(failure, "cannot run gnuplot, which draws the pictures");
	return waitpid(pid, &status, 0) < 0 || status ? error_new("gnuplot failed") : NULL;
}

static struct error *plot(struct timeline *timeline, int report)
{
	const char *name = long_options[report].name, *output = timeline->output;
	const char *type = timeline->terminal == 'e'   ? "eps"
			   : timeline->terminal == 'g' ? "svg"
			   : timeline->terminal == 'w' ? "wxt"
						       : "png";
	const char *dot = output ? strrchr(output, '.') : NULL;
	size_t stem = !output                             ? 0
		      : dot && strcmp(dot + 1, type) == 0 ? (size_t)(dot - output)
							  : strlen(output);
	SCOPED(memory)
	char *path = output && timeline->reports == 1u << report
			     ? string_copy(output)
			     : string_format("%.*s%s%s.%s", (int)stem, output ? output : "", stem ? "-" : "",
					     name, type);
	SCOPED(file) FILE *script = NULL;
	SCOPED(file) FILE *out = NULL;
	TRY(scratch_open(&script));
	TRY(output_open(timeline->terminal == 'w' ? NULL : path, timeline->input, &out));
	double unit = timeline->terminal == 'e' ? 0.01 : 1; // PostScript is measured in inches.
	fprintf(script,
		"set terminal %s size %g,%g\nset key outside below\nset yrange [0:*]\nset title '%s of ",
		timeline->terminal == 'e' ? "postscript eps color" : type,
		(double)timeline->scale_x * 10 * unit, (double)timeline->scale_y * 6 * unit, name);
	for (const char *letter = timeline->resource; *letter; letter++)
		fputc(isalnum((uint8_t)*letter) ? *letter : ' ', script);
	fputs("'\n", script);
	if (report >= HISTOGRAM_COUNT)
		plot_histogram(timeline, report == HISTOGRAM_COUNT, script);
	else
		plot_over_time(timeline, report, script);
	return run_gnuplot(script, out, timeline->terminal == 'w');
}

static struct error *plot_all(int argc, char **argv)
{
	SCOPED(timeline)
	struct timeline timeline = { .log_base = 10,
				     .scale_x = 100,
				     .scale_y = 100,
				     .sizes = WHOLE_RANGE,
				     .indexes = WHOLE_RANGE,
				     .times = WHOLE_RANGE };
	for (int letter; (letter = getopt_long(argc, argv, ":" REPORT_LETTERS "i:o:W:egwS:L:h", long_options,
					       NULL)) != -1;) {
		if (letter == 'h')
			return tool_help(help);
		TRY(set_option(&timeline, letter, argv));
	}
	if (!timeline.reports || optind < argc)
		return error_new("choose a report, such as -t, and name the trace with -i; see --help");
	SCOPED(trace_reader) struct trace_reader *reader = NULL;
	TRY(trace_reader_open(timeline.input, &reader));
	TRY(read_events(&timeline, reader));
	for (int report = 0; report < REPORT_COUNT; report++)
		if (timeline.reports & 1u << report)
			TRY(plot(&timeline, report));
	return NULL;
}

int rtrace_timeline_main(int argc, char **argv)
{
	return tool_finish(plot_all(argc, argv));
}
