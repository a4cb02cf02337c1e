/// Lets the ranks of an MPI job on one node join one recording. Each rank has a `heaptally run` of its own,
/// which connects as a client. The client receives a `rank_greeting`, sends a `rank_join` and receives an
/// empty answer. When its program has ended it sends an `owner_message`, and receives a `rank_result`.
///
/// A launcher may kill all that is left once its ranks have ended. So the last client gets its result only
/// when the profile is saved, and all others get theirs at once.
#pragma once

#include "collect/core/acceptor.h"
#include "collect/processes/process_tree.h"

enum {
	/// The last client waits for other ranks until this long after the latest came or was killed.
	RANK_TIMEOUT_S = 5
};

struct rank_greeting {
	int32_t collector_pid, starter_rank;
	bool has_second_name;
	char address_text[ADDRESS_MAX_BYTES];
};

/// The rank's process exists, and is about to run the program at `path`.
struct rank_join {
	int32_t pid, rank;
	enum preload_status preload_status;
	char path[PATH_MAX];
};

struct rank_result {
	bool is_last; ///< The recording has ended. Nothing else is set otherwise.
	int32_t lowest_rank;
	uint32_t rank_count;
	char directory[PATH_MAX], output_path[PATH_MAX];
	char failure[1024]; ///< Empty if the profile was saved.
};

struct rank_server;

/// The process that started the collector is the first client, and has joined. One thread uses the result,
/// except as noted.
struct rank_server *rank_server_new(const struct collector_options *options, const struct endpoint *endpoint,
				    struct process_tree *tree);
void rank_server_free(struct rank_server *rank_server);

/// After every round. Sets `*owner` for the ranks together, which decides when the recording is over.
void rank_server_poll(struct rank_server *rank_server, struct owner *owner);
/// Whether this is the first process of a rank. Any thread may ask.
bool rank_server_has_root(struct rank_server *rank_server, int32_t pid);
/// Takes no more ranks. One that comes later starts another collector.
void rank_server_close(struct rank_server *rank_server);
/// Enters the job's exit status, and which ranks are missing, in the collector's profile.
void rank_server_finish(const struct rank_server *rank_server);
/// Sends every client its result. `err` is why the profile was not saved, or NULL.
void rank_server_release_all(struct rank_server *rank_server, const struct error *err);
