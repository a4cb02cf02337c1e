/// Writes the files of `heaptally massif`: one for each process, and one for the whole tree.
#include "base/file.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "base/wildcard.h"
#include "compat/massif/job.h"
#include "compat/portions.h"

#include <string.h>

void massif_say(const struct massif_job *job, const char *format, ...)
{
	if (job->is_quiet)
		return;
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *text = string_vformat(format, arguments);
	va_end(arguments);
	SCOPED(file) FILE *log = job->log_path ? fopen(job->log_path, "ae") : NULL;
	if (log)
		fprintf(log, "heaptally: %s\n", text);
	else
		terminal_say("%s", text);
}

struct error *massif_output_name(const char *pattern, const char *id, char **out)
{
	SCOPED(array) struct buffer name = { 0 };
	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%') {
			buffer_add(&name, at, 1);
		} else if (*at == 'p') {
			buffer_add(&name, id, strlen(id));
		} else if (strncmp(at, "q{", 2) == 0 && strchr(at, '}')) {
			SCOPED(memory) char *variable = string_copy_n(at + 2, strcspn(at + 2, "}"));
			const char *value = getenv(variable);
			if (!value)
				return error_new("the variable %s is not set", variable);
			buffer_add(&name, value, strlen(value));
			at += strcspn(at, "}");
		} else {
			return error_new("a %% must start %%p, %%q{VARIABLE} or %%%%");
		}
	}
	if (!name.count)
		return error_new("it needs a name");
	*out = string_copy_n((const char *)name.items, name.count);
	return NULL;
}

static bool is_ignored(const struct massif_job *job, const struct stacks *stacks, uint32_t site)
{
	struct stack_end end = stacks_end(stacks, stacks_node_of(stacks, site), job->format.fold_wrappers);
	// As in Massif, the innermost frame that has a name decides.
	while (job->ignored.count && end.count &&
	       stacks_label(stacks, stacks_innermost(stacks, end))->flags & LABEL_UNNAMED)
		end = stacks_caller(stacks, end);
	ARRAY_EACH(pattern, &job->ignored)
		if (wildcard_matches(*pattern, stacks_label(stacks, stacks_innermost(stacks, end))->name))
			return true;
	return !job->counts_heap;
}

static void drop_ignored_sites(const struct massif_job *job, struct query *query)
{
	size_t kept = 0;
	ARRAY_EACH(site, &query->sites)
		if (!is_ignored(job, query->stacks, *site))
			query->sites.items[kept++] = *site;
	query->filtered |= kept < query->sites.count;
	query->sites.count = kept;
}

struct output {
	const struct query *query;
	struct massif_options format;
};

static struct error *write_output(FILE *out, const void *context)
{
	const struct output *output = context;
	return massif_write(output->query, &output->format, out);
}

/// Row 0 is the whole tree.
static struct error *write_process(const struct massif_job *job, struct analysis *analysis, uint32_t row)
{
	const struct process *process = &analysis->profile->processes.items[row];
	SCOPED(memory) char *id = row ? string_format("%d", process->pid) : string_copy("tree"), *path = NULL;
	TRY(massif_output_name(job->name, id, &path));
	SCOPED(portion) struct portion portion = { 0 };
	TRY(portion_take(analysis, row, &portion));
	drop_ignored_sites(job, portion.query);
	const char *caveat = portion.is_exact ? ""
			     : job->counts_pages
				     ? " (The peak is the highest snapshot; a briefer one may be missed.)"
				     : " (" PORTION_CAVEAT ")";
	SCOPED(memory) char *description = string_format("%s%s", job->format.description, caveat);
	struct output output = { portion.query, job->format };
	output.format.description = description;
	output.format.command = process->command ? profile_text(analysis->profile, process->command) : NULL;
	return file_replace(path, write_output, &output);
}

bool massif_deliver(struct profile *profile, bool is_final, void *context)
{
	const struct massif_job *job = context;
	SCOPED(analysis)
	struct analysis *analysis =
		analysis_new(profile, &(struct stack_options){ .alloc_functions = job->allocating });
	// With one name for all, only the first of the files is written.
	bool has_one_name = !strstr(job->name, "%p");
	bool succeeded = true;
	uint32_t first = job->follows_children ? 0 : 1;
	size_t end = has_one_name || !job->follows_children ? first + 1 : profile->processes.count;
	for (uint32_t row = first; row < LESSER(end, profile->processes.count); row++) {
		const struct process *process = &profile->processes.items[row];
		bool has_file = row == first || process_has_portion(process) ||
				(job->counts_pages && !process->merged_count);
		SCOPED(error) struct error *err = has_file ? write_process(job, analysis, row) : NULL;
		if (err)
			terminal_say("%s", error_text(err));
		succeeded &= !err;
	}
	ARRAY_EACH(note, &profile->notes)
		if (is_final && strcmp(profile_text(profile, note->kind), "filtered") != 0)
			massif_say(job, "%s", profile_text(profile, note->text));
	return succeeded;
}
