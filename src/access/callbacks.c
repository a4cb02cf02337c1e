/// What code compiled with -fsanitize=thread calls for each load, store and atomic operation.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-non-const-parameter)
#include "access/count.h"

#pragma weak heaptally_access_connect
extern __attribute__((weak)) char __libc_single_threaded;

struct access_map access_map;
const char *access_is_alone = "";

/// Each instrumented file's constructor calls it.
EXPORTED(void, __tsan_init, void)
{
	if (&__libc_single_threaded)
		access_is_alone = &__libc_single_threaded;
	if (heaptally_access_connect && !access_map.zones)
		heaptally_access_connect(&access_map);
}

#define PLAIN(prefix, size) \
	EXPORTED(void, prefix##read##size, const void *address) \
	{ \
		count_read(address, size); \
	} \
	EXPORTED(void, prefix##write##size, const void *address) \
	{ \
		count_write(address, size); \
	}
#define SIZED(size) PLAIN(__tsan_, size) PLAIN(__tsan_unaligned_, size)

SIZED(1)
SIZED(2)
SIZED(4)
SIZED(8)
SIZED(16)

EXPORTED(void, __tsan_read_range, const void *address, size_t size)
{
	count_read(address, size);
}

EXPORTED(void, __tsan_write_range, const void *address, size_t size)
{
	count_write(address, size);
}

EXPORTED(void, __tsan_vptr_read, void *const *address)
{
	count_read(address, sizeof *address);
}

EXPORTED(void, __tsan_vptr_update, void *const *address, const void *value)
{
	(void)value;
	count_write(address, sizeof *address);
}

// These stand in place of the operations, so they must do them. The strongest order serves for any.
#define ORDER __ATOMIC_SEQ_CST
#define IGNORED_ORDER __attribute__((unused)) int

#define UPDATE(bits, type, name, builtin) \
	EXPORTED(type, __tsan_atomic##bits##_##name, volatile type *address, type value, \
		 IGNORED_ORDER order) \
	{ \
		count_read(address, sizeof value); \
		count_write(address, sizeof value); \
		return builtin(address, value, ORDER); \
	}

#define SWAP(bits, type, name) \
	EXPORTED(int, __tsan_atomic##bits##_##name, volatile type *address, type *expected, type value, \
		 IGNORED_ORDER order, IGNORED_ORDER failure_order) \
	{ \
		count_read(address, sizeof value); \
		count_write(address, sizeof value); \
		return __atomic_compare_exchange_n(address, expected, value, false, ORDER, ORDER); \
	}

#define ATOMICS(bits, type) \
	EXPORTED(type, __tsan_atomic##bits##_load, const volatile type *address, IGNORED_ORDER order) \
	{ \
		count_read(address, sizeof *address); \
		return __atomic_load_n(address, ORDER); \
	} \
	EXPORTED(void, __tsan_atomic##bits##_store, volatile type *address, type value, IGNORED_ORDER order) \
	{ \
		count_write(address, sizeof value); \
		__atomic_store_n(address, value, ORDER); \
	} \
	UPDATE(bits, type, exchange, __atomic_exchange_n) \
	UPDATE(bits, type, fetch_add, __atomic_fetch_add) \
	UPDATE(bits, type, fetch_sub, __atomic_fetch_sub) \
	UPDATE(bits, type, fetch_and, __atomic_fetch_and) \
	UPDATE(bits, type, fetch_or, __atomic_fetch_or) \
	UPDATE(bits, type, fetch_xor, __atomic_fetch_xor) \
	UPDATE(bits, type, fetch_nand, __atomic_fetch_nand) \
	SWAP(bits, type, compare_exchange_strong) \
	SWAP(bits, type, compare_exchange_weak) \
	EXPORTED(type, __tsan_atomic##bits##_compare_exchange_val, volatile type *address, type expected, \
		 type value, int order, int failure_order) \
	{ \
		__tsan_atomic##bits##_compare_exchange_strong(address, &expected, value, order, \
							      failure_order); \
		return expected; \
	}

ATOMICS(8, uint8_t)
ATOMICS(16, uint16_t)
ATOMICS(32, uint32_t)
ATOMICS(64, uint64_t)
ATOMICS(128, __uint128_t) // NOLINT(clang-diagnostic-atomic-alignment): libatomic does these.

EXPORTED(void, __tsan_atomic_thread_fence, IGNORED_ORDER order)
{
	__atomic_thread_fence(ORDER);
}

EXPORTED(void, __tsan_atomic_signal_fence, IGNORED_ORDER order)
{
	__atomic_signal_fence(ORDER);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-non-const-parameter)
