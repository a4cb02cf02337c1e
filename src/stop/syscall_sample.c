/// Reads from /proc which system call a thread is waiting in.
#include "stop/syscall_sample.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"
#include "base/proc.h"
#include "wire/interrupted_call.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
	STAT_FIELD_NAME = 2,
	STAT_FIELD_CORE = 39,
	SCHEDULE_BYTES = 4096,
};

uint64_t thread_status_number(int32_t tid, const char *key, int base)
{
	SCOPED(memory) char *path = string_format("/proc/%d/status", tid), *status = NULL;
	error_free(file_read(path, 1 << 20, &status, NULL));
	const char *line = status ? strstr(status, key) : NULL;
	return line ? strtoull(line + strlen(key), NULL, base) : 0;
}

uint64_t thread_count_waits(int32_t tid)
{
	return thread_status_number(tid, "\nvoluntary_ctxt_switches:", 10);
}

/// A line of /proc/TID/sched. Its times are either nanoseconds, or milliseconds with six decimals.
static uint64_t schedule_ns(const char *text, const char *key)
{
	const char *line = strstr(text, key), *colon = line ? strchr(line, ':') : NULL;
	if (!colon)
		return 0;
	char *end;
	uint64_t whole = strtoull(colon + 1, &end, 10);
	return *end == '.' ? whole * NS_PER_MS + strtoull(end + 1, NULL, 10) : whole;
}

static void read_clocks(int32_t tid, struct syscall_sample *out)
{
	char text[SCHEDULE_BYTES];
	if (!file_peek(text, sizeof text, "/proc/%d/task/%d/stat", tid, tid))
		return;
	const char *at = strrchr(text, ')');
	for (int field = STAT_FIELD_NAME; at && field < STAT_FIELD_CORE; field++)
		at = strchr(at + 1, ' ');
	out->core = at ? atoi(at) : -1;
	if (out->core < 0 || out->core >= CPU_SETSIZE || !file_peek(text, sizeof text, "/proc/%d/sched", tid))
		return;
	out->run_clock_ns = schedule_ns(text, "\nse.exec_start");
	out->load_clock_ns = schedule_ns(text, "\nse.avg.last_update_time");
}

struct syscall_sample syscall_sample_take(int32_t tid)
{
	struct syscall_sample seen = { { -1 }, thread_count_waits(tid) };
	char text[256], *at = text; // "NUMBER ARGUMENTS... SP PC", "-1 SP PC" or "running"
	if (!file_peek(text, sizeof text, "/proc/%d/syscall", tid))
		return seen;
	seen.is_running = *text == 'r';
	if (*text < '0' || *text > '9')
		return seen;
	seen.call.number = strtoll(at, &at, 10);
	for (size_t i = 0; i < LENGTH(seen.call.arguments); i++)
		seen.call.arguments[i] = strtoull(at, &at, 16);
	seen.call.sp = strtoull(at, &at, 16);
	seen.call.pc = strtoull(at, &at, 16);
	if (call_rule_find(seen.call.number))
		read_clocks(tid, &seen);
	return seen;
}

/// The scheduler's clocks leave out the time that interrupts and a hypervisor take, so each core has its own,
/// which only a thread on that core can read.
static uint64_t read_core_clock_ns(int core)
{
	cpu_set_t allowed, only;
	CPU_ZERO(&only);
	CPU_SET(core, &only);
	if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 ||
	    sched_setaffinity(0, sizeof only, &only) < 0)
		return 0;
	clock_read_ns(CLOCK_THREAD_CPUTIME_ID); // It brings the caller's own line up to date.
	char text[SCHEDULE_BYTES];
	bool was_read = file_peek(text, sizeof text, "/proc/thread-self/sched");
	sched_setaffinity(0, sizeof allowed, &allowed);
	return was_read ? schedule_ns(text, "\nse.exec_start") : 0;
}

uint64_t syscall_sample_started_ns(const struct syscall_sample *sample)
{
	uint64_t core_ns = sample->run_clock_ns ? read_core_clock_ns(sample->core) : 0;
	if (!core_ns)
		return 0;
	// A thread may be moved just after it has gone to sleep. Only the second clock is then this core's.
	uint64_t slept_ns = sample->run_clock_ns > core_ns
				    ? sample->load_clock_ns
				    : GREATER(sample->run_clock_ns, sample->load_clock_ns);
	uint64_t waited_ns = slept_ns && slept_ns < core_ns ? core_ns - slept_ns : 0;
	// A timeout may end late but never early, and the clocks' rates can differ by 0.05%.
	waited_ns -= LESSER(waited_ns, NS_PER_MS + waited_ns / 2000);
	return clock_read_ns(CLOCK_REALTIME) - waited_ns;
}
