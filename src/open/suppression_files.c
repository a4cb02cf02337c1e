/// Parses the suppression files of LeakSanitizer and Valgrind.
#include "open/suppression_files.h"

#include "base/file.h"
#include "base/ini.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbols/demangle.h"

#include <ctype.h>
#include <string.h>

enum {
	MAX_FILE_BYTES = 16 << 20,
	MAX_RULES = 10000,
	MAX_LINE_BYTES = 4096,
	MAX_SYMBOL_LINE_BYTES = 64 << 10, ///< For a function that is named in full, as Valgrind does.
	ALL_CLASSES = (1 << LEAK_CLASS_COUNT) - 1,
};

struct parser {
	struct profile *rules;
	char *rest;
	const char *file_name;
	unsigned line_number;
	bool met_long_line;
	bool is_log; ///< It has Valgrind's messages, so it may have the program's output too.
};

static bool skip(char **text, const char *start)
{
	bool found = strncasecmp(*text, start, strlen(start)) == 0;
	*text += found ? strlen(start) : 0;
	return found;
}

static char *trim(char *text)
{
	static const char no_break_space[] = "\xc2\xa0";
	while (skip(&text, " ") || skip(&text, "\t") || skip(&text, no_break_space))
		continue;
	for (char *end = strchr(text, '\0'); end > text; *end = '\0') {
		if (end - text >= 2 && strcmp(end - 2, no_break_space) == 0)
			end -= 2;
		else if (end[-1] == ' ' || end[-1] == '\t')
			end--;
		else
			break;
	}
	return text;
}

/// Whether it starts as Valgrind's messages do: `==123==`, `--123--` or `**123**`, perhaps with a time.
static bool is_message(const char *line)
{
	if (!*line || !strchr("=-*", *line) || line[1] != *line || !isdigit((unsigned char)line[2]))
		return false;
	return strncmp(line + 2 + strspn(line + 2, "0123456789:. "), line, 2) == 0;
}

static bool has_messages(const char *text)
{
	for (; *text; text += strcspn(text, "\r\n"), text += strspn(text, "\r\n"))
		if (is_message(text))
			return true;
	return false;
}

/// The next line that is not empty, a comment or a message of Valgrind's. NULL at the end, and from a line
/// that is too long on.
static char *next_line(struct parser *parser)
{
	while (*parser->rest && !parser->met_long_line) {
		char *line = parser->rest, *end = line + strcspn(line, "\r\n");
		parser->rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
		parser->line_number++;
		*end = '\0';
		if (is_message(line))
			continue;
		char *hash = strchr(line, '#');
		while (hash && hash > line && !isspace((unsigned char)hash[-1]))
			hash = strchr(hash + 1, '#');
		if (hash)
			*hash = '\0';
		line = trim(line);
		bool is_long =
			strlen(line) > (starts_with(line, "fun:") ? MAX_SYMBOL_LINE_BYTES : MAX_LINE_BYTES);
		parser->met_long_line = is_long && (!parser->is_log || starts_with(line, "fun:"));
		if (*line && !is_long)
			return line;
	}
	return NULL;
}

static void add_rule(struct profile *profile, const char *name, const char *frames, uint8_t classes)
{
	struct suppression rule = { profile_intern(profile, name), profile_intern(profile, frames), classes };
	ARRAY_EACH(known, &profile->suppressions)
		if (known->frames == rule.frames && known->classes == rule.classes)
			return;
	array_add(&profile->suppressions, rule);
}

/// The pattern may match any part of a function, a file or a module, unless ^ or $ say otherwise.
static struct error *read_sanitizer_rule(struct parser *parser, char *pattern)
{
	SCOPED(memory) char *name = string_format("leak:%s", pattern);
	bool at_start = skip(&pattern, "^");
	size_t length = strlen(pattern);
	bool at_end = length && pattern[length - 1] == '$';
	// Our names have no arguments.
	char *arguments = strchr(pattern + (*pattern == '('), '(');
	if (arguments && strncmp(arguments, "(anonymous", 10) != 0 && !strstr(pattern, "operator()")) {
		length = (size_t)(arguments - pattern) + 1;
		at_end = true;
	}
	if (length == at_end)
		return error_new("a pattern must follow 'leak:'");
	SCOPED(memory)
	char *frames = string_format("...\nany:%s%.*s%s", at_start ? "" : "*", (int)(length - at_end),
				     pattern, at_end ? "" : "*");
	add_rule(parser->rules, name, frames, ALL_CLASSES & ~(1 << LEAK_REACHABLE));
	return NULL;
}

/// Valgrind matches mangled names. With wildcards they cannot be demangled, so their words are picked out.
static char *function_pattern(const char *symbol)
{
	enum language language;
	if (strncmp(symbol, "_Znw", 4) == 0 || strncmp(symbol, "_Zna", 4) == 0)
		return string_copy(symbol[3] == 'w' ? "operator new" : "operator new[]");
	if (!strpbrk(symbol, "*?"))
		return demangle_symbol(symbol, &language);
	if (strncmp(symbol, "_Z", 2) != 0)
		return string_copy(symbol);

	struct buffer pattern = { 0 };
	for (char *at = (char *)symbol; *at && (*at != 'E' || !pattern.count);) {
		if (!isdigit((unsigned char)*at)) {
			at++;
			continue;
		}
		size_t length = strtoul(at, &at, 10);
		length = LESSER(length, strcspn(at, "*"));
		buffer_add(&pattern, "*", 1);
		buffer_add(&pattern, at, length);
		at += length;
	}
	if (!pattern.count)
		buffer_add(&pattern, symbol, strlen(symbol));
	buffer_add(&pattern, "*", 2);
	return (char *)pattern.items;
}

static struct error *read_classes(char *list, uint8_t *classes)
{
	static const char *const names[] = { "definite", "indirect", "possible", "reachable", "none", "all" };
	*classes = 0;
	for (char *word; (word = strsep(&list, ","));) {
		size_t index = 0;
		for (word = trim(word); index < LENGTH(names) && strcasecmp(word, names[index]) != 0;)
			index++;
		if (index == LENGTH(names))
			return error_new("'%s' is not a kind of leak", word);
		*classes |= (index == LENGTH(names) - 1 ? ALL_CLASSES : 1 << index) & ALL_CLASSES;
	}
	return NULL;
}

static struct error *read_frame(char *line, struct buffer *frames)
{
	SCOPED(memory) char *frame = NULL;
	if (strcmp(line, "...") == 0) {
		frame = string_copy(line);
	} else if (skip(&line, "fun:")) {
		SCOPED(memory) char *pattern = function_pattern(trim(line));
		frame = string_format("fun:%s", pattern);
	} else if (skip(&line, "obj:")) {
		// Generated rules name Valgrind's own malloc by its library.
		frame = strstr(line, "vgpreload_") ? string_copy("fun:*")
						   : string_format("obj:%s", trim(line));
	} else if (skip(&line, "src:")) {
		frame = string_format("src:%s", trim(line));
	} else {
		return error_new("expected 'fun:', 'obj:', 'src:', '...' or '}'");
	}
	buffer_add(frames, "\n", frames->count > 0);
	buffer_add(frames, frame, strlen(frame));
	return NULL;
}

/// Rules for other errors than leaks are passed over.
static struct error *read_valgrind_rule(struct parser *parser)
{
	SCOPED(memory) char *place = string_format("%s:%u", parser->file_name, parser->line_number);
	char *name = next_line(parser), *kind = next_line(parser), *line;
	if (!kind || !strchr(kind, ':'))
		return error_new("a name and then a kind, such as 'Memcheck:Leak', must follow '{'");
	if (strcmp(name, "<insert_a_suppression_name_here>") == 0)
		name = place;
	kind = trim(strchr(kind, ':') + 1);
	bool is_leak = strcasecmp(kind, "Leak") == 0 || strcasecmp(kind, "FdNotClosed") == 0;
	uint8_t classes = ALL_CLASSES;
	SCOPED(array) struct buffer frames = { 0 };
	while ((line = next_line(parser)) && strcmp(line, "}") != 0)
		if (is_leak)
			TRY(skip(&line, "match-leak-kinds:") ? read_classes(line, &classes)
							     : read_frame(line, &frames));
	if (!line || (is_leak && !frames.count))
		return error_new("the rule '%.80s' has no %s", name, line ? "frames" : "closing '}'");
	buffer_add(&frames, "", 1);
	if (is_leak)
		add_rule(parser->rules, name, (char *)frames.items, classes);
	return NULL;
}

/// Whether a name and a kind such as `Memcheck:Leak` come next, and not a program's JSON, say.
static bool is_rule_next(const struct parser *parser)
{
	SCOPED(memory) char *ahead = string_copy_n(parser->rest, strnlen(parser->rest, MAX_LINE_BYTES));
	char letter;
	return sscanf(ahead, " %*[^\r\n] %*[A-Za-z,]:%c", &letter) == 1 && isupper((unsigned char)letter);
}

static struct error *read_rules(struct parser *parser)
{
	for (char *line; (line = next_line(parser));) {
		if (parser->rules->suppressions.count == MAX_RULES)
			return error_new("there may be at most %d rules", MAX_RULES);
		if (strcmp(line, "{") == 0 && (!parser->is_log || is_rule_next(parser)))
			TRY(read_valgrind_rule(parser));
		else if (skip(&line, "leak:"))
			TRY(read_sanitizer_rule(parser, trim(line)));
		else if (!parser->is_log)
			return error_new("expected 'leak:PATTERN', or the '{' of a rule for Valgrind");
	}
	return NULL;
}

static struct error *read_file(const char *path, struct profile *rules)
{
	SCOPED(memory) char *bytes = NULL;
	size_t size = 0;
	TRY(file_read(path, MAX_FILE_BYTES, &bytes, &size));
	SCOPED(memory) char *text = ini_decode(bytes, size);
	if (!text)
		return error_new("%s is not a text file", path);
	struct parser parser = { rules, text, basename(path) };
	skip(&parser.rest, "\xef\xbb\xbf");
	parser.is_log = has_messages(parser.rest);
	struct error *err = read_rules(&parser);
	if (parser.met_long_line) {
		error_free(err);
		err = error_new("a line may have at most %d bytes, and a 'fun:' line %d", MAX_LINE_BYTES,
				MAX_SYMBOL_LINE_BYTES);
	}
	return error_wrap(err, "%s:%u", path, parser.line_number);
}

void suppressions_copy(const struct profile *from, struct profile *to)
{
	to->leak_check.without_defaults |= from->leak_check.without_defaults;
	ARRAY_EACH(rule, &from->suppressions)
		add_rule(to, profile_text(from, rule->name), profile_text(from, rule->frames), rule->classes);
}

struct error *suppression_files_read(const struct suppression_options *options, struct profile **out)
{
	SCOPED(profile) struct profile *rules = profile_new();
	rules->leak_check.without_defaults = options->without_defaults;
	ARRAY_EACH(path, &options->files)
		TRY(read_file(*path, rules));
	*out = TAKE(rules);
	return NULL;
}

struct error *suppression_files_load(const struct suppression_options *options, struct profile *profile)
{
	SCOPED(profile) struct profile *rules = NULL;
	if (!options->rules)
		TRY(suppression_files_read(options, &rules));
	suppressions_copy(rules ? rules : options->rules, profile);
	return NULL;
}
