/// Where the ranks of a job on one node join one recording. Each has a `heaptally run` of its own, which
/// holds a seat: a connection on which it hears a greeting, says an arrival, hears an empty answer, says
/// an `owner_message` when its program has ended, and hears a farewell.
///
/// A launcher may kill all that is left once its ranks have ended. So the last to leave is kept until the
/// profile is saved, and all others may go at once.
#pragma once

#include "base/error.h"
#include "wire/handshake.h"
#include "wire/program.h"

enum {
	/// The last to leave waits for other ranks until this long after the latest came or was killed.
	RANK_TIMEOUT_S = 5
};

struct rank_greeting {
	int32_t collector_pid, founder_rank;
	bool has_second_name;
	char address_text[ADDRESS_MAX_BYTES];
};

/// The rank's process exists, and is about to run the program at `path`.
struct rank_join {
	int32_t pid, rank;
	enum verdict verdict;
	char path[PATH_MAX];
};

struct rank_result {
	bool is_last; ///< The recording has ended. Nothing else is set otherwise.
	int32_t lowest_rank;
	uint32_t rank_count;
	char directory[PATH_MAX], output_path[PATH_MAX];
	char failure[1024]; ///< Empty if the profile was saved.
};

struct rank_server_options {
	int listener;
	int name_claim; ///< Held until the profile is saved, so that no other takes its name. May be -1.
	bool has_second_name; ///< Only for the guests, who must name their files alike.
	uint32_t expected_count; ///< Of ranks; 0 if unknown.
	bool expects_all; ///< It is no mere upper bound.
};

struct collector;
struct rank_server;

/// The collector's owner has the first seat, and has arrived. Only the draining thread uses the result,
/// except as noted.
struct rank_server *rank_server_new(struct collector *collector);
void rank_server_free(struct rank_server *rank_server);

/// After every round. It decides when the recording is over, as an owner would.
void rank_server_poll(struct rank_server *rank_server);
/// Whether this is the first process of a rank. Any thread may ask.
bool rank_server_has_root(struct rank_server *rank_server, int32_t pid);
/// Takes no more ranks. One that comes later starts another collector.
void rank_server_close(struct rank_server *rank_server);
/// Enters the job's exit status, and which ranks are missing, in the collector's profile.
void rank_server_finish(const struct rank_server *rank_server);
/// Lets everybody go. `err` is why the profile was not saved, or NULL.
void rank_server_release_all(struct rank_server *rank_server, const struct error *err);
