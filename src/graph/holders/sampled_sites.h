/// Estimates which sites made the objects in a runtime's pools, of which only samples were recorded.
#pragma once

#include "graph/objects/object_graph.h"

struct sampled_group;

/// Objects are grouped by their path and their type. Those of a group that have no site are divided evenly
/// among its samples, which were drawn in proportion to their sizes. A zeroed one is empty.
struct sampled_sites {
	ARRAY(struct sampled_group) groups;
	struct map rows;
	ARRAY(struct holder_part) samples;
	bool has_estimated;
};

/// `object` is one object, with its site or 0.
void sampled_sites_add(struct sampled_sites *sites, struct holder_part object);
/// Gives out all that was added. A group without a sample keeps the site 0.
void sampled_sites_divide(struct sampled_sites *sites, void (*add)(void *context, struct holder_part part),
			  void *context);
void drop_sampled_sites(struct sampled_sites *sites);
