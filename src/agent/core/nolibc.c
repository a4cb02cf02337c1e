/// The agent's own memory, locks, clocks and number formatting, which do not use libc.
#include "agent/core/nolibc.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

void *nolibc_map(size_t size)
{
	void *memory =
		system_address(SYSTEM(mmap, NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	// Most of it is never touched. Where huge pages are the default, each thread would cost megabytes.
	if (memory)
		SYSTEM(madvise, memory, size, MADV_NOHUGEPAGE);
	return memory;
}

void nolibc_unmap(void *memory, size_t size)
{
	SYSTEM(munmap, memory, size);
}

size_t nolibc_page_bytes(void)
{
	return (size_t)getpagesize();
}

bool nolibc_readable(uintptr_t address)
{
	// The kernel copies the new mask before it finds that the request makes no sense.
	return address && SYSTEM(rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != -EFAULT;
}

void nolibc_sleep(void)
{
	static const _Atomic uint32_t never_woken;
	futex_wait(&never_woken, 0, 50000);
}

uint64_t nolibc_now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t nolibc_block_signals(void)
{
	uint64_t all = UINT64_MAX, old = 0;
	SYSTEM(rt_sigprocmask, SIG_BLOCK, &all, &old, sizeof all);
	return old;
}

void nolibc_restore_signals(uint64_t mask)
{
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
}

void lock_acquire(struct lock *lock)
{
	uint64_t old = nolibc_block_signals();
	for (int tries = 0; atomic_exchange_explicit(&lock->held, true, memory_order_acquire); tries++)
		if (tries > 100)
			nolibc_sleep();
	lock->old_signal_mask = old;
}

void lock_release(struct lock *lock)
{
	uint64_t old = lock->old_signal_mask;
	atomic_store_explicit(&lock->held, false, memory_order_release);
	nolibc_restore_signals(old);
}

char *text_put_number(char *at, uint64_t number, unsigned base)
{
	size_t length = 1;
	for (uint64_t rest = number / base; rest; rest /= base)
		length++;
	at[length] = '\0';
	for (size_t i = length; i--; number /= base)
		at[i] = "0123456789abcdef"[number % base];
	return at + length;
}

int32_t text_read_number(const char *text)
{
	int32_t number = 0;
	for (; *text >= '0' && *text <= '9'; text++)
		number = number * 10 + (*text - '0');
	return number;
}
