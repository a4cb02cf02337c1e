/// Matches names against patterns with `*` and `?`.
#include "base/wildcard.h"

#include <string.h>

bool wildcard_matches(const char *pattern, const char *text)
{
	const char *star = NULL, *resume = NULL;
	while (*text) {
		if (*pattern == '*') {
			star = ++pattern;
			if (!*star)
				return true;
			resume = text;
		} else if (*pattern == *text || *pattern == '?') {
			pattern++;
			text++;
		} else if (star) {
			resume = *star == '?' ? resume + 1 : strchr(resume + 1, *star);
			if (!resume)
				return false;
			pattern = star;
			text = resume;
		} else {
			return false;
		}
	}
	return !pattern[strspn(pattern, "*")];
}
