/// Gives an inspected process to the scan that follows pointers, and enters its lost blocks, types and
/// holders in the profile.
#pragma once

#include "inspect/inspection.h"

/// Opens and reads the modules' files, so that the process need not wait for that. It comes before the stop.
void graph_scan_prepare(struct inspection *inspection);
/// Reads the memory. The walk must be over, and the scan's index be sealed.
void graph_scan_read(struct inspection *inspection);
/// Works the results out, and adds them to `profile`, which has the accounts' sites.
void graph_scan_conclude(struct inspection *inspection, struct profile *profile);
