/* `tlens fleet`: sums GPU-hours and waste over all jobs, or says what an upgrade did to them. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/filter.h"
#include "cli/remote.h"
#include "cli/view/fleet.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"

enum { TABLE_ROWS = 20 };

struct command {
    struct tl_arena *arena;
    struct tl_target target;
    struct tl_output output;
    tl_filter *filter;
    const char *by, *upgrade, *from;
    uint64_t top;
};

static void print_notes(const struct command *c, char *const *notes, size_t count,
                        const tl_coverage *coverage)
{
    if (c->output.json)
        return;
    for (size_t i = 0; i < count; i++)
        tl_note("Note: %s.", notes[i]);
    tl_note_gaps(c->arena, coverage);
}

static enum tl_status show_usage(struct command *c, struct tl_err *err)
{
    tl_fleet_request request = TL_PB(FLEET_REQUEST__INIT);
    tl_fleet_response *fleet;
    if (c->from != NULL)
        return tl_err_set(err, TL_INVALID, "--from needs --upgrade");
    request.filter = c->filter;
    request.by = c->by != NULL ? (char *)c->by : "";
    request.limit = c->output.limit;
    request.top = c->top > 0 ? c->top : UINT64_MAX;
    enum tl_status rc = tl_remote_call_once(&c->target, TL_METHOD_FLEET, &request,
                                            TL_TYPE(fleet_response), c->arena, &fleet, err);
    if (rc != TL_OK)
        return rc;
    if (c->output.json)
        tl_output_json(fleet);
    else if (c->output.csv)
        tl_output_csv(c->arena,
                      "name,runs,gpu_hours,compute_gpu_hours,communication_gpu_hours,"
                      "idle_gpu_hours,start_up_gpu_hours,hang_gpu_hours,not_seen_gpu_hours,"
                      "idle.data_loader,idle.compiles,idle.synchronization,idle.short_launches,"
                      "idle.pauses,idle.unknown,cost,lost_cost,idle.garbage_collection,idle.io,"
                      "idle.allocator,idle.cpu,idle.python",
                      fleet->rows, fleet->n_rows);
    else if (fleet->n_rows > 0)
        tl_print_fleet(c->arena, fleet);
    if (fleet->n_rows == 0)
        tl_note_nothing(c->arena, "time on a GPU", c->filter, fleet->coverage, fleet->suggestions,
                        fleet->n_suggestions);
    print_notes(c, fleet->notes, fleet->n_notes, fleet->coverage);
    return TL_OK;
}

static enum tl_status show_upgrade(struct command *c, struct tl_err *err)
{
    tl_upgrade_request request = TL_PB(UPGRADE_REQUEST__INIT);
    tl_upgrade_response *upgrade;
    size_t library_bytes = strcspn(c->upgrade, "= ");
    if (c->by != NULL)
        return tl_err_set(err, TL_INVALID, "--upgrade lists jobs; leave out --by");
    request.filter = c->filter;
    request.library = tl_arena_copy(c->arena, c->upgrade, library_bytes);
    request.version = (char *)c->upgrade + library_bytes + strspn(c->upgrade + library_bytes, "= ");
    request.from = c->from != NULL ? (char *)c->from : "";
    enum tl_status rc = tl_remote_call_once(&c->target, TL_METHOD_UPGRADE, &request,
                                            TL_TYPE(upgrade_response), c->arena, &upgrade, err);
    if (rc != TL_OK)
        return rc;
    size_t matched = upgrade->n_jobs;
    upgrade->n_jobs = c->output.limit > 0 ? TL_MIN(matched, c->output.limit) : matched;
    if (c->output.json)
        tl_output_json(upgrade);
    else if (c->output.csv)
        tl_output_csv(c->arena,
                      "job,user,from,to,run,verdict,ratio,gpu_hours,lost_gpu_hours,causes,"
                      "also_changed",
                      upgrade->jobs, upgrade->n_jobs);
    else
        tl_print_upgrade(c->arena, upgrade);
    if (upgrade->n_suggestions > 0)
        tl_note_nothing(c->arena, "run", c->filter, upgrade->coverage, upgrade->suggestions,
                        upgrade->n_suggestions);
    tl_note_cut(c->arena, upgrade->n_jobs, matched);
    print_notes(c, upgrade->notes, upgrade->n_notes, upgrade->coverage);
    return TL_OK;
}

int tl_command_fleet(char **args, struct tl_arena *arena)
{
    struct command c = {.arena = arena, .top = 10};
    struct tl_filter_options filter = {0};
    const struct tl_option table[] = {
        {"by", "GROUP", "job, team, user, run, host, gpu, label:KEY or version:LIBRARY",
         .text = &c.by},
        {"top", "N", "wastes, kernels and operators to list; 0 for all (10)", .count = &c.top},
        {"upgrade", "LIBRARY=VERSION", "what this did, as in torch=2.12 or driver=590",
         .text = &c.upgrade},
        {"from", "VERSION", "compare it only with this version", .text = &c.from},
        {0},
    };
    const struct tl_options options = {
        .program = "tlens fleet",
        .usage = "[OPTIONS]",
        .about =
            "Sums GPU-hours over all jobs by how they were spent, and lists the largest wastes "
            "and the\ncostliest kernels. With --upgrade, it says what a new version did.",
        .tables = {table, tl_filter_options(&filter), tl_output_options(&c.output),
                   tl_target_options(&c.target)},
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    if (tl_output_resolve(&c.output, TABLE_ROWS, &err) != TL_OK ||
        tl_filter_make(&filter, arena, &c.filter, &err) != TL_OK ||
        (c.upgrade != NULL ? show_upgrade : show_usage)(&c, &err) != TL_OK)
        return tl_command_fail(&err);
    return 0;
}
