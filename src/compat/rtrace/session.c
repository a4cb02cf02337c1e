/// Records one program for sp-rtrace, and turns its event log into traces.
#include "compat/rtrace/session.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/signals.h"
#include "compat/rtrace/tool.h"
#include "launch/steer.h"
#include "profile/store.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define PROFILE_NAME "sp-rtrace.tally"
#define LOG_NAME "sp-rtrace.tlog"
#define NEWS_NAME "news"
#define MANAGED_NAME "managed"
#define ERROR_PREFIX "ERROR: "
#define LOG_IS_WHOLE_SIGNAL SIGRTMIN

enum {
	POLL_NS = 20 * 1000 * 1000,
	/// Reading an unfinished log may take one part in this many of the time.
	SCAN_SHARE = 5,
};

static bool log_is_whole(void)
{
	sigset_t pending;
	return sigpending(&pending) == 0 && sigismember(&pending, LOG_IS_WHOLE_SIGNAL);
}

static struct error *ask(const struct address *address, enum steering_verb verb,
			 struct steering_answer *answer)
{
	SCOPED(fd) int connection = -1;
	SCOPED(fd) int unused = -1;
	TRY(steer_send(address, verb, NULL, &connection));
	// A collector that has finished answers nothing more, and waits for the supervisor.
	while (poll(&(struct pollfd){ connection, POLLIN }, 1, POLL_NS / NS_PER_MS) <= 0)
		if (log_is_whole())
			return error_new("the recording has ended");
	return steer_receive(connection, answer, &unused);
}

static bool succeeds(struct error *error)
{
	error_free(error);
	return !error;
}

/// Gives the signal that came meanwhile, or -1.
static int pause_briefly(const sigset_t *signals)
{
	return sigtimedwait(signals, NULL, &(struct timespec){ .tv_nsec = POLL_NS });
}

/// Prints what the supervisor says of the next period to end. An interruption ends that period.
static struct error *await_news(int news_fd, int32_t pid)
{
	sigset_t signals = SIGNAL_SET(SIGINT, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	SCOPED(array) struct buffer news = { 0 };
	for (bool is_over = false; !is_over;) {
		struct address address;
		struct steering_answer answer;
		bool has_supervisor = flock(news_fd, LOCK_SH | LOCK_NB) < 0;
		char bytes[4096];
		for (ssize_t size; (size = read(news_fd, bytes, sizeof bytes)) > 0;)
			buffer_add(&news, bytes, (size_t)size);
		is_over = news.count && news.items[news.count - 1] == '\n' &&
			  (news.count == 1 || news.items[news.count - 2] == '\n');
		if (!is_over && !has_supervisor)
			return error_new("the process that writes the traces has ended without them");
		if (!is_over && pause_briefly(&signals) > 0 && succeeds(steer_find(pid, &address)))
			succeeds(ask(&address, STEER_STOP, &answer));
	}
	array_add(&news, 0);
	for (char *rest = (char *)news.items, *line; (line = strsep(&rest, "\n"));) {
		if (strncmp(line, ERROR_PREFIX, strlen(ERROR_PREFIX)) == 0)
			return error_new("%s", line + strlen(ERROR_PREFIX));
		if (*line)
			puts(line);
	}
	return NULL;
}

struct error *session_toggle(int32_t pid)
{
	struct address address;
	struct steering_answer answer;
	TRY(steer_find(pid, &address));
	TRY(ask(&address, STEER_STATUS, &answer));
	SCOPED(memory)
	char *folder = string_copy_n(answer.text, (size_t)(basename(answer.text) - answer.text));
	SCOPED(memory) char *news_path = string_format("%s" NEWS_NAME, folder);
	SCOPED(memory) char *managed_path = string_format("%s" MANAGED_NAME, folder);
	SCOPED(fd)
	int news_fd =
		strcmp(basename(answer.text), PROFILE_NAME) ? -1 : open(news_path, O_RDONLY | O_CLOEXEC);
	if (news_fd < 0)
		return error_new("process %d was not started by sp-rtrace; steer it with 'heaptally ctl'",
				 pid);
	lseek(news_fd, 0, SEEK_END);
	bool is_managed = access(managed_path, F_OK) == 0, was_on = answer.was_recording;
	TRY(ask(&address, was_on ? STEER_STOP : STEER_START, &answer));
	return is_managed && !was_on ? NULL : await_news(news_fd, pid);
}

struct supervisor {
	struct session_options *options;
	char *folder, *profile_path, *log_path, *news_path, *managed_path;
	int news_fd; ///< Locked for as long as the supervisor lives.
	pid_t program, own_pid;
	struct address address;
	bool has_address;
	off_t scanned_bytes;
	uint64_t next_scan_ns;
};

static void drop_supervisor(struct supervisor *supervisor)
{
	free(supervisor->folder);
	free(supervisor->profile_path);
	free(supervisor->log_path);
	free(supervisor->news_path);
	free(supervisor->managed_path);
	drop_fd(&supervisor->news_fd);
}

static struct error *make_folder(struct supervisor *supervisor)
{
	SCOPED(memory) char *parent = realpath(scratch_folder(), NULL);
	char *folder = supervisor->folder =
		string_format("%s/sp-rtrace-XXXXXX", parent ? parent : scratch_folder());
	if (!mkdtemp(folder))
		return error_from_errno(errno, "cannot make a folder in %s, which TMPDIR chooses",
					scratch_folder());
	supervisor->options->periods.work_folder = folder;
	supervisor->profile_path = string_format("%s/" PROFILE_NAME, folder);
	supervisor->log_path = string_format("%s/" LOG_NAME, folder);
	supervisor->news_path = string_format("%s/" NEWS_NAME, folder);
	supervisor->managed_path = string_format("%s/" MANAGED_NAME, folder);
	supervisor->news_fd = open(supervisor->news_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (supervisor->news_fd < 0 || flock(supervisor->news_fd, LOCK_EX) < 0 ||
	    (supervisor->options->is_managed && mknod(supervisor->managed_path, S_IFREG | 0600, 0) < 0))
		return error_from_errno(errno, "cannot write in %s", folder);
	return NULL;
}

static void remove_folder(const char *path)
{
	SCOPED(dir) DIR *folder = opendir(path);
	for (struct dirent *entry; folder && (entry = readdir(folder));)
		unlinkat(dirfd(folder), entry->d_name, 0);
	rmdir(path);
}

/// Runs in the collector. A program that is ending waits for it, and so for its traces.
static bool await_traces(void *context)
{
	const struct supervisor *supervisor = context;
	SCOPED(fd) int news_fd = open(supervisor->news_path, O_RDONLY | O_CLOEXEC);
	if (getppid() == supervisor->own_pid && kill(supervisor->own_pid, LOG_IS_WHOLE_SIGNAL) == 0)
		flock(news_fd, LOCK_SH);
	return true;
}

static int start_collector(struct supervisor *supervisor, int answer_fd)
{
	struct option_values *options = &supervisor->options->recording;
	recording_set(options, "output", "%s", supervisor->profile_path);
	recording_set(options, "log-file", "%s", supervisor->log_path);
	return recording_collect(options,
				 (struct delivery){ .context = supervisor, .conclude = await_traces },
				 supervisor->program, answer_fd);
}

static struct error *write_periods(struct supervisor *supervisor, bool is_last)
{
	struct periods *periods = &supervisor->options->periods;
	SCOPED(profile) struct profile *pages = NULL;
	struct steering_answer answer;
	if (supervisor->options->has_pages &&
	    (is_last || succeeds(ask(&supervisor->address, STEER_SNAPSHOT, &answer)) || log_is_whole()))
		TRY(profile_load(supervisor->profile_path, PART_ALL, &pages));
	periods->pages = pages;
	return periods_write(periods, supervisor->log_path, is_last);
}

/// Tells the waiting of new files and of `error`, which it takes.
static void publish(struct supervisor *supervisor, struct error *error)
{
	struct buffer *news = &supervisor->options->periods.announcements;
	if (supervisor->options->is_managed && news->count) {
		fwrite(news->items, 1, news->count, stdout);
		fflush(stdout);
	}
	if (error) {
		SCOPED(memory) char *line = string_format(ERROR_PREFIX "%s\n", error_text(error));
		buffer_add(news, line, strlen(line));
	}
	// Only the launcher of the first period is sure to be waiting.
	const struct periods *periods = &supervisor->options->periods;
	if (error &&
	    (supervisor->options->is_managed || !periods->translation.starts_on || periods->written_count))
		tool_finish(TAKE(error));
	error_free(error);
	array_add(news, '\n');
	succeeds(file_write_all(supervisor->news_fd, news->items, news->count));
	array_free(news);
}

/// Writes the traces of a period soon after it has ended.
static void look_at_recording(struct supervisor *supervisor)
{
	struct steering_answer answer;
	struct stat log;
	supervisor->has_address =
		supervisor->has_address || succeeds(steer_find(supervisor->program, &supervisor->address));
	if (!supervisor->has_address || !succeeds(ask(&supervisor->address, STEER_STATUS, &answer)))
		return;
	uint64_t start_ns = clock_now_ns();
	if (answer.was_recording || start_ns < supervisor->next_scan_ns ||
	    stat(supervisor->log_path, &log) < 0 || log.st_size == supervisor->scanned_bytes)
		return;
	supervisor->scanned_bytes = log.st_size;
	size_t old_count = supervisor->options->periods.written_count, closed_count = 0;
	if (succeeds(periods_count_closed(&supervisor->options->periods, supervisor->log_path,
					  &closed_count)) &&
	    closed_count > old_count) {
		publish(supervisor, write_periods(supervisor, false));
		supervisor->options->periods.written_count =
			GREATER(supervisor->options->periods.written_count, closed_count);
	} else {
		supervisor->next_scan_ns = start_ns + (clock_now_ns() - start_ns) * SCAN_SHARE;
	}
}

/// Lets go of the program's descriptors, but for the two that announcements and errors need.
static void step_aside(const struct supervisor *supervisor)
{
	descriptors_close_others(&supervisor->news_fd, 1);
	descriptor_silence(STDIN_FILENO);
}

/// Runs from the program's start until its last trace is written. The collector is its only child.
static int supervise(int32_t program, int answer_fd, void *context)
{
	struct supervisor *supervisor = context;
	supervisor->program = supervisor->options->periods.pid = program;
	char command[PATH_MAX] = "";
	if (!supervisor->options->command)
		file_peek(command, sizeof command, "/proc/%d/cmdline", program);
	supervisor->options->periods.command =
		supervisor->options->command ? *supervisor->options->command : command;
	supervisor->own_pid = getpid();
	setsid();
	prctl(PR_SET_NAME, "heaptally-trace");
	signal(SIGCHLD, SIG_DFL);
	// A job's scheduler signals every process. This one ends when the program has.
	sigset_t signals = SIGNAL_SET(LOG_IS_WHOLE_SIGNAL, SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1,
				      SIGUSR2, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	supervisor->options->periods.translation.started_ns = clock_now_ns();
	if (start_collector(supervisor, answer_fd) != 0) {
		remove_folder(supervisor->folder);
		return TOOL_FAILED;
	}
	step_aside(supervisor);
	while (pause_briefly(&signals) != LOG_IS_WHOLE_SIGNAL && waitpid(-1, NULL, WNOHANG) == 0)
		look_at_recording(supervisor);
	struct error *err = write_periods(supervisor, true);
	remove_folder(supervisor->folder);
	publish(supervisor, err);
	close(take_fd(&supervisor->news_fd));
	wait(NULL);
	return 0;
}

/// Returns only if the program could not be started.
static struct error *become_program(struct supervisor *supervisor)
{
	struct error *err = recording_exec(supervisor->options->command, supervise, supervisor);
	remove_folder(supervisor->folder);
	return err;
}

/// Returns once the program can be toggled, or has ended.
static void await_start(pid_t pid)
{
	struct address address;
	while (!succeeds(steer_find(pid, &address))) {
		if (waitpid(pid, NULL, WNOHANG) != 0)
			return;
		nanosleep(&(struct timespec){ .tv_nsec = POLL_NS / 4 }, NULL);
	}
	fprintf(stderr, "INFO: Tracing is off; switch it with 'sp-rtrace -t %d'\n", pid);
}

struct error *session_run(struct session_options *options)
{
	descriptors_reserve_standard();
	SCOPED(supervisor) struct supervisor supervisor = { options, .news_fd = -1 };
	TRY(make_folder(&supervisor));
	if (options->is_managed)
		return become_program(&supervisor);

	SCOPED(fd) int news_fd = open(supervisor.news_path, O_RDONLY | O_CLOEXEC);
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(errno, "cannot make a pipe");
	SCOPED(fd) int failure_fd = ends[0];
	pid_t pid = fork();
	if (pid == 0) {
		setpgid(0, 0);
		const char *text = error_text(become_program(&supervisor));
		_exit(write(ends[1], text, strlen(text)) < 0);
	}
	close(ends[1]);
	if (pid < 0)
		return error_from_errno(errno, "cannot start a process");
	close(take_fd(&supervisor.news_fd));
	char failure[PIPE_BUF] = "";
	if (TEMP_FAILURE_RETRY(read(failure_fd, failure, sizeof failure - 1)) > 0)
		return error_new("%s", failure);
	if (options->periods.translation.starts_on)
		return await_news(news_fd, pid);
	await_start(pid);
	return NULL;
}

struct error *session_join(struct session_options *options, int32_t pid)
{
	descriptors_reserve_standard();
	SCOPED(supervisor) struct supervisor supervisor = { options, .news_fd = -1 };
	TRY(make_folder(&supervisor));
	int answer_fd = dup(STDOUT_FILENO);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	return supervise(pid, answer_fd, &supervisor) ? error_new("process %d is not traced", pid) : NULL;
}
