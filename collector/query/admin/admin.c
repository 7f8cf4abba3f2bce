/* The handlers that verify the database, and that pin, delete, pause or profile a run. */
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "collector/query/audit.h"
#include "collector/query/run_cache.h"
#include "storage/store.h"

enum tl_status tl_query_verify(struct tl_query *query, const void *request, void *response)
{
    (void)request;
    tl_verify_response *totals = response;
    enum tl_status rc = tl_store_verify(query->store, totals, query->err);
    if (rc == TL_CORRUPT)
        totals->damage = tl_text_clip(query->arena, query->err->msg, SIZE_MAX);
    return rc == TL_CORRUPT ? TL_OK : rc;
}

static enum tl_status give_command(struct tl_query *query, char *run,
                                   Tlens__V1__RunOrder__Kind kind, const char *action)
{
    tl_run_command command = TL_PB(RUN_ORDER__INIT);
    command.kind = kind;
    command.silent_since_ns = tl_store_lost_before_ns(query->store);
    command.quiet_since_ns = UINT64_MAX;
    const char *team;
    if (tl_team_view_choose_for_run(query->view, run, &team, query->err) != TL_OK)
        return TL_INVALID;
    command.run = tl_team_qualify(query->arena, tl_run_bare_name(query->arena, run), team);
    enum tl_status rc = tl_store_command(query->store, &command, query->err);
    if (rc == TL_OK)
        tl_audit_change(query, (struct tl_change){.team = team,
                                                  .action = action,
                                                  .subject = tl_run_bare_name(query->arena, run)});
    return rc == TL_NOT_FOUND || rc == TL_BUSY ? TL_INVALID : rc;
}

enum tl_status tl_query_pin(struct tl_query *query, const void *request, void *response)
{
    const tl_run_change *asked = request;
    *(tl_run_change *)response = *asked;
    return give_command(query, asked->run,
                        asked->pinned ? TL_RUN_COMMAND(PIN) : TL_RUN_COMMAND(UNPIN),
                        asked->pinned ? "pin" : "unpin");
}

enum tl_status tl_query_delete(struct tl_query *query, const void *request, void *response)
{
    const tl_run_change *asked = request;
    ((tl_run_change *)response)->run = asked->run;
    enum tl_status rc = give_command(query, asked->run, TL_RUN_COMMAND(REMOVE), "delete");
    if (rc != TL_OK)
        return rc;
    tl_log("removed run %s, on request", asked->run);
    tl_run_cache_forget(query, asked->run);
    rc = tl_store_reclaim(query->store, TL_RECLAIM_CHEAP, query->err);
    return rc == TL_OK ? rc : tl_err_wrap(query->err, rc, "the run is gone, but not its IR");
}

enum tl_status tl_query_pause(struct tl_query *query, const void *request, void *response)
{
    tl_pause_response *pause = response;
    pause->order = tl_message_copy(query->arena, request);
    pause->ordered_ns = query->clock->wall_ns(query->clock);
    const char *team;
    if (tl_team_view_choose_for_run(query->view, pause->order->run, &team, query->err) != TL_OK)
        return TL_INVALID;
    pause->order->run = tl_run_bare_name(query->arena, pause->order->run);
    const char *key = tl_metadata_run_key(query->arena, TL_METADATA_PAUSE, team,
                                          tl_hash_text(0, pause->order->run));
    const tl_pause_response *before =
        tl_metadata_entries_get(tl_store_metadata(query->store), query->arena, key);
    /* Agents obey the latest command, and another collector's clock may be ahead of ours. */
    if (before != NULL)
        pause->ordered_ns = TL_MAX(pause->ordered_ns, before->ordered_ns + 1);
    struct tl_metadata_entry entry = {.key = key, .message = pause};
    enum tl_status rc = tl_store_post(
        query->store, (struct tl_metadata_list){.items = &entry, .count = 1}, query->err);
    if (rc == TL_OK)
        tl_audit_change(query,
                        (struct tl_change){.team = team,
                                           .action = pause->order->paused ? "pause" : "resume",
                                           .subject = pause->order->run});
    return rc;
}

enum tl_status tl_query_burst(struct tl_query *query, const void *request, void *response)
{
    enum { STEPS_MAX = 10000 };
    tl_burst_response *burst = response;
    burst->order = tl_message_copy(query->arena, request);
    burst->ordered_ns = query->clock->wall_ns(query->clock);
    if (burst->order->steps > STEPS_MAX)
        return tl_err_set(query->err, TL_INVALID, "a burst may have at most %d steps", STEPS_MAX);
    const char *team;
    if (tl_team_view_choose_for_run(query->view, burst->order->run, &team, query->err) != TL_OK)
        return TL_INVALID;
    burst->order->run = tl_run_bare_name(query->arena, burst->order->run);
    struct tl_metadata_entry entry = {.key =
                                          tl_metadata_run_key(query->arena, TL_METADATA_BURST, team,
                                                              tl_hash_text(0, burst->order->run)),
                                      .message = burst};
    const tl_burst_response *before =
        tl_metadata_entries_get(tl_store_metadata(query->store), query->arena, entry.key);
    if (before != NULL) /* As for a pause. */
        burst->ordered_ns = TL_MAX(burst->ordered_ns, before->ordered_ns + 1);
    enum tl_status rc = tl_store_post(
        query->store, (struct tl_metadata_list){.items = &entry, .count = 1}, query->err);
    if (rc == TL_OK)
        tl_audit_change(
            query,
            (struct tl_change){.team = team, .action = "profile", .subject = burst->order->run});
    return rc;
}
