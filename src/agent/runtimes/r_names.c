/// Reads the name of an R function from its call, and its file and line where R has kept them.
#include "agent/runtimes/r.h"

#include "agent/runtimes/r_byte_code.h"
#include "agent/runtimes/r_script.h"

#include <string.h>

enum {
	MAX_LIST_STEPS = 64,
	MAX_ENVIRONMENT_STEPS = 16
};

static const void *const *base_namespace, *const *global_environment;

bool r_names_start(struct link_map *object)
{
	base_namespace = runtime_symbol(object, "R_BaseNamespace");
	global_environment = runtime_symbol(object, "R_GlobalEnv");
	return base_namespace && global_environment;
}

bool r_is(const void *object, enum r_type type)
{
	uintptr_t first = (uintptr_t)object, last = first + R_NODE_BYTES - sizeof(void *);
	return first % sizeof(void *) == 0 && nolibc_readable(first) &&
	       ((first ^ last) < WINDOW_PAGE_BYTES || nolibc_readable(last)) &&
	       (FIELD_AT(uint32_t, object, 0) & (R_TYPE_MASK | R_IS_ALTERNATIVE)) == type;
}

static const char *characters_of(const void *object)
{
	return r_is(object, R_CHARACTERS) ? (const char *)object + R_VECTOR_DATA : "";
}

static const char *symbol_text(const void *symbol)
{
	return r_is(symbol, R_SYMBOL) ? characters_of(r_part(symbol, R_SYMBOL_NAME)) : "";
}

static const char *first_string(const void *strings)
{
	bool has_one = r_is(strings, R_STRINGS) && FIELD_AT(size_t, strings, R_VECTOR_LENGTH);
	return has_one ? characters_of(r_part(strings, R_VECTOR_DATA)) : "";
}

/// The value with that tag in a list of attributes or variables, or NULL.
static const void *list_find(const void *list, const char *tag)
{
	for (int steps = 0; steps < MAX_LIST_STEPS && r_is(list, R_PAIR); steps++, list = r_part(list, R_CDR))
		if (strcmp(symbol_text(r_part(list, R_TAG)), tag) == 0)
			return r_part(list, R_CAR);
	return NULL;
}

/// The hash by which R files a name in an environment.
static uint32_t name_hash(const char *name)
{
	uint32_t hash = 0;
	for (; *name; name++) {
		hash = (hash << 4) + (uint8_t)*name;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	return hash;
}

static const void *variable(const void *environment, const char *name)
{
	const void *table = r_part(environment, R_ENVIRONMENT_TABLE);
	size_t count = r_is(table, R_LIST) ? FIELD_AT(size_t, table, R_VECTOR_LENGTH) : 0;
	return list_find(count ? r_part(table, R_VECTOR_DATA + name_hash(name) % count * sizeof(void *))
			       : r_part(environment, R_ENVIRONMENT_FRAME),
			 name);
}

static const void *attribute(const void *object, const char *name)
{
	return list_find(r_part(object, R_ATTRIBUTES), name);
}

const char *r_class_name(const void *object)
{
	return first_string(attribute(object, "class"));
}

/// `package::name` and `object$name` are calls themselves, and go by their last part.
static const char *callee_name(const void *callee)
{
	if (!r_is(callee, R_CALL))
		return symbol_text(callee);
	const char *sign = symbol_text(r_part(callee, R_CAR));
	const void *rest = r_part(callee, R_CDR);
	if (!*sign || sign[strspn(sign, ":$@")] || !r_is(rest, R_PAIR) || !r_is(r_part(rest, R_CDR), R_PAIR))
		return "";
	return symbol_text(r_part(r_part(rest, R_CDR), R_CAR));
}

/// The package whose code made the closure, or NULL. A namespace's parent is named `imports:PACKAGE`.
static const char *package_of(const void *closure)
{
	static const char prefix[] = "imports:";
	const void *scope = r_part(closure, R_CLOSURE_ENVIRONMENT);
	for (int steps = 0;
	     steps < MAX_ENVIRONMENT_STEPS && scope != *global_environment && r_is(scope, R_ENVIRONMENT);
	     steps++, scope = r_part(scope, R_ENVIRONMENT_PARENT)) {
		if (scope == *base_namespace)
			return "base";
		const char *name = first_string(attribute(scope, "name"));
		if (strncmp(name, prefix, strlen(prefix)) == 0)
			return name + strlen(prefix);
	}
	return NULL;
}

/// False unless `source` is a `srcref` that names a file.
static bool add_source(struct script_name *name, const void *source)
{
	const void *file = r_is(source, R_INTEGERS) ? attribute(source, "srcfile") : NULL;
	if (!r_is(file, R_ENVIRONMENT))
		return false;
	const char *path = first_string(variable(file, "filename"));
	int32_t line = FIELD_AT(int32_t, source, R_VECTOR_DATA);
	if (!*path || line <= 0)
		return false;
	name->line = (uint32_t)line;
	script_name_add(name, path, SIZE_MAX);
	return true;
}

/// Whether both are `srcref`s, and one lies within the other. Their first and third numbers are lines.
static bool is_within(const void *inner, const void *outer)
{
	const size_t first = R_VECTOR_DATA, last = R_VECTOR_DATA + 2 * sizeof(int32_t);
	return r_is(inner, R_INTEGERS) && r_is(outer, R_INTEGERS) && r_length(inner) > 2 &&
	       r_length(outer) > 2 && attribute(inner, "srcfile") == attribute(outer, "srcfile") &&
	       FIELD_AT(int32_t, inner, first) >= FIELD_AT(int32_t, outer, first) &&
	       FIELD_AT(int32_t, inner, last) <= FIELD_AT(int32_t, outer, last);
}

static bool add_script_line(struct script_name *name, const void *closure, struct r_position position)
{
	if (!r_script_line(closure, position, &name->line))
		return false;
	script_name_add(name, r_script_file(), SIZE_MAX);
	return true;
}

bool r_name_top_level(const void *position, struct script_name *name)
{
	script_name_add(name, "<top level>", SIZE_MAX);
	script_name_start_file(name);
	return add_script_line(name, NULL, *(const struct r_position *)position);
}

bool r_name_frame(const void *frame, struct script_name *name)
{
	const struct r_frame *call = frame;
	const char *function = callee_name(call->callee);
	script_name_add(name, *function ? function : "<Anonymous>", SIZE_MAX);
	script_name_start_file(name);
	const void *code = call->position.code;
	const void *compiled =
		code ? r_code_lookup(code, r_code_table(code, "srcrefsIndex"), call->position.offset) : NULL;
	// The builtin of `eval` has a context besides its closure's, which tells a sourced file's line.
	if (!r_is(call->function, R_CLOSURE))
		return add_source(name, compiled ? compiled : call->source);
	// The byte code may be that of an argument, which was written in another function.
	const void *whole = attribute(call->function, "srcref");
	if (add_source(name, is_within(compiled, whole) ? compiled : call->source) ||
	    add_source(name, whole) || add_script_line(name, call->function, call->position))
		return true;

	const char *package = package_of(call->function);
	if (package) {
		script_name_add(name, "package:", SIZE_MAX);
		script_name_add(name, package, SIZE_MAX);
	}
	return true;
}
