/// `heaptally inspect`: explains the memory of a process that was never recorded, or of its core file.
#include "inspect/inspect.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/stop_display.h"
#include "cli/summary.h"
#include "profile/store.h"
#include "record/naming.h"
#include "record/output_name.h"

#include <string.h>

struct inspect_settings {
	const char *output;
	bool quiet, stop, despite_transfer;
	struct naming_settings naming;
};

/// 0 if the operand is not a number.
static struct error *parse_pid(const char *operand, int32_t *pid)
{
	uint64_t number = 0;
	*pid = 0;
	if (!*operand || operand[strspn(operand, "0123456789")])
		return NULL;
	SCOPED(error) struct error *unreadable = parse_count(operand, &number);
	if (unreadable || !number || number > INT32_MAX)
		return error_new("'%s' is not a process id; pgrep finds one by name", operand);
	*pid = (int32_t)number;
	return NULL;
}

/// An earlier inspection of the same process is kept, since the two are there to be compared.
static char *choose_name(const struct profile *profile)
{
	const struct process *process = &profile->processes.items[1];
	SCOPED(memory) char *program = string_copy(basename(profile_text(profile, process->executable)));
	program[strcspn(program, " ")] = '\0';
	SCOPED(memory)
	char *first = output_default_name(*program ? program : "core", &(struct output_owner){ step_find() },
					  process->pid);
	char *name = string_copy(first);
	for (int number = 2; access(name, F_OK) == 0; number++) {
		free(name);
		name = string_format("%.*s.%d.tally", (int)(strlen(first) - strlen(".tally")), first, number);
	}
	return name;
}

static struct error *check_output(struct invocation *call, int32_t pid)
{
	const struct inspect_settings *settings = call->settings;
	SCOPED(memory) char *program = string_format("/proc/%d/exe", pid);
	TRY(file_uses_read(&call->files, pid ? "the program" : "the core",
			   pid ? program : call->operands[0]));
	if (settings->output && !*settings->output)
		return error_new("-o needs a file name");
	// Before the process is stopped for nothing.
	return settings->output ? file_check_writable(settings->output)
				: error_wrap(file_check_writable("inspected.tally"),
					     "choose a place for the profile with -o");
}

static struct error *make_profile(const struct invocation *call, int32_t pid, const char *sysroot,
				  struct profile **out)
{
	const struct inspect_settings *settings = call->settings;
	SCOPED(array) struct text_list folders = { 0 };
	ARRAY_EACH(folder, &settings->naming.debug_dirs)
		array_add(&folders, *folder);
	array_add(&folders, NULL);
	SCOPED(stop_display) struct stop_display display = { pid };
	struct inspect_options options = { !settings->stop,
					   settings->despite_transfer,
					   { folders.items, sysroot } };
	if (!settings->quiet)
		stop_display_start(&display, &options);
	return error_wrap(pid ? inspect_process(pid, &options, out)
			      : inspect_core(call->operands[0], &options, out),
			  "cannot inspect %s", call->operands[0]);
}

/// For a process with mounts of its own, as in a container: where it has its debug files. Otherwise NULL.
static char *find_root(int32_t pid)
{
	SCOPED(memory)
	char *mounts = string_format("/proc/%d/ns/mnt", pid);
	SCOPED(memory) char *root = string_format("/proc/%d/root", pid);
	char theirs[64] = "", ours[64] = "";
	bool differs = readlink(mounts, theirs, sizeof theirs - 1) > 0 &&
		       readlink("/proc/self/ns/mnt", ours, sizeof ours - 1) > 0 && strcmp(theirs, ours) != 0;
	return differs && access(root, X_OK) == 0 ? TAKE(root) : NULL;
}

static struct error *inspect(struct invocation *call)
{
	const struct inspect_settings *settings = call->settings;
	int32_t pid;
	TRY(parse_pid(call->operands[0], &pid));
	TRY(check_output(call, pid));
	SCOPED(memory) char *root = pid ? find_root(pid) : NULL;
	struct naming_settings chosen = settings->naming;
	chosen.sysroot = chosen.sysroot ? chosen.sysroot : root;
	SCOPED(naming) struct naming *naming = NULL;
	TRY(naming_new(&chosen, &naming));

	SCOPED(profile) struct profile *profile = NULL;
	TRY(make_profile(call, pid, chosen.sysroot, &profile));
	profile->run.version = profile_intern(profile, HEAPTALLY_VERSION);
	naming_resolve(naming, profile, !settings->quiet);
	ROWS_EACH(module, &profile->modules)
		if (module->held_fd)
			close(module->held_fd);

	SCOPED(memory) char *output = settings->output ? string_copy(settings->output) : choose_name(profile);
	TRY(profile_save(profile, output, NULL));
	return settings->quiet || file_is_stream(output) ? NULL : summary_print_file(output, stdout);
}

static const struct option_spec options[] = {
	{ "output", 'o', "FILE",
	  "save the profile here (default: PROGRAM.PID.tally, with a number if that exists)", OPTION_TEXT,
	  offsetof(struct inspect_settings, output), .file = FILE_WRITTEN },
	{ "quiet", 'q', NULL, "print no summary and no progress", OPTION_FLAG,
	  offsetof(struct inspect_settings, quiet) },
	{ "stop", 0, NULL,
	  "stop the process while it is read (the default); with --no-stop, the figures are estimates",
	  OPTION_FLAG, offsetof(struct inspect_settings, stop) },
	{ "despite-transfer", 0, NULL,
	  "stop a thread even in a long write, or a receive with MSG_WAITALL, which may then return short",
	  OPTION_FLAG, offsetof(struct inspect_settings, despite_transfer) },
	{ "sysroot", 0, "DIR", "find the programs and libraries of a core's machine under this folder",
	  OPTION_TEXT, offsetof(struct inspect_settings, naming.sysroot) },
	{ 0 },
};

static const struct option_group group = { .options = options };
static const struct option_use groups[] = { { &group, 0 },
					    { &naming_options, offsetof(struct inspect_settings, naming) },
					    { 0 } };
static const struct inspect_settings defaults = { .stop = true };

const struct command inspect_command = {
	.name = "inspect",
	.summary = "Explain the memory of a running process or a core file",
	.operands = "PID|CORE",
	.description =
		"Reads the heap of a process that was never recorded, prints a summary and saves a profile. "
		"No code runs in the process. It is stopped while it is read, for about a second per GiB, "
		"and "
		"runs on even if this command is killed. It takes the permission to trace the process.\n\n"
		"A core may come from the kernel, from gcore or from systemd-coredump. The heaps of glibc "
		"and of "
		"CPython are read; of another allocator, only the mappings are shown.",
	.examples = "heaptally inspect $(pgrep -x server)\n"
		    "heaptally inspect -o later.tally 4120 && heaptally diff server.4120.tally later.tally\n"
		    "heaptally inspect --sysroot /mnt/image core.server.zst\n",
	.groups = groups,
	.settings_size = sizeof defaults,
	.defaults = &defaults,
	.min_operands = 1,
	.max_operands = 1,
	.run = inspect,
};
