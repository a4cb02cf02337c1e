/// --leaks on the draining thread: hands stopped processes to a worker, and keeps what it finds.
#pragma once

#include "collect/intake/reader.h"
#include "wire/scan.h"

/// Takes over the descriptor of a process's memory, which that process has sent. Any thread may call it.
void leak_checks_borrow(struct collector *collector, int32_t pid, int memory_fd);
/// A RECORD_SCAN.
void leak_checks_request(struct collector *collector, struct reader *reader,
			 const struct scan_record *record);
/// Waits for the scans that have begun, and enters their results.
void leak_checks_finish(struct collector *collector);

/// For sites_renumber().
void leak_checks_renumber(struct collector *collector, const uint32_t *new_sites);
/// Completes a copy of the collector's profile.
void leak_checks_draw(const struct collector *collector, struct profile *profile);
