/// A command is one file that exports one `const struct command`, and one row in commands.c.
///
///	struct greet_settings {
///		const char *name;
///	};
///	static const struct option_spec options[] = {
///		{ .name = "name", .letter = 'n', .value_name = "WHO", .help = "whom to greet",
///		  .kind = OPTION_TEXT, .offset = offsetof(struct greet_settings, name) },
///		{ 0 },
///	};
///	static const struct option_group group = { .options = options };
///	static const struct option_use groups[] = { { &group, 0 }, { 0 } };
///	static const struct greet_settings defaults = { .name = "world" };
///
///	const struct command greet_command = {
///		.name = "greet",
///		.summary = "Say hello",
///		.groups = groups,
///		.settings_size = sizeof defaults,
///		.defaults = &defaults,
///		.run = greet,
///	};
#pragma once

#include "base/option_values.h"

#include <stdint.h>

enum {
	STATUS_OVER_BUDGET = 1,
	STATUS_BAD_INPUT = 2,
};

#define ANY_OPERANDS SIZE_MAX

/// One call of a command. All that it points to lives until `run` returns.
struct invocation {
	const struct command *command;
	void *settings; ///< The defaults, with the options applied.
	char **operands; ///< Ends with NULL.
	size_t operand_count;
	ARRAY(char *) operand_list; ///< Holds `operands`, which are borrowed from the arguments.
	struct option_values options;
	bool wants_help;
	struct file_uses files; ///< Those that options and operands name. `run` adds any that it chooses.
	int status; ///< For `run` to set. After an error, 0 becomes the command's failure status.
};

struct command {
	const char *name;
	const char *summary; ///< One short line, without a full stop.
	const char *operands; ///< For the usage line: "[FILE]".
	const char *description; ///< Paragraphs, which are wrapped; a line that starts with a space is not.
	const char *examples; ///< Lines, shown as they are.

	const struct option_use *groups;
	/// Options of a shared group that `run` refuses with a reason, and no listing shows. Ends with NULL.
	const char *const *refused;
	size_t settings_size;
	const void *defaults; ///< NULL for all zeroes. Lists must start empty.
	size_t min_operands, max_operands;

	bool reads_operands; ///< They are files, which no output may replace.
	bool stops_at_operand; ///< What follows the first operand is never an option of ours.
	bool configurable; ///< Has --config, and takes each option from that file and HEAPTALLY_* too.
	bool hidden; ///< Left out of the list of commands.
	int failure_status; ///< For bad usage and errors; 0 means STATUS_BAD_INPUT.

	/// The error is printed for you, and standard output is flushed and checked.
	struct error *(*run)(struct invocation *call);
	/// Optional. Frees what the `parse` functions of its options allocated.
	void (*release)(void *settings);
};

/// Every command, in the order of --help. Ends with NULL.
extern const struct command *const commands[];

/// NULL if there is none. Hidden commands are found too.
const struct command *command_find(const char *name);
/// The same, with an error that suggests a near name.
MUST_USE struct error *command_require(const char *name, const struct command **out);

/// Parses `arguments`, runs the command, prints any error and returns the exit status. `arguments`
/// is what follows the command's name, ends with NULL, may be empty, and is not changed.
int command_call(const struct command *command, char *const *arguments);

/// Whether --help, the manual and the completions show this option of the command.
bool command_lists(const struct command *command, const struct option_spec *spec);

MUST_USE struct error *invocation_read_arguments(struct invocation *call, char *const *arguments);
/// Whether the user set the option with this long name.
bool invocation_given(const struct invocation *call, const char *name);
