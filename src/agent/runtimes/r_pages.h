/// The pages in which R keeps its small objects. They come from `malloc`, but are pools and not blocks.
///
/// No hook sees R make a node: a cons cell, an environment, a closure or a promise. So one cell of each
/// page of nodes stands for all of it, and is charged to the code that runs when it is seen to be in use.
/// Only the thread that runs R calls these. `self` is inside its guard, or NULL.
#pragma once

#include "agent/runtimes/r.h"

/// For a page that R has yet to fill in. False if there is no room to remember it.
bool r_pages_add(struct thread *self, const void *page, struct caller caller);
bool r_pages_has(const void *block);
void r_pages_remove(struct thread *self, const void *page);
/// Looks for free cells that have been given out. Returns roughly the steps that it took.
size_t r_pages_poll(struct thread *self, struct caller caller);
/// After a collection has marked what lives, and before it frees any page.
void r_pages_sweep(struct thread *self, struct caller caller);
