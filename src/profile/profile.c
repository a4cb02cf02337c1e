/// Creates, copies and frees a profile, and adds notes to it.
#include "profile/profile.h"

#include "base/memory.h"
#include "profile/schema.h"
#include "profile/validate.h"

#include <string.h>

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);
	profile_add_blanks(profile);
	profile->run.exit = EXIT_UNKNOWN;
	array_add(&profile->resources, { .name = profile_intern(profile, "memory"),
					 .description = profile_intern(profile, "heap blocks"),
					 .sized = true });
	return profile;
}

struct profile *profile_copy(const struct profile *profile)
{
	struct profile *copy = NEW(struct profile);
	string_pool_copy(&profile->strings, &copy->strings);
	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++) {
		struct any_array rows = table_rows(table, profile);
		size_t size = rows.count * table->row_size;
		if (table->single)
			memcpy(table_rows(table, copy).items, rows.items, size);
		else
			*table_array(table, copy) =
				(struct any_array){ memory_copy(rows.items, size), rows.count, rows.count };
	}
	copy->damage = profile->damage ? string_copy(profile->damage) : NULL;
	return copy;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	for (const struct table *table = profile_tables; table < profile_tables + profile_table_count;
	     table++)
		if (!table->single)
			any_array_free(table_array(table, profile));
	string_pool_free(&profile->strings);
	for (size_t i = 0; i < PACKED_TABLE_COUNT; i++)
		packed_rows_free(profile->packed[i]);
	free(profile->damage);
	free(profile);
}

void profile_note(struct profile *profile, const char *kind, uint32_t process, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	SCOPED(memory) char *sentence = string_vformat(format, arguments);
	va_end(arguments);

	text_id text = profile_intern(profile, sentence);
	ARRAY_EACH(note, &profile->notes)
		if (note->text == text)
			return;
	array_add(&profile->notes, { profile_intern(profile, kind), text, process });
}
