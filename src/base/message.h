/// Messages on a local socket, each of which may carry one descriptor.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/// `carried_fd` may be -1. Raises no SIGPIPE.
bool message_send(int socket, const void *bytes, size_t size, int carried_fd);
/// As recv(). Sets `*carried_fd`, which the caller closes, or sets it to -1.
ssize_t message_receive(int socket, void *bytes, size_t size, int *carried_fd);
