/// Allocates for the first time on the smallest thread stack, and on a small alternate signal stack.
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum {
	PAINT = 0xa5
};

static void *volatile kept;
static unsigned char alternate[1 << 16];
static unsigned char *handler_frame;

NOINLINE static void site_handler(int signal)
{
	handler_frame = __builtin_frame_address(0);
	kept = malloc((size_t)signal * 0 + 55);
}

NOINLINE static void *site_thread(void *unused)
{
	kept = malloc(66);
	return unused;
}

int main(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
	pthread_create(&thread, &attributes, site_thread, NULL);
	pthread_join(thread, NULL);

	free(malloc(1)); // Binds the symbol, which takes more stack than anything else.
	memset(alternate, PAINT, sizeof alternate);
	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = site_handler, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
	const unsigned char *lowest = alternate;
	while (*lowest == PAINT)
		lowest++;
	printf("%td\n", handler_frame - lowest);
}
