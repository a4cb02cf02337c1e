/// Writes the output files of `malt` for each recorded process.
#include "base/file.h"
#include "base/memory.h"
#include "base/wildcard.h"
#include "compat/malt/job.h"
#include "compat/malt/settings.h"
#include "compat/portions.h"
#include "views/export/malt/malt.h"
#include "views/export/text.h"

#include <string.h>

char *malt_output_name(const struct malt_config *config, const char *program, int32_t id, const char *suffix)
{
	SCOPED(memory) char *number = string_format("%d", id);
	const char *fields[] = { program, number, suffix };
	struct buffer name = { 0 };
	for (const char *at = malt_text(config, MALT_NAME); *at; at++) {
		if (*at == '%' && at[1] >= '1' && at[1] <= '3') {
			const char *field = fields[*++at - '1'];
			buffer_add(&name, field, strlen(field));
		} else {
			at += at[0] == '%' && at[1] == '%';
			buffer_add(&name, at, 1);
		}
	}
	buffer_add(&name, "", 1);
	return (char *)name.items;
}

char *malt_program_name(const struct profile *profile, uint32_t row)
{
	const struct process *process = &profile->processes.items[row];
	const char *name = basename(profile_text(profile, process->executable));
	const char *command = profile_text(profile, process->command), *end = strstr(command, ".py");
	while (end && !strchr(" '", end[3]))
		end = strstr(end + 1, ".py");
	if (strncmp(name, "python", strlen("python")) != 0 || !end)
		return string_copy(name);
	const char *start = end;
	while (start > command && !strchr(" /'", start[-1]))
		start--;
	char *script = string_copy_n(start, (size_t)(end + 3 - start));
	for (char *dot = script; (dot = strchr(dot, '.'));)
		*dot = '-';
	return script;
}

int32_t malt_process_id(const struct malt_job *job, const struct profile *profile, uint32_t process)
{
	if (job->rank < 0)
		return profile->processes.items[process].pid;
	// A wrapper script and the program that it starts both get the rank; a second process of one name
	// does not.
	const struct process *own = &profile->processes.items[process];
	for (const struct process *other = profile->processes.items + 1; other < own; other++)
		if (other->executable == own->executable && other->pid != own->pid)
			return own->pid;
	return job->rank;
}

struct output {
	const struct query *query;
	struct malt_options options;
};

static struct error *write_profile(FILE *out, const void *context)
{
	const struct output *output = context;
	return malt_write(output->query, &output->options, out);
}

static struct error *write_ini(FILE *out, const void *context)
{
	malt_write_ini(&((const struct output *)context)->options.config, out);
	return NULL;
}

/// JSON comes last, so that it stays if all have one name.
static const struct format {
	enum malt_key key;
	const char *suffix;
	stream_writer *write;
	enum malt_format form;
} formats[] = { { MALT_INI, "ini", write_ini },
		{ MALT_CALLGRIND, "callgrind", write_profile, MALT_AS_CALLGRIND },
		{ MALT_LUA, "lua", write_profile, MALT_AS_LUA },
		{ MALT_JSON, "json", write_profile, MALT_AS_JSON } };

static void list_wrappers(const struct malt_job *job, struct string_pool *texts, struct text_list *symbols)
{
	ARRAY_EACH(list, &job->wraps)
		for (const char *at = *list; (at = strchr(at, ':')); at++)
			array_add(symbols,
				  string_pool_format(texts, "%.*s", (int)strcspn(at + 1, ","), at + 1));
}

static struct error *write_process(const struct malt_job *job, struct analysis *analysis, uint32_t row)
{
	const struct malt_config *config = &job->config;
	SCOPED(portion) struct portion portion = { 0 };
	TRY(portion_take(analysis, row, &portion));
	SCOPED(array) struct text_list wrappers = { 0 };
	SCOPED(string_pool) struct string_pool texts = { 0 };
	list_wrappers(job, &texts, &wrappers);
	int32_t id = malt_process_id(job, analysis->profile, row);
	SCOPED(memory) char *program = malt_program_name(analysis->profile, row);
	SCOPED(memory)
	char *trace_path = job->log_path ? malt_output_name(config, program, id, "trace") : NULL;
	struct output output = { portion.query,
				 { .config = *config,
				   .wrappers = wrappers,
				   .process = row,
				   .caveat = portion.is_exact ? NULL : PORTION_CAVEAT,
				   .trace_path = trace_path,
				   .machine_bytes =
					   (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize(),
				   .with_mappings = malt_flag(config, MALT_C_MMAP) } };
	for (const struct format *format = formats; format < formats + LENGTH(formats); format++) {
		if (!malt_flag(config, format->key))
			continue;
		SCOPED(memory) char *path = malt_output_name(config, program, id, format->suffix);
		output.options.format = format->form;
		TRY(file_replace(path, format->write, &output));
		if (!malt_is(config, MALT_VERBOSITY, "silent"))
			malt_say("profile dump done : %s ...", path);
	}
	return NULL;
}

/// Whether the filters let the process be recorded.
static bool is_chosen(const struct malt_config *config, const struct profile *profile, uint32_t row)
{
	const struct process *process = &profile->processes.items[row];
	if (!process_has_portion(process) || (process->parent && !malt_flag(config, MALT_CHILDREN)))
		return false;
	const char *wanted = malt_text(config, MALT_EXE);
	return !*wanted || process->peak_bytes ||
	       wildcard_matches(wanted, basename(profile_text(profile, process->executable)));
}

static void forget_names(struct profile *profile)
{
	ROWS_EACH(frame, &profile->frames)
		if (frame->kind == FRAME_NATIVE)
			frame->place = 0;
}

bool malt_deliver(struct profile *profile, bool is_final, void *context)
{
	const struct malt_job *job = context;
	if (!malt_flag(&job->config, MALT_RESOLVE))
		forget_names(profile);
	struct stack_options shown = malt_stack_options(&job->config);
	SCOPED(analysis) struct analysis *analysis = analysis_new(profile, &shown);
	ARRAY_EACH(note, &profile->notes)
		if (is_final && !malt_is(&job->config, MALT_VERBOSITY, "silent"))
			malt_say("%s", profile_text(profile, note->text));
	bool succeeded = true;
	// The first process comes last, so that its files stay if all have one name.
	for (uint32_t row = (uint32_t)profile->processes.count - 1; row; row--) {
		SCOPED(error)
		struct error *err =
			is_chosen(&job->config, profile, row) ? write_process(job, analysis, row) : NULL;
		if (err)
			terminal_say("%s", error_text(err));
		succeeded &= !err;
	}
	return succeeded;
}
