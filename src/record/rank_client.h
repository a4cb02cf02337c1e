/// Under mpirun or srun, every rank runs a `heaptally run` of its own. Those of one node share a collector:
/// the first starts it, and the others join it. collect/core/rank_server.h is the other side.
#pragma once

#include "collect/collector.h"
#include "collect/core/rank_server.h"
#include "launch/spawn.h"
#include "record/output_name.h"

enum rank_client_role {
	ROLE_ALONE, ///< It has a collector to itself.
	ROLE_STARTER,
	ROLE_JOINER,
};

struct rank_client {
	enum rank_client_role role;
	struct output_owner owner;
	struct launcher launcher; ///< Zeroed outside a job.
	struct rank_server_options
		rank_server; ///< For a starter's collector, which takes its descriptors over.
	int connection; ///< A joiner's connection.
	struct rank_greeting greeting; ///< What a joiner was told.
};

/// How every `run` starts out, within a job or not.
struct rank_client rank_client_none(void);
void drop_rank_client(struct rank_client *rank_client);

/// Makes a rank the starter or a joiner. Ranks share a collector if they have the same `options_hash`. After
/// an error, it is still alone.
MUST_USE struct error *rank_client_connect(struct rank_client *rank_client, uint64_t options_hash,
					   const struct rank_filter *filter);
/// For a starter, with the pattern of -o. Sets `owner.is_second` if another collector has that name, or
/// had it earlier in this step.
void rank_client_lock_name(struct rank_client *rank_client, const char *pattern);
/// For a joiner. Returns once the collector expects the process. If it does not answer, the connection is
/// closed: the program can run all the same, and leaving gives the error.
void rank_client_join(struct rank_client *rank_client, const struct spawn *spawn);
/// For both, with their connection to the collector. The last to leave waits until the profile is saved.
MUST_USE struct error *rank_client_leave(int connection, pid_t collector_pid, struct owner_message message,
					 struct rank_result *out);
