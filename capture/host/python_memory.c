/* Any pointer may be stale by the time it is followed. So all memory is read through the kernel,
 * where a bad address is an error and not a crash, and what is read is checked. */
#include "capture/host/python_memory.h"

#include <string.h>
#include <unistd.h>

/* These have not moved in any Python 3 that has the interpreter's lock. */
enum { TYPE_AT = 8, LENGTH_AT = 16, STRING_STATE_AT = 32, BYTES_AT = 32 };
enum { CODE_TAG_BITS = 3, UNIT_BYTES = 2, CHARACTERS_MAX = 500, TRIES_MAX = 4 };

static bool read_at(const struct tl_python_reader *reader, uint64_t address, void *out,
                    size_t size_bytes)
{
    return address > 0 && address < INT64_MAX / 2 &&
           pread(reader->fd, out, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

/* A thread's frames mostly lie side by side, so one read serves several. */
static bool read_word(struct tl_python_reader *reader, uint64_t address, uint64_t *word)
{
    uint64_t block_at = address - address % TL_BLOCK_BYTES;
    if (block_at != reader->block_at)
        reader->block_at = read_at(reader, block_at, reader->block, TL_BLOCK_BYTES) ? block_at : 0;
    if (reader->block_at == 0 || address % sizeof *word != 0)
        return false;
    memcpy(word, reader->block + (address - block_at), sizeof *word);
    return true;
}

static bool walk(struct tl_python_reader *reader, uint64_t thread_state,
                 struct tl_running_stack *stack)
{
    const struct tl_python_layout *at = reader->layout;
    uint64_t frame;
    reader->block_at = 0;
    if (!read_at(reader, thread_state + at->top, &frame, sizeof frame) ||
        (at->top_inner >= 0 &&
         !read_at(reader, frame + (uint64_t)at->top_inner, &frame, sizeof frame)))
        return false;
    for (stack->depth = 0; frame != 0 && stack->depth < TL_FRAME_DEPTH_MAX; stack->depth++) {
        struct tl_running_frame *out = &stack->frames[stack->depth];
        if (!read_word(reader, frame + at->code, &out->code) ||
            !read_word(reader, frame + at->instruction, &out->instruction) ||
            !read_word(reader, frame + at->previous, &frame))
            return false;
        out->code &= ~(uint64_t)CODE_TAG_BITS;
        out->instruction &= at->bytecode > 0 ? UINT64_MAX : UINT32_MAX;
    }
    return true;
}

static uint64_t root_of(const struct tl_running_stack *stack)
{
    return stack->frames[stack->depth - 1].code;
}

void tl_python_read_stack(struct tl_python_reader *reader, uint64_t thread_state,
                          struct tl_running_stack *stack)
{
    for (int i = 0; i < TRIES_MAX; i++) {
        if (!walk(reader, thread_state, stack) || stack->depth == 0)
            continue;
        /* A generator that yields as it is read seems to have no caller. */
        uint64_t last_root = reader->root;
        reader->root = stack->depth < TL_FRAME_DEPTH_MAX ? root_of(stack) : last_root;
        if (reader->root == last_root)
            return;
    }
    stack->depth = 0;
}

static size_t put_utf8(char *out, uint32_t character)
{
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    out[0] = (char)(LEADS[more] | character >> 6 * more);
    for (size_t i = 1; i <= more; i++)
        out[i] = (char)(0x80 | (character >> 6 * (more - i) & 0x3f));
    return 1 + more;
}

/* A text that is too long keeps its end, which in a path says the most. */
static bool read_string(struct tl_python_reader *reader, uint64_t address, char *out,
                        size_t size_bytes)
{
    uint64_t length, state;
    uint8_t raw[4 * CHARACTERS_MAX];
    if (!read_word(reader, address + LENGTH_AT, &length) ||
        !read_word(reader, address + STRING_STATE_AT, &state))
        return false;
    size_t width = state >> 2 & 7;
    bool is_compact = state >> 5 & 1, is_ascii = state >> 6 & 1;
    if (!is_compact || (width != 1 && width != 2 && width != 4))
        return false;
    size_t room = (size_bytes - 1) / (is_ascii ? 1 : 4);
    room = room < CHARACTERS_MAX ? room : CHARACTERS_MAX;
    size_t count = length < room ? length : room;
    address += (is_ascii ? reader->layout->ascii_text : reader->layout->other_text) +
               (length - count) * width;
    if (!read_at(reader, address, raw, count * width))
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = 0;
        memcpy(&character, raw + i * width, width);
        out += put_utf8(
            out, character == 0 || character >= (is_ascii ? 0x80 : 0x110000) ? '?' : character);
    }
    *out = '\0';
    return true;
}

/* Python 3.10's table has pairs: how many bytes of code, and a change of line. -128 is no change.
 */
static bool line_in_pairs(const uint8_t *at, const uint8_t *end, int64_t unit, int64_t *line)
{
    for (int64_t left_bytes = unit * UNIT_BYTES; at + 1 < end; at += 2) {
        *line += at[1] != 128 ? (int8_t)at[1] : 0;
        if ((left_bytes -= at[0]) < 0)
            return true;
    }
    return false;
}

/* Six bits come in each byte, lowest first, and the lowest of all is the sign. */
static int64_t read_signed(const uint8_t *at, const uint8_t *end)
{
    int64_t value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (int64_t)(*at & 63) << shift;
        if ((*at++ & 64) == 0)
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From Python 3.11, only an entry's first byte has the high bit. It also has the entry's form, and
 * how many units of code it covers. */
static bool line_in_entries(const uint8_t *at, const uint8_t *end, int64_t unit, int64_t *line)
{
    enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_COLUMNS = 13, LONG = 14 };
    for (; at < end; at++) {
        int form = *at >> 3 & 15;
        if (*at < 128)
            continue;
        if (form == NO_COLUMNS || form == LONG)
            *line += read_signed(at + 1, end);
        else if (form >= SAME_LINE && form <= TWO_LINES_ON)
            *line += form - SAME_LINE;
        if ((unit -= (*at & 7) + 1) < 0)
            return true;
    }
    return false;
}

static bool read_line(struct tl_python_reader *reader, struct tl_running_frame frame, uint32_t *out)
{
    const struct tl_python_layout *at = reader->layout;
    uint64_t table, size_bytes;
    int32_t first_line;
    if (!read_word(reader, frame.code + at->line_table, &table) ||
        !read_at(reader, frame.code + at->first_line, &first_line, sizeof first_line) ||
        !read_at(reader, table + LENGTH_AT, &size_bytes, sizeof size_bytes))
        return false;
    size_bytes = size_bytes < sizeof reader->line_table ? size_bytes : sizeof reader->line_table;
    /* A frame that has not begun is at the unit before its first. */
    int64_t line = first_line,
            unit = at->bytecode > 0
                       ? (int64_t)(frame.instruction - frame.code - at->bytecode) / UNIT_BYTES
                       : (int32_t)frame.instruction;
    if (unit < -1 || !read_at(reader, table + BYTES_AT, reader->line_table, size_bytes) ||
        !(at->bytecode > 0 ? line_in_entries : line_in_pairs)(
            reader->line_table, reader->line_table + size_bytes, unit, &line))
        return false;
    *out = line > 0 ? (uint32_t)line : 0;
    return true;
}

bool tl_python_describe(struct tl_python_reader *reader, struct tl_running_frame frame,
                        struct tl_source_line *out)
{
    const struct tl_python_layout *at = reader->layout;
    uint64_t type, file, name;
    reader->block_at = 0;
    return read_word(reader, frame.code + TYPE_AT, &type) && type == at->code_type &&
           read_word(reader, frame.code + at->file, &file) &&
           read_word(reader, frame.code + at->name, &name) &&
           read_line(reader, frame, &out->line) &&
           read_string(reader, file, out->file, sizeof out->file) &&
           read_string(reader, name, out->function, sizeof out->function) &&
           strcmp(out->function, "<interpreter trampoline>") != 0;
}
