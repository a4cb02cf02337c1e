/// Sums blocks and bytes together with their error.
#include "query/value.h"

#include <math.h>

static void uncertainty_add(struct uncertainty *sum, struct uncertainty uncertainty)
{
	sum->variance += uncertainty.variance;
	sum->slack += uncertainty.slack;
}

void value_add(struct value *sum, const struct value *value)
{
	amount_add(&sum->amount, value->amount);
	uncertainty_add(&sum->count_uncertainty, value->count_uncertainty);
	uncertainty_add(&sum->bytes_uncertainty, value->bytes_uncertainty);
	sum->estimated |= value->estimated;
}

static uint64_t uncertainty_error(struct uncertainty uncertainty)
{
	const double deviations_for_95_percent = 1.96;
	return (uint64_t)fmin(ceil(deviations_for_95_percent * sqrt(uncertainty.variance)), 0x1p62) +
	       uncertainty.slack;
}

struct reading value_count(const struct value *value)
{
	return (struct reading){ value->amount.count, uncertainty_error(value->count_uncertainty),
				 value->estimated, false };
}

struct reading value_bytes(const struct value *value)
{
	return (struct reading){ value->amount.bytes, uncertainty_error(value->bytes_uncertainty),
				 value->estimated, true };
}
