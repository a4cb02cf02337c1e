/// The figures of a recording: its sites, what is live at each, the peaks, and what has been freed.
/// Events are entered in the order in which they happened, by one thread or as parallel.h describes.
#pragma once

#include "account/chart.h"
#include "account/lifetimes.h"
#include "account/time_slots.h"
#include "account/trie.h"
#include "base/clock.h"
#include "profile/log/event.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
	MAX_LISTED_RESOURCES = 32,
	MAX_RESOURCES = MAX_LISTED_RESOURCES + 1, ///< Mappings are recorded even if nobody asks for them.
	NODES_PER_STACK = 4, ///< The room in the trie, for each site that there is room for.
};

/// How much is live, and the most that ever was.
struct gauge {
	uint64_t live_bytes, peak_bytes, peak_time;
};

/// Everything but the stack that tells sites apart.
struct origin {
	uint32_t thread, context;
	text_id entry;
	uint16_t resource;
	uint32_t sample_bytes; ///< 0 if every block is recorded.
};

/// What one site held at the peak of a gauge, provided that `peak_seen` is still that peak. If it is not, the
/// site has not changed since, and what it holds now is the answer. So a new peak touches no site.
struct peak_share {
	struct amount at_peak;
	uint64_t peak_seen;
};

/// One cache line per site.
struct site_account {
	_Alignas(64) struct amount live;
	struct peak_share share; ///< Of its resource's peak.
	uint64_t own_peak_bytes;
	uint32_t node, origin;
	uint32_t thread, sample_bytes; ///< As in the origin.
};

struct thread_account {
	uint64_t live_bytes, peak_bytes; ///< Of the heap.
	/// Per resource, one more than the id of its latest allocation, while that is live.
	uint64_t latest[MAX_RESOURCES];
	/// The block that `realloc` is working on. Its site is 0 if there is none, or it is unknown.
	struct block resizing;
	uint64_t resizing_address;
	bool is_resizing_inherited; ///< That block came from the parent of a fork.
	bool is_active; ///< More events may come, so its row is never merged with others.
	uint32_t node; ///< The stack that an active thread reported last, which is never merged either.
};

/// A process that has not ended. Whoever adds it to the accounts owns it.
struct process_account {
	struct gauge heap;
	uint32_t row; ///< In the profile's processes.
};

/// New numbers by old ones, after small sites, stacks, threads or processes were merged. NULL where nothing
/// changed.
struct renumbering {
	const uint32_t *sites; ///< Never NULL.
	const uint32_t *nodes, *threads, *processes;
};

struct address_space;

/// Functions that the accounts call, each with its own context. Any may be NULL.
struct accounts_observers {
	/// Gets every event, with the accounts' numbers for its thread, site and node. `space` is NULL for a
	/// mark.
	void (*log)(void *context, struct address_space *space, struct log_event event);
	void *log_context;
	bool logs_free_stacks; ///< A free is logged with its thread's `node`.
	/// Called after each event that leaves the heap's size below the first bound, or at or above the
	/// second.
	void (*heap_crossed)(void *context, uint64_t live_bytes);
	void *heap_context;
	uint64_t heap_low_bytes, heap_high_bytes;
	/// Updates the numbers that are kept outside the accounts.
	void (*renumbered)(void *context, const struct renumbering *numbers);
	void *renumbered_context;
};

struct accounts {
	/// The strings, the run and the small tables. profile_build() adds the figures to a copy.
	struct profile *profile;
	struct site_account *sites; ///< By site, from 1. Never moves.
	ARRAY(struct thread_account) threads; ///< By row of the profile.
	ARRAY(struct process_account *) processes;
	ARRAY(struct address_space *) spaces; ///< All that exist.
	struct address_space *system_space; ///< See system_wide.h; NULL while unused.
	ARRAY(struct heap_copy *) heap_copies;
	struct gauge totals[MAX_RESOURCES];
	uint64_t time; ///< Now, in the run's time unit.
	enum time_unit time_unit;
	struct chart chart;
	struct time_slots clock;

	uint32_t site_count, site_capacity;
	struct trie trie;
	ARRAY(struct origin) origins; ///< From 1.
	struct map origin_index, site_index, resize_index;
	ARRAY(struct resize) resizes;
	bool *coarse; ///< By site.
	double *variances; ///< By site; only for estimated ones.

	struct lifetimes lifetimes;
	struct lifetime_log freed;
	struct own_peaks *own_peaks; ///< See own_peaks.h; NULL while they all equal the heap's peak.
	uint32_t renumbering_count;
	struct accounts_observers observers;
	/// If not NULL, the text of the allocations that are logged, such as a path. Borrowed.
	const char *log_text;
	uint32_t log_node; ///< If not 0, the stack of the releases that are logged.
};

/// Has room for that many sites. stack_limit.h says when it is used up.
struct accounts *accounts_new(uint32_t site_capacity);
/// Every address space and heap copy must have been freed.
void accounts_free(struct accounts *accounts);
DEFINE_DROP(accounts)

/// Adds `row` to the profile's processes, starting now.
void accounts_add_process(struct accounts *accounts, struct process_account *process, struct process row);
/// Stores the process's end and peak in its row. It must have no address space left.
void accounts_end_process(struct accounts *accounts, struct process_account *process);
/// Returns the new thread's row.
uint32_t accounts_add_thread(struct accounts *accounts, const struct process_account *process, int32_t tid,
			     const char *name);
/// Starts a time slot at a mark or a snapshot. `name` may be NULL. False, with a note, if there is room for
/// no more.
bool accounts_add_moment(struct accounts *accounts, enum moment_kind kind, const char *name);

/// These find or add the origin, and the site.
uint32_t accounts_origin(struct accounts *accounts, struct origin origin);
uint32_t accounts_other_site(struct accounts *accounts, uint32_t node, uint32_t origin);

static inline uint32_t accounts_site(struct accounts *accounts, uint32_t node, uint32_t origin)
{
	uint32_t first = accounts->trie.nodes[node].site;
	return first && accounts->sites[first].origin == origin ? first
								: accounts_other_site(accounts, node, origin);
}

/// Before any event: from now on, `time` moves only as allocations add calls or bytes.
void accounts_count_time(struct accounts *accounts, enum time_unit unit);
/// Starts the chart's next sample, and the next time slot if that is due.
void accounts_pass_boundaries(struct accounts *accounts);

/// Moves the clock on; never back.
static inline void accounts_advance(struct accounts *accounts, uint64_t time_us)
{
	accounts->clock.now_us = time_us > accounts->clock.now_us ? time_us : accounts->clock.now_us;
	if (accounts->time_unit != TIME_NS)
		return;
	accounts->time = accounts->clock.now_us * NS_PER_US;
	if (accounts->time >= accounts->chart.next_time)
		accounts_pass_boundaries(accounts);
}

/// Sorts the log of freed blocks if it has grown large, so that memory follows the sites and not the events.
void accounts_compact(struct accounts *accounts);
/// Finds or adds the row, which is valid until the next is added.
struct resize *accounts_resize(struct accounts *accounts, uint32_t from_site, uint32_t to_site);
void accounts_add_resize(struct accounts *accounts, struct block from, struct block to, bool moved);

static inline void resize_add(struct resize *resize, struct block from, struct block to, bool moved)
{
	resize->count++;
	resize->moved_count += moved;
	resize->copied_bytes += moved ? LESSER(from.size, to.size) : 0;
	resize->grown_bytes += to.size > from.size ? to.size - from.size : 0;
}

/// What a sampled block stands for. The same block always gives the same answer.
struct amount accounts_estimate(uint32_t sample_bytes, uint64_t id, struct block block);
void accounts_add_variance(struct accounts *accounts, struct block block);

static inline struct amount accounts_weigh(const struct site_account *account, uint64_t id,
					   struct block block)
{
	if (__builtin_expect(account->sample_bytes != 0, 0))
		return accounts_estimate(account->sample_bytes, id, block);
	return (struct amount){ 1, block.size };
}

static inline struct amount peak_share_get(const struct peak_share *share, struct amount live,
					   uint64_t peak_bytes)
{
	return share->peak_seen == peak_bytes ? share->at_peak : live;
}

/// Must come before every change of the site's `live`.
static inline void peak_share_save(struct peak_share *share, struct amount live, uint64_t peak_bytes)
{
	if (share->peak_seen != peak_bytes)
		*share = (struct peak_share){ live, peak_bytes };
}

static inline void raise_to(uint64_t *highest, uint64_t value)
{
	*highest = value > *highest ? value : *highest;
}

static inline void account_hold(struct site_account *account, uint64_t peak_bytes, struct amount amount)
{
	peak_share_save(&account->share, account->live, peak_bytes);
	amount_add(&account->live, amount);
	raise_to(&account->own_peak_bytes, account->live.bytes);
}

static inline void account_release(struct site_account *account, uint64_t peak_bytes, struct amount amount)
{
	peak_share_save(&account->share, account->live, peak_bytes);
	account->live.count -= amount.count;
	account->live.bytes -= amount.bytes;
}

static inline void gauge_add(struct gauge *gauge, uint64_t bytes, uint64_t time)
{
	uint64_t live = gauge->live_bytes += bytes, record = -(uint64_t)(live > gauge->peak_bytes);
	gauge->peak_time ^= (gauge->peak_time ^ time) & record;
	raise_to(&gauge->peak_bytes, live);
}

/// Defined in own_peaks.c. It must come before a heap site's live bytes change by `bytes`, modulo 2^64.
void own_peaks_change(struct accounts *accounts, const struct site_account *account,
		      const struct gauge *process, uint64_t bytes);

/// Makes `amount` live. `process` is the gauge of the heap of the process that has it.
ALWAYS_INLINE void accounts_hold(struct accounts *accounts, unsigned resource, struct site_account *account,
				 struct gauge *process, struct amount amount)
{
	if (accounts->own_peaks && resource == RESOURCE_HEAP)
		own_peaks_change(accounts, account, process, amount.bytes);
	account_hold(account, accounts->totals[resource].peak_bytes, amount);
	gauge_add(&accounts->totals[resource], amount.bytes, accounts->time);
	if (resource != RESOURCE_HEAP)
		return;
	struct thread_account *thread = &accounts->threads.items[account->thread];
	raise_to(&thread->peak_bytes, thread->live_bytes += amount.bytes);
	raise_to(&accounts->chart.current.heap_bytes, accounts->totals[resource].live_bytes);
	gauge_add(process, amount.bytes, accounts->time);
}

ALWAYS_INLINE void accounts_release(struct accounts *accounts, unsigned resource,
				    struct site_account *account, struct gauge *process, struct amount amount)
{
	if (accounts->own_peaks && resource == RESOURCE_HEAP)
		own_peaks_change(accounts, account, process, -amount.bytes);
	account_release(account, accounts->totals[resource].peak_bytes, amount);
	accounts->totals[resource].live_bytes -= amount.bytes;
	if (resource != RESOURCE_HEAP)
		return;
	accounts->threads.items[account->thread].live_bytes -= amount.bytes;
	process->live_bytes -= amount.bytes;
}
