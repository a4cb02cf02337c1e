/// For sp-rtrace. Without an argument, it allocates a known amount. With one, it keeps a block of each size
/// that it reads.
#include <fcntl.h>
#include <sp_rtrace_context.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) static void keep(size_t size)
{
	kept = malloc(size);
}

static void serve(void)
{
	char line[32] = "";
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	while (read(STDIN_FILENO, line, sizeof line - 1) > 0) {
		keep(strtoul(line, NULL, 10));
		if (write(STDOUT_FILENO, "ok\n", 3) < 0)
			return;
	}
}

int main(int argc, char **argv)
{
	if (argc > 1 && argv[1]) {
		serve();
		return 0;
	}
	unsigned load = sp_context_create("load"), work = sp_context_create("work");
	free(malloc(5000));
	sp_context_enter(work);
	keep(100);
	sp_context_enter(load);
	keep(200);
	sp_context_exit(work);
	keep(300);
	sp_context_exit(load);
	kept = realloc(kept, (size_t)PTRDIFF_MAX - (size_t)argc); // Fails.
	return open("/dev/null", O_RDONLY) < 0 ? 1 : 3;
}
