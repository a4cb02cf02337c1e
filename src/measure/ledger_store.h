/// Keeps a bounded number of ledgers for the profile. A ledger divides a process's resident memory by cause,
/// and has rows for sites and heaps. One thread uses the store.
#pragma once

#include "measure/attribution.h"
#include "profile/profile.h"

/// A zeroed one is empty.
struct ledger_store {
	ARRAY(struct attribution *) attributions;
};

void ledger_store_free(struct ledger_store *store);

/// Takes the attribution over. Of those for the ends of processes, only the largest are kept.
void ledger_store_add(struct ledger_store *store, struct attribution *attribution);
void ledger_store_forget_peak(struct ledger_store *store);
void ledger_store_forget_moment(struct ledger_store *store, uint64_t time);

void ledger_store_renumber_sites(struct ledger_store *store, const uint32_t *new_sites);
void ledger_store_renumber_processes(struct ledger_store *store, const uint32_t *new_processes);
void ledger_store_save(const struct ledger_store *store, struct profile *profile);
