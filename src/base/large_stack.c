/// Moves the main thread to a mapped stack, since a hard limit on its own cannot be raised.
#include "base/large_stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

enum {
	STACK_BYTES = 4 << 20
};

/// makecontext() passes only ints.
static struct {
	int (*function)(int argc, char **argv);
	int argc, result;
	char **argv;
} call;

static void make_call(void)
{
	call.result = call.function(call.argc, call.argv);
}

int large_stack_call(int (*function)(int argc, char **argv), int argc, char **argv)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= STACK_BYTES)
		return function(argc, argv);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);

	void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK,
			   -1, 0);
	if (stack == MAP_FAILED)
		return function(argc, argv);
	mprotect(stack, (size_t)getpagesize(), PROT_NONE);
	call.function = function;
	call.argc = argc;
	call.argv = argv;
	static ucontext_t caller, callee;
	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
	callee.uc_link = &caller;
	makecontext(&callee, make_call, 0);
	swapcontext(&caller, &callee);
	return call.result;
}
