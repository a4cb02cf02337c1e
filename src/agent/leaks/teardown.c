/// Asks for a scan when main() returns or exit() is called, since destructors take apart what --holders is to
/// show.
#include "agent/leaks/teardown.h"

#include "agent/core/redirect.h"
#include "agent/leaks/leaks.h"

#include <errno.h>

typedef int main_function(int count, char **arguments, char **environment);

static main_function *program_main;
static int (*real_start_main)(main_function *run, int count, char **arguments, void *init, void *fini,
			      void *loader_fini, void *stack_end);
static void (*real_exit)(int status);

void teardown_scan(void)
{
	int saved = errno;
	struct thread *self = thread_enter();
	if (self)
		leaks_scan(self, SCAN_BEFORE_TEARDOWN);
	thread_leave(self);
	errno = saved;
}

static int run_main(int count, char **arguments, char **environment)
{
	int status = program_main(count, arguments, environment);
	teardown_scan();
	return status;
}

static int hook_start_main(main_function *run, int count, char **arguments, void *init, void *fini,
			   void *loader_fini, void *stack_end)
{
	program_main = run;
	return real_start_main(run_main, count, arguments, init, fini, loader_fini, stack_end);
}

static void hook_exit(int status)
{
	teardown_scan();
	real_exit(status);
}

void teardown_hooks_start(void)
{
	static const struct redirection start_main =
		REDIRECTION("__libc_start_main", hook_start_main, real_start_main);
	static const struct redirection exit_row = REDIRECTION("exit", hook_exit, real_exit);
	redirect_import(objects_first(), &start_main);
	// libc's own symbol stays as it is, since the scan at the end finds the frame of exit() by it.
	for (struct link_map *object = objects_first(); object; object = object->l_next)
		if (object != objects_own())
			redirect_import(object, &exit_row);
}
