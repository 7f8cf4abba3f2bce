/* Wraps the collector's Status call. */
#include "cli/live_query.h"

#include "cli/filter.h"
#include "cli/view/notes.h"
#include "cli/view/units.h"

const struct tl_option *tl_live_query_options(struct tl_live_query *live)
{
    live->options[0] = (struct tl_option){
        .name = "job", .argument = "NAME", .help = "only runs of this job", .text = &live->job};
    live->options[1] = (struct tl_option){
        .name = "run", .argument = "NAME", .help = "only this run", .text = &live->run};
    return live->options;
}

enum tl_status tl_live_query_open(struct tl_live_query *live, struct tl_arena *arena,
                                  struct tl_err *err)
{
    struct tl_filter_options given = {
        .job = live->job, .run = live->run, .operands = live->operands};
    enum tl_status rc = tl_filter_make(&given, arena, &live->filter, err);
    return rc == TL_OK ? tl_remote_open(&live->remote, &live->target, arena, err) : rc;
}

enum tl_status tl_live_query_status(struct tl_live_query *live, struct tl_arena *arena,
                                    tl_status_response **response, struct tl_err *err)
{
    tl_status_request request = TL_PB(STATUS_REQUEST__INIT);
    request.filter = live->filter;
    request.all = live->all;
    return tl_remote_call(&live->remote, TL_METHOD_STATUS, &request, TL_TYPE(status_response),
                          arena, response, err);
}

enum tl_status tl_live_query_choose_run(struct tl_live_query *live, struct tl_arena *arena,
                                        struct tl_err *err)
{
    tl_status_response *status;
    enum tl_status rc = tl_live_query_status(live, arena, &status, err);
    if (rc != TL_OK)
        return rc;
    struct tl_strings names = {0};
    for (size_t i = 0; i < status->n_runs && status->runs[i]->live; i++)
        tl_strings_push(arena, &names, status->runs[i]->name);
    if (names.count == 0)
        return tl_err_set(err, TL_NOT_FOUND, "no live run was found; `tlens status` lists them");
    if (names.count > 1)
        return tl_err_set(err, TL_INVALID, "several runs are live, so name one%s: %s",
                          status->runs_left_out > 0 ? " (`tlens status --all` lists more)" : "",
                          tl_join(arena, names.items, names.count));
    live->filter->run = names.items[0];
    return TL_OK;
}

void tl_live_query_note_nothing(const struct tl_live_query *live, struct tl_arena *arena,
                                const tl_status_response *response)
{
    tl_note_nothing(arena, "run", live->filter, NULL, response->suggestions,
                    response->n_suggestions);
}
