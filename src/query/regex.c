/// Compiles the user's regular expressions, within a limit on their cost.
#include "query/regex.h"

#include "base/array.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
	MAX_PATTERN_BYTES = 4096
};

/// Gives the last byte of the bracket expression that opens at `at`.
static const char *bracket_end(const char *at)
{
	at += at[1] == '^';
	at += at[1] == ']';
	while (at[1] && *++at != ']') {
		bool opens_class = *at == '[' && at[1] && strchr(":.=", at[1]);
		const char *close = opens_class ? strstr(at + 2, ((char[]){ at[1], ']', '\0' })) : NULL;
		at = close ? close + 1 : at;
	}
	return at;
}

/// How many copies "{N}", "{N,}" or "{N,M}" makes. Leaves `*at` on its last byte.
static size_t take_interval(const char **at)
{
	char *end;
	size_t count = strtoul(*at + 1, &end, 10);
	count = LESSER(count, MAX_PATTERN_BYTES + 1);
	if (*end == ',') {
		size_t most = strtoul(end + 1, &end, 10);
		count = most ? LESSER(most, MAX_PATTERN_BYTES + 1) : count + 1;
	}
	*at = *end == '}' ? end : end - 1;
	return GREATER(count, 1);
}

/// regcomp() copies whatever is repeated, so a few bytes can ask for gigabytes. Back references, which are
/// glibc's addition, can make regexec() recurse without end.
static struct error *check_cost(const char *pattern)
{
	SCOPED(array) ARRAY(size_t) group_starts = { 0 };
	size_t total_bytes = 0, last_bytes = 0;
	for (const char *at = pattern; *at && total_bytes <= MAX_PATTERN_BYTES; at++) {
		if (*at == '+' || *at == '{') {
			size_t copies = *at == '+' ? 2 : take_interval(&at);
			total_bytes += last_bytes * (copies - 1);
			last_bytes *= copies;
			continue;
		}
		total_bytes++;
		if (*at == '*' || *at == '?')
			last_bytes++;
		else if (*at == ')' && group_starts.count)
			last_bytes = total_bytes - group_starts.items[--group_starts.count];
		else
			last_bytes = 1;

		if (*at == '(')
			array_add(&group_starts, total_bytes - 1);
		else if (*at == '[')
			at = bracket_end(at);
		else if (*at == '\\' && at[1] && strchr("123456789", *++at))
			return error_new("a pattern cannot have back references, such as \\%c", *at);
	}
	if (GREATER(total_bytes, strlen(pattern)) > MAX_PATTERN_BYTES)
		return error_new("a pattern may have at most %d bytes, also with its repetitions written out",
				 MAX_PATTERN_BYTES);
	return NULL;
}

struct error *pattern_compile(const char *pattern, int flags, regex_t *out)
{
	TRY(check_cost(pattern));
	int failure = regcomp(out, pattern, REG_EXTENDED | REG_NOSUB | flags);
	if (!failure)
		return NULL;
	char reason[128];
	regerror(failure, out, reason, sizeof reason);
	return error_new("'%s' is not a regular expression: %s", pattern, reason);
}
