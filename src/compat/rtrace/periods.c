/// Cuts an event log into one sp-rtrace trace for each process and period of tracing.
#include "compat/rtrace/periods.h"

#include "base/memory.h"
#include "compat/rtrace/binary_writer.h"
#include "compat/rtrace/library/marks.h"
#include "compat/rtrace/page_files.h"
#include "compat/rtrace/tool.h"

#include <errno.h>
#include <string.h>

enum {
	MAX_OPEN_FILES = 64
};

/// One process's trace of the current period.
struct output {
	char *path; ///< NULL until its first event.
	FILE *file; ///< NULL while it is closed to save descriptors.
	struct map mapped_modules, seen_nodes;
};

struct cutter {
	struct periods *periods;
	struct translation *translation;
	const struct profile *profile;
	ARRAY(struct output) outputs; ///< By process.
	size_t open_count;
	uint64_t period_start_us;
	uint32_t first_process; ///< The first process's latest row. Each period gives it a trace, even an
				///< empty one.
	bool has_output;
};

static void drop_output(struct output *output)
{
	drop_file(&output->file);
	free(output->path);
	map_free(&output->mapped_modules);
	map_free(&output->seen_nodes);
	*output = (struct output){ 0 };
}

static void drop_cutter(struct cutter *cutter)
{
	ARRAY_EACH(output, &cutter->outputs)
		drop_output(output);
	array_free(&cutter->outputs);
}

static struct error *close_output(struct cutter *cutter, struct output *output)
{
	SCOPED(file) FILE *file = TAKE(output->file);
	cutter->open_count -= file != NULL;
	return file ? stream_check(file, output->path) : NULL;
}

/// Row 0 stands for the first process, which the log does not name before its first event.
static int32_t pid_of(const struct cutter *cutter, uint32_t row)
{
	return row ? cutter->profile->processes.items[row].pid : cutter->periods->pid;
}

static struct error *start_output(struct cutter *cutter, uint32_t row, struct output *output)
{
	const struct periods *periods = cutter->periods;
	int32_t pid = pid_of(cutter, row);
	TRY(output_create(periods->postproc ? periods->work_folder : periods->folder, pid, "rtrace",
			  &output->path, &output->file));
	const char *command =
		row ? profile_text(cutter->profile, cutter->profile->processes.items[row].command)
		    : periods->command;
	bool is_quoted = *command == '\'';
	SCOPED(memory)
	char *name = string_copy_n(command + is_quoted, strcspn(command + is_quoted, is_quoted ? "'" : " "));
	struct binary_process about = { name, (uint32_t)pid, (uint32_t)periods->translation.depth,
					cutter->profile->run.started_unix_ns / 1000 +
						cutter->period_start_us };
	binary_write_start(&about, &cutter->translation->tables, output->file);
	cutter->has_output = true;
	return NULL;
}

static struct error *open_output(struct cutter *cutter, uint32_t process)
{
	struct output *output = &cutter->outputs.items[process];
	if (output->file)
		return NULL;
	if (cutter->open_count == MAX_OPEN_FILES)
		ARRAY_EACH(other, &cutter->outputs)
			TRY(close_output(cutter, other));
	if (!output->path)
		TRY(start_output(cutter, process, output));
	else if (!(output->file = fopen(output->path, "ae")))
		return error_from_errno(errno, "cannot write %s", output->path);
	cutter->open_count++;
	return NULL;
}

static void write_mapping(uint32_t module, const struct trace_mapping *mapping, void *context)
{
	struct output *output = context;
	if (map_get(&output->mapped_modules, module))
		return;
	map_put(&output->mapped_modules, module, 1);
	binary_write_mapping(mapping, output->file);
}

static struct error *write_event(struct cutter *cutter, const struct log_event *logged,
				 const struct trace_event *event)
{
	struct output *output = &cutter->outputs.items[logged->process];
	TRY(open_output(cutter, logged->process));
	if (event->frame_count && !map_get(&output->seen_nodes, logged->node)) {
		map_put(&output->seen_nodes, logged->node, 1);
		translation_each_module(cutter->translation, logged->node, write_mapping, output);
	}
	binary_write_event(event, output->file);
	return NULL;
}

/// A mark belongs to no process, so this one names its own.
static struct error *write_heap_status(struct cutter *cutter, const char *mark)
{
	if (!mark || strncmp(mark, HEAP_MARK_PREFIX, strlen(HEAP_MARK_PREFIX)) != 0)
		return NULL;
	char *rest = NULL;
	uint64_t pid = strtoull(mark + strlen(HEAP_MARK_PREFIX), &rest, 16), status[HEAP_FIELD_COUNT] = { 0 };
	for (size_t i = 0; i < HEAP_FIELD_COUNT; i++)
		status[i] = i == HEAP_LOWEST || i == HEAP_HIGHEST ? 0 : strtoull(rest, &rest, 16);
	for (uint32_t row = (uint32_t)cutter->outputs.count; row-- > 1;) {
		if ((uint64_t)cutter->profile->processes.items[row].pid != pid ||
		    !cutter->outputs.items[row].path)
			continue;
		TRY(open_output(cutter, row));
		binary_write_heap_status(status, cutter->outputs.items[row].file);
		break;
	}
	return NULL;
}

static void announce(struct periods *periods, const char *kind, const char *path)
{
	SCOPED(memory) char *line = string_format("INFO: Created %s log file %s\n", kind, path);
	buffer_add(&periods->announcements, line, strlen(line));
}

static struct error *finish_output(struct cutter *cutter, uint32_t process)
{
	struct periods *periods = cutter->periods;
	struct output *output = &cutter->outputs.items[process];
	if (periods->pages) {
		TRY(open_output(cutter, process));
		TRY(page_files_attach(periods->pages, pid_of(cutter, process), periods->folder,
				      output->file));
	}
	TRY(close_output(cutter, output));
	if (!periods->postproc) {
		announce(periods, "binary", output->path);
		return NULL;
	}
	struct postproc_options options = *periods->postproc;
	SCOPED(memory) char *created = NULL;
	options.input = output->path;
	TRY(postproc_run(&options, &created));
	unlink(output->path);
	if (created)
		announce(periods, "text", created);
	return NULL;
}

static struct error *finish_period(struct cutter *cutter)
{
	if (!cutter->has_output)
		TRY(open_output(cutter, cutter->first_process));
	for (uint32_t process = 0; process < cutter->outputs.count; process++) {
		if (cutter->outputs.items[process].path)
			TRY(finish_output(cutter, process));
		drop_output(&cutter->outputs.items[process]);
	}
	cutter->has_output = false;
	cutter->periods->written_count++;
	return NULL;
}

static void note_start(struct cutter *cutter, uint32_t process)
{
	const struct process *processes = cutter->profile->processes.items;
	if (!cutter->first_process || processes[process].pid == processes[cutter->first_process].pid)
		cutter->first_process = process;
}

static struct error *cut(struct cutter *cutter, bool is_last)
{
	struct translation *translation = cutter->translation;
	struct periods *periods = cutter->periods;
	bool is_on = periods->translation.starts_on;
	size_t period = 0;
	struct log_event logged;
	for (uint64_t position = 0; (is_last || periods->written_count < translation->closed_period_count) &&
				    log_reader_next(translation->log, &logged);
	     position++) {
		bool is_wanted = is_on && period >= periods->written_count;
		struct trace_event event;
		if (logged.kind == LOG_START)
			note_start(cutter, logged.process);
		if (is_wanted && translation_convert(translation, &logged, position, &event))
			TRY(write_event(cutter, &logged, &event));
		if (is_wanted && logged.kind == LOG_MARK)
			TRY(write_heap_status(cutter, logged.text));
		if (translation_is_on(&logged, is_on) == is_on)
			continue;
		if (is_wanted)
			TRY(finish_period(cutter));
		period += is_on;
		is_on = !is_on;
		cutter->period_start_us = logged.time_us;
	}
	// Only a process that has the agent can have been toggled.
	bool has_agent = cutter->first_process || cutter->period_start_us;
	if (is_last && !has_agent)
		return error_new("no process was traced: the program did not start, or is linked statically "
				 "or set-user-ID");
	return is_last && is_on ? finish_period(cutter) : NULL;
}

struct error *periods_write(struct periods *periods, const char *log_path, bool is_last)
{
	SCOPED(log_reader) struct log_reader *log = NULL;
	TRY(log_reader_open(log_path, &log));
	SCOPED(translation) struct translation translation = { &periods->translation, log };
	translation_prepare(&translation);
	SCOPED(cutter) struct cutter cutter = { periods, &translation, log_reader_tables(log) };
	array_extend(&cutter.outputs, cutter.profile->processes.count);
	TRY(cut(&cutter, is_last));
	if (is_last && log_reader_truncation(log))
		tool_warn("the traces do not hold the whole run, since the log of events does not: %s",
			  log_reader_truncation(log));
	return NULL;
}

struct error *periods_count_closed(const struct periods *periods, const char *log_path, size_t *count)
{
	SCOPED(log_reader) struct log_reader *log = NULL;
	TRY(log_reader_open(log_path, &log));
	SCOPED(translation) struct translation translation = { &periods->translation, log };
	translation_prepare(&translation);
	*count = translation.closed_period_count;
	return NULL;
}
