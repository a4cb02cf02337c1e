/// Demangles linker symbols.
#include "symbols/demangle.h"

#include "base/array.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 // Or libiberty declares its own.
#include <demangle.h>

enum {
	/// The demangler takes stack in proportion to the symbol's length.
	MAX_SYMBOL_BYTES = 8 << 10,
	/// Back references let a short symbol stand for a name of any length.
	MAX_NAME_BYTES = 16 << 10,
};

typedef int demangler(const char *symbol, int options, demangle_callbackref add, void *context);

struct output {
	struct buffer text;
	jmp_buf full;
};

static void erase(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

static void cut_suffixes(char *symbol)
{
	static const char *const clones[] = { "isra",     "constprop",  "part",   "cold",
					      "lto_priv", "localalias", "clone",  "_omp_fn",
					      "llvm",     "__uniq",     "__part", "specialized" };
	if (!*symbol)
		return;
	*strchrnul(symbol + 1, '@') = '\0';
	char *first_dot = strchr(symbol + 1, '.');
	for (char *dot = first_dot; dot; dot = strchr(dot + 1, '.')) {
		size_t length = strcspn(dot + 1, ".");
		// A number alone marks a nested function. Rust writes `::` as two dots.
		bool is_suffix = dot == first_dot && length && strspn(dot + 1, "0123456789") == length;
		for (size_t i = 0; i < LENGTH(clones) && dot[-1] != '.'; i++)
			is_suffix |= strlen(clones[i]) == length && starts_with(dot + 1, clones[i]);
		if (is_suffix) {
			*dot = '\0';
			return;
		}
	}
}

static void output_add(const char *text, size_t length, void *context)
{
	struct output *output = context;
	if (output->text.count + length > MAX_NAME_BYTES) {
		buffer_add(&output->text, "...", 3);
		longjmp(output->full, 1);
	}
	buffer_add(&output->text, text, length);
}

static bool output_fill(struct output *output, demangler *demangle, const char *symbol, int options)
{
	if (setjmp(output->full))
		return true;
	return demangle(symbol, options, output_add, output);
}

/// NULL if the symbol is not of this demangler's kind.
static char *run_demangler(demangler *demangle, const char *symbol, int options)
{
	struct output output = { 0 };
	array_reserve(&output.text, 256);
	if (!output_fill(&output, demangle, symbol, options) || !output.text.count) {
		array_free(&output.text);
		return NULL;
	}
	buffer_add(&output.text, "", 1);
	return (char *)output.text.items;
}

/// The bracket that closes the one at `open`, or NULL.
static char *find_closing(char *open, char closer)
{
	size_t depth = 0;
	for (char *at = open; *at; at++) {
		depth += *at == *open;
		bool is_arrow = *at == '>' && at[-1] == '-';
		if (*at == closer && !is_arrow && --depth == 0)
			return at;
	}
	return NULL;
}

/// If `open` starts the parameters of a function or lambda in `name`, returns what follows them.
static char *skip_parameters(const char *name, char *open)
{
	static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };
	static const char keyword[] = "operator";
	if (open == name || strchr(" :<(", open[-1]))
		return NULL;
	if (open - name >= (ptrdiff_t)strlen(keyword)) {
		const char *word = open - strlen(keyword);
		if (starts_with(word, keyword) && (word == name || word[-1] == ':'))
			return NULL;
	}
	char *end = find_closing(open, ')');
	if (!end)
		return NULL;
	end++;
	for (size_t i = 0; i < LENGTH(qualifiers); i++)
		if (starts_with(end, qualifiers[i]))
			end += strlen(qualifiers[i]);
	return !*end || *end == '#' || starts_with(end, "::") ? end : NULL;
}

/// The demangler leaves ABI tags, and the parameters of enclosing functions, lambdas and thunks.
static void simplify_cxx(char *name)
{
	for (char *tag = name; (tag = strstr(tag, "[abi:")) && strchr(tag, ']');)
		erase(tag, strchr(tag, ']') + 1);
	for (char *open = name; (open = strchr(open, '('));) {
		const char *end = skip_parameters(name, open);
		if (end)
			erase(open, end);
		else
			open++;
	}
}

/// Makes the v0 scheme read like the legacy one: `<a::B>::f::<u8>` becomes `a::B::f`.
static void simplify_rust(char *name)
{
	for (char *at = name; (at = strstr(at, "::<"));) {
		const char *end = find_closing(at + 2, '>');
		if (!end)
			break;
		erase(at, end + 1);
	}
	char *end = *name == '<' ? find_closing(name, '>') : NULL;
	if (end && !memmem(name, (size_t)(end - name), " as ", 4) &&
	    memchr(name, ':', (size_t)(end - name)) && (isalpha((unsigned char)name[1]) || name[1] == '_')) {
		erase(end, end + 1);
		erase(name, name + 1);
	}
}

/// gfortran calls procedure `p` of module `m` `__m_MOD_p`. Its names are in lower case.
static char *demangle_fortran(const char *symbol)
{
	const char *mark = starts_with(symbol, "__") ? strstr(symbol + 2, "_MOD_") : NULL;
	if (!mark || !islower((unsigned char)symbol[2]) || !mark[5])
		return NULL;
	return string_format("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + 5);
}

static char *demangle_bare(const char *symbol, enum language *language)
{
	if (*symbol != '_' || strlen(symbol) > MAX_SYMBOL_BYTES)
		return NULL;
	// Legacy Rust symbols are valid C++ ones too, and are told apart by their hash.
	bool is_v0 = symbol[1] == 'R';
	char *name = is_v0 || strstr(symbol, "17h") ? run_demangler(rust_demangle_callback, symbol, 0) : NULL;
	if (name) {
		if (is_v0)
			simplify_rust(name);
		for (char *arrow = name; (arrow = strstr(arrow, " .> "));)
			arrow[1] = '-'; // The legacy scheme has no way to write a dash.
		*language = LANGUAGE_RUST;
	} else if (symbol[1] == 'Z' &&
		   (name = run_demangler(cplus_demangle_v3_callback, symbol, DMGL_NO_RECURSE_LIMIT))) {
		simplify_cxx(name);
		*language = LANGUAGE_CXX;
	} else if ((name = demangle_fortran(symbol))) {
		*language = LANGUAGE_FORTRAN;
	}
	return name;
}

char *demangle_symbol(const char *symbol, enum language *language)
{
	SCOPED(memory) char *bare = string_copy(symbol);
	cut_suffixes(bare);
	*language = LANGUAGE_UNKNOWN;
	char *name = demangle_bare(bare, language);
	return name ? name : TAKE(bare);
}
