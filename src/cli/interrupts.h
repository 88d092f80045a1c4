/* Signals while tprof samples without a screen. SIGINT, SIGTERM and SIGHUP end the sampling, so that the
 * result is still written; another one, a moment later, ends tprof. Ctrl-Z waits until the target is free. */
#pragma once

#include <stdbool.h>

void interrupts_catch(void);

void interrupts_catch_writes(void);

/* Readable after a signal, until interrupts_take. */
int interrupts_fd(void);

struct interrupts {
    bool end;        /* stays set */
    bool suspend;    /* answer with interrupts_suspend */
    bool write;      /* SIGUSR1, after interrupts_catch_writes */
    int undelivered; /* a signal to end that did not come from the terminal, which tells a command too; or 0
                      */
};

struct interrupts interrupts_take(void);

/* For a wait that a signal should cut short. From the first call on, the signals to end are caught. */
bool interrupts_ask_to_end(void);

/* Stops tprof, as Ctrl-Z does, and returns when it is continued. */
void interrupts_suspend(void);

/* Ctrl-Z acts at once again. */
void interrupts_allow_suspending(void);
