/// Charges what a library's own threads allocate to the line of the script that is waiting for them.
#include "agent/runtimes/waiting.h"

_Atomic uint64_t waiting_threads;

static _Atomic uint64_t claimed;
static struct waiting_stack stacks[64];
static THREAD_LOCAL uint8_t own_number; ///< One more than the index of the thread's place, or 0.

struct waiting_stack *waiting_claim(void)
{
	waiting_end();
	uint64_t seen = claimed;
	do {
		if (!~seen)
			return NULL;
	} while (!atomic_compare_exchange_weak(&claimed, &seen, seen | (seen + 1)));
	own_number = (uint8_t)(__builtin_ctzll(~seen) + 1);
	return &stacks[own_number - 1];
}

void waiting_begin(void)
{
	waiting_threads |= UINT64_C(1) << (own_number - 1);
}

void waiting_end(void)
{
	if (!own_number)
		return;
	uint64_t others = ~(UINT64_C(1) << (own_number - 1));
	own_number = 0;
	waiting_threads &= others;
	claimed &= others;
}

const struct waiting_stack *waiting_own(void)
{
	return own_number ? &stacks[own_number - 1] : NULL;
}

const struct waiting_stack *waiting_only(void)
{
	uint64_t threads = waiting_threads;
	return threads && !(threads & (threads - 1)) ? &stacks[__builtin_ctzll(threads)] : NULL;
}

void waiting_after_fork(void)
{
	waiting_threads = claimed = own_number = 0;
}
