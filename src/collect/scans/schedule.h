/// Decides when a process is scanned, and what for.
#pragma once

#include "profile/profile.h"

/// Kept for each image. A zeroed one has had no scan.
struct scan_schedule {
	uint64_t snapshot_time; ///< Of the last snapshot that it was scanned for.
	bool has_ended, has_end_graph, has_end_leaks;
	bool is_forked;
	bool wants_peak; ///< It has been asked for a graph near its peak.
	uint64_t largest_bytes; ///< The heap of its largest graph.
	uint64_t
		global_bytes; ///< Of its global variables, which each graph reads too. Julia has over 80 MiB.
	uint64_t next_peak_us; ///< Until then, only much growth calls for another.
};

/// What is known when a process offers itself for a scan.
struct scan_offer {
	unsigned flags; ///< Of its record.
	uint64_t snapshot_time; ///< Of the run's last snapshot, or 0.
	uint64_t heap_bytes; ///< Without what it has inherited.
	bool with_leaks, with_holders; ///< The recording's options.
};

/// What a scan is for.
struct scan_purpose {
	bool is_due, wants_leaks, wants_graph;
	enum occasion occasion;
};

struct scan_purpose scan_schedule_purpose(const struct scan_schedule *schedule, struct scan_offer offer);
/// The scan has begun.
void scan_schedule_enter(struct scan_schedule *schedule, struct scan_offer offer,
			 struct scan_purpose purpose);
/// The process was read for a graph, which took so long.
void scan_schedule_note_stop(struct scan_schedule *schedule, uint64_t now_us, uint64_t took_ns,
			     uint64_t global_bytes);
/// Whether the heap has grown enough for another graph near its peak.
bool scan_schedule_is_peak(const struct scan_schedule *schedule, uint64_t heap_bytes, uint64_t now_us);
