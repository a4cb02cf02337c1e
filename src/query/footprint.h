/// Words for the RAM that counts against a job although it is in no process's RSS.
#pragma once

#include "query/resident.h"

extern const struct part_name ram_file_kind_names[RAM_FILE_ANONYMOUS + 1];
extern const struct part_name cgroup_part_names[CGROUP_PART_COUNT];

/// Such as "/dev/shm/spill" or "memfd cache". The caller frees it.
char *ram_file_text(const struct profile *profile, const struct ram_file *file);
/// The label of the code that mapped the file, or LABEL_NONE.
uint32_t ram_file_maker(const struct query *query, const struct ram_file *file);
