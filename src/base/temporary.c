/// A handler for the signals that end a process, which first unlinks the registered files.
#include "base/temporary.h"

#include "base/macros.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/// More than the threads that write files at one time.
static const char *_Atomic paths[64];
/// A forked child must not remove its parent's files.
static _Atomic pid_t owners[LENGTH(paths)];

static void remove_and_die(int number)
{
	for (size_t i = 0; i < LENGTH(paths); i++) {
		const char *path = paths[i];
		if (path && owners[i] == getpid())
			unlink(path);
	}
	signal(number, SIG_DFL);
	raise(number);
}

void temporary_register(const char *path)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ, SIGXCPU, SIGABRT };
	for (size_t i = 0; i < LENGTH(signals); i++) {
		struct sigaction old;
		if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			signal(signals[i], remove_and_die);
	}
	for (size_t i = 0; i < LENGTH(paths); i++) {
		const char *none = NULL;
		if (atomic_compare_exchange_strong(&paths[i], &none, path)) {
			owners[i] = getpid();
			return;
		}
	}
}

void temporary_forget(const char *path)
{
	for (size_t i = 0; path && i < LENGTH(paths); i++)
		if (paths[i] == path)
			paths[i] = NULL;
}
