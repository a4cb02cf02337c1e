/// The records of a perf.data file, whose layout follows from the attributes of their event.
#pragma once

#include "open/perf/header.h"

/// These two are newer than the oldest kernel headers that we build with.
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
enum {
	RECORD_DEFERRED_CHAIN = 22
};

/// The kinds that perf adds to the kernel's.
enum {
	RECORD_FIRST_OF_PERF = 64,
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED_PADDED = 83,
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;
	/// Set by perf_record_identify(), for the kernel's records.
	uint32_t event;
	uint64_t time; ///< 0 if it has none.
	uint64_t file_offset; ///< Of the body; 0 if it came through a pipe or was compressed.
};

struct perf_sample {
	uint64_t ip, period;
	int32_t pid, tid;
	struct cursor chain; ///< Addresses, innermost first, and PERF_CONTEXT_ marks.
	bool is_deferred; ///< The program's part of the chain is in the record that has this cookie.
	uint64_t cookie;
	struct cursor user_chain; ///< That part, which the caller has to set.
	struct cursor branches; ///< For each: from, to and flags.
	uint64_t registers_abi;
	struct cursor registers; ///< One for each bit of `sample_regs_user`.
	struct cursor stack; ///< The bytes from the stack pointer up that the kernel could copy.
	uint64_t stack_room_bytes; ///< The most that it would have copied.
	uint64_t page_bytes; ///< Of the page at the data address; 0 if unknown.
};

/// Takes the next record from `records`, unless it is not whole there. One that claims to be smaller than its
/// own header sets `has_failed`.
bool perf_record_take(struct cursor *records, struct perf_record *out);
/// Sets the event and the time. False if no event of the header fits.
bool perf_record_identify(struct perf_record *record, const struct perf_header *header);
/// The thread that was running when the kernel wrote the record; 0 if it does not say.
int32_t perf_record_tid(const struct perf_record *record, const struct perf_header *header);
/// False if the record is too short.
bool perf_sample_parse(const struct perf_record *record, const struct perf_event_attr *attr,
		       struct perf_sample *out);
