/// Matches leak suppressions against stacks, to find which rule, if any, hides each leak.
#pragma once

#include "query/stacks.h"

struct rule {
	const char *name, *frames; ///< As in `struct suppression`.
	uint8_t classes;
	bool has_matched; ///< Anything in the profile, even if an earlier rule hides that.
};

/// Read-only once made. Rules are numbered from 1, and 0 is none.
struct suppressions {
	ARRAY(struct rule) rules; ///< The profile's, then the built-in ones.
	uint32_t *rule_of_reach;
	uint32_t *rule_of_site; ///< For resources other than the heap, of which all that is unfreed is lost.
};

/// NULL if the profile has nothing to do with leaks. `stacks` must outlive the result.
struct suppressions *suppressions_new(const struct stacks *stacks);
void suppressions_free(struct suppressions *suppressions);
