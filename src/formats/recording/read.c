/* Finds the blocks of a recording among the bytes that arrive, and keeps account of what is missing. */

#include "base/clock.h"
#include "base/i18n.h"
#include "formats/recording/blocks.h"
#include "formats/recording/loader.h"

struct recording {
    struct file_reader reader;
    struct reading *reading;
    struct loader *loader;
    ZSTD_DCtx *decompressor;
    byte_list pending, records;
    uint64_t position; /* of the pending bytes in the file */
    uint64_t inflated_size;
    uint64_t watched_ns;
    uint32_t next_sequence;
    bool damaged, has_samples;
    uint64_t damage_position;
};

static void note_damage(struct recording *recording)
{
    if (recording->damaged)
        return;
    recording->damaged = true;
    recording->damage_position = recording->position;
    reading_warn(recording->reading, _("%s is damaged at byte %ju; the parts that are whole are shown"),
                 recording->reading->name, recording->position);
}

/* `cat a b` is two recordings, each with numbers of its own. */
static void begin_next_recording(struct recording *recording)
{
    if (recording->loader) {
        if (!loader_has_ended(recording->loader))
            note_damage(recording);
        recording->reading->length_ns = 0;
    }
    loader_destroy(recording->loader);
    recording->loader = loader_create(recording->reading);
    recording->next_sequence = 0;
}

static struct error *take_records(struct recording *recording, const struct block *block)
{
    if (!recording->loader || block->sequence < recording->next_sequence)
        begin_next_recording(recording);
    bool in_order = block->sequence == recording->next_sequence;
    recording->next_sequence = block->sequence + 1;
    recording->watched_ns = block->watched_ns;

    bool inflated = block_inflate(block, recording->decompressor, &recording->records);
    recording->inflated_size += recording->records.count;
    TRY(reading_check_inflation(recording->reading, recording->position + block->size,
                                recording->inflated_size));
    if (!inflated || !loader_take(recording->loader, &recording->records, block->watched_ns) || !in_order)
        note_damage(recording);
    recording->has_samples |= loader_has_samples(recording->loader);
    return NULL;
}

static struct error *take_block(struct recording *recording, const struct block *block)
{
    if (block->kind == BLOCK_RECORDS)
        return take_records(recording, block);
    if (block->kind == BLOCK_DAMAGED)
        note_damage(recording);
    else if (block->version > RECORDING_VERSION)
        return error_new(_("%s is a recording of version %u, and this tprof reads up to version %d; "
                           "open it with a newer tprof"),
                         recording->reading->name, block->version, RECORDING_VERSION);
    else
        begin_next_recording(recording);
    return NULL;
}

static struct error *take_pending(struct recording *recording, bool at_end)
{
    byte_list *pending = &recording->pending;
    size_t used = 0;
    for (;;) {
        struct block block = block_parse(pending->items + used, pending->count - used, at_end);
        if (block.kind == BLOCK_INCOMPLETE)
            break;
        TRY(take_block(recording, &block));
        used += block.size;
        recording->position += block.size;
    }
    pending->count -= used;
    if (used)
        memmove(pending->items, pending->items + used, pending->count);
    return NULL;
}

static struct error *take(struct file_reader *reader, const uint8_t *bytes, size_t size)
{
    struct recording *recording = (struct recording *)reader;
    VEC_APPEND(&recording->pending, bytes, size);
    return take_pending(recording, false);
}

static struct error *finish(struct file_reader *reader)
{
    struct recording *recording = (struct recording *)reader;
    const char *name = recording->reading->name;
    TRY(take_pending(recording, true));
    bool ended = recording->loader && loader_has_ended(recording->loader);
    if (ended && recording->pending.count)
        note_damage(recording);
    if (recording->damaged && !recording->has_samples)
        return error_new(_("%s is damaged at byte %ju, and none of its samples can be read; copy or "
                           "record it again"),
                         name, recording->damage_position);
    if (!ended && !recording->has_samples)
        return error_new(_("%s is cut short before its first sample; copy or record it again"), name);
    if (!ended && !recording->damaged)
        reading_warn(recording->reading,
                     _("%s is cut short, or still being written; its first %.1f s are shown"), name,
                     clock_seconds(recording->watched_ns));
    return NULL;
}

static void destroy(struct file_reader *reader)
{
    struct recording *recording = (struct recording *)reader;
    loader_destroy(recording->loader);
    ZSTD_freeDCtx(recording->decompressor);
    VEC_FREE(&recording->pending);
    VEC_FREE(&recording->records);
    free(recording);
}

struct file_reader *reader_of_recording(struct reading *reading)
{
    struct recording *recording = xmalloc(sizeof *recording);
    *recording = (struct recording){{take, finish, destroy}, reading, .decompressor = ZSTD_createDCtx()};
    return &recording->reader;
}
