/// Divides the objects that were not recorded among the sites of the samples with the same path and type.
#include "graph/holders/sampled_sites.h"

struct sampled_group {
	struct holder_part unrecorded;
	uint64_t sample_count;
};

static struct sampled_group *group_of(struct sampled_sites *sites, struct holder_part part)
{
	uint32_t row = map_get(&sites->rows, map_pair(part.path, part.type));
	if (!row) {
		row = 1 + (uint32_t)array_add(&sites->groups, { { part.path, part.type } });
		map_put(&sites->rows, map_pair(part.path, part.type), row);
	}
	return &sites->groups.items[row - 1];
}

void sampled_sites_add(struct sampled_sites *sites, struct holder_part object)
{
	struct sampled_group *group = group_of(sites, object);
	if (object.site) {
		group->sample_count++;
		array_add(&sites->samples, object);
	} else {
		amount_add(&group->unrecorded.amount, object.amount);
	}
}

void sampled_sites_divide(struct sampled_sites *sites, void (*add)(void *context, struct holder_part part),
			  void *context)
{
	ARRAY_EACH(sample, &sites->samples) {
		struct sampled_group *group = group_of(sites, *sample);
		struct amount *left = &group->unrecorded.amount;
		struct amount share = { left->count / group->sample_count,
					left->bytes / group->sample_count };
		group->sample_count--;
		*left = (struct amount){ left->count - share.count, left->bytes - share.bytes };
		sites->has_estimated |= share.bytes > 0;
		amount_add(&sample->amount, share);
		add(context, *sample);
	}
	ARRAY_EACH(group, &sites->groups)
		if (group->unrecorded.amount.count)
			add(context, group->unrecorded);
}

void drop_sampled_sites(struct sampled_sites *sites)
{
	array_free(&sites->groups);
	array_free(&sites->samples);
	map_free(&sites->rows);
}
