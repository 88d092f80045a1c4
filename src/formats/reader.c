#include "formats/reader.h"

#include <sys/param.h>

#include "base/i18n.h"
#include "formats/recording/blocks.h"
#include "profile/contents.h"

enum {
    TELLING_SIZE = 16, /* enough for every signature */
    TEXT_PROBE_SIZE = 256,
    MIB = 1 << 20,
};

#define GZIP_MAGIC "\x1f\x8b"

static void set_note(struct reading *reading, const char *kind, const char *text)
{
    AUTO_FREE char *topic = xasprintf("%s %s", kind, reading->name);
    profile_set_note(reading->profile, topic, text);
}

void reading_warn(struct reading *reading, const char *format, ...)
{
    free(reading->warning);
    reading->warning = FORMATTED(format);
    set_note(reading, "damage", reading->warning);
}

void reading_note(struct reading *reading, const char *format, ...)
{
    AUTO_FREE char *text = FORMATTED(format);
    AUTO_FREE char *named = xasprintf("%s: %s", reading->name, text);
    set_note(reading, "import", named);
}

struct error *reading_check_inflation(const struct reading *reading, uint64_t compressed_size,
                                      uint64_t inflated_size)
{
    if (inflated_size <= READER_INFLATION_ALLOWANCE + READER_INFLATION_RATIO * compressed_size)
        return NULL;
    return error_new(_("%s inflates past the limit of %d MiB plus %d times its size; if it is a gzip file "
                       "that you trust, unpack it first"),
                     reading->name, READER_INFLATION_ALLOWANCE / MIB, READER_INFLATION_RATIO);
}

struct error *reading_check_weights(const struct reading *reading)
{
    if (profile_counts(reading->profile).weight_ns <= READER_MAX_NS)
        return NULL;
    return error_new(
        _("with %s, the weights pass the limit of nine years, or 2.8e14 counts; merge fewer files"),
        reading->name);
}

struct error *reading_unknown_format(const struct reading *reading)
{
    return error_new(_("%s is not a profile; tprof reads its own recordings, pprof, folded stacks, and the "
                       "output of perf script, gdb, pstack and eu-stack"),
                     reading->name);
}

void reader_destroy(struct file_reader *reader)
{
    if (reader)
        reader->destroy(reader);
}

struct format_chooser {
    struct file_reader reader;
    struct reading *reading;
    bool may_be_gzipped;
    byte_list start;
    struct file_reader *chosen;
};

static bool starts_with(const byte_list *start, const char *magic)
{
    return start->count >= strlen(magic) && memcmp(start->items, magic, strlen(magic)) == 0;
}

static bool is_text(const byte_list *start)
{
    for (size_t i = 0; i < MIN(start->count, TEXT_PROBE_SIZE); i++)
        if (start->items[i] < '\t')
            return false;
    return true;
}

/* Files that people may well try, and what to do instead. */
static struct error *refuse_known(const struct format_chooser *chooser)
{
    static const char utf16[] = N_("%s is UTF-16 text; convert it with: iconv -f utf-16 -t utf-8");
    static const char packed[] = N_("%s is compressed, but not with gzip; unpack it first");
    static const struct {
        const char *magic, *message;
    } known[] = {
        {"PERFILE2", N_("%s is perf's own data; pipe the output of `perf script` to tprof instead")},
        {"\177ELF", N_("%s is not a profile; to profile a program, put -- before it; to see a core file, "
                       "unpack it and use `tprof open CORE [EXE]`")},
        {"\xff\xfe", utf16},
        {"\xfe\xff", utf16},
        {"\x28\xb5\x2f\xfd", packed},
        {"\3757zXZ", packed},
        {"BZh9", packed},
        {"PK\3\4", packed},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        if (starts_with(&chooser->start, known[i].magic))
            return error_new(_(known[i].message), chooser->reading->name);
    return NULL;
}

static struct error *choose(struct format_chooser *chooser)
{
    const byte_list *start = &chooser->start;
    if (!start->count)
        return error_new(_("%s is empty"), chooser->reading->name);
    TRY(refuse_known(chooser));
    if (chooser->may_be_gzipped && starts_with(start, GZIP_MAGIC))
        chooser->chosen = reader_of_gzip(chooser->reading);
    else if (recording_begins(start->items, start->count))
        chooser->chosen = reader_of_recording(chooser->reading);
    else if (is_text(start))
        chooser->chosen = reader_of_text(chooser->reading);
    else
        chooser->chosen = reader_of_pprof(chooser->reading);
    return chooser->chosen->take(chooser->chosen, start->items, start->count);
}

static struct error *take(struct file_reader *reader, const uint8_t *bytes, size_t size)
{
    struct format_chooser *chooser = (struct format_chooser *)reader;
    if (chooser->chosen)
        return chooser->chosen->take(chooser->chosen, bytes, size);
    VEC_APPEND(&chooser->start, bytes, size);
    return chooser->start.count < TELLING_SIZE ? NULL : choose(chooser);
}

static struct error *finish(struct file_reader *reader)
{
    struct format_chooser *chooser = (struct format_chooser *)reader;
    if (!chooser->chosen)
        TRY(choose(chooser));
    return chooser->chosen ? chooser->chosen->finish(chooser->chosen) : NULL;
}

static void destroy(struct file_reader *reader)
{
    struct format_chooser *chooser = (struct format_chooser *)reader;
    reader_destroy(chooser->chosen);
    VEC_FREE(&chooser->start);
    free(chooser);
}

struct file_reader *reader_of_any_format(struct reading *reading, bool may_be_gzipped)
{
    struct format_chooser *chooser = xmalloc(sizeof *chooser);
    *chooser = (struct format_chooser){
        {take, finish, destroy}, .reading = reading, .may_be_gzipped = may_be_gzipped};
    return &chooser->reader;
}
