/// Parses the files of /proc that describe a process's memory.
#include "base/proc.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/units.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

enum {
	MAX_LIST_BYTES = 256 << 20,
	PATH_BYTES = 64,
	MIN_COUNTER_BATCH_PAGES = 32,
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

bool proc_can_wipe_on_fork(void)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool can = madvise(page, 1, MADV_WIPEONFORK) == 0;
	munmap(page, 1);
	return can;
}

bool proc_parse_usage(const char *status, struct proc_usage *out)
{
	// Without memory, Linux leaves the sizes out, and gVisor gives them as 0.
	if (!proc_field(status, "VmSize:"))
		return false;
	const char *anonymous_key = strstr(status, "\nRssAnon:") ? "RssAnon:" : "VmRSS:";
	*out = (struct proc_usage){ .anonymous_bytes = proc_field(status, anonymous_key),
				    .file_bytes = proc_field(status, "RssFile:"),
				    .shmem_bytes = proc_field(status, "RssShmem:"),
				    .highest_bytes = proc_field(status, "VmHWM:"),
				    .virtual_bytes = proc_field(status, "VmSize:"),
				    .swap_bytes = proc_field(status, "VmSwap:"),
				    .stack_bytes = proc_field(status, "VmStk:"),
				    .huge_bytes = proc_field(status, "HugetlbPages:"),
				    .parent_pid = (int32_t)proc_field(status, "PPid:"),
				    .thread_count = (uint32_t)proc_field(status, "Threads:") };
	return true;
}

bool proc_read_usage(int32_t pid, struct proc_usage *out)
{
	SCOPED(memory) char *text = proc_read_status(pid);
	if (text && !proc_field(text, "VmSize:") && proc_field(text, "Threads:") > 1) {
		free(text);
		text = proc_read_status(proc_living_thread(pid));
	}
	return text && proc_parse_usage(text, out);
}

static uint64_t cpu_count(void)
{
	static _Atomic long count; // sysconf() reads a file each time.
	if (!count)
		count = GREATER(sysconf(_SC_NPROCESSORS_ONLN), 1);
	return (uint64_t)count;
}

uint64_t proc_counter_lag_bytes(uint64_t thread_count)
{
	uint64_t batch_pages = GREATER(2 * cpu_count(), (uint64_t)MIN_COUNTER_BATCH_PAGES);
	return LESSER(thread_count, cpu_count()) * batch_pages * (uint64_t)getpagesize();
}

uint64_t proc_usage_error_bytes(void)
{
	// From Linux 6.16 on, /proc includes each CPU's pending changes in the counters.
	struct utsname system = { 0 };
	uname(&system);
	if (strverscmp(system.release, "6.16") >= 0)
		return 0;
	// Before 6.2 the lag is per thread, so few CPUs do not keep it small.
	return GREATER(proc_counter_lag_bytes(UINT64_MAX), 256 * (uint64_t)getpagesize());
}

bool proc_read_shares(int32_t pid, struct proc_shares *out)
{
	char text[2048];
	if (!file_peek(text, sizeof text, "/proc/%d/smaps_rollup", proc_living_thread(pid)))
		return false;
	*out = (struct proc_shares){ .total_bytes = proc_field(text, "Pss:"),
				     .anonymous_bytes = proc_field(text, "Pss_Anon:"),
				     .shmem_bytes = proc_field(text, "Pss_Shmem:"),
				     .lazy_free_bytes = proc_field(text, "LazyFree:") };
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

static bool read_areas(int32_t pid, const char *file, struct proc_areas *out)
{
	char path[PATH_BYTES];
	snprintf(path, sizeof path, "/proc/%d/%s", proc_living_thread(pid), file);
	*out = (struct proc_areas){ .text = read_list(path) };
	uint64_t end = 0;
	for (char *rest = out->text, *line; (line = strsep(&rest, "\n"));) {
		struct proc_area area = { 0 };
		if (line[strcspn(line, ":-")] == ':') { // One of the fields that follow an area in smaps.
			if (out->count && !out->items[out->count - 1].resident_bytes)
				out->items[out->count - 1].resident_bytes = proc_field(line, "Rss:");
		} else if (parse_area(line, &area) && area.start >= end) {
			// The file is read in pieces, so areas that change meanwhile may overlap.
			array_add(out, area);
			end = area.end;
		}
	}
	return out->count;
}

bool proc_read_areas(int32_t pid, struct proc_areas *out)
{
	return read_areas(pid, "maps", out);
}

bool proc_read_areas_with_sizes(int32_t pid, struct proc_areas *out)
{
	return read_areas(pid, "smaps", out);
}

void drop_proc_areas(struct proc_areas *areas)
{
	array_free(areas);
	free(TAKE(areas->text));
}

bool proc_share_memory(int32_t pid, int32_t other_pid)
{
	long order = syscall(SYS_kcmp, pid, other_pid, KCMP_VM, 0, 0);
	if (order >= 0)
		return order == 0;
	// Docker denies kcmp(). A forked child has its parent's size too, but not its pages of files.
	struct proc_usage one, other;
	return proc_read_usage(pid, &one) && proc_read_usage(other_pid, &other) &&
	       (one.parent_pid == other_pid || other.parent_pid == pid) &&
	       one.virtual_bytes == other.virtual_bytes && one.anonymous_bytes == other.anonymous_bytes &&
	       one.file_bytes == other.file_bytes;
}

bool proc_add_children(int32_t pid, struct pid_list *children)
{
	bool is_listed = false;
	SCOPED(array) struct pid_list threads = { 0 };
	proc_add_threads(pid, &threads);
	ARRAY_EACH(tid, &threads) {
		char path[PATH_BYTES];
		snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, *tid);
		SCOPED(memory) char *text = read_list(path);
		is_listed |= text != NULL;
		for (char *at = text; at && *at;) {
			int32_t child = (int32_t)take_number(&at, 10);
			if (child > 0)
				array_add(children, child);
		}
	}
	return is_listed;
}
