/// `rtrace-sort`, `rtrace-stats` and `rtrace-from-function`: short lists and sums.
#include "compat/rtrace/commands.h"
#include "compat/rtrace/text_writer.h"
#include "compat/rtrace/tool.h"
#include "open/rtrace/live.h"

#include <inttypes.h>
#include <string.h>

static void print_record(const struct trace *trace, const struct trace_event *event, uint64_t more_lines)
{
	SCOPED(array) struct buffer text = { 0 };
	text_format_call(trace, event, &text);
	text_format_frames(event, &text);
	uint64_t line = 0;
	for (size_t i = 0; i < text.count && line <= more_lines; line += text.items[i++] == '\n')
		putchar(text.items[i]);
	putchar('\n');
}

static struct error *list_highest(int argc, char **argv)
{
	if (tool_wants_help(argv))
		return tool_help("Usage: rtrace-sort TRACE N [LINES]\n\nLists the N leaks with the highest "
				 "addresses; with LINES, "
				 "their records and so many lines of each.\n");
	if (argc < 3 || argc > 4)
		return error_new("rtrace-sort takes TRACE N [LINES]");
	uint64_t count = 0, line_count = 0;
	TRY(tool_number("N", argv[2], 10, &count));
	if (argv[3])
		TRY(tool_number("LINES", argv[3], 10, &line_count));
	SCOPED(trace_leaks) struct trace_leaks leaks = { 0 };
	TRY(trace_leaks_read(argv[1], &leaks));
	trace_leaks_sort_blocks(&leaks);
	if (!argv[3])
		puts("address:   size:");
	for (size_t i = leaks.set.entries.count - LESSER(count, leaks.set.entries.count);
	     i < leaks.set.entries.count; i++) {
		const struct trace_event *event = leaks.set.entries.items[i].data;
		if (argv[3])
			print_record(leaks.set.trace, event, line_count);
		else
			printf("0x%" PRIx64 " %" PRIu64 "\n", event->id, event->size);
	}
	return NULL;
}

int rtrace_sort_main(int argc, char **argv)
{
	return tool_finish(list_highest(argc, argv));
}

struct sizes {
	uint64_t *items;
	size_t count, capacity;
};

static int compare_sizes(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct error *read_leaked_sizes(const char *path, struct sizes *sizes)
{
	SCOPED(trace_leaks) struct trace_leaks leaks = { 0 };
	TRY(trace_leaks_read(path, &leaks));
	trace_leaks_sort_blocks(&leaks);
	sizes->count = 0;
	ARRAY_EACH(entry, &leaks.set.entries)
		array_add(sizes, ((const struct trace_event *)entry->data)->size);
	array_sort(sizes, compare_sizes);
	return NULL;
}

static int64_t take_size(const struct sizes *sizes, size_t *at, uint64_t size)
{
	size_t first = *at;
	while (*at < sizes->count && sizes->items[*at] == size)
		++*at;
	return (int64_t)(*at - first);
}

static void print_changes(const struct sizes *old, const struct sizes *new)
{
	for (size_t i = 0, j = 0; i < old->count || j < new->count;) {
		uint64_t size = LESSER(i < old->count ? old->items[i] : UINT64_MAX,
				       j < new->count ? new->items[j] : UINT64_MAX);
		int64_t before = take_size(old, &i, size), after = take_size(new, &j, size);
		if (before != after)
			printf("%8" PRIu64 " %8" PRId64 "\t(%" PRId64 " -> %" PRId64 ")\n", size,
			       after - before, before, after);
	}
}

static struct error *compare_traces(int argc, char **argv)
{
	if (tool_wants_help(argv))
		return tool_help("Usage: rtrace-stats TRACE1 TRACE2...\n\nShows how the leaked blocks of "
				 "each size change from one trace to the next.\n");
	if (argc < 3)
		return error_new("rtrace-stats takes two traces or more");
	SCOPED(array) struct sizes old = { 0 }, new = { 0 };
	TRY(read_leaked_sizes(argv[1], &old));
	for (int i = 2; i < argc; i++) {
		TRY(read_leaked_sizes(argv[i], &new));
		printf("%s -> %s:\n", argv[i - 1], argv[i]);
		print_changes(&old, &new);
		array_free(&old);
		old = new;
		new = (struct sizes){ 0 };
	}
	return NULL;
}

int rtrace_stats_main(int argc, char **argv)
{
	return tool_finish(compare_traces(argc, argv));
}

static struct error *sum_from_function(int argc, char **argv)
{
	if (tool_wants_help(argv))
		return tool_help("Usage: rtrace-from-function NAME < TEXT\n\nAdds up the allocations with "
				 "NAME in a resolved frame.\n");
	if (argc != 2)
		return error_new("rtrace-from-function takes a NAME, and a trace on standard input");
	SCOPED(trace_reader) struct trace_reader *reader = NULL;
	TRY(trace_reader_open(NULL, &reader));
	uint64_t count = 0, bytes = 0;
	for (struct trace_event event; trace_reader_next(reader, &event);) {
		if (!event.is_free && strstr(event.names, argv[1])) {
			count++;
			bytes += event.size;
		}
	}
	printf("%" PRIu64 " allocations, %" PRIu64 " bytes, through %s\n", count, bytes, argv[1]);
	return trace_reader_check(reader);
}

int rtrace_from_function_main(int argc, char **argv)
{
	return tool_finish(sum_from_function(argc, argv));
}
