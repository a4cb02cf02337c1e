/// What the R package cannot do in R: call the agent, and start the collector that records this process.
/// src/cli/self_attach.c of heaptally describes the exchange with that collector.
#include "heaptally.h"

#include <R_ext/Rdynload.h>
#include <Rinternals.h>
#include <dlfcn.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

static char *text_of(SEXP string)
{
	return (char *)Rf_translateChar(Rf_asChar(string));
}

static SEXP mark(SEXP name)
{
	heaptally_mark(text_of(name));
	return R_NilValue;
}

static SEXP snapshot(SEXP name)
{
	heaptally_snapshot(Rf_isNull(name) ? NULL : text_of(name));
	return R_NilValue;
}

static SEXP enter_context(SEXP name)
{
	heaptally_enter_process_context(text_of(name));
	return R_NilValue;
}

static SEXP leave_context(void)
{
	heaptally_leave_process_context();
	return R_NilValue;
}

static SEXP is_recording(void)
{
	return Rf_ScalarLogical(heaptally_is_recording());
}

/// Reads a line from the command. Its errors come on the same socket, and are raised here.
static void read_line(int fd, char line[PATH_MAX])
{
	size_t length = 0;
	while (length < PATH_MAX - 1 && TEMP_FAILURE_RETRY(read(fd, line + length, 1)) == 1 &&
	       line[length] != '\n')
		length++;
	line[length] = '\0';
	if (length && strncmp(line, "heaptally: ", strlen("heaptally: ")) != 0)
		return;
	close(fd);
	Rf_error("%s", length ? line : "the heaptally command was killed");
}

/// Returns a socket to the command, which goes on in the background.
static int start_collector(char *command, char *path)
{
	char pid[16];
	snprintf(pid, sizeof pid, "%d", (int)getpid());
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		Rf_error("cannot make a socket: %s", strerror(errno));
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_adddup2(&actions, ends[1], fd);
	pid_t child;
	int failure = posix_spawn(&child, command, &actions, NULL,
				  (char *[]){ command, "self-attach", pid, path, NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (failure) {
		close(ends[0]);
		Rf_error("cannot run %s: %s", command, strerror(failure));
	}
	TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	return ends[0];
}

/// Returns what stop_recording() takes.
static SEXP start_recording(SEXP command, SEXP path)
{
	int fd = start_collector(text_of(command), text_of(path));
	char agent_path[PATH_MAX], address[PATH_MAX];
	read_line(fd, agent_path);
	read_line(fd, address);
	void *agent = dlopen(agent_path, RTLD_NOW);
	const char *(*attach_self)(const char *) = agent ? dlsym(agent, "heaptally_attach_self") : NULL;
	const char *reason = attach_self ? attach_self(address) : dlerror();
	if (reason) {
		send(fd, "-", 1, MSG_NOSIGNAL);
		close(fd);
		Rf_error("cannot record: %s", reason);
	}
	return Rf_ScalarInteger(fd);
}

static SEXP stop_recording(SEXP socket)
{
	int fd = Rf_asInteger(socket);
	char line[PATH_MAX];
	send(fd, "+", 1, MSG_NOSIGNAL);
	read_line(fd, line);
	close(fd);
	return R_NilValue;
}

void R_init_heaptally(DllInfo *library)
{
	static const R_CallMethodDef calls[] = {
		{ "mark", (DL_FUNC)mark, 1 },
		{ "snapshot", (DL_FUNC)snapshot, 1 },
		{ "enter_context", (DL_FUNC)enter_context, 1 },
		{ "leave_context", (DL_FUNC)leave_context, 0 },
		{ "is_recording", (DL_FUNC)is_recording, 0 },
		{ "start_recording", (DL_FUNC)start_recording, 2 },
		{ "stop_recording", (DL_FUNC)stop_recording, 1 },
		{ NULL },
	};
	R_registerRoutines(library, NULL, calls, NULL, NULL);
	R_useDynamicSymbols(library, FALSE);
}
