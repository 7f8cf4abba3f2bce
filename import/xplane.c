/* import/xplane.c: reads the .xplane.pb of XLA's profiler, a protobuf message called XSpace.
 *
 * The file may take gigabytes, and protobuf-c unpacks only whole messages. So its fields are walked
 * in place, in a mapped copy. A plane has its lines of events first and their names after them,
 * which takes two passes. The numbers of the fields are those of XLA's xplane.proto. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "import/formats.h"
#include "import/xla_events.h"

enum { SPACE_PLANE = 1, SPACE_ERROR, SPACE_WARNING, SPACE_HOST };
enum { PLANE_ID = 1, PLANE_NAME, PLANE_LINE, PLANE_EVENT_TYPE, PLANE_STAT_TYPE, PLANE_STAT };
enum { LINE_ID = 1, LINE_NAME, LINE_START_NS, LINE_EVENT, LINE_DISPLAY_ID = 10 };
enum { EVENT_TYPE = 1, EVENT_OFFSET_PS, EVENT_DURATION_PS, EVENT_STAT, EVENT_OCCURRENCES };
enum { STAT_TYPE = 1, STAT_UNSIGNED = 3, STAT_SIGNED, STAT_TEXT, STAT_REFERENCE = 7 };
enum { ENTRY_KEY = 1, ENTRY_VALUE, TYPE_NAME = 2, TYPE_STAT = 5 };
enum { VARINT, FIXED64, BYTES, FIXED32 = 5 };

enum {
    TYPES_MAX = 1 << 20,
    RESIDENT_BYTES_MAX = 16 << 20,
    TEXT_BYTES_MAX = 2 * TL_NAME_BYTES_MAX,
    STATS_MAX = 256, /* Of one type of event. They are read again for each event. */
};

struct field {
    uint64_t number, value;
    struct tl_cursor bytes;
};

/* A kind of event or of statistic. A text that many events have is stored as the name of one. */
struct type {
    struct tl_cursor name, message;
    enum tl_xla_stat stat;
};

struct reader {
    struct tl_xla_events events;
    void *mapped;
    size_t size_bytes;
    const uint8_t *released_at;
    const char *fault;
    struct tl_buf name, stats[TL_XLA_STATS];

    /* These are of the current plane. */
    struct tl_arena arena;
    struct tl_map event_types, stat_types;
};

/* Returns false at the message's end, and sets `failed` if that is not the end of a field. */
static bool take_field(struct tl_cursor *message, struct field *field)
{
    if (message->left == 0)
        return false;
    uint64_t tag = tl_cursor_varint(message), wire = tag & 7;
    *field = (struct field){.number = tag >> 3};
    if (wire == VARINT)
        field->value = tl_cursor_varint(message);
    else if (wire == BYTES)
        field->bytes = tl_cursor_take(message, tl_cursor_varint(message));
    else if (wire == FIXED64 || wire == FIXED32)
        tl_cursor_take(message, wire == FIXED64 ? 8 : 4);
    else
        message->failed = true;
    message->failed |= field->number == 0;
    return !message->failed;
}

static bool next_field(struct reader *reader, struct tl_cursor *message, struct field *field)
{
    bool has_one = reader->fault == NULL && take_field(message, field);
    if (message->failed)
        reader->fault = "is cut off or damaged; copy it again";
    return has_one;
}

/* For the loops over long lists. It gives back the pages that were read, which would otherwise
 * count as this process's memory. */
static bool next_item(struct reader *reader, struct tl_cursor *message, struct field *field)
{
    if (labs(message->at - reader->released_at) > RESIDENT_BYTES_MAX) {
        madvise(reader->mapped, reader->size_bytes, MADV_DONTNEED);
        reader->released_at = message->at;
    }
    return next_field(reader, message, field);
}

/* The first field with this number, or an empty one. */
static struct field field_of(struct reader *reader, struct tl_cursor message, uint64_t number)
{
    for (struct field field; next_field(reader, &message, &field);)
        if (field.number == number)
            return field;
    return (struct field){0};
}

static const char *text_of(struct tl_cursor bytes, struct tl_buf *scratch)
{
    scratch->size = 0;
    tl_buf_append(scratch, bytes.at, TL_MIN(bytes.left, TEXT_BYTES_MAX));
    return tl_buf_str(scratch);
}

static void add_type(struct reader *reader, struct tl_map *types, struct tl_cursor entry)
{
    struct type *type =
        tl_map_entry(types, field_of(reader, entry, ENTRY_KEY).value, &reader->arena, sizeof *type);
    type->message = field_of(reader, entry, ENTRY_VALUE).bytes;
    type->name = field_of(reader, type->message, TYPE_NAME).bytes;
    type->stat = tl_xla_stat_named(text_of(type->name, &reader->name));
    if (types->count > TYPES_MAX)
        reader->fault = "has over 1,048,576 names in one plane; profile fewer steps";
}

static const struct type *type_of_stat(struct reader *reader, struct tl_cursor stat)
{
    return tl_map_get(&reader->stat_types, field_of(reader, stat, STAT_TYPE).value);
}

/* A number comes as text too, as it does in the JSON. */
static const char *value_of(struct reader *reader, struct tl_cursor stat, struct tl_buf *scratch)
{
    scratch->size = 0;
    for (struct field field; next_field(reader, &stat, &field);) {
        const struct type *shared =
            field.number == STAT_REFERENCE ? tl_map_get(&reader->stat_types, field.value) : NULL;
        if (field.number == STAT_TEXT || shared != NULL)
            return text_of(shared != NULL ? shared->name : field.bytes, scratch);
        if (field.number == STAT_UNSIGNED || field.number == STAT_SIGNED)
            tl_buf_printf(scratch, "%" PRIu64, field.value);
    }
    return tl_buf_str(scratch);
}

static void read_stat(struct reader *reader, struct tl_cursor stat, struct tl_xla_event *event)
{
    const struct type *type = type_of_stat(reader, stat);
    if (type != NULL && type->stat != TL_XLA_STATS && event->stats[type->stat] == NULL)
        event->stats[type->stat] = value_of(reader, stat, &reader->stats[type->stat]);
}

static uint64_t rounded_ns(uint64_t time_ps)
{
    return time_ps / 1000 + (time_ps % 1000 >= 500);
}

/* `line` has the line's thread and start. */
static struct tl_xla_event read_event(struct reader *reader, struct tl_cursor message,
                                      struct tl_host_event line)
{
    struct tl_xla_event event = {.span = line};
    uint64_t type_id = 0;
    struct field field;
    while (next_field(reader, &message, &field)) {
        if (field.number == EVENT_TYPE)
            type_id = field.value;
        else if (field.number == EVENT_OFFSET_PS && field.value <= INT64_MAX)
            event.span.start_ns = line.start_ns + rounded_ns(field.value);
        else if (field.number == EVENT_OFFSET_PS) /* It is negative. */
            event.span.start_ns = line.start_ns - rounded_ns(-field.value);
        else if (field.number == EVENT_DURATION_PS)
            event.span.duration_ns = field.value <= INT64_MAX ? rounded_ns(field.value) : 0;
        else if (field.number == EVENT_STAT)
            read_stat(reader, field.bytes, &event);
        else if (field.number == EVENT_OCCURRENCES) /* It is a total, and has no start. */
            event.span.start_ns = TL_HOST_UNTIMED;
    }
    const struct type *type = tl_map_get(&reader->event_types, type_id);
    if (type == NULL)
        return event;
    event.span.name = text_of(type->name, &reader->name);
    message = type->message;
    for (size_t i = 0; i < STATS_MAX && next_field(reader, &message, &field); i++)
        if (field.number == TYPE_STAT)
            read_stat(reader, field.bytes, &event);
    return event;
}

static void read_line(struct reader *reader, struct tl_xla_plane plane, struct tl_cursor message)
{
    struct tl_host_event line = {.name = ""};
    bool is_stream = false;
    struct field field;
    for (struct tl_cursor rest = message; next_item(reader, &rest, &field);) {
        if (field.number == LINE_ID || field.number == LINE_DISPLAY_ID)
            line.thread = (uint32_t)field.value;
        else if (field.number == LINE_NAME)
            is_stream = tl_xla_line_is_stream(text_of(field.bytes, &reader->name));
        else if (field.number == LINE_START_NS)
            line.start_ns = field.value;
    }
    while (next_item(reader, &message, &field))
        if (field.number == LINE_EVENT) {
            struct tl_xla_event event = read_event(reader, field.bytes, line);
            tl_xla_events_add(&reader->events, plane, is_stream, &event);
        }
}

static void read_plane_stat(struct reader *reader, struct tl_xla_plane plane, struct tl_cursor stat,
                            bool has_launches)
{
    struct tl_parse_context *context = reader->events.context;
    const struct type *type = type_of_stat(reader, stat);
    const char *name = type != NULL ? text_of(type->name, &reader->name) : "",
               *value = value_of(reader, stat, &reader->stats[0]);
    if (strcmp(name, "gpu_device_name") == 0 && has_launches)
        tl_parse_add_gpu(context, plane.gpu, value);
    else if (strcmp(name, "profile_start_time") == 0)
        context->base_ns = strtoull(value, NULL, 10);
    else if (strcmp(name, "process_id") == 0)
        context->source->pid = (uint32_t)strtoul(value, NULL, 10);
    else if (strcmp(name, "jax_version") == 0)
        tl_parse_add_version(context, "jax", value);
}

/* The host's events may have millions of names, and only the causes of idle time need them. */
static bool keeps_event_type(struct reader *reader, struct tl_xla_plane plane)
{
    if (plane.kind != TL_XLA_HOST)
        return plane.kind == TL_XLA_GPU;
    bool fits = reader->event_types.count < TL_TIMELINE_KINDS_MAX;
    reader->events.context->timeline.past_limit |= !fits;
    return fits;
}

static void read_plane(struct reader *reader, struct tl_cursor message)
{
    struct tl_xla_plane plane =
        tl_xla_plane_named(text_of(field_of(reader, message, PLANE_NAME).bytes, &reader->name));
    uint64_t launches_before = reader->events.context->launches;
    struct field field;
    for (struct tl_cursor rest = message; next_item(reader, &rest, &field);)
        if (field.number == PLANE_STAT_TYPE)
            add_type(reader, &reader->stat_types, field.bytes);
        else if (field.number == PLANE_EVENT_TYPE && keeps_event_type(reader, plane))
            add_type(reader, &reader->event_types, field.bytes);
    for (struct tl_cursor rest = message; next_item(reader, &rest, &field);)
        if (field.number == PLANE_LINE)
            read_line(reader, plane, field.bytes);
    while (next_item(reader, &message, &field))
        if (field.number == PLANE_STAT)
            read_plane_stat(reader, plane, field.bytes,
                            reader->events.context->launches > launches_before);
    tl_map_free(&reader->event_types);
    tl_map_free(&reader->stat_types);
    tl_arena_free(&reader->arena);
}

static void read_space(struct reader *reader, struct tl_cursor message)
{
    struct tl_parse_context *context = reader->events.context;
    for (struct field field; next_item(reader, &message, &field);) {
        if (field.number == SPACE_PLANE) {
            read_plane(reader, field.bytes);
            continue;
        }
        char *text = tl_text_clip(&reader->arena, text_of(field.bytes, &reader->name),
                                  TL_ATTRIBUTE_BYTES_MAX);
        if (field.number == SPACE_HOST && *context->source->host == '\0')
            context->source->host = tl_arena_strdup(context->arena, text);
        else if (field.number == SPACE_ERROR || field.number == SPACE_WARNING)
            tl_parse_note(context, tl_arena_printf(&reader->arena, "its profiler says: %s", text));
        tl_arena_free(&reader->arena);
    }
    context->clockless = context->base_ns == 0;
}

/* A protobuf message has no magic number. This one starts with a plane, whose name is near its
 * start. */
bool tl_detect_xplane(const struct tl_parse_context *context, const char *head)
{
    (void)context;
    struct tl_cursor start = tl_cursor_of(head, strnlen(head, 256));
    struct field field;
    if (tl_cursor_byte(&start) != (SPACE_PLANE << 3 | BYTES) || tl_cursor_varint(&start) == 0 ||
        !take_field(&start, &field) || (field.number == PLANE_ID && !take_field(&start, &field)) ||
        field.number != PLANE_NAME || field.bytes.left == 0)
        return false;
    const char *name = (const char *)field.bytes.at;
    return tl_text_starts(name, "/host:") || tl_text_starts(name, "/device:") ||
           tl_text_starts(name, "Task Environment") || tl_text_starts(name, "#Chip");
}

enum tl_status tl_read_xplane(struct tl_parse_context *context, struct tl_input *input,
                              struct tl_err *err)
{
    /* Even a plain file is copied, since a mapped file that another process shortens kills its
     * reader. */
    int fd;
    enum tl_status rc = tl_file_temporary(&fd, err);
    if (rc != TL_OK)
        return rc;
    rc = tl_input_copy(input, fd, err);
    struct reader reader = {.size_bytes = (size_t)lseek(fd, 0, SEEK_END)};
    if (rc == TL_OK &&
        (reader.mapped = mmap(NULL, reader.size_bytes, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED)
        rc = tl_err_errno(err, "it cannot be mapped into memory");
    close(fd);
    if (rc != TL_OK)
        return rc;
    reader.released_at = reader.mapped;
    tl_xla_events_begin(&reader.events, context);
    read_space(&reader, tl_cursor_of(reader.mapped, reader.size_bytes));
    munmap(reader.mapped, reader.size_bytes);
    for (size_t i = 0; i < TL_XLA_STATS; i++)
        tl_buf_free(&reader.stats[i]);
    tl_buf_free(&reader.name);
    return reader.fault != NULL
               ? tl_err_set(err, TL_INVALID, "it is an XPlane that %s", reader.fault)
               : tl_xla_events_end(&reader.events, err);
}
