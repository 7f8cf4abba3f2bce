/* `tlens alerts`: lists the collector's alerts, or mutes, unmutes or accepts one. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/remote.h"
#include "cli/view/notes.h"
#include "cli/view/output.h"
#include "cli/view/print.h"
#include "cli/view/units.h"
#include "proto/teams.h"

static void print_decision(struct tl_arena *arena, const char *what, const tl_decision *decision)
{
    if (decision != NULL)
        tl_print_line("          %s%s%s at %s%s%s", what, *decision->user != '\0' ? " by " : "",
                      decision->user, tl_format_instant(arena, decision->at_ns),
                      *decision->reason != '\0' ? ": " : ".", decision->reason);
}

static void print_alert(struct tl_arena *arena, const tl_alert *alert)
{
    const char *state = alert->state == TL_PB(ALERT__STATE__ACCEPTED)
                            ? "was accepted as the new normal"
                        : alert->state == TL_PB(ALERT__STATE__RESOLVED)
                            ? tl_arena_printf(arena, "was resolved at %s",
                                              tl_format_instant(arena, alert->resolved_ns))
                        : alert->muted_until_ns > tl_clock_wall_ns()
                            ? tl_arena_printf(arena, "is muted until %s",
                                              tl_format_instant(arena, alert->muted_until_ns))
                            : tl_arena_printf(arena, "has been firing since %s",
                                              tl_format_instant(arena, alert->fired_ns));
    tl_print_line("%s  %s", tl_format_id(arena, alert->id), alert->summary);
    if (!tl_team_is_default(alert->team))
        tl_print_line("          It is for the team %s.", alert->team);
    for (size_t i = 0; i < alert->n_causes; i++)
        tl_print_line("          %s", alert->causes[i]);
    tl_print_line("          The alert %s. To see more, run `%s`.", state, alert->command);
    if (alert->muted_until_ns > tl_clock_wall_ns())
        print_decision(arena, "Muted", alert->mute);
    print_decision(arena, "Accepted", alert->acceptance);
}

static enum tl_status read_action(const struct tl_strings *words, tl_alerts_request *request,
                                  struct tl_err *err)
{
    /* In the order of AlertsRequest.Action. */
    static const char *const ACTIONS[] = {"list", "mute", "unmute", "accept"};
    const char *word = words->count > 0 ? words->items[0] : ACTIONS[0];
    for (size_t i = 0; i < TL_COUNT(ACTIONS); i++)
        if (strcmp(word, ACTIONS[i]) == 0 && (i == 0 ? words->count < 2 : words->count == 2)) {
            request->action = (Tlens__V1__AlertsRequest__Action)i;
            request->id = i > 0 ? words->items[1] : "";
            return TL_OK;
        }
    return tl_err_set(err, TL_INVALID,
                      "say `tlens alerts`, or `tlens alerts mute|unmute|accept ID`");
}

int tl_command_alerts(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    struct tl_output output = {0};
    struct tl_strings words = {0};
    tl_alerts_request request = TL_PB(ALERTS_REQUEST__INIT);
    const char *job = "", *reason = "", *user = getenv("USER");
    bool all = false;
    request.mute_ns = TL_DAY;
    const struct tl_option table[] = {
        {"all", NULL, "also those that were resolved or accepted", .flag = &all},
        {"job", "JOB", "only this job's", .text = &job},
        {"for", "DURATION", "how long to mute (1d)", .duration_ns = &request.mute_ns},
        {"reason", "TEXT", "why it is muted or accepted", .text = &reason},
        {0}};
    const struct tl_options options = {
        .program = "tlens alerts",
        .usage = "[OPTIONS] [mute|unmute|accept ID]",
        .about = "Lists the collector's alerts, mutes one, or accepts one as the new normal.",
        .tables = {table, tl_output_options(&output), tl_target_options(&target)},
        .operands = &words,
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    tl_alerts_response *answer;
    request.all = all;
    request.job = (char *)job;
    request.reason = tl_text_clip(arena, reason, SIZE_MAX);
    request.user = tl_text_clip(arena, user != NULL ? user : "", SIZE_MAX);
    if (tl_output_resolve(&output, 0, &err) != TL_OK ||
        read_action(&words, &request, &err) != TL_OK ||
        tl_remote_call_once(&target, TL_METHOD_ALERTS, &request, TL_TYPE(alerts_response), arena,
                            &answer, &err) != TL_OK)
        return tl_command_fail(&err);
    size_t matched = answer->n_alerts;
    if (output.limit > 0)
        answer->n_alerts = TL_MIN(answer->n_alerts, output.limit);
    if (output.json) {
        tl_output_json(answer);
        tl_note_cut(arena, answer->n_alerts, matched);
        return 0;
    }
    if (output.csv)
        tl_output_csv(arena,
                      "id,kind,state,fired_ns,resolved_ns,muted_until_ns,ratio,summary,command,"
                      "mute.user,mute.reason,acceptance.user,acceptance.reason",
                      answer->alerts, answer->n_alerts);
    for (size_t i = 0; !output.csv && i < answer->n_alerts; i++)
        print_alert(arena, answer->alerts[i]);
    tl_note_cut(arena, answer->n_alerts, matched);
    if (answer->n_alerts == 0)
        tl_note("No alert %s%s%s. Runs that ended over eight days ago raise none, but `tlens "
                "regressions` judges them.",
                all ? "is known" : "is firing", *job != '\0' ? " for job " : "", job);
    for (size_t i = 0; i < answer->n_troubles; i++)
        tl_note("Alerts are waiting to be delivered: %s.", answer->troubles[i]);
    if (*answer->outdated != '\0')
        tl_note("Alerts are not up to date: %s.", answer->outdated);
    return 0;
}
