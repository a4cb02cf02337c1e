#include "unit.h"

#include "base/file.h"
#include "base/memory.h"
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>

static struct error *replace(const char *path, const char *text, bool commit)
{
	SCOPED(replacement) struct replacement *file = NULL;
	TRY(replacement_open(path, &file));
	TRY(file_write_all(replacement_fd(file), text, strlen(text)));
	return commit ? replacement_commit(file, false) : NULL;
}

static void assert_holds(const char *path, const char *wanted)
{
	SCOPED(memory) char *text = NULL;
	assert_ok(file_read(path, 100, &text, NULL));
	assert_string_equal(text, wanted);
}

TEST(reading_names_the_cause_of_a_failure)
{
	char *text = NULL;
	SCOPED(error) struct error *err = error_wrap(file_read("absent", 100, &text, NULL), "step %d", 1);
	assert_string_equal(error_text(err), "step 1: cannot open absent: No such file or directory");
	assert_int_equal(error_number(err), ENOENT);
	assert_fails(file_read(".", 100, &text, NULL), "Is a directory");
	assert_fails(file_read("/dev/zero", 100000, &text, NULL), "larger than the limit");
	assert_null(text);
}

TEST(only_a_commit_replaces_the_file)
{
	assert_ok(replace("kept", "old", true));
	assert_ok(replace("kept", "new", false));
	assert_holds("kept", "old");
	glob_t drafts;
	assert_int_equal(glob("*.part", 0, NULL, &drafts), GLOB_NOMATCH);
	char start[3];
	assert_true(file_peek(start, sizeof start, "%s", "kept"));
	assert_string_equal(start, "ol");
}

TEST(replacement_keeps_links_and_permissions)
{
	umask(022);
	assert_ok(replace("target", "old", true));
	assert_int_equal(chmod("target", 0660), 0);
	assert_int_equal(symlink("target", "link"), 0);
	assert_ok(replace("link", "new", true));
	assert_holds("target", "new");
	struct stat status;
	assert_int_equal(stat("target", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0660);
}

TEST(impossible_paths_are_refused_at_the_start)
{
	SCOPED(memory) char *too_long = string_format("%0*d", NAME_MAX + 1, 0);
	const char *paths[] = { "", ".", "absent/file", "absent/", too_long };
	for (size_t i = 0; i < LENGTH(paths); i++)
		assert_fails(replace(paths[i], "", false), "cannot write");
}

TEST(longest_name_can_be_written)
{
	SCOPED(memory) char *name = string_format("./%0*d", NAME_MAX, 0);
	assert_ok(replace(name, "text", true));
	assert_holds(name, "text");
}

TEST(redirected_descriptor_keeps_what_it_holds)
{
	assert_ok(replace("log", "earlier ", true));
	SCOPED(fd) int fd = open("log", O_WRONLY | O_APPEND);
	SCOPED(memory) char *path = string_format("/dev/fd/%d", fd);
	assert_ok(replace(path, "later", true));
	assert_holds("log", "earlier later");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reading_names_the_cause_of_a_failure),
		cmocka_unit_test(only_a_commit_replaces_the_file),
		cmocka_unit_test(replacement_keeps_links_and_permissions),
		cmocka_unit_test(impossible_paths_are_refused_at_the_start),
		cmocka_unit_test(longest_name_can_be_written),
		cmocka_unit_test(redirected_descriptor_keeps_what_it_holds),
	};
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
