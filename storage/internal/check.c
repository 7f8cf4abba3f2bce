/* Validates a batch. While it decodes the windows to do so, it also adds up their totals. */
#include "storage/internal/check.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "model/blob.h"
#include "model/profile.h"
#include "storage/tables.h"

/* The most timed launches in a batch. Real batches have far fewer, and with this bound the
 * database's sums do not overflow. A merge that overflowed would fail every compaction after it. */
#define TIMED_MAX (UINT64_C(1) << 36)

enum { HASHED_BYTES_MAX = 256 << 20 }; /* Bounds the time that one batch can take. */

static bool labels_fit(tl_label *const *labels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(labels[i]->key) > TL_ATTRIBUTE_BYTES_MAX ||
            strlen(labels[i]->value) > TL_ATTRIBUTE_BYTES_MAX)
            return false;
    return count <= TL_LABELS_MAX;
}

/* Each check_* function returns NULL, or a description of the fault. */
static const char *check_envelope(const tl_batch *batch)
{
    const tl_source *source = batch->source;
    struct tl_err ignored;
    if (batch->format == 0 || batch->stream.len != TL_ID_BYTES || batch->number == 0)
        return "it has no format, stream or number";
    if (source == NULL || source->id.len != TL_ID_BYTES)
        return "it has no source";
    if (tl_run_name_check(source->run, &ignored) != TL_OK)
        return "its run has no valid name";
    if (strlen(source->job) > TL_ATTRIBUTE_BYTES_MAX ||
        strlen(source->host) > TL_ATTRIBUTE_BYTES_MAX ||
        !labels_fit(source->labels, source->n_labels))
        return "its job, host or labels are too long";
    if (!tl_message_is_utf8(batch))
        return "it holds text that is not UTF-8";
    uint64_t latest_ns = TL_MAX(batch->start_ns, source->started_ns);
    latest_ns = TL_MAX(latest_ns, batch->thinned_until_ns);
    for (size_t i = 0; i < batch->n_gaps; i++)
        latest_ns = TL_MAX(latest_ns, TL_MAX(batch->gaps[i]->start_ns, batch->gaps[i]->end_ns));
    if (latest_ns > TL_INSTANT_NS_MAX + TL_DURATION_NS_MAX || batch->start_ns > batch->end_ns)
        return "it holds an impossible time";
    if (batch->thinned_until_ns % TL_THINNED_WINDOW_NS != 0)
        return "it is thinned up to an impossible time";
    return batch->end == TL_PB(SOURCE__END__LOST) ? "it says that its source is lost" : NULL;
}

struct named_site {
    const tl_code *code;
    bool trial;
};

/* The parts of a longer blob are checked by storage/blobs.c. */
static const char *check_blobs(const tl_batch *batch)
{
    struct tl_buf file = {0};
    const char *fault = NULL;
    for (size_t i = 0, hashed_bytes = 0; fault == NULL && i < batch->n_blobs; i++) {
        const tl_blob *blob = batch->blobs[i];
        file.size = 0;
        if (blob->sha256.len != TL_SHA256_BYTES)
            fault = "a blob has no name";
        else if (tl_blob_is_whole(blob) && !tl_blob_matches_name(blob, &file))
            fault = "a blob does not have the hash that names it";
        else if ((hashed_bytes += file.size) > HASHED_BYTES_MAX)
            fault = "its blobs expand to over 256 MiB";
    }
    tl_buf_free(&file);
    return fault;
}

static const char *check_events(const tl_batch *batch)
{
    for (size_t i = 0; i < batch->n_events; i++) {
        const tl_event *event = batch->events[i];
        if (event->compile != NULL && event->compile->build == NULL)
            return "a compile has no build";
        if (event->idle_stacks != NULL && event->idle_stacks->source.len != TL_ID_BYTES)
            return "stacks of idle time name no source";
        if (protobuf_c_message_get_packed_size(&event->base) > TL_EVENT_BYTES_MAX)
            return "an event is too long";
    }
    return NULL;
}

/* Checks that every site's code and tag are in the batch, and maps each site's id to a
 * named_site. */
static const char *check_dictionary(struct tl_arena *arena, const tl_batch *batch,
                                    struct tl_map *sites)
{
    struct tl_map codes = {0}, tags = {0};
    const char *fault = NULL;
    for (size_t i = 0; i < batch->n_tags; i++) {
        tl_map_put(&tags, batch->tags[i]->id, batch->tags[i]);
        if (batch->tags[i]->n_scopes > TL_SCOPES_MAX)
            fault = "a tag has too many scopes";
    }
    for (size_t i = 0; i < batch->n_codes; i++) {
        tl_map_put(&codes, batch->codes[i]->id, batch->codes[i]);
        if (strlen(batch->codes[i]->name) > TL_NAME_BYTES_MAX)
            fault = "a kernel's name is too long";
    }
    for (size_t i = 0; i < batch->n_sites && fault == NULL; i++) {
        tl_code *code = tl_map_get(&codes, batch->sites[i]->code);
        const tl_tag *tag = tl_map_get(&tags, batch->sites[i]->tag);
        struct named_site site = {.code = code, .trial = tag != NULL && tag->trial};
        if (code != NULL && (tag != NULL || batch->sites[i]->tag == 0))
            tl_map_put(sites, batch->sites[i]->id, tl_arena_copy(arena, &site, sizeof site));
        else
            fault = "a site names a code or tag that it does not hold";
    }
    tl_map_free(&tags);
    tl_map_free(&codes);
    return fault;
}

static void add_to_totals(struct tl_batch_totals *totals, const tl_code *code,
                          const struct tl_rollup *rollup)
{
    if (code->kind == TL_PB(CODE__KIND__KERNEL)) {
        totals->launches += tl_rollup_all_launches(rollup);
        totals->estimated += rollup->extrapolated.launches;
        totals->untimed += rollup->untimed;
        totals->total_ns += tl_rollup_all_ns(rollup);
    } else {
        totals->copies += tl_rollup_all_launches(rollup);
        totals->estimated_copies += rollup->extrapolated.launches;
        totals->copies_ns += tl_rollup_all_ns(rollup);
    }
}

/* Also adds the window to `totals` and *timed, and appends its profile by code to `by_code`. */
static const char *check_window(const tl_window *window, const struct tl_map *sites,
                                struct tl_batch_totals *totals, uint64_t *timed,
                                struct tl_buf *by_code)
{
    if (window->start_ns % TL_WINDOW_NS != 0 || window->start_ns > TL_INSTANT_NS_MAX)
        return "a window starts at an impossible time";
    struct tl_cursor packed = tl_cursor_of(window->rollups.data, window->rollups.len), bytes;
    struct tl_profile profile = {.activity = tl_profile_read_activity(&packed)};
    struct tl_rollup rollup = {0};
    for (uint64_t site, least = 0; !packed.failed && tl_profile_read_entry(&packed, &site, &bytes);
         least = site + 1) {
        const struct named_site *named = tl_map_get(sites, site);
        if (named == NULL || site < least || !tl_rollup_decode(&rollup, bytes) ||
            (*timed += rollup.timed) > TIMED_MAX) {
            packed.failed = true;
        } else if (named->trial) {
            totals->trials += rollup.timed + rollup.untimed;
        } else {
            tl_rollup_merge(tl_profile_at(&profile, named->code->id), &rollup);
            add_to_totals(totals, named->code, &rollup);
        }
    }
    tl_activity_add(&totals->activity, profile.activity);
    tl_profile_encode(&profile, by_code);
    tl_profile_free(&profile);
    tl_rollup_free(&rollup);
    return packed.failed ? "a window's rollups are malformed, or name a site that it does not hold"
                         : NULL;
}

static const char *check_contents(struct tl_arena *arena, struct tl_checked_batch *checked)
{
    const tl_batch *batch = checked->batch;
    struct tl_map sites = {0};
    struct tl_buf by_code = {0};
    uint64_t timed = 0;
    const char *fault = check_dictionary(arena, batch, &sites);
    checked->by_code = tl_arena_alloc(arena, batch->n_windows * sizeof *checked->by_code);
    for (size_t i = 0; i < batch->n_windows && fault == NULL; i++) {
        by_code.size = 0;
        fault = check_window(batch->windows[i], &sites, &checked->totals, &timed, &by_code);
        checked->by_code[i] = tl_bytes_copy(arena, by_code.data, by_code.size);
    }
    tl_buf_free(&by_code);
    tl_map_free(&sites);
    return fault;
}

/* The format is the batch's first field, so it can be read even if the rest cannot be unpacked. */
static uint64_t format_of(ProtobufCBinaryData packed, const tl_batch *batch)
{
    enum { FORMAT_TAG = 1 << 3 };
    struct tl_cursor start = tl_cursor_of(packed.data, packed.len);
    if (batch != NULL)
        return batch->format;
    return tl_cursor_byte(&start) == FORMAT_TAG ? tl_cursor_varint(&start) : 0;
}

enum tl_status tl_batch_check(struct tl_arena *arena, ProtobufCBinaryData packed,
                              struct tl_checked_batch *checked, struct tl_err *err)
{
    if (packed.len > TL_BATCH_BYTES_MAX)
        return tl_err_set(err, TL_INVALID, "the batch has %zu bytes, and the limit is %d",
                          packed.len, TL_BATCH_BYTES_MAX);
    *checked = (struct tl_checked_batch){
        .batch = tl_message_unpack(arena, TL_TYPE(batch), packed.data, packed.len)};
    uint64_t format = format_of(packed, checked->batch);
    if (format > TL_BATCH_FORMAT)
        return tl_err_set(err, TL_VERSION,
                          "the batch is in format %" PRIu64 ", and this collector reads up to %d; "
                          "upgrade the collector",
                          format, TL_BATCH_FORMAT);
    const char *fault =
        checked->batch ? check_envelope(checked->batch) : "it is not a Batch message";
    if (fault == NULL)
        fault = check_blobs(checked->batch);
    if (fault == NULL)
        fault = check_events(checked->batch);
    if (fault == NULL)
        fault = check_contents(arena, checked);
    return fault == NULL ? TL_OK : tl_err_set(err, TL_INVALID, "the batch is malformed: %s", fault);
}
