/// Options as static tables. The parser, --help and every other listing walk the same rows.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/file_uses.h"

#include <stdbool.h>
#include <stddef.h>

/// Each kind names the type of the field that the option sets.
enum option_kind {
	OPTION_FLAG, ///< bool. Also --no-NAME and --NAME=yes|no.
	OPTION_TEXT, ///< const char *
	OPTION_LIST, ///< struct text_list, one item for each use of the option.
	OPTION_SIZE, ///< uint64_t bytes
	OPTION_DURATION, ///< uint64_t nanoseconds
	OPTION_COUNT, ///< uint64_t
	OPTION_CHOICE, ///< int or an enum: the index in `choices`.
	OPTION_CUSTOM, ///< Whatever `parse` writes. It is called for each use of the option.
};

/// What a command does with the file that a text or list option names.
enum option_file {
	FILE_NONE,
	FILE_READ,
	FILE_WRITTEN, ///< `-` stands for standard output.
};

struct option_spec {
	const char *name; ///< Without the dashes. NULL ends a table.
	char letter; ///< 0 for none.
	const char *value_name; ///< "FILE". Sizes, times, counts and choices have a default.
	const char *help; ///< Starts in lower case, has no full stop, and is wrapped for you.
	enum option_kind kind;
	size_t offset; ///< Of the field, within the group's struct.
	const char *const *choices; ///< Ends with NULL.
	struct error *(*parse)(const char *text, void *field);
	const char *implied; ///< Makes the value optional: --NAME alone means --NAME=implied.
	bool hidden;
	enum option_file file;
};

/// Options that set the fields of one struct. Several commands may share a group.
struct option_group {
	const char *title; ///< The heading in --help; NULL for "Options".
	const struct option_spec *options;
};

/// A group, and where its struct lies within a command's settings. A NULL group ends a table.
struct option_use {
	const struct option_group *group;
	size_t offset;
};

/// One option of a command. A zeroed one stands before the first.
struct option_place {
	const struct option_use *use;
	const struct option_spec *spec;
};

/// Steps through all options of `uses`, which may be NULL. False after the last.
bool options_next(const struct option_use *uses, struct option_place *place);
/// `spec` is NULL if there is no such option.
struct option_place options_find(const struct option_use *uses, const char *name);
/// The same for a key of an INI file, whose spelling is looser.
struct option_place options_find_key(const struct option_use *uses, const char *key);
/// The visible option that `name` may be a slip for, or NULL.
const char *options_suggest(const struct option_use *uses, const char *name);

/// Parses `text` into the option's field. Text is borrowed, so it must outlive the settings.
MUST_USE struct error *option_set(struct option_place place, const char *text, void *settings);
/// Adds the files that the options name. An output is labelled "-o", or "--junit" if it has no letter.
MUST_USE struct error *options_list_files(const struct option_use *uses, void *settings,
					  struct file_uses *files);
/// Frees the arrays of the list options.
void options_release(const struct option_use *uses, void *settings);

/// What stands for the value in a listing; NULL for a flag.
const char *option_value_name(const struct option_spec *spec);
/// "a, b or c". The caller frees it.
char *option_choices_text(const char *const *choices);
