/// Asks the readers before the one that is being called.
#include "graph/objects/earlier_readers.h"

#include "graph/objects/traversal.h"

bool traversal_has_earlier_reader(const struct traversal *traversal)
{
	return traversal->reader > 0;
}

bool traversal_is_identified_earlier(struct traversal *traversal, uint64_t address,
				     const struct graph_block *block)
{
	for (const struct open_reader *open = traversal->readers;
	     open < traversal->readers + traversal->reader; open++)
		if (open->reader->identify &&
		    open->reader->identify(open->state, traversal, &(struct object){ address, block }))
			return true;
	return false;
}
