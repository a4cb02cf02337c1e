/// Finds the tmpfs files, memfds and shared memory that a job has filled.
#include "measure/ram_files.h"

#include "account/accounts.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/units.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define MIN_CHANGE_BYTES MIB
#define MIN_LISTED_BYTES (256 * KIB)
/// The kernel stamps files with a clock that lags by up to a tick.
#define FILE_CLOCK_LAG_NS (10 * NS_PER_MS)
#define MAX_SAVED_NS ((int64_t)(20 * NS_PER_MS))

enum {
	DUTY = 50, ///< Searches take one part in this many of the time.
	MAX_FILES = 16384,
	MAX_LISTED = 32,
	MAX_TABLE_BYTES = 16 << 20,
	DEVICE_IN_RAM = 1,
	DEVICE_OTHER,
};

struct tracked_file {
	struct found_file found;
	uint64_t earlier_bytes; ///< What it held before the job added to it.
	uint64_t size_bytes; ///< What it holds, if `has_size`.
	uint64_t reach_bytes; ///< The highest offset that has been seen in a mapping.
	bool has_size, is_seen; ///< In this search.
	bool is_written; ///< A process of the job has been seen able to write to it.
	bool is_known; ///< An earlier search has found it.
	/// The offsets that are mapped in now, and those that ever were. Only a privileged user may ask
	/// for the size of anonymous shared memory, and the latter then stands in for it.
	struct address_ranges mapped, ever_mapped;
};

struct ram_files {
	uint64_t started_unix_ns;
	ARRAY(struct tracked_file) tracked;
	struct map indexes; ///< From found_file_key() to one more than the index.
	struct map devices;
	int64_t allowance_ns;
	uint64_t allowance_at_ns;
	uint64_t first_system_bytes, footprint_bytes;
	/// As of the last search: the machine's shared memory, the sum of the processes', and the results.
	uint64_t system_bytes, counted_bytes, unmapped_bytes, untraced_bytes;
	/// Of the files whose size is hidden: the pages that were seen, and the rest of their mappings.
	uint64_t seen_bytes, unseen_bytes;
};

static uint64_t less(uint64_t bytes, uint64_t taken)
{
	return bytes - LESSER(taken, bytes);
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static uint64_t read_system_bytes(void)
{
	char text[2048];
	return file_peek(text, sizeof text, "/proc/meminfo") ? proc_field(text, "Shmem:") : 0;
}

struct ram_files *ram_files_new(uint64_t started_unix_ns)
{
	struct ram_files *files = NEW(struct ram_files);
	files->started_unix_ns = started_unix_ns;
	files->allowance_ns = MAX_SAVED_NS;
	files->allowance_at_ns = clock_now_ns();
	files->first_system_bytes = files->system_bytes = read_system_bytes();
	return files;
}

static void release_file(struct tracked_file *file)
{
	free(file->found.name);
	array_free(&file->mapped);
	array_free(&file->ever_mapped);
}

void ram_files_free(struct ram_files *files)
{
	if (!files)
		return;
	ARRAY_EACH(file, &files->tracked)
		release_file(file);
	array_free(&files->tracked);
	map_free(&files->indexes);
	map_free(&files->devices);
	free(files);
}

void drop_found_files(struct found_files *files)
{
	ARRAY_EACH(file, files)
		free(file->name);
	array_free(files);
}

/// It asks no server of a network file system, which might not answer.
static bool look_at(int folder, const char *path, struct statx *out)
{
	return statx(folder, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_BLOCKS | STATX_BTIME,
		     out) == 0 &&
	       S_ISREG(out->stx_mode);
}

static uint64_t device_of(const struct statx *status)
{
	return map_pair(status->stx_dev_major, status->stx_dev_minor);
}

static bool is_tmpfs(struct ram_files *files, int32_t pid, uint64_t device)
{
	if (device >> 32 || !device)
		return false;
	if (!map_get(&files->devices, device)) {
		SCOPED(memory) char *path = string_format("/proc/%d/mountinfo", pid);
		SCOPED(memory) char *mounts = NULL;
		error_free(file_read(path, MAX_TABLE_BYTES, &mounts, NULL));
		if (!mounts || !*mounts)
			return false;
		SCOPED(memory) char *number = string_format(" 0:%u ", (unsigned)device);
		bool is_in_ram = false;
		for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));)
			is_in_ram |= strstr(line, number) && strstr(line, " - tmpfs ");
		map_put(&files->devices, device, is_in_ram ? DEVICE_IN_RAM : DEVICE_OTHER);
	}
	return map_get(&files->devices, device) == DEVICE_IN_RAM;
}

/// Sets the kind from the name that /proc gives. False for a file on a disk, and for our own rings.
static bool classify(struct ram_files *files, const char *name, struct found_file *file)
{
	if (starts_with(name, "/memfd:"))
		file->kind = RAM_FILE_MEMFD;
	else if (starts_with(name, "/SYSV"))
		file->kind = RAM_FILE_SYSV;
	else if (starts_with(name, "/dev/zero (deleted)") || starts_with(name, "[anon_shmem"))
		file->kind = RAM_FILE_ANONYMOUS;
	else
		return is_tmpfs(files, file->pid, file->device);
	return !starts_with(name, "/memfd:heaptally");
}

static char *name_of(const struct found_file *file, const char *name)
{
	if (file->kind == RAM_FILE_SYSV)
		return string_format("%" PRIu64, file->inode);
	if (file->kind == RAM_FILE_ANONYMOUS)
		return string_copy("");
	name += file->kind == RAM_FILE_MEMFD ? strlen("/memfd:") : 0;
	const char *deleted = strstr(name, " (deleted)");
	return string_format("%.*s", (int)(deleted ? (size_t)(deleted - name) : strlen(name)), name);
}

/// NULL if there are too many. The result is valid until the next call.
static struct tracked_file *track(struct ram_files *files, struct found_file found, const char *name)
{
	uint32_t index = map_get(&files->indexes, found_file_key(&found));
	if (!index && files->tracked.count == MAX_FILES)
		return NULL;
	if (!index) {
		index = (uint32_t)array_add(&files->tracked, { found }) + 1;
		map_put(&files->indexes, found_file_key(&found), index);
	}
	struct tracked_file *file = &files->tracked.items[index - 1];
	if (!file->is_seen) {
		free(file->found.name);
		file->found.name = name_of(&found, name);
	}
	if (!file->found.address && file->found.pid == found.pid)
		file->found.address = found.address;
	file->is_seen = true;
	return file;
}

static void set_size(struct tracked_file *file, uint64_t bytes, bool is_older)
{
	if (is_older && !file->is_known && !file->has_size)
		file->earlier_bytes = bytes;
	file->earlier_bytes = LESSER(file->earlier_bytes, bytes);
	file->size_bytes = bytes;
	file->has_size = file->is_seen = true;
}

/// Before Linux 5.18 tmpfs keeps no time of birth. A file with a path is then taken for an older one.
static void set_status(const struct ram_files *files, struct tracked_file *file, const struct statx *status)
{
	uint64_t born_ns = (uint64_t)status->stx_btime.tv_sec * NS_PER_S + status->stx_btime.tv_nsec;
	set_size(file, status->stx_blocks * 512,
		 status->stx_mask & STATX_BTIME ? born_ns + FILE_CLOCK_LAG_NS < files->started_unix_ns
						: file->found.kind == RAM_FILE_TMPFS);
}

static void search_descriptors(struct ram_files *files, int32_t pid)
{
	SCOPED(memory) char *path = string_format("/proc/%d/fd", proc_living_thread(pid));
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct statx status;
		struct stat link;
		char name[PATH_MAX];
		if (!look_at(dirfd(folder), entry->d_name, &status) || status.stx_dev_major)
			continue;
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, name, sizeof name - 1);
		name[GREATER(length, 0)] = '\0';
		struct found_file found = { device_of(&status), status.stx_ino, .pid = pid };
		// The link has the permissions that the file was opened with.
		if (length <= 0 || !classify(files, name, &found) ||
		    fstatat(dirfd(folder), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		struct tracked_file *file = track(files, found, name);
		if (!file)
			continue;
		file->is_written |= link.st_mode & S_IWUSR || found.kind == RAM_FILE_MEMFD;
		set_status(files, file, &status);
	}
	closedir(folder);
}

static bool is_the_file(const struct tracked_file *file, const struct statx *status)
{
	return device_of(status) == file->found.device && status->stx_ino == file->found.inode;
}

/// Returns how much of such files the process has mapped in.
static uint64_t search_mappings(struct ram_files *files, int32_t pid)
{
	SCOPED(proc_areas) struct proc_areas areas = { 0 };
	SCOPED(fd) int fd = pagemap_open(pid);
	if (fd < 0 || !proc_read_areas(pid, &areas))
		return 0;
	uint64_t mapped_bytes = 0;
	ARRAY_EACH(area, &areas) {
		struct found_file found = { area->device, area->inode, .pid = pid, .address = area->start };
		struct tracked_file *file =
			classify(files, area->name, &found) ? track(files, found, area->name) : NULL;
		if (!file)
			continue;
		file->is_written |= area->shared && (area->writable || found.kind != RAM_FILE_TMPFS);
		raise_to(&file->reach_bytes, area->offset + (area->end - area->start));
		char path[96];
		snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, area->start,
			 area->end);
		struct statx status;
		if (!file->has_size && found.kind != RAM_FILE_SYSV && look_at(AT_FDCWD, path, &status) &&
		    is_the_file(file, &status))
			set_status(files, file, &status);
		SCOPED(array) struct page_runs runs = { 0 };
		pagemap_scan(fd, PAGEMAP_QUICK, area->start, area->end, &runs);
		ARRAY_EACH(run, &runs) {
			if (run->kind != PAGE_FILE)
				continue;
			uint64_t shift = area->offset - area->start;
			array_add(&file->mapped, { run->start + shift, run->end + shift });
			mapped_bytes += run->end - run->start;
		}
		address_ranges_tidy(&file->mapped);
	}
	return mapped_bytes;
}

/// A segment lasts until it is removed, even if nobody has it attached.
static void search_segments(struct ram_files *files, const struct rss_sample *sample)
{
	enum {
		ID = 1,
		CREATOR = 4,
		CHANGED = 13,
		RSS,
		COLUMN_COUNT
	};
	SCOPED(memory) char *table = NULL;
	error_free(file_read("/proc/sysvipc/shm", MAX_TABLE_BYTES, &table, NULL));
	for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
		uint64_t columns[COLUMN_COUNT];
		for (size_t i = 0; i < COLUMN_COUNT; i++)
			columns[i] = strtoull(line, &line, 10);
		struct found_file found = { 0, columns[ID], RAM_FILE_SYSV, .pid = (int32_t)columns[CREATOR] };
		bool is_ours = false;
		ARRAY_EACH(rss, &sample->processes)
			is_ours |= rss->pid == found.pid;
		bool is_wanted =
			columns[CHANGED] && (is_ours || map_get(&files->indexes, found_file_key(&found)));
		struct tracked_file *file = is_wanted ? track(files, found, "") : NULL;
		if (!file)
			continue;
		file->is_written |= is_ours;
		set_size(file, columns[RSS],
			 !is_ours || columns[CHANGED] + 1 < files->started_unix_ns / NS_PER_S);
	}
}

/// Files are often written under one name, and then given another in the same folder.
static void follow_rename(struct tracked_file *file)
{
	const char *slash = strrchr(file->found.name, '/');
	SCOPED(memory)
	char *path = string_format("%.*s", slash ? (int)(slash - file->found.name) : 0, file->found.name);
	DIR *folder = opendir(path);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_ino != file->found.inode)
			continue;
		free(file->found.name);
		file->found.name = string_format("%s/%s", path, entry->d_name);
	}
	closedir(folder);
}

static bool find_by_path(const struct ram_files *files, struct tracked_file *file)
{
	struct statx status;
	if (!look_at(AT_FDCWD, file->found.name, &status) || !is_the_file(file, &status))
		return false;
	set_status(files, file, &status);
	return true;
}

static uint64_t ranges_bytes(const struct address_ranges *ranges)
{
	uint64_t bytes = 0;
	ARRAY_EACH(range, ranges)
		bytes += range->end - range->start;
	return bytes;
}

/// Sets the file's figures. False if it has gone.
static bool measure_file(struct ram_files *files, struct tracked_file *file)
{
	bool has_path = file->found.kind == RAM_FILE_TMPFS && file->is_written;
	if (has_path && !file->has_size && !find_by_path(files, file) && !file->is_seen &&
	    file->found.bytes >= MIN_LISTED_BYTES) {
		follow_rename(file);
		find_by_path(files, file);
	}
	if (file->is_seen && !file->has_size && file->is_written) {
		ARRAY_EACH(range, &file->mapped)
			array_add(&file->ever_mapped, *range);
		address_ranges_tidy(&file->ever_mapped);
		file->size_bytes = ranges_bytes(&file->ever_mapped);
		files->seen_bytes += file->size_bytes;
		files->unseen_bytes += less(file->reach_bytes, file->size_bytes);
	}
	struct found_file *found = &file->found;
	found->bytes = file->is_written ? less(file->size_bytes, file->earlier_bytes) : 0;
	found->unmapped_bytes = LESSER(found->bytes, less(file->size_bytes, ranges_bytes(&file->mapped)));
	file->is_known = true;
	return file->is_seen;
}

static int compare_sizes(const void *a, const void *b)
{
	const struct tracked_file *left = a, *right = b;
	return COMPARE(right->found.bytes, left->found.bytes);
}

/// Forgets the files that have gone, and sorts the others, largest first.
static void measure_files(struct ram_files *files)
{
	size_t count = 0;
	files->seen_bytes = files->unseen_bytes = 0;
	ARRAY_EACH(file, &files->tracked) {
		if (measure_file(files, file))
			files->tracked.items[count++] = *file;
		else
			release_file(file);
	}
	files->tracked.count = count;
	array_sort(&files->tracked, compare_sizes);
	map_free(&files->indexes);
	for (uint32_t i = 0; i < count; i++)
		map_put(&files->indexes, found_file_key(&files->tracked.items[i].found), i + 1);
}

/// A process's figure includes the children that it has waited for.
static uint64_t written_bytes(const struct rss_sample *sample)
{
	uint64_t bytes = 0;
	char text[512];
	ARRAY_EACH(rss, &sample->processes)
		if (rss->is_alive && file_peek(text, sizeof text, "/proc/%d/io", rss->pid))
			bytes += proc_field(text, "wchar:");
	return bytes;
}

static void search(struct ram_files *files, const struct rss_sample *sample, struct ram_file_reading *out)
{
	ARRAY_EACH(file, &files->tracked) {
		file->is_seen = file->has_size = false;
		file->mapped.count = 0;
	}
	uint64_t most_mapped_bytes = 0, mapped_bytes = 0, traced_bytes = 0, ring_bytes = 0;
	ARRAY_EACH(rss, &sample->processes) {
		if (!rss->is_alive)
			continue;
		search_descriptors(files, rss->pid);
		raise_to(&most_mapped_bytes, search_mappings(files, rss->pid));
		ring_bytes += rss->ring_bytes;
	}
	search_segments(files, sample);
	uint64_t seen_bytes = files->seen_bytes;
	measure_files(files);
	out->found_hidden_pages = files->seen_bytes > seen_bytes;

	files->unmapped_bytes = 0;
	ARRAY_EACH(file, &files->tracked) {
		files->unmapped_bytes += file->found.unmapped_bytes;
		mapped_bytes += ranges_bytes(&file->mapped);
		traced_bytes += file->found.bytes;
		if (file->found.bytes < MIN_LISTED_BYTES || out->files.count == MAX_LISTED)
			continue;
		size_t row = array_add(&out->files, file->found);
		out->files.items[row].name = string_copy(file->found.name);
	}
	out->has_files = true;
	// The counters tell only the most that one process has mapped in.
	out->resident_bytes += sample->has_pages ? 0 : less(mapped_bytes, most_mapped_bytes);
	uint64_t system_bytes = LESSER(files->system_bytes, read_system_bytes());
	files->untraced_bytes = less(system_bytes, files->first_system_bytes + traced_bytes + ring_bytes);
	if (files->untraced_bytes)
		files->untraced_bytes =
			LESSER(files->untraced_bytes, written_bytes(sample) + files->unseen_bytes);
}

void ram_files_read(struct ram_files *files, const struct rss_sample *sample, struct ram_file_reading *out)
{
	*out = (struct ram_file_reading){ sample->total.least_bytes };
	uint64_t system_bytes = read_system_bytes(), counted_bytes = 0, now_ns = clock_now_ns();
	bool is_ending = false;
	ARRAY_EACH(rss, &sample->processes) {
		counted_bytes += rss->is_alive ? less(rss->usage.shmem_bytes, rss->ring_bytes) : 0;
		is_ending |= rss->is_alive && rss->is_ending;
	}
	files->allowance_ns = LESSER(
		files->allowance_ns + (int64_t)((now_ns - files->allowance_at_ns) / DUTY), MAX_SAVED_NS);
	files->allowance_at_ns = now_ns;

	uint64_t least_bytes = GREATER(files->footprint_bytes / 200, MIN_CHANGE_BYTES);
	uint64_t gone_bytes = less(files->system_bytes, system_bytes);
	uint64_t change_bytes = gone_bytes + less(system_bytes, files->system_bytes);
	if (files->tracked.count)
		change_bytes +=
			less(counted_bytes, files->counted_bytes) + less(files->counted_bytes, counted_bytes);
	bool is_due = change_bytes >= least_bytes || (is_ending && files->unseen_bytes);
	if (is_due && sample->rss_bytes && files->allowance_ns > (is_ending ? -MAX_SAVED_NS : 0)) {
		uint64_t started_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		files->system_bytes = system_bytes;
		files->counted_bytes = counted_bytes;
		gone_bytes = 0;
		search(files, sample, out);
		files->allowance_ns -= (int64_t)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns);
	}
	out->unmapped_bytes =
		less(files->unmapped_bytes, gone_bytes + less(counted_bytes, files->counted_bytes));
	out->untraced_bytes = less(files->untraced_bytes, gone_bytes);
	raise_to(&files->footprint_bytes, out->resident_bytes + out->unmapped_bytes);
}
