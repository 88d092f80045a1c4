#include "symbols/inflate.h"

#include <byteswap.h>
#include <sys/param.h>
#include <xxhash.h>
#include <zstd.h>
#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>
typedef struct inflate_state zlib_state;
#else
#include <zlib.h>
typedef z_stream zlib_state;
#endif

#include "base/alloc.h"
#include "base/reader.h"

enum {
    COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc 2.36 does not name */
    INPUT_SIZE = 128 << 10,
    OUTPUT_SIZE = 256 << 10,
};

struct packed_section packed_section_of(const struct section *section)
{
    struct reader reader = reader_of(section->bytes, 0);
    struct packed_section packed = {.size = section->bytes.size};
    if (section->header.sh_flags & SHF_COMPRESSED) {
        uint32_t type = read_u32(&reader);
        packed.compression = type == ELFCOMPRESS_ZLIB ? COMPRESSION_ZLIB
                             : type == COMPRESS_ZSTD  ? COMPRESSION_ZSTD
                                                      : COMPRESSION_UNKNOWN;
        read_u32(&reader); /* reserved */
        packed.size = read_u64(&reader);
        read_u64(&reader); /* the alignment */
    } else if (strncmp(section->name, ".zdebug", strlen(".zdebug")) == 0) {
        packed.compression = COMPRESSION_ZLIB;
        read_bytes(&reader, strlen("ZLIB"));
        packed.size = bswap_64(read_u64(&reader));
    }
    packed.offset = section->header.sh_offset + section->bytes.size - reader.left;
    packed.packed_size = reader.left;
    return packed;
}

struct stream {
    zlib_state zlib;
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer in;
    ZSTD_outBuffer out;
    bool has_ended;
    uint8_t input[INPUT_SIZE], output[OUTPUT_SIZE];
};

#ifdef HAVE_ISAL
static void begin_zlib(zlib_state *zlib)
{
    isal_inflate_init(zlib);
    zlib->crc_flag = ISAL_ZLIB;
}

static bool run_zlib(zlib_state *zlib, bool *has_ended)
{
    int result = isal_inflate(zlib);
    *has_ended = zlib->block_state == ISAL_BLOCK_FINISH;
    return result == ISAL_DECOMP_OK;
}

static void end_zlib(zlib_state *zlib)
{
    (void)zlib;
}
#else
static void begin_zlib(zlib_state *zlib)
{
    if (inflateInit(zlib) != Z_OK)
        xmalloc_failed(sizeof *zlib);
}

static bool run_zlib(zlib_state *zlib, bool *has_ended)
{
    int result = inflate(zlib, Z_NO_FLUSH);
    *has_ended = result == Z_STREAM_END;
    return result == Z_OK || *has_ended;
}

static void end_zlib(zlib_state *zlib)
{
    inflateEnd(zlib);
}
#endif

static bool step_zlib(struct stream *stream)
{
    zlib_state *zlib = &stream->zlib;
    zlib->next_in = stream->input + stream->in.pos;
    zlib->avail_in = (uint32_t)(stream->in.size - stream->in.pos);
    zlib->next_out = stream->output;
    zlib->avail_out = OUTPUT_SIZE;
    if (!run_zlib(zlib, &stream->has_ended))
        return false;
    stream->in.pos = stream->in.size - zlib->avail_in;
    stream->out.pos = OUTPUT_SIZE - zlib->avail_out;
    return true;
}

/* Linkers write many frames, one after another. */
static bool step_zstd(struct stream *stream)
{
    stream->out = (ZSTD_outBuffer){.dst = stream->output, .size = OUTPUT_SIZE};
    size_t result = ZSTD_decompressStream(stream->zstd, &stream->out, &stream->in);
    stream->has_ended = result == 0;
    return !ZSTD_isError(result);
}

static bool refill(struct stream *stream, int file_fd, struct packed_section *rest)
{
    if (stream->in.pos < stream->in.size || !rest->packed_size)
        return true;
    ssize_t got = pread(file_fd, stream->input, MIN(INPUT_SIZE, rest->packed_size), (off_t)rest->offset);
    if (got <= 0)
        return false;
    stream->in = (ZSTD_inBuffer){.src = stream->input, .size = (size_t)got};
    rest->offset += (uint64_t)got;
    rest->packed_size -= (uint64_t)got;
    return true;
}

bool inflate_section(int file_fd, const struct packed_section *section, int out_fd, uint64_t *checksum,
                     const atomic_bool *cancelled)
{
    AUTO_FREE struct stream *stream = xcalloc(1, sizeof *stream);
    begin_zlib(&stream->zlib);
    stream->zstd = section->compression == COMPRESSION_ZSTD ? ZSTD_createDCtx() : NULL;
    XXH3_state_t *hash = XXH3_createState();
    XXH3_64bits_reset(hash);

    struct packed_section rest = *section;
    bool is_whole = false;
    while (!is_whole && !*cancelled && refill(stream, file_fd, &rest)) {
        size_t consumed = stream->in.pos;
        if (!(stream->zstd ? step_zstd : step_zlib)(stream))
            break;
        size_t size = stream->out.pos;
        if ((!size && consumed == stream->in.pos) || size > rest.size ||
            write(out_fd, stream->output, size) != (ssize_t)size)
            break;
        XXH3_64bits_update(hash, stream->output, size);
        rest.size -= size;
        is_whole = stream->has_ended && !rest.size;
    }
    *checksum = XXH3_64bits_digest(hash);
    XXH3_freeState(hash);
    ZSTD_freeDCtx(stream->zstd);
    end_zlib(&stream->zlib);
    return is_whole;
}
