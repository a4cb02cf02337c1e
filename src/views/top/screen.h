/// Draws `heaptally top`, the live view of a recording, with ncurses. Only one screen may exist at a time.
#pragma once

#include "query/query.h"

struct screen;

/// Takes the terminal over, until screen_free().
MUST_USE struct error *screen_new(struct screen **out);
/// One that prints as plain text, with screen_print(), and leaves the terminal alone.
struct screen *screen_new_batch(void);
void screen_free(struct screen *screen);
DEFINE_DROP(screen)

/// Shows a newer state of the recording. `query` needs PART_CELLS, and must last until the next call.
void screen_show(struct screen *screen, const struct query *query);
/// Sets the word for the recording's state, which is borrowed.
void screen_set_state(struct screen *screen, const char *state);
/// Acts on the keys that have been pressed, and draws. False once the user wants to leave.
bool screen_refresh(struct screen *screen);

/// For a batch screen: prints the latest state, and an empty line.
void screen_print(struct screen *screen);
