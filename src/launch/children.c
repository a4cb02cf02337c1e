#include "launch/children.h"

#include "base/file.h"
#include "base/memory.h"

#include <string.h>

enum {
	MAX_NAMED = 4,
	MAX_LIST_BYTES = 16 << 20
};

/// For kernels that keep no list.
static void scan_processes(pid_t parent, pid_t ignored, struct pid_list *list)
{
	SCOPED(dir) DIR *proc = opendir("/proc");
	for (struct dirent *entry; proc && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		char status[512];
		if (!pid || pid == ignored || !file_peek(status, sizeof status, "/proc/%d/status", pid))
			continue;
		const char *field = strstr(status, "\nPPid:");
		if (field && strtol(field + strlen("\nPPid:"), NULL, 10) == parent)
			array_add(list, pid);
	}
}

void children_list(pid_t parent, pid_t ignored, struct pid_list *list)
{
	SCOPED(memory) char *path = string_format("/proc/%d/task/%d/children", parent, parent), *text = NULL;
	SCOPED(error) struct error *err = file_read(path, MAX_LIST_BYTES, &text, NULL);
	if (err) {
		scan_processes(parent, ignored, list);
		return;
	}
	char *at = text;
	for (pid_t pid; (pid = (pid_t)strtol(at, &at, 10));)
		if (pid != ignored)
			array_add(list, pid);
}

char *children_describe(const struct pid_list *list)
{
	char *description = string_copy("");
	for (size_t i = 0; i < list->count && i <= MAX_NAMED; i++) {
		SCOPED(memory) char *before = description;
		char name[64];
		file_peek(name, sizeof name, "/proc/%d/comm", list->items[i]);
		name[strcspn(name, "\n")] = '\0';
		description = i == MAX_NAMED ? string_format("%s and %zu more", before, list->count - i)
					     : string_format("%s%s%s (%d)", before, i ? ", " : "", name,
							     list->items[i]);
	}
	return description;
}
