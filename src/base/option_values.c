/// Collects the values of options from all sources, and then applies them.
#include "base/option_values.h"

void option_values_add(struct option_values *values, struct assignment assignment)
{
	assignment.value = string_pool_format(&values->texts, "%s", assignment.value);
	assignment.origin = string_pool_format(&values->texts, "%s", assignment.origin);
	array_add(&values->assignments, assignment);
}

static struct error *apply_option(struct option_values *values, struct option_place place, void *settings)
{
	enum source highest = SOURCE_FILE;
	ARRAY_EACH(assignment, &values->assignments)
		if (assignment->place.spec == place.spec)
			highest = GREATER(highest, assignment->source);

	bool given = false;
	ARRAY_EACH(assignment, &values->assignments) {
		if (assignment->place.spec != place.spec || assignment->source != highest)
			continue;
		TRY(error_wrap(option_set(place, assignment->value, settings), "%s", assignment->origin));
		values->hash = hash_text(hash_text(values->hash, place.spec->name), assignment->value);
		given = true;
	}
	if (given)
		array_add(&values->given, place.spec->name);
	return NULL;
}

struct error *option_values_apply(struct option_values *values, void *settings)
{
	for (struct option_place place = { 0 }; options_next(values->groups, &place);)
		TRY(apply_option(values, place, settings));
	return NULL;
}

void drop_option_values(struct option_values *values)
{
	array_free(&values->assignments);
	array_free(&values->given);
	string_pool_free(&values->texts);
}
