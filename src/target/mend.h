/* Undoes what a stop did to the system call that a thread was in. It serves tracee.c alone. */
#pragma once

#include "target/tracee.h"
#include "target/transfer.h"

/* Zeroed whenever the thread is resumed. */
struct mend {
    enum {
        MEND_UNSEEN,
        MEND_REWOUND,  /* its registers are set for the rest of a transfer */
        MEND_IN_CALL,  /* it is doing that */
        MEND_FINISHED, /* its registers are its own again, with the sum for a result */
    } phase;
    bool is_given_up, has_lost_reader;
    bool is_sure; /* that a call which its next stop finds has just ended: see recall.h */
    struct transfer transfer;
    struct transfer_rest rest;
};

/* Deals with a stop, which `is_asked` if an interrupt is outstanding. False if the thread has been let run to
 * a later stop, which will take this one's place. */
bool mend_stop(pid_t tid, struct mend *mend, struct tracee_stop *stop, bool is_asked);

/* An interrupt or a detach at the entry of a call acts on that call as a signal, so this puts the thread back
 * before it. False under a sandbox, which would be shown a call of number -1: there the call has to go ahead,
 * and be mended. */
bool mend_put_off(pid_t tid, const struct tracee_stop *stop);

static inline bool mend_is_finishing(const struct mend *mend)
{
    return mend->phase == MEND_REWOUND || mend->phase == MEND_IN_CALL;
}

/* For a thread that has not stopped: ends the rest of a transfer if that has nothing more to wait for. */
void mend_review(pid_t tid, struct mend *mend);

/* Makes a transfer that is being finished end at once, and short. */
void mend_give_up(pid_t tid, struct mend *mend);
