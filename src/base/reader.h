/* Reads little-endian numbers and strings from bytes that are not trusted. A read past the end gives zero
 * and sets `failed`, so a caller checks once, after many reads. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Cut to what `bytes` holds. */
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
    if (offset >= bytes.size)
        return (struct bytes){0};
    return (struct bytes){bytes.data + offset, size < bytes.size - offset ? size : bytes.size - offset};
}

struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(struct bytes bytes, uint64_t offset)
{
    struct bytes rest = bytes_slice(bytes, offset, UINT64_MAX);
    return (struct reader){.next = rest.data, .left = rest.size};
}

static inline struct bytes read_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader->left) {
        *reader = (struct reader){.failed = true};
        return (struct bytes){0};
    }
    struct bytes bytes = {reader->next, size};
    if (size)
        reader->next += size;
    reader->left -= size;
    return bytes;
}

static inline uint64_t read_unsigned(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    struct bytes bytes = read_bytes(reader, size);
    if (bytes.size && size <= sizeof value)
        memcpy(&value, bytes.data, size);
    return value;
}

static inline uint8_t read_u8(struct reader *reader)
{
    return (uint8_t)read_unsigned(reader, sizeof(uint8_t));
}

static inline uint32_t read_u32(struct reader *reader)
{
    return (uint32_t)read_unsigned(reader, sizeof(uint32_t));
}

static inline uint64_t read_u64(struct reader *reader)
{
    return read_unsigned(reader, sizeof(uint64_t));
}

/* Signed numbers come as two's complement, so that adding one to an address wraps. */
static inline uint64_t sign_extended(uint64_t value, size_t bits)
{
    uint64_t sign = bits && bits < 64 ? UINT64_C(1) << (bits - 1) : 0;
    return (value ^ sign) - sign;
}

static inline uint64_t read_signed(struct reader *reader, size_t size)
{
    return sign_extended(read_unsigned(reader, size), size * CHAR_BIT);
}

static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    enum {
        DIGIT_BITS = 7,
        MORE = 1 << DIGIT_BITS
    };
    uint64_t value = 0, byte;
    size_t bits = 0;
    do {
        byte = read_u8(reader);
        value |= bits < 64 ? (byte & (MORE - 1)) << bits : 0;
        bits += DIGIT_BITS;
    } while (byte & MORE);
    return is_signed ? sign_extended(value, bits) : value;
}

static inline uint64_t read_uleb(struct reader *reader)
{
    return read_leb128(reader, false);
}

static inline const char *read_string(struct reader *reader)
{
    size_t length = reader->left ? strnlen((const char *)reader->next, reader->left) : 0;
    struct bytes bytes = read_bytes(reader, length + 1);
    return bytes.size ? (const char *)bytes.data : "";
}

static inline const char *string_at(struct bytes bytes, uint64_t offset)
{
    struct reader reader = reader_of(bytes, offset);
    return read_string(&reader);
}
