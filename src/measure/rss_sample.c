/// Takes one reading of the resident memory of all recorded processes.
#include "measure/rss_sample.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "wire/shared.h"

#include <string.h>
#include <sys/stat.h>

static uint64_t less(uint64_t bytes, uint64_t taken)
{
	return bytes - LESSER(taken, bytes);
}

static bool find_program(int32_t pid, struct stat *program)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/exe", pid);
	return stat(path, program) == 0;
}

/// Until its exec, a child is a copy of its parent, and the first process is one of heaptally.
static bool is_before_exec(const struct process_rss *rss)
{
	struct stat its, former;
	return rss->former_self && find_program(rss->pid, &its) && find_program(rss->former_self, &former) &&
	       its.st_dev == former.st_dev && its.st_ino == former.st_ino;
}

/// A child of vfork() shows its parent's memory as its own.
static bool is_vfork_child(const struct rss_sample *sample, const struct process_rss *rss)
{
	ARRAY_EACH(other, &sample->processes)
		if (other != rss && other->is_alive &&
		    other->usage.virtual_bytes == rss->usage.virtual_bytes &&
		    proc_share_memory(other->pid, rss->pid))
			return true;
	return false;
}

static void find_unknown_children(struct rss_sample *sample, int32_t parent_pid)
{
	SCOPED(array) struct pid_list children = { 0 };
	proc_add_children(parent_pid, &children);
	ARRAY_EACH(child, &children) {
		char path[64];
		snprintf(path, sizeof path, "/proc/%d/exe", *child);
		struct unknown_child unknown = { *child, parent_pid };
		if (readlink(path, unknown.executable, sizeof unknown.executable - 1) > 0)
			array_add(&sample->unknown_children, unknown);
	}
}

static void read_counters(struct rss_sample *sample)
{
	ARRAY_EACH(rss, &sample->processes)
		rss->is_alive = !is_before_exec(rss) && proc_read_usage(rss->pid, &rss->usage);
	ARRAY_EACH(rss, &sample->processes) {
		rss->is_hidden = !rss->is_alive && proc_is_hidden(rss->pid);
		if (rss->is_alive && !rss->has_agent) {
			rss->is_alive = !is_vfork_child(sample, rss);
			find_unknown_children(sample, rss->pid);
		}
		struct proc_shares shares = { .anonymous_bytes = rss->usage.anonymous_bytes };
		if (rss->is_alive && rss->may_share)
			proc_read_shares(rss->pid, &shares);
		rss->anonymous_share = less(shares.anonymous_bytes, rss->own.anonymous);
	}
}

/// The processes are read one after another. What one has let go since may be counted in the next
/// already, so it must not count twice. False if much was let go.
static bool count_again(struct rss_sample *sample)
{
	uint64_t total_bytes = 0, lost_bytes = 0;
	ARRAY_EACH(rss, &sample->processes) {
		if (!rss->is_alive)
			continue;
		struct proc_usage now = { 0 };
		rss->is_alive = proc_read_usage(rss->pid, &now);
		uint64_t lost = less(rss->usage.anonymous_bytes, now.anonymous_bytes);
		total_bytes += proc_usage_resident(&rss->usage);
		lost_bytes += lost;
		rss->anonymous_share = less(rss->anonymous_share, lost);
		rss->usage.anonymous_bytes -= lost;
	}
	return lost_bytes <= total_bytes / 256;
}

/// The shared memory that is surely the program's.
static uint64_t least_shmem_bytes(const struct process_rss *rss)
{
	uint64_t all = rss->usage.shmem_bytes;
	// Any thread may have opened a ring since those were counted.
	uint64_t ring_count = rss->has_agent ? GREATER(rss->ring_count, rss->usage.thread_count) : 0;
	uint64_t beyond_rings = less(all, rss->ring_bytes + ring_count * LARGE_RING_BYTES);
	return GREATER(beyond_rings, LESSER(rss->own.program_shmem, less(all, rss->ring_bytes)));
}

static void add_up_counters(struct rss_sample *sample)
{
	uint64_t anonymous = 0, most_file = 0, most_shmem = 0, mapped = 0;
	sample->rss_bytes = sample->virtual_bytes = sample->swap_bytes = 0;
	ARRAY_EACH(rss, &sample->processes) {
		if (!rss->is_alive)
			continue;
		const struct proc_usage *usage = &rss->usage;
		uint64_t file = less(usage->file_bytes, rss->own.file);
		uint64_t shmem = least_shmem_bytes(rss);
		anonymous += rss->anonymous_share;
		mapped += file + GREATER(shmem, less(usage->shmem_bytes, rss->ring_bytes));
		most_file = GREATER(most_file, file);
		most_shmem = GREATER(most_shmem, shmem);
		sample->rss_bytes += less(usage->anonymous_bytes, rss->own.anonymous) + file + shmem;
		sample->virtual_bytes += less(usage->virtual_bytes, rss->ring_bytes);
		sample->swap_bytes += usage->swap_bytes;
	}
	sample->anonymous_bytes = anonymous + most_shmem;
	sample->total = (struct rss_bounds){ anonymous + most_file + most_shmem, anonymous + mapped };
}

/// A title is one string with blanks in it, where arguments are several.
static void read_title(struct process_rss *rss)
{
	char text[1024] = "";
	file_peek(text, sizeof text, "/proc/%d/cmdline", rss->pid);
	size_t length = strlen(text);
	if (length + 1 < sizeof text && text[length + 1])
		return;
	while (length && text[length - 1] == ' ')
		length--;
	if (memchr(text, ' ', length))
		snprintf(rss->title, sizeof rss->title, "%.*s", (int)LESSER(length, sizeof rss->title - 1),
			 text);
}

static void read_pages(struct rss_sample *sample, struct unwind_tables *tables, bool of_all)
{
	ARRAY_EACH(rss, &sample->processes) {
		if (!rss->is_alive || !(of_all || rss->is_ending))
			continue;
		struct agent_memory traces = { tables, .is_write_only_ours = !rss->has_write_only,
					       .frees_lazily = rss->frees_lazily };
		resident_pages_read(rss->pid, of_all && rss->may_share, rss->has_agent ? &traces : NULL,
				    &rss->pages);
		rss->own = rss->pages.own;
		read_title(rss);
		rss->is_hidden = !rss->pages.areas.count && proc_denies_memory(rss->pid);
		if (of_all)
			rss->anonymous_share = resident_pages_anonymous_share(&rss->pages);
	}
}

static void add_up_pages(struct rss_sample *sample)
{
	SCOPED(array) ARRAY(struct resident_pages *) all_pages = { 0 };
	ARRAY_EACH(rss, &sample->processes)
		if (rss->is_alive)
			array_add(&all_pages, &rss->pages);
	resident_pages_divide_files(all_pages.items, all_pages.count);
	uint64_t anonymous = 0, files = 0;
	ARRAY_EACH(pages, &all_pages) {
		anonymous += resident_pages_anonymous_share(*pages) + (*pages)->share.shared;
		files += (*pages)->share.files;
	}
	sample->anonymous_bytes = anonymous;
	sample->total.least_bytes = anonymous + files;
}

static void read_system(struct rss_sample *sample)
{
	char text[256];
	if (!file_peek(text, sizeof text, "/proc/meminfo"))
		return;
	sample->system_bytes = proc_field(text, "MemTotal:");
	sample->available_bytes = proc_field(text, "MemAvailable:");
}

void rss_sample_take(struct rss_sample *sample, struct unwind_tables *tables)
{
	uint64_t started_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	read_counters(sample);
	if (sample->processes.count > 1)
		count_again(sample);
	add_up_counters(sample);
	read_system(sample);
	uint64_t counted_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	sample->counting_ns = counted_ns - started_ns;

	bool of_all = sample->total.least_bytes > sample->scan_above.least_bytes ||
		      sample->total.most_bytes > sample->scan_above.most_bytes;
	read_pages(sample, tables, of_all);
	if (of_all) {
		sample->has_pages = count_again(sample);
		add_up_counters(sample);
	}
	if (sample->has_pages)
		add_up_pages(sample);
	sample->pages_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - counted_ns;
}

void drop_rss_sample(struct rss_sample *sample)
{
	ARRAY_EACH(rss, &sample->processes)
		drop_resident_pages(&rss->pages);
	array_free(&sample->processes);
	array_free(&sample->unknown_children);
}

static uint64_t own_bytes(const struct process_rss *rss)
{
	return rss->own.anonymous + rss->own.file + rss->usage.shmem_bytes - least_shmem_bytes(rss);
}

uint64_t process_rss_bytes(const struct process_rss *rss)
{
	return less(proc_usage_resident(&rss->usage), own_bytes(rss));
}

uint64_t process_rss_highest_bytes(const struct process_rss *rss)
{
	// A thread that moves to a larger ring has both for a moment.
	uint64_t moving_bytes = rss->ring_bytes > LARGE_RING_BYTES ? MEDIUM_RING_BYTES : 0;
	return GREATER(less(rss->usage.highest_bytes, own_bytes(rss) + moving_bytes), process_rss_bytes(rss));
}
