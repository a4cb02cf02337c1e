// Obeys commands on standard input, and answers each with a line.
#include <dlfcn.h>
#include <heaptally.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noipa))

static void *volatile kept;
static void *old[100];

NOINLINE static void handle_get(void)
{
	free(malloc(5000));
}

NOINLINE static void handle_put(void)
{
	kept = malloc(300);
	kept = realloc(kept, 700);
}

NOINLINE static void handle_open(void)
{
	close(dup(dup(STDIN_FILENO)));
}

NOINLINE static void in_child(void)
{
	kept = malloc(11);
}

static int obey(const char *command)
{
	if (strcmp(command, "get") == 0) {
		handle_get();
	} else if (strcmp(command, "put") == 0) {
		handle_put();
	} else if (strcmp(command, "open") == 0) {
		handle_open();
	} else if (strcmp(command, "mark") == 0) {
		heaptally_mark("inside");
	} else if (strcmp(command, "preloads") == 0) {
		return system("test -n \"$LD_PRELOAD\"") == 0;
	} else if (strcmp(command, "drop") == 0) {
		for (size_t i = 0; i < 100; i++)
			free(old[i]);
	} else if (strcmp(command, "fork") == 0) {
		if (fork() == 0) {
			in_child();
			execlp("true", "true", NULL);
			_exit(1);
		}
		wait(NULL);
	} else if (strcmp(command, "succeed") == 0) { // The child takes over.
		if (fork() != 0)
			_exit(wait(NULL) < 0);
		return getpid();
	} else if (strcmp(command, "plugin") == 0) {
		void *library = dlopen("./plugin.so", RTLD_LAZY);
		((void (*)(void))dlsym(library, "in_plugin"))();
		dlclose(library);
	}
	return 0;
}

int main(void)
{
	for (size_t i = 0; i < 100; i++)
		old[i] = malloc(1000);
	// A stop makes epoll_wait() fail, unless the tracer mends that.
	int poller = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN };
	epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	for (int answer = 0;;) {
		printf("%d\n", answer);
		fflush(stdout);
		char command[32] = "";
		if (epoll_wait(poller, &event, 1, -1) != 1)
			return 1;
		if (read(STDIN_FILENO, command, sizeof command - 1) <= 0)
			return 0;
		command[strcspn(command, "\n")] = '\0';
		answer = obey(command);
	}
}
