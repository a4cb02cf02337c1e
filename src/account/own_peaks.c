/// Follows what each site held at the peak of its process, its contexts and each phase of the run.
#include "account/own_peaks.h"

#include "base/memory.h"

enum {
	MAX_PAST_ROWS = 1 << 20
};

static const struct origin *origin_of(const struct accounts *accounts, uint32_t site)
{
	return &accounts->origins.items[accounts->sites[site].origin];
}

/// Declares `context` as the row of the site's context, and then of each one around it.
#define CONTEXTS_EACH(context, accounts, site) \
	for (uint32_t context = origin_of(accounts, site)->context; context; \
	     context = (accounts)->profile->contexts.items[context].parent)

static struct amount difference(struct amount from, struct amount less)
{
	return (struct amount){ from.count - less.count, from.bytes - less.bytes };
}

/// The site's shares, after they have been given a place in the current stretch and in its contexts.
static struct site_shares *shares_of(struct accounts *accounts, uint32_t site)
{
	struct own_peaks *own = accounts->own_peaks;
	struct site_shares *shares = &own->sites[site];
	if (shares->stretch_number == own->stretch_number)
		return shares;
	array_add(&own->changed_sites, site);
	own->stretch_starts[site] = accounts->sites[site].live;
	shares->stretch = (struct peak_share){ accounts->sites[site].live, own->stretch_peak_bytes };
	shares->stretch_number = own->stretch_number;
	if (!origin_of(accounts, site)->context) {
		shares->simple_stretch_number = own->stretch_number;
	} else if (!shares->first_context) {
		shares->first_context = (uint32_t)own->context_shares.count;
		CONTEXTS_EACH(context, accounts, site)
			array_extend(&own->context_shares, 1);
		array_extend(&own->contexts, accounts->profile->contexts.count - own->contexts.count);
	}
	return shares;
}

static void allocate_sites(struct accounts *accounts)
{
	struct own_peaks *own = accounts->own_peaks;
	own->sites = pages_new(accounts->site_capacity * sizeof *own->sites);
	own->stretch_starts = NEW_ARRAY(struct amount, accounts->site_capacity);
	own->context_shares = (__typeof__(own->context_shares)){ 0 };
	array_extend(&own->context_shares, 1);
	own->changed_sites.count = 0;
}

static void free_sites(const struct accounts *accounts, struct own_peaks *own)
{
	pages_free(own->sites, accounts->site_capacity * sizeof *own->sites);
	free(own->stretch_starts);
	array_free(&own->context_shares);
}

void own_peaks_start(struct accounts *accounts)
{
	if (accounts->own_peaks)
		return;
	struct own_peaks *own = accounts->own_peaks = NEW(struct own_peaks);
	own->stretch_number = 1;
	own->stretch_peak_bytes = accounts->totals[RESOURCE_HEAP].peak_bytes;
	allocate_sites(accounts);
	for (uint32_t site = 1; site < accounts->site_count; site++) {
		if (origin_of(accounts, site)->resource != RESOURCE_HEAP)
			continue;
		struct site_shares *shares = shares_of(accounts, site);
		shares->process = shares->stretch = accounts->sites[site].share;
		own->stretch_starts[site] = (struct amount){ 0 };
	}
}

void own_peaks_free(struct accounts *accounts)
{
	SCOPED(memory) struct own_peaks *own = TAKE(accounts->own_peaks);
	if (!own)
		return;
	free_sites(accounts, own);
	array_free(&own->contexts);
	array_free(&own->changed_sites);
	array_free(&own->past_rows);
}

/// Saves all the site's shares, and then adds `bytes` to its contexts.
static void save_shares(struct accounts *accounts, uint32_t site, uint64_t process_peak_bytes, uint64_t bytes)
{
	struct own_peaks *own = accounts->own_peaks;
	struct site_shares *shares = shares_of(accounts, site);
	struct amount live = accounts->sites[site].live;
	peak_share_save(&shares->process, live, process_peak_bytes);
	peak_share_save(&shares->stretch, live, own->stretch_peak_bytes);
	struct peak_share *share = &own->context_shares.items[shares->first_context];
	CONTEXTS_EACH(context, accounts, site) {
		peak_share_save(share++, live, own->contexts.items[context].peak_bytes);
		gauge_add(&own->contexts.items[context], bytes, accounts->time);
	}
}

void own_peaks_change(struct accounts *accounts, const struct site_account *account,
		      const struct gauge *process, uint64_t bytes)
{
	save_shares(accounts, (uint32_t)(account - accounts->sites), process->peak_bytes, bytes);
	raise_to(&accounts->own_peaks->stretch_peak_bytes,
		 accounts->totals[RESOURCE_HEAP].live_bytes + bytes);
}

/// The row of a site that has changed in the current stretch.
static struct own_peak stretch_row(const struct accounts *accounts, uint32_t site)
{
	const struct own_peaks *own = accounts->own_peaks;
	struct amount at_peak = peak_share_get(&own->sites[site].stretch, accounts->sites[site].live,
					       own->stretch_peak_bytes);
	return (struct own_peak){ site, 0, (uint16_t)own->stretch_slot, OWN_PEAK_STRETCH,
				  difference(at_peak, own->stretch_starts[site]) };
}

static bool is_empty(struct own_peak row)
{
	return !row.amount.count && !row.amount.bytes;
}

void own_peaks_next_stretch(struct accounts *accounts)
{
	struct own_peaks *own = accounts->own_peaks;
	struct moment *start = &accounts->clock.boundaries.items[own->stretch_slot].moment;
	size_t old_count = own->past_rows.count;
	ARRAY_EACH(site, &own->changed_sites)
		if (!is_empty(stretch_row(accounts, *site)))
			array_add(&own->past_rows, stretch_row(accounts, *site));
	start->peak_bytes = own->stretch_peak_bytes;
	start->lacks_own_peak = own->past_rows.count > MAX_PAST_ROWS;
	if (start->lacks_own_peak)
		own->past_rows.count = old_count;

	own->changed_sites.count = 0;
	own->stretch_number++;
	own->stretch_slot = accounts->clock.slot;
	own->stretch_peak_bytes = accounts->totals[RESOURCE_HEAP].live_bytes;
	// The profile has a block in the middle of a `realloc` as live at the mark, though it has left its
	// site's sum.
	ARRAY_EACH(thread, &accounts->threads) {
		struct block block = thread->resizing;
		if (!block.site || thread->is_resizing_inherited)
			continue;
		shares_of(accounts, block.site);
		amount_add(&own->stretch_starts[block.site],
			   accounts_weigh(&accounts->sites[block.site], thread->resizing_address, block));
	}
}

/// By thread, the peak of its process. The caller frees it.
static uint64_t *process_peaks(const struct accounts *accounts)
{
	const struct profile *profile = accounts->profile;
	ARRAY_EACH(process, &accounts->processes)
		profile->processes.items[(*process)->row].peak_bytes = (*process)->heap.peak_bytes;
	uint64_t *peaks = NEW_ARRAY(uint64_t, profile->threads.count);
	for (size_t thread = 1; thread < profile->threads.count; thread++)
		peaks[thread] = profile->processes.items[profile->threads.items[thread].process].peak_bytes;
	return peaks;
}

void own_peaks_update(struct accounts *accounts)
{
	if (!accounts->own_peaks)
		return;
	SCOPED(memory) uint64_t *peaks = process_peaks(accounts);
	for (uint32_t site = 1; site < accounts->site_count; site++)
		if (origin_of(accounts, site)->resource == RESOURCE_HEAP)
			save_shares(accounts, site, peaks[accounts->sites[site].thread], 0);
}

static void add_share(struct peak_share *sum, struct peak_share part)
{
	amount_add(&sum->at_peak, part.at_peak);
	sum->peak_seen = part.peak_seen;
}

void own_peaks_renumber(struct accounts *accounts, const uint32_t *new_sites, uint32_t old_count)
{
	struct own_peaks *own = accounts->own_peaks;
	if (!own)
		return;
	struct own_peaks old = *own;
	SCOPED(memory) uint64_t *peaks = process_peaks(accounts);
	allocate_sites(accounts);
	for (uint32_t from = 1; from < old_count; from++) {
		uint32_t site = new_sites[from];
		if (origin_of(accounts, site)->resource != RESOURCE_HEAP)
			continue;
		bool is_first = !own->sites[site].stretch_number;
		struct site_shares *sum = shares_of(accounts, site);
		if (is_first)
			own->stretch_starts[site] = sum->stretch.at_peak = (struct amount){ 0 };
		amount_add(&own->stretch_starts[site], old.stretch_starts[from]);
		add_share(&sum->stretch, old.sites[from].stretch);
		add_share(&sum->process, (struct peak_share){ old.sites[from].process.at_peak,
							      peaks[accounts->sites[site].thread] });
		uint32_t depth = 0;
		CONTEXTS_EACH(context, accounts, site) {
			add_share(&own->context_shares.items[sum->first_context + depth],
				  old.context_shares.items[old.sites[from].first_context + depth]);
			depth++;
		}
	}
	free_sites(accounts, &old);
	ARRAY_EACH(row, &own->past_rows)
		row->site = new_sites[row->site];
}

static int compare_sites(const void *left, const void *right)
{
	return COMPARE(((const struct own_peak *)left)->site, ((const struct own_peak *)right)->site);
}

static void add_row(struct profile *profile, const uint16_t *moments, struct own_peak row)
{
	row.moment = moments[row.moment];
	if (!is_empty(row))
		array_add(&profile->own_peaks, row);
}

void own_peaks_save(struct accounts *accounts, const uint16_t *moments, struct profile *profile)
{
	struct own_peaks *own = accounts->own_peaks;
	const uint64_t heap_peak_bytes = accounts->totals[RESOURCE_HEAP].peak_bytes;
	profile->run.has_own_peaks = true;
	profile->moments.items[own ? moments[own->stretch_slot] : 0].peak_bytes =
		own ? own->stretch_peak_bytes : heap_peak_bytes;
	if (!own)
		return;
	own_peaks_update(accounts);
	for (uint32_t site = 1; site < accounts->site_count; site++) {
		const struct site_account *account = &accounts->sites[site];
		if (origin_of(accounts, site)->resource != RESOURCE_HEAP)
			continue;
		struct amount at_peak = peak_share_get(&account->share, account->live, heap_peak_bytes);
		add_row(profile, moments,
			(struct own_peak){ site,
					   .amount = difference(own->sites[site].process.at_peak, at_peak) });
		const struct peak_share *share = &own->context_shares.items[own->sites[site].first_context];
		CONTEXTS_EACH(context, accounts, site)
			add_row(profile, moments,
				(struct own_peak){ site, context, 0, OWN_PEAK_CONTEXT, share++->at_peak });
		if (own->stretch_number > 1) // The only stretch of a run has the heap's peak.
			add_row(profile, moments, stretch_row(accounts, site));
	}
	ARRAY_EACH(row, &own->past_rows)
		add_row(profile, moments, *row);
	if (own->past_rows.count)
		array_sort(&profile->own_peaks, compare_sites);
}
