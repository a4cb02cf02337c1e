/// Has a page cleared in every forked child. The kernel does that where it knows MADV_WIPEONFORK. Elsewhere,
/// as under gVisor, hooks do it on each way to fork that libc offers.
#pragma once

/// Before libc's functions are redirected to any other hook, since those may rely on the page being clear.
void wipe_on_fork(void *page);
