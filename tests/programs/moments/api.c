/// Uses every function of <heaptally.h>. Each block's size says where it was made.
#include <heaptally.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) static void *keep(size_t size)
{
	return kept = malloc(size);
}

static void *serve(void *client)
{
	for (int i = 0; i < 3; i++) {
		heaptally_enter_context(client);
		for (int inner = 0; inner < 2; inner++) {
			if (inner)
				heaptally_enter_context("parse");
			keep(1000); // One stack in two contexts.
		}
		heaptally_leave_context();
		heaptally_leave_context();
	}
	heaptally_leave_context(); // One too many is ignored.
	return NULL;
}

static void use_contexts(void)
{
	pthread_t thread;
	serve("alice");
	heaptally_enter_process_context("night");
	pthread_create(&thread, NULL, serve, "bob");
	pthread_join(thread, NULL);
	heaptally_enter_context("forked");
	if (fork() == 0)
		_exit(!keep(70000));
	wait(NULL);
	heaptally_leave_context();
	heaptally_leave_process_context();
}

static void use_pauses(void)
{
	void *first = keep(100), *second = keep(200);
	heaptally_pause_thread();
	heaptally_pause_thread();
	heaptally_resume_thread();
	kept = realloc(keep(1 << 20), 2 << 20);
	free(first);
	heaptally_resume_thread();
	heaptally_stop();
	keep(1 << 20);
	free(second);
	heaptally_start();
	keep(400);
}

int main(void)
{
	errno = EDOM;
	heaptally_mark("begun");
	if (errno != EDOM)
		return 1;
	use_pauses();
	heaptally_snapshot("middle");
	use_contexts();
	printf("%d\n", heaptally_is_recording());
	return 0;
}
