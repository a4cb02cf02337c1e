/// 100 processes and 200 threads in turn. One process is large.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile kept;

NOINLINE static void site_child(void)
{
	kept = malloc(100);
}

NOINLINE static void site_large(void)
{
	kept = malloc(8 << 20);
}

NOINLINE static void *site_thread(void *unused)
{
	kept = malloc(200);
	return unused;
}

int main(void)
{
	for (int i = 0; i < 100; i++) {
		if (fork() == 0) {
			site_child();
			if (i == 3)
				site_large();
			_exit(0);
		}
		wait(NULL);
		for (int j = 0; j < 2; j++) {
			pthread_t thread;
			pthread_create(&thread, NULL, site_thread, NULL);
			pthread_join(thread, NULL);
		}
		usleep(500);
	}
}
