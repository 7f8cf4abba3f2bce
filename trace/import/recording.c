#include "trace/import/recording.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "trace/reduce/reducer.h"

/* Kineto's base moves every three months, so a later start must count from 1970 itself. */
#define RELATIVE_NS_MAX (3650 * TL_DAY)

struct reading {
    struct tl_recordings *all;
    struct tl_recording *recording;
};

static void park(void *user, const struct tl_launch *launch)
{
    struct reading *reading = user;
    struct tl_recording *recording = reading->recording;
    bool kernel =
        tl_codes_get(&reading->all->codes, launch->code)->kind == TL_PB(CODE__KIND__KERNEL);
    recording->launches++;
    recording->kernels += kernel;
    if (tl_launch_is_timed(launch)) {
        recording->start_ns = TL_MIN(recording->start_ns, launch->start_ns);
        recording->end_ns = TL_MAX(recording->end_ns, launch->start_ns + launch->duration_ns);
    } else {
        recording->untimed += kernel;
    }
    tl_spill_add(reading->all->spill, launch);
}

static uint64_t from_1970(uint64_t base_ns, uint64_t instant_ns)
{
    return instant_ns < RELATIVE_NS_MAX ? base_ns + instant_ns : instant_ns;
}

static void describe(struct tl_arena *arena, const char *path, const struct tl_kineto *kineto,
                     struct tl_recording *recording)
{
    const char *slash = strrchr(path, '/');
    tl_source_file *file = TL_NEW(arena, source__file);
    file->name = tl_text_clip(arena, slash != NULL ? slash + 1 : path, TL_ATTRIBUTE_BYTES_MAX);
    file->digest = tl_bytes_copy(arena, &kineto->digest, TL_ID_BYTES);
    file->head_digest = tl_bytes_copy(arena, &kineto->head_digest, TL_ID_BYTES);
    recording->source = kineto->source;
    recording->source->file = file;
    recording->damage = kineto->damage;
    recording->base_ns = kineto->base_ns < TL_INSTANT_NS_MAX / 2 ? kineto->base_ns : 0;
    if (recording->end_ns == 0)
        recording->start_ns = recording->end_ns =
            kineto->started_ns < TL_INSTANT_NS_MAX ? kineto->started_ns : 0;
    recording->start_ns = from_1970(recording->base_ns, recording->start_ns);
    recording->end_ns = from_1970(recording->base_ns, recording->end_ns);
}

enum tl_status tl_recording_read(struct tl_recordings *all, const char *path,
                                 struct tl_input_progress progress, struct tl_recording *recording,
                                 struct tl_err *err)
{
    *recording = (struct tl_recording){.start_ns = UINT64_MAX};
    struct reading reading = {all, recording};
    struct tl_kineto kineto = {&all->codes, &all->arena, park, &reading};
    struct tl_input *input;
    enum tl_status rc = tl_input_open(path, progress, &input, err);
    if (rc == TL_OK)
        rc = tl_kineto_read(&kineto, input, err);
    tl_input_close(input);
    if (tl_spill_cut(all->spill, &recording->spilled, err) != TL_OK)
        return TL_IO;
    if (rc != TL_OK)
        return TL_INVALID;
    describe(&all->arena, path, &kineto, recording);
    return TL_OK;
}

static struct tl_id id_in_run(const tl_source *source, const char *purpose)
{
    struct tl_id id = {0};
    tl_id_mix(&id, purpose, strlen(purpose));
    tl_id_mix(&id, source->run, strlen(source->run));
    tl_id_mix(&id, source->file->digest.data, source->file->digest.len);
    return id;
}

static void become(tl_source *source, const tl_source *stored, uint64_t launches_before)
{
    source->id = stored->id;
    source->file->shift_ns = stored->file->shift_ns;
    source->file->launches_before = launches_before;
}

bool tl_recording_plan(struct tl_recordings *all, struct tl_recording *recording,
                       tl_source_summary *const *stored, size_t count)
{
    tl_source *source = recording->source;
    const tl_source_summary *alike = NULL; /* It starts the same, and one of the two is cut off. */
    for (size_t i = 0; i < count; i++) {
        const tl_source_summary *other = stored[i];
        const tl_source_file *file = other->source->file;
        if (file == NULL)
            continue;
        if (tl_bytes_equal(file->digest, source->file->digest.data, TL_ID_BYTES)) {
            become(source, other->source, file->launches_before);
            return other->launches_stored < other->launches_seen ||
                   other->end == TL_PB(SOURCE__END__RUNNING);
        }
        bool other_is_prefix = other->end == TL_PB(SOURCE__END__CUT_OFF) &&
                               other->launches_seen <= recording->launches;
        bool is_prefix = recording->damage.cut_off && recording->launches <= other->launches_seen;
        bool is_longest = alike == NULL || other->launches_seen >= alike->launches_seen;
        if ((is_prefix || other_is_prefix) && is_longest && recording->launches > 0 &&
            tl_bytes_equal(file->head_digest, source->file->head_digest.data, TL_ID_BYTES))
            alike = other;
    }
    if (alike != NULL) {
        become(source, alike->source, alike->launches_seen);
        return !recording->damage.cut_off || recording->launches > alike->launches_seen;
    }
    struct tl_id id = id_in_run(source, "source");
    source->id = tl_bytes_copy(&all->arena, &id, sizeof id);
    return true;
}

static tl_source_end end_of(const struct tl_recording *recording)
{
    return recording->damage.cut_off ? TL_PB(SOURCE__END__CUT_OFF) : TL_PB(SOURCE__END__FINISHED);
}

tl_source_summary *tl_recording_summary(struct tl_recordings *all,
                                        const struct tl_recording *recording)
{
    tl_source_summary *summary = TL_NEW(&all->arena, source_summary);
    summary->source = recording->source;
    summary->end = end_of(recording);
    summary->launches_seen = summary->launches_stored = recording->launches;
    return summary;
}

struct reducing {
    const struct tl_recording *recording;
    struct tl_reducer *reducer;
    bool (*emit)(void *user, const tl_batch *batch);
    void *user;
    bool going;
};

static void pass_on(void *user, const tl_batch *batch)
{
    struct reducing *reducing = user;
    reducing->going = reducing->going && reducing->emit(reducing->user, batch);
}

static bool add(void *user, struct tl_launch *launch)
{
    struct reducing *reducing = user;
    const struct tl_recording *recording = reducing->recording;
    if (tl_reducer_is_full(reducing->reducer))
        tl_reducer_flush(reducing->reducer, true, TL_PB(SOURCE__END__RUNNING));
    launch->start_ns = from_1970(recording->base_ns, launch->start_ns) +
                       (uint64_t)recording->source->file->shift_ns;
    tl_reducer_add(reducing->reducer, launch);
    return reducing->going;
}

static void add_skipped(struct tl_reducer *reducer, const struct tl_recording *recording)
{
    char detail[512];
    const tl_source *source = recording->source;
    snprintf(detail, sizeof detail, "%s: %" PRIu64 " skipped, the first on line %" PRIu64,
             source->file->name, recording->damage.skipped, recording->damage.first_line);
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__UNREADABLE);
    gap.detail = detail;
    gap.start_ns = source->started_ns;
    gap.end_ns = recording->end_ns + (uint64_t)source->file->shift_ns;
    gap.count_unknown = true; /* They may have been CPU events. */
    tl_reducer_add_gap(reducer, &gap);
}

enum tl_status tl_recording_reduce(struct tl_recordings *all, const struct tl_recording *recording,
                                   bool (*emit)(void *user, const tl_batch *batch), void *user,
                                   struct tl_err *err)
{
    tl_source *source = recording->source;
    source->started_ns = recording->start_ns + (uint64_t)source->file->shift_ns;
    struct reducing reducing = {recording, .emit = emit, .user = user, .going = true};
    reducing.reducer =
        tl_reducer_new((struct tl_reducer_setup){id_in_run(source, "stream"), source, &all->codes,
                                                 TL_SITES_MAX_DEFAULT, pass_on, &reducing});
    tl_reducer_set_seen(reducing.reducer, recording->launches);
    enum tl_status rc = tl_spill_read(all->spill, recording->spilled, source->file->launches_before,
                                      add, &reducing, err);
    if (rc == TL_OK && reducing.going) {
        if (recording->damage.skipped > 0)
            add_skipped(reducing.reducer, recording);
        tl_reducer_flush(reducing.reducer, true, end_of(recording));
    }
    tl_reducer_free(reducing.reducer);
    return rc;
}

void tl_recordings_free(struct tl_recordings *all)
{
    tl_spill_close(all->spill);
    tl_codes_free(&all->codes);
    tl_arena_free(&all->arena);
}
