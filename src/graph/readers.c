/// Lists the readers of objects.
#include "graph/readers.h"

const struct object_reader *const object_readers[] = {
	NULL,
};
