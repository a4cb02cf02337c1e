/// `heaptally symbolize`: resolves a profile's names again.
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "cli/command.h"
#include "profile/redact.h"
#include "profile/store.h"
#include "record/naming.h"

#include <string.h>

struct symbolize_settings {
	const char *output;
	bool quiet, redact;
	struct naming_settings naming;
};

/// Counts of native frames.
struct coverage {
	uint64_t all, named, with_line;
};

static const struct option_spec options[] = {
	{ .name = "output",
	  .letter = 'o',
	  .value_name = "OUT",
	  .help = "write the result here, and leave FILE as it is",
	  .kind = OPTION_TEXT,
	  .offset = offsetof(struct symbolize_settings, output),
	  .file = FILE_WRITTEN },
	{ .name = "sysroot",
	  .value_name = "DIR",
	  .help = "find the profiled machine's files under this folder",
	  .kind = OPTION_TEXT,
	  .offset = offsetof(struct symbolize_settings, naming.sysroot) },
	{ .name = "redact",
	  .help = "then remove arguments, hosts and paths, for a profile that is to be shared",
	  .kind = OPTION_FLAG,
	  .offset = offsetof(struct symbolize_settings, redact) },
	{ .name = "quiet",
	  .letter = 'q',
	  .help = "print nothing unless something failed",
	  .kind = OPTION_FLAG,
	  .offset = offsetof(struct symbolize_settings, quiet) },
	{ 0 },
};
static const struct option_group group = { .options = options };
static const struct option_use groups[] = {
	{ &group, 0 },
	{ &naming_options, offsetof(struct symbolize_settings, naming) },
	{ 0 },
};

/// One entry for each module, and the sum in that of row 0. The caller frees them.
static struct coverage *measure_coverage(const struct profile *profile)
{
	struct coverage *modules = NEW_ARRAY(struct coverage, profile->modules.count);
	ROWS_EACH(frame, &profile->frames) {
		if (frame->kind != FRAME_NATIVE || !frame->module)
			continue;
		struct coverage *counts[] = { &modules[0], &modules[frame->module] };
		for (size_t i = 0; i < LENGTH(counts); i++) {
			counts[i]->all++;
			counts[i]->named += frame->place != 0;
			counts[i]->with_line += profile->places.items[frame->place].line != 0;
		}
	}
	return modules;
}

PRINTF(1) static void print_line(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *line = string_vformat(format, arguments);
	va_end(arguments);
	make_printable(line);
	puts(line);
}

static void print_coverage(const struct profile *profile, struct coverage before, const char *path)
{
	SCOPED(memory) struct coverage *modules = measure_coverage(profile);
	print_line("%9s %9s %9s  %s", "frames", "named", "lines", "module");
	ROWS_EACH(module, &profile->modules) {
		struct coverage counts = modules[module - profile->modules.items];
		if (!counts.all)
			continue;
		print_line("%9s %9s %9s  %s", format_count(counts.all).text, format_count(counts.named).text,
			   format_count(counts.with_line).text, profile_text(profile, module->path));
		for (const char *clause = profile_text(profile, module->names_detail); *clause;) {
			const char *end = strstr(clause, "; ");
			int length = (int)(end ? (size_t)(end - clause) : strlen(clause));
			print_line("%33s%.*s", "", length, clause);
			clause += length + (end ? 2 : 0);
		}
	}
	print_line("Saved %s: %s of %s frames have names (%s before), and %s have lines (%s before).", path,
		   format_count(modules->named).text, format_count(modules->all).text,
		   format_count(before.named).text, format_count(modules->with_line).text,
		   format_count(before.with_line).text);
}

static struct error *symbolize(struct invocation *call)
{
	const struct symbolize_settings *settings = call->settings;
	const char *input = call->operands[0], *output = settings->output ? settings->output : input;
	SCOPED(naming) struct naming *naming = NULL;
	TRY(naming_new(&settings->naming, &naming));
	SCOPED(profile) struct profile *profile = NULL;
	TRY(profile_load(input, PART_ALL, &profile));
	if (profile->damage && !settings->output)
		return error_new("%s is damaged (%s), so it stays as it is; -o OUT saves what is whole",
				 input, profile->damage);
	// Loading skips the tables and columns that this version does not know.
	const char *version = profile_text(profile, profile->run.version);
	if (strverscmp(version, HEAPTALLY_VERSION) > 0 && !settings->output)
		return error_new(
			"%s is from the newer heaptally %s, and rewriting it could lose data; use -o OUT",
			input, version);
	if (profile->damage) {
		terminal_say("%s is damaged (%s); keeping what is whole", input, profile->damage);
		profile_note(profile, "damaged", 0, "This was saved from a damaged file: %s.",
			     profile->damage);
	}

	// Refuse an unwritable path before the downloads, and not after them.
	TRY(file_check_writable(output));

	SCOPED(memory) struct coverage *before = measure_coverage(profile);
	naming_resolve(naming, profile, !settings->quiet);
	if (settings->redact)
		profile_redact(profile);
	TRY(profile_save(profile, output, &(struct save_options){ .durable = true }));
	if (!settings->quiet && file_descriptor_named(output) != STDOUT_FILENO)
		print_coverage(profile, *before, output);
	return NULL;
}

const struct command symbolize_command = {
	.name = "symbolize",
	.summary = "Resolve a profile's names again, with more debug files",
	.operands = "FILE",
	.description =
		"Looks up the functions, lines and inlined calls of the profile's frames, and lists where "
		"each module's names came from. Use it after installing debug packages, or on another "
		"machine that has the debug files.\n"
		"\n"
		"Only files of the build that ran are used, and a frame keeps its name unless a better "
		"one is found.",
	.examples = "heaptally symbolize server.4120.tally --debug-dir build/debug\n"
		    "heaptally symbolize server.4120.tally --sysroot /mnt/image -o named.tally\n"
		    "heaptally symbolize server.4120.tally --debuginfod",
	.groups = groups,
	.settings_size = sizeof(struct symbolize_settings),
	.min_operands = 1,
	.max_operands = 1,
	.run = symbolize,
};
