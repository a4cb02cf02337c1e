/// Collects the warnings that qualify a query's figures, such as a damaged file or unrecorded processes, as
/// sentences.
#pragma once

#include "query/query.h"

enum severity {
	CAVEAT_WARNING, ///< Figures may be wrong.
	CAVEAT_NOT_SEEN, ///< The figures leave something out.
	CAVEAT_NOTE, ///< The totals are right.
};

struct caveat {
	enum severity severity;
	const char *kind; ///< A word for scripts.
	char *text; ///< A whole sentence, not escaped.
	uint32_t process;
	/// It cannot change the peak or who is shown to have it, so the summary only counts it.
	bool is_minor;
};

struct caveats {
	struct caveat *items;
	size_t count, capacity;
};

/// The gravest first: damage, then the recording's notes on the selected processes, then the rest.
struct caveats *caveats_new(const struct query *query);
void caveats_free(struct caveats *caveats);
DEFINE_DROP(caveats)

/// For the kind of a profile's note.
enum severity caveat_severity_of(const char *kind);
/// The words that start a caveat in text, such as "Note: ".
const char *caveat_lead(enum severity severity);

/// Which moments the figures are for, and what was rounded to what: "at loaded (2.5 s)", "from 1.02 s
/// (rounded from 1.00 s) to the end". Empty if no moment was given. The caller frees it.
char *query_describe_window(const struct query *query);
