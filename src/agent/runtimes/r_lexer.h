/// Finds where statements start in R source text that arrives in pieces. A statement is an expression at the
/// top level, or directly within braces. The text is taken to be valid.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	R_LEXER_MAX_DEPTH = 64 ///< R's parser allows 50.
};

/// A zeroed one is at the top level.
struct r_lexer {
	char brackets[R_LEXER_MAX_DEPTH]; ///< Those that are open.
	unsigned depth;
	bool is_in_statement;
	bool needs_more; ///< The statement cannot end at a line break.
	bool expects_header; ///< After a keyword such as `if`, whose parentheses do not end a statement.
	char closer; ///< What ends the string, name, operator or comment that is under way, or 0.
	char raw_bracket; ///< In a raw string, that comes after this bracket and so many dashes.
	unsigned raw_dashes;
};

/// Reads up to the first token of the next statement and returns that place, or NULL at the end of the text.
/// Call it again with the result.
const char *r_lexer_next_statement(struct r_lexer *lexer, const char *text);

static inline bool r_lexer_is_idle(const struct r_lexer *lexer)
{
	return !lexer->depth && !lexer->is_in_statement && !lexer->closer;
}
