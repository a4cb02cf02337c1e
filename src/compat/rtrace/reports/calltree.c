/// `rtrace-calltree`: a Graphviz graph of the functions through which a resolved trace allocates.
#include "compat/rtrace/commands.h"
#include "compat/rtrace/reports/range.h"
#include "compat/rtrace/tool.h"
#include "open/rtrace/code.h"
#include "open/rtrace/live.h"

#include <inttypes.h>

static const char help[] =
	"Usage: rtrace-calltree [--NAME=VALUE...] TEXT > graph.dot\n\n"
	"Draws the functions through which a resolved trace allocates. A * may be repeated.\n\n"
	"  Kind      type=graph|count|topmost, depth=3, direction=tb|bt\n"
	"  Pruning   limit=10 (percent), show-below-limit=yes, intermediate=yes, leafs=yes\n"
	"  Events    size-range=MIN-MAX, include-only=PREFIX*, include-only-args=TEXT\n"
	"  Stacks    stop=PREFIX*, ignore=PREFIX*, ignore-middle=TEXT, no-ignore=PREFIX, join=NAME*, "
	"cluster=NAME*\n"
	"  Presets   ignore-libc-allocs, -font-allocs, -glib-internals, -gtk-internals, -qt-internals "
	"(=yes)\n"
	"  Labels    show-args=no, keep-paths=no, keep-filenames=yes, emph-limit=60, "
	"own-alloc-emph-limit=1.2,\n"
	"            node=NAME*\n";

#define PLAIN_OPTIONS \
	" type depth direction limit show-below-limit intermediate leafs size-range include-only " \
	"include-only-args stop " \
	"ignore ignore-middle no-ignore join cluster show-args keep-types keep-paths keep-filenames " \
	"emph-limit " \
	"own-alloc-emph-limit own-alloc-limit node show-references progress verbose "

/// Each preset stands for a list of values of `stop` or `ignore`.
static const struct {
	const char *name, *option, *prefixes;
} presets[] = {
	{ "ignore-libc-allocs", "stop",
	  "strdup __strdup strndup fopen _IO_ opendir dlopen setlocale getaddrinfo" },
	{ "ignore-font-allocs", "stop", "FT_ Fc Xft pango_" },
	{ "ignore-glib-internals", "ignore", "g_ _g_" },
	{ "ignore-gtk-internals", "ignore", "gtk_ _gtk_ gdk_ _gdk_" },
	{ "ignore-qt-internals", "ignore",
	  "QMetaObject:: QObject:: QCoreApplication QApplication QEventLoop:: QEventDispatcher" },
};

struct setting {
	char *name, *value;
};

struct function {
	uint32_t label, cluster; ///< Strings of the graph.
	struct amount through, own;
	uint64_t last_event; ///< So that recursion counts once.
	bool is_called, calls, is_marked, is_shown;
};

struct edge {
	uint32_t caller, callee;
};

struct graph {
	ARRAY(struct setting) settings;
	struct range sizes;
	bool by_count;
	struct string_pool strings;
	ARRAY(struct function) functions;
	ARRAY(struct edge) edges;
	struct map by_label, known_edges;
	ARRAY(struct frame_name) stack; ///< Of the event in hand, innermost first.
	struct amount total;
};

static void clear_stack(struct graph *graph)
{
	ARRAY_EACH(name, &graph->stack)
		drop_frame_name(name);
	graph->stack.count = 0;
}

static void drop_graph(struct graph *graph)
{
	ARRAY_EACH(setting, &graph->settings) {
		free(setting->name);
		free(setting->value);
	}
	clear_stack(graph);
	array_free(&graph->settings);
	array_free(&graph->stack);
	array_free(&graph->functions);
	array_free(&graph->edges);
	string_pool_free(&graph->strings);
	map_free(&graph->by_label);
	map_free(&graph->known_edges);
}

static const char *value_of(const struct graph *graph, const char *name, const char *otherwise)
{
	ARRAY_EACH(setting, &graph->settings)
		otherwise = strcmp(setting->name, name) == 0 ? setting->value : otherwise;
	return otherwise;
}

static bool is_on(const struct graph *graph, const char *name, bool otherwise)
{
	return strcasecmp(value_of(graph, name, otherwise ? "yes" : "no"), "yes") == 0;
}

/// The value of the option `name` that starts `text`, or with `anywhere` that is in it. NULL if none does.
static const char *match(const struct graph *graph, const char *name, const char *text, bool anywhere)
{
	ARRAY_EACH(setting, &graph->settings) {
		const char *found =
			text && strcmp(setting->name, name) == 0 ? strstr(text, setting->value) : NULL;
		if (found && (anywhere || found == text))
			return setting->value;
	}
	return NULL;
}

static struct error *add_setting(struct graph *graph, const char *word)
{
	size_t length = strcspn(word, "=");
	struct setting setting = { string_copy_n(word, length),
				   string_copy(word[length] ? word + length + 1 : "yes") };
	array_add(&graph->settings, setting);
	for (size_t i = 0; i < LENGTH(presets); i++) {
		if (strcmp(setting.name, presets[i].name) != 0)
			continue;
		SCOPED(memory) char *prefixes = string_copy(presets[i].prefixes);
		for (char *rest = prefixes, *prefix;
		     is_on(graph, presets[i].name, false) && (prefix = strsep(&rest, " "));)
			array_add(&graph->settings, { string_copy(presets[i].option), string_copy(prefix) });
		return NULL;
	}
	SCOPED(memory) char *spaced = string_format(" %s ", setting.name);
	if (!strstr(PLAIN_OPTIONS, spaced))
		return error_new("there is no option --%s; see --help", setting.name);
	if (strstr(" keep-types show-references progress verbose ", spaced))
		tool_warn("--%s does nothing here", setting.name);
	char *end = NULL;
	if (strstr(" depth limit emph-limit own-alloc-emph-limit own-alloc-limit ", spaced) &&
	    (strtod(setting.value, &end) < 0 || end == setting.value || *end))
		return error_new("--%s takes a number, not '%s'", setting.name, setting.value);
	return strcmp(setting.name, "size-range") == 0 ? range_parse(setting.value, parse_size, &graph->sizes)
						       : NULL;
}

/// A frame without a name stands for its library: `libc` for /lib/libc.so.6.
static char *label_of(const struct graph *graph, const struct frame_name *name)
{
	const char *file = name->file ? name->file : name->module, *joined = match(graph, "join", file, true);
	if (joined || (joined = match(graph, "join", name->function, false)))
		return string_copy(joined);
	if (!name->function)
		return string_copy_n(basename(file), strcspn(basename(file), "."));
	if (!file || !is_on(graph, "keep-filenames", true))
		return string_format("%s()", name->function);
	return string_format("%s()\nin %s", name->function,
			     is_on(graph, "keep-paths", false) ? file : basename(file));
}

/// Counts the event for a function, which calls `callee` unless that is 0. Takes over `label`.
static uint32_t visit(struct graph *graph, char *label, uint32_t callee, uint64_t size)
{
	uint32_t text = string_pool_intern(&graph->strings, label), number = map_get(&graph->by_label, text);
	free(label);
	if (!number)
		map_put(&graph->by_label, text,
			number = (uint32_t)array_add(&graph->functions, { text }) + 1);
	struct function *function = &graph->functions.items[number - 1];
	if (function->last_event != graph->total.count)
		amount_add(&function->through, (struct amount){ 1, size });
	function->last_event = graph->total.count;
	if (callee && !map_get(&graph->known_edges, map_pair(number, callee))) {
		map_put(&graph->known_edges, map_pair(number, callee), 1);
		array_add(&graph->edges, { number - 1, callee - 1 });
		function->calls = graph->functions.items[callee - 1].is_called = true;
	}
	return number;
}

static bool is_ignored(const struct graph *graph, const char *function)
{
	return (match(graph, "ignore", function, false) || match(graph, "ignore-middle", function, true)) &&
	       !match(graph, "no-ignore", function, false);
}

static void add_event(struct graph *graph, const struct trace_event *event)
{
	const char *wanted_arguments = value_of(graph, "include-only-args", "");
	if (event->is_free || !range_holds(graph->sizes, event->size) ||
	    !strstr(event->arguments, wanted_arguments))
		return;
	clear_stack(graph);
	bool is_included = !value_of(graph, "include-only", NULL) ||
			   match(graph, "include-only", event->function, false);
	size_t first = 0;
	bool is_stopped = false;
	for (const char *names = event->names; *names;) {
		SCOPED(memory) char *line = lines_take(&names);
		struct frame_name name = frame_name_parse(line);
		size_t at = array_add(&graph->stack, name);
		is_included |= match(graph, "include-only", name.function, false) != NULL;
		if (match(graph, "stop", name.function, false)) {
			first = at;
			is_stopped = true;
		}
	}
	if (!is_included)
		return;
	amount_add(&graph->total, (struct amount){ 1, event->size });
	const char *arguments = is_on(graph, "show-args", false) ? event->arguments : "";
	uint32_t callee =
		is_stopped
			? 0
			: visit(graph,
				string_format("%s%s%s", event->function, *arguments ? "\n" : "", arguments),
				0, event->size);
	bool has_owner = false;
	for (const struct frame_name *name = graph->stack.items + first;
	     name < graph->stack.items + graph->stack.count; name++) {
		if ((!name->function && !name->module) || is_ignored(graph, name->function))
			continue;
		callee = visit(graph, label_of(graph, name), callee, event->size);
		struct function *function = &graph->functions.items[callee - 1];
		const char *cluster = match(graph, "cluster", name->file ? name->file : name->module, true);
		function->cluster = string_pool_intern(
			&graph->strings, cluster ? cluster : match(graph, "cluster", name->function, false));
		function->is_marked |= match(graph, "node", name->function, false) != NULL;
		amount_add(&function->own, (struct amount){ !has_owner, has_owner ? 0 : event->size });
		has_owner = true;
	}
}

static void print_escaped(const char *text)
{
	for (; *text; text++) {
		if (strchr("\"\\\n", *text))
			putchar('\\');
		putchar(*text == '\n' ? 'n' : (uint8_t)*text < ' ' ? '?' : *text);
	}
}

static double percent(const struct graph *graph, struct amount amount)
{
	double total = (double)(graph->by_count ? graph->total.count : graph->total.bytes);
	return total > 0 ? 100 * (double)(graph->by_count ? amount.count : amount.bytes) / total : 0;
}

static void print_function(const struct graph *graph, const struct function *function)
{
	size_t number = (size_t)(function - graph->functions.items);
	if (function->cluster) {
		printf("subgraph cluster_%u { label=\"", function->cluster);
		print_escaped(string_pool_text(&graph->strings, function->cluster));
		printf("\"; N%zu; }\n", number);
	}
	const char *own_limit =
		value_of(graph, "own-alloc-emph-limit", value_of(graph, "own-alloc-limit", "1.2"));
	double share = percent(graph, function->through);
	printf("N%zu [label=\"", number);
	print_escaped(string_pool_text(&graph->strings, function->label));
	printf("\\n%.0f%% (%" PRIu64 "KB / %" PRIu64 ")\"%s%s%s%s];\n", share,
	       (function->through.bytes + 512) / 1024, function->through.count,
	       share >= strtod(value_of(graph, "emph-limit", "60"), NULL) ? " style=bold color=red" : "",
	       function->is_called && function->calls ? ""
						      : " shape=diamond style=filled fillcolor=lightgray",
	       percent(graph, function->own) >= strtod(own_limit, NULL) ? " peripheries=2" : "",
	       function->is_marked ? " fontcolor=blue" : "");
}

static void print_graph(struct graph *graph, const struct trace *trace, double limit)
{
	printf("digraph alloc_graph {\nrankdir=%s;\nlabelloc=\"t\";\nlabel=\"Allocation %s totals "
	       "callgraph\\n"
	       "Functions with at least %.1f%% of the total, in ",
	       strcasecmp(value_of(graph, "direction", "tb"), "bt") == 0 ? "BT" : "TB",
	       graph->by_count ? "count" : "size", limit);
	print_escaped(trace->header[KEY_PROCESS] ? trace->header[KEY_PROCESS] : "the trace");
	puts("\";");
	struct function *functions = graph->functions.items;
	ARRAY_EACH(function, &graph->functions) {
		bool is_middle = function->calls && function->is_called && !function->own.count;
		function->is_shown =
			function->is_marked || (percent(graph, function->through) >= limit &&
						(function->calls || is_on(graph, "leafs", true)) &&
						(!is_middle || is_on(graph, "intermediate", true)));
		if (function->is_shown)
			print_function(graph, function);
	}
	SCOPED(map) struct map small = { 0 };
	ARRAY_EACH(edge, &graph->edges) {
		const struct function *callee = &functions[edge->callee];
		bool is_small =
			percent(graph, callee->through) < limit && is_on(graph, "show-below-limit", true);
		if (!functions[edge->caller].is_shown || (!callee->is_shown && !is_small))
			continue;
		if (!callee->is_shown && !map_get(&small, edge->callee))
			print_function(graph, callee);
		map_put(&small, edge->callee, 1);
		printf("N%u -> N%u;\n", edge->caller, edge->callee);
	}
	puts("}");
}

static struct error *draw_topmost(struct graph *graph, const char *path)
{
	SCOPED(trace_leaks) struct trace_leaks leaks = { 0 };
	TRY(trace_leaks_read(path, &leaks));
	trace_leaks_sort_blocks(&leaks);
	size_t count = leaks.set.entries.count, depth = strtoul(value_of(graph, "depth", "3"), NULL, 10);
	for (size_t i = count - LESSER(depth, count); i < count; i++)
		add_event(graph, leaks.set.entries.items[i].data);
	print_graph(graph, leaks.set.trace, 0);
	return NULL;
}

static struct error *draw(char **argv)
{
	if (tool_wants_help(argv))
		return tool_help(help);
	SCOPED(graph) struct graph graph = { .sizes = WHOLE_RANGE };
	const char *path = NULL;
	for (argv++; *argv; argv++) {
		if (strncmp(*argv, "--", 2) == 0)
			TRY(add_setting(&graph, *argv + 2));
		else if (path)
			return error_new("'%s' is one trace too many", *argv);
		else
			path = *argv;
	}
	const char *type = value_of(&graph, "type", "graph");
	graph.by_count = strcmp(type, "count") == 0;
	if (strcmp(type, "topmost") == 0)
		return draw_topmost(&graph, path);
	if (!graph.by_count && strcmp(type, "graph") != 0)
		return error_new("'%s' is not a type; choose graph, count or topmost", type);
	SCOPED(trace_reader) struct trace_reader *reader = NULL;
	TRY(trace_reader_open(path, &reader));
	for (struct trace_event event; trace_reader_next(reader, &event);)
		add_event(&graph, &event);
	if (!graph.edges.count && graph.total.count)
		tool_warn("no frame has a name; sp-rtrace-postproc -r adds them");
	print_graph(&graph, trace_reader_tables(reader), strtod(value_of(&graph, "limit", "10"), NULL));
	return trace_reader_check(reader);
}

int rtrace_calltree_main(__attribute__((unused)) int argc, char **argv)
{
	return tool_finish(draw(argv));
}
