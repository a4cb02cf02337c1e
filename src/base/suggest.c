/// Finds the known word that is nearest to a mistyped one.
#include "base/suggest.h"

#include "base/macros.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum {
	MAX_WORD_LENGTH = 64,
	MIN_PREFIX_LENGTH = 3
};

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/// Insertions, deletions, changes and swaps of neighbours count one each.
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned cost[MAX_WORD_LENGTH + 1][MAX_WORD_LENGTH + 1] = { 0 };
	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = (unsigned)(i + j);
				continue;
			}
			unsigned least = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
			least = LESSER(least, LESSER(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				least = LESSER(least, cost[i - 2][j - 2] + 1);
			cost[i][j] = least;
		}
	}
	return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
	size_t typed_length = strlen(suggestion->typed), word_length = strlen(word);
	if (typed_length > MAX_WORD_LENGTH || word_length > MAX_WORD_LENGTH)
		return;
	unsigned allowed = (unsigned)LESSER(typed_length / 3, 3);
	unsigned distance = edit_distance(suggestion->typed, typed_length, word, word_length);
	if (typed_length >= MIN_PREFIX_LENGTH && strncasecmp(word, suggestion->typed, typed_length) == 0)
		distance = LESSER(distance, allowed);
	if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = word;
		suggestion->distance = distance;
	}
}
