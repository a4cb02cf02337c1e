/// Recognises allocation functions by their names, and tells the shape of their arguments.
#include "patch/known_functions.h"

#include "base/memory.h"
#include "base/text.h"
#include "wire/allocator_functions.h"

#include <string.h>

struct row {
	const char *name;
	struct call_shape shape;
};

// clang-format off
#define ROW(prefix, name, ...) { #name, __VA_ARGS__ },

/// These are the types of --wrap too.
static const struct row standard[] = { STANDARD_FUNCTIONS(ROW, ) { 0 } };

/// And so are these.
static const struct row mappings[] = {
	{ "mmap", { CALL_MAPS, 0, 1, NO_ARGUMENT } }, { "munmap", { CALL_UNMAPS, 0, 1, NO_ARGUMENT } },
	{ "mremap", { CALL_REMAPS, 0, 2, NO_ARGUMENT } }, { 0 },
};

static const struct row jemalloc[] = { JEMALLOC_FUNCTIONS(ROW, ) { 0 } };
static const struct row redis[] = { REDIS_FUNCTIONS(ROW, ) { 0 } };
static const struct row mimalloc[] = { MIMALLOC_FUNCTIONS(ROW, ) { 0 } };
static const struct row tcmalloc[] = { TCMALLOC_FUNCTIONS(ROW, ) { 0 } };

#define NEW_FORMS(kind, entry) \
	{ kind "m", ALLOCATES(0, entry) }, { kind "mRKSt9nothrow_t", ALLOCATES(0, entry) }, \
	{ kind "mSt11align_val_t", ALLOCATES(0, entry) }, { kind "mSt11align_val_tRKSt9nothrow_t", ALLOCATES(0, entry) }
#define DELETE_FORMS(kind) \
	{ kind "Pv", FREES }, { kind "Pvm", FREES }, { kind "PvRKSt9nothrow_t", FREES }, \
	{ kind "PvSt11align_val_t", FREES }, { kind "PvmSt11align_val_t", FREES }, \
	{ kind "PvSt11align_val_tRKSt9nothrow_t", FREES }
static const struct row new_operators[] = { NEW_FORMS("w", NEW), NEW_FORMS("a", NEW_ARRAY), { 0 } };
static const struct row delete_operators[] = { DELETE_FORMS("l"), DELETE_FORMS("a"), { 0 } };

#define PREPARES { CALL_PREPARES, 0, 0, NO_ARGUMENT, 0 }
static const struct row constructors[] = { { "jemalloc_constructor", PREPARES }, { 0 } };

static const struct row rust[] = {
	{ "alloc", ALLOCATES(0, MALLOC) }, { "alloc_zeroed", ALLOCATES(0, CALLOC) },
	{ "realloc", RESIZES(0, 3, REALLOC) }, { "dealloc", FREES }, { 0 },
};

static const struct {
	const char *prefix;
	enum function_family family;
	const struct row *tables[2];
} prefixes[] = {
	{ "", FAMILY_LIBC, { standard, jemalloc } },
	{ "", FAMILY_LIBC, { constructors } },
	{ "je_", FAMILY_JEMALLOC, { standard, jemalloc } },
	{ "_rjem_", FAMILY_TIKV_JEMALLOC, { standard, jemalloc } },
	{ "mi_", FAMILY_MIMALLOC, { standard, mimalloc } },
	{ "tc_", FAMILY_TCMALLOC, { standard, tcmalloc } },
	{ "_Zn", FAMILY_OPERATORS, { new_operators } },
	{ "_Zd", FAMILY_OPERATORS, { delete_operators } },
	{ "__rust_", FAMILY_RUST, { rust } },
};
// clang-format on

static const struct row *row_named(const struct row *rows, const char *name)
{
	for (; rows && rows->name; rows++)
		if (*rows->name == *name && strcmp(rows->name, name) == 0)
			return rows;
	return NULL;
}

const char *known_function_plain_name(const char *symbol)
{
	static const char crate[] = "_7___rustc";
	const char *name = strncmp(symbol, "_RNvC", 5) == 0 ? strstr(symbol, crate) : NULL;
	if (!name)
		return symbol;
	name += strlen(crate);
	name += strspn(name, "0123456789");
	return name + (*name == '_');
}

static bool find_by_prefix(const char *symbol, enum function_family *family, struct call_shape *shape)
{
	for (size_t i = 0; i < LENGTH(prefixes); i++) {
		const char *name = symbol, *prefix = prefixes[i].prefix;
		while (*prefix && *prefix == *name)
			prefix++, name++;
		if (*prefix)
			continue;
		const struct row *row = row_named(prefixes[i].tables[0], name);
		if (row || (row = row_named(prefixes[i].tables[1], name))) {
			*family = prefixes[i].family;
			*shape = row->shape;
			return true;
		}
	}
	return false;
}

bool known_function_find(const char *symbol, enum function_family *family, struct call_shape *shape)
{
	if (find_by_prefix(symbol, family, shape))
		return true;
	// A library may put its own name in front, as in arrow_mi_free. mimalloc's private names start with
	// _mi_.
	const char *inner = *symbol && *symbol != '_' ? strstr(symbol, "_mi_") : NULL;
	return inner && find_by_prefix(inner + 1, family, shape);
}

size_t known_function_jemalloc_prefix(const char *symbol)
{
	static const char suffix[] = "mallocx";
	size_t length = strlen(symbol), prefix_bytes = length - strlen(suffix);
	return length > strlen(suffix) && strcmp(symbol + prefix_bytes, suffix) == 0 ? prefix_bytes : 0;
}

bool known_function_of_jemalloc(const char *name, struct call_shape *shape)
{
	const struct row *row = row_named(standard, name);
	if (row || (row = row_named(jemalloc, name)))
		*shape = row->shape;
	return row;
}

bool known_function_of_redis(const char *symbol, struct call_shape *shape)
{
	const char *suffix = strchrnul(symbol, '.');
	SCOPED(memory) char *name = string_copy_n(symbol, (size_t)(suffix - symbol));
	const struct row *row = row_named(redis, name);
	// GCC renames private functions, and splits off what follows a test for NULL. Its other clones have
	// other arguments.
	if (!row || (*suffix && !starts_with(suffix, ".lto_priv.") &&
		     !(row->shape.action == CALL_FREES && strcmp(suffix, ".part.0") == 0)))
		return false;
	*shape = row->shape;
	return true;
}

static struct error *add_wrap(struct wraps *wraps, const char *prefix, const char *name,
			      const struct row *type)
{
	SCOPED(memory) char *symbol = string_format("%s%s", prefix, name);
	ARRAY_EACH(known, wraps)
		if (strcmp(known->symbol, symbol) == 0)
			return memcmp(&known->shape, &type->shape, sizeof type->shape) == 0
				       ? NULL
				       : error_new("--wrap: '%s' is given with two types", symbol);
	if (wraps->count == PATCH_MAX_COUNT)
		return error_new("--wrap: at most %d functions can be wrapped", PATCH_MAX_COUNT);
	array_add(wraps, { TAKE(symbol), type->shape, strlen(prefix) });
	return NULL;
}

static struct error *parse_function(char *text, struct wraps *wraps)
{
	char *symbol = strchr(text, ':');
	if (!symbol || !symbol[1])
		return error_new("--wrap: '%s' is not TYPE:SYMBOL, such as malloc:pool_get", text);
	*symbol++ = '\0';
	const struct row *type = row_named(standard, text);
	if (!type && !(type = row_named(mappings, text)))
		return error_new(
			"--wrap: '%s' is not a type; use malloc, free, calloc, realloc, reallocarray, "
			"posix_memalign, aligned_alloc, memalign, valloc, pvalloc, mmap, munmap or mremap",
			text);
	return add_wrap(wraps, "", symbol, type);
}

static struct error *parse_prefix(char *text, struct wraps *wraps)
{
	for (const struct row *type = standard; type->name; type++)
		TRY(add_wrap(wraps, text, type->name, type));
	return NULL;
}

static struct error *parse_list(const struct text_list *list, struct error *(*parse)(char *, struct wraps *),
				struct wraps *wraps)
{
	ARRAY_EACH(given, list) {
		SCOPED(memory) char *copy = string_copy(*given);
		for (char *rest = copy, *item; (item = strsep(&rest, ", \t"));)
			if (*item)
				TRY(parse(item, wraps));
	}
	return NULL;
}

struct error *wraps_parse(const struct wrap_options *options, struct wraps *wraps)
{
	TRY(parse_list(&options->functions, parse_function, wraps));
	return parse_list(&options->prefixes, parse_prefix, wraps);
}

void drop_wraps(struct wraps *wraps)
{
	ARRAY_EACH(wrap, wraps)
		free(wrap->symbol);
	array_free(wraps);
}
