/* `tlens collectives`: lists a run's collectives with their bandwidth, and the ranks that the
 * others wait for. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/table.h"
#include "cli/view/units.h"
#include "model/collectives.h"
#include "model/names.h"

#define FORMAT(...) tl_arena_printf(arena, __VA_ARGS__)
#define SPLIT(name) TL_PB(COLLECTIVE_ROW__SPLIT__##name)

/* A rank is listed if the others wait for it for this share of the time. */
#define CAUSED_SHARE_MIN 0.005

enum { TABLE_ROWS = 30, RANKS_SHOWN_MAX = 8, GROUPS_SHOWN_MAX = 8 };

static const char *name_of(struct tl_arena *arena, const tl_collective_row *row)
{
    if (row->kind != TL_COLLECTIVE(UNKNOWN))
        return tl_collective_kind_text(row->kind);
    struct tl_strings names = {0};
    tl_strings_push(arena, &names, row->kernel);
    tl_names_shorten(arena, &names);
    return names.items[0];
}

/* `bound` goes before a figure that is only a bound. */
static const char *split_text(struct tl_arena *arena, const tl_collective_row *row,
                              const char *figure, const char *bound)
{
    return row->split == SPLIT(UNKNOWN) || *figure == '\0' ? ""
           : row->split == SPLIT(AT_MOST)
               ? FORMAT("%s%s", bound, figure)
               : tl_format_estimate(arena, figure, row->split == SPLIT(ESTIMATED));
}

static void add_row(struct tl_table *table, const tl_collective_row *row)
{
    struct tl_arena *arena = table->arena;
    const struct tl_table_style figure = {.right = true};
    tl_table_cell(table, "COLLECTIVE", (struct tl_table_style){.shrinks = true},
                  name_of(arena, row));
    tl_table_cell(table, "GROUP", (struct tl_table_style){.shrinks = true, .drop_order = 3},
                  *row->description != '\0' ? row->description : row->group);
    tl_table_cell(table, "RANKS", (struct tl_table_style){.shrinks = true}, row->ranks);
    tl_table_cell(table, "SIZE", figure, row->bytes > 0 ? tl_format_bytes(arena, row->bytes) : "");
    tl_table_cell(table, "BLOCKS", figure,
                  row->blocks > 0 ? tl_format_count(arena, row->blocks) : "");
    tl_table_cell(table, "DTYPE", (struct tl_table_style){.drop_order = 6}, row->dtype);
    tl_table_cell(
        table, "ALGORITHM", (struct tl_table_style){.drop_order = 5},
        FORMAT("%s%s%s", row->algorithm, *row->protocol != '\0' ? "/" : "", row->protocol));
    tl_table_cell(table, "LAUNCHES", (struct tl_table_style){.right = true, .drop_order = 4},
                  tl_format_count(arena, row->launches));
    tl_table_cell(table, "TOTAL", (struct tl_table_style){.right = true, .drop_order = 2},
                  tl_format_duration(arena, row->total_ns));
    tl_table_cell(table, "TRANSFER", figure,
                  split_text(arena, row, tl_format_duration(arena, row->transfer_ns), "<"));
    tl_table_cell(table, "WAITING", figure,
                  split_text(arena, row, tl_format_duration(arena, row->waiting_ns), ">"));
    tl_table_cell(table, "BUS BANDWIDTH", figure,
                  split_text(arena, row, tl_format_rate(arena, row->bus_bytes_per_s, "B/s"), ">"));
    tl_table_cell(table, "HIDDEN", (struct tl_table_style){.right = true, .drop_order = 1},
                  row->hidden_case != 0 ? tl_format_share(arena, row->hidden_share) : "");
}

static int most_waited_for_first(const void *a, const void *b)
{
    const tl_rank_waits *x = *(tl_rank_waits *const *)a, *y = *(tl_rank_waits *const *)b;
    return x->caused_ns != y->caused_ns ? TL_COMPARE(y->caused_ns, x->caused_ns)
                                        : TL_COMPARE(x->rank, y->rank);
}

static void print_ranks(struct tl_arena *arena, tl_collectives_response *found)
{
    struct tl_table table = {.arena = arena};
    double matched_ns = (double)TL_MAX(found->matched_ns, 1);
    size_t count = 0;
    tl_sort(found->ranks, found->n_ranks, sizeof *found->ranks, most_waited_for_first);
    while (count < found->n_ranks &&
           (double)found->ranks[count]->caused_ns >= CAUSED_SHARE_MIN * matched_ns)
        count++;
    for (size_t i = 0; i < TL_MIN(count, (size_t)RANKS_SHOWN_MAX); i++) {
        const tl_rank_waits *rank = found->ranks[i];
        const struct {
            const char *title;
            uint64_t time_ns;
        } shares[] = {{"OTHERS WAIT", rank->caused_ns},
                      {"FOR KERNELS", rank->by_kernels_ns},
                      {"FOR HOST", rank->by_host_ns},
                      {"FOR TRANSFERS", rank->by_transfers_ns},
                      {"IT WAITS", rank->waited_ns}};
        tl_table_cell(&table, "RANK", (struct tl_table_style){.right = true},
                      FORMAT("%" PRIu32, rank->rank));
        tl_table_cell(&table, "HOST", (struct tl_table_style){.shrinks = true}, rank->host);
        for (size_t j = 0; j < TL_COUNT(shares); j++)
            tl_table_cell(&table, shares[j].title, (struct tl_table_style){.right = true},
                          tl_format_share(arena, (double)shares[j].time_ns / matched_ns));
    }
    tl_print_heading("Who is waited for, as a share of %s",
                     tl_format_duration(arena, found->matched_ns));
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    if (count == 0)
        tl_print_line("No rank holds up the others for %s of the time.",
                      tl_format_share(arena, CAUSED_SHARE_MIN));
    if (count > RANKS_SHOWN_MAX)
        tl_print_line("And %zu more ranks; --json lists all.", count - RANKS_SHOWN_MAX);
}

static void print_groups(struct tl_arena *arena, const tl_collectives_response *found)
{
    struct tl_table table = {.arena = arena};
    const struct tl_table_style figure = {.right = true}, shrinks = {.shrinks = true};
    for (size_t i = 0; i < TL_MIN(found->n_groups, (size_t)GROUPS_SHOWN_MAX); i++) {
        const tl_group_counts *group = found->groups[i];
        tl_table_cell(&table, "GROUP", shrinks,
                      *group->description != '\0' ? group->description : group->group);
        tl_table_cell(&table, "RANKS", shrinks, group->ranks);
        tl_table_cell(&table, "COLLECTIVES", figure, tl_format_count(arena, group->collectives));
        tl_table_cell(&table, "SENDS AND RECEIVES", figure,
                      group->transfers > 0 ? tl_format_count(arena, group->transfers) : "");
        tl_table_cell(&table, "BYTES OF ALL RANKS", figure, tl_format_bytes(arena, group->bytes));
    }
    tl_print_heading("Calls in the whole run, timed or not");
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    if (found->n_groups > GROUPS_SHOWN_MAX)
        tl_print_line("And %zu more groups; --json lists all.", found->n_groups - GROUPS_SHOWN_MAX);
}

static void print_text(struct tl_arena *arena, tl_collectives_response *found)
{
    if (found->n_collectives == 0) {
        tl_print_line("%s has no timed collective.", found->run);
        return;
    }
    double wall_ns = (double)TL_MAX(found->wall_ns, 1),
           total_ns = (double)TL_MAX(found->total_ns, 1);
    tl_print_line("%s: collectives that nothing overlaps take %s of the time; compute hides %s of "
                  "all their time",
                  found->run, tl_format_share(arena, (double)found->exposed_ns / wall_ns),
                  tl_format_share(arena, 1 - (double)found->exposed_ns / total_ns));
    putchar('\n');
    struct tl_table table = {.arena = arena};
    for (size_t i = 0; i < found->n_collectives; i++)
        add_row(&table, found->collectives[i]);
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    if (found->n_ranks > 0)
        print_ranks(arena, found);
}

int tl_command_collectives(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    struct tl_filter_options filter = {0};
    struct tl_output output = {0};
    const struct tl_option table[] = {
        {"job", "JOB", "the latest run of this job", .text = &filter.job},
        {"run", "RUN", "this run, which may also be named without --run", .text = &filter.run},
        {"since", "TIME", "only from this time on, such as 10m", .text = &filter.since},
        {"until", "TIME", "only up to this time", .text = &filter.until},
        {0},
    };
    const struct tl_options options = {
        .program = "tlens collectives",
        .usage = "[OPTIONS] [RUN]",
        .about = "Lists a run's collectives by group and size, with their transfer, waiting and "
                 "bandwidth,\nand the ranks that the others wait for. Without RUN, it takes the "
                 "latest.",
        .tables = {table, tl_output_options(&output), tl_target_options(&target)},
        .operands = &filter.operands,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    tl_collectives_request request = TL_PB(COLLECTIVES_REQUEST__INIT);
    tl_collectives_response *found;
    if (tl_output_resolve(&output, TABLE_ROWS, &err) != TL_OK ||
        tl_filter_make(&filter, arena, &request.filter, &err) != TL_OK ||
        tl_remote_call_once(&target, TL_METHOD_COLLECTIVES, &request, TL_TYPE(collectives_response),
                            arena, &found, &err) != TL_OK)
        return tl_command_fail(&err);
    size_t matched = found->n_collectives;
    if (output.limit > 0)
        found->n_collectives = TL_MIN(matched, output.limit);
    if (output.json)
        tl_output_json(found);
    else if (output.csv)
        tl_output_csv(arena,
                      "kind,group,description,ranks,group_size,bytes,dtype,algorithm,protocol,"
                      "launches,total_ns,split,transfer_ns,waiting_ns,bus_bytes_per_s,hidden_share,"
                      "kernel",
                      found->collectives, found->n_collectives);
    else if (*found->run != '\0')
        print_text(arena, found);
    if (!output.json && !output.csv && found->n_groups > 0)
        print_groups(arena, found);
    if (*found->run == '\0')
        tl_note_nothing(arena, found->coverage->runs > 0 ? "timed launch" : "run", request.filter,
                        found->coverage, found->suggestions, found->n_suggestions);
    tl_note_cut(arena, found->n_collectives, matched);
    for (size_t i = 0; !output.json && i < found->n_notes; i++)
        tl_note("Note: %s.", found->notes[i]);
    if (!output.json)
        tl_note_gaps(arena, found->coverage);
    return 0;
}
