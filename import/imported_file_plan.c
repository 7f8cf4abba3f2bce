/* import/imported_file_plan.c: the second stage of an import, which makes it idempotent. A file's
 * digest identifies its whole content. Its head digest covers only the start, so a cut-off copy has
 * the same one. */
#include "import/imported_file.h"

#include <string.h>

static struct tl_id id_in_run(const tl_source *source, const char *purpose,
                              ProtobufCBinaryData digest)
{
    struct tl_id id = {0};
    tl_id_mix(&id, purpose, strlen(purpose));
    tl_id_mix(&id, source->run, strlen(source->run));
    tl_id_mix(&id, digest.data, digest.len);
    return id;
}

struct tl_id tl_imported_file_stream(const struct tl_imported_file *imported)
{
    const tl_source *source = imported->source;
    struct tl_id stream = id_in_run(source, "stream", source->file->digest);
    tl_id_mix(&stream, source->id.data, source->id.len);
    if (source->file->launches_resumed > 0)
        tl_id_mix(&stream, &source->file->launches_resumed, sizeof source->file->launches_resumed);
    return stream;
}

/* Makes the file continue a stored source, which already has `launches_before` of its launches. */
static void adopt_source(tl_source *source, const tl_source *stored, uint64_t launches_before)
{
    source->id = stored->id;
    source->file->shift_ns = stored->file->shift_ns;
    source->file->launches_before = launches_before;
}

/* A file without a clock is placed by its date, which a copy does not keep. The rest of it must
 * fall into the same windows as before, to make the same batches. A source that is only planned so
 * far has no start yet. */
static void align(const struct tl_imported_file *imported, const tl_source *stored)
{
    if (stored->started_ns != 0)
        imported->source->file->shift_ns = (int64_t)(stored->started_ns - imported->start_ns);
}

/* Batches that were cut by other rules cannot be sent again under their numbers. But an import
 * stores its launches in order of start, so the rest can go in a new stream. */
static uint64_t launches_resumed_of(const struct tl_imported_file *imported,
                                    const tl_source_summary *stored)
{
    const tl_source_file *file = stored->source->file;
    bool goes_on_by_count = file->batching != imported->source->file->batching &&
                            imported->totals.count == 0 &&
                            stored->end == TL_PB(SOURCE__END__RUNNING) &&
                            stored->launches_stored > file->launches_before;
    return goes_on_by_count ? stored->launches_stored - file->launches_before
                            : file->launches_resumed;
}

bool tl_imported_file_plan(struct tl_imported_files *all, struct tl_imported_file *imported,
                           tl_source_summary *const *stored, size_t count)
{
    tl_source *source = imported->source;
    /* The longest stored source that starts as this file does, where one of the two is a cut-off
     * copy of the other. */
    const tl_source_summary *partial_match = NULL;
    for (size_t i = 0; i < count; i++) {
        const tl_source_summary *other = stored[i];
        const tl_source_file *file = other->source->file;
        if (file == NULL)
            continue;
        if (tl_bytes_equal(file->digest, source->file->digest.data, TL_ID_BYTES)) {
            adopt_source(source, other->source, file->launches_before);
            source->file->launches_resumed = launches_resumed_of(imported, other);
            bool is_unfinished = other->launches_stored < other->launches_seen ||
                                 other->end == TL_PB(SOURCE__END__RUNNING);
            if (is_unfinished &&
                (imported->totals.count > 0 || imported->clockless || imported->is_cut_by_time))
                align(imported, other->source);
            return is_unfinished;
        }
        bool other_is_prefix =
            other->end == TL_PB(SOURCE__END__CUT_OFF) && other->launches_seen <= imported->launches;
        bool is_prefix = imported->damage.cut_off && imported->launches <= other->launches_seen;
        bool is_longest =
            partial_match == NULL || other->launches_seen >= partial_match->launches_seen;
        if ((is_prefix || other_is_prefix) && is_longest && imported->launches > 0 &&
            tl_bytes_equal(file->head_digest, source->file->head_digest.data, TL_ID_BYTES))
            partial_match = other;
    }
    if (partial_match != NULL) {
        adopt_source(source, partial_match->source, partial_match->launches_seen);
        if (imported->clockless || imported->is_cut_by_time)
            align(imported, partial_match->source);
        return !imported->damage.cut_off || imported->launches > partial_match->launches_seen;
    }
    /* A file without launches is named by its head digest, so a log or cache that has grown stays
     * one source. Its earlier events are sent again, which does no harm. */
    bool only_events = imported->launches == 0 && imported->events > 0;
    struct tl_id id =
        id_in_run(source, "source", only_events ? source->file->head_digest : source->file->digest);
    source->id = tl_bytes_copy(&all->arena, &id, sizeof id);
    for (size_t i = 0; i < count; i++)
        if (stored[i]->source->file != NULL &&
            tl_bytes_equal(stored[i]->source->id, &id, sizeof id))
            adopt_source(source, stored[i]->source, 0);
    return true;
}

tl_source_end tl_imported_file_end(const struct tl_imported_file *imported)
{
    return imported->damage.cut_off ? TL_PB(SOURCE__END__CUT_OFF) : TL_PB(SOURCE__END__FINISHED);
}

tl_source_summary *tl_imported_file_summary(struct tl_imported_files *all,
                                            const struct tl_imported_file *imported)
{
    tl_source_summary *summary = TL_NEW(&all->arena, source_summary);
    summary->source = imported->source;
    summary->end = tl_imported_file_end(imported);
    summary->launches_seen = summary->launches_stored = imported->launches;
    return summary;
}
