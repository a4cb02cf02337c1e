/// `heaptally merge`: joins the profiles of several ranks or nodes.
#include "profile/merge/merge.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/summary.h"
#include "profile/store.h"

struct merge_settings {
	const char *output;
	bool quiet;
};

static const struct option_spec options[] = {
	{ "output", 'o', "FILE", "where the job's profile goes", OPTION_TEXT,
	  offsetof(struct merge_settings, output), .file = FILE_WRITTEN },
	{ "quiet", 'q', NULL, "print no summary", OPTION_FLAG, offsetof(struct merge_settings, quiet) },
	{ 0 },
};

static const struct option_group group = { .options = options };
static const struct option_use groups[] = { { &group, 0 }, { 0 } };

static struct error *merge(struct invocation *call)
{
	const struct merge_settings *settings = call->settings;
	if (!settings->output)
		return error_new("merge needs -o and a file for the result");
	TRY(file_check_writable(settings->output));

	struct profile *job = NULL;
	TRY(profile_merge(call->operands, call->operand_count, &job));
	struct error *err = profile_save(job, settings->output, NULL);
	profile_free(job);
	if (err || settings->quiet || file_is_stream(settings->output))
		return err;
	return summary_print_file(settings->output, stderr);
}

const struct command merge_command = {
	.name = "merge",
	.summary = "Join the profiles of several ranks or nodes",
	.operands = "FILE... -o OUT",
	.description = "Totals are the sums of the inputs', and the peak is the sum of their peaks. Every "
		       "other command works on the result, merge too.",
	.examples = "mpirun heaptally run -- ./solver\nheaptally merge solver.*.tally -o "
		    "job.tally\nheaptally report job.tally --show ranks",
	.groups = groups,
	.settings_size = sizeof(struct merge_settings),
	.min_operands = 1,
	.max_operands = ANY_OPERANDS,
	.reads_operands = true,
	.run = merge,
};
