/* `tlens pause` and `tlens resume`: stop and restart the timing of a live run, and wait for its
 * sources to follow. */
#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/live_query.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/units.h"

#define TIMEOUT_NS (20 * TL_SECOND)
#define POLL_NS (200 * TL_MILLISECOND)

/* Of the running sources: all, those in the requested state, and those with CUPTI attached. */
struct source_counts {
    size_t live, applied, attached;
};

static struct source_counts count_sources(const tl_run_status *run, bool paused)
{
    struct source_counts count = {0};
    for (size_t i = 0; i < run->n_sources; i++) {
        const tl_source_progress *progress = run->sources[i]->progress;
        if (progress == NULL || run->sources[i]->end != TL_PB(SOURCE__END__RUNNING))
            continue;
        count.live++;
        count.applied += (progress->timing == TL_PB(PROGRESS__TIMING__PAUSED)) == paused;
        count.attached += progress->attached != 0;
    }
    return count;
}

static enum tl_status send_command_and_wait(struct tl_live_query *live, struct tl_arena *arena,
                                            bool paused, bool json, struct tl_err *err)
{
    tl_pause_request request = TL_PB(PAUSE_REQUEST__INIT);
    tl_pause_response *response;
    tl_status_response *status = NULL;
    struct source_counts count = {0};
    request.run = live->filter->run;
    request.paused = paused;
    enum tl_status rc = tl_remote_call(&live->remote, TL_METHOD_PAUSE, &request,
                                       TL_TYPE(pause_response), arena, &response, err);
    for (uint64_t end_ns = tl_clock_steady_ns() + TIMEOUT_NS; rc == TL_OK;
         tl_clock_sleep(POLL_NS)) {
        rc = tl_live_query_status(live, arena, &status, err);
        count = rc == TL_OK && status->n_runs > 0 ? count_sources(status->runs[0], paused) : count;
        if (count.applied == count.live || tl_clock_steady_ns() > end_ns)
            break;
    }
    if (rc != TL_OK)
        return rc;
    if (json)
        tl_output_json(status);
    else
        tl_print_line("%s %s: %zu of %s", paused ? "paused" : "resumed", request.run, count.applied,
                      tl_format_plural(arena, count.live, "source", "sources"));
    if (count.applied < count.live)
        tl_note("The rest will follow when they are heard from.");
    if (!json && count.attached != (paused ? 0 : count.live))
        tl_note("CUPTI %s when the job next ends a step or waits for the GPU.",
                paused ? "is free for another tool, and is detached" : "is attached");
    return TL_OK;
}

static int pause_or_resume(char **args, struct tl_arena *arena, bool paused)
{
    struct tl_live_query live = {0};
    bool json = false;
    const struct tl_option table[] = {{"json", NULL, "print the run's status", .flag = &json}, {0}};
    const struct tl_options options = {
        .program = paused ? "tlens pause" : "tlens resume",
        .usage = "[OPTIONS] [RUN]",
        .about = paused ? "Stops timing a live run, on all its nodes, and lets go of CUPTI."
                        : "Times a live run again, after a pause or after another tool has left.",
        .tables = {tl_live_query_options(&live), table, tl_target_options(&live.target)},
        .operands = &live.operands,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    if (tl_live_query_open(&live, arena, &err) != TL_OK)
        return tl_command_fail(&err);
    enum tl_status rc = tl_live_query_choose_run(&live, arena, &err);
    if (rc == TL_OK)
        rc = send_command_and_wait(&live, arena, paused, json, &err);
    tl_remote_close(&live.remote);
    return rc == TL_OK ? 0 : tl_command_fail(&err);
}

int tl_command_pause(char **args, struct tl_arena *arena)
{
    return pause_or_resume(args, arena, true);
}

int tl_command_resume(char **args, struct tl_arena *arena)
{
    return pause_or_resume(args, arena, false);
}
