#include "query/value.h"

#include <math.h>

static void doubt_add(struct doubt *sum, struct doubt doubt)
{
	sum->variance += doubt.variance;
	sum->slack += doubt.slack;
}

void value_add(struct value *sum, const struct value *value)
{
	sum->amount.count += value->amount.count;
	sum->amount.bytes += value->amount.bytes;
	doubt_add(&sum->count_doubt, value->count_doubt);
	doubt_add(&sum->bytes_doubt, value->bytes_doubt);
	sum->estimated |= value->estimated;
}

static uint64_t doubt_error(struct doubt doubt)
{
	const double deviations_for_95_percent = 1.96;
	return (uint64_t)fmin(ceil(deviations_for_95_percent * sqrt(doubt.variance)), 0x1p62) + doubt.slack;
}

struct reading value_count(const struct value *value)
{
	return (struct reading){ value->amount.count, doubt_error(value->count_doubt), value->estimated,
				 false };
}

struct reading value_bytes(const struct value *value)
{
	return (struct reading){ value->amount.bytes, doubt_error(value->bytes_doubt), value->estimated,
				 true };
}
