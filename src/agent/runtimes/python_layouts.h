/// Forwards to the table that the collector shares.
#include "wire/python_layouts.h"
