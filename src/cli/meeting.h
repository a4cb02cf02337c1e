/// Under mpirun or srun, every rank runs a `heaptally run` of its own. Those of one node meet here: the
/// first starts the collector, and the others join it. collect/intake/lobby.h is the other side.
#pragma once

#include "cli/output_name.h"
#include "collect/collector.h"
#include "launch/spawn.h"

enum meeting_role {
	ROLE_ALONE, ///< It has a collector to itself.
	ROLE_FOUNDER,
	ROLE_GUEST,
};

struct meeting {
	enum meeting_role role;
	struct output_owner owner;
	struct launcher launcher; ///< Zeroed outside a job.
	struct lobby_options lobby; ///< For a founder's collector, which takes its descriptors over.
	int seat; ///< A guest's connection.
	struct lobby_greeting greeting; ///< What a guest was told.
};

/// How every `run` starts out, within a job or not.
struct meeting meeting_none(void);
void drop_meeting(struct meeting *meeting);

/// Makes a rank the founder or a guest. Ranks meet if they have the same `options_hash`. After an error,
/// it is still alone.
MUST_USE struct error *meeting_attend(struct meeting *meeting, uint64_t options_hash,
				      const struct rank_choice *choice);
/// For a founder, with the pattern of -o. Sets `owner.is_second` if another collector has that name, or
/// had it earlier in this step.
void meeting_claim_name(struct meeting *meeting, const char *pattern);
/// For a guest. Returns once the collector expects the process. If it does not answer, the seat is given
/// up: the program can run all the same, and leaving gives the error.
void meeting_arrive(struct meeting *meeting, const struct spawn *spawn);
/// For both, with their connection to the collector. The last to leave waits until the profile is saved.
MUST_USE struct error *meeting_leave(int seat, pid_t collector_pid, struct owner_message message,
				     struct lobby_farewell *out);
