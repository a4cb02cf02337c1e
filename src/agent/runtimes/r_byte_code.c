/// Looks up expressions and source references among the constants of R's byte code.
#include "agent/runtimes/r_byte_code.h"

#include <string.h>

enum {
	MAX_TABLES = 4 ///< They are the last of the constants.
};

static const void *constant(const void *code, size_t index)
{
	const void *constants = r_part(code, R_CODE_CONSTANTS);
	bool exists = r_type_of(constants) == R_LIST && index < r_length(constants);
	return exists ? r_part(constants, R_VECTOR_DATA + index * sizeof(void *)) : NULL;
}

const void *r_body_expression(const void *closure)
{
	const void *body = r_part(closure, R_CLOSURE_BODY);
	return r_is(body, R_BYTE_CODE) ? constant(body, 0) : body;
}

const void *r_code_table(const void *code, const char *name)
{
	if (!r_is(code, R_BYTE_CODE) || !r_is(r_part(code, R_CODE_CONSTANTS), R_LIST))
		return NULL;
	size_t count = r_length(r_part(code, R_CODE_CONSTANTS));
	for (size_t back = 1; back <= MAX_TABLES && back <= count; back++) {
		const void *table = constant(code, count - back);
		if (r_is(table, R_INTEGERS) && strcmp(r_class_name(table), name) == 0)
			return table;
	}
	return NULL;
}

const void *r_code_lookup(const void *code, const void *table, size_t offset)
{
	if (!table || offset >= r_length(table))
		return NULL;
	// A missing value is negative, and so too large as an index.
	return constant(code, FIELD_AT(uint32_t, table, R_VECTOR_DATA + offset * sizeof(uint32_t)));
}
