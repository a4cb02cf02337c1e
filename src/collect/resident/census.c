#include "collect/resident/census.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "wire/shared.h"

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
static bool is_before_exec(const struct subject *subject)
{
	struct stat its, former;
	return subject->former_self && find_program(subject->pid, &its) &&
	       find_program(subject->former_self, &former) && its.st_dev == former.st_dev &&
	       its.st_ino == former.st_ino;
}

/// A child of vfork() shows its parent's memory as its own.
static bool is_a_double(const struct census *census, const struct subject *subject)
{
	ARRAY_EACH(other, &census->subjects)
		if (other != subject && other->is_alive &&
		    other->usage.virtual_bytes == subject->usage.virtual_bytes &&
		    proc_share_memory(other->pid, subject->pid))
			return true;
	return false;
}

static void find_strangers(struct census *census, int32_t parent_pid)
{
	SCOPED(array) struct pid_list children = { 0 };
	proc_add_children(parent_pid, &children);
	ARRAY_EACH(child, &children) {
		char path[64];
		snprintf(path, sizeof path, "/proc/%d/exe", *child);
		struct stranger stranger = { *child, parent_pid };
		if (readlink(path, stranger.executable, sizeof stranger.executable - 1) > 0)
			array_add(&census->strangers, stranger);
	}
}

static void read_counters(struct census *census)
{
	ARRAY_EACH(subject, &census->subjects)
		subject->is_alive =
			!is_before_exec(subject) && proc_read_usage(subject->pid, &subject->usage);
	ARRAY_EACH(subject, &census->subjects) {
		subject->is_hidden = !subject->is_alive && proc_is_hidden(subject->pid);
		if (subject->is_alive && !subject->has_agent) {
			subject->is_alive = !is_a_double(census, subject);
			find_strangers(census, subject->pid);
		}
		struct proc_shares shares = { .anonymous_bytes = subject->usage.anonymous_bytes };
		if (subject->is_alive && subject->may_share)
			proc_read_shares(subject->pid, &shares);
		subject->anonymous_share = less(shares.anonymous_bytes, subject->own.anonymous);
	}
}

/// The processes are read one after another. What one has let go since may be counted in the next
/// already, so it must not count twice. False if much was let go.
static bool count_again(struct census *census)
{
	uint64_t total_bytes = 0, lost_bytes = 0;
	ARRAY_EACH(subject, &census->subjects) {
		if (!subject->is_alive)
			continue;
		struct proc_usage now = { 0 };
		subject->is_alive = proc_read_usage(subject->pid, &now);
		uint64_t lost = less(subject->usage.anonymous_bytes, now.anonymous_bytes);
		total_bytes += proc_usage_resident(&subject->usage);
		lost_bytes += lost;
		subject->anonymous_share = less(subject->anonymous_share, lost);
		subject->usage.anonymous_bytes -= lost;
	}
	return lost_bytes <= total_bytes / 256;
}

/// The shared memory that is surely the program's.
static uint64_t least_shmem_bytes(const struct subject *subject)
{
	uint64_t all = subject->usage.shmem_bytes;
	uint64_t beyond_rings =
		less(all, subject->ring_bytes + (uint64_t)subject->ring_count * LARGE_RING_BYTES);
	return GREATER(beyond_rings, LESSER(subject->own.program_shmem, less(all, subject->ring_bytes)));
}

static void add_up_counters(struct census *census)
{
	uint64_t anonymous = 0, most_file = 0, most_shmem = 0, mapped = 0;
	census->rss_bytes = census->virtual_bytes = census->swap_bytes = 0;
	ARRAY_EACH(subject, &census->subjects) {
		if (!subject->is_alive)
			continue;
		const struct proc_usage *usage = &subject->usage;
		uint64_t file = less(usage->file_bytes, subject->own.file);
		uint64_t shmem = least_shmem_bytes(subject);
		anonymous += subject->anonymous_share;
		mapped += file + GREATER(shmem, less(usage->shmem_bytes, subject->ring_bytes));
		most_file = GREATER(most_file, file);
		most_shmem = GREATER(most_shmem, shmem);
		census->rss_bytes += less(usage->anonymous_bytes, subject->own.anonymous) + file + shmem;
		census->virtual_bytes += less(usage->virtual_bytes, subject->ring_bytes);
		census->swap_bytes += usage->swap_bytes;
	}
	census->anonymous_bytes = anonymous + most_shmem;
	census->level = (struct level){ anonymous + most_file + most_shmem, anonymous + mapped };
}

static void read_layouts(struct census *census, struct unwind_tables *tables, bool of_all)
{
	ARRAY_EACH(subject, &census->subjects) {
		if (!subject->is_alive || !(of_all || subject->is_ending))
			continue;
		struct agent_traces traces = { tables, .is_write_only_ours = !subject->has_write_only };
		layout_read(subject->pid, of_all && subject->may_share, subject->has_agent ? &traces : NULL,
			    &subject->layout);
		subject->own = subject->layout.own;
		subject->is_hidden = !subject->layout.areas.count && proc_denies_memory(subject->pid);
		if (of_all)
			subject->anonymous_share = layout_anonymous_share(&subject->layout);
	}
}

static void add_up_layouts(struct census *census)
{
	SCOPED(array) ARRAY(struct layout *) layouts = { 0 };
	ARRAY_EACH(subject, &census->subjects)
		if (subject->is_alive)
			array_add(&layouts, &subject->layout);
	layouts_divide_files(layouts.items, layouts.count);
	uint64_t anonymous = 0, files = 0;
	ARRAY_EACH(layout, &layouts) {
		anonymous += layout_anonymous_share(*layout) + (*layout)->share.shared;
		files += (*layout)->share.files;
	}
	census->anonymous_bytes = anonymous;
	census->level.least_bytes = anonymous + files;
}

static void read_system(struct census *census)
{
	char text[256];
	if (!file_peek(text, sizeof text, "/proc/meminfo"))
		return;
	census->system_bytes = proc_field(text, "MemTotal:");
	census->available_bytes = proc_field(text, "MemAvailable:");
}

void census_take(struct census *census, struct unwind_tables *tables)
{
	uint64_t started_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	read_counters(census);
	if (census->subjects.count > 1)
		count_again(census);
	add_up_counters(census);
	read_system(census);
	uint64_t counted_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	census->counting_ns = counted_ns - started_ns;

	bool of_all = census->level.least_bytes > census->worth_layouts.least_bytes ||
		      census->level.most_bytes > census->worth_layouts.most_bytes;
	read_layouts(census, tables, of_all);
	if (of_all) {
		census->has_layouts = count_again(census);
		add_up_counters(census);
	}
	if (census->has_layouts)
		add_up_layouts(census);
	census->layouts_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - counted_ns;
}

void drop_census(struct census *census)
{
	ARRAY_EACH(subject, &census->subjects)
		drop_layout(&subject->layout);
	array_free(&census->subjects);
	array_free(&census->strangers);
}

static uint64_t own_bytes(const struct subject *subject)
{
	return subject->own.anonymous + subject->own.file + subject->usage.shmem_bytes -
	       least_shmem_bytes(subject);
}

uint64_t subject_resident_bytes(const struct subject *subject)
{
	return less(proc_usage_resident(&subject->usage), own_bytes(subject));
}

uint64_t subject_highest_bytes(const struct subject *subject)
{
	// A thread that moves to a larger ring has both for a moment.
	uint64_t moving_bytes = subject->ring_bytes > LARGE_RING_BYTES ? MEDIUM_RING_BYTES : 0;
	return GREATER(less(subject->usage.highest_bytes, own_bytes(subject) + moving_bytes),
		       subject_resident_bytes(subject));
}
