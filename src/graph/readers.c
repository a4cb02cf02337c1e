/// Lists the readers of objects.
#include "graph/readers.h"

extern const struct object_reader python_reader, r_reader, julia_reader, native_reader;

const struct object_reader *const object_readers[] = {
	&python_reader, &r_reader, &julia_reader,
	&native_reader, // It takes on any process, so it comes last.
	NULL,
};
