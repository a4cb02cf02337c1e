/// Under mpirun or srun, every rank runs a `heaptally run` of its own. Those of one node meet here: the
/// first starts the collector, and the others join it. collect/core/rank_server.h is the other side.
#pragma once

#include "collect/collector.h"
#include "collect/core/rank_server.h"
#include "launch/spawn.h"
#include "record/output_name.h"

enum rank_client_role {
	ROLE_ALONE, ///< It has a collector to itself.
	ROLE_FOUNDER,
	ROLE_GUEST,
};

struct rank_client {
	enum rank_client_role role;
	struct output_owner owner;
	struct launcher launcher; ///< Zeroed outside a job.
	struct rank_server_options
		rank_server; ///< For a founder's collector, which takes its descriptors over.
	int seat; ///< A guest's connection.
	struct rank_greeting greeting; ///< What a guest was told.
};

/// How every `run` starts out, within a job or not.
struct rank_client rank_client_none(void);
void drop_rank_client(struct rank_client *rank_client);

/// Makes a rank the founder or a guest. Ranks meet if they have the same `options_hash`. After an error,
/// it is still alone.
MUST_USE struct error *rank_client_attend(struct rank_client *rank_client, uint64_t options_hash,
					  const struct rank_filter *filter);
/// For a founder, with the pattern of -o. Sets `owner.is_second` if another collector has that name, or
/// had it earlier in this step.
void rank_client_claim_name(struct rank_client *rank_client, const char *pattern);
/// For a guest. Returns once the collector expects the process. If it does not answer, the seat is given
/// up: the program can run all the same, and leaving gives the error.
void rank_client_arrive(struct rank_client *rank_client, const struct spawn *spawn);
/// For both, with their connection to the collector. The last to leave waits until the profile is saved.
MUST_USE struct error *rank_client_leave(int seat, pid_t collector_pid, struct owner_message message,
					 struct rank_result *out);
