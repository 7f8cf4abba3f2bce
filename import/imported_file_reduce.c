/* import/imported_file_reduce.c: the last stage of an import, which feeds a file's spilled events,
 * launches and steps to a reducer, and adds gaps for whatever was wrong with the file. */
#include "import/imported_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "trace/reduce/reducer.h"

/* Totals are spread over at most this many windows, which make a day. */
enum { TOTALS_WINDOWS_MAX = 8640 };

struct reducing {
    const struct tl_imported_file *imported;
    struct tl_reducer *reducer;
    bool (*emit)(void *user, const tl_batch *batch);
    void *user;
    bool keep_going;
    /* If a copy that was cut by time is stored: how many of its launches are still to be passed
     * over, and the start of the last that was. */
    uint64_t to_skip, skipped_until_ns;
    uint64_t resumed; /* How many launches after those are stored already. */
};

static void forward_batch(void *user, const tl_batch *batch)
{
    struct reducing *reducing = user;
    reducing->keep_going = reducing->keep_going && reducing->emit(reducing->user, batch);
}

static uint64_t stored_ns(const struct tl_imported_file *imported, uint64_t instant_ns)
{
    return tl_imported_file_epoch_ns(imported, instant_ns) +
           (uint64_t)imported->source->file->shift_ns;
}

static bool add_launch(void *user, struct tl_launch *launch)
{
    struct reducing *reducing = user;
    const struct tl_imported_file *imported = reducing->imported;
    if (reducing->to_skip > 0) {
        reducing->to_skip--;
        reducing->skipped_until_ns = launch->start_ns;
        return true;
    }
    if (reducing->resumed > 0) {
        reducing->resumed--;
        return true;
    }
    if (tl_reducer_is_full(reducing->reducer))
        tl_reducer_flush(reducing->reducer, true, TL_PB(SOURCE__END__RUNNING));
    launch->start_ns = stored_ns(imported, launch->start_ns);
    tl_reducer_add(reducing->reducer, launch);
    return reducing->keep_going;
}

/* Cuts the series wherever a multiple of `slice_ns` falls between the starts of two launches. */
static void add_series(struct reducing *reducing, struct tl_series series, uint64_t slice_ns)
{
    struct tl_launch *launch = &series.first;
    launch->start_ns = stored_ns(reducing->imported, launch->start_ns);
    while (series.count > 0 && reducing->keep_going) {
        uint64_t count = series.count, room_ns = slice_ns - launch->start_ns % slice_ns;
        if (tl_launch_is_timed(launch))
            count = TL_MIN(count, (room_ns - 1) / launch->duration_ns + 1);
        if (tl_reducer_is_full(reducing->reducer))
            tl_reducer_flush(reducing->reducer, false, TL_PB(SOURCE__END__RUNNING));
        tl_reducer_add_series(reducing->reducer, launch, count);
        launch->start_ns += count * launch->duration_ns;
        series.count -= count;
    }
}

/* Each launch counts in the window in which it starts. Totals of over a day go in longer slices,
 * so that the work has a bound whatever numbers the file holds. */
static void add_totals(struct reducing *reducing)
{
    const struct tl_imported_file *imported = reducing->imported;
    uint64_t windows = (imported->end_ns - imported->start_ns) / TL_WINDOW_NS;
    uint64_t slice_ns = (windows / TOTALS_WINDOWS_MAX + 1) * TL_WINDOW_NS;
    for (size_t i = 0; i < imported->totals.count; i++)
        add_series(reducing, imported->totals.items[i], slice_ns);
}

/* Leaves out the steps that the import of an earlier, cut-off copy has stored. */
static void add_steps(const struct reducing *reducing)
{
    const struct tl_imported_file *imported = reducing->imported;
    for (size_t i = 0; i < imported->steps.count; i++) {
        const struct tl_step *step = &imported->steps.items[i];
        uint64_t end_ns = stored_ns(imported, step->end_ns);
        bool is_new = imported->is_cut_by_time
                          ? step->end_ns > reducing->skipped_until_ns
                          : step->position >= imported->source->file->launches_before;
        if (is_new && end_ns <= TL_INSTANT_NS_MAX)
            tl_reducer_add_steps(reducing->reducer, end_ns,
                                 (struct tl_activity){.steps = 1, .steps_ns = step->duration_ns});
    }
}

/* A cut-off copy has none, so none can be stored already. */
static void add_idle_slices(const struct reducing *reducing)
{
    const struct tl_imported_file *imported = reducing->imported;
    for (size_t i = 0; i < imported->idle.count; i++) {
        const struct tl_idle_slice *slice = &imported->idle.items[i];
        struct tl_activity activity = {.host.sampled_ns = slice->watched_ns};
        memcpy(activity.host.idle_ns, slice->idle_ns, sizeof slice->idle_ns);
        uint64_t last_ns = stored_ns(imported, slice->end_ns - 1);
        if (last_ns <= TL_INSTANT_NS_MAX)
            tl_reducer_add_steps(reducing->reducer, last_ns, activity);
    }
}

static void add_skipped_gap(struct tl_reducer *reducer, const struct tl_imported_file *imported)
{
    char detail[512];
    const tl_source *source = imported->source;
    snprintf(detail, sizeof detail, "%s: %" PRIu64 " skipped", source->file->name,
             imported->damage.skipped);
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__UNREADABLE);
    gap.detail = detail;
    gap.start_ns = source->started_ns;
    gap.end_ns = imported->end_ns + (uint64_t)source->file->shift_ns;
    gap.count_unknown = true; /* The skipped events need not have been launches. */
    tl_reducer_add_gap(reducer, &gap);
}

static void add_timing_fault_gap(struct tl_reducer *reducer,
                                 const struct tl_imported_file *imported)
{
    char detail[512];
    const tl_source *source = imported->source;
    if (imported->skewed > 0)
        snprintf(detail, sizeof detail,
                 "%s: %" PRIu64 " off the clock, far from their calls and the profiler's span",
                 source->file->name, imported->skewed);
    else
        snprintf(detail, sizeof detail, "%s: %" PRIu64 " of zero length or with no usable time",
                 source->file->name, imported->zero_length);
    tl_reducer_add_timing_fault(reducer, source->started_ns, detail);
}

static void add_summed_gap(struct tl_reducer *reducer, const tl_source *source)
{
    tl_gap gap = TL_PB(GAP__INIT);
    gap.reason = TL_PB(GAP__REASON__SUMMED);
    gap.detail = source->file->name;
    tl_reducer_add_gap(reducer, &gap);
}

enum tl_status tl_imported_file_reduce(struct tl_imported_files *all,
                                       const struct tl_imported_file *imported,
                                       bool (*emit)(void *user, const tl_batch *batch), void *user,
                                       struct tl_err *err)
{
    tl_source *source = imported->source;
    source->started_ns = imported->start_ns + (uint64_t)source->file->shift_ns;
    struct reducing reducing = {
        .imported = imported, .emit = emit, .user = user, .keep_going = true};
    reducing.to_skip = imported->is_cut_by_time ? source->file->launches_before : 0;
    reducing.resumed = source->file->launches_resumed;
    struct tl_id stream = tl_imported_file_stream(imported);
    reducing.reducer = tl_reducer_new((struct tl_reducer_setup){.stream = stream,
                                                                .source = source,
                                                                .codes = &all->codes,
                                                                .sites_max = TL_SITES_MAX_DEFAULT,
                                                                .emit = forward_batch,
                                                                .user = &reducing});
    tl_reducer_set_seen(reducing.reducer, imported->launches);
    enum tl_status rc =
        tl_event_spill_reduce(&all->event_spill, imported->events_from, imported->events_until,
                              source->file->shift_ns, source->id, reducing.reducer, err);
    bool summed = imported->totals.count > 0;
    if (rc == TL_OK && summed)
        add_totals(&reducing);
    else if (rc == TL_OK)
        rc = tl_launch_spill_read(all->spill, imported->launch_range,
                                  source->file->launches_before - reducing.to_skip, add_launch,
                                  &reducing, err);
    if (rc == TL_OK && reducing.keep_going) {
        add_steps(&reducing);
        add_idle_slices(&reducing);
        if (imported->damage.skipped > 0)
            add_skipped_gap(reducing.reducer, imported);
        if (imported->skewed + imported->zero_length > 0)
            add_timing_fault_gap(reducing.reducer, imported);
        if (imported->left_out.count > 0)
            tl_reducer_add_left_out(reducing.reducer,
                                    tl_text_join(&all->arena, imported->left_out.items,
                                                 imported->left_out.count, "; "));
        if (summed)
            add_summed_gap(reducing.reducer, source);
        tl_reducer_flush(reducing.reducer, !summed, tl_imported_file_end(imported));
    }
    /* Operators and stacks come last, so that the batches before them have the numbers that an
     * earlier release gave them. Totals, and launches that a repair lost, are resumed by those. */
    if (rc == TL_OK && reducing.keep_going && imported->derived_until > imported->events_until) {
        uint64_t own_ns = imported->idle.count > 0 ? imported->idle.items[0].end_ns : 0;
        rc = tl_event_spill_reduce(
            &all->event_spill, imported->events_until, imported->derived_until,
            (int64_t)(stored_ns(imported, own_ns) - own_ns), source->id, reducing.reducer, err);
        tl_reducer_flush(reducing.reducer, false, tl_imported_file_end(imported));
    }
    tl_reducer_free(reducing.reducer);
    return rc;
}
