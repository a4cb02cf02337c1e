/// What `run` relies on: held files, and repeated calls. The program under test is this one.
#include "unit.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"
#include "symbols/elf_file.h"
#include "symbols/symbolizer.h"

#include <fcntl.h>
#include <link.h>

int main(void);

static const struct symbolizer_options options = { .no_cache = true };

static int note_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
	(void)size;
	*(uint64_t *)bias = info->dlpi_addr;
	return 1;
}

static uint32_t add_frame(struct profile *profile, uintptr_t address)
{
	uint64_t bias = 0;
	dl_iterate_phdr(note_bias, &bias);
	return (uint32_t)array_add(&profile->frames, { .module = 1, .address = address - bias });
}

static const char *function_of(const struct profile *profile, uint32_t frame)
{
	return profile_text(profile, profile->places.items[profile->frames.items[frame].place].function);
}

/// A deleted copy of this program.
static int copy_self(void)
{
	SCOPED(memory) char *image = NULL;
	size_t size = 0;
	assert_ok(file_read("/proc/self/exe", GIB, &image, &size));
	char path[] = "/tmp/heaptally-test-XXXXXX";
	int fd = mkstemp(path);
	unlink(path);
	assert_ok(file_write_all(fd, image, size));
	return fd;
}

static struct profile *profile_of(int held_fd)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	assert_ok(elf_file_from_fd(held_fd, "", &file));
	struct profile *profile = profile_new();
	array_add(&profile->modules, { .path = profile_intern(profile, "/deleted/program"),
				       .build_id = profile_intern(profile, file->build_id),
				       .file_bytes = (uint64_t)file->status.st_size,
				       .modified_ns = elf_file_modified_ns(file),
				       .held_fd = held_fd });
	return profile;
}

TEST(a_held_file_names_a_deleted_program)
{
	SCOPED(fd) int fd = copy_self();
	SCOPED(profile) struct profile *profile = profile_of(fd);
	uint32_t frame = add_frame(profile, (uintptr_t)main);
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(&options);
	profile->modules.items[1].held_fd = 0;
	symbolizer_resolve(symbolizer, profile);
	assert_int_equal(profile->modules.items[1].names, NAMES_NONE);
	assert_int_equal(profile->notes.count, 1);

	profile->modules.items[1].held_fd = fd;
	symbolizer_resolve(symbolizer, profile);
	assert_string_equal(function_of(profile, frame), "main");
	assert_int_equal(profile->notes.count, 0);
	assert_true(fcntl(fd, F_GETFD) >= 0);
}

TEST(names_found_before_an_overwrite_stay_and_no_others_are_made)
{
	SCOPED(fd) int fd = copy_self();
	SCOPED(profile) struct profile *early = profile_of(fd), *late = profile_of(fd);
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(&options);
	add_frame(early, (uintptr_t)main);
	symbolizer_resolve(symbolizer, early);

	assert_int_equal(ftruncate(fd, 0), 0);
	uint32_t unseen = add_frame(late, (uintptr_t)note_bias), seen = add_frame(late, (uintptr_t)main);
	symbolizer_resolve(symbolizer, late);
	assert_string_equal(function_of(late, seen), "main");
	assert_string_equal(function_of(late, unseen), "");
	assert_contains(profile_text(late, late->modules.items[1].names_detail), "not an ELF file");
}

static void truncate_on_progress(void *fd, const char *module, size_t done_frames, size_t total_frames)
{
	(void)module, (void)total_frames;
	if (done_frames)
		assert_int_equal(ftruncate(*(int *)fd, 0), 0);
}

TEST(a_file_that_is_truncated_while_being_read_gives_no_names)
{
	SCOPED(fd) int fd = copy_self();
	SCOPED(profile) struct profile *profile = profile_of(fd);
	uint32_t first = add_frame(profile, (uintptr_t)main),
		 second = add_frame(profile, (uintptr_t)profile_new);
	struct symbolizer_options meddling = { .no_cache = true,
					       .progress = truncate_on_progress,
					       .context = &fd };
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(&meddling);
	symbolizer_resolve(symbolizer, profile);
	if (profile->modules.items[1].names == NAMES_SYMBOLS)
		skip(); // Built without debug information, so there was no step to interrupt.
	assert_string_equal(function_of(profile, first), "");
	assert_string_equal(function_of(profile, second), "");
	assert_contains(profile_text(profile, profile->notes.items[0].text), "changed while");
}

TEST(other_frames_are_left_alone)
{
	SCOPED(profile) struct profile *profile = profile_new();
	array_add(&profile->modules, { .path = profile_intern(profile, "[vdso]") });
	array_add(&profile->places, { .function = profile_intern(profile, "script") });
	array_add(&profile->frames, { .module = 1, .address = 0x900 });
	array_add(&profile->frames, { .address = (uintptr_t)main });
	array_add(&profile->frames, { .place = 1, .kind = FRAME_SCRIPT });
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(&options);
	symbolizer_resolve(symbolizer, profile);
	assert_string_equal(function_of(profile, 1), "");
	assert_string_equal(function_of(profile, 2), "");
	assert_string_equal(function_of(profile, 3), "script");
	assert_int_equal(profile->notes.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_held_file_names_a_deleted_program),
		cmocka_unit_test(names_found_before_an_overwrite_stay_and_no_others_are_made),
		cmocka_unit_test(a_file_that_is_truncated_while_being_read_gives_no_names),
		cmocka_unit_test(other_frames_are_left_alone),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
