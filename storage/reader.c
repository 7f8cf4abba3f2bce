/* The reads of runs, sources, dictionaries, profiles and raw launches. events.c and archive.c have
 * the others. */
#include "storage/reader.h"

#include <string.h>

#include "base/clock.h"
#include "storage/internal/scan.h"

enum { PAGE_BYTES = 1 << 20 };

/* Reads the index by time or the index by kernel. The keys of both end in a day and a run. */
static void read_index(struct tl_reader *reader, struct tl_key prefix, struct tl_span span,
                       struct tl_strings *runs)
{
    struct tl_scan scan = {.reader = reader,
                           .family = TL_FAMILY_CATALOG,
                           .from = tl_key_number(prefix, span.since_ns / TL_DAY),
                           .until = tl_key_number(prefix, (span.until_ns + TL_DAY - 1) / TL_DAY)};
    while (tl_scan_next(&scan))
        tl_strings_push(&reader->arena, runs,
                        tl_reader_name_in_view(reader, (char *)scan.key.at + scan.from.size));
}

struct tl_strings tl_reader_runs(struct tl_reader *reader, struct tl_span span)
{
    struct tl_strings runs = {0};
    read_index(reader, tl_key_of(TL_KEY_TIME_INDEX), span, &runs);
    tl_strings_sort(&runs);
    return runs;
}

void tl_reader_runs_of(struct tl_reader *reader, const char *kernel, struct tl_span span,
                       struct tl_strings *runs)
{
    read_index(reader, tl_key_number(tl_key_of(TL_KEY_KERNEL_INDEX), tl_kernel_id(kernel)), span,
               runs);
}

void tl_reader_kernels(struct tl_reader *reader, void (*each)(void *user, const char *kernel),
                       void *user)
{
    struct tl_buf name = {0};
    struct tl_map seen = {0};
    struct tl_strings teams = tl_reader_teams(reader, &tl_reader_view(reader)->teams);
    for (size_t i = 0; i < teams.count; i++) {
        struct tl_key prefix = tl_key_in_team(teams.items[i], tl_key_of(TL_KEY_KERNEL));
        struct tl_scan scan = tl_scan_of(reader, tl_family_of(prefix), prefix);
        while (tl_scan_next(&scan)) {
            uint64_t hash = tl_hash_secretly(scan.value.at, scan.value.left);
            if (tl_map_get(&seen, hash) != NULL)
                continue;
            if (i + 1 < teams.count)
                tl_map_put(&seen, hash, reader);
            name.size = 0;
            tl_buf_append(&name, scan.value.at, scan.value.left);
            each(user, tl_buf_str(&name));
        }
    }
    tl_map_free(&seen);
    tl_buf_free(&name);
}

/* Gives a stored run and its job the names that they have in the reader's view. */
static void name_in_view(struct tl_reader *reader, const char *stored, char **run, char **job)
{
    if (reader->view == NULL)
        return;
    *run = tl_reader_name_in_view(reader, *run);
    *job =
        tl_team_view_name(reader->view, &reader->arena, *job, tl_run_team(stored, TL_TEAM_DEFAULT));
}

tl_run_record *tl_reader_run(struct tl_reader *reader, const char *run)
{
    struct tl_stored_run stored = tl_reader_stored_run(reader, run);
    tl_run_record *record =
        tl_reader_get(reader, tl_key_in_run(TL_KEY_RUN, stored.name), TL_TYPE(run_record));
    if (record == NULL || tl_reader_require(reader, record->run) == NULL)
        return NULL;
    if (reader->view != NULL)
        record->run->team = (char *)tl_run_team(record->run->name, TL_TEAM_DEFAULT);
    name_in_view(reader, stored.name, &record->run->name, &record->run->job);
    return record;
}

struct tl_sources tl_reader_sources(struct tl_reader *reader, const char *run)
{
    struct tl_sources sources = {0};
    struct tl_stored_run stored = tl_reader_stored_run(reader, run);
    struct tl_scan scan =
        tl_scan_of(reader, TL_FAMILY_CATALOG, tl_key_in_run(TL_KEY_SOURCE, stored.name));
    bool sees_source = tl_team_set_has(&tl_reader_view(reader)->with_source,
                                       tl_run_team(stored.name, TL_TEAM_DEFAULT));
    while (tl_scan_next(&scan)) {
        tl_source_summary *summary =
            tl_reader_unpack(reader, &reader->arena, TL_TYPE(source_summary), scan.value);
        if (summary == NULL || tl_reader_require(reader, summary->source) == NULL)
            continue;
        name_in_view(reader, stored.name, &summary->source->run, &summary->source->job);
        if (summary->progress != NULL && !sees_source)
            summary->progress->stack = NULL;
        TL_ARENA_PUSH(&reader->arena, sources.items, sources.count, summary);
    }
    return sources;
}

void tl_reader_gaps(struct tl_reader *reader, const char *run, const uint8_t *source,
                    void (*each)(void *user, const tl_gap *gap), void *user)
{
    struct tl_key prefix = tl_reader_key(reader, TL_KEY_GAP, run);
    struct tl_scan scan =
        tl_scan_of(reader, TL_FAMILY_CATALOG, source != NULL ? tl_key_id(prefix, source) : prefix);
    while (tl_scan_next(&scan)) {
        struct tl_arena arena = {0};
        const tl_gap *gap = tl_reader_unpack(reader, &arena, TL_TYPE(gap), scan.value);
        if (gap != NULL)
            each(user, gap);
        tl_arena_free(&arena);
    }
}

static tl_code *with_name(struct tl_reader *reader, const char *stored_run,
                          Tlens__V1__CodeRecord *record)
{
    if (tl_reader_require(reader, record) == NULL ||
        tl_reader_require(reader, record->code) == NULL)
        return NULL;
    struct tl_key key =
        tl_key_shared(stored_run, tl_key_number(tl_key_of(TL_KEY_KERNEL), record->kernel));
    uint64_t hash = tl_hash_secretly(key.bytes, key.size);
    char *name = tl_map_get(&reader->names, hash);
    if (name == NULL)
        name = tl_reader_get(reader, key, NULL);
    if (tl_reader_require(reader, name) == NULL)
        return NULL;
    tl_map_put(&reader->names, hash, name);
    record->code->name = name;
    return record->code;
}

tl_code *tl_reader_code(struct tl_reader *reader, const char *run, uint64_t id)
{
    struct tl_stored_run stored = tl_reader_stored_run(reader, run);
    struct tl_key key = tl_key_number(tl_key_in_run(TL_KEY_CODE, stored.name), id);
    return with_name(reader, stored.name, tl_reader_get(reader, key, TL_TYPE(code_record)));
}

tl_site *tl_reader_site(struct tl_reader *reader, const char *run, uint64_t id)
{
    struct tl_key key = tl_key_number(tl_reader_key(reader, TL_KEY_SITE, run), id);
    return tl_reader_require(reader, tl_reader_get(reader, key, TL_TYPE(site)));
}

tl_tag *tl_reader_tag(struct tl_reader *reader, const char *run, uint64_t id)
{
    struct tl_key key = tl_key_number(tl_reader_key(reader, TL_KEY_TAG, run), id);
    return id != 0 ? tl_reader_require(reader, tl_reader_get(reader, key, TL_TYPE(tag))) : NULL;
}

static void read_level(struct tl_reader *reader, const struct tl_profile_scan *wanted,
                       unsigned level, uint64_t since_ns, uint64_t until_ns)
{
    struct tl_stored_run stored = tl_reader_stored_run(reader, wanted->run->run->name);
    struct tl_key prefix = tl_key_profiles(stored.name, wanted->table, wanted->source, level);
    struct tl_scan scan = {.reader = reader,
                           .family = TL_FAMILY_PROFILES,
                           .from = tl_key_number(prefix, since_ns),
                           .until = tl_key_number(prefix, until_ns)};
    while (since_ns < until_ns && tl_scan_next(&scan)) {
        tl_cursor_take(&scan.key, scan.from.size);
        if (wanted->gpu != NULL)
            *wanted->gpu = tl_cursor_u64(&scan.key);
        if (!wanted->each(wanted->user, scan.value))
            tl_reader_require(reader, NULL);
    }
}

/* Where a run is thinned, a longer window counts for the span in which it starts. Adjacent spans
 * thus still add up to the whole. */
static uint64_t stored_boundary(const tl_run_record *run, uint64_t instant_ns)
{
    return instant_ns >= run->thinned_until_ns ? instant_ns
                                               : (instant_ns + TL_THINNED_WINDOW_NS - 1) /
                                                     TL_THINNED_WINDOW_NS * TL_THINNED_WINDOW_NS;
}

void tl_reader_profiles(struct tl_reader *reader, struct tl_profile_scan scan)
{
    uint64_t since_ns = scan.span.since_ns, until_ns = scan.span.until_ns;
    if (since_ns >= scan.run->windows_until_ns || until_ns <= scan.run->windows_from_ns)
        return;
    /* The run has no data outside its windows, so an end of the span that lies outside them can
     * move out to 0 or TL_SPAN_END. Those are boundaries at every level, which saves reading
     * edges. */
    since_ns = since_ns <= scan.run->windows_from_ns ? 0 : stored_boundary(scan.run, since_ns);
    until_ns =
        until_ns >= scan.run->windows_until_ns ? TL_SPAN_END : stored_boundary(scan.run, until_ns);
    if (since_ns == 0 && until_ns == TL_SPAN_END) {
        read_level(reader, &scan, TL_LEVEL_WHOLE, 0, 1);
        return;
    }
    /* Covers the span from fine to coarse. Each level reads the two edges that do not fill a window
     * of the next level, and leaves the middle to that level. */
    unsigned level = 0;
    for (; level + 1 < TL_LEVEL_WHOLE; level++) {
        uint64_t width_ns = tl_level_width_ns(level + 1);
        uint64_t inner_since_ns = (since_ns + width_ns - 1) / width_ns * width_ns;
        uint64_t inner_until_ns = until_ns / width_ns * width_ns;
        if (inner_since_ns >= inner_until_ns)
            break;
        read_level(reader, &scan, level, since_ns, inner_since_ns);
        read_level(reader, &scan, level, inner_until_ns, until_ns);
        since_ns = inner_since_ns;
        until_ns = inner_until_ns;
    }
    read_level(reader, &scan, level, since_ns, until_ns);
}

struct tl_span tl_span_first_profile(struct tl_span span)
{
    uint64_t longest_ns = tl_level_width_ns(0);
    for (unsigned level = 1; level < TL_LEVEL_WHOLE; level++) {
        uint64_t width_ns = tl_level_width_ns(level);
        if (span.since_ns % width_ns == 0 && span.since_ns + width_ns <= span.until_ns)
            longest_ns = width_ns;
    }
    return (struct tl_span){.since_ns = span.since_ns, .until_ns = span.since_ns + longest_ns};
}

static void list_dictionary(struct tl_reader *reader, const char *stored_run,
                            struct tl_arena *arena, tl_launches_response *page)
{
    struct tl_scan scan =
        tl_scan_of(reader, TL_FAMILY_CATALOG, tl_key_in_run(TL_KEY_CODE, stored_run));
    while (tl_scan_next(&scan)) {
        const tl_code *code =
            with_name(reader, stored_run,
                      tl_reader_unpack(reader, &reader->arena, TL_TYPE(code_record), scan.value));
        if (code != NULL)
            TL_APPEND(arena, page, codes, tl_message_copy(arena, code));
    }
    scan = tl_scan_of(reader, TL_FAMILY_CATALOG, tl_key_in_run(TL_KEY_TAG, stored_run));
    while (tl_scan_next(&scan)) {
        tl_tag *tag = tl_reader_unpack(reader, arena, TL_TYPE(tag), scan.value);
        if (tag != NULL)
            TL_APPEND(arena, page, tags, tag);
    }
}

void tl_reader_launch_chunks(struct tl_reader *reader, const char *run, const uint8_t *source,
                             bool (*each)(void *user, const tl_launch_chunk *chunk), void *user)
{
    tl_reader_launch_chunks_since(reader, run, source, 0, each, user);
}

void tl_reader_launch_chunks_since(struct tl_reader *reader, const char *run, const uint8_t *source,
                                   uint64_t since_ns,
                                   bool (*each)(void *user, const tl_launch_chunk *chunk),
                                   void *user)
{
    struct tl_stored_run stored = tl_reader_stored_run(reader, run);
    struct tl_scan scan = tl_scan_of(
        reader, TL_FAMILY_LAUNCHES, tl_key_id(tl_key_run((struct tl_key){0}, stored.name), source));
    scan.from = tl_key_number(scan.from, since_ns);
    for (bool going = true; going && tl_scan_next(&scan);) {
        struct tl_arena arena = {0};
        const tl_launch_chunk *chunk =
            tl_reader_unpack(reader, &arena, TL_TYPE(stretch), scan.value);
        going = chunk != NULL && each(user, chunk);
        if (!going)
            tl_scan_end(&scan);
        tl_arena_free(&arena);
    }
}

void tl_reader_launches(struct tl_reader *reader, const tl_launches_request *request,
                        struct tl_arena *arena, tl_launches_response *page)
{
    struct tl_stored_run stored = tl_reader_stored_run(reader, request->run);
    struct tl_scan scan =
        tl_scan_of(reader, TL_FAMILY_LAUNCHES, tl_key_run((struct tl_key){0}, stored.name));
    size_t prefix_bytes = scan.from.size, page_bytes = 0;
    if (request->after.len == 0)
        list_dictionary(reader, stored.name, arena, page);
    scan.from = tl_key_resume(scan.from, tl_cursor_of(request->after.data, request->after.len));
    while (tl_scan_next(&scan)) {
        tl_cursor_take(&scan.key, prefix_bytes);
        if (page_bytes >= PAGE_BYTES) {
            page->next = tl_bytes_copy(arena, scan.key.at, scan.key.left);
            tl_scan_end(&scan);
            return;
        }
        tl_launches_part *part = TL_NEW(arena, launches_response__part);
        part->source = tl_bytes_copy(arena, scan.key.at, TL_MIN(scan.key.left, TL_ID_BYTES));
        part->stretch = tl_reader_unpack(reader, arena, TL_TYPE(stretch), scan.value);
        TL_APPEND(arena, page, parts, part);
        page_bytes += scan.value.left;
    }
}
