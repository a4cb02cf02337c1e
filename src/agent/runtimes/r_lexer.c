/// Splits R source text into tokens, as far as that is needed to see where statements end.
#include "agent/runtimes/r_lexer.h"

#include <string.h>

enum {
	HEADER_BRACKET = 'h' ///< Stands for the parenthesis after `if`, `for`, `while` and `function`.
};

static size_t word_length(const char *text)
{
	size_t length = 0;
	for (uint8_t c; (c = (uint8_t)text[length]); length++)
		if (c < 0x80 && c != '.' && c != '_' && (c < '0' || c > '9') &&
		    ((c | 32) < 'a' || (c | 32) > 'z'))
			break;
	return length;
}

static bool is_word(const char *text, const char *word)
{
	return word_length(text) == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

static bool is_among_statements(const struct r_lexer *lexer)
{
	return !lexer->depth || lexer->brackets[(lexer->depth - 1) % R_LEXER_MAX_DEPTH] == '{';
}

static const char *skip_quoted(struct r_lexer *lexer, const char *at)
{
	if (lexer->raw_bracket) {
		if (*at != lexer->raw_bracket || strspn(at + 1, "-") != lexer->raw_dashes ||
		    at[1 + lexer->raw_dashes] != lexer->closer)
			return at + 1;
		lexer->raw_bracket = lexer->closer = 0;
		return at + lexer->raw_dashes + 2;
	}
	if (*at != lexer->closer)
		return at + 1 + (*at == '\\' && at[1] && strchr("\"'`", lexer->closer));
	lexer->closer = 0;
	return at + (*at != '\n'); // The line break after a comment may end a statement.
}

static const char *read_word(struct r_lexer *lexer, const char *at)
{
	if ((*at | 32) == 'r' && (at[1] == '"' || at[1] == '\'')) {
		lexer->closer = at[1];
		lexer->raw_dashes = (unsigned)strspn(at + 2, "-");
		at += 2 + lexer->raw_dashes;
		lexer->raw_bracket = (char)(*at == '(' ? ')' : *at == '[' ? ']' : '}');
		return at;
	}
	lexer->expects_header =
		is_word(at, "if") || is_word(at, "for") || is_word(at, "while") || is_word(at, "function");
	lexer->needs_more = lexer->expects_header || is_word(at, "else") || is_word(at, "repeat");
	return at + word_length(at);
}

static const char *read_token(struct r_lexer *lexer, const char *at)
{
	bool is_header = lexer->expects_header;
	lexer->expects_header = *at == '\\';
	lexer->needs_more = false;
	lexer->is_in_statement = *at != '{' && *at != ';';
	if (word_length(at))
		return read_word(lexer, at);
	if (strchr("([{", *at))
		lexer->brackets[lexer->depth++ % R_LEXER_MAX_DEPTH] =
			(char)(is_header ? HEADER_BRACKET : *at);
	else if (strchr(")]}", *at))
		lexer->needs_more =
			lexer->depth && lexer->brackets[--lexer->depth % R_LEXER_MAX_DEPTH] == HEADER_BRACKET;
	else
		lexer->needs_more = !strchr("\"'`;", *at);
	if (strchr("\"'`%", *at))
		lexer->closer = *at;
	return at + 1;
}

const char *r_lexer_next_statement(struct r_lexer *lexer, const char *text)
{
	for (const char *at = text; *at;) {
		if (lexer->closer) {
			at = skip_quoted(lexer, at);
		} else if (strchr("# \t\r\f\n", *at)) {
			lexer->closer = *at == '#' ? '\n' : 0;
			if (*at++ == '\n' && !lexer->needs_more && is_among_statements(lexer))
				lexer->is_in_statement = false;
		} else if (lexer->is_in_statement || *at == ';' || *at == '}' || is_word(at, "else")) {
			at = read_token(lexer, at);
		} else {
			lexer->is_in_statement = true;
			return at;
		}
	}
	return NULL;
}
