/* The table of a run's sources: state, timing mode, and the kernels that each last ran. */
#include "cli/view/status.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/view/hang.h"
#include "cli/view/host.h"
#include "cli/view/print.h"
#include "cli/view/table.h"
#include "cli/view/units.h"
#include "model/names.h"

#define STATE(name) TL_PB(SOURCE_STATUS__STATE__##name)

/* The kernel names shown for each source, and their number. */
enum { FINISHED, RUNNING, LAST_QUEUED, KERNELS };
enum { STACKS_SHOWN_MAX = 4 };

const char *tl_format_end(struct tl_arena *arena, tl_source_end end, uint32_t exit_status,
                          const tl_source_progress *progress)
{
    static const char *const ENDS[] = {"running", "killed or crashed", "cut off", "finished"};
    if (end == TL_PB(SOURCE__END__FAILED))
        return tl_arena_printf(arena, "exit %" PRIu32, exit_status);
    if (end == TL_PB(SOURCE__END__DISCONNECTED) && progress != NULL && progress->stopped_ns > 0)
        return "stopped, then died";
    if (end == TL_PB(SOURCE__END__LOST))
        return "lost";
    return end < TL_COUNT(ENDS) ? ENDS[end] : "?";
}

const char *tl_format_pace(struct tl_arena *arena, const tl_pace *pace)
{
    struct tl_strings parts = {0};
    if (pace != NULL && pace->step_ns > 0)
        tl_strings_push(arena, &parts,
                        tl_arena_printf(arena, "%s a %sstep",
                                        tl_format_duration(arena, pace->step_ns),
                                        pace->found ? "found " : ""));
    if (pace != NULL && pace->idle_case != 0)
        tl_strings_push(
            arena, &parts,
            tl_arena_printf(arena, "GPU idle %s", tl_format_share(arena, pace->idle_share)));
    return tl_text_join(arena, parts.items, parts.count, ", ");
}

static const char *format_state(struct tl_arena *arena, const tl_source_status *s)
{
    static const char *const STATES[] = {"working", "stuck", "waiting", "stopped", "silent"};
    return s->state == STATE(ENDED)      ? tl_format_end(arena, s->end, s->exit_status, s->progress)
           : s->state < TL_COUNT(STATES) ? STATES[s->state]
                                         : "?";
}

static const char *format_timing(struct tl_arena *arena, const tl_source_status *s)
{
    static const char *const TIMINGS[] = {"every launch", "every kernel", "in bursts", "paused",
                                          "staying out"};
    const tl_source_progress *progress = s->progress;
    if (progress != NULL && progress->timing == TL_PB(PROGRESS__TIMING__IN_STRETCHES) &&
        progress->interval_ns > 0)
        return tl_arena_printf(arena, "a burst every %s",
                               tl_format_duration(arena, progress->interval_ns));
    return progress != NULL && progress->timing < TL_COUNT(TIMINGS) ? TIMINGS[progress->timing]
                                                                    : "";
}

static const char *format_clock(struct tl_arena *arena, const tl_source_progress *progress)
{
    return progress != NULL && progress->n_gpus > 0 && progress->gpus[0]->sm_mhz > 0
               ? tl_arena_printf(arena, "%" PRIu32, progress->gpus[0]->sm_mhz)
               : "";
}

static void add_source(struct tl_table *table, const tl_source_status *s, char *const *kernels,
                       uint64_t now_ns)
{
    struct tl_arena *arena = table->arena;
    const tl_source *source = s->source;
    const struct tl_table_style name = {.shrinks = true};
    bool ranked = tl_source_has_rank(source), at_rest = s->since_ns > 0;
    tl_table_cell(table, "RANK", (struct tl_table_style){.right = true},
                  ranked ? tl_arena_printf(arena, "%" PRIu32, source->rank) : "");
    tl_table_cell(table, "HOST", (struct tl_table_style){.shrinks = true, .drop_order = 2},
                  source->host);
    tl_table_cell(table, "PID",
                  (struct tl_table_style){.right = true, .drop_order = ranked ? 7 : 1},
                  source->pid > 0 ? tl_arena_printf(arena, "%" PRIu32, source->pid) : "");
    tl_table_cell(table, "STATE", (struct tl_table_style){0}, format_state(arena, s));
    tl_table_cell(table, "SINCE", (struct tl_table_style){.drop_order = 4},
                  at_rest ? tl_format_instant(arena, s->since_ns) : "");
    tl_table_cell(table, "FOR", (struct tl_table_style){.right = true, .drop_order = 1},
                  at_rest && s->state != STATE(ENDED) && now_ns > s->since_ns
                      ? tl_format_duration(arena, now_ns - s->since_ns)
                      : "");
    tl_table_cell(table, "TIMING", (struct tl_table_style){.drop_order = 5},
                  format_timing(arena, s));
    tl_table_cell(table, "MHZ", (struct tl_table_style){.right = true, .drop_order = 6},
                  format_clock(arena, s->progress));
    tl_table_cell(table, "PEAK MEMORY", (struct tl_table_style){.right = true, .drop_order = 8},
                  s->progress != NULL && s->progress->peak_memory_bytes > 0
                      ? tl_format_bytes(arena, s->progress->peak_memory_bytes)
                      : "");
    tl_table_cell(table, "LAST FINISHED", name, kernels[FINISHED]);
    tl_table_cell(table, "RUNNING", name, kernels[RUNNING]);
    tl_table_cell(table, "LAST LAUNCHED", (struct tl_table_style){.shrinks = true, .drop_order = 3},
                  kernels[LAST_QUEUED]);
}

/* From 0 for a healthy source to 3 for one that may be holding up the others. */
static int urgency_of(const tl_source_status *s)
{
    if (s->state == STATE(WORKING) || s->end == TL_PB(SOURCE__END__FINISHED))
        return s->n_troubles > 0;
    return s->state == STATE(WAITING) ? 2 : 3;
}

/* Most of a hung job's ranks are in one place, so a stack is shown once, with the first that has
 * it. */
static void print_stacks(const tl_source_status *const *shown, size_t count)
{
    struct tl_map printed = {0};
    for (int urgency = 3; urgency >= 2; urgency--)
        for (size_t i = 0; i < count && printed.count < STACKS_SHOWN_MAX; i++) {
            const tl_source *source = shown[i]->source;
            tl_stack *stack = shown[i]->progress != NULL ? shown[i]->progress->stack : NULL;
            if (stack == NULL || urgency_of(shown[i]) != urgency ||
                tl_map_get(&printed, tl_message_hash(stack)) != NULL)
                continue;
            bool ranked = tl_source_has_rank(source);
            tl_map_put(&printed, tl_message_hash(stack), stack);
            tl_print_line("%s %" PRIu32 " %s at:", ranked ? "rank" : "pid",
                          ranked ? source->rank : source->pid,
                          shown[i]->state == STATE(ENDED) ? "was" : "is");
            tl_print_frames(stack);
        }
    tl_map_free(&printed);
}

static void print_sources(struct tl_arena *arena, const tl_run_status *run, uint64_t now_ns,
                          size_t rows_max)
{
    const tl_source_status **shown = NULL;
    struct tl_strings kernels = {0};
    size_t count = 0;
    for (int urgency = run->n_sources > rows_max ? 3 : 0; urgency >= 0; urgency--)
        for (size_t i = 0; i < run->n_sources && count < rows_max; i++) {
            const tl_source_progress *progress = run->sources[i]->progress;
            if (run->n_sources > rows_max && urgency_of(run->sources[i]) != urgency)
                continue;
            TL_ARENA_PUSH(arena, shown, count, run->sources[i]);
            tl_strings_push(arena, &kernels, progress != NULL ? progress->finished : "");
            tl_strings_push(arena, &kernels, progress != NULL ? progress->running : "");
            tl_strings_push(arena, &kernels, progress != NULL ? progress->last_queued : "");
        }
    tl_names_shorten(arena, &kernels);
    struct tl_table table = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        add_source(&table, shown[i], kernels.items + KERNELS * i, now_ns);
    if (count > 0)
        putchar('\n');
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    if (count < run->n_sources)
        tl_print_line("and %zu more", run->n_sources - count);
    for (size_t i = 0; i < count; i++) {
        const tl_source *source = shown[i]->source;
        bool ranked = tl_source_has_rank(source);
        if (shown[i]->n_troubles > 0)
            tl_print_line("%s %" PRIu32 ": %s", ranked ? "rank" : "pid",
                          ranked ? source->rank : source->pid,
                          tl_text_join(arena, shown[i]->troubles, shown[i]->n_troubles, "; "));
    }
    print_stacks(shown, count);
}

void tl_print_status(struct tl_arena *arena, const tl_run_status *run, uint64_t now_ns,
                     size_t rows_max)
{
    const char *pace = tl_format_pace(arena, run->pace);
    tl_print_line("%s (%s): %s%s%s", run->name, run->job,
                  run->hang != NULL   ? (run->live ? "hangs" : "hung")
                  : !run->live        ? "ended"
                  : run->n_causes > 0 ? "held up"
                                      : "running",
                  *pace != '\0' ? "; " : "", pace);
    if (run->idle_cause != NULL && run->n_causes == 0)
        tl_print_line("  for %s of the time, the GPU waits for: %s",
                      tl_format_share(arena, run->idle_cause->share),
                      tl_format_idle_cause(arena, run->idle_cause));
    for (size_t i = 0; i < run->n_causes; i++)
        tl_print_line("  %s", run->causes[i]);
    tl_print_hang(arena, run, rows_max);
    print_sources(arena, run, now_ns, rows_max);
}
