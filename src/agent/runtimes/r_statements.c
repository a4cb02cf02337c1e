/// Walks parsed R code, and searches it for the expression that is running.
#include "agent/runtimes/r_statements.h"

#include "agent/runtimes/r_byte_code.h"

#include <string.h>

enum {
	MAX_NESTING = 200,
	/// How far past an instruction to look for an expression that tells its statement.
	MAX_LOOKAHEAD = 64,
};

struct walk {
	r_call_visitor *visit;
	void *context;
	uint32_t last;
};

static bool is_cell(const void *object)
{
	return r_type_of(object) == R_CALL || r_type_of(object) == R_PAIR;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it.
static void walk_code(struct walk *walk, const void *code, uint32_t statement, unsigned nesting)
{
	if (!is_cell(code) || nesting == MAX_NESTING)
		return;
	if (walk->visit && r_type_of(code) == R_CALL)
		walk->visit(code, statement, walk->last, walk->context);
	bool is_block = r_calls(code, "{");
	for (const void *cell = code; is_cell(cell); cell = r_part(cell, R_CDR))
		walk_code(walk, r_part(cell, R_CAR), is_block && cell != code ? ++walk->last : statement,
			  nesting + 1);
}

uint32_t r_statements_walk(const void *body, r_call_visitor *visit, void *context)
{
	struct walk walk = { visit, context, 0 };
	walk_code(&walk, body, 0, 0);
	return walk.last;
}

/// Whether two pieces of parsed code read the same. The constants in it are single numbers and strings.
// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it.
static bool are_equal(const void *a, const void *b, unsigned nesting)
{
	for (; a != b && is_cell(a) && is_cell(b); a = r_part(a, R_CDR), b = r_part(b, R_CDR))
		if (nesting == MAX_NESTING || r_part(a, R_TAG) != r_part(b, R_TAG) ||
		    !are_equal(r_part(a, R_CAR), r_part(b, R_CAR), nesting + 1))
			return false;
	unsigned type = r_type_of(a);
	if (a == b || type != r_type_of(b))
		return a == b;
	size_t bytes = type == R_LOGICALS || type == R_INTEGERS                      ? 4
		       : type == R_REALS || type == R_COMPLEXES || type == R_STRINGS ? 8
										     : 0;
	return bytes && r_length(a) == 1 && r_length(b) == 1 &&
	       memcmp((const char *)a + R_VECTOR_DATA, (const char *)b + R_VECTOR_DATA, bytes) == 0;
}

enum likeness {
	SAME_OBJECT,
	SAME_TEXT
};

struct search {
	const void *wanted;
	enum likeness likeness;
	uint32_t statement;
	bool is_found;
};

static void compare_call(const void *call, uint32_t statement, uint32_t last, void *context)
{
	(void)last;
	struct search *search = context;
	bool matches =
		search->likeness == SAME_TEXT ? are_equal(call, search->wanted, 0) : call == search->wanted;
	if (!matches)
		return;
	search->statement =
		search->is_found && search->statement != statement ? R_STATEMENT_UNKNOWN : statement;
	search->is_found = true;
}

static struct search search_for(const void *body, const void *wanted, enum likeness likeness)
{
	struct search search = { wanted, likeness, R_STATEMENT_UNKNOWN, false };
	r_statements_walk(body, compare_call, &search);
	return search;
}

/// The compiler keeps one of all expressions that read the same, and makes up some for assignments. The
/// instructions that follow then tell, since they belong to an expression around this one.
static uint32_t compiled_statement(const void *body, struct r_position position)
{
	const void *table = r_code_table(position.code, "expressionsIndex");
	const void *own = r_code_lookup(position.code, table, position.offset), *previous = NULL;
	bool is_in_body = own && search_for(body, own, SAME_TEXT).is_found;
	for (size_t ahead = 0; own && ahead < MAX_LOOKAHEAD; ahead++) {
		const void *call = r_code_lookup(position.code, table, position.offset + ahead);
		if (!call || call == previous || r_type_of(call) != R_CALL)
			continue;
		previous = call;
		if (r_calls(call, "{"))
			break;
		if (is_in_body && !search_for(call, own, SAME_TEXT).is_found)
			continue;
		uint32_t statement = search_for(body, call, SAME_TEXT).statement;
		if (statement != R_STATEMENT_UNKNOWN)
			return r_statements_walk(call, NULL, NULL) && ahead ? R_STATEMENT_UNKNOWN : statement;
	}
	return R_STATEMENT_UNKNOWN;
}

uint32_t r_statement_at(const void *body, struct r_position position)
{
	if (position.code)
		return compiled_statement(body, position);
	// R makes up the call of a method, or of a replacement function.
	struct search search = search_for(body, position.call, SAME_OBJECT);
	return search.is_found ? search.statement
			       : search_for(body, position.primitive, SAME_OBJECT).statement;
}
