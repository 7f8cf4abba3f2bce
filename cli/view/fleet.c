/* A row gives its hours once, and its parts as shares, which can be compared between rows. */
#include "cli/view/fleet.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/view/gpu_problems.h"
#include "cli/view/notes.h"
#include "cli/view/print.h"
#include "cli/view/table.h"
#include "cli/view/units.h"
#include "model/names.h"

#define FORMAT(...) tl_arena_printf(arena, __VA_ARGS__)
#define FIGURE(order) ((struct tl_table_style){.right = true, .drop_order = (order)})

enum { PROBLEMS_SHOWN = 10, UPGRADES_SHOWN = 5 };

/* Hours or money, with three significant digits or as a whole number. A millionth of an hour is 3.6
 * ms. */
static const char *amount_text(struct tl_arena *arena, double amount)
{
    if (amount >= 99.95)
        return tl_format_count(arena, (uint64_t)fmin(amount + 0.5, 0x1p63));
    if (amount < 1e-6)
        return amount > 0 ? "<0.000001" : "0";
    return FORMAT("%.*f", (int)(2 - floor(log10(amount))), amount);
}

static const char *cost_text(struct tl_arena *arena, double cost, const char *currency)
{
    return FORMAT("%s %s",
                  cost >= 0.01 && cost < 99.95 ? FORMAT("%.2f", cost) : amount_text(arena, cost),
                  currency);
}

static const char *part_text(struct tl_arena *arena, double part, double whole)
{
    return part > 0 ? tl_format_share(arena, part / whole) : "";
}

static void add_row(struct tl_table *table, const char *title, const char *name,
                    const tl_fleet_row *row, const char *currency)
{
    struct tl_arena *arena = table->arena;
    double all = row->gpu_hours;
    tl_table_cell(table, title, (struct tl_table_style){.shrinks = true}, name);
    tl_table_cell(table, "GPU-HOURS", FIGURE(0), amount_text(arena, all));
    tl_table_cell(table, "COST", FIGURE(1),
                  row->priced_case != 0 ? cost_text(arena, row->cost, currency) : "");
    tl_table_cell(table, "COMPUTE", FIGURE(0), part_text(arena, row->compute_gpu_hours, all));
    tl_table_cell(table, "COMM", FIGURE(1), part_text(arena, row->communication_gpu_hours, all));
    tl_table_cell(table, "IDLE", FIGURE(0), part_text(arena, row->idle_gpu_hours, all));
    tl_table_cell(table, "START-UP", FIGURE(1), part_text(arena, row->start_up_gpu_hours, all));
    tl_table_cell(table, "HANGS", FIGURE(1), part_text(arena, row->hang_gpu_hours, all));
    tl_table_cell(table, "NOT SEEN", FIGURE(1), part_text(arena, row->not_seen_gpu_hours, all));
    tl_table_cell(table, "RUNS", FIGURE(2), tl_format_count(arena, row->runs));
}

static void print_rows(struct tl_arena *arena, const tl_fleet_response *fleet)
{
    struct tl_table table = {.arena = arena};
    const char *colon = strchr(fleet->by, ':');
    char *title = tl_arena_strdup(arena, colon != NULL ? colon + 1 : fleet->by);
    for (char *at = title; *at != '\0'; at++)
        *at = (char)toupper((unsigned char)*at);
    /* Columns are known by their titles, and a label may be called "cost". */
    title = FORMAT("%s%s", title, colon != NULL ? " " : "");
    for (size_t i = 0; i < fleet->n_rows; i++)
        add_row(&table, title, *fleet->rows[i]->name != '\0' ? fleet->rows[i]->name : "(unknown)",
                fleet->rows[i], fleet->currency);
    if (fleet->rows_matched > 1)
        add_row(&table, title, "(all)", fleet->total, fleet->currency);
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    tl_note_cut(arena, fleet->n_rows, fleet->rows_matched);
}

static void print_idle(struct tl_arena *arena, const tl_fleet_row *total)
{
    const struct {
        const char *name;
        double hours;
    } causes[] = {
        {.name = "waiting for the data loader", .hours = total->idle->data_loader},
        {.name = "compiling or planning in mid-run", .hours = total->idle->compiles},
        {.name = "reading results back", .hours = total->idle->synchronization},
        {.name = "in launch overhead", .hours = total->idle->short_launches},
        {.name = "in garbage collection", .hours = total->idle->garbage_collection},
        {.name = "in checkpoints and other I/O", .hours = total->idle->io},
        {.name = "in the allocator", .hours = total->idle->allocator},
        {.name = "waiting for a CPU", .hours = total->idle->cpu},
        {.name = "in other Python", .hours = total->idle->python},
        {.name = "in pauses outside the steady loop", .hours = total->idle->pauses},
        {.name = "for a reason that is not known", .hours = total->idle->unknown},
    };
    struct tl_table table = {.arena = arena};
    for (size_t i = 0; i < TL_COUNT(causes); i++)
        if (causes[i].hours > 0) {
            tl_table_cell(&table, "IDLE", (struct tl_table_style){0}, causes[i].name);
            tl_table_cell(&table, "GPU-HOURS", FIGURE(0), amount_text(arena, causes[i].hours));
            tl_table_cell(&table, "OF IDLE", FIGURE(0),
                          part_text(arena, causes[i].hours, total->idle_gpu_hours));
        }
    if (table.count > 0) {
        putchar('\n');
        tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
    }
}

static void print_waste(struct tl_arena *arena, const tl_fleet_waste *row, size_t place,
                        const char *currency)
{
    tl_print_line(
        "%2zu. %s%s GPU-hours%s a week in %s%s%s", place,
        row->waste->at_most    ? "Up to "
        : row->waste->at_least ? "At least "
                               : "",
        amount_text(arena, row->weekly_gpu_hours),
        row->priced_case != 0 ? FORMAT(" (%s)", cost_text(arena, row->weekly_cost, currency)) : "",
        row->job, *row->user != '\0' ? FORMAT(", of %s", row->user) : "",
        row->in_latest_run ? "" : "; not in its latest run");
    tl_print_line("    In run %s: %s", row->run, row->waste->text);
    tl_print_line("    %s", row->waste->remedy);
}

static void print_kernels(struct tl_arena *arena, const char *title, tl_fleet_kernel *const *rows,
                          size_t count, const char *currency)
{
    struct tl_table table = {.arena = arena};
    struct tl_strings names = {0};
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        tl_strings_push(arena, &names, rows[i]->name);
    if (*rows[0]->class_ != '\0')
        tl_names_shorten(arena, &names);
    for (size_t i = 0; i < count; i++) {
        const tl_fleet_kernel *row = rows[i];
        bool is_known = row->share_known > 0;
        tl_table_cell(&table, title, (struct tl_table_style){.shrinks = true}, names.items[i]);
        tl_table_cell(&table, "CLASS", (struct tl_table_style){.drop_order = 4}, row->class_);
        tl_table_cell(&table, "GPU-HOURS", FIGURE(0), amount_text(arena, row->gpu_hours));
        tl_table_cell(&table, "COST", FIGURE(3),
                      row->priced_case != 0 ? cost_text(arena, row->cost, currency) : "");
        tl_table_cell(&table, "JOBS", FIGURE(2), tl_format_count(arena, row->jobs));
        tl_table_cell(&table, "OF PEAK", FIGURE(0),
                      is_known ? tl_format_share(arena, row->share_of_peak) : "");
        tl_table_cell(&table, "KNOWN FOR", FIGURE(1),
                      is_known ? tl_format_share(arena, row->share_known) : "");
        tl_table_cell(&table, "HOURS TO GAIN", FIGURE(2),
                      is_known ? amount_text(arena, row->below_peak_gpu_hours) : "");
    }
    putchar('\n');
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
}

void tl_print_fleet(struct tl_arena *arena, const tl_fleet_response *fleet)
{
    print_rows(arena, fleet);
    print_idle(arena, fleet->total);
    if (fleet->n_wastes > 0)
        tl_print_heading("The largest wastes");
    for (size_t i = 0; i < fleet->n_wastes; i++)
        print_waste(arena, fleet->wastes[i], i + 1, fleet->currency);
    print_kernels(arena, "KERNEL", fleet->kernels, fleet->n_kernels, fleet->currency);
    print_kernels(arena, "OPERATOR", fleet->operators, fleet->n_operators, fleet->currency);
    tl_print_gpu_problems(arena, fleet->problems, fleet->n_problems, PROBLEMS_SHOWN);
    struct tl_strings upgrades = {0};
    for (size_t i = 0; i < TL_MIN(fleet->n_upgrades, (size_t)UPGRADES_SHOWN); i++)
        tl_strings_push(arena, &upgrades,
                        FORMAT("%s=%s (%s)", fleet->upgrades[i]->library,
                               fleet->upgrades[i]->version,
                               tl_format_plural(arena, fleet->upgrades[i]->jobs, "job", "jobs")));
    if (fleet->n_upgrades > UPGRADES_SHOWN)
        tl_strings_push(arena, &upgrades,
                        FORMAT("and %zu more", fleet->n_upgrades - UPGRADES_SHOWN));
    if (upgrades.count > 0)
        tl_note("Jobs moved to %s. --upgrade says what that did.",
                tl_join(arena, upgrades.items, upgrades.count));
}

static void print_upgraded_jobs(struct tl_arena *arena, const tl_upgrade_response *upgrade)
{
    static const char *const VERDICTS[] = {"not comparable", "unchanged", "regressed", "improved"};
    struct tl_table table = {.arena = arena};
    for (size_t i = 0; i < upgrade->n_jobs; i++) {
        const tl_upgraded_job *job = upgrade->jobs[i];
        double lost = job->lost_gpu_hours;
        tl_table_cell(&table, "JOB", (struct tl_table_style){.shrinks = true}, job->job);
        tl_table_cell(&table, "USER", (struct tl_table_style){.drop_order = 3}, job->user);
        tl_table_cell(&table, "FROM", (struct tl_table_style){.drop_order = 2}, job->from);
        tl_table_cell(&table, "VERDICT", (struct tl_table_style){0},
                      (size_t)job->verdict < TL_COUNT(VERDICTS) ? VERDICTS[job->verdict] : "?");
        tl_table_cell(&table, "TIME", FIGURE(0),
                      job->rated_case ? FORMAT("%.2f×", job->ratio) : "");
        tl_table_cell(&table, "GPU-HOURS", FIGURE(1), amount_text(arena, job->gpu_hours));
        tl_table_cell(
            &table, "LOST", FIGURE(0),
            lost != 0 ? FORMAT("%s%s", lost < 0 ? "-" : "", amount_text(arena, fabs(lost))) : "");
    }
    putchar('\n');
    tl_table_print(&table, tl_terminal_of(STDOUT_FILENO), stdout);
}

void tl_print_upgrade(struct tl_arena *arena, const tl_upgrade_response *upgrade)
{
    tl_print_line("%s", upgrade->summary);
    if (upgrade->lost_gpu_hours != 0)
        tl_print_line(
            "That has %s %s GPU-hours%s so far.", upgrade->lost_gpu_hours > 0 ? "cost" : "saved",
            amount_text(arena, fabs(upgrade->lost_gpu_hours)),
            upgrade->priced_case != 0
                ? FORMAT(" (%s)", cost_text(arena, fabs(upgrade->lost_cost), upgrade->currency))
                : "");
    if (upgrade->n_jobs > 0)
        print_upgraded_jobs(arena, upgrade);
    for (size_t i = 0; i < upgrade->n_jobs; i++) {
        const tl_upgraded_job *job = upgrade->jobs[i];
        if (job->verdict != TL_PB(DIFF_RESPONSE__VERDICT__REGRESSED) &&
            job->verdict != TL_PB(DIFF_RESPONSE__VERDICT__NOT_COMPARABLE))
            continue;
        tl_print_heading("%s: tlens diff %s %s", job->job,
                         tl_text_join(arena, job->bases, job->n_bases, ","), job->run);
        for (size_t j = 0; j < job->n_causes; j++)
            tl_print_line("  %s", job->causes[j]);
        if (job->n_also_changed > 0)
            tl_print_line("  These changed too, and may be the cause: %s.",
                          tl_text_join(arena, job->also_changed, job->n_also_changed, "; "));
    }
}
