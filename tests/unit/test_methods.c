/* Checks the collector's table of RPC methods against the .proto files and the documented roles. */
#include "tests/unit/unit.h"

#include "base/text.h"
#include "collector/cluster/cluster.pb-c.h"
#include "collector/methods.h"
#include "grpc/health/v1/health.pb-c.h"
#include "net/tokens.h"

static const ProtobufCServiceDescriptor *const SERVICES[] = {
    TL_TYPE(admin),  TL_TYPE(alerts),   TL_TYPE(cluster),
    TL_TYPE(export), TL_TYPE(findings), TL_TYPE(fleet),
    TL_TYPE(ingest), TL_TYPE(inspect),  TL_TYPE(judge),
    TL_TYPE(page),   TL_TYPE(peer),     TL_TYPE(query),
    TL_TYPE(teams),  TL_TYPE(views),    &grpc__health__v1__health__descriptor,
};

/* The sorted "SERVICE/METHOD" names of the rows for which `column` is `value`, joined by spaces. */
#define NAMES_WHERE(column, value) names_where(offsetof(struct tl_method, column), value)

static const char *names_where(size_t offset, unsigned value)
{
    struct tl_strings names = {0};
    for (size_t i = 0; i < TL_METHOD_COUNT; i++)
        if (memcmp((const char *)&TL_METHODS[i] + offset, &value, sizeof value) == 0)
            tl_strings_push(&unit_arena, &names, strrchr(TL_METHODS[i].name, '.') + 1);
    tl_strings_sort(&names);
    return tl_text_join(&unit_arena, names.items, names.count, " ");
}

TEST(every_method_of_the_protocol_has_one_row_with_its_types)
{
    size_t count = 0;
    for (size_t i = 0; i < TL_COUNT(SERVICES); i++)
        for (size_t j = 0; j < SERVICES[i]->n_methods; j++, count++) {
            const ProtobufCMethodDescriptor *declared = &SERVICES[i]->methods[j];
            const char *name =
                tl_arena_printf(&unit_arena, "/%s/%s", SERVICES[i]->name, declared->name);
            const struct tl_method *row = tl_method_find(name);
            assert_string_equal(row != NULL ? row->name : "no row", name);
            assert_true(row != NULL && row->request == declared->input &&
                        row->response == declared->output);
        }
    assert_int_equal(TL_METHOD_COUNT, count);
}

TEST(a_row_has_a_handler_unless_a_service_of_its_own_routes_it)
{
    for (size_t i = 0; i < TL_METHOD_COUNT; i++)
        assert_int_equal(TL_METHODS[i].handler == NULL, TL_METHODS[i].lane == TL_LANE_OWN);
}

#define READING \
    "Alerts/Review Cluster/Collectors Export/Rates Export/Steps Export/Tables " \
    "Findings/Accesses Findings/List Fleet/Upgrade Fleet/Usage Inspect/Archive " \
    "Inspect/Compare Inspect/Compiles Inspect/Show Inspect/Stage Inspect/Tree " \
    "Judge/Collectives Judge/Diff Judge/Hosts Judge/Pair Judge/Regressions Judge/Status " \
    "Judge/Why "
#define MORE_READING \
    "Query/Kernels Query/Launches Query/Runs Teams/List Views/Heat Views/Jobs Views/Search " \
    "Views/Timeline Views/Trend"

TEST(each_method_needs_its_role_over_grpc)
{
    assert_string_equal(NAMES_WHERE(role, 0), "Health/Check");
    assert_string_equal(NAMES_WHERE(role, TL_ROLE_INGEST), "Ingest/Send");
    assert_string_equal(NAMES_WHERE(role, TL_ROLE_READ), READING MORE_READING);
    assert_string_equal(NAMES_WHERE(role, TL_ROLE_ADMIN),
                        "Admin/Backup Admin/Delete Admin/Pin Admin/RestoreShared Admin/Tokens "
                        "Admin/Verify Findings/SetMute Ingest/Burst Ingest/Pause Page/Open "
                        "Peer/Alerts Peer/Read Teams/Audit");
}

TEST(the_json_api_has_only_the_reading_methods_mutes_and_bursts)
{
    assert_string_equal(NAMES_WHERE(http_role, TL_ROLE_READ), READING "Page/Open " MORE_READING);
    assert_string_equal(NAMES_WHERE(http_role, TL_ROLE_ADMIN),
                        "Findings/SetMute Ingest/Burst Teams/Audit");
    assert_string_equal(NAMES_WHERE(http_role, 0),
                        "Admin/Backup Admin/Delete Admin/Pin Admin/RestoreShared Admin/Tokens "
                        "Admin/Verify Health/Check Ingest/Pause Ingest/Send Peer/Alerts Peer/Read");
}

TEST(only_methods_that_keep_to_a_view_are_open_to_teams)
{
    assert_string_equal(NAMES_WHERE(tenancy, TL_TENANCY_COLLECTOR),
                        "Admin/Backup Admin/RestoreShared Admin/Tokens Admin/Verify "
                        "Cluster/Collectors Health/Check Page/Open Peer/Alerts Peer/Read");
}

TEST(a_method_is_found_only_by_its_whole_name)
{
    assert_ptr_equal(tl_method_find_short("Query/Runs"), tl_method_find(TL_METHOD_RUNS));
    assert_null(tl_method_find("/tlens.v1.Query/"));
    assert_null(tl_method_find(TL_METHOD_RUNS "2"));
    assert_null(tl_method_find_short(""));
    assert_null(tl_method_find_short("Health/Check"));
}

MAIN(CASE(every_method_of_the_protocol_has_one_row_with_its_types),
     CASE(a_row_has_a_handler_unless_a_service_of_its_own_routes_it),
     CASE(each_method_needs_its_role_over_grpc),
     CASE(the_json_api_has_only_the_reading_methods_mutes_and_bursts),
     CASE(only_methods_that_keep_to_a_view_are_open_to_teams),
     CASE(a_method_is_found_only_by_its_whole_name))
