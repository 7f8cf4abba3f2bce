/* The table lists the waits from where the hang began outwards. */
#include "cli/view/hang.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/mem.h"
#include "cli/view/print.h"
#include "cli/view/table.h"
#include "model/rank_state.h"

static void add_wait(struct tl_table *table, const tl_wait *wait)
{
    struct tl_arena *arena = table->arena;
    const struct tl_table_style shrinks = {.shrinks = true};
    tl_table_cell(table, "DEPTH", (struct tl_table_style){.right = true, .drop_order = 3},
                  tl_arena_printf(arena, "%" PRIu32, wait->depth));
    tl_table_cell(table, "COLLECTIVE", shrinks, wait->text);
    tl_table_cell(table, "INSIDE", shrinks,
                  tl_rank_numbers_text(arena, wait->inside, wait->n_inside));
    tl_table_cell(table, "WAITS FOR", shrinks,
                  tl_rank_numbers_text(arena, wait->absent, wait->n_absent));
    tl_table_cell(table, "NO WORD FROM", (struct tl_table_style){.shrinks = true, .drop_order = 1},
                  tl_rank_numbers_text(arena, wait->unheard, wait->n_unheard));
    tl_table_cell(table, "AT", (struct tl_table_style){.shrinks = true, .drop_order = 2},
                  wait->n_calls > 0 ? wait->calls[0]->place : "");
}

static void print_stacks(struct tl_arena *arena, tl_hang_calls *const *calls, size_t count,
                         const char *what)
{
    for (size_t i = 0; i < count; i++)
        if (calls[i]->stack != NULL) {
            tl_print_heading("%s of %s, %s:", what,
                             tl_rank_list_text(arena, calls[i]->ranks, calls[i]->n_ranks),
                             calls[i]->text);
            tl_print_stack(calls[i]->stack);
        }
}

void tl_print_hang(struct tl_arena *arena, const tl_run_status *run, size_t rows_max)
{
    const tl_hang *hang = run->hang;
    if (hang != NULL && (hang->from_files || hang->from_calls) && hang->n_waits > 0) {
        struct tl_table table = {.arena = arena};
        size_t shown = TL_MIN(hang->n_waits, rows_max);
        for (size_t i = 0; i < shown; i++)
            add_wait(&table, hang->waits[i]);
        putchar('\n');
        tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
        if (hang->n_waits + hang->waits_left_out > shown)
            tl_print_line("and %" PRIu64 " more", hang->n_waits + hang->waits_left_out - shown);
        print_stacks(arena, hang->waits[0]->calls, hang->waits[0]->n_calls, "The call");
        print_stacks(arena, hang->last_calls, hang->n_last_calls, "The last call");
    }
    if (run->first_failure != NULL && run->first_failure->stack != NULL) {
        tl_print_heading("The failure of rank %" PRIu32 ":", run->first_failure->rank);
        tl_print_stack(run->first_failure->stack);
    }
}
