/// Records a command and all its descendants, and waits for them.
#pragma once

#include "record/rank_client.h"
#include "record/recorder.h"

enum {
	STATUS_RUN_FAILED = 125, ///< For a command that otherwise exits as its program did.
};

/// One recording of a command, which under a launcher is one rank's.
struct attempt {
	struct recorder_settings *settings;
	char *const *command;
	struct file_uses *files; ///< Those that the outputs must not replace. The command's own are added.
	struct rank_client rank_client;
	struct spawn spawn;
	struct recorder recorder;
	char *log_path;
	bool leaves_collector; ///< It goes on for other ranks.

	// The caller may set these after attempt_begin().
	int kept_fd; ///< Stays open. All others above the standard three are closed.
	bool needs_profile; ///< Losing it is an error even under a launcher.

	int status; ///< The program's, or 126 or 127 with an error if it could not be run.
	char *output; ///< NULL in the end if the profile is another rank's to report.
	int32_t lowest_rank; ///< In the profile.
	uint32_t rank_count;
};

/// Checks the settings and meets the node's other ranks. A rank that is left out becomes the program here.
/// `*attempt` must be dropped even after an error, and the arguments must outlive it.
MUST_USE struct error *attempt_begin(struct attempt *attempt, struct recorder_settings *settings,
				     char *const *command, struct file_uses *files);
/// Runs the program to its end, and has the profile saved. Standard input and output are closed meanwhile.
MUST_USE struct error *attempt_record(struct attempt *attempt);
void drop_attempt(struct attempt *attempt);
