/// The inventories that go into the profile, within a budget. It belongs to the draining thread.
#pragma once

#include "collect/resident/inventory.h"
#include "profile/profile.h"

/// A zeroed one is empty.
struct archive {
	ARRAY(struct inventory *) inventories;
};

void archive_free(struct archive *archive);

/// Takes the inventory over. Of those for ends, only the largest are kept.
void archive_add(struct archive *archive, struct inventory *inventory);
void archive_forget_peak(struct archive *archive);
void archive_forget_moment(struct archive *archive, uint64_t time);

void archive_renumber_sites(struct archive *archive, const uint32_t *new_sites);
void archive_renumber_processes(struct archive *archive, const uint32_t *new_processes);
void archive_draw(const struct archive *archive, struct profile *profile);
