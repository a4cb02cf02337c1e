/// Builds the error for an unknown name, with a list of the valid ones.
#include "query/choices.h"

#include <string.h>

enum {
	MAX_LISTED = 16,
	MAX_NAME_BYTES = 60,
};

void choices_add(struct choices *choices, const char *name)
{
	string_pool_intern_n(&choices->names, name, strnlen(name, MAX_NAME_BYTES));
}

struct error *choices_refuse(const struct choices *choices, const char *kind, const char *wanted)
{
	size_t count = choices->names.texts.count;
	if (count <= 1)
		return error_new("there is no %s '%s'; this profile has none", kind, wanted);

	SCOPED(array) struct buffer list = { 0 };
	for (uint32_t i = 1; i < count && i <= MAX_LISTED; i++) {
		const char *name = string_pool_text(&choices->names, i);
		buffer_add(&list, ", ", i > 1 ? 2 : 0);
		buffer_add(&list, name, strlen(name));
	}
	return error_new("there is no %s '%s'; choose from %.*s%s", kind, wanted, (int)list.count,
			 (const char *)list.items, count > MAX_LISTED + 1 ? " and more" : "");
}
