/// "Did you mean": the known word that is nearest to a mistyped one.
#pragma once

/// Start with only `typed` set, offer each known word, then read `best`.
struct suggestion {
	const char *typed;
	const char *best; ///< NULL while no word is near enough. The first of equals wins.
	unsigned distance;
};

/// `word` is borrowed. Case is ignored; a word that starts with `typed` counts as near.
void suggestion_offer(struct suggestion *suggestion, const char *word);
