/// Makes profiles of chosen addresses, and lists their names, for the tests of `symbolize`.
///
///	frame_tool make OUT PATH BUILD_ID BYTES MODIFIED_NS VERSION < hexadecimal addresses
///	frame_tool show FILE
#include "profile/store.h"

#include <inttypes.h>
#include <string.h>

static struct error *make(char **arguments)
{
	SCOPED(profile) struct profile *profile = profile_new();
	array_add(&profile->modules, { .path = profile_intern(profile, arguments[1]),
				       .build_id = profile_intern(profile, arguments[2]),
				       .file_bytes = strtoull(arguments[3], NULL, 10),
				       .modified_ns = strtoull(arguments[4], NULL, 10) });
	profile->run.version = profile_intern(profile, arguments[5]);
	for (char line[32]; fgets(line, sizeof line, stdin);)
		array_add(&profile->frames, { .module = 1, .address = strtoull(line, NULL, 16) });
	return profile_save(profile, arguments[0], NULL);
}

/// One record a line, with tabs between the fields. A frame's places follow it, innermost first.
static struct error *show(const char *path)
{
	SCOPED(profile) struct profile *profile = NULL;
	TRY(profile_load(path, PART_NAMES, &profile));
	ARRAY_EACH(note, &profile->notes)
		printf("note\t%s\n", profile_text(profile, note->text));
	ROWS_EACH(module, &profile->modules)
		printf("module\t%s\t%s\n", profile_text(profile, module->path),
		       profile_text(profile, module->names_detail));
	ROWS_EACH(frame, &profile->frames) {
		printf("frame\t%" PRIx64 "\n", frame->address);
		for (const struct place *place = &profile->places.items[frame->place]; place->function;
		     place = &profile->places.items[place->inlined_into])
			printf("place\t%s\t%s\t%u\t%u\n", profile_text(profile, place->function),
			       profile_text(profile, place->file), place->line, place->language);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	SCOPED(error) struct error *err = NULL;
	if (argc == 8 && strcmp(argv[1], "make") == 0)
		err = make(argv + 2);
	else if (argc == 3 && strcmp(argv[1], "show") == 0)
		err = show(argv[2]);
	else
		err = error_new("bad usage");
	if (err)
		fprintf(stderr, "frame_tool: %s\n", error_text(err));
	return err != NULL;
}
