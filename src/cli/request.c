#include "cli/request.h"

static const char *keep(struct request *request, const char *text)
{
	return string_pool_text(&request->texts, string_pool_intern(&request->texts, text));
}

void request_add(struct request *request, struct assignment assignment)
{
	assignment.value = keep(request, assignment.value);
	assignment.origin = keep(request, assignment.origin);
	array_add(&request->assignments, assignment);
}

static struct error *apply_option(const struct request *request, struct option_place place,
				  struct invocation *call)
{
	enum source highest = SOURCE_FILE;
	ARRAY_EACH(assignment, &request->assignments)
		if (assignment->place.spec == place.spec)
			highest = GREATER(highest, assignment->source);

	bool given = false;
	ARRAY_EACH(assignment, &request->assignments) {
		if (assignment->place.spec != place.spec || assignment->source != highest)
			continue;
		TRY(error_wrap(option_set(place, assignment->value, call->settings), "%s",
			       assignment->origin));
		call->options_hash =
			hash_text(hash_text(call->options_hash, place.spec->name), assignment->value);
		given = true;
	}
	if (given)
		array_add(&call->given, place.spec->name);
	return NULL;
}

struct error *request_apply(const struct request *request, struct invocation *call)
{
	for (struct option_place place = { 0 }; options_next(request->command->groups, &place);)
		TRY(apply_option(request, place, call));
	return NULL;
}

void drop_request(struct request *request)
{
	array_free(&request->assignments);
	array_free(&request->operands);
	string_pool_free(&request->texts);
}
