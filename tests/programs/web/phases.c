/// A run in which choices meet: a child and a phase that both free their memory before the peak, and two
/// static functions of one name. With an argument, it loses a block before each of ten snapshots and is then
/// killed.
#include <heaptally.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum {
	MIB = 1 << 20,
	PINS = 8,
	PINNED_BYTES = 60000,
	WAIT_US = 40000,
};

void *volatile kept[4], *volatile pins[PINS];

static void *other_helper(void);

static NOINLINE void *helper(void)
{
	return memset(malloc((size_t)6 * MIB), 1, (size_t)6 * MIB);
}

static NOINLINE void passing_phase(size_t size)
{
	usleep(WAIT_US);
	kept[0] = memset(malloc(size), 1, size);
	usleep(WAIT_US);
	free(kept[0]);
	usleep(WAIT_US);
}

/// The tests turn its name into that of a C++ operator.
static NOINLINE void operator_x(void)
{
	kept[1] = malloc(24);
}

static NOINLINE void pin_pages(void)
{
	void *gaps[PINS];
	for (int i = 0; i < PINS; i++) {
		gaps[i] = memset(malloc(PINNED_BYTES), 1, PINNED_BYTES);
		pins[i] = malloc(2000);
	}
	for (int i = 0; i < PINS; i++)
		free(gaps[i]);
}

static NOINLINE void lose(void)
{
	kept[0] = malloc(1000);
	kept[0] = NULL;
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1) {
		pin_pages();
		for (int i = 0; i < 10; i++) {
			lose();
			heaptally_snapshot("step");
		}
		raise(SIGKILL);
	}
	if (!fork()) {
		passing_phase(MIB);
		_exit(0);
	}
	wait(NULL);
	heaptally_mark("begun");
	passing_phase((size_t)2 * MIB);
	heaptally_mark("passed");
	operator_x();
	kept[2] = helper();
	kept[3] = other_helper();
	usleep(WAIT_US);
	return 0;
}

// The tests turn this name into "helper".
#line 1 "other.c"
static NOINLINE void *helpeR(void)
{
	return memset(malloc((size_t)3 * MIB), 1, (size_t)3 * MIB);
}

static NOINLINE void *other_helper(void)
{
	return helpeR();
}
