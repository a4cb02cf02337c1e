/// The accounts of a recording: sites, what is live at each, the peaks, and what has died.
/// Events are entered in their one order, by the thread that drains the rings.
#pragma once

#include "base/clock.h"
#include "collect/accounts/chart.h"
#include "collect/accounts/deaths.h"
#include "collect/accounts/trie.h"
#include "collect/steering/journal.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
	MAX_RESOURCES = 32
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

/// One cache line per site.
struct account {
	_Alignas(64) struct amount live;
	/// What was live at the resource's peak, provided that `peak_seen` is still that peak. If it is not,
	/// the account has not changed since, and `live` is the answer. So a new peak touches no account.
	struct amount at_peak;
	uint64_t peak_seen;
	uint64_t own_peak_bytes;
	uint32_t node, origin;
	uint32_t thread, sample_bytes; ///< As in the origin.
};

struct thread_account {
	uint64_t live_bytes, peak_bytes; ///< Of the heap.
	/// Per resource, one more than the id of its latest allocation, while that is live.
	uint64_t latest[MAX_RESOURCES];
};

struct books {
	struct account *accounts; ///< By site, from 1. Never moves.
	ARRAY(struct thread_account) threads; ///< By row of the profile.
	struct gauge totals[MAX_RESOURCES];
	uint64_t time; ///< Now, in the run's time unit.
	enum time_unit time_unit;
	struct chart chart;
	struct calendar calendar;

	uint32_t site_count, site_capacity;
	struct trie trie;
	ARRAY(struct origin) origins; ///< From 1.
	struct map origin_index, site_index, resize_index;
	ARRAY(struct resize) resizes;
	bool *coarse; ///< By site.
	double *variances; ///< By site; only for estimated ones.

	struct deaths deaths;
	struct death_log log;
	struct journal *journal; ///< NULL unless every event is logged.
};

/// Has room for that many sites and nodes, which the caller must watch.
struct books *books_new(uint32_t site_capacity, uint32_t node_capacity);
void books_free(struct books *books);
DEFINE_DROP(books)

uint32_t books_origin(struct books *books, struct origin origin);
uint32_t books_other_site(struct books *books, uint32_t node, uint32_t origin);

static inline uint32_t books_site(struct books *books, uint32_t node, uint32_t origin)
{
	uint32_t first = books->trie.nodes[node].site;
	return first && books->accounts[first].origin == origin ? first
								: books_other_site(books, node, origin);
}

/// Before any event: from now on, `time` moves only as stepwise.c counts calls or bytes.
void books_count_time(struct books *books, enum time_unit unit);
void books_pass_boundaries(struct books *books);

/// Moves the clock on; never back.
static inline void books_advance(struct books *books, uint64_t time_us)
{
	books->calendar.now_us = time_us > books->calendar.now_us ? time_us : books->calendar.now_us;
	if (books->time_unit != TIME_NS)
		return;
	books->time = books->calendar.now_us * NS_PER_US;
	if (books->time >= books->chart.next_time)
		books_pass_boundaries(books);
}

/// Sorts the log of deaths if it has grown large, so that memory follows the sites and not the events.
void books_tidy(struct books *books);
/// Finds or adds the row, which is valid until the next is added.
struct resize *books_resize(struct books *books, uint32_t from_site, uint32_t to_site);
void books_add_resize(struct books *books, struct block from, struct block to, bool moved);

/// What a sampled block stands for. The same block always gives the same answer.
struct amount books_estimate(uint32_t sample_bytes, uint64_t id, struct block block);
void books_add_variance(struct books *books, struct block block);

static inline struct amount books_weigh(const struct account *account, uint64_t id, struct block block)
{
	if (__builtin_expect(account->sample_bytes != 0, 0))
		return books_estimate(account->sample_bytes, id, block);
	return (struct amount){ 1, block.size };
}

static inline struct amount account_at_peak(const struct account *account, const struct gauge *total)
{
	return account->peak_seen == total->peak_bytes ? account->at_peak : account->live;
}

/// Must come before every change of `live`.
static inline void account_settle(struct account *account, uint64_t peak_bytes)
{
	uint64_t stale = -(uint64_t)(account->peak_seen != peak_bytes); // No branch: it is unpredictable.
	account->at_peak.count ^= (account->at_peak.count ^ account->live.count) & stale;
	account->at_peak.bytes ^= (account->at_peak.bytes ^ account->live.bytes) & stale;
	account->peak_seen = peak_bytes;
}

static inline void raise_to(uint64_t *highest, uint64_t value)
{
	*highest = value > *highest ? value : *highest;
}

static inline void account_hold(struct account *account, uint64_t peak_bytes, struct amount amount)
{
	account_settle(account, peak_bytes);
	amount_add(&account->live, amount);
	raise_to(&account->own_peak_bytes, account->live.bytes);
}

static inline void account_release(struct account *account, uint64_t peak_bytes, struct amount amount)
{
	account_settle(account, peak_bytes);
	account->live.count -= amount.count;
	account->live.bytes -= amount.bytes;
}

static inline void gauge_add(struct gauge *gauge, uint64_t bytes, uint64_t time)
{
	uint64_t live = gauge->live_bytes += bytes, record = -(uint64_t)(live > gauge->peak_bytes);
	gauge->peak_time ^= (gauge->peak_time ^ time) & record;
	raise_to(&gauge->peak_bytes, live);
}

/// Adds to the sums over all sites. `process` is the gauge of that process's heap.
ALWAYS_INLINE void books_raise(struct books *books, unsigned resource, uint32_t thread_row,
			       struct gauge *process, uint64_t bytes)
{
	gauge_add(&books->totals[resource], bytes, books->time);
	if (resource != RESOURCE_HEAP)
		return;
	struct thread_account *thread = &books->threads.items[thread_row];
	raise_to(&thread->peak_bytes, thread->live_bytes += bytes);
	raise_to(&books->chart.current.heap_bytes, books->totals[resource].live_bytes);
	gauge_add(process, bytes, books->time);
}

ALWAYS_INLINE void books_lower(struct books *books, unsigned resource, uint32_t thread_row,
			       struct gauge *process, uint64_t bytes)
{
	books->totals[resource].live_bytes -= bytes;
	if (resource != RESOURCE_HEAP)
		return;
	books->threads.items[thread_row].live_bytes -= bytes;
	process->live_bytes -= bytes;
}

/// Makes `amount` live.
ALWAYS_INLINE void books_hold(struct books *books, unsigned resource, struct account *account,
			      struct gauge *process, struct amount amount)
{
	account_hold(account, books->totals[resource].peak_bytes, amount);
	books_raise(books, resource, account->thread, process, amount.bytes);
}

ALWAYS_INLINE void books_release(struct books *books, unsigned resource, struct account *account,
				 struct gauge *process, struct amount amount)
{
	account_release(account, books->totals[resource].peak_bytes, amount);
	books_lower(books, resource, account->thread, process, amount.bytes);
}
