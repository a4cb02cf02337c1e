/// The values of options, gathered from all sources before any of them is applied.
#pragma once

#include "base/ini.h"
#include "base/intern.h"
#include "base/options.h"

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

/// Start with `groups` set.
struct option_values {
	const struct option_use *groups;
	ARRAY(struct assignment) assignments;
	const char *config_path;
	struct string_pool texts;
	struct text_list given; ///< Once applied: the names of the options that were set.
	uint64_t hash; ///< Of those and their values.
};

/// Copies `value` and `origin`.
void option_values_add(struct option_values *values, struct assignment assignment);
/// Reads HEAPTALLY_* variables, and the file of `config_path` or HEAPTALLY_CONFIG for the command `name`. One
/// file may serve several commands: `is_for_others` says whether a section, or with `shared` a key outside
/// the sections, is another's. If it is NULL, all are.
MUST_USE struct error *option_values_read_config(struct option_values *values, const char *name,
						 bool (*is_for_others)(const struct ini_entry *,
								       bool shared));
/// Each option takes its values from the highest source that names it, so lists are replaced whole.
MUST_USE struct error *option_values_apply(struct option_values *values, void *settings);
void drop_option_values(struct option_values *values);
