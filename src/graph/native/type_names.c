/// Rewrites the names of types as text.
#include "graph/native/type_names.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#include <ctype.h>

static bool is_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_';
}

static void erase(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

/// The comma or bracket that ends the template argument at `at`, or the end of the text.
static const char *argument_end(const char *at)
{
	for (int depth = 0; *at; at++) {
		bool closes = strchr(">)]}", *at) && !(*at == '>' && at[-1] == '-');
		if (!depth && (closes || *at == ','))
			break;
		depth += strchr("<([{", *at) ? 1 : -closes;
	}
	return at;
}

/// `shorter` is no longer than `text`. Only whole words are replaced.
static void replace(char *name, const char *text, const char *shorter)
{
	const size_t length = strlen(text), new_length = strlen(shorter);
	for (char *at = name; (at = strstr(at, text));) {
		if ((is_word(*text) && at > name && is_word(at[-1])) ||
		    (is_word(text[length - 1]) && is_word(at[length]))) {
			at++;
			continue;
		}
		memcpy(at, shorter, new_length); // NOLINT(bugprone-not-null-terminated-result)
		erase(at + new_length, at + length);
	}
}

static void drop_default_arguments(char *name)
{
	static const char defaults[] =
		"std::allocator|std::char_traits|std::default_delete|std::less|std::hash|std::equal_to|"
		"(__gnu_cxx::_Lock_policy)2|__gnu_cxx::_S_atomic|alloc::alloc::Global|"
		"std::hash::random::RandomState|std::collections::hash::map::RandomState";
	for (char *at = name; (at = strstr(at, ", "));) {
		const char *end = argument_end(at + 2);
		SCOPED(memory) char *argument = string_copy_n(at + 2, (size_t)(end - at - 2));
		if (type_name_is_among(argument, defaults))
			erase(at, end);
		else
			at++;
	}
}

/// `alloc::vec::Vec` becomes `Vec`.
static void drop_rust_paths(char *name)
{
	for (char *at = name; *at; at++) {
		if ((at > name && (is_word(at[-1]) || at[-1] == ':')) ||
		    !(starts_with(at, "std::") || starts_with(at, "core::") || starts_with(at, "alloc::")))
			continue;
		for (const char *end;
		     islower((unsigned char)*at) &&
		     starts_with(end = at + strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_"), "::");)
			erase(at, end + 2);
		if (!*at)
			break;
	}
}

char *type_name_simplify(const char *name, bool is_rust)
{
	static const char *const spellings[][2] = {
		{ "std::__cxx11::", "std::" },
		{ "std::__1::", "std::" },
		{ "(anonymous namespace)::", "" },
		{ " >", ">" },
		{ " *", "*" },
		{ " &", "&" },
		{ "long long unsigned int", "unsigned long long" },
		{ "long unsigned int", "unsigned long" },
		{ "short unsigned int", "unsigned short" },
		{ "long int", "long" },
		{ "short int", "short" },
	};
	char *text = string_copy(name);
	for (size_t i = 0; !is_rust && i < LENGTH(spellings); i++)
		replace(text, spellings[i][0], spellings[i][1]);
	drop_default_arguments(text);
	if (is_rust)
		drop_rust_paths(text);
	else
		replace(text, "std::basic_string<char>", "std::string");
	return text;
}

uint64_t type_name_key(const char *name)
{
	SCOPED(memory) char *text = type_name_simplify(name, false);
	// Spellings differ in where `const` stands, and in the suffixes of numbers.
	uint64_t key = 0, const_count = 0;
	for (const char *at = text; *at;) {
		size_t length = 1;
		while (is_word(*at) && is_word(at[length]))
			length++;
		if (length == strlen("const") && starts_with(at, "const"))
			const_count++;
		else if (*at != ' ')
			for (size_t i = 0;
			     i < length && (!isdigit((unsigned char)*at) || isdigit((unsigned char)at[i]));
			     i++)
				key = hash_mix(key + (uint8_t)at[i]);
		at += length;
	}
	return key + const_count;
}

char *type_name_first_argument(const char *name)
{
	const char *open = strchr(name, '<');
	return open ? string_copy_n(open + 1, (size_t)(argument_end(open + 1) - open - 1)) : NULL;
}

bool type_name_is_among(const char *name, const char *choices)
{
	const size_t length = strcspn(name, "<");
	for (const char *at = choices, *end;; at = end + 1) {
		end = strchrnul(at, '|');
		if ((size_t)(end - at) == length && memcmp(at, name, length) == 0)
			return true;
		if (!*end)
			return false;
	}
}
