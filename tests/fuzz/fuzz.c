#include "fuzz.h"

#include "base/file.h"
#include "base/map.h"
#include "cli/command.h"
#include "compat/front_end.h"
#include "profile/store.h"

#include <assert.h>
#include <fcntl.h>
#include <getopt.h>
#include <string.h>
#include <sys/mman.h>

enum {
	MAX_WORDS = 32
};

const char *fuzz_path(enum fuzz_file file)
{
	static char *paths[FUZZ_FILE_COUNT];
	static int fds[FUZZ_FILE_COUNT];
	if (!paths[file])
		paths[file] = string_format("/proc/self/fd/%d", fds[file] = memfd_create("fuzz", 0));
	// Output to such a path goes to the descriptor itself, and so starts at its position.
	lseek(fds[file], 0, SEEK_SET);
	return paths[file];
}

const char *fuzz_write(enum fuzz_file file, const void *data, size_t size)
{
	SCOPED(fd) int fd = open(fuzz_path(file), O_WRONLY | O_TRUNC | O_CLOEXEC);
	SCOPED(error) struct error *err = file_write_all(fd, data, size);
	assert(!err);
	return fuzz_path(file);
}

int fuzz_command(const char *line)
{
	SCOPED(memory) char *text = string_copy(line);
	char *words[MAX_WORDS] = { 0 }, *rest = text;
	int count = 0;
	for (char *word; (word = strsep(&rest, " ")); count++) {
		assert(count + 1 < MAX_WORDS);
		words[count] = strcmp(word, "IN") == 0    ? (char *)fuzz_path(FUZZ_IN)
			       : strcmp(word, "OUT") == 0 ? (char *)fuzz_path(FUZZ_OUT)
							  : word;
	}
	const struct front_end *front_end = front_end_find(text);
	optind = 0;
	return front_end ? front_end->main(count, words) : command_call(command_find(text), words + 1);
}

void fuzz_commands(const char *const *lines)
{
	while (*lines)
		fuzz_command(*lines++);
}

void fuzz_check_profile(struct profile *profile)
{
	SCOPED(profile) struct profile *loaded = NULL;
	SCOPED(error) struct error *err = profile_save(profile, fuzz_write(FUZZ_OUT, "", 0), NULL);
	if (!err)
		err = profile_load(fuzz_path(FUZZ_OUT), PART_ALL, &loaded);
	assert(!err && !loaded->damage);
	fuzz_command("report OUT");
}

uint64_t fuzz_random_below(uint64_t *seed, uint64_t limit)
{
	*seed += 0x9e3779b97f4a7c15u;
	return limit ? hash_mix(hash_mix(*seed) ^ *seed) % limit : 0;
}

uint64_t fuzz_random_number(uint64_t *seed, uint64_t value)
{
	switch (fuzz_random_below(seed, 8)) {
	case 0:
		return 0;
	case 1:
		return UINT64_MAX - fuzz_random_below(seed, 2);
	case 2:
		return (UINT64_C(1) << fuzz_random_below(seed, 64)) - fuzz_random_below(seed, 2);
	case 3:
		return value ^ UINT64_C(1) << fuzz_random_below(seed, 64);
	case 4:
		return value + fuzz_random_below(seed, 9) - 4;
	default:
		return fuzz_random_below(seed, UINT64_C(2) << fuzz_random_below(seed, 6));
	}
}

size_t fuzz_mutate_part(uint8_t *data, size_t size, size_t max_size, size_t start, size_t *bytes)
{
	size_t tail_bytes = size - start - *bytes;
	SCOPED(memory) uint8_t *tail = memory_copy(data + start + *bytes, tail_bytes);
	*bytes = LLVMFuzzerMutate(data + start, *bytes, GREATER(max_size, size) - start - tail_bytes);
	memcpy(data + start + *bytes, tail, tail_bytes);
	return start + *bytes + tail_bytes;
}
