// What the kernel's counters say of a process, without the agent's memory.
#include "unit.h"

#include "measure/rss_sample.h"
#include "wire/shared.h"

enum {
	DATA_BYTES = 1 << 20,
	SHMEM_BYTES = 3 * LARGE_RING_BYTES,
};

static const struct proc_usage usage = { .anonymous_bytes = DATA_BYTES,
					 .shmem_bytes = SHMEM_BYTES,
					 .thread_count = 3 };

TEST(rings_that_were_opened_after_the_last_count_are_not_the_programs)
{
	struct process_rss rss = { .has_agent = true, .ring_count = 1, .usage = usage };
	assert_int_equal(process_rss_bytes(&rss), DATA_BYTES);
}

TEST(a_process_without_an_agent_has_no_rings)
{
	struct process_rss rss = { .usage = usage };
	assert_int_equal(process_rss_bytes(&rss), DATA_BYTES + SHMEM_BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rings_that_were_opened_after_the_last_count_are_not_the_programs),
		cmocka_unit_test(a_process_without_an_agent_has_no_rings),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
