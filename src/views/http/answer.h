/// The JSON API of the web view. The page asks a question about a topic (/ask/TOPIC) and gets an answer,
/// either from the server or from the answers embedded in a standalone HTML file. A new topic is a function,
/// a row of the table in answer.c, and a type in web/src/answers.ts.
#pragma once

#include "query/address_space.h"
#include "query/walk.h"
#include "views/http/viewed_profile.h"
#include "views/json/document.h"

struct parameter {
	const char *name, *value;
};

/// The parameters are the selectors, under the names of their options, and the topic's own. All is borrowed.
struct question {
	const char *topic;
	ARRAY(struct parameter) parameters;
};

/// NULL if it is absent or empty.
const char *question_get(const struct question *question, const char *name);
/// Adds a parameter, unless `value` is NULL.
void question_add(struct question *question, const char *name, const char *value);
/// Adds the selectors that leave sites out, which are all but the metric, the resource and the moments.
/// `of_processes` keeps to those that choose whole processes.
void question_add_filters(struct question *question, const struct selection *selection, bool of_processes);

static inline void drop_question(struct question *question)
{
	array_free(&question->parameters);
}

/// The labels that answers have referred to. Those of the baseline are numbered after the profile's own.
struct label_table {
	const struct viewed_profile *viewed;
	bool *used;
};

struct label_table label_table_open(const struct viewed_profile *viewed);
void drop_label_table(struct label_table *label_table);

/// An object, which the caller frees. If the question has no answer, its one member is `error`. It lists the
/// `labels` that it refers to; but `for_file`, that is left to the topic "labels", and lists are cut shorter.
char *answer_text(const struct question *question, struct label_table *label_table, bool for_file);

/// What a topic works with.
struct answer {
	const struct viewed_profile *viewed;
	const struct question *question;
	const struct selection *selection;
	struct query *query; ///< Its own, which it may narrow.
	struct tree_options frames; ///< From the parameters `up` and `wrappers`.
	bool for_file;
	struct json_writer *json;
	struct label_table *label_table;
};

/// Writes the number under which the label table lists a label of the profile or the baseline.
void answer_put_label(const struct answer *answer, const char *key, const struct stacks *stacks,
		      uint32_t label);
/// The label of the profile whose number is in the parameter `name`.
MUST_USE struct error *answer_get_label(const struct answer *answer, const char *name, uint32_t *out);

/// The two sides of a comparison. A zeroed one compares nothing.
struct comparison {
	struct query *old; ///< Owned.
	struct query *new; ///< The answer's own, or `own_new`.
	struct query *own_new;
};

/// From the parameters `baseline` and `against`. `out` is fit for drop_comparison() even on failure.
MUST_USE struct error *answer_get_comparison(const struct answer *answer, struct comparison *out);

static inline void drop_comparison(struct comparison *comparison)
{
	query_free(comparison->old);
	query_free(comparison->own_new);
}

/// How the flame graph that the question asks for tells frames apart.
struct tree_options answer_tree_options(const struct answer *answer);

/// The members of the topic "ranking", for a query that borrows from the answer's own.
void answer_put_ranking(const struct answer *answer, const struct query *query);
/// The member `resident` of the topic "run", if it was measured.
void answer_put_rss(const struct answer *answer);
/// The member `holders` of the topic "run", if they were asked for: the moments at which they were read.
void answer_put_holder_moments(const struct answer *answer);
/// Fills the empty `out` with the rows of the moments that are snapshots with holders.
void snapshots_with_holders(const struct profile *profile, struct row_list *out);
/// The sections of `report --json` that the topic "report" gives, from 0; NULL after the last.
const char *report_section_name(size_t index);

MUST_USE struct error *answer_run(const struct answer *answer);
MUST_USE struct error *answer_timeline(const struct answer *answer);
MUST_USE struct error *answer_totals(const struct answer *answer);
MUST_USE struct error *answer_ranking(const struct answer *answer);
MUST_USE struct error *answer_sites(const struct answer *answer);
MUST_USE struct error *answer_tree(const struct answer *answer);
MUST_USE struct error *answer_changes(const struct answer *answer);
MUST_USE struct error *answer_search(const struct answer *answer);
MUST_USE struct error *answer_members(const struct answer *answer);
MUST_USE struct error *answer_leftovers(const struct answer *answer);
MUST_USE struct error *answer_functions(const struct answer *answer);
MUST_USE struct error *answer_graph(const struct answer *answer);
MUST_USE struct error *answer_lines(const struct answer *answer);
MUST_USE struct error *answer_source(const struct answer *answer);
MUST_USE struct error *answer_ledgers(const struct answer *answer);
MUST_USE struct error *answer_heaps(const struct answer *answer);
MUST_USE struct error *answer_size_lifetime(const struct answer *answer);
MUST_USE struct error *answer_growth(const struct answer *answer);
MUST_USE struct error *answer_leaks(const struct answer *answer);
MUST_USE struct error *answer_holders(const struct answer *answer);
MUST_USE struct error *answer_holder_changes(const struct answer *answer);
MUST_USE struct error *answer_findings(const struct answer *answer);
MUST_USE struct error *answer_report(const struct answer *answer);
