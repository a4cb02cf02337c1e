/// Finds the process tree's resident peaks under --pages. Resident memory falls only at the calls before
/// which the tracer asks for a measurement, so the largest measurement is the peak. Cheap upper bounds spare
/// most of them.
///
/// A tree that keeps growing sets a record before each release, and counting all its pages each time would
/// take the square of its size. So once counting has taken long, a small release takes the total from the
/// kernel's counters, and the pages are counted when the growth has ended.
#include "collect/resident/traced_peaks.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/proc.h"
#include "base/units.h"
#include "collect/resident/rss_monitor.h"
#include "measure/ledger_store.h"

#include <errno.h>
#include <string.h>

/// Counting may always take this long, with exact counters and with others.
#define FREE_COUNTING_NS (50 * NS_PER_MS)
#define FREE_COUNTING_NS_IF_INEXACT NS_PER_S

enum {
	COUNTING_DUTY = 40, ///< Beyond that, it takes one part in this many of the time.
	/// A count that was put off is made before one part in this many has been released, or has been
	/// added.
	RELEASE_PARTS = 64,
	GROWTH_PARTS = 8,
};

/// What the kernel's counters say of the tree, with shared pages in full.
struct bound {
	uint64_t anonymous_bytes, file_bytes;
	uint64_t shared_bytes; ///< The part of the anonymous ones that is shared memory.
	uint64_t faults, files; ///< Hashes.
};

/// The resident pages of some address spaces.
struct tree_pages {
	ARRAY(int32_t) pids;
	ARRAY(struct resident_pages *) all_pages;
	/// A page that several map counts once. Shared memory is anonymous.
	uint64_t anonymous_bytes, file_bytes;
};

static void tree_pages_free(struct tree_pages *found)
{
	if (!found)
		return;
	ARRAY_EACH(pages, &found->all_pages) {
		drop_resident_pages(*pages);
		free(*pages);
	}
	array_free(&found->all_pages);
	array_free(&found->pids);
	free(found);
}

DEFINE_DROP(tree_pages)

struct measurement {
	struct tracing *tracing;
	struct tree_pages *found; ///< NULL if no ledger is to be taken.
	uint64_t peak_anonymous_bytes;
	enum occasion occasion;
	uint64_t highest_bytes;
	uint64_t total_bytes, at_most_bytes; ///< Of the tree, if known, and a bound where it is not.
};

/// The minor and major faults of all the process's threads.
static uint64_t count_faults(int32_t tid)
{
	char text[1024];
	char *at = file_peek(text, sizeof text, "/proc/%d/stat", tid) ? strrchr(text, ')') : NULL;
	uint64_t faults = 0;
	for (int field = 3; at && (at = strchr(at + 1, ' ')) && field <= 12; field++)
		faults += field == 10 || field == 12 ? strtoull(at, NULL, 10) : 0;
	return faults;
}

static struct bound read_bound(const struct traced_space *spaces, size_t count, uint64_t error_bytes)
{
	struct bound bound = { 0 };
	for (const struct traced_space *space = spaces; space < spaces + count; space++) {
		struct proc_usage usage = { 0 };
		bound.faults += hash_mix(hash_mix((uint64_t)space->pid) + count_faults(space->tid));
		proc_read_usage(space->tid, &usage);
		bound.anonymous_bytes += usage.anonymous_bytes + usage.shmem_bytes + error_bytes;
		bound.shared_bytes += usage.shmem_bytes;
		bound.file_bytes += usage.file_bytes + error_bytes;
		bound.files +=
			hash_mix(hash_mix((uint64_t)space->pid) + usage.file_bytes + usage.shmem_bytes);
	}
	return bound;
}

static struct tree_pages *tree_pages_read(const struct traced_space *spaces, size_t count)
{
	struct tree_pages *found = NEW(struct tree_pages);
	for (size_t i = 0; i < count; i++) {
		struct resident_pages *pages = NEW(struct resident_pages);
		resident_pages_read(spaces[i].tid, count > 1, NULL, pages);
		found->anonymous_bytes += resident_pages_anonymous_share(pages);
		array_add(&found->all_pages, pages);
		array_add(&found->pids, spaces[i].pid);
	}
	resident_pages_divide_files(found->all_pages.items, count);
	ARRAY_EACH(pages, &found->all_pages) {
		found->file_bytes += (*pages)->share.files;
		found->anonymous_bytes += (*pages)->share.shared;
	}
	return found;
}

/// An upper bound that is quicker than reading every page. It is rougher for a process that may not be looked
/// at.
static uint64_t anonymous_at_most(const struct traced_space *spaces, size_t count, const struct bound *bound)
{
	uint64_t bytes = bound->shared_bytes;
	for (size_t i = 0; i < count; i++) {
		struct proc_shares shares;
		if (count == 1 || !proc_read_shares(spaces[i].tid, &shares))
			return bound->anonymous_bytes;
		bytes += shares.anonymous_bytes;
	}
	return bytes;
}

static void store_ledger(struct collector *collector, const struct measurement *measurement, size_t index)
{
	const struct resident_pages *pages = measurement->found->all_pages.items[index];
	const struct live_process *process =
		tracing_process(collector, measurement->found->pids.items[index]);
	if (!process)
		return;
	bool alone = measurement->occasion == OCCASION_END;
	struct attribution_input input = { pages };
	mapped_ranges_copy(collector->profile, process->image->space, &input.mappings);
	struct attribution *attribution = attribution_new(&input, alone);
	array_free(&input.mappings);
	struct ledger *ledger = &attribution->ledger;
	// With no block known, heaps are mappings like any other.
	ledger->mappings += ledger->unexplained - pages->unseen_bytes;
	ledger->unexplained = pages->unseen_bytes;
	ledger->files = pages->share.files;
	ledger->shared = pages->share.shared;
	ledger->process = process->account.row;
	ledger->occasion = measurement->occasion;
	ledger->time = collector->accounts->time;
	ledger_store_add(rss_monitor_ledgers(rss_monitor_of(collector)), attribution);

	raise_to(&stored_process(&collector->tree, process)->resident_peak_bytes, measurement->highest_bytes);
	if (!pages->areas.count && pages->unseen_bytes)
		profile_note(collector->profile, "unreadable", 0,
			     "Which pages some processes share, since they may not be looked at. They count "
			     "in full.");
}

static void enter_measurement(void *argument)
{
	SCOPED(memory) struct measurement *measurement = argument;
	SCOPED(tree_pages) struct tree_pages *found = measurement->found;
	struct collector *collector = measurement->tracing->collector;
	struct rss_summary *rss_summary = &collector->profile->rss_summary;
	raise_to(&rss_summary->peak_anonymous_bytes, measurement->peak_anonymous_bytes);
	if (found && measurement->occasion == OCCASION_PEAK) {
		ledger_store_forget_peak(rss_monitor_ledgers(rss_monitor_of(collector)));
		measurement->tracing->stored_ledger_bytes = measurement->total_bytes;
	}
	if (measurement->total_bytes > rss_summary->peak_bytes) {
		rss_summary->peak_bytes = measurement->total_bytes;
		rss_summary->peak_time = collector->accounts->time;
	}
	raise_to(&measurement->tracing->peak_at_most_bytes, measurement->at_most_bytes);
	for (size_t i = 0; found && i < found->all_pages.count; i++)
		store_ledger(collector, measurement, i);
	if (measurement->occasion == OCCASION_END)
		sem_post(&measurement->tracing->entered);
	tracing_done(measurement->tracing);
}

static void post_measurement(struct measurement measurement)
{
	tracing_post(measurement.tracing, enter_measurement, memory_copy(&measurement, sizeof measurement));
}

static bool is_record(const struct tracing *tracing, uint64_t anonymous_bytes, uint64_t file_bytes)
{
	return anonymous_bytes > tracing->peak_anonymous_bytes ||
	       anonymous_bytes + file_bytes > tracing->peak_bytes;
}

static void count_pages(struct tracing *tracing, const struct traced_space *spaces, size_t count,
			const struct bound *bound)
{
	uint64_t began_ns = clock_now_ns();
	SCOPED(tree_pages) struct tree_pages *found = tree_pages_read(spaces, count);
	tracing->counting_ns += clock_now_ns() - began_ns;
	uint64_t anonymous = found->anonymous_bytes, total = anonymous + found->file_bytes;
	tracing->last_files = bound->files;
	tracing->last_file_bytes = found->file_bytes;
	tracing->last_anonymous_bytes = anonymous;
	tracing->last_counted_bytes = bound->anonymous_bytes;
	// The counters do not show when a page that relatives share is copied.
	ARRAY_EACH(pages, &found->all_pages)
		if (count > 1 && (*pages)->forked_bytes)
			tracing->last_counted_bytes = 0;
	tracing->owes_count = false;
	if (total > tracing->ledger_bytes || anonymous > tracing->peak_anonymous_bytes)
		post_measurement((struct measurement){ tracing,
						       total > tracing->ledger_bytes ? TAKE(found) : NULL,
						       anonymous, OCCASION_PEAK, .total_bytes = total });
	raise_to(&tracing->ledger_bytes, total);
	raise_to(&tracing->peak_bytes, total);
	raise_to(&tracing->peak_anonymous_bytes, anonymous);
}

/// Takes the total from the last count and from what the counters have gained since, if that is called for.
static bool put_off_count(struct tracing *tracing, size_t count, const struct bound *bound,
			  uint64_t release_bytes)
{
	uint64_t error_bytes = 2 * count * tracing->counter_error_bytes;
	uint64_t allowed_ns = (error_bytes ? FREE_COUNTING_NS_IF_INEXACT : FREE_COUNTING_NS) +
			      (clock_now_ns() - tracing->collector->intake.started_ns) / COUNTING_DUTY;
	if (tracing->counting_ns < allowed_ns || !tracing->last_counted_bytes ||
	    bound->files != tracing->last_files ||
	    bound->anonymous_bytes + tracing->last_anonymous_bytes < tracing->last_counted_bytes)
		return false;
	uint64_t anonymous =
		bound->anonymous_bytes + tracing->last_anonymous_bytes - tracing->last_counted_bytes;
	uint64_t total = anonymous + tracing->last_file_bytes;
	uint64_t released = total > tracing->peak_bytes || !tracing->owes_count ? 0 : tracing->released_bytes;
	if (release_bytes > total || released + release_bytes > total / RELEASE_PARTS ||
	    total > tracing->ledger_bytes + tracing->ledger_bytes / GROWTH_PARTS)
		return false;

	tracing->owes_count = true;
	tracing->released_bytes = released + release_bytes;
	if (error_bytes) {
		post_measurement((struct measurement){ tracing, .occasion = OCCASION_PEAK,
						       .at_most_bytes = total + error_bytes });
		return true;
	}
	post_measurement(
		(struct measurement){ tracing, NULL, anonymous, OCCASION_PEAK, .total_bytes = total });
	raise_to(&tracing->peak_bytes, total);
	raise_to(&tracing->peak_anonymous_bytes, anonymous);
	return true;
}

static bool may_be_record(struct tracing *tracing, const struct traced_space *spaces, size_t count,
			  const struct bound *bound)
{
	if (bound->faults == tracing->last_faults)
		return false; // No page has come in.
	tracing->last_faults = bound->faults;
	bool has_same_files = bound->files == tracing->last_files && !tracing->counter_error_bytes;
	uint64_t file_bytes = has_same_files ? tracing->last_file_bytes : bound->file_bytes;
	// Without shared pages, the second bound would be no closer.
	return is_record(tracing, bound->anonymous_bytes, file_bytes) &&
	       ((bound->files == tracing->last_files && tracing->last_counted_bytes) ||
		is_record(tracing, anonymous_at_most(spaces, count, bound), file_bytes));
}

static void measure_tree(struct tracing *tracing, const struct traced_space *spaces, size_t count,
			 uint64_t release_bytes)
{
	struct bound bound = read_bound(spaces, count, tracing->counter_error_bytes);
	if ((may_be_record(tracing, spaces, count, &bound) || tracing->owes_count) &&
	    !put_off_count(tracing, count, &bound, release_bytes))
		count_pages(tracing, spaces, count, &bound);
}

void tracing_add_notes(const struct tracing *tracing, struct profile *profile)
{
	uint64_t peak_bytes = profile->rss_summary.peak_bytes, ledger_bytes = tracing->stored_ledger_bytes;
	if (tracing->peak_at_most_bytes > peak_bytes)
		profile_note(profile, "counter_lag", 0,
			     "Whether the peak was up to %s higher: memory was released too often to count "
			     "every page each "
			     "time, and the kernel's counters are exact only from Linux 6.16.",
			     format_size(tracing->peak_at_most_bytes - peak_bytes).text);
	if (ledger_bytes && ledger_bytes + ledger_bytes / 1000 < peak_bytes)
		profile_note(profile, "ledger_time", 0,
			     "Who had %s of the peak: memory was released too often to count every page each "
			     "time. The "
			     "total is exact.",
			     format_size(peak_bytes - ledger_bytes).text);
}

void tracing_measure(void *context, const struct traced_space *spaces, size_t count, int32_t pid,
		     uint64_t release_bytes, bool is_ending)
{
	struct tracing *tracing = context;
	measure_tree(tracing, spaces, count, release_bytes);
	for (const struct traced_space *space = spaces; is_ending && space < spaces + count; space++) {
		struct proc_usage usage = { 0 };
		if (space->pid != pid)
			continue;
		proc_read_usage(space->tid, &usage);
		post_measurement((struct measurement){ tracing, tree_pages_read(space, 1), 0, OCCASION_END,
						       usage.highest_bytes });
		// Once the process is seen to be dead, its ranges no longer count. So it must wait for them.
		TEMP_FAILURE_RETRY(sem_wait(&tracing->entered));
	}
}
