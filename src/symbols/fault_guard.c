/// Recovers from the fault that follows when a mapped file is cut short.
#include "symbols/fault_guard.h"
#include "base/signals.h"

#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sigaction previous_action;
static _Thread_local sigset_t previous_mask;
static _Thread_local volatile sig_atomic_t guarding, tripped;

static bool map_zeros(char *address)
{
	size_t page_bytes = (size_t)getpagesize();
	return mmap(address - (uintptr_t)address % page_bytes, page_bytes, PROT_READ,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	int saved_errno = errno;
	if (guarding && info->si_code == BUS_ADRERR && map_zeros(info->si_addr)) {
		tripped = true;
	} else {
		sigaction(number, &previous_action, NULL);
		if (info->si_code <= 0) // Somebody sent it. A true fault comes again by itself.
			raise(number);
	}
	errno = saved_errno;
}

void fault_guard_begin(void)
{
	struct sigaction current, ours = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	if (sigaction(SIGBUS, &ours, &current) == 0 && current.sa_sigaction != on_fault)
		previous_action = current;
	// A fault in a thread that blocks the signal ends the process.
	sigset_t bus = SIGNAL_SET(SIGBUS);
	pthread_sigmask(SIG_UNBLOCK, &bus, &previous_mask);
	tripped = false;
	guarding = true;
}

void fault_guard_end(void)
{
	guarding = false;
	pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
}

bool fault_guard_tripped(void)
{
	return tripped;
}
