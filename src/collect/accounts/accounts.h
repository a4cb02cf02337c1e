/// The accounts of a recording: sites, what is live at each, the peaks, and what has died.
/// Events are entered in their one order, by the thread that drains the rings.
#pragma once

#include "base/clock.h"
#include "collect/accounts/chart.h"
#include "collect/accounts/lifetimes.h"
#include "collect/accounts/trie.h"
#include "collect/steering/log_writer.h"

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
struct site_account {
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

struct accounts {
	struct site_account *sites; ///< By site, from 1. Never moves.
	ARRAY(struct thread_account) threads; ///< By row of the profile.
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
	struct log_writer *log_writer; ///< NULL unless every event is logged.
};

/// Has room for that many sites and nodes, which the caller must watch.
struct accounts *accounts_new(uint32_t site_capacity, uint32_t node_capacity);
void accounts_free(struct accounts *accounts);
DEFINE_DROP(accounts)

uint32_t accounts_origin(struct accounts *accounts, struct origin origin);
uint32_t accounts_other_site(struct accounts *accounts, uint32_t node, uint32_t origin);

static inline uint32_t accounts_site(struct accounts *accounts, uint32_t node, uint32_t origin)
{
	uint32_t first = accounts->trie.nodes[node].site;
	return first && accounts->sites[first].origin == origin ? first
								: accounts_other_site(accounts, node, origin);
}

/// Before any event: from now on, `time` moves only as stepwise.c counts calls or bytes.
void accounts_count_time(struct accounts *accounts, enum time_unit unit);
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

/// Sorts the log of deaths if it has grown large, so that memory follows the sites and not the events.
void accounts_compact(struct accounts *accounts);
/// Finds or adds the row, which is valid until the next is added.
struct resize *accounts_resize(struct accounts *accounts, uint32_t from_site, uint32_t to_site);
void accounts_add_resize(struct accounts *accounts, struct block from, struct block to, bool moved);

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

static inline struct amount account_at_peak(const struct site_account *account, const struct gauge *total)
{
	return account->peak_seen == total->peak_bytes ? account->at_peak : account->live;
}

/// Must come before every change of `live`.
static inline void account_save_peak(struct site_account *account, uint64_t peak_bytes)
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

static inline void account_hold(struct site_account *account, uint64_t peak_bytes, struct amount amount)
{
	account_save_peak(account, peak_bytes);
	amount_add(&account->live, amount);
	raise_to(&account->own_peak_bytes, account->live.bytes);
}

static inline void account_release(struct site_account *account, uint64_t peak_bytes, struct amount amount)
{
	account_save_peak(account, peak_bytes);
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
ALWAYS_INLINE void accounts_raise(struct accounts *accounts, unsigned resource, uint32_t thread_row,
				  struct gauge *process, uint64_t bytes)
{
	gauge_add(&accounts->totals[resource], bytes, accounts->time);
	if (resource != RESOURCE_HEAP)
		return;
	struct thread_account *thread = &accounts->threads.items[thread_row];
	raise_to(&thread->peak_bytes, thread->live_bytes += bytes);
	raise_to(&accounts->chart.current.heap_bytes, accounts->totals[resource].live_bytes);
	gauge_add(process, bytes, accounts->time);
}

ALWAYS_INLINE void accounts_lower(struct accounts *accounts, unsigned resource, uint32_t thread_row,
				  struct gauge *process, uint64_t bytes)
{
	accounts->totals[resource].live_bytes -= bytes;
	if (resource != RESOURCE_HEAP)
		return;
	accounts->threads.items[thread_row].live_bytes -= bytes;
	process->live_bytes -= bytes;
}

/// Makes `amount` live.
ALWAYS_INLINE void accounts_hold(struct accounts *accounts, unsigned resource, struct site_account *account,
				 struct gauge *process, struct amount amount)
{
	account_hold(account, accounts->totals[resource].peak_bytes, amount);
	accounts_raise(accounts, resource, account->thread, process, amount.bytes);
}

ALWAYS_INLINE void accounts_release(struct accounts *accounts, unsigned resource,
				    struct site_account *account, struct gauge *process, struct amount amount)
{
	account_release(account, accounts->totals[resource].peak_bytes, amount);
	accounts_lower(accounts, resource, account->thread, process, amount.bytes);
}
