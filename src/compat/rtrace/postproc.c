/// `sp-rtrace-postproc`: filters a trace, and writes it as text.
#include "compat/rtrace/postproc.h"

#include "base/memory.h"
#include "compat/rtrace/commands.h"
#include "compat/rtrace/resolve.h"
#include "compat/rtrace/text_writer.h"
#include "compat/rtrace/tool.h"
#include "open/lines.h"
#include "open/rtrace/live.h"
#include "open/rtrace/source.h"
#include "profile/history.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

static const char help[] =
	"Usage: sp-rtrace-postproc [OPTIONS] < TRACE\n\n"
	"Filters a binary or text trace, and writes it as text.\n\n"
	"  -i, --input-file FILE     the trace (default: standard input)\n"
	"  -o, --output-dir DIR      write DIR/PID-N.rtrace.txt (default: standard output)\n"
	"  -l, --filter-leaks        keep only what was never freed, and add totals\n"
	"  -c, --compress            group the events that have the same backtrace\n"
	"  -s, --sort ORDER          of the groups: size, count, size-asc (default) or count-asc\n"
	"  -r, --resolve             add the names of functions\n"
	"  -b, --backtrace-depth N   keep N frames of each backtrace\n"
	"  -C, --context HEX         keep events in any of these contexts; 0 for those in none\n"
	"  -R, --resource HEX        keep these resource types\n"
	"      --include FILE        keep the events whose indexes it lists, one to a line\n"
	"      --exclude FILE        drop them\n"
	"      --call-address NAME:START+SIZE\n"
	"                            keep events with a frame in this part of the mapping NAME\n"
	"  -q, --quiet               hide warnings\n";

enum {
	INCLUDE = 256,
	EXCLUDE,
	CALL_ADDRESS
};

static const struct option long_options[] = {
	{ "input-file", 1, NULL, 'i' },
	{ "output-dir", 1, NULL, 'o' },
	{ "filter-leaks", 0, NULL, 'l' },
	{ "compress", 0, NULL, 'c' },
	{ "sort", 1, NULL, 's' },
	{ "resolve", 0, NULL, 'r' },
	{ "backtrace-depth", 1, NULL, 'b' },
	{ "context", 1, NULL, 'C' },
	{ "resource", 1, NULL, 'R' },
	{ "include", 1, NULL, INCLUDE },
	{ "exclude", 1, NULL, EXCLUDE },
	{ "call-address", 1, NULL, CALL_ADDRESS },
	{ "remove-args", 0, NULL, 'a' },
	{ "text", 0, NULL, 't' },
	{ "quiet", 0, NULL, 'q' },
	{ "help", 0, NULL, 'h' },
	{ 0 },
};

static struct error *parse_order(const char *text, struct group_order *order)
{
	static const char *const names[] = { "size-asc", "count-asc", "size", "count" };
	for (size_t i = 0; i < LENGTH(names); i++) {
		if (strcasecmp(text, names[i]) == 0) {
			*order = (struct group_order){ .by_count = i % 2, .descending = i >= 2 };
			return NULL;
		}
	}
	return error_new("'%s' is not an order; choose size, count, size-asc or count-asc", text);
}

static struct error *parse_call_address(const char *text, struct postproc_options *options)
{
	const char *colon = strrchr(text, ':'), *plus = colon ? strchr(colon, '+') : NULL;
	if (!plus)
		return error_new("--call-address takes NAME:START+SIZE, not '%s'", text);
	SCOPED(memory) char *start = string_copy_n(colon + 1, (size_t)(plus - colon - 1));
	options->call_module = text;
	options->call_module_length = (size_t)(colon - text);
	TRY(tool_number("--call-address", start, 16, &options->call_start));
	return tool_number("--call-address", plus + 1, 16, &options->call_bytes);
}

static struct error *set_option(int letter, char **argv, struct postproc_options *options)
{
	switch (letter) {
	case 'i':
		options->input = optarg;
		return NULL;
	case 'o':
		options->folder = strcmp(optarg, "stdout") == 0 ? NULL : optarg;
		return NULL;
	case 'l':
		options->leaks = true;
		return NULL;
	case 'c':
		options->compress = true;
		return NULL;
	case 'r':
		options->resolve = true;
		return NULL;
	case 's':
		options->has_order = true;
		return parse_order(optarg, &options->order);
	case 'b':
		options->has_depth = true;
		return tool_number("--backtrace-depth", optarg, 10, &options->depth);
	case 'C':
		options->has_context = true;
		return tool_number("--context", optarg, 16, &options->context);
	case 'R':
		options->has_resources = true;
		return tool_number("--resource", optarg, 16, &options->resources);
	case INCLUDE:
		options->include_path = optarg;
		return NULL;
	case EXCLUDE:
		options->exclude_path = optarg;
		return NULL;
	case CALL_ADDRESS:
		return parse_call_address(optarg, options);
	case 'q':
		tool_be_quiet();
		return NULL;
	case 'h':
		options->wants_help = true;
		return NULL;
	case 'a':
	case 't':
		options->idle_letter = (char)letter;
		return NULL;
	default:
		return tool_bad_option(letter, argv);
	}
}

struct error *postproc_parse(int argc, char **argv, struct postproc_options *options)
{
	optind = 0;
	for (int letter;
	     (letter = getopt_long(argc, argv, ":i:o:lcs:rb:C:R:atqh", long_options, NULL)) != -1;)
		TRY(set_option(letter, argv, options));
	if (optind < argc)
		return error_new("'%s' is not an option; name a trace with -i", argv[optind]);
	if (options->has_order && !options->compress)
		return error_new("--sort orders the groups of --compress, which is not given");
	if (options->idle_letter)
		tool_warn_idle(options->idle_letter, "it is accepted only for old scripts");
	return NULL;
}

struct job {
	const struct postproc_options *options;
	struct trace *trace;
	FILE *out;
	struct map included, excluded;
	uint64_t call_start;
	struct trace_groups *groups;
	size_t comment_count; ///< Written so far.
};

static void drop_job(struct job *job)
{
	map_free(&job->included);
	map_free(&job->excluded);
	trace_groups_free(job->groups);
}

static struct error *read_indexes(const char *path, struct map *indexes)
{
	SCOPED(file) FILE *file = NULL;
	SCOPED(array) struct buffer room = { 0 };
	TRY(input_open(path, &file));
	size_t number = 1;
	for (char *text; (text = line_read(file, &room)); number++) {
		text[strcspn(text, "#")] = '\0';
		uint64_t index = 0;
		if (!text[strspn(text, " \t")])
			continue;
		TRY(error_wrap(tool_number("an event's index", text, 10, &index), "%s, line %zu", path,
			       number));
		map_put(indexes, index, 1);
	}
	return NULL;
}

static struct error *prepare_filters(struct job *job)
{
	const struct postproc_options *options = job->options;
	if (options->include_path)
		TRY(read_indexes(options->include_path, &job->included));
	if (options->exclude_path)
		TRY(read_indexes(options->exclude_path, &job->excluded));
	if (!options->call_module)
		return NULL;
	SCOPED(memory) char *name = string_copy_n(options->call_module, options->call_module_length);
	ARRAY_EACH(mapping, &job->trace->mappings) {
		if (!strstr(mapping->path, name))
			continue;
		// Code that is not position-independent is commonly given by its absolute address.
		bool is_absolute =
			options->call_start >= mapping->start && options->call_start < mapping->end;
		job->call_start = options->call_start + (is_absolute ? 0 : mapping->start);
		return NULL;
	}
	return error_new("--call-address: no mapping of the trace has '%s' in its path", name);
}

static bool passes_filters(const struct job *job, const struct trace_event *event)
{
	const struct postproc_options *options = job->options;
	if (options->has_resources &&
	    !(job->trace->resources.items[event->resource].bit & options->resources))
		return false;
	bool has_call = !options->call_module;
	for (uint32_t i = 0; !has_call && i < event->frame_count; i++)
		has_call = event->frames[i] - job->call_start < options->call_bytes;
	bool is_listed = options->include_path ? map_get(&job->included, event->index) != 0
					       : !map_get(&job->excluded, event->index);
	bool is_in_context = options->context ? (event->context & options->context) != 0 : !event->context;
	return has_call && is_listed && (!options->has_context || is_in_context);
}

static void write_comments_before(struct job *job, uint64_t index)
{
	const struct trace *trace = job->trace;
	while (job->comment_count < trace->comments.count &&
	       trace->comments.items[job->comment_count].after_index < index)
		fprintf(job->out, "%s\n", trace->comments.items[job->comment_count++].text);
}

static struct error *emit(struct job *job, const struct trace_event *event)
{
	if (job->groups)
		return trace_groups_add(job->groups, event);
	write_comments_before(job, event->index);
	text_write_event(job->trace, event, job->out);
	return ferror(job->out) ? stream_check(job->out, "the output") : NULL;
}

/// The tables as they are written: without the contexts that were filtered out.
static void write_tables(const struct job *job)
{
	const struct postproc_options *options = job->options;
	struct trace shown = *job->trace;
	SCOPED(memory) char *depth = string_format("%" PRIu64, options->depth);
	SCOPED(array) __typeof__(shown.contexts) contexts = { 0 };
	ARRAY_EACH(context, &shown.contexts)
		if (!options->has_context || (context->bit & options->context))
			array_add(&contexts, *context);
	shown.contexts = contexts;
	const char *old_depth = shown.header[KEY_DEPTH];
	if (options->has_depth && (!old_depth || options->depth < strtoull(old_depth, NULL, 10)))
		shown.header[KEY_DEPTH] = depth;
	shown.filters &= ~(unsigned)FILTER_COMPRESS;
	shown.filters |= (options->leaks ? FILTER_LEAKS : 0) | (options->compress ? FILTER_COMPRESS : 0);
	text_write_tables(&shown, job->out);
}

static struct error *write_text(struct job *job, struct trace_reader *reader)
{
	const struct postproc_options *options = job->options;
	SCOPED(live_set) struct live_set live = { .trace = job->trace };
	struct amount leaked[TRACE_MAX_BITS] = { 0 };
	job->groups = options->compress ? trace_groups_new(job->trace) : NULL;
	write_tables(job);
	for (struct trace_event event; trace_reader_next(reader, &event);) {
		if (options->has_depth)
			event.frame_count = (uint32_t)LESSER(event.frame_count, options->depth);
		if (!passes_filters(job, &event))
			continue;
		if (options->leaks)
			live_set_follow(&live, &event);
		else
			TRY(emit(job, &event));
	}
	TRY(trace_reader_check(reader));
	live_set_finish(&live);
	ARRAY_EACH(entry, &live.entries) {
		const struct trace_event *event = entry->data;
		leaked[event->resource].count++;
		leaked[event->resource].bytes += event->size;
		TRY(emit(job, event));
	}
	write_comments_before(job, UINT64_MAX);
	if (job->groups)
		TRY(trace_groups_write(job->groups, options->order, job->out));
	for (size_t i = 0; options->leaks && i < job->trace->resources.count; i++) {
		const struct trace_resource *resource = &job->trace->resources.items[i];
		if (!options->has_resources || (resource->bit & options->resources))
			fprintf(job->out,
				"# Resource - %s (%s):\n# %" PRIu64
				" block(s) leaked with total size of %" PRIu64 " bytes\n",
				resource->name, resource->description, leaked[i].count, leaked[i].bytes);
	}
	return stream_check(job->out, "the output");
}

struct error *postproc_run(const struct postproc_options *options, char **created)
{
	SCOPED(trace_reader) struct trace_reader *reader = NULL;
	TRY(trace_reader_open(options->input, &reader));
	SCOPED(job) struct job job = { .options = options, .trace = trace_reader_tables(reader) };
	TRY(prepare_filters(&job));

	SCOPED(file) FILE *out = NULL;
	SCOPED(file) FILE *unresolved = NULL;
	const char *pid = job.trace->header[KEY_PID];
	TRY(options->folder ? output_create(options->folder, pid ? strtol(pid, NULL, 10) : 0, "rtrace.txt",
					    created, &out)
			    : output_open(NULL, NULL, &out));
	if (options->resolve)
		TRY(scratch_open(&unresolved));
	job.out = unresolved ? unresolved : out;
	TRY(write_text(&job, reader));
	return unresolved ? resolve_text(unresolved, &(struct resolve_options){ .only_symbols = true }, out)
			  : NULL;
}

static struct error *postprocess(int argc, char **argv)
{
	struct postproc_options options = { 0 };
	SCOPED(memory) char *created = NULL;
	TRY(postproc_parse(argc, argv, &options));
	if (options.wants_help)
		return tool_help(help);
	TRY(postproc_run(&options, &created));
	if (created)
		printf("INFO: Created text log file %s\n", created);
	return NULL;
}

int rtrace_postproc_main(int argc, char **argv)
{
	return tool_finish(postprocess(argc, argv));
}
