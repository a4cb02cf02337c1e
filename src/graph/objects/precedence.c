/// Asks the readers before the one that is being called, and ends a rank of roots.
#include "graph/objects/precedence.h"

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

struct traversal_source traversal_source(const struct traversal *traversal)
{
	return (struct traversal_source){ traversal->source, traversal->root_step };
}

void traversal_return_to(struct traversal *traversal, struct traversal_source source)
{
	traversal->source = source.node;
	traversal->root_step = source.root_step;
}

void traversal_drain(struct traversal *traversal)
{
	const uint8_t reader = traversal->reader;
	traversal_finish(traversal);
	traversal->reader = reader;
}

void traversal_settle(struct traversal *traversal)
{
	traversal_drain(traversal);
	traversal->first_node = traversal->graph->node_count;
}
