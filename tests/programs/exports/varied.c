/// Threads, a child, descriptors, mappings and a mark, under a thread's and a context's name that could pass
/// for syntax.
#include <fcntl.h>
#include <heaptally.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define ODD "=a\"\n'</script>"

static void *volatile kept;

__attribute__((noinline)) void *odd(void *unused)
{
	prctl(PR_SET_NAME, ODD);
	heaptally_enter_context(ODD);
	for (size_t bytes = 1000; bytes < 1100; bytes++)
		kept = malloc(bytes);
	heaptally_leave_context();
	kept = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, open("/dev/zero", O_RDONLY), 0);
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, odd, NULL);
	pthread_join(thread, NULL);
	void *held = malloc(70000);
	heaptally_mark("middle");
	heaptally_mark(ODD);
	free(realloc(held, 900000));
	close(open("/dev/null", O_RDONLY));
	if (fork() == 0)
		odd(NULL);
	wait(NULL);
}
