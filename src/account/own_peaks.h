/// Finds what each heap site held at three peaks besides the whole heap's: that of its process, those of the
/// contexts that it is in, and that of each stretch of time between two marks or snapshots.
///
/// While a recording has one process, no context and no mark, they all equal the heap's peak, and nothing is
/// kept.
#pragma once

#include "account/accounts.h"

/// One cache line per site.
struct site_shares {
	_Alignas(64) struct peak_share process;
	struct peak_share stretch; ///< Valid only if `stretch_number` is the current one.
	uint32_t stretch_number; ///< Of the last stretch in which the site changed.
	uint32_t simple_stretch_number; ///< The same for a site outside every context, and otherwise 0.
	uint32_t first_context; ///< In `context_shares`: for the site's context, then for each one around it.
				///< Or 0.
};

struct own_peaks {
	struct site_shares *sites;
	ARRAY(struct peak_share) context_shares;
	ARRAY(struct gauge) contexts; ///< By row of the profile. Each includes the contexts inside it.

	uint32_t stretch_number; ///< Of the current one, from 1.
	uint32_t stretch_slot; ///< The time slot in which it began.
	uint64_t stretch_peak_bytes;
	ARRAY(uint32_t) changed_sites; ///< In this stretch.
	struct amount *stretch_starts; ///< By site: what those held when it began.
	ARRAY(struct own_peak) past_rows; ///< Of earlier stretches, with time slots for moments.
};

/// Must come before the second process, the first site in a context, and the first mark. Later calls do
/// nothing.
void own_peaks_start(struct accounts *accounts);
void own_peaks_free(struct accounts *accounts);
/// Just after a mark or a snapshot has begun a time slot.
void own_peaks_next_stretch(struct accounts *accounts);
/// Comes before a change to a site that is in no context, and takes the peaks as they were then. It touches
/// only that site's data. If it returns true, the caller must add the site to `changed_sites`.
static inline bool own_peaks_save_site(struct accounts *accounts, uint32_t site, uint64_t process_peak_bytes,
				       uint64_t stretch_peak_bytes)
{
	struct own_peaks *own = accounts->own_peaks;
	struct site_shares *shares = &own->sites[site];
	struct amount live = accounts->sites[site].live;
	bool is_first = shares->stretch_number != own->stretch_number;
	if (is_first) {
		own->stretch_starts[site] = live;
		shares->stretch = (struct peak_share){ live, stretch_peak_bytes };
		shares->stretch_number = shares->simple_stretch_number = own->stretch_number;
	}
	peak_share_save(&shares->process, live, process_peak_bytes);
	peak_share_save(&shares->stretch, live, stretch_peak_bytes);
	return is_first;
}

/// Brings the shares of every site up to date. It must come before sites, threads or processes are merged.
void own_peaks_update(struct accounts *accounts);
/// Adds up the shares of the `old_count` sites that have just been given new numbers.
void own_peaks_renumber(struct accounts *accounts, const uint32_t *new_sites, uint32_t old_count);
/// Adds the rows to a profile that has its moments. `moments` gives the moment at which each time slot
/// starts.
void own_peaks_save(struct accounts *accounts, const uint16_t *moments, struct profile *profile);
