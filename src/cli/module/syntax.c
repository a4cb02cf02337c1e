/// Parses the C declarations and Python expressions in a tracker's description.
#include "cli/module/syntax.h"

#include "base/memory.h"

#include <ctype.h>
#include <string.h>

enum {
	MAX_NESTING = 16
};

static bool is_word_character(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

bool is_plain_name(const char *text, const char *others)
{
	for (const char *at = text; *at; at++)
		if (!is_word_character(*at) && !strchr(others, *at))
			return false;
	return *text;
}

bool mentions(const char *text, const char *name)
{
	for (const char *at = text; (at = strstr(at, name)); at++) {
		bool is_member =
			at > text && (at[-1] == '.' || (at > text + 1 && strncmp(at - 2, "->", 2) == 0));
		if ((at == text || !is_word_character(at[-1])) && !is_member &&
		    !is_word_character(at[strlen(name)]))
			return true;
	}
	return false;
}

static char *copy_trimmed(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	return string_copy_n(start, (size_t)(end - start));
}

/// Steps `*end` back over blanks, and returns the start of the word that ends there.
static const char *word_before(const char *start, const char **end)
{
	while (*end > start && isspace((unsigned char)(*end)[-1]))
		--*end;
	const char *word = *end;
	while (word > start && is_word_character(word[-1]))
		word--;
	return word;
}

static struct error *add_parameter(struct prototype *prototype, const char *start, const char *stop)
{
	static const char *const type_words[] = {
		"int", "long", "short", "char", "float", "double", "const"
	};
	SCOPED(memory) char *text = copy_trimmed(start, stop);
	if (strcmp(text, "...") == 0)
		return error_new("a function with a variable number of arguments cannot be passed on");
	// A pointer to a function has its name before the first closing parenthesis.
	const char *end = text + strcspn(text, ")["), *word = word_before(text, &end);
	SCOPED(memory) char *name = copy_trimmed(word, end);
	bool is_named = *name && word > text;
	for (size_t i = 0; i < LENGTH(type_words); i++)
		is_named &= strcmp(name, type_words[i]) != 0;
	if (!is_named)
		return error_new("the parameter '%s' needs a type and a name", text);
	if (strcmp(name, "rc") == 0)
		return error_new("rc stands for the result; give the parameter another name");
	array_add(&prototype->arguments, TAKE(name));
	return NULL;
}

struct error *prototype_parse(const char *text, struct prototype *out)
{
	const char *open = strchr(text, '('), *close = strrchr(text, ')'), *name_end = open;
	const char *name = open ? word_before(text, &name_end) : NULL;
	if (!open || !close || close < open || name == name_end || name == text ||
	    close[1 + strspn(close + 1, " \t;")])
		return error_new("expected a C prototype, such as 'void *pool_get(int size)'");
	out->result = copy_trimmed(text, name);
	out->name = copy_trimmed(name, name_end);
	out->parameters = copy_trimmed(open + 1, close);
	if (!*out->parameters || strcmp(out->parameters, "void") == 0)
		return NULL;
	int depth = 0;
	for (const char *start = open + 1, *at = start; at <= close; at++) {
		if (at == close || (*at == ',' && !depth)) {
			TRY(add_parameter(out, start, at));
			start = at + 1;
		}
		depth += (*at == '(') - (*at == ')');
	}
	return depth == -1 ? NULL : error_new("the parentheses do not match");
}

void prototype_free(struct prototype *prototype)
{
	free(prototype->result);
	free(prototype->name);
	free(prototype->parameters);
	ARRAY_EACH(argument, &prototype->arguments)
		free(*argument);
	array_free(&prototype->arguments);
}

static bool accept(const char **at, const char *token)
{
	*at += strspn(*at, " \t");
	bool found = strncmp(*at, token, strlen(token)) == 0;
	*at += found ? strlen(token) : 0;
	return found;
}

/// NULL if no quoted string comes next.
static char *take_string(const char **at)
{
	if (!accept(at, "'") && !accept(at, "\""))
		return NULL;
	const char *start = *at, *end = strchr(start, start[-1]);
	*at = end ? end + 1 : start;
	return end ? string_copy_n(start, (size_t)(end - start)) : NULL;
}

static char *take_expression(const char **at, int depth);

/// Python's `format % value` and `format % (values)`.
// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it.
static char *take_formatting(const char **at, const char *format, int depth)
{
	SCOPED(memory) char *done = string_copy("");
	bool is_tuple = accept(at, "(");
	for (const char *gap; (gap = strstr(format, "%s")); format = gap + 2) {
		SCOPED(memory) char *value = take_expression(at, depth + 1), *before = TAKE(done);
		if (!value)
			return NULL;
		done = string_format("%s%.*s%s", before, (int)(gap - format), format, value);
		if (is_tuple)
			accept(at, ",");
	}
	return is_tuple && !accept(at, ")") ? NULL : string_format("%s%s", done, format);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it.
static char *take_expression(const char **at, int depth)
{
	if (depth > MAX_NESTING)
		return NULL;
	bool is_reference = accept(at, "REF(");
	if (is_reference || accept(at, "ARG(")) {
		SCOPED(memory) char *inner = take_expression(at, depth + 1);
		return inner && accept(at, ")") ? string_format(is_reference ? "*(%s)" : "%s", inner) : NULL;
	}
	SCOPED(memory) char *string = take_string(at);
	return string && accept(at, "%") ? take_formatting(at, string, depth) : TAKE(string);
}

struct error *expression_translate(const char *text, char **out)
{
	const char *at = text;
	bool is_python = accept(&at, "ARG(") || accept(&at, "REF(") || *at == '\'' || *at == '"';
	at = text;
	SCOPED(memory) char *result = is_python ? take_expression(&at, 0) : string_copy(text);
	if (!result || (is_python && at[strspn(at, " \t")]))
		return error_new("expected 'C text', ARG('name'), REF(...) or 'format' %% (...), nested at "
				 "most %d deep",
				 MAX_NESTING);
	*out = TAKE(result);
	return NULL;
}

struct error *shown_argument_parse(const char *text, struct shown_argument *out)
{
	const char *at = text;
	out->conversion = accept(&at, "ArgStr(")   ? 's'
			  : accept(&at, "ArgInt(") ? 'd'
			  : accept(&at, "ArgHex(") ? 'x'
						   : '\0';
	SCOPED(memory) char *name = out->conversion ? take_string(&at) : NULL;
	if (!name || !accept(&at, ")") || *at)
		return error_new("expected ArgStr('name'), ArgInt('name') or ArgHex('name')");
	out->name.text = TAKE(name);
	return NULL;
}
