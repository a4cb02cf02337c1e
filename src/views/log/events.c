/// Prints the events of an event log, one to a line.
#include "views/log/events.h"

#include "base/clock.h"
#include "base/memory.h"
#include "query/groups.h"
#include "views/json/document.h"
#include "views/text/page.h"

#include <inttypes.h>

enum {
	LABEL_COLUMNS = 200,
	FIRST_ADDRESS = 1 << 16, ///< Smaller ids, such as descriptors, are shown in decimal.
};

static const char *const kind_names[LOG_KIND_COUNT] = { "alloc",    "free",  "restore", "context", "mark",
							"snapshot", "start", "end",     "return" };

struct printer {
	const struct stacks *stacks;
	const struct profile *tables;
	struct event_style style;
	struct page page;
	struct label_list labels;
	char **label_texts; ///< By label, made on first use.
};

static struct stack_end end_of(const struct printer *printer, const struct log_event *event,
			       bool is_own_frame)
{
	uint32_t node = event->site ? stacks_node_of(printer->stacks, event->site)
				    : stacks_shown_node(printer->stacks, event->node);
	return stacks_end(printer->stacks, node, is_own_frame);
}

static const char *entry_of(const struct profile *tables, const struct log_event *event)
{
	return profile_text(tables, tables->sites.items[event->site].entry);
}

static void write_block(struct printer *printer, struct json_writer *json, const struct log_event *event)
{
	const struct profile *tables = printer->tables;
	json_put_text(json, "resource", profile_text(tables, tables->resources.items[event->resource].name));
	json_put_count(json, "id", event->id);
	if (event->kind == LOG_ALLOCATE) {
		json_put_count(json, "size", event->size);
		json_put_text(json, "entry", entry_of(tables, event));
	}
	if (event->is_resize)
		json_put_bool(json, "resize", true);
	if (event->old_id)
		json_put_count(json, "old_id", event->old_id);
	if (event->is_unmatched)
		json_put_bool(json, "stray", true);
	if (!event->node)
		return;
	json_put_label(json, "place",
		       stacks_label(printer->stacks,
				    stacks_innermost(printer->stacks, end_of(printer, event, true))));
	if (!printer->style.stacks)
		return;
	stacks_expand(printer->stacks, end_of(printer, event, false), &printer->labels);
	json_begin_list(json, "stack");
	ARRAY_EACH(label, &printer->labels)
		json_put_label(json, NULL, stacks_label(printer->stacks, *label));
	json_end_list(json);
}

static void write_event(struct printer *printer, const struct log_event *event)
{
	const struct profile *tables = printer->tables;
	const struct process *process = &tables->processes.items[event->process];
	struct json_writer json = { printer->page.out };
	json_begin_object(&json, NULL);
	json_put_seconds(&json, "time", event->time_us * NS_PER_US);
	json_put_text(&json, "event", kind_names[event->kind]);
	if (event->process)
		json_put_integer(&json, "pid", process->pid);
	if (event->thread)
		json_put_integer(&json, "tid", tables->threads.items[event->thread].tid);
	if (event->context) {
		SCOPED(memory) char *path = context_path(tables, event->context);
		json_put_text(&json, "context", path);
	}
	if (event->kind == LOG_START)
		json_put_text(&json, "command", profile_text(tables, process->command));
	if (event->text)
		json_put_text(&json, "text", event->text);
	if (event->kind <= LOG_RESTORE)
		write_block(printer, &json, event);
	json_end_object(&json);
}

static void print_label(struct printer *printer, const char *lead, uint32_t label)
{
	char **text = &printer->label_texts[label];
	if (!*text)
		*text = page_fit_label(&printer->page, stacks_label(printer->stacks, label), LABEL_COLUMNS);
	fputs(lead, printer->page.out);
	page_print(&printer->page, STYLE_PLAIN, "%s", *text);
}

static void print_block(struct printer *printer, const struct log_event *event)
{
	const struct profile *tables = printer->tables;
	const struct resource *resource = &tables->resources.items[event->resource];
	struct page *page = &printer->page;
	if (event->resource)
		page_print(page, STYLE_PLAIN, "%s ", profile_text(tables, resource->name));
	fprintf(page->out, event->id < FIRST_ADDRESS ? "%" PRIu64 : "%#" PRIx64, event->id);
	if (event->kind == LOG_ALLOCATE && resource->sized)
		fprintf(page->out, " %" PRIu64, event->size);
	if (event->kind == LOG_ALLOCATE)
		page_print(page, STYLE_PLAIN, " %s", entry_of(tables, event));
	if (event->old_id)
		fprintf(page->out, " of %#" PRIx64, event->old_id);
	if (event->kind == LOG_RELEASE)
		fprintf(page->out, "%s%s", event->is_resize ? " by realloc" : "",
			event->is_unmatched ? " (not recorded)" : "");
	if (event->text)
		page_print(page, STYLE_PLAIN, " \"%s\"", event->text);
}

static void print_event(struct printer *printer, const struct log_event *event)
{
	const struct profile *tables = printer->tables;
	const struct process *process = &tables->processes.items[event->process];
	struct page *page = &printer->page;
	fprintf(page->out, "%" PRIu64 ".%06" PRIu64 " %d/%d %-8s ", event->time_us / 1000000,
		event->time_us % 1000000, process->pid, tables->threads.items[event->thread].tid,
		kind_names[event->kind]);
	if (event->kind <= LOG_RESTORE)
		print_block(printer, event);
	else if (event->kind != LOG_CONTEXT)
		page_print(page, STYLE_PLAIN, "%s",
			   event->text ? event->text : profile_text(tables, process->command));
	if (event->kind == LOG_CONTEXT || (event->kind == LOG_ALLOCATE && event->context)) {
		SCOPED(memory) char *path = context_path(tables, event->context);
		page_print(page, STYLE_PLAIN, event->kind == LOG_CONTEXT ? "[%s]" : " [%s]",
			   event->context ? path : "");
	}
	if (event->node && printer->style.stacks) {
		stacks_expand(printer->stacks, end_of(printer, event, false), &printer->labels);
		while (printer->labels.count)
			print_label(printer, "\n\t", printer->labels.items[--printer->labels.count]);
	} else if (event->node) {
		print_label(printer, "  ", stacks_innermost(printer->stacks, end_of(printer, event, true)));
	}
	page_end_line(page);
}

void events_print(struct event_stream *stream, struct event_style style, FILE *out)
{
	const struct stacks *stacks = event_stream_stacks(stream);
	struct printer printer = { stacks, stacks->profile, style, page_open(out, 0),
				   .label_texts = NEW_ARRAY(char *, stacks->labels.count) };
	for (struct log_event event; !ferror(out) && event_stream_next(stream, &event);)
		(style.json ? write_event : print_event)(&printer, &event);
	for (size_t i = 0; i < stacks->labels.count; i++)
		free(printer.label_texts[i]);
	free(printer.label_texts);
	array_free(&printer.labels);
}
