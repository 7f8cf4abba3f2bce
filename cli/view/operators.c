/* Every row fills every column, and a table leaves out the columns that stay empty. */
#include "cli/view/operators.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/units.h"
#include "model/operators.h"

#define VERDICT(name) TL_PB(OPERATOR_DIFF__VERDICT__##name)

enum { CHANGES_SHOWN_MAX = 8, RUNS_NAMED_MAX = 3 };

static void add_names(struct tl_table *table, const tl_operator_row *row)
{
    const char *line = tl_operator_line_text(table->arena, row);
    bool is_unnamed =
        *row->name == '\0' && *row->module == '\0' && *line == '\0' && *row->phase == '\0';
    tl_table_cell(table, "OPERATOR", (struct tl_table_style){.shrinks = true}, row->name);
    tl_table_cell(table, "MODULE", (struct tl_table_style){.shrinks = true},
                  is_unnamed ? "(none)" : tl_module_short_name(row->module));
    tl_table_cell(table, "PHASE", (struct tl_table_style){.drop_order = 2}, row->phase);
    tl_table_cell(table, "LINE", (struct tl_table_style){.shrinks = true}, line);
}

static const char *format_peak(struct tl_arena *arena, const tl_operator_row *row)
{
    return row != NULL && row->share_of_peak > 0
               ? tl_arena_printf(arena, "%.0f %%", 100 * row->share_of_peak)
               : "";
}

void tl_operators_print_table(struct tl_arena *arena, tl_operator_row *const *rows, size_t count)
{
    struct tl_table table = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        const tl_operator_row *row = rows[i];
        bool multiplies =
            strcmp(row->class_, "matmul") == 0 || strcmp(row->class_, "attention") == 0;
        add_names(&table, row);
        tl_table_cell(&table, "SHAPE", (struct tl_table_style){.shrinks = true, .drop_order = 5},
                      row->shape);
        tl_table_cell(&table, "TOTAL", (struct tl_table_style){.right = true},
                      tl_format_duration(arena, row->total_ns));
        tl_table_cell(&table, "SHARE", (struct tl_table_style){.right = true},
                      tl_format_share(arena, row->share));
        tl_table_cell(&table, "COMPUTE", (struct tl_table_style){.right = true, .drop_order = 3},
                      tl_format_rate(arena, multiplies ? row->flops_per_s : 0, "FLOP/s"));
        tl_table_cell(&table, "BANDWIDTH", (struct tl_table_style){.right = true, .drop_order = 4},
                      tl_format_rate(arena, row->bytes_per_s, "B/s"));
        tl_table_cell(&table, "OF PEAK", (struct tl_table_style){.right = true, .drop_order = 1},
                      format_peak(arena, row));
    }
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
}

void tl_operators_print_csv(struct tl_arena *arena, const tl_operator_table *table)
{
    tl_output_csv(arena,
                  "name,caller,phase,module,file,line,function,shape,class,calls,launches,total_ns,"
                  "inferred_ns,share,flops_per_s,bytes_per_s,share_of_peak",
                  table->rows, table->n_rows);
}

void tl_operators_note(struct tl_arena *arena, const tl_operator_table *table)
{
    tl_note_cut(arena, table->n_rows, table->rows_matched);
    tl_note("Operators are estimated from a few traced steps of %s, and explain %s of the kernel "
            "time%s.",
            table->n_runs > RUNS_NAMED_MAX ? tl_format_plural(arena, table->n_runs, "run", "runs")
                                           : tl_join(arena, table->runs, table->n_runs),
            tl_format_share(arena, table->share_attributed),
            table->share_inferred >= 0.005
                ? tl_arena_printf(arena, " (%s by kernels like those that were traced)",
                                  tl_format_share(arena, table->share_inferred))
                : "");
    if (table->runs_left_out > 0)
        tl_note("That leaves out %s; choose with --run, --job or --until.",
                tl_format_plural(arena, table->runs_left_out, "older run", "older runs"));
}

void tl_note_where_operators_come_from(void)
{
    tl_note("Operators come from a PyTorch or JAX job after a few steps, unless it runs with "
            "--no-operators, and from a torch.profiler trace with CPU events.");
}

static const char *format_change(struct tl_arena *arena, const tl_operator_diff *row)
{
    switch (row->verdict) {
    case VERDICT(SLOWER):
        return tl_arena_printf(arena, "%.2f× slower", row->ratio);
    case VERDICT(FASTER):
        return tl_arena_printf(arena, "%.2f× faster", 1 / row->ratio);
    case VERDICT(MORE):
    case VERDICT(LESS):
        return tl_arena_printf(arena, "%.2f× as much", row->work_ratio);
    case VERDICT(NEW):
        return "new";
    case VERDICT(GONE):
        return "gone";
    default:
        return row->verdict == VERDICT(SAME) ? "same" : "";
    }
}

/* On other hardware there is no verdict, and the shares of peak are what can be compared. */
static bool is_worth_a_row(const tl_diff_response *diff, const tl_operator_diff *row)
{
    const tl_operator_row *shown = row->in_run != NULL ? row->in_run : row->in_base;
    if (row->verdict == VERDICT(NOT_COMPARABLE))
        return shown->share_of_peak > 0 && shown->share >= 0.02;
    if (diff->verdict == TL_PB(DIFF_RESPONSE__VERDICT__UNCHANGED) || row->verdict == VERDICT(SAME))
        return false;
    return (row->in_run != NULL && row->in_base != NULL) || shown->share >= 0.005;
}

static int largest_first(const void *a, const void *b)
{
    const tl_operator_diff *x = *(tl_operator_diff *const *)a, *y = *(tl_operator_diff *const *)b;
    return TL_COMPARE(llabs(y->cost_ns), llabs(x->cost_ns));
}

struct tl_table tl_operator_changes_table(struct tl_arena *arena, const tl_diff_response *diff,
                                          bool all)
{
    tl_operator_diff **rows = NULL;
    size_t count = 0;
    for (size_t i = 0; i < diff->n_operators; i++)
        if ((diff->operators[i]->in_run != NULL || diff->operators[i]->in_base != NULL) &&
            (all || is_worth_a_row(diff, diff->operators[i])))
            TL_ARENA_PUSH(arena, rows, count, diff->operators[i]);
    tl_sort(rows, count, sizeof *rows, largest_first);
    struct tl_table table = {.arena = arena};
    for (size_t i = 0; i < (all ? count : TL_MIN(count, (size_t)CHANGES_SHOWN_MAX)); i++) {
        const tl_operator_diff *row = rows[i];
        bool has_steps = diff->steps > 0;
        add_names(&table, row->in_run != NULL ? row->in_run : row->in_base);
        tl_table_cell(&table, "CHANGE", (struct tl_table_style){0}, format_change(arena, row));
        tl_table_cell(&table, has_steps ? "A STEP" : "COST", (struct tl_table_style){.right = true},
                      tl_format_change(arena, has_steps ? row->step_ns : row->cost_ns));
        const char *was = format_peak(arena, row->in_base), *now = format_peak(arena, row->in_run);
        tl_table_cell(&table, "OF PEAK", (struct tl_table_style){.right = true, .drop_order = 1},
                      *was != '\0' && *now != '\0' ? tl_arena_printf(arena, "%s → %s", was, now)
                                                   : now);
    }
    return table;
}
