/// What the user asked of a command, gathered from all sources before any of it is applied.
#pragma once

#include "base/array.h"
#include "base/intern.h"
#include "cli/command.h"

/// In rising order of precedence.
enum source {
	SOURCE_FILE,
	SOURCE_ENVIRONMENT,
	SOURCE_ARGUMENTS,
};

struct assignment {
	struct option_place place;
	const char *value;
	enum source source;
	const char *origin; ///< For errors: "--sample", "HEAPTALLY_SAMPLE" or "a.ini:3: sample".
};

/// Start with only `command` set.
struct request {
	const struct command *command;
	ARRAY(struct assignment) assignments;
	ARRAY(char *) operands;
	const char *config_path;
	bool wants_help;
	struct string_pool texts;
};

/// Copies `value` and `origin`.
void request_add(struct request *request, struct assignment assignment);
/// Operands are borrowed from `arguments`.
MUST_USE struct error *request_read_arguments(struct request *request, char *const *arguments);
/// The environment, and the file that --config or HEAPTALLY_CONFIG names.
MUST_USE struct error *request_read_config(struct request *request);
/// Each option takes its values from the highest source that names it, so lists are replaced whole.
MUST_USE struct error *request_apply(const struct request *request, struct invocation *call);
void drop_request(struct request *request);
