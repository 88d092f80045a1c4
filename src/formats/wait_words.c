#include "formats/wait_words.h"

#include <inttypes.h>

#include "base/i18n.h"

enum {
    ANY = -1
};

/* The first row that fits is taken. A message gets the object, and then the thread or process at the far end.
 * A row that takes an object does not fit a wait that has none. */
static const struct {
    int kind, use, party;
    const char *message;
} sentences[] = {
    {WAIT_MUTEX, ANY, END_THREAD, N_("waits for mutex %s, held by thread %s")},
    {WAIT_MUTEX, ANY, END_ITSELF, N_("waits for mutex %s, which it holds itself")},
    {WAIT_MUTEX, ANY, END_GONE,
     N_("waits for mutex %s, held by thread %s, which has exited or belongs to another process")},
    {WAIT_MUTEX, ANY, END_REFUSED,
     N_("sleeps for ever: the kernel refused it a priority-inheritance mutex that it could never get")},
    {WAIT_MUTEX, ANY, END_RUNTIME, N_("waits for a lock of the runtime (%s), whose owner is not known")},
    {WAIT_MUTEX, ANY, ANY, N_("waits for mutex %s; no owner is recorded")},
    {WAIT_RWLOCK, ANY, END_THREAD, N_("waits for rwlock %s, held by thread %s")},
    {WAIT_RWLOCK, ANY, END_ITSELF, N_("waits for rwlock %s, which it holds itself")},
    {WAIT_RWLOCK, ANY, END_GONE,
     N_("waits for rwlock %s, held by thread %s, which has exited or belongs to another process")},
    {WAIT_RWLOCK, ANY, ANY, N_("waits for rwlock %s; no owner is recorded")},
    {WAIT_CONDITION, ANY, ANY, N_("waits on condition %s")},
    {WAIT_CONDITION, ANY, ANY, N_("waits on a condition")},
    {WAIT_SEMAPHORE, ANY, ANY, N_("waits for semaphore %s")},
    {WAIT_SEMAPHORE, ANY, ANY, N_("waits for a semaphore")},
    {WAIT_BARRIER, ANY, ANY, N_("waits at barrier %s")},
    {WAIT_BARRIER, ANY, ANY, N_("waits at a barrier")},
    {WAIT_FUTEX, ANY, ANY, N_("waits on futex %s")},
    {WAIT_JOIN, ANY, ANY, N_("waits for a thread to end")},
    {WAIT_GROUP, ANY, ANY, N_("waits for wait group %s")},
    {WAIT_GROUP, ANY, ANY, N_("waits for a wait group")},
    {WAIT_COLLECTOR, ANY, ANY, N_("is stopped for the garbage collector")},
    {WAIT_MUTEX, ANY, ANY, N_("waits for a mutex; no owner is recorded")},
    {WAIT_RWLOCK, ANY, ANY, N_("waits for an rwlock; no owner is recorded")},
    {WAIT_CHANNEL, USE_READ, ANY, N_("waits to receive from channel %s")},
    {WAIT_CHANNEL, USE_READ, ANY, N_("waits to receive from a channel")},
    {WAIT_CHANNEL, USE_WRITE, ANY, N_("waits to send on channel %s")},
    {WAIT_CHANNEL, USE_WRITE, ANY, N_("waits to send on a channel")},
    {WAIT_CHANNEL, USE_NONE, ANY, N_("waits for ever, in an empty select")},
    {WAIT_CHANNEL, ANY, ANY, N_("waits in a select")},
    {WAIT_POLL, ANY, END_PROCESS, N_("waits for events on %s, of which one leads to process %s")},
    {WAIT_POLL, ANY, ANY, N_("waits for events on %s")},
    {WAIT_POLL, ANY, ANY, N_("waits for events")},
    {WAIT_FILE_LOCK, ANY, END_PROCESS, N_("waits for a lock on %s, held by process %s")},
    {WAIT_FILE_LOCK, ANY, ANY, N_("waits for a lock on %s")},
    {WAIT_CHILD, ANY, END_PROCESS, N_("waits for child %s")},
    {WAIT_CHILD, ANY, ANY, N_("waits for one of the children %s")},
    {WAIT_CHILD, ANY, ANY, N_("waits for a child")},
    {ANY, USE_READ, END_PROCESS, N_("waits to read from %s, whose other end is open in process %s")},
    {ANY, USE_READ, ANY, N_("waits to read from %s")},
    {ANY, USE_WRITE, END_PROCESS, N_("waits to write to %s, whose other end is open in process %s")},
    {ANY, USE_WRITE, ANY, N_("waits to write to %s")},
    {ANY, USE_ACCEPT, ANY, N_("waits for a connection on %s")},
    {ANY, USE_CONNECT, ANY, N_("waits to connect to %s")},
    {ANY, USE_OPEN, ANY, N_("waits to open %s")},
    {ANY, USE_OTHER, END_PROCESS, N_("waits for %s, whose other end is open in process %s")},
    {ANY, USE_OTHER, ANY, N_("waits for %s")},
    {WAIT_SLEEP, ANY, ANY, N_("sleeps for %s in all")},
    {WAIT_SLEEP, ANY, ANY, N_("sleeps")},
    {WAIT_SIGNAL, ANY, ANY, N_("waits for a signal")},
};

PRINTF_LIKE(1, 2) static struct phrase phrase_of(const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    struct phrase phrase = {0};
    phrase_add(&phrase, "%s", text);
    return phrase;
}

struct phrase wait_object_words(const struct wait_object *object)
{
    if (!object->address)
        return phrase_of("%s", object->name);
    return *object->name ? phrase_of("%s (%#" PRIx64 ")", object->name, object->address)
                         : phrase_of("%#" PRIx64, object->address);
}

static bool fits(int wanted, unsigned value)
{
    return wanted == ANY || (unsigned)wanted == value;
}

static struct phrase main_clause(const struct wait *wait)
{
    const struct wait_end *end = &wait->end;
    struct phrase object = wait_object_words(&wait->object),
                  party = phrase_of(*end->name ? "%d (%s)" : "%d", end->id, end->name);
    if (end->party == END_READERS)
        return phrase_of(ngettext("waits for rwlock %s, held by %d reader, which is not recorded",
                                  "waits for rwlock %s, held by %d readers, which are not recorded",
                                  (unsigned long)end->id),
                         object.text, end->id);
    if (wait->kind == WAIT_JOIN && end->party == END_THREAD)
        return phrase_of(_("waits for thread %s to end"), party.text);
    if (wait->is_rest && object.length)
        return phrase_of(_("sleeps for another %s"), object.text);
    for (size_t i = 0; i < ARRAY_SIZE(sentences); i++)
        if (fits(sentences[i].kind, wait->kind) && fits(sentences[i].use, wait->use) &&
            fits(sentences[i].party, end->party) && (object.length || !strchr(sentences[i].message, '%')))
            return phrase_of(_(sentences[i].message), object.text, party.text);
    return *wait->syscall ? phrase_of(_("waits in %s"), wait->syscall)
                          : phrase_of("%s", _("waits outside a system call, as for a page of memory"));
}

struct phrase wait_words(const struct wait *wait)
{
    if (wait->kind == WAIT_NONE)
        return (struct phrase){0};
    struct phrase words = main_clause(wait);
    /* TRANSLATORS: the first %s of this message and the next is a clause such as "waits for events". */
    if (wait->timed && wait->kind != WAIT_SLEEP)
        words = phrase_of(_("%s, with a timeout"), words.text);
    if (*wait->kernel_function)
        words = phrase_of(_("%s; it sleeps uninterruptibly in the kernel's %s"), words.text,
                          wait->kernel_function);
    return words;
}

struct phrase activity_words(enum thread_state state, const struct wait *wait)
{
    struct phrase words = wait_words(wait), name = phrase_of("%s", _(thread_state_name(state)));
    return !words.length ? name : state == STATE_STOPPED ? phrase_of("%s: %s", name.text, words.text) : words;
}
