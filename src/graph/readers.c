/// Lists the readers of objects.
#include "graph/readers.h"

extern const struct object_reader python_reader;

const struct object_reader *const object_readers[] = {
	&python_reader,
	NULL,
};
