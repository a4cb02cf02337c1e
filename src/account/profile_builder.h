/// Builds a profile from the accounts.
#pragma once

#include "account/accounts.h"

/// The figures so far, as a profile without names that the caller owns. Events can go on afterwards unless
/// `is_final`, which frees the accounts' tables as it goes. Processes have the rows that they have in the
/// accounts.
struct profile *profile_build(struct accounts *accounts, bool is_final);

/// Moves parents before their children, as a profile's file needs them, and passes MPI ranks down to
/// children. It comes last, once all rows that refer to processes are in.
void profile_order_processes(struct profile *profile);
