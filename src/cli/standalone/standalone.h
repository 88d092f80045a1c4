/* What the static program does in place of the system's locales, terminal descriptions and name service.
 *
 * A static glibc would load the modules and locales of whatever glibc the machine has, and may crash on them.
 * The functions named __wrap_NAME take the place of NAME in every library, by the linker's --wrap. */
#pragma once

/* Both are called before there are threads. Neither changes the environment, which commands inherit. */

/* UTF-8 if the environment names a locale of that kind, and else ASCII. Messages stay in English. */
void standalone_choose_locale(void);

/* Has curses use a built-in description, if the system has none for $TERM. */
void standalone_choose_terminal(void);
