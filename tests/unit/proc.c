// What is read from /proc, on kernels that give less than Linux does.
#include "unit.h"

#include "base/pagemap.h"
#include "base/proc.h"

#include <sys/mman.h>

enum {
	GUARD_INSTALL = 102 ///< MADV_GUARD_INSTALL, from Linux 6.13.
};

TEST(a_status_with_only_the_sum_counts_all_as_anonymous)
{
	struct proc_usage usage;
	assert_true(proc_parse_usage("Name:\tcat\nPPid:\t1\nVmSize:\t11096 kB\nVmRSS:\t4268 kB\n", &usage));
	assert_int_equal(proc_usage_resident(&usage), 4268 << 10);
	assert_int_equal(usage.highest_bytes, 0);
}

TEST(a_process_without_memory_has_no_usage)
{
	struct proc_usage usage;
	assert_false(proc_parse_usage("Name:\tcat\nState:\tZ (zombie)\nThreads:\t1\n", &usage));
	assert_false(proc_parse_usage("Name:\tcat\nVmSize:\t0 kB\nVmRSS:\t0 kB\n", &usage));
}

TEST(a_guard_page_is_not_swapped)
{
	const size_t page_bytes = (size_t)getpagesize();
	char *page = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (madvise(page, page_bytes, GUARD_INSTALL) < 0)
		skip();
	SCOPED(fd) int fd = pagemap_open(getpid());
	uint64_t entry;
	assert_int_equal(
		pread(fd, &entry, sizeof entry, (off_t)((uintptr_t)page / page_bytes * sizeof entry)),
		sizeof entry);
	if (!(entry >> 58 & 1)) // Linux 6.13 and 6.14 do not mark them.
		skip();
	assert_true(entry >> 62 & 1);
	assert_false(pagemap_entry_is_swapped(entry));
	assert_true(pagemap_entry_is_swapped(entry & ~(UINT64_C(1) << 58)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_status_with_only_the_sum_counts_all_as_anonymous),
		cmocka_unit_test(a_process_without_memory_has_no_usage),
		cmocka_unit_test(a_guard_page_is_not_swapped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
