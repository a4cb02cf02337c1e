/// The process tree's handling of forks that fail, and of spawns that are reported late.
#include "unit.h"

#include "collect/processes/process_tree.h"

#define SECOND_US UINT64_C(1000000)

enum {
	NO_SUCH_PID = 1 << 23 ///< Above every id that the kernel gives.
};

static struct image *start(struct process_tree *tree, uint32_t number, int32_t pid, int32_t parent_pid)
{
	struct image *image = process_tree_image(tree, number, pid);
	process_tree_image_started(tree, image, &(struct start_record){ parent_pid }, "/bin/program");
	return image;
}

TEST(the_copies_for_failed_forks_are_freed)
{
	SCOPED(accounts) struct accounts *accounts = accounts_new(16);
	struct process_tree tree;
	process_tree_init(&tree, accounts);
	struct image *parent = start(&tree, 1, getpid(), 0);
	for (uint32_t fork = 1; fork <= 1000; fork++) {
		accounts_advance(accounts, fork * SECOND_US);
		process_tree_forking(&tree, parent, fork);
		process_tree_poll_exits(&tree);
	}
	assert_in_range(accounts->spaces.count, 2,
			12); // The parent's own, and those of the last ten seconds.
	process_tree_free(&tree);
}

/// Returns how many processes are alive after a spawn is reported of a child that has ended already.
static size_t report_spawn_late(enum time_unit unit, uint64_t later_time, uint64_t later_us)
{
	SCOPED(accounts) struct accounts *accounts = accounts_new(16);
	if (unit != TIME_NS)
		accounts_count_time(accounts, unit);
	struct process_tree tree;
	process_tree_init(&tree, accounts);
	struct image *parent = start(&tree, 1, NO_SUCH_PID, 0);
	process_tree_remove(&tree, start(&tree, 2, NO_SUCH_PID + 1, NO_SUCH_PID)->process);
	accounts->time += later_time;
	accounts_advance(accounts, later_us);
	process_tree_spawned(&tree, parent->process, NO_SUCH_PID + 1, PRELOAD_STATIC, "/bin/other");
	size_t count = tree.processes.count;
	process_tree_free(&tree);
	return count;
}

TEST(a_child_that_has_just_ended_is_not_added_again)
{
	assert_int_equal(report_spawn_late(TIME_NS, 0, SECOND_US / 10), 1);
	assert_int_equal(report_spawn_late(TIME_BYTES, UINT64_C(1) << 32, SECOND_US / 10), 1);
}

TEST(an_id_that_is_used_again_later_is_a_new_child)
{
	assert_int_equal(report_spawn_late(TIME_NS, 0, 5 * SECOND_US), 2);
	assert_int_equal(report_spawn_late(TIME_CALLS, 100, 5 * SECOND_US), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_copies_for_failed_forks_are_freed),
		cmocka_unit_test(a_child_that_has_just_ended_is_not_added_again),
		cmocka_unit_test(an_id_that_is_used_again_later_is_a_new_child),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
