/// `heaptally log`: prints and filters an event log.
#include "cli/command.h"
#include "cli/log_input.h"
#include "cli/selectors.h"
#include "views/log/events.h"

struct log_settings {
	struct selectors selectors;
	struct event_limits limits;
	struct event_style style;
};

#define FIELD(name) offsetof(struct log_settings, name)

static struct error *print_log(struct invocation *call)
{
	const struct log_settings *settings = call->settings;
	SCOPED(log_reader) struct log_reader *log = NULL;
	TRY(log_open_named(call->operands[0], NULL, &log));
	SCOPED(event_stream) struct event_stream *stream = NULL;
	TRY(event_stream_new(log, &settings->selectors.selection, &settings->selectors.stacks,
			     settings->limits, &stream));
	events_print(stream, settings->style, stdout);
	log_warn_of_truncation(log, call->operands[0]);
	return NULL;
}

static const struct option_spec options[] = {
	{ "stacks", 's', NULL, "print whole stacks, and not only your own frame", OPTION_FLAG,
	  FIELD(style.stacks) },
	{ "json", 0, NULL, "print one JSON object on each line", OPTION_FLAG, FIELD(style.json) },
	{ "min-size", 0, NULL, "only blocks of at least this size", OPTION_SIZE, FIELD(limits.min_bytes) },
	{ "max-size", 0, NULL, "only blocks of at most this size", OPTION_SIZE, FIELD(limits.max_bytes) },
	{ 0 },
};
static const struct option_group group = { .options = options };
static const struct option_use groups[] = { { &group, 0 }, { &selector_options, FIELD(selectors) }, { 0 } };

const struct command log_command = {
	.name = "log",
	.summary = "Print the events that `run --log` wrote",
	.operands = "FILE",
	.description =
		"Prints each event on a line: seconds since the start, process and thread, what happened, "
		"its "
		"arguments and the place in the code. A log that was cut off, or is still being written, is "
		"read as far as it is whole.\n\n"
		"A context, a pattern or a size selects allocations, and their frees come with them.",
	.examples = "heaptally log app.4120.tlog --from loaded --to 12s\n"
		    "heaptally log app.4120.tlog --min-size 1M --stacks\n"
		    "heaptally log app.4120.tlog --resource fd --json\n",
	.groups = groups,
	.refused = (const char *const[]){ "at", "metric", NULL },
	.settings_size = sizeof(struct log_settings),
	.min_operands = 1,
	.max_operands = 1,
	.run = print_log,
};
