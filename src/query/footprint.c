/// Describes in words the RAM that counts against a job but is in no process's RSS.
#include "query/footprint.h"

#include "base/memory.h"

const struct part_name ram_file_kind_names[RAM_FILE_ANONYMOUS + 1] = {
	[RAM_FILE_TMPFS] = { "tmpfs", "" },
	[RAM_FILE_MEMFD] = { "memfd", "memfd " },
	[RAM_FILE_SYSV] = { "sysv", "System V segment " },
	[RAM_FILE_ANONYMOUS] = { "anonymous", "shared memory" },
};

const struct part_name cgroup_part_names[CGROUP_PART_COUNT] = {
	[CGROUP_PROCESSES] = { "processes", "these processes" },
	[CGROUP_HEAPTALLY] = { "heaptally", "heaptally itself" },
	[CGROUP_OTHERS] = { "other_processes", "other processes" },
	[CGROUP_TMPFS] = { "tmpfs", "tmpfs files and shared memory" },
	[CGROUP_CACHE] = { "page_cache", "page cache, which can be dropped" },
	[CGROUP_KERNEL] = { "kernel", "the kernel's own memory" },
};

char *ram_file_text(const struct profile *profile, const struct ram_file *file)
{
	return string_format("%s%s", ram_file_kind_names[file->kind].text, profile_text(profile, file->name));
}

uint32_t ram_file_maker(const struct query *query, const struct ram_file *file)
{
	return file->site ? stacks_owner(query->stacks, file->site) : LABEL_NONE;
}
