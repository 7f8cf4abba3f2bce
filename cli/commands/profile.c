/* `tlens profile`: asks a live run to time its kernels and trace its operators now, and waits until
 * it has. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "cli/commands/commands.h"
#include "cli/live_query.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/units.h"
#include "model/names.h"

/* A burst lasts a minute at most, and the command and its answer each take a few seconds. */
#define TIMEOUT_NS (20 * TL_SECOND)
#define TIMEOUT_WITH_STEPS_NS (80 * TL_SECOND)
#define POLL_NS (200 * TL_MILLISECOND)

/* Of the sources that are meant: those that run, those that can be timed, and those that were. */
struct source_counts {
    size_t live, able, done;
};

static struct source_counts count_sources(const tl_status_response *status,
                                          const tl_burst_request *request, uint64_t ordered_ns)
{
    struct source_counts count = {0};
    for (size_t i = 0; status->n_runs > 0 && i < status->runs[0]->n_sources; i++) {
        const tl_source_status *it = status->runs[0]->sources[i];
        if (it->progress == NULL ||
            (request->ranked_case != 0 &&
             !(tl_source_has_rank(it->source) && it->source->rank == request->rank)))
            continue;
        bool done = it->progress->burst_done >= ordered_ns,
             live = it->end == TL_PB(SOURCE__END__RUNNING);
        count.live += done || live;
        count.able += done || (live && it->progress->timing < TL_PB(PROGRESS__TIMING__PAUSED));
        count.done += done;
    }
    return count;
}

static enum tl_status check_sources(struct tl_live_query *live, struct tl_arena *arena,
                                    const tl_burst_request *request, struct tl_err *err)
{
    tl_status_response *status;
    enum tl_status rc = tl_live_query_status(live, arena, &status, err);
    if (rc != TL_OK)
        return rc;
    struct source_counts count = count_sources(status, request, UINT64_MAX);
    const char *who = request->ranked_case != 0 ? tl_arena_printf(arena, "rank %" PRIu32 " of %s",
                                                                  request->rank, request->run)
                                                : request->run;
    if (count.live == 0)
        return tl_err_set(err, TL_NOT_FOUND,
                          "%s has no running process that uses a GPU; `tlens status` lists them",
                          who);
    if (count.able == 0)
        return tl_err_set(err, TL_INVALID,
                          "%s is paused or cannot be timed; try `tlens resume`, or see the gaps in "
                          "`tlens status`",
                          who);
    return TL_OK;
}

static enum tl_status request_and_wait(struct tl_live_query *live, struct tl_arena *arena,
                                       const tl_burst_request *request, bool json,
                                       struct tl_err *err)
{
    tl_burst_response *response;
    tl_status_response *status = NULL;
    struct source_counts count = {0};
    uint64_t start_ns = tl_clock_steady_ns(),
             end_ns = start_ns + (request->steps > 0 ? TIMEOUT_WITH_STEPS_NS : TIMEOUT_NS);
    enum tl_status rc = tl_remote_call(&live->remote, TL_METHOD_BURST, request,
                                       TL_TYPE(burst_response), arena, &response, err);
    for (; rc == TL_OK; tl_clock_sleep(POLL_NS)) {
        rc = tl_live_query_status(live, arena, &status, err);
        count = rc == TL_OK ? count_sources(status, request, response->ordered_ns) : count;
        if (count.done == count.able || tl_clock_steady_ns() > end_ns)
            break;
    }
    if (rc != TL_OK)
        return rc;
    if (count.live == 0)
        return tl_err_set(err, TL_NOT_FOUND, "%s ended before it could be profiled", request->run);
    if (json)
        tl_output_json(status);
    else
        tl_print_line("profiled %s: %zu of %s", request->run, count.done,
                      tl_format_plural(arena, count.live, "source", "sources"));
    if (count.able < count.live)
        tl_note("Sources that are paused or cannot be timed were left out.");
    if (count.done < count.able)
        tl_note("The rest will follow when they next end a step or wait for the GPU.");
    if (!json && count.done > 0)
        tl_note("To see the result, run `tlens query --run %s --since %" PRIu64 "m`.", request->run,
                (tl_clock_steady_ns() - start_ns) / TL_MINUTE + 2);
    return TL_OK;
}

/* `text` may be NULL. */
static enum tl_status parse_number(const char *flag, const char *text, uint64_t least,
                                   uint32_t *number, struct tl_err *err)
{
    uint64_t value = 0;
    if (text != NULL &&
        (tl_parse_count(text, &value, err) != TL_OK || value < least || value > UINT32_MAX))
        return tl_err_set(err, TL_INVALID, "%s: '%s' is not valid; give one number, from %" PRIu64,
                          flag, text, least);
    *number = (uint32_t)value;
    return TL_OK;
}

int tl_command_profile(char **args, struct tl_arena *arena)
{
    struct tl_live_query live = {0};
    const char *rank = NULL, *steps = NULL;
    bool json = false;
    const struct tl_option table[] = {
        {"rank", "N", "only this rank", .text = &rank},
        {"steps", "N", "time at least this many steps, for up to a minute", .text = &steps},
        {"json", NULL, "print the run's status", .flag = &json},
        {0}};
    const struct tl_options options = {
        .program = "tlens profile",
        .usage = "[OPTIONS] [RUN]",
        .about = "Times a live run's kernels and traces its operators now.",
        .tables = {tl_live_query_options(&live), table, tl_target_options(&live.target)},
        .operands = &live.operands,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    tl_burst_request request = TL_PB(BURST_REQUEST__INIT);
    request.ranked_case = rank != NULL ? TL_PB(BURST_REQUEST__RANKED_RANK) : 0;
    if (parse_number("--rank", rank, 0, &request.rank, &err) != TL_OK ||
        parse_number("--steps", steps, 1, &request.steps, &err) != TL_OK ||
        tl_live_query_open(&live, arena, &err) != TL_OK)
        return tl_command_fail(&err);
    enum tl_status rc = tl_live_query_choose_run(&live, arena, &err);
    request.run = live.filter->run;
    if (rc == TL_OK)
        rc = check_sources(&live, arena, &request, &err);
    if (rc == TL_OK)
        rc = request_and_wait(&live, arena, &request, json, &err);
    tl_remote_close(&live.remote);
    return rc == TL_OK ? 0 : tl_command_fail(&err);
}
