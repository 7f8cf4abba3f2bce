/* `tlens hosts`: ranks GPUs and their hosts against peers that ran the same work. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/view/gpu_problems.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/table.h"
#include "cli/view/units.h"

enum { TABLE_ROWS = 30 };

static const char *format_ratio(struct tl_arena *arena, double ratio)
{
    /* Through an integer, as a double would keep the sign of -0.0. */
    return tl_arena_printf(arena, "%+.1f %%", (double)lround(1000 * (ratio - 1)) / 10);
}

static void print_table(struct tl_arena *arena, const tl_hosts_response *hosts)
{
    struct tl_table table = {.arena = arena};
    const struct tl_table_style figure = {.right = true};
    for (size_t i = 0; i < hosts->n_gpus; i++) {
        const tl_gpu_comparison *gpu = hosts->gpus[i];
        tl_table_cell(&table, "HOST", (struct tl_table_style){.shrinks = true}, gpu->host);
        tl_table_cell(&table, "GPU", (struct tl_table_style){.shrinks = true}, gpu->uuid);
        tl_table_cell(&table, "MODEL", (struct tl_table_style){.drop_order = 4}, gpu->model);
        tl_table_cell(&table, "VS PEERS", figure, format_ratio(arena, gpu->ratio));
        tl_table_cell(&table, "ITS HOST", figure, format_ratio(arena, gpu->host_ratio));
        tl_table_cell(&table, "STRAGGLED", figure,
                      tl_arena_printf(arena, "%" PRIu64 " of %" PRIu64, gpu->straggled, gpu->runs));
        tl_table_cell(&table, "COMPARED", (struct tl_table_style){.right = true, .drop_order = 3},
                      tl_format_duration(arena, gpu->total_ns));
        tl_table_cell(&table, "JOBS", (struct tl_table_style){.shrinks = true, .drop_order = 2},
                      tl_join(arena, gpu->jobs, gpu->n_jobs));
    }
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
}

int tl_command_hosts(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    struct tl_filter_options filter = {0};
    struct tl_output output = {0};
    const struct tl_options options = {
        .program = "tlens hosts",
        .usage = "[OPTIONS]",
        .about = "Ranks GPUs and their hosts against peers that ran the same work, over all jobs.",
        .tables = {tl_filter_options(&filter), tl_output_options(&output),
                   tl_target_options(&target)},
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    tl_hosts_request request = TL_PB(HOSTS_REQUEST__INIT);
    tl_hosts_response *hosts;
    if (tl_output_resolve(&output, TABLE_ROWS, &err) != TL_OK ||
        tl_filter_make(&filter, arena, &request.filter, &err) != TL_OK ||
        tl_remote_call_once(&target, TL_METHOD_HOSTS, &request, TL_TYPE(hosts_response), arena,
                            &hosts, &err) != TL_OK)
        return tl_command_fail(&err);
    size_t matched = hosts->n_gpus;
    if (output.limit > 0)
        hosts->n_gpus = TL_MIN(matched, output.limit);
    if (output.json)
        tl_output_json(hosts);
    else if (output.csv)
        tl_output_csv(arena, "host,uuid,model,ratio,host_ratio,total_ns,runs,straggled",
                      hosts->gpus, hosts->n_gpus);
    else if (matched > 0)
        print_table(arena, hosts);
    if (!output.json && !output.csv)
        tl_print_gpu_problems(arena, hosts->problems, hosts->n_problems, output.limit);
    if (matched == 0)
        tl_note_nothing(arena, "GPU with a peer", request.filter, hosts->coverage,
                        hosts->suggestions, hosts->n_suggestions);
    if (matched == 0 && hosts->coverage->runs > 0)
        tl_note("A peer is another GPU that ran the same work. Sources count as on one GPU unless "
                "their host or GPU differs, and many traces name neither.");
    tl_note_cut(arena, hosts->n_gpus, matched);
    if (!output.json)
        tl_note_gaps(arena, hosts->coverage);
    for (size_t i = 0; !output.json && i < hosts->n_notes; i++)
        tl_note("Note: %s.", hosts->notes[i]);
    return 0;
}
