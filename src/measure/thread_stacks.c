/// Finds the address ranges of a process's thread stacks.
#include "measure/thread_stacks.h"

#include "base/macros.h"
#include "base/units.h"

#include <sys/syscall.h>
#include <unistd.h>

#define MAX_STACK_BYTES (4 * GIB)

enum {
	PAGEMAP_ENTRIES = 2048,
	PAGEMAP_GUARD_BIT = 58, ///< From Linux 6.15 on. Before, a guard page looks like one in swap.
	PAGEMAP_SWAP_BIT = 62,
};

/// The end of the highest guard page between the two addresses, or 0.
static uint64_t find_guard_end(int pagemap_fd, int guard_bit, uint64_t low, uint64_t high)
{
	const uint64_t page_bytes = (uint64_t)getpagesize();
	uint64_t entries[PAGEMAP_ENTRIES];
	for (uint64_t page = high / page_bytes; page > low / page_bytes;) {
		size_t count = LESSER(page - low / page_bytes, LENGTH(entries)),
		       size = count * sizeof *entries;
		page -= count;
		if (pread(pagemap_fd, entries, size, (off_t)(page * sizeof *entries)) != (ssize_t)size)
			return 0;
		while (count--)
			if (entries[count] >> guard_bit & 1)
				return (page + count + 1) * page_bytes;
	}
	return 0;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void thread_stacks_find(int32_t pid, int pagemap_fd, bool has_swap, const struct proc_areas *areas,
			struct address_ranges *out)
{
	// The kernel knows each thread's list of robust mutexes. Its head is in the thread's descriptor,
	// which glibc puts at the top of the stack.
	SCOPED(array) struct pid_list tids = { 0 };
	SCOPED(array) ARRAY(uint64_t) tops = { 0 };
	proc_add_threads(pid, &tids);
	ARRAY_EACH(tid, &tids) {
		uint64_t head = 0;
		if (*tid != pid && syscall(SYS_get_robust_list, *tid, &head, &(size_t){ 0 }) == 0 && head)
			array_add(&tops, (head | ((uint64_t)getpagesize() - 1)) + 1);
	}
	array_sort(&tops, compare_addresses);

	const struct proc_area *area = areas->items, *const end = area + areas->count;
	uint64_t last_top = 0;
	ARRAY_EACH(top, &tops) {
		while (area < end && area->end < *top)
			area++;
		if (area == end || area->start >= *top)
			continue;
		uint64_t low = GREATER(GREATER(area->start, last_top), *top - LESSER(*top, MAX_STACK_BYTES));
		uint64_t start = find_guard_end(pagemap_fd, has_swap ? PAGEMAP_GUARD_BIT : PAGEMAP_SWAP_BIT,
						low, *top);
		if (!start && low == area->start && area > areas->items && area[-1].end == low &&
		    !area[-1].readable && !area[-1].writable)
			start = low;
		if (start)
			array_add(out, { start, *top });
		last_top = *top;
	}
}
