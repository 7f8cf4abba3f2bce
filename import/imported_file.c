/* import/imported_file.c: the first stage of an import, which reads a file into the spills and
 * works out its identity and its place in time. */
#include "import/imported_file.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "import/cpu_events.h"
#include "import/formats.h"
#include "trace/reduce/reducer.h"

/* Kineto moves its base time every three months, so an instant over ten years cannot be relative to
 * it, and must already count from 1970. */
#define RELATIVE_NS_MAX (3650 * TL_DAY)

uint64_t tl_imported_file_epoch_ns(const struct tl_imported_file *imported, uint64_t instant_ns)
{
    return instant_ns < RELATIVE_NS_MAX ? imported->base_ns + instant_ns : instant_ns;
}

/* The state behind the callbacks that a reader is given. */
struct spilling {
    struct tl_imported_files *all;
    struct tl_parse_context *context;
    struct tl_imported_file *imported; /* The process that is being read. */
    bool has_several;
    struct tl_id event_digest, first_event_digest;
    enum tl_status rc; /* The first failure of the launch spill. */
    struct tl_err err;
};

/* Counts launches like this one that run back to back. */
static void count_launches(struct spilling *spilling, const struct tl_launch *launch,
                           uint64_t count)
{
    struct tl_imported_file *imported = spilling->imported;
    bool kernel =
        tl_codes_get(&spilling->all->codes, launch->code)->kind == TL_PB(CODE__KIND__KERNEL);
    imported->launches += count;
    imported->kernels += kernel ? count : 0;
    if (tl_launch_is_timed(launch)) {
        imported->start_ns = TL_MIN(imported->start_ns, launch->start_ns);
        imported->end_ns = TL_MAX(imported->end_ns, launch->start_ns + count * launch->duration_ns);
    } else {
        imported->untimed += kernel ? count : 0;
    }
}

static void spill_launch(void *user, const struct tl_launch *launch)
{
    struct spilling *spilling = user;
    count_launches(spilling, launch, 1);
    tl_launch_spill_add(spilling->all->spill, launch);
}

/* A file keeps the digest that earlier releases gave it, so the digest leaves out what they did not
 * read: a build's metadata here, and three kinds of event in spill_event. */
static uint64_t hash_as_released(const tl_event *event)
{
    if (event->compile == NULL || event->compile->build == NULL)
        return tl_message_hash(event);
    tl_event bare = *event;
    tl_compile compile = *event->compile;
    tl_build build = *compile.build;
    build.n_metadata = 0;
    compile.build = &build;
    bare.compile = &compile;
    return tl_message_hash(&bare);
}

static void spill_event(void *user, const tl_event *event)
{
    struct spilling *spilling = user;
    tl_event_spill_add(&spilling->all->event_spill, &event->base);
    if (event->operator_trace != NULL || event->launch_summary != NULL ||
        event->idle_stacks != NULL)
        return;
    uint64_t hash = hash_as_released(event);
    tl_id_mix(&spilling->event_digest, &hash, sizeof hash);
    if (spilling->imported->events++ == 0)
        spilling->first_event_digest = spilling->event_digest;
    spilling->imported->compiles += event->compile != NULL;
    spilling->imported->findings += event->finding != NULL;
    spilling->imported->replays += event->replay != NULL;
    spilling->imported->rank_states += event->rank_state != NULL;
    spilling->imported->checked |= event->check != NULL;
}

static void spill_blob(void *user, const tl_blob *blob)
{
    tl_event_spill_add(&((struct spilling *)user)->all->event_spill, &blob->base);
}

static void note_left_out(void *user, const char *what)
{
    struct spilling *spilling = user;
    tl_strings_add(&spilling->all->arena, &spilling->imported->left_out, what);
}

/* When the file was last written, or the present for a pipe. */
static uint64_t modified_ns(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) + S_ISDIR(info.st_mode) > 0 &&
                   info.st_mtime > 0
               ? (uint64_t)info.st_mtime * TL_SECOND
               : tl_clock_wall_ns();
}

/* Keeps the ranks of one host in line, though their files were written at different times. A base
 * that is far from the first one means that the host has restarted, or a file was copied. */
static uint64_t shared_base_ns(struct tl_imported_files *all, uint64_t clock_id, uint64_t own_ns)
{
    uint64_t *first_ns = tl_map_entry(&all->bases, clock_id, &all->arena, sizeof *first_ns);
    if (*first_ns == 0)
        *first_ns = own_ns;
    return TL_MAX(*first_ns, own_ns) - TL_MIN(*first_ns, own_ns) < TL_HOUR ? *first_ns : own_ns;
}

/* Sets the base time, and converts the start and end to count from 1970. A file without a clock is
 * taken to have ended when it was last written. */
static void place_in_time(struct tl_imported_files *all, const struct tl_parse_context *context,
                          struct tl_imported_file *imported)
{
    imported->base_ns = context->base_ns < TL_INSTANT_NS_MAX / 2 ? context->base_ns : 0;
    if (imported->end_ns == 0)
        imported->start_ns = imported->end_ns =
            context->started_ns < TL_INSTANT_NS_MAX ? context->started_ns : 0;
    if (context->clockless ||
        (imported->end_ns == 0 && (imported->events > 0 || imported->base_ns == 0)))
        imported->base_ns =
            modified_ns(context->path) - TL_MIN(imported->end_ns, modified_ns(context->path));
    if (context->clockless && context->clock_id != 0)
        imported->base_ns = shared_base_ns(all, context->clock_id, imported->base_ns);
    imported->start_ns = tl_imported_file_epoch_ns(imported, imported->start_ns);
    imported->end_ns = tl_imported_file_epoch_ns(imported, imported->end_ns);
}

/* Completes the source after a successful read. A file without launches is identified by its events
 * and its process. Its head digest must stay the same as the file grows, so it covers only the
 * first event, or none for a cache, whose entries come in no lasting order. */
static void describe(const struct spilling *spilling, struct tl_parse_context *context)
{
    bool is_cache = context->cache_entries.count > 0;
    struct tl_imported_file *imported = spilling->imported;
    const tl_source *source = imported->source = context->source;
    if (imported->launches == 0 && imported->events > 0) {
        uint64_t process = tl_hash_text((uint64_t)source->rank << 32 | source->pid, source->host);
        if (!context->has_head)
            context->digest = (struct tl_id){0};
        tl_id_mix(&context->digest, &spilling->event_digest, sizeof spilling->event_digest);
        if (!context->has_head)
            context->head_digest = is_cache ? (struct tl_id){0} : spilling->first_event_digest;
        tl_id_mix(&context->digest, &process, sizeof process);
        tl_id_mix(&context->digest, &context->damage.cut_off, sizeof context->damage.cut_off);
        tl_id_mix(&context->head_digest, &process, sizeof process);
    }
    tl_source_file *file = imported->source->file = TL_NEW(context->arena, source__file);
    const char *name = tl_text_file_name(context->path);
    if (spilling->has_several)
        name = tl_arena_printf(context->arena, "pid %" PRIu32 " in %s", source->pid, name);
    file->name = tl_text_clip(context->arena, name, TL_ATTRIBUTE_BYTES_MAX);
    file->digest = tl_bytes_copy(context->arena, &context->digest, TL_ID_BYTES);
    file->head_digest = tl_bytes_copy(context->arena, &context->head_digest, TL_ID_BYTES);
    file->batching = TL_BATCHING_VERSION;
    file->has_rank_states = imported->rank_states > 0;
    imported->damage = context->damage;
    imported->clockless = context->clockless;
    imported->is_cut_by_time = context->is_cut_by_time;
    place_in_time(spilling->all, context, imported);
}

/* The state of the second pass over the launches of a trace with CPU events. */
struct resolving {
    struct tl_parse_context *context;
    struct tl_imported_file *imported;
    bool checks_clock;
    uint64_t position, previous_start_ns;
    struct tl_time_range all, last; /* Of all timed launches, and of the one that starts last. */
};

/* Makes the launch untimed if it is skewed, and otherwise adds it to the file's time range. */
static void check_times(struct resolving *resolving, struct tl_launch *launch,
                        const struct tl_call *call)
{
    struct tl_imported_file *imported = resolving->imported;
    if (launch->duration_ns == 0) {
        imported->zero_length++;
    } else if (resolving->checks_clock &&
               tl_launch_is_skewed(launch, call, resolving->context->span)) {
        imported->skewed++;
        imported->untimed += tl_codes_get(resolving->context->codes, launch->code)->kind ==
                             TL_PB(CODE__KIND__KERNEL);
        launch->duration_ns = 0;
    }
    if (launch->duration_ns == 0) {
        launch->start_ns = resolving->previous_start_ns;
        return;
    }
    struct tl_time_range own = {.start_ns = launch->start_ns,
                                .end_ns = launch->start_ns + launch->duration_ns};
    resolving->previous_start_ns = own.start_ns;
    resolving->all.start_ns = TL_MIN(resolving->all.start_ns, own.start_ns);
    resolving->all.end_ns = TL_MAX(resolving->all.end_ns, own.end_ns);
    if (own.start_ns >= resolving->last.start_ns)
        resolving->last = own;
}

static void resolve(void *user, struct tl_launch *launch)
{
    struct resolving *resolving = user;
    struct tl_parse_context *context = resolving->context;
    const struct tl_call *call = tl_cpu_events_resolve(context->cpu_events, launch);
    check_times(resolving, launch, call);
    tl_host_timeline_add_launch(&context->timeline, launch, call);
    tl_step_marks_add_launch(&context->marks, launch, resolving->position++, call);
}

/* As in a live run, a few ranks stand for all. They are spread evenly, so that they fall in
 * different stages of a pipeline. */
static bool keeps_operators(const tl_source *source)
{
    enum { RANKS = 4 };
    bool keeps = !tl_source_has_rank(source) || (source->world_size == 0 && source->rank < RANKS);
    for (uint64_t nth = 0; nth < RANKS && source->world_size > 0; nth++)
        keeps |= source->rank == (source->world_size - 1) * nth / (RANKS - 1);
    return keeps;
}

/* The second pass. With all CPU events known, it gives each spilled launch its tag, checks its
 * times against its CUDA call, and assigns it to a step. */
static enum tl_status resolve_launches(struct tl_imported_files *all,
                                       struct tl_parse_context *context,
                                       struct tl_imported_file *imported, struct tl_err *err)
{
    struct tl_time_range spilled = {.start_ns = imported->start_ns, .end_ns = imported->end_ns};
    struct resolving resolving = {.context = context,
                                  .imported = imported,
                                  .checks_clock =
                                      !tl_all_launches_are_skewed(spilled, context->span),
                                  .all.start_ns = UINT64_MAX};
    enum tl_status rc =
        tl_launch_spill_rewrite(all->spill, imported->launch_range, resolve, &resolving, err);
    imported->steps = tl_step_marks_finish(&context->marks, &all->arena, context->damage.cut_off,
                                           imported->launches);
    /* Only the reducer finds late ends (trace/reduce/late_ends.h), but one must not distort the
     * range that --shift-to-now uses. So an end far beyond that of the last launch is ignored. */
    struct tl_time_range timed = resolving.all, last = resolving.last;
    bool has_late_end = timed.end_ns - last.end_ns > last.end_ns - timed.start_ns + TL_SECOND;
    imported->start_ns = timed.start_ns;
    imported->end_ns = has_late_end ? last.end_ns : timed.end_ns;
    return rc;
}

/* For a file that is in a known format, and gave nothing to store. */
static enum tl_status refuse_empty(const struct tl_trace_damage *damage, struct tl_err *err)
{
    if (damage->skipped > 0 && damage->first_line > 0)
        return tl_err_set(
            err, TL_INVALID,
            "it has no event that can be used; %" PRIu64 " skipped, of which the first "
            "is on line %" PRIu64 " (byte %" PRIu64 ") and has %s",
            damage->skipped, damage->first_line, damage->first_byte, damage->first_fault);
    if (damage->skipped > 0)
        return tl_err_set(err, TL_INVALID,
                          "it has no entry that can be used; %" PRIu64 " skipped, the first: %s",
                          damage->skipped, damage->first_fault);
    return tl_err_set(
        err, TL_INVALID, "%s",
        damage->cut_off
            ? "it is cut off or damaged before anything that can be used; copy it again"
            : "it holds no GPU work, nor anything else to store; did the tool record any?");
}

static void reset(struct spilling *spilling, struct tl_imported_file *imported)
{
    struct tl_parse_context *context = spilling->context;
    *imported = (struct tl_imported_file){.start_ns = UINT64_MAX,
                                          .events_from = spilling->all->event_spill.size_bytes};
    spilling->imported = imported;
    size_t kept_bytes = offsetof(struct tl_parse_context, source);
    memset((char *)context + kept_bytes, 0, sizeof *context - kept_bytes);
    context->source = TL_NEW(context->arena, source);
}

static bool clocks_agree(const struct tl_parse_context *context,
                         const struct tl_imported_file *imported)
{
    struct tl_time_range launches = {.start_ns = imported->start_ns, .end_ns = imported->end_ns};
    return imported->skewed == 0 && !tl_all_launches_are_skewed(launches, context->span);
}

static void end_process(struct spilling *spilling)
{
    struct tl_imported_files *all = spilling->all;
    struct tl_parse_context *context = spilling->context;
    struct tl_imported_file *imported = spilling->imported;
    imported->format = context->format;
    imported->is_archive = context->is_archive;
    imported->totals = context->totals;
    for (size_t i = 0; i < context->totals.count; i++)
        count_launches(spilling, &context->totals.items[i].first, context->totals.items[i].count);
    if (context->marks.past_limit)
        tl_sink_left_out(&context->sink, "the steps after the first 262,144");
    if (spilling->rc == TL_OK)
        spilling->rc =
            tl_launch_spill_end_range(all->spill, &imported->launch_range, &spilling->err);
    if (spilling->rc == TL_OK && context->cpu_events != NULL)
        spilling->rc = resolve_launches(all, context, imported, &spilling->err);
    imported->events_until = all->event_spill.size_bytes;
    if (spilling->rc == TL_OK && context->cpu_events != NULL && keeps_operators(context->source))
        tl_cpu_events_emit_operators(context->cpu_events);
    /* A cut-off file lacks events of the host's or of the GPU's, and one whose clocks disagree
     * cannot lay them over each other. */
    if (spilling->rc == TL_OK && context->cpu_events != NULL && !context->damage.cut_off &&
        clocks_agree(context, imported))
        spilling->rc = tl_idle_split(&context->timeline, imported->steps, &context->sink,
                                     &all->arena, &imported->idle, &spilling->err);
    imported->derived_until = all->event_spill.size_bytes;
    tl_cpu_events_free(context->cpu_events);
    tl_step_marks_free(&context->marks);
    tl_host_timeline_free(&context->timeline);
}

static void begin_process(void *user)
{
    struct spilling *spilling = user;
    struct tl_parse_context *context = spilling->context;
    if (context->cpu_events != NULL) {
        spilling->has_several = true;
        end_process(spilling);
        describe(spilling, context);
        struct tl_imported_file *next = tl_arena_alloc(&spilling->all->arena, sizeof *next);
        spilling->imported->next = next;
        reset(spilling, next);
    }
    context->cpu_events = tl_cpu_events_new(context->codes, &context->sink);
}

enum tl_status tl_imported_file_read(struct tl_imported_files *all,
                                     const struct tl_found_file *file,
                                     struct tl_input_progress progress,
                                     struct tl_imported_file *imported, struct tl_err *err)
{
    struct spilling spilling = {.all = all};
    struct tl_map blobs = {0};
    struct tl_parse_context context = {
        .path = file->path,
        .cache_entries = file->cache_entries,
        .identity =
            file->identity != 0 ? file->identity : tl_hash_text(0, tl_text_file_name(file->path)),
        .codes = &all->codes,
        .arena = &all->arena,
        .each = spill_launch,
        .sink = {.event = spill_event,
                 .blob = spill_blob,
                 .left_out = note_left_out,
                 .user = &spilling,
                 .blobs_sent = &blobs},
        .begin_process = begin_process};
    spilling.context = &context;
    reset(&spilling, imported);
    enum tl_status rc = tl_import_read(&context, progress, err);
    end_process(&spilling);
    imported->notes = context.notes;
    tl_map_free(&blobs);
    if (spilling.rc != TL_OK || all->event_spill.rc != TL_OK) {
        *err = all->event_spill.rc != TL_OK ? all->event_spill.err : spilling.err;
        return TL_IO;
    }
    if (rc == TL_OK && imported->launches + imported->events == 0 && !context.is_archive &&
        !context.has_host_events)
        rc = refuse_empty(&context.damage, err);
    if (rc == TL_OK)
        describe(&spilling, &context);
    return rc == TL_OK ? TL_OK : TL_INVALID;
}

void tl_imported_files_free(struct tl_imported_files *all)
{
    tl_launch_spill_close(all->spill);
    tl_event_spill_close(&all->event_spill);
    tl_map_free(&all->bases);
    tl_codes_free(&all->codes);
    tl_arena_free(&all->arena);
}
