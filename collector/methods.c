/* One row for each gRPC method. tests/unit/test_methods.c checks the rows against the .proto
 * files. */
#include "collector/methods.h"

#include <string.h>

#include "base/text.h"
#include "collector/cluster/cluster.pb-c.h"
#include "grpc/health/v1/health.pb-c.h"

#define PACKAGE "/tlens.v1."
#define TYPES(in, out) .request = TL_TYPE(in), .response = TL_TYPE(out)
#define TEAMS .tenancy = TL_TENANCY_TEAMS

// clang-format off
const struct tl_method TL_METHODS[] = {
    /* Agents. */
    {.name = TL_METHOD_SEND, TYPES(send_request, send_response),
     .lane = TL_LANE_OWN, .role = TL_ROLE_INGEST, TEAMS},
    {.name = TL_METHOD_PAUSE, TYPES(pause_request, pause_response), .handler = tl_query_pause,
     .lane = TL_LANE_QUICK, .role = TL_ROLE_ADMIN, TEAMS},
    {.name = TL_METHOD_BURST, TYPES(burst_request, burst_response), .handler = tl_query_burst,
     .lane = TL_LANE_QUICK, .role = TL_ROLE_ADMIN, .http_role = TL_ROLE_ADMIN, TEAMS},
    /* Runs and their kernels. */
    {.name = TL_METHOD_RUNS, TYPES(runs_request, runs_response), .handler = tl_query_runs,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_KERNELS, TYPES(kernels_request, kernels_response),
     .handler = tl_query_kernels,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_LAUNCHES, TYPES(launches_request, launches_response),
     .handler = tl_query_launches,
     .lane = TL_LANE_EXPORT, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_JOBS, TYPES(jobs_request, jobs_response), .handler = tl_query_jobs,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_TREND, TYPES(trend_request, trend_response), .handler = tl_query_trend,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_SEARCH, TYPES(search_request, search_response), .handler = tl_query_search,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_HEAT, TYPES(heat_request, heat_response), .handler = tl_query_heat,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_TIMELINE, TYPES(timeline_request, timeline_response),
     .handler = tl_query_timeline,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_TREE, TYPES(tree_request, tree_response), .handler = tl_query_tree,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_ARCHIVE, TYPES(archive_request, archive_response),
     .handler = tl_query_archive,
     .lane = TL_LANE_EXPORT, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    /* For other tools. */
    {.name = TL_METHOD_TABLES, TYPES(tables_request, tables_response), .handler = tl_query_tables,
     .lane = TL_LANE_EXPORT, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_STEPS, TYPES(steps_request, steps_response), .handler = tl_query_steps,
     .lane = TL_LANE_EXPORT, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_RATES, TYPES(rates_request, rates_response), .handler = tl_query_rates,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    /* Builds. */
    {.name = TL_METHOD_SHOW, TYPES(show_request, show_response), .handler = tl_query_show,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_COMPILES, TYPES(compiles_request, compiles_response),
     .handler = tl_query_compiles,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_STAGE, TYPES(stage_request, stage_response), .handler = tl_query_stage,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_COMPARE, TYPES(compare_request, compare_response),
     .handler = tl_query_compare,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    /* Findings. */
    {.name = TL_METHOD_FINDINGS, TYPES(findings_request, findings_response),
     .handler = tl_query_findings,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_ACCESSES, TYPES(accesses_request, accesses_response),
     .handler = tl_query_accesses,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_MUTE, TYPES(mute_request, mute), .handler = tl_query_mute,
     .lane = TL_LANE_QUICK, .role = TL_ROLE_ADMIN, .http_role = TL_ROLE_ADMIN, TEAMS},
    /* Verdicts. */
    {.name = TL_METHOD_DIFF, TYPES(diff_request, diff_response), .handler = tl_query_diff,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_PAIR, TYPES(pair_request, pair_response), .handler = tl_query_pair,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_WHY, TYPES(why_request, why_response), .handler = tl_query_why,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_REGRESSIONS, TYPES(regressions_request, regressions_response),
     .handler = tl_query_regressions,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_HOSTS, TYPES(hosts_request, hosts_response), .handler = tl_query_hosts,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_COLLECTIVES, TYPES(collectives_request, collectives_response),
     .handler = tl_query_collectives,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_STATUS, TYPES(status_request, status_response), .handler = tl_query_status,
     .lane = TL_LANE_STATUS, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    /* All jobs at once. */
    {.name = TL_METHOD_FLEET, TYPES(fleet_request, fleet_response), .handler = tl_query_fleet,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_UPGRADE, TYPES(upgrade_request, upgrade_response),
     .handler = tl_query_upgrade,
     .lane = TL_LANE_READ, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    /* Readers may list alerts. Acting on one takes an admin, which is checked for each request. */
    {.name = TL_METHOD_ALERTS, TYPES(alerts_request, alerts_response),
     .lane = TL_LANE_OWN, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    /* Teams. */
    {.name = TL_METHOD_TEAMS, TYPES(teams_request, teams_response), .handler = tl_query_teams,
     .lane = TL_LANE_STATUS, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ, TEAMS},
    {.name = TL_METHOD_AUDIT, TYPES(audit_request, audit_response), .handler = tl_query_audit,
     .lane = TL_LANE_READ, .role = TL_ROLE_ADMIN, .http_role = TL_ROLE_ADMIN, TEAMS},
    /* Administration. */
    {.name = TL_METHOD_BACKUP, TYPES(backup_request, backup_part),
     .lane = TL_LANE_OWN, .role = TL_ROLE_ADMIN},
    {.name = TL_METHOD_VERIFY, TYPES(verify_request, verify_response), .handler = tl_query_verify,
     .lane = TL_LANE_WORK, .role = TL_ROLE_ADMIN},
    {.name = TL_METHOD_PIN, TYPES(run_change, run_change), .handler = tl_query_pin,
     .lane = TL_LANE_WORK, .role = TL_ROLE_ADMIN, TEAMS},
    {.name = TL_METHOD_DELETE, TYPES(run_change, run_change), .handler = tl_query_delete,
     .lane = TL_LANE_WORK, .role = TL_ROLE_ADMIN, TEAMS},
    {.name = TL_METHOD_TOKENS, TYPES(tokens_request, tokens_response), .handler = tl_query_tokens,
     .lane = TL_LANE_QUICK, .role = TL_ROLE_ADMIN},
    {.name = TL_METHOD_RESTORE_SHARED, TYPES(shared_state, restored_shared),
     .handler = tl_query_restore_shared, .lane = TL_LANE_WORK, .role = TL_ROLE_ADMIN},
    /* The answer holds the page's URL, which may be a secret. A caller over HTTP knows it already. */
    {.name = TL_METHOD_OPEN, TYPES(open_request, open_response),
     .lane = TL_LANE_OWN, .role = TL_ROLE_ADMIN, .http_role = TL_ROLE_READ},
    /* Clusters. */
    {.name = TL_METHOD_COLLECTORS, TYPES(collectors_request, collectors_response),
     .handler = tl_query_collectors,
     .lane = TL_LANE_QUICK, .role = TL_ROLE_READ, .http_role = TL_ROLE_READ},
    {.name = TL_METHOD_PEER_READ, TYPES(read_request, read_response),
     .lane = TL_LANE_OWN, .role = TL_ROLE_ADMIN},
    {.name = TL_METHOD_PEER_ALERTS, TYPES(alerts_request, alerts_response),
     .lane = TL_LANE_OWN, .role = TL_ROLE_ADMIN},
    /* Probes have no token. */
    {.name = TL_METHOD_HEALTH_CHECK,
     .request = &grpc__health__v1__health_check_request__descriptor,
     .response = &grpc__health__v1__health_check_response__descriptor,
     .lane = TL_LANE_OWN, .role = 0},
};
// clang-format on

const size_t TL_METHOD_COUNT = TL_COUNT(TL_METHODS);

static const struct tl_method *find(const char *prefix, const char *rest)
{
    for (size_t i = 0; i < TL_METHOD_COUNT; i++) {
        const char *name = TL_METHODS[i].name;
        if (tl_text_starts(name, prefix) && strcmp(name + strlen(prefix), rest) == 0)
            return &TL_METHODS[i];
    }
    return NULL;
}

const struct tl_method *tl_method_find(const char *name)
{
    return find("", name);
}

const struct tl_method *tl_method_find_short(const char *short_name)
{
    return find(PACKAGE, short_name);
}
