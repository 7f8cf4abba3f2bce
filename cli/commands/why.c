/* `tlens why`: lists where one run wastes time. It needs no base run to compare with. */
#include <stdio.h>

#include "cli/commands/commands.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/view/host.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/units.h"

#define FORMAT(...) tl_arena_printf(arena, __VA_ARGS__)

static void add_rates(struct tl_arena *arena, struct tl_strings *facts, const tl_throughput *rates)
{
    if (rates->tokens_per_s > 0)
        tl_strings_push(
            arena, facts,
            FORMAT("%s tokens/s", tl_format_count(arena, (uint64_t)(rates->tokens_per_s + 0.5))));
    if (rates->flops_per_s > 0)
        tl_strings_push(arena, facts, tl_format_rate(arena, rates->flops_per_s, "FLOP/s"));
    if (rates->model_flops_utilization > 0)
        tl_strings_push(arena, facts,
                        FORMAT("MFU %s", tl_format_share(arena, rates->model_flops_utilization)));
    if (rates->bytes_per_s > 0)
        tl_strings_push(arena, facts,
                        FORMAT("%s%s", tl_format_rate(arena, rates->bytes_per_s, "B/s"),
                               rates->peak_bytes_per_s > 0
                                   ? FORMAT(" (%.0f %% of peak)",
                                            100 * rates->bytes_per_s / rates->peak_bytes_per_s)
                                   : ""));
}

static void print_causes(const tl_why_response *why)
{
    if (why->n_causes == 0)
        tl_print_line("No known cause costs 1 %% of its time.");
    for (size_t i = 0; i < why->n_causes; i++) {
        tl_print_line("%s", why->causes[i]->text);
        tl_print_line("  %s", why->causes[i]->remedy);
    }
}

static void print_why(struct tl_arena *arena, const tl_why_response *why, bool idle)
{
    struct tl_strings facts = {0}, rates = {0};
    if (why->pace != NULL && why->pace->step_ns > 0)
        tl_strings_push(arena, &facts,
                        FORMAT("%s a step", tl_format_duration(arena, why->pace->step_ns)));
    if (why->pace != NULL && why->pace->idle_case != 0)
        tl_strings_push(arena, &facts,
                        FORMAT("GPU idle %s", tl_format_share(arena, why->pace->idle_share)));
    tl_print_line("%s%s%s", why->run, facts.count > 0 ? ": " : "",
                  tl_join(arena, facts.items, facts.count));
    if (why->throughput != NULL)
        add_rates(arena, &rates, why->throughput);
    if (rates.count > 0)
        tl_print_line("on each GPU: %s", tl_join(arena, rates.items, rates.count));
    putchar('\n');
    if (!idle)
        print_causes(why);
    else if (why->host != NULL)
        tl_print_host(arena, why->host);
    else
        tl_print_line(
            "The causes of its idle time are not known. They come from a trace with CPU events, "
            "and from a PyTorch or JAX job that has run for some seconds after its third step. "
            "A run of under a minute also needs its raw launches, which retention may have "
            "removed.");
    for (size_t i = 0; i < why->n_notes; i++)
        tl_note("Note: %s.", why->notes[i]);
    tl_note_gaps(arena, why->coverage);
}

int tl_command_why(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    struct tl_filter_options filter = {0};
    bool json = false, idle = false;
    const struct tl_option table[] = {
        {"job", "JOB", "the latest run of this job", .text = &filter.job},
        {"run", "RUN", "this run, which may also be named without --run", .text = &filter.run},
        {"idle", NULL, "split all idle time by cause, with the host's counters and stacks",
         .flag = &idle},
        {"json", NULL, "print JSON", .flag = &json},
        {0},
    };
    const struct tl_options options = {
        .program = "tlens why",
        .usage = "[OPTIONS] [RUN]",
        .about = "Lists what a run loses, costliest first: where, what a fix would save, and what "
                 "to try.\nIt needs no base. Without RUN, it takes the latest.",
        .tables = {table, tl_target_options(&target)},
        .operands = &filter.operands,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    tl_why_request request = TL_PB(WHY_REQUEST__INIT);
    tl_why_response *why;
    if (tl_filter_make(&filter, arena, &request.filter, &err) != TL_OK ||
        tl_remote_call_once(&target, TL_METHOD_WHY, &request, TL_TYPE(why_response), arena, &why,
                            &err) != TL_OK)
        return tl_command_fail(&err);
    if (json)
        tl_output_json(why);
    else if (*why->run != '\0')
        print_why(arena, why, idle);
    if (*why->run == '\0')
        tl_note_nothing(arena, why->coverage->runs > 0 ? "timed launch" : "run", request.filter,
                        why->coverage, why->suggestions, why->n_suggestions);
    return 0;
}
