/// Temporary files that are removed if a signal such as SIGINT ends the process. Any thread may call these.
#pragma once

/// `path` must stay valid until temporary_forget(), and need not exist yet. Signals that the process ignores
/// or handles itself are left alone.
void temporary_register(const char *path);
/// Takes the same pointer, and does nothing for one that is not registered.
void temporary_forget(const char *path);
