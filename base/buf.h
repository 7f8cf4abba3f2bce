/* base/buf.h: a growing buffer to write bytes to (tl_buf), and a cursor to read bytes with
 * (tl_cursor). A buffer owns its bytes until tl_buf_free; a cursor only borrows them.
 * Threading: one caller at a time for each. */
#ifndef TL_BASE_BUF_H
#define TL_BASE_BUF_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/err.h"
#include "base/mem.h"

enum { TL_VARINT_BYTES_MAX = 10 };

/* A zeroed struct is an empty buffer. */
struct tl_buf {
    uint8_t *data;
    size_t size, capacity;
};

/* Returns room for `size_bytes` past the end. The caller adds what it wrote to buf->size. */
static inline uint8_t *tl_buf_reserve(struct tl_buf *buf, size_t size_bytes)
{
    if (buf->data == NULL || buf->capacity - buf->size < size_bytes)
        buf->data = tl_mem_grow(buf->data, &buf->capacity, buf->size + size_bytes, 1);
    return buf->data + buf->size;
}

static inline void tl_buf_byte(struct tl_buf *buf, uint8_t byte)
{
    *tl_buf_reserve(buf, 1) = byte;
    buf->size++;
}

/* Writes seven bits to a byte, lowest first, as protobuf does. Returns the end. */
static inline uint8_t *tl_varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void tl_buf_varint(struct tl_buf *buf, uint64_t value)
{
    uint8_t *end = tl_varint_put(tl_buf_reserve(buf, TL_VARINT_BYTES_MAX), value);
    buf->size = (size_t)(end - buf->data);
}

void tl_buf_append(struct tl_buf *buf, const void *data, size_t size_bytes);
void tl_buf_text(struct tl_buf *buf, const char *text); /* Without its NUL. */
TL_PRINTF(2) void tl_buf_printf(struct tl_buf *buf, const char *fmt, ...);
/* Appends eight bytes, big-endian, so that keys sort by value. */
void tl_buf_u64(struct tl_buf *buf, uint64_t value);
void tl_buf_consume(struct tl_buf *buf, size_t size_bytes); /* Drops bytes from the front. */
/* Returns the content with a NUL after it, valid until the next write. */
const char *tl_buf_str(struct tl_buf *buf);
void tl_buf_free(struct tl_buf *buf); /* The buffer can be used again. */
struct tl_arena;
/* Copies the content, with a NUL after it, to the arena, and frees the buffer. */
char *tl_buf_finish(struct tl_buf *buf, struct tl_arena *arena);

/* Reading past the end gives zeros and sets `failed`, so one check can follow many reads. */
struct tl_cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct tl_cursor tl_cursor_of(const void *data, size_t size_bytes)
{
    return (struct tl_cursor){.at = data, .left = size_bytes};
}

static inline uint8_t tl_cursor_byte(struct tl_cursor *cursor)
{
    if (cursor->left == 0) {
        cursor->failed = true;
        return 0;
    }
    cursor->left--;
    return *cursor->at++;
}

static inline uint64_t tl_cursor_varint(struct tl_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = tl_cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

uint64_t tl_cursor_u64(struct tl_cursor *cursor); /* Big-endian. */
/* Splits off the next `size_bytes`. If there are fewer, both cursors have failed. */
struct tl_cursor tl_cursor_take(struct tl_cursor *cursor, uint64_t size_bytes);

#endif
