/// Calls back when the program opens a library. It does not wrap `dlopen`, and costs nothing until it is
/// used.
#pragma once

/// From now on, `watcher` is called whenever libraries have joined the loader's list. They are mapped but
/// not yet relocated, so none of their code may be run, and nothing is bound to them yet. One watcher runs
/// at a time, not always inside the guard. A watcher that is known already is not added again.
void dlopen_watch(void (*watcher)(void));
