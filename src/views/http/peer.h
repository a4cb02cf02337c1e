/// Finds out which user owns the other end of a loopback TCP connection.
#pragma once

#include <stdbool.h>

/// True if the kernel says that it is neither this user nor root. It knows nothing of a browser outside,
/// as under WSL.
bool peer_is_another_user(int connection);
