/* The text of `tlens why --idle`, and the parts of it that `tlens status` shares. */
#include "cli/view/host.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/view/print.h"
#include "cli/view/table.h"
#include "cli/view/units.h"
#include "model/host_time.h"

#define FORMAT(...) tl_arena_printf(arena, __VA_ARGS__)
#define SHARE(share) tl_format_share(arena, share)
#define STACK_SHARE_MIN 0.02

enum { STACKS_SHOWN_MAX = 5 };

static const char *line_of(struct tl_arena *arena, const tl_idle_row *cause)
{
    return *cause->file != '\0' ? FORMAT("%s:%" PRIu32, tl_text_file_name(cause->file), cause->line)
                                : "";
}

const char *tl_format_idle_cause(struct tl_arena *arena, const tl_idle_row *cause)
{
    return *cause->file != '\0' ? FORMAT("%s (%s)", cause->name, line_of(arena, cause))
                                : cause->name;
}

void tl_print_frames(const tl_stack *stack)
{
    for (size_t i = 0; stack != NULL && i < stack->n_frames; i++) {
        const tl_stack_frame *frame = stack->frames[i];
        if (*frame->file == '\0') /* An operator or annotation of a trace. */
            tl_print_line("    %s", frame->function);
        else
            tl_print_line("    %s:%" PRIu32 " in %s", frame->file, frame->line, frame->function);
    }
}

static void add_row(struct tl_table *table, const tl_idle_row *cause, bool at_most)
{
    struct tl_arena *arena = table->arena;
    const struct tl_table_style right = {.right = true};
    tl_table_cell(table, "THE GPU WAITS FOR", (struct tl_table_style){0}, cause->name);
    tl_table_cell(table, at_most ? "AT MOST" : "SHARE", right, SHARE(cause->share));
    tl_table_cell(table, "A STEP", right,
                  cause->step_ns > 0 ? tl_format_duration(arena, cause->step_ns) : "");
    tl_table_cell(table, "ABOVE ALL AT", (struct tl_table_style){.shrinks = true},
                  line_of(arena, cause));
}

static void print_usage(struct tl_arena *arena, const char *who, const tl_process_usage *usage)
{
    tl_print_line("%s: %.2f CPUs; waiting for a CPU %s and for I/O %s of the time; %.1f major page "
                  "faults a second",
                  who, usage->cpu_share, SHARE(usage->cpu_wait_share), SHARE(usage->io_wait_share),
                  usage->major_faults_per_s);
}

static void print_counters(struct tl_arena *arena, const tl_host_report *host)
{
    putchar('\n');
    print_usage(arena, "the job", host->job);
    if (host->workers != NULL)
        print_usage(arena, FORMAT("its loader's workers (%.0f)", host->worker_count),
                    host->workers);
    if (host->throttled_share > 0)
        tl_print_line("its CPU limit throttles it %s of the time", SHARE(host->throttled_share));
    if (host->n_collections_per_s == TL_GENERATIONS)
        tl_print_line("garbage collection: %s of the time; %.3g, %.3g and %.3g collections a "
                      "second of generations 0, 1 and 2",
                      SHARE(host->collecting_share), host->collections_per_s[0],
                      host->collections_per_s[1], host->collections_per_s[2]);
    if (host->allocator_retries_per_s > 0)
        tl_print_line("the allocator: %.2g retries a second", host->allocator_retries_per_s);
}

static int costliest_first(const void *a, const void *b)
{
    return TL_COMPARE((*(tl_idle_stack *const *)b)->idle_ns, (*(tl_idle_stack *const *)a)->idle_ns);
}

static void print_stacks(struct tl_arena *arena, const tl_host_report *host)
{
    tl_idle_stack **stacks = tl_arena_copy(arena, host->stacks, host->n_stacks * sizeof *stacks);
    tl_sort(stacks, host->n_stacks, sizeof *stacks, costliest_first);
    for (size_t i = 0; i < TL_MIN(host->n_stacks, (size_t)STACKS_SHOWN_MAX); i++) {
        double share = (double)stacks[i]->idle_ns / (double)TL_MAX(host->wall_ns, 1);
        if (share < STACK_SHARE_MIN || stacks[i]->stack == NULL)
            continue;
        putchar('\n');
        tl_print_line("%s, %s:", SHARE(share), tl_idle_cause_name(stacks[i]->cause));
        tl_print_frames(stacks[i]->stack);
    }
}

void tl_print_host(struct tl_arena *arena, const tl_host_report *host)
{
    struct tl_table table = {.arena = arena};
    tl_idle_row rest = TL_PB(IDLE_CAUSE__INIT);
    rest.name = "something else";
    rest.share = host->unexplained_share;
    for (size_t i = 0; i < host->n_causes; i++)
        add_row(&table, host->causes[i], host->at_most);
    if (rest.share > 0)
        add_row(&table, &rest, host->at_most);
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    if (host->job != NULL)
        print_counters(arena, host);
    print_stacks(arena, host);
}
