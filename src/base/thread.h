/* Threads of tprof's own, and locks that are held until the end of a scope. */
#pragma once

#include <pthread.h>

/* The thread blocks every signal but those of faults, which leaves them to the main one. Like an allocation,
 * it ends the program rather than fail. The name has at most 15 bytes. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);

static inline pthread_mutex_t *mutex_locked(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mutex_unlock_pointee(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define LOCK_SCOPE(mutex) \
    __attribute__((cleanup(mutex_unlock_pointee), unused)) pthread_mutex_t *scope_lock_ = mutex_locked(mutex)
