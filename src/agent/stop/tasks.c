/// Reads this process's threads and their states from /proc/self/task.
#include "agent/stop/tasks.h"

#include "agent/core/thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

int tasks_open(void)
{
	return (int)SYSTEM(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void tasks_each(int folder, void (*visit)(int32_t tid, void *context), void *context)
{
	uint64_t entries[128];
	SYSTEM(lseek, folder, 0, SEEK_SET);
	for (long size; (size = SYSTEM(getdents64, folder, entries, sizeof entries)) > 0;) {
		for (const char *at = (char *)entries; at < (char *)entries + size;) {
			const struct dirent64 *entry = (const void *)at;
			int32_t tid = text_read_number(entry->d_name);
			if (tid)
				visit(tid, context);
			at += entry->d_reclen;
		}
	}
}

char tasks_read_state(int folder, int32_t tid, char *text, size_t capacity)
{
	char path[32];
	stpcpy(text_put_number(path, (uint32_t)tid, 10), "/stat");
	long fd = SYSTEM(openat, folder, path, O_RDONLY | O_CLOEXEC);
	long size = fd < 0 ? -1 : SYSTEM(read, fd, text, capacity - 1);
	if (fd >= 0)
		SYSTEM(close, fd);
	text[size > 0 ? size : 0] = '\0';
	const char *name_end = strrchr(text, ')');
	return name_end && name_end[1] ? name_end[2] : '\0';
}

struct awake_count {
	int folder;
	unsigned count;
};

static void count_if_awake(int32_t tid, void *context)
{
	struct awake_count *awake = context;
	char text[64], state = tasks_read_state(awake->folder, tid, text, sizeof text);
	awake->count += state != 'S' && state != 'Z';
}

bool tasks_others_sleep(void)
{
	struct awake_count awake = { tasks_open() };
	if (awake.folder < 0)
		return false;
	tasks_each(awake.folder, count_if_awake, &awake);
	SYSTEM(close, awake.folder);
	return awake.count == 1; // The caller.
}
