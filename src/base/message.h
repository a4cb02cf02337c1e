/// Messages on a local socket, each of which may carry one descriptor.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/// `carried_fd` may be -1. Raises no SIGPIPE.
bool message_send(int socket, const void *bytes, size_t size, int carried_fd);
/// As recv(). Sets `*carried_fd`, which the caller closes, or sets it to -1.
ssize_t message_receive(int socket, void *bytes, size_t size, int *carried_fd);
/// Sends a message whose sender message_find_sender() can tell on any kernel.
bool message_send_with_credentials(int socket, const void *bytes, size_t size);
/// Who has sent the next message, which stays queued. On failure, errno is EAGAIN if none has come yet.
bool message_find_sender(int socket, struct ucred *out);
