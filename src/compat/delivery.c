#include "compat/delivery.h"

#include "base/memory.h"
#include "base/terminal.h"
#include "launch/spawn.h"
#include "profile/validate.h"
#include "wire/handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

static int (*host)(char *const *arguments);
static const struct delivery *current;
static size_t delivered_snapshots;
static bool *has_failed; ///< Shared with the collector.
static struct string_pool words;

void delivery_set_host(int (*call)(char *const *arguments))
{
	host = call;
}

void delivery_add_word(struct text_list *arguments, const char *format, ...)
{
	va_list values;
	va_start(values, format);
	SCOPED(memory) char *word = string_vformat(format, values);
	va_end(values);
	array_add(arguments, string_pool_text(&words, string_pool_intern(&words, word)));
}

int delivery_call(const struct text_list *arguments, const struct delivery *delivery)
{
	SCOPED(array) struct text_list terminated = { 0 };
	ARRAY_EACH(word, arguments)
		array_add(&terminated, *word);
	array_add(&terminated, NULL);
	void *page =
		mmap(NULL, sizeof *has_failed, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	has_failed = page == MAP_FAILED ? NULL : page;
	current = delivery;
	int status = host((char *const *)terminated.items);
	current = NULL;
	return !status && has_failed && *has_failed ? STATUS_NOT_DELIVERED : status;
}

int delivery_collect(struct text_list *arguments, const struct delivery *delivery, int32_t pid, int answer_fd)
{
	SCOPED(fd) int answer = answer_fd;
	SCOPED(fd) int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	dup2(answer, STDOUT_FILENO);
	delivery_add_word(arguments, "%d", pid);
	int status = delivery_call(arguments, delivery);
	fflush(stdout);
	if (output < 0 || dup2(output, STDOUT_FILENO) < 0)
		close(STDOUT_FILENO);
	return status;
}

struct error *delivery_exec(char *const *command, int (*start)(int32_t pid, int answer_fd, void *context),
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

void delivery_fail(struct error *err)
{
	terminal_say("%s", error_text(err));
	error_free(err);
	if (has_failed)
		*has_failed = true;
}

void delivery_announce(int32_t pid)
{
	if (current && current->announce)
		current->announce(pid, current->context);
}

bool delivery_needs_stderr(void)
{
	return current && !current->is_mute;
}

void delivery_conclude(void)
{
	if (current && current->conclude)
		current->conclude(current->context);
}

void delivery_offer(const struct profile *profile, bool is_final)
{
	if (!current || !current->write)
		return;
	size_t snapshots = 0;
	ARRAY_EACH(moment, &profile->moments)
		snapshots += moment->kind == MOMENT_SNAPSHOT;
	if (!is_final && snapshots <= delivered_snapshots)
		return;
	delivered_snapshots = snapshots;
	struct profile *copy = profile_copy(profile);
	profile_validate(copy);
	current->write(copy, is_final, current->context);
}
