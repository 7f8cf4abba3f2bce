/* Writes and reads events and builds. Ranks and runs repeat them, so each is stored once for its
 * team, keyed by the hash of its content, and runs hold only those keys. */
#include <string.h>

#include "base/hash.h"
#include "model/findings.h"
#include "model/withhold.h"
#include "storage/internal/owners.h"
#include "storage/internal/scan.h"
#include "storage/internal/write.h"
#include "storage/reader.h"

typedef Tlens__V1__EventRecord event_record;

/* Stores the message unless it is there already, and returns the hash that is its id. */
static ProtobufCBinaryData put_content(struct tl_write *w, const char *run, enum tl_key_kind kind,
                                       const void *message)
{
    struct tl_id id = {0};
    w->value.size = 0;
    tl_message_pack(message, &w->value);
    tl_id_mix(&id, w->value.data, w->value.size);
    struct tl_key key = tl_key_shared(run, tl_key_id(tl_key_of(kind), id.bytes));
    tl_write_owner(w, run, key);
    if (tl_write_is_new(w, TL_FAMILY_CONTENT, &key))
        tl_write_put(w, TL_FAMILY_CONTENT, &key, w->value.data, w->value.size);
    return tl_bytes_copy(&w->arena, &id, sizeof id);
}

/* Stores the event without its time, so that repeats of it share one record. Returns its id. */
static const uint8_t *put_event(struct tl_write *w, const char *run, tl_event event)
{
    event_record record = TL_PB(EVENT_RECORD__INIT);
    tl_compile compile;
    struct tl_key blob;
    for (size_t at = 0; tl_owners_next_blob(&event, &at, &blob);)
        tl_write_owner(w, run, tl_key_shared(run, blob));
    record.event = &event;
    event.start_ns = 0;
    if (event.compile != NULL) {
        compile = *event.compile;
        record.build = put_content(w, run, TL_KEY_BUILD, compile.build);
        if (compile.build->id != 0)
            tl_write_once(w, tl_key_id(tl_key_in_run(TL_KEY_RUN_BUILD, run), record.build.data),
                          "");
        if (compile.stack != NULL)
            record.stack = put_content(w, run, TL_KEY_STACK, compile.stack);
        compile.build = NULL;
        compile.stack = NULL;
        event.compile = &compile;
    }
    return put_content(w, run, TL_KEY_EVENT, &record).data;
}

/* Stores an event that describes the whole run. The count of launches is left out, because it
 * belongs to one source. */
static void put_for_run(struct tl_write *w, const char *run, tl_event event)
{
    if (event.arguments != NULL) {
        event.arguments = tl_arena_copy(&w->arena, event.arguments, sizeof *event.arguments);
        event.arguments->launches = 0;
    }
    tl_write_once(w, tl_key_id(tl_key_in_run(TL_KEY_RUN_EVENT, run), put_event(w, run, event)), "");
}

/* Traces of operators are large and seldom wanted, so they lie apart among the run's events. */
static struct tl_key operator_traces_key(const char *run)
{
    return tl_key_number(tl_key_in_run(TL_KEY_RUN_EVENT, run), 0);
}

/* So do stacks of idle time, in order of their ends. */
static struct tl_key idle_stacks_key(const char *run, uint64_t end_ns)
{
    return tl_key_number(tl_key_number(tl_key_in_run(TL_KEY_RUN_EVENT, run), 1), end_ns);
}

static bool lies_apart(struct tl_cursor key, struct tl_key prefix)
{
    return key.at[0] == TL_KEY_RUN_EVENT && key.left > prefix.size + TL_ID_BYTES;
}

void tl_write_events(struct tl_write *w, const tl_batch *batch, tl_run_record *record)
{
    const char *run = batch->source->run;
    for (size_t i = 0; i < batch->n_blobs; i++)
        tl_write_blob(w, run, batch->blobs[i]);
    for (size_t i = 0; i < batch->n_events; i++) {
        const tl_event *event = batch->events[i];
        if (event->operator_trace != NULL) {
            struct tl_key key = tl_key_number(operator_traces_key(run), event->start_ns);
            tl_write_once(w, tl_key_id(key, put_event(w, run, *event)), "");
            continue;
        }
        if (event->idle_stacks != NULL) {
            const tl_idle_stacks *stacks = event->idle_stacks;
            struct tl_key key =
                tl_key_id(idle_stacks_key(run, stacks->end_ns), stacks->source.data);
            tl_write_once(
                w, tl_key_id(tl_key_number(key, event->start_ns), put_event(w, run, *event)), "");
            continue;
        }
        bool is_about_run = event->arguments != NULL || event->origin != NULL;
        bool is_logged = event->arguments != NULL && event->arguments->launches > 0;
        record->logged |= is_logged;
        if (is_about_run)
            put_for_run(w, run, *event);
        if (is_about_run && !is_logged)
            continue;
        struct tl_key key =
            tl_key_id(tl_key_in_run(TL_KEY_SOURCE_EVENT, run), batch->source->id.data);
        key = tl_key_id(tl_key_number(key, event->start_ns), put_event(w, run, *event));
        if (tl_write_is_new(w, TL_FAMILY_CATALOG, &key)) {
            tl_write_put(w, TL_FAMILY_CATALOG, &key, "", 0);
            record->run->compiles += event->compile != NULL;
            if (tl_event_is_report(event)) {
                key.bytes[0] = TL_KEY_REPORT;
                tl_write_put(w, TL_FAMILY_CATALOG, &key, "", 0);
                record->run->reports++;
            }
        }
    }
}

static void withhold(enum tl_key_kind kind, void *message)
{
    if (kind == TL_KEY_BUILD)
        tl_withhold_build(message);
    else if (kind == TL_KEY_STACK)
        tl_withhold_stack(message);
    else if (((event_record *)message)->event != NULL)
        tl_withhold_event(((event_record *)message)->event);
}

/* Gets a shared record that must exist, and caches it in the reader. `reference` is the key of the
 * run that refers to it. */
static void *content(struct tl_reader *reader, struct tl_cursor reference, enum tl_key_kind kind,
                     const uint8_t *id, const ProtobufCMessageDescriptor *type)
{
    const char *team = tl_run_team((const char *)reference.at + 1, TL_TEAM_DEFAULT);
    struct tl_key key = tl_key_in_team(team, tl_key_id(tl_key_of(kind), id));
    uint64_t hash = tl_hash_secretly(key.bytes, key.size);
    void *message = tl_map_get(&reader->content, hash);
    if (message != NULL)
        return message;
    message = tl_reader_get(reader, key, type);
    if (tl_reader_require(reader, message) == NULL)
        return NULL;
    if (!tl_team_set_has(&tl_reader_view(reader)->with_source, team))
        withhold(kind, message);
    tl_map_put(&reader->content, hash, message);
    return message;
}

tl_event *tl_reader_event(struct tl_reader *reader, struct tl_cursor key)
{
    const uint8_t *id = key.at + key.left - TL_ID_BYTES;
    const event_record *record = content(reader, key, TL_KEY_EVENT, id, TL_TYPE(event_record));
    if (record == NULL || tl_reader_require(reader, record->event) == NULL)
        return NULL;
    tl_event *event = tl_arena_copy(&reader->arena, record->event, sizeof *event);
    if (key.at[0] != TL_KEY_RUN_EVENT || event->operator_trace != NULL ||
        event->idle_stacks != NULL)
        event->start_ns = tl_cursor_u64(
            &(struct tl_cursor){.at = id - sizeof(uint64_t), .left = sizeof(uint64_t)});
    tl_compile *compile = event->compile;
    if (compile != NULL && record->build.len == TL_ID_BYTES)
        compile->build = content(reader, key, TL_KEY_BUILD, record->build.data, TL_TYPE(build));
    if (compile != NULL && record->stack.len == TL_ID_BYTES)
        compile->stack = content(reader, key, TL_KEY_STACK, record->stack.data, TL_TYPE(stack));
    return compile == NULL || tl_reader_require(reader, compile->build) != NULL ? event : NULL;
}

static struct tl_events events_under(struct tl_reader *reader, struct tl_key prefix)
{
    struct tl_events events = {0};
    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CATALOG, prefix);
    while (tl_scan_next(&scan)) {
        tl_event *event = lies_apart(scan.key, prefix) ? NULL : tl_reader_event(reader, scan.key);
        if (event != NULL)
            TL_ARENA_PUSH(&reader->arena, events.items, events.count, event);
    }
    return events;
}

struct tl_events tl_reader_events(struct tl_reader *reader, const char *run, const uint8_t *source)
{
    return events_under(
        reader, source != NULL ? tl_key_id(tl_reader_key(reader, TL_KEY_SOURCE_EVENT, run), source)
                               : tl_reader_key(reader, TL_KEY_RUN_EVENT, run));
}

struct tl_events tl_reader_reports(struct tl_reader *reader, const char *run, const uint8_t *source)
{
    struct tl_key prefix = tl_reader_key(reader, TL_KEY_REPORT, run);
    return events_under(reader, source != NULL ? tl_key_id(prefix, source) : prefix);
}

struct tl_operator_traces tl_reader_operator_traces(struct tl_reader *reader, const char *run)
{
    enum { PARTS_MAX = 64 };
    struct tl_operator_traces traces = {0};
    struct tl_stored_run stored = tl_reader_stored_run(reader, run);
    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CATALOG, operator_traces_key(stored.name));
    while (tl_scan_next(&scan)) {
        const tl_event *event = traces.count < PARTS_MAX ? tl_reader_event(reader, scan.key) : NULL;
        if (event != NULL && event->operator_trace != NULL)
            TL_ARENA_PUSH(&reader->arena, traces.items, traces.count, event->operator_trace);
    }
    return traces;
}

/* The keys of one source's events, or of all, that end in a span. */
static size_t idle_stack_keys(struct tl_reader *reader, const char *run, const uint8_t *source,
                              struct tl_span span, struct tl_cursor **keys)
{
    size_t count = 0;
    struct tl_stored_run stored = tl_reader_stored_run(reader, run);
    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CATALOG, idle_stacks_key(stored.name, 0));
    scan.from = idle_stacks_key(stored.name, span.since_ns);
    scan.until = idle_stacks_key(stored.name, span.until_ns);
    size_t source_at = scan.until.size;
    while (tl_scan_next(&scan))
        if (scan.key.left == source_at + sizeof(uint64_t) + 2 * TL_ID_BYTES &&
            (source == NULL || memcmp(scan.key.at + source_at, source, TL_ID_BYTES) == 0))
            TL_ARENA_PUSH(&reader->arena, *keys, count,
                          tl_cursor_of(tl_arena_copy(&reader->arena, scan.key.at, scan.key.left),
                                       scan.key.left));
    return count;
}

/* A source whose idle time stays the same sends its stacks seldom. So if none end in the span,
 * those from around it serve. */
struct tl_idle_stack_list tl_reader_idle_stacks(struct tl_reader *reader, const char *run,
                                                const uint8_t *source, struct tl_span span)
{
    enum { EVENTS_MAX = 48 };
    const uint64_t around_ns = 30 * TL_MINUTE;
    struct tl_cursor *keys = NULL;
    span = (struct tl_span){.since_ns = span.since_ns + 1,
                            .until_ns = span.until_ns + TL_WINDOW_NS / 2};
    size_t count = idle_stack_keys(reader, run, source, span, &keys);
    span = (struct tl_span){.since_ns = span.since_ns - TL_MIN(span.since_ns, around_ns),
                            .until_ns = span.until_ns + around_ns};
    if (count == 0)
        count = idle_stack_keys(reader, run, source, span, &keys);
    struct tl_idle_stack_list found = {0};
    for (size_t i = 0, taken = TL_MIN(count, (size_t)EVENTS_MAX); i < taken; i++) {
        const tl_event *event = tl_reader_event(reader, keys[count - 1 - i * count / taken]);
        for (size_t j = 0;
             event != NULL && event->idle_stacks != NULL && j < event->idle_stacks->n_stacks; j++)
            TL_ARENA_PUSH(&reader->arena, found.items, found.count, event->idle_stacks->stacks[j]);
    }
    return found;
}

tl_build **tl_reader_builds(struct tl_reader *reader, const char *run, size_t *count)
{
    tl_build **builds = NULL;
    struct tl_scan scan =
        tl_scan_of(reader, TL_FAMILY_CATALOG, tl_reader_key(reader, TL_KEY_RUN_BUILD, run));
    for (*count = 0; tl_scan_next(&scan);) {
        tl_build *build =
            content(reader, scan.key, TL_KEY_BUILD, scan.key.at + scan.from.size, TL_TYPE(build));
        if (build != NULL)
            TL_ARENA_PUSH(&reader->arena, builds, *count, build);
    }
    return builds;
}
