/// The commands of sp-rtrace.
#include "compat/front_end.h"

const struct front_end rtrace_front_ends[] = {
	{ 0 },
};
