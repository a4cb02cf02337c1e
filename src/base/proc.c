#include "base/proc.h"

#include "base/file.h"
#include "base/units.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

enum {
	MAX_LIST_BYTES = 256 << 20,
	PATH_BYTES = 64,
};

uint64_t proc_field(const char *text, const char *key)
{
	for (const char *at = text; (at = strstr(at, key)); at++) {
		if (at != text && at[-1] != '\n')
			continue;
		char *unit;
		uint64_t value = strtoull(at + strlen(key), &unit, 10);
		return strncmp(unit, " kB", 3) == 0 ? value * KIB : value;
	}
	return 0;
}

static char *read_list(const char *path)
{
	char *text = NULL;
	error_free(file_read(path, MAX_LIST_BYTES, &text, NULL));
	return text;
}

char *proc_read_status(int32_t pid)
{
	char path[PATH_BYTES];
	snprintf(path, sizeof path, "/proc/%d/status", pid);
	return read_list(path);
}

/// 0, or why the thread's program cannot be looked at. Without memory, it has none.
static int probe_program(int32_t tid)
{
	char path[PATH_BYTES], first;
	snprintf(path, sizeof path, "/proc/%d/exe", tid);
	return readlink(path, &first, 1) < 0 ? errno : 0;
}

void proc_add_threads(int32_t pid, struct pid_list *threads)
{
	char path[PATH_BYTES];
	snprintf(path, sizeof path, "/proc/%d/task", pid);
	SCOPED(dir) DIR *tasks = opendir(path);
	for (const struct dirent *task; tasks && (task = readdir(tasks));)
		if (task->d_name[0] != '.')
			array_add(threads, (int32_t)strtol(task->d_name, NULL, 10));
}

int32_t proc_living_thread(int32_t pid)
{
	SCOPED(array) struct pid_list threads = { 0 };
	if (probe_program(pid))
		proc_add_threads(pid, &threads);
	ARRAY_EACH(tid, &threads)
		if (*tid != pid && probe_program(*tid) != ENOENT)
			return *tid;
	return pid;
}

bool proc_is_hidden(int32_t pid)
{
	SCOPED(memory) char *status = proc_read_status(pid);
	return !status && (kill(pid, 0) == 0 || errno == EPERM);
}

bool proc_denies_memory(int32_t pid)
{
	return probe_program(pid) == EACCES;
}

struct error *proc_check(void)
{
	char self[16] = "";
	if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
		return NULL;
	return error_new(
		"/proc is missing, or belongs to another PID namespace; mount one for this namespace, "
		"as unshare --mount-proc does");
}

bool proc_read_usage(int32_t pid, struct proc_usage *out)
{
	SCOPED(memory) char *text = proc_read_status(pid);
	if (text && !strstr(text, "\nVmPeak:") && proc_field(text, "Threads:") > 1) {
		free(text);
		text = proc_read_status(proc_living_thread(pid));
	}
	const char *sizes = text ? strstr(text, "\nVmPeak:") : NULL;
	if (!sizes)
		return false;
	*out = (struct proc_usage){ .anonymous_bytes = proc_field(sizes, "RssAnon:"),
				    .file_bytes = proc_field(sizes, "RssFile:"),
				    .shmem_bytes = proc_field(sizes, "RssShmem:"),
				    .highest_bytes = proc_field(sizes, "VmHWM:"),
				    .virtual_bytes = proc_field(sizes, "VmSize:"),
				    .swap_bytes = proc_field(sizes, "VmSwap:"),
				    .stack_bytes = proc_field(sizes, "VmStk:"),
				    .huge_bytes = proc_field(sizes, "HugetlbPages:") };
	return true;
}

bool proc_read_shares(int32_t pid, struct proc_shares *out)
{
	char text[2048];
	if (!file_peek(text, sizeof text, "/proc/%d/smaps_rollup", proc_living_thread(pid)))
		return false;
	*out = (struct proc_shares){ .total_bytes = proc_field(text, "Pss:"),
				     .anonymous_bytes = proc_field(text, "Pss_Anon:"),
				     .shmem_bytes = proc_field(text, "Pss_Shmem:") };
	// Before Linux 5.3 only the sum is given.
	if (!strstr(text, "\nPss_Anon:"))
		out->anonymous_bytes = LESSER(out->total_bytes, proc_field(text, "Anonymous:"));
	return true;
}

/// Reads a number, and steps over the character that ends it.
static uint64_t take_number(char **at, int base)
{
	uint64_t value = strtoull(*at, at, base);
	*at += **at != '\0';
	return value;
}

static bool parse_area(char *at, struct proc_area *area)
{
	area->start = take_number(&at, 16);
	area->end = take_number(&at, 16);
	if (strnlen(at, 5) < 5)
		return false;
	area->readable = at[0] == 'r';
	area->writable = at[1] == 'w';
	area->executable = at[2] == 'x';
	area->shared = at[3] == 's';
	at += 5;
	area->offset = take_number(&at, 16);
	area->device = take_number(&at, 16) << 32;
	area->device |= take_number(&at, 16);
	area->inode = take_number(&at, 10);
	area->name = at + strspn(at, " ");
	return area->start < area->end;
}

bool proc_read_areas(int32_t pid, struct proc_areas *out)
{
	char path[PATH_BYTES];
	snprintf(path, sizeof path, "/proc/%d/maps", proc_living_thread(pid));
	*out = (struct proc_areas){ .text = read_list(path) };
	uint64_t end = 0;
	for (char *rest = out->text, *line; (line = strsep(&rest, "\n"));) {
		struct proc_area area;
		// The file is read in pieces, so areas that change meanwhile may overlap.
		if (parse_area(line, &area) && area.start >= end) {
			array_add(out, area);
			end = area.end;
		}
	}
	return out->count;
}

void drop_proc_areas(struct proc_areas *areas)
{
	array_free(areas);
	free(TAKE(areas->text));
}

bool proc_share_memory(int32_t pid, int32_t other_pid)
{
	return syscall(SYS_kcmp, pid, other_pid, KCMP_VM, 0, 0) == 0;
}

void proc_add_children(int32_t pid, struct pid_list *children)
{
	SCOPED(array) struct pid_list threads = { 0 };
	proc_add_threads(pid, &threads);
	ARRAY_EACH(tid, &threads) {
		char path[PATH_BYTES];
		snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, *tid);
		SCOPED(memory) char *text = read_list(path);
		for (char *at = text; at && *at;) {
			int32_t child = (int32_t)take_number(&at, 10);
			if (child > 0)
				array_add(children, child);
		}
	}
}
