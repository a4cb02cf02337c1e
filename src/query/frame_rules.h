/// Compares one line of a suppression with one frame. Valgrind names frames by their symbols and we by their
/// debug information, so a function may be spelled in several ways.
#pragma once

#include "query/stacks.h"

/// The parts of a label that a line may match.
enum frame_field {
	FIELD_NAME,
	FIELD_FILE,
	FIELD_MODULE,
	FIELD_SOURCE,
	FIELD_COUNT
};

struct rule_line {
	const char *text; ///< One of the lines of `struct suppression`.
	const char *bare; ///< bare_function_name() of what follows `fun:`; otherwise NULL.
	/// It may be about the same frame as the line before. Valgrind shows a function twice where the
	/// compiler has split it and inlined one part into the other.
	bool may_repeat;
};

struct rule_frame {
	struct label label;
	const char *bare; ///< bare_function_name() of the label's name.
	bool is_inlined;
	bool is_optional; ///< Valgrind's stack may lack it.
};

/// The name without template arguments, and with `{}` for each lambda or unnamed type. The caller frees it.
char *bare_function_name(const char *name);

bool rule_line_matches_field(const struct rule_line *line, const struct rule_frame *frame,
			     enum frame_field field);
bool rule_line_matches(const struct rule_line *line, const struct rule_frame *frame);

/// The functions that Valgrind may show in place of this entry point, or as called by it. Ends with NULL.
const char *const *entry_point_callees(const char *entry);
