/// Reads the memory figures of a process's cgroup, in version 1 or 2.
#include "measure/cgroup.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"

#include <string.h>

/// Version 1 spells "no limit" as a huge number.
#define NO_LIMIT_BYTES (UINT64_C(1) << 60)

enum {
	MAX_MOUNTS_BYTES = 16 << 20,
	MOUNT_ROOT_FIELD = 3,
};

static bool list_has(const char *list, const char *word)
{
	SCOPED(memory) char *copy = string_copy(list);
	for (char *rest = copy, *item; (item = strsep(&rest, ", "));)
		if (strcmp(item, word) == 0)
			return true;
	return false;
}

/// The path in the hierarchy that has the memory controller. The caller frees it.
static char *find_path(const char *membership, bool *is_unified)
{
	SCOPED(memory) char *copy = string_copy(membership);
	const char *unified = NULL;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && list_has(controllers, "memory"))
			return string_copy(line);
		if (line && !*controllers)
			unified = line;
	}
	*is_unified = true;
	return unified ? string_copy(unified) : NULL;
}

/// The table of mounts has octal escapes for blanks and backslashes, and systemd's names have backslashes.
static char *unescape(char *field)
{
	char *to = field;
	for (const char *from = field; from && *from; to++) {
		bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
		*to = (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
				       : *from);
		from += is_escape ? 4 : 1;
	}
	if (to)
		*to = '\0';
	return field;
}

/// Where `path` is mounted. The first `*top_length` characters are the mount point. The caller frees it.
static char *find_folder(const char *mounts, const char *path, bool is_unified, size_t *top_length)
{
	SCOPED(memory) char *copy = string_copy(mounts);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *type = strstr(line, is_unified ? " - cgroup2 " : " - cgroup ");
		if (!type || (!is_unified && !list_has(type, "memory")))
			continue;
		for (int field = 0; field < MOUNT_ROOT_FIELD; field++)
			strsep(&line, " ");
		const char *root = unescape(strsep(&line, " ")), *point = unescape(strsep(&line, " "));
		if (!point)
			continue;
		// A container sees only its own part of the hierarchy.
		size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
		if (strncmp(path, root, hidden) != 0 || (path[hidden] && path[hidden] != '/'))
			continue;
		*top_length = strlen(point);
		return string_format("%s%s", point, path + hidden);
	}
	return NULL;
}

static uint64_t read_field(const char *folder, const char *file, const char *key)
{
	char text[4096];
	return file_peek(text, sizeof text, "%s/%s", folder, file) ? proc_field(text, key) : 0;
}

/// Cuts the last name off `folder`, unless that is the mount point.
static bool step_up(char *folder, size_t top_length)
{
	char *slash = strrchr(folder + top_length, '/');
	if (slash)
		*slash = '\0';
	return slash;
}

static bool tighten(uint64_t *limit, uint64_t other)
{
	bool is_tighter = other && (!*limit || other < *limit);
	*limit = is_tighter ? other : *limit;
	return is_tighter;
}

/// Of equal limits the outer one is reached first. The groups come innermost first.
static void tighten_limit(struct cgroup *cgroup, const char *folder, uint64_t bytes)
{
	if (bytes && bytes < NO_LIMIT_BYTES &&
	    (tighten(&cgroup->limit_bytes, bytes) || bytes == cgroup->limit_bytes)) {
		free(cgroup->limit_folder);
		cgroup->limit_folder = string_copy(folder);
	}
}

/// The limit may be set by an ancestor that is out of sight.
static void read_version_1(struct cgroup *cgroup, size_t top_length)
{
	tighten_limit(cgroup, cgroup->folder,
		      read_field(cgroup->folder, "memory.stat", "hierarchical_memory_limit "));
	SCOPED(memory) char *ancestor = string_copy(cgroup->folder);
	while (cgroup->limit_bytes && step_up(ancestor, top_length))
		if (read_field(ancestor, "memory.limit_in_bytes", "") == cgroup->limit_bytes)
			tighten_limit(cgroup, ancestor, cgroup->limit_bytes);
}

static uint64_t read_throttles(const char *folder)
{
	return folder ? read_field(folder, "memory.events", "high ") : 0;
}

static void read_unified(struct cgroup *cgroup, size_t top_length)
{
	// A group has the controller only if its parent enables it. Otherwise an ancestor is charged.
	char text[64];
	while (!file_peek(text, sizeof text, "%s/memory.events", cgroup->folder) &&
	       step_up(cgroup->folder, top_length))
		continue;
	SCOPED(memory) char *ancestor = string_copy(cgroup->folder);
	do {
		tighten_limit(cgroup, ancestor, read_field(ancestor, "memory.max", ""));
		if (tighten(&cgroup->high_bytes, read_field(ancestor, "memory.high", ""))) {
			free(cgroup->high_folder);
			cgroup->high_folder = string_copy(ancestor);
		}
	} while (step_up(ancestor, top_length));
	cgroup->first_throttle_count = read_throttles(cgroup->high_folder);
}

/// Only one of the files exists.
static uint64_t read_kills(const char *folder)
{
	return read_field(folder, "memory.events", "oom_kill ") +
	       read_field(folder, "memory.oom_control", "oom_kill ");
}

struct cgroup cgroup_find(const char *membership, const char *mounts)
{
	struct cgroup cgroup = { string_copy(membership) };
	bool is_unified = false;
	size_t top_length = 0;
	SCOPED(memory) char *path = find_path(membership, &is_unified);
	cgroup.folder = path ? find_folder(mounts, path, is_unified, &top_length) : NULL;
	if (!cgroup.folder)
		return cgroup;
	if (is_unified)
		read_unified(&cgroup, top_length);
	else
		read_version_1(&cgroup, top_length);
	cgroup.first_kill_count = read_kills(cgroup.folder);
	return cgroup;
}

void cgroup_follow(struct cgroup *cgroup, int32_t pid)
{
	char membership[8192];
	if (!file_peek(membership, sizeof membership, "/proc/%d/cgroup", proc_living_thread(pid)) ||
	    (cgroup->membership && strcmp(membership, cgroup->membership) == 0))
		return;
	SCOPED(memory) char *mounts = NULL;
	error_free(file_read("/proc/self/mountinfo", MAX_MOUNTS_BYTES, &mounts, NULL));
	// A process that is ending shows as in the root of every hierarchy.
	struct proc_usage usage;
	if (!proc_read_usage(pid, &usage))
		return;
	drop_cgroup(cgroup);
	*cgroup = cgroup_find(membership, mounts ? mounts : "");
}

uint64_t cgroup_count_kills(const struct cgroup *cgroup)
{
	uint64_t count = cgroup->folder ? read_kills(cgroup->folder) : 0;
	return count - LESSER(cgroup->first_kill_count, count);
}

bool cgroup_was_throttled(const struct cgroup *cgroup)
{
	return read_throttles(cgroup->high_folder) > cgroup->first_throttle_count;
}

/// Whether the calling process is under the same limit.
static bool is_member(const struct cgroup *cgroup)
{
	char membership[8192];
	bool is_unified = false;
	if (!file_peek(membership, sizeof membership, "/proc/self/cgroup"))
		return false;
	SCOPED(memory) char *own = find_path(membership, &is_unified);
	SCOPED(memory) char *its = find_path(cgroup->membership, &is_unified);
	if (!own || !its)
		return false;
	size_t below = strlen(cgroup->folder) - strlen(cgroup->limit_folder);
	size_t length = strlen(its) - LESSER(below, strlen(its));
	return strncmp(own, its, length) == 0 && (!own[length] || own[length] == '/');
}

struct cgroup_usage cgroup_read_usage(const struct cgroup *cgroup)
{
	const char *folder = cgroup->limit_folder;
	if (!folder)
		return (struct cgroup_usage){ 0 };
	// Of each pair of names, one is that of version 2 and the other that of version 1.
	uint64_t bytes =
		read_field(folder, "memory.current", "") + read_field(folder, "memory.usage_in_bytes", "");
	char text[8192];
	if (bytes < cgroup->limit_bytes / 2 || !file_peek(text, sizeof text, "%s/memory.stat", folder))
		return (struct cgroup_usage){ 0 };
	uint64_t file_bytes = proc_field(text, "file ") + proc_field(text, "total_cache ");
	struct cgroup_usage usage = {
		cgroup->limit_bytes,
		.anonymous_bytes = proc_field(text, "anon ") + proc_field(text, "total_rss "),
		.shmem_bytes = GREATER(proc_field(text, "shmem "), proc_field(text, "total_shmem ")),
		.kernel_bytes = proc_field(text, "sock ") +
				read_field(folder, "memory.kmem.usage_in_bytes", "") +
				GREATER(proc_field(text, "kernel "), proc_field(text, "kernel_stack ") +
									     proc_field(text, "pagetables ") +
									     proc_field(text, "slab ")),
	};
	usage.cache_bytes = file_bytes - LESSER(usage.shmem_bytes, file_bytes);
	struct proc_usage own;
	if (is_member(cgroup) && proc_read_usage(getpid(), &own))
		usage.collector_bytes = own.anonymous_bytes;
	return usage;
}

void drop_cgroup(struct cgroup *cgroup)
{
	free(TAKE(cgroup->membership));
	free(TAKE(cgroup->folder));
	free(TAKE(cgroup->high_folder));
	free(TAKE(cgroup->limit_folder));
}
