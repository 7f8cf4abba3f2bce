/* A periodic cycle stores twice: before it delivers, so that no receiver hears of an alert that a
 * crash could lose, and after, to record who has heard. */
#include "collector/alerts/eval_cycle.h"

#include <inttypes.h>

#include "base/text.h"
#include "collector/query/audit.h"

/* Writes the records that changed, and deletes those that are forgotten. `stored` is the set of the
 * stored records' hashes, which this keeps up to date. */
static enum tl_status store_changes(struct tl_store *store, const struct tl_alert_state *state,
                                    struct tl_map *stored, struct tl_err *err)
{
    struct tl_alert_records changed = {0};
    for (size_t i = 0; i < state->records.count; i++) {
        tl_alert_record *record =
            tl_arena_copy(state->arena, state->records.items[i], sizeof *record);
        if (tl_alert_is_forgotten(record->alert, state->now_ns))
            record->alert = NULL;
        if (tl_map_get(stored, tl_message_hash(record)) == NULL)
            TL_ARENA_PUSH(state->arena, changed.items, changed.count, record);
    }
    tl_map_free(stored);
    for (size_t i = 0; i < state->records.count; i++)
        tl_map_put(stored, tl_message_hash(state->records.items[i]), stored);
    return tl_store_alerts(store, changed, err);
}

static void read_records(struct tl_reader *reader, struct tl_alert_state *state,
                         struct tl_map *stored)
{
    struct tl_alert_records known = tl_reader_alerts(reader);
    for (size_t i = 0; i < known.count; i++) {
        TL_ARENA_PUSH(state->arena, state->records.items, state->records.count,
                      tl_message_copy(state->arena, known.items[i]));
        tl_map_put(stored, tl_message_hash(known.items[i]), stored);
    }
}

/* Applies the request's action, runs the rules, and stores the result.
 * If some of a cluster's partitions are missing, the rules would take ranks to be silent and runs
 * to have changed. So they are not run then, and *outdated says why. Otherwise it is NULL. */
static enum tl_status update(struct tl_eval_cycle *cycle, struct tl_alert_state *state,
                             struct tl_map *stored, tl_alert_record **acted_on,
                             const char **outdated)
{
    struct tl_eval_cycle_setup *setup = cycle->setup;
    tl_coverage *missing;
    struct tl_query query = {.reader = tl_store_read(setup->store, &cycle->arena, &missing),
                             .arena = &cycle->arena,
                             .err = &cycle->err,
                             .policies = &setup->policies,
                             .store = setup->store,
                             .cache_dir = setup->cache_dir,
                             .clock = setup->clock};
    tl_alerts_response *found = TL_NEW(&cycle->arena, alerts_response);
    *outdated = tl_coverage_missing_partitions(&cycle->arena, missing);
    state->now_ns = setup->clock->wall_ns(setup->clock);
    read_records(query.reader, state, stored);
    enum tl_status rc =
        cycle->request != NULL
            ? tl_alert_state_act(state, cycle->request, &cycle->view, acted_on, &cycle->err)
            : TL_OK;
    if (rc == TL_OK && missing == NULL)
        rc = tl_evaluator_run(&setup->evaluator, &query, state->now_ns, state->records, found);
    enum tl_status read_rc = tl_reader_close(query.reader, &cycle->err);
    if (read_rc != TL_OK || rc != TL_OK)
        return read_rc != TL_OK ? read_rc : rc;
    for (size_t i = 0; setup->page_url != NULL && i < found->n_alerts; i++)
        found->alerts[i]->url =
            tl_arena_printf(state->arena, "%s%s", setup->page_url, found->alerts[i]->view);
    if (missing == NULL)
        tl_alert_state_update(state, found, setup->resolve_ns);
    if (!tl_store_leads(setup->store))
        return tl_err_set(&cycle->err, TL_UNAVAILABLE,
                          "this collector has lost the lead; ask again");
    return store_changes(setup->store, state, stored, &cycle->err);
}

static void audit_action(struct tl_eval_cycle *cycle, const tl_alert *alert)
{
    const tl_alerts_request *request = cycle->request;
    struct tl_query query = {.arena = &cycle->arena,
                             .store = cycle->setup->store,
                             .rights = request->rights,
                             .clock = cycle->setup->clock};
    tl_audit_change(&query, (struct tl_change){
                                .team = tl_team_or_default(alert->team),
                                .action = request->action == TL_PB(ALERTS_REQUEST__ACTION__MUTE)
                                              ? "mute-alert"
                                          : request->action == TL_PB(ALERTS_REQUEST__ACTION__UNMUTE)
                                              ? "unmute-alert"
                                              : "accept-alert",
                                .subject = tl_arena_printf(&cycle->arena, "%016" PRIx64, alert->id),
                                .detail = request->reason,
                                .claimed_user = request->user});
}

static enum tl_status run_as_leader(struct tl_eval_cycle *cycle, struct tl_map *stored)
{
    const struct tl_eval_cycle_setup *setup = cycle->setup;
    struct tl_alert_state state = {.arena = &cycle->arena};
    tl_alert_record *acted_on = NULL;
    const char *outdated;
    enum tl_status rc = update(cycle, &state, stored, &acted_on, &outdated);
    if (rc != TL_OK)
        return rc;
    if (cycle->request == NULL) {
        for (size_t i = 0; i < setup->receiver_count && tl_store_leads(setup->store); i++)
            tl_receiver_deliver(&setup->receivers[i], &state, setup->resend_ns, setup->clock);
        rc = store_changes(setup->store, &state, stored, &cycle->err);
        return rc == TL_OK && outdated != NULL
                   ? tl_err_set(&cycle->err, TL_UNAVAILABLE, "%s", outdated)
                   : rc;
    }
    cycle->response = TL_NEW(&cycle->arena, alerts_response);
    if (acted_on != NULL) {
        audit_action(cycle, acted_on->alert);
        TL_APPEND(&cycle->arena, cycle->response, alerts, acted_on->alert);
    } else {
        tl_alert_state_list(&state, cycle->request, &cycle->view, cycle->response);
    }
    if (outdated != NULL)
        cycle->response->outdated = (char *)outdated;
    for (size_t i = 0; i < setup->receiver_count; i++)
        if (*setup->receivers[i].last_error.msg != '\0')
            TL_APPEND(&cycle->arena, cycle->response, troubles,
                      tl_arena_strdup(&cycle->arena, setup->receivers[i].last_error.msg));
    return TL_OK;
}

/* With no leader in reach, lists the alerts as this collector last heard of them, and says why they
 * may be out of date. */
static enum tl_status list_as_stored(struct tl_eval_cycle *cycle, struct tl_map *stored)
{
    const struct tl_clock *clock = cycle->setup->clock;
    struct tl_alert_state state = {.arena = &cycle->arena, .now_ns = clock->wall_ns(clock)};
    struct tl_reader *reader = tl_store_read_shared(cycle->setup->store);
    read_records(reader, &state, stored);
    cycle->response = TL_NEW(&cycle->arena, alerts_response);
    tl_alert_state_list(&state, cycle->request, &cycle->view, cycle->response);
    cycle->response->outdated = tl_text_clip(&cycle->arena, cycle->err.msg, SIZE_MAX);
    return tl_reader_close(reader, &cycle->err);
}

static enum tl_status run_or_forward(struct tl_eval_cycle *cycle, struct tl_map *stored)
{
    if (tl_store_leads(cycle->setup->store))
        return run_as_leader(cycle, stored);
    if (cycle->request == NULL)
        return TL_OK;
    if (cycle->was_forwarded)
        return tl_err_set(&cycle->err, TL_UNAVAILABLE, "it does not lead");
    enum tl_status rc = tl_store_ask_leader(cycle->setup->store, cycle->request, &cycle->arena,
                                            &cycle->response, &cycle->err);
    if (rc == TL_OK && cycle->response == NULL)
        return run_as_leader(cycle, stored);
    if (rc == TL_UNAVAILABLE && cycle->request->action == TL_PB(ALERTS_REQUEST__ACTION__LIST))
        return list_as_stored(cycle, stored);
    return rc;
}

enum tl_status tl_eval_cycle_run(struct tl_eval_cycle *cycle)
{
    struct tl_map stored = {0};
    enum tl_status rc = run_or_forward(cycle, &stored);
    tl_map_free(&stored);
    return rc;
}
