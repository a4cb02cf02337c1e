/// Reads the pointers that the kernel holds for a process from /proc, and from the agent's list of signal
/// stacks.
#include "graph/process/kernel_roots.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"

#include <dirent.h>
#include <string.h>
#include <sys/syscall.h>

#define MAX_TEXT_BYTES (256 * MIB)

/// Adds the hexadecimal number after `mark` in each line of the file that starts with `key`.
static bool read_numbers(const char *path, const char *key, const char *mark, const char *holder,
			 struct kernel_roots *out)
{
	SCOPED(memory) char *text = NULL;
	SCOPED(error) struct error *err = file_read(path, MAX_TEXT_BYTES, &text, NULL);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *at = strncmp(line, key, strlen(key)) == 0 ? strstr(line, mark) : NULL;
		if (at)
			array_add(out, { strtoull(at + strlen(mark), NULL, 16), holder });
	}
	return !err;
}

static bool read_epolls(int32_t pid, struct kernel_roots *out)
{
	SCOPED(memory) char *path = string_format("/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return false;
	bool is_whole = true;
	for (struct dirent *entry; (entry = readdir(folder));) {
		char target[32] = "";
		if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0 ||
		    strcmp(target, "anon_inode:[eventpoll]") != 0)
			continue;
		SCOPED(memory) char *info = string_format("/proc/%d/fdinfo/%s", pid, entry->d_name);
		is_whole &= read_numbers(info, "tfd:", "data:", "[epoll]", out);
	}
	closedir(folder);
	return is_whole;
}

static void read_robust_lists(int32_t pid, struct kernel_roots *out)
{
	SCOPED(memory) char *path = string_format("/proc/%d/task", pid);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));) {
		long tid = strtol(entry->d_name, NULL, 10);
		uint64_t head = 0;
		if (tid > 0 && syscall(SYS_get_robust_list, tid, &head, &(size_t){ 0 }) == 0)
			array_add(out, { head, "[robust list]" });
	}
	closedir(folder);
}

static void read_signal_stacks(struct memory_source *memory, const struct scan_record *record,
			       struct kernel_roots *out)
{
	size_t count = LESSER(record->signal_stack_count, (uint64_t)SCAN_MAX_THREADS);
	SCOPED(memory) struct signal_stack *stacks = NEW_ARRAY(struct signal_stack, count + 1);
	ssize_t got = memory->read(memory, record->signal_stacks, stacks, count * sizeof *stacks);
	for (size_t i = 0; got > 0 && i < (size_t)got / sizeof *stacks; i++)
		if (stacks[i].tid)
			array_add(out, { stacks[i].start, "[signal stack]" });
}

bool kernel_roots_read(int32_t pid, struct memory_source *memory, const struct scan_record *record,
		       struct kernel_roots *out)
{
	read_signal_stacks(memory, record, out);
	read_robust_lists(pid, out);
	SCOPED(memory) char *timers = string_format("/proc/%d/timers", pid);
	read_numbers(timers, "signal:", "/", "[timer]", out); // Not every kernel has this file.
	return read_epolls(pid, out);
}
