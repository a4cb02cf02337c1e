/// What the fuzz targets share. A target is one file in targets/ that defines LLVMFuzzerTestOneInput().
#pragma once

#include "base/memory.h"
#include "profile/profile.h"

/// libFuzzer's interface. Every target defines the first, and some the second.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/// Files in memory, which the words IN and OUT of a command stand for.
enum fuzz_file {
	FUZZ_IN,
	FUZZ_OUT,
	FUZZ_FILE_COUNT
};

const char *fuzz_path(enum fuzz_file file);
/// Replaces the contents, and gives the path.
const char *fuzz_write(enum fuzz_file file, const void *data, size_t size);

/// Runs `heaptally LINE` in this process, and gives the status. Single spaces part the words.
int fuzz_command(const char *line);
/// `lines` ends with NULL.
void fuzz_commands(const char *const *lines);

/// For a profile that a reader or the collector has built: aborts unless its references are valid, and
/// then reports on it. It is left in OUT.
void fuzz_check_profile(struct profile *profile);

uint64_t fuzz_random_below(uint64_t *seed, uint64_t limit);
/// Near `value`, small, or at the edge of some type.
uint64_t fuzz_random_number(uint64_t *seed, uint64_t value);
/// Changes a value, a string or the rows of a table, without regard for what is valid.
void fuzz_spoil_tables(uint64_t *seed, struct profile *profile);
/// Has libFuzzer change the `*bytes` at `start`, which may become more or fewer. Gives the new size of the
/// whole.
size_t fuzz_mutate_part(uint8_t *data, size_t size, size_t max_size, size_t start, size_t *bytes);
