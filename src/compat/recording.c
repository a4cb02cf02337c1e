/// Turns a front end's options into the settings of a recording, and starts it.
#include "compat/recording.h"

#include "base/memory.h"
#include "record/pages.h"
#include "record/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
	STATUS_NOT_COLLECTING = 2
};

static const struct option_use groups[] = { RECORDER_GROUPS(0), { &pages_options, 0 }, { 0 } };

void recording_set(struct option_values *options, const char *name, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *value = string_vformat(format, arguments), *origin = string_format("--%s", name);
	va_end(arguments);
	option_values_add(options,
			  (struct assignment){ options_find(groups, name), value, SOURCE_ARGUMENTS, origin });
}

static struct error *make_settings(struct option_values *options, const char *command_name,
				   struct delivery delivery, struct recorder_settings *settings)
{
	*settings = (struct recorder_settings){ .delivery = delivery, .values = options };
	options->groups = groups;
	TRY(option_values_read_config(options, command_name, NULL));
	TRY(option_values_apply(options, settings));
	settings->quiet = settings->literal_output = true;
	return NULL;
}

static struct error *record(struct recorder_settings *settings, char *const *command, int *status)
{
	SCOPED(file_uses) struct file_uses files = { 0 };
	SCOPED(attempt) struct attempt attempt;
	struct error *err = attempt_begin(&attempt, settings, command, &files);
	err = err ? err : attempt_record(&attempt);
	*status = attempt.status;
	return err;
}

int recording_run(struct option_values *options, struct delivery delivery, char *const *command)
{
	void *page = mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	delivery.has_failed = page == MAP_FAILED ? NULL : page;
	struct recorder_settings settings;
	int status = 0;
	SCOPED(error) struct error *err = make_settings(options, "run", delivery, &settings);
	settings.output = "/dev/null";
	err = err ? err : record(&settings, command, &status);
	options_release(groups, &settings);
	if (err)
		terminal_say("%s", error_text(err));
	return !status && (err || (delivery.has_failed && *delivery.has_failed)) ? STATUS_RUN_FAILED : status;
}

int recording_collect(struct option_values *options, struct delivery delivery, int32_t pid, int answer_fd)
{
	SCOPED(fd) int answer = answer_fd;
	SCOPED(file_uses) struct file_uses files = { 0 };
	struct recorder_settings settings;
	SCOPED(error) struct error *err = make_settings(options, "collect", delivery, &settings);
	settings.pages = false; // Tracing needs a program that has not started.
	err = err ? err : recorder_start_unowned(&settings, pid, &files, answer);
	options_release(groups, &settings);
	if (err)
		terminal_say("%s", error_text(err));
	return err ? STATUS_NOT_COLLECTING : 0;
}

struct error *recording_exec(char *const *command, int (*start)(int32_t pid, int answer_fd, void *context),
			     void *context)
{
	char address[ADDRESS_MAX_BYTES] = "", path[PATH_MAX];
	SCOPED(memory) char *agent_path = NULL;
	TRY(spawn_find_agent(&agent_path));
	if (!program_search(command[0], getenv("PATH"), path)) {
		bool exists = strchr(command[0], '/') && access(command[0], F_OK) == 0;
		return error_from_errno(exists ? EACCES : ENOENT, "cannot run %s", command[0]);
	}
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(errno, "cannot make a pipe");
	SCOPED(fd) int answer = ends[0];
	pid_t program = getpid(), child = fork();
	if (child == 0)
		_exit(fork() == 0 ? start(program, ends[1], context) : 0);
	close(ends[1]);
	if (child < 0)
		return error_from_errno(errno, "cannot start a process");
	waitpid(child, NULL, 0);
	if (TEMP_FAILURE_RETRY(read(answer, address, sizeof address - 1)) <= 0)
		return error_new("%s was not started, since it could not be recorded", command[0]);
	return spawn_in_place(&(struct spawn_request){ command, agent_path, address }, path);
}
