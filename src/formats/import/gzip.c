/* Inflates a gzip file for the reader of what is inside. */
#define ZLIB_CONST
#include <zlib.h>

#include "base/i18n.h"
#include "base/vec.h"
#include "formats/foreign.h"
#include "formats/reader.h"

enum {
    CHUNK_SIZE = 1 << 16,
    MOST_HELD = 2 * READER_INFLATION_ALLOWANCE,
};

struct gzip {
    struct file_reader reader;
    struct reading *reading;
    struct file_reader *inner;
    z_stream stream;
    int status;
    uint64_t compressed_size, inflated_size;
    VEC(uint8_t) held; /* inflated, but not yet passed on */
};

static bool is_damaged(const struct gzip *gzip)
{
    return gzip->status != Z_OK && gzip->status != Z_BUF_ERROR && gzip->status != Z_STREAM_END;
}

static struct error *pass_on(struct gzip *gzip)
{
    size_t size = gzip->held.count;
    gzip->held.count = 0;
    return size ? gzip->inner->take(gzip->inner, gzip->held.items, size) : NULL;
}

static struct error *take(struct file_reader *reader, const uint8_t *bytes, size_t size)
{
    struct gzip *gzip = (struct gzip *)reader;
    z_stream *stream = &gzip->stream;
    stream->next_in = bytes;
    stream->avail_in = (uInt)size;
    while (!is_damaged(gzip) && (stream->avail_in || (!stream->avail_out && gzip->status == Z_OK))) {
        if (gzip->status == Z_STREAM_END) {
            VEC_PUSH(&gzip->reading->member_ends, gzip->inflated_size);
            inflateReset(stream);
        }
        VEC_RESERVE(&gzip->held, gzip->held.count + CHUNK_SIZE);
        stream->next_out = gzip->held.items + gzip->held.count;
        stream->avail_out = CHUNK_SIZE;
        gzip->status = inflate(stream, Z_NO_FLUSH);
        gzip->held.count += CHUNK_SIZE - stream->avail_out;
        gzip->inflated_size += CHUNK_SIZE - stream->avail_out;
        uint64_t used = gzip->compressed_size + size - stream->avail_in;
        TRY(reading_check_inflation(gzip->reading, used, gzip->inflated_size));
        /* Reading is far slower than inflating, so what is heading for the limit waits. */
        if (gzip->inflated_size <= READER_INFLATION_RATIO * used || gzip->held.count > MOST_HELD)
            TRY(pass_on(gzip));
    }
    gzip->compressed_size += size;
    return NULL;
}

static struct error *finish(struct file_reader *reader)
{
    struct gzip *gzip = (struct gzip *)reader;
    const char *name = gzip->reading->name;
    if (is_damaged(gzip)) /* wrong bytes may have come out long before zlib could tell */
        return error_new(_("%s is a damaged gzip file (%s); copy it again"), name,
                         gzip->stream.msg ? gzip->stream.msg : zError(gzip->status));
    TRY(pass_on(gzip));
    struct error *error = gzip->inner->finish(gzip->inner);
    if (gzip->status == Z_STREAM_END)
        return error;
    if (error) {
        error_destroy(error);
        return error_new(_("%s is a gzip file that was cut short; copy it again"), name);
    }
    reading_warn(gzip->reading, _("%s is cut short; what came before the cut is shown"), name);
    return NULL;
}

static void destroy(struct file_reader *reader)
{
    struct gzip *gzip = (struct gzip *)reader;
    inflateEnd(&gzip->stream);
    reader_destroy(gzip->inner);
    VEC_FREE(&gzip->held);
    VEC_FREE(&gzip->reading->member_ends);
    free(gzip);
}

struct file_reader *reader_of_gzip(struct reading *reading)
{
    struct gzip *gzip = xcalloc(1, sizeof *gzip);
    gzip->reader = (struct file_reader){take, finish, destroy};
    gzip->reading = reading;
    gzip->inner = reader_of_any_format(reading, false);
    gzip->status = inflateInit2(&gzip->stream, GZIP_WINDOW_BITS);
    return &gzip->reader;
}
