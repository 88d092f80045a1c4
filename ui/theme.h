/* What styles and glyphs look like on this terminal. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "ui/draw.h"

/* After curses has started. Honours NO_COLOR and the locale. */
void theme_init(void);

bool theme_has_colour(void);
bool theme_has_unicode(void);

/* Sets the look of what is written next. */
void theme_use(enum style style, enum ground ground);
