#include "unit.h"

#include "measure/cgroup.h"
#include "scratch.h"

#include <sys/stat.h>

static const char mounts[] = "25 1 0:22 / /proc rw - proc proc rw\n"
			     "30 24 0:26 / ./cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
			     "31 24 0:27 /docker/1 ./v1 rw shared:10 - cgroup cgroup rw,memory\n"
			     "32 24 0:28 / ./v2 rw - cgroup2 cgroup2 rw,nsdelegate\n";

static void put(const char *folder, const char *name, const char *text)
{
	char path[128];
	mkdir(folder, 0700);
	snprintf(path, sizeof path, "%s/%s", folder, name);
	FILE *file = fopen(path, "we");
	REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s\n", path);
}

TEST(version_2_has_the_tightest_limit_of_its_ancestors)
{
	put("v2", "memory.max", "max\n");
	put("v2/job", "memory.max", "1048576\n");
	put("v2/job/step", "memory.max", "2097152\n");
	put("v2/job/step", "memory.events", "oom 7\noom_kill 2\noom_group_kill 9\n");
	SCOPED(cgroup) struct cgroup cgroup = cgroup_find("0::/job/step\n", mounts);
	assert_int_equal(cgroup.limit_bytes, 1048576);
	assert_int_equal(cgroup_count_kills(&cgroup), 0);
	put("v2/job/step", "memory.events", "oom 8\noom_kill 3\noom_group_kill 9\n");
	assert_int_equal(cgroup_count_kills(&cgroup), 1);
}

TEST(a_group_without_the_controller_has_the_kills_of_its_nearest_ancestor)
{
	put("v2", "memory.events", "oom_kill 50\n");
	put("v2/pod", "memory.max", "8192\n");
	put("v2/pod", "memory.events", "oom_kill 1\n");
	put("v2/pod/leaf", "cgroup.procs", "");
	SCOPED(cgroup) struct cgroup cgroup = cgroup_find("0::/pod/leaf\n", mounts);
	assert_int_equal(cgroup.limit_bytes, 8192);
	put("v2", "memory.events", "oom_kill 60\n");
	put("v2/pod", "memory.events", "oom_kill 3\n");
	assert_int_equal(cgroup_count_kills(&cgroup), 2);
}

TEST(throttling_is_read_where_the_tightest_memory_high_is_set)
{
	put("v2", "memory.high", "max\n");
	put("v2/slice", "memory.high", "4096\n");
	put("v2/slice", "memory.events", "low 0\nhigh 5\n");
	put("v2/slice/unit", "memory.high", "8192\n");
	put("v2/slice/unit", "memory.events", "low 0\nhigh 0\n");
	SCOPED(cgroup) struct cgroup cgroup = cgroup_find("0::/slice/unit\n", mounts);
	assert_int_equal(cgroup.high_bytes, 4096);
	assert_false(cgroup_was_throttled(&cgroup));
	put("v2/slice", "memory.events", "low 0\nhigh 6\n");
	assert_true(cgroup_was_throttled(&cgroup));
}

TEST(a_container_sees_its_own_group_as_the_root)
{
	put("own", "memory.max", "16384\n");
	put("own", "memory.events", "oom_kill 0\n");
	SCOPED(cgroup)
	struct cgroup cgroup = cgroup_find("0::/\n", "1 2 0:3 / ./own ro - cgroup2 cgroup rw\n");
	assert_int_equal(cgroup.limit_bytes, 16384);
	put("own", "memory.events", "oom_kill 1\n");
	assert_int_equal(cgroup_count_kills(&cgroup), 1);
}

TEST(version_1_is_found_inside_a_container)
{
	const char *membership = "0::/job\n3:cpu,cpuacct:/\n4:memory:/docker/1\n";
	put("v1", "memory.stat", "cache 5\nhierarchical_memory_limit 4096\n");
	SCOPED(cgroup) struct cgroup limited = cgroup_find(membership, mounts);
	assert_int_equal(limited.limit_bytes, 4096);
	put("v1", "memory.stat", "hierarchical_memory_limit 9223372036854771712\n");
	SCOPED(cgroup) struct cgroup unlimited = cgroup_find(membership, mounts);
	assert_int_equal(unlimited.limit_bytes, 0);
}

TEST(names_in_the_table_of_mounts_are_escaped)
{
	put("a b", "memory.max", "4096\n");
	SCOPED(cgroup)
	struct cgroup cgroup = cgroup_find(
		"0::/my\\x2djob.scope\n", "1 2 0:3 /my\\134x2djob.scope ./a\\040b rw - cgroup2 cgroup2 rw\n");
	assert_int_equal(cgroup.limit_bytes, 4096);
}

TEST(a_cgroup_out_of_sight_has_no_limit)
{
	SCOPED(cgroup) struct cgroup cgroup = cgroup_find("4:memory:/docker/12\nnonsense\n", mounts);
	assert_null(cgroup.folder);
	assert_int_equal(cgroup_count_kills(&cgroup), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_2_has_the_tightest_limit_of_its_ancestors),
		cmocka_unit_test(a_group_without_the_controller_has_the_kills_of_its_nearest_ancestor),
		cmocka_unit_test(throttling_is_read_where_the_tightest_memory_high_is_set),
		cmocka_unit_test(a_container_sees_its_own_group_as_the_root),
		cmocka_unit_test(version_1_is_found_inside_a_container),
		cmocka_unit_test(names_in_the_table_of_mounts_are_escaped),
		cmocka_unit_test(a_cgroup_out_of_sight_has_no_limit),
	};
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
