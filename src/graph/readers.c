/// Lists the readers of objects.
#include "graph/readers.h"

extern const struct object_reader python_reader, r_reader, julia_reader;

const struct object_reader *const object_readers[] = {
	&python_reader,
	&r_reader,
	&julia_reader,
	NULL,
};
