/* Tests teams: roles, which teams' data a caller sees, a job's team on a shared node, and what the
 * store keeps apart for each team. tests/e2e/test_teams_walk.py tries every method. */
#include <sys/socket.h>
#include <unistd.h>

#include "agent/peer_teams.h"
#include "base/text.h"
#include "collector/policies.h"
#include "collector/quotas.h"
#include "collector/tenancy.h"
#include "model/blob.h"
#include "net/certificates.h"
#include "net/tokens.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"
#include "tests/unit/unit.h"

#define TEXT(...) tl_arena_printf(&unit_arena, __VA_ARGS__)

/* ---- Roles ---- */

static const char *text_of(struct tl_team_set set)
{
    return set.has_all ? "*" : tl_text_join(&unit_arena, set.names.items, set.names.count, ",");
}

/* As "HOME: TEAMS / TEAMS WITH SOURCE". */
static const char *view_of(char *roles, char *team, unsigned needed)
{
    tl_rights rights = {.user = "", .roles = roles, .team = team};
    struct tl_team_view view = tl_tenancy_view(&unit_arena, &rights, needed);
    return TEXT("%s: %s / %s", view.home, text_of(view.teams), text_of(view.with_source));
}

TEST(a_view_has_the_teams_for_which_the_role_is_held)
{
    assert_string_equal(view_of("read", "", TL_ROLE_READ), "default: default / default");
    assert_string_equal(view_of("admin", "", TL_ROLE_READ), "default: * / *");
    assert_string_equal(view_of("admin", "b", TL_ROLE_ADMIN), "b: b / b");
    assert_string_equal(view_of("read@a,admin@b", "", TL_ROLE_READ), "a: a,b / a,b");
    assert_string_equal(view_of("read@a,admin@b", "", TL_ROLE_ADMIN), "a: b / b");
    assert_string_equal(view_of("read@a,admin@b", "c", TL_ROLE_READ), "c:  / ");
    assert_string_equal(view_of("read@a,ingest@b", "", TL_ROLE_READ | TL_ROLE_INGEST), "a:  / ");
    assert_string_equal(view_of("operator,read@a", "", TL_ROLE_READ), "a: * / a");
    assert_string_equal(view_of("operator,read@a", "b", TL_ROLE_READ), "b: b / ");
    assert_string_equal(view_of("operator,ingest@*", "", TL_ROLE_ADMIN), "default:  / ");
    assert_string_equal(view_of("proxy", "", TL_ROLE_READ), "default:  / ");
    assert_string_equal(view_of("admin", "*", TL_ROLE_READ), "default:  / ");
}

TEST(one_wrong_role_spoils_the_list)
{
    const char *const wrong[] = {"read@", "read@A", "read@a@b", "operator@a", "read,write", "@a"};
    for (size_t i = 0; i < TL_COUNT(wrong); i++)
        assert_int_equal(tl_grants_parse(&unit_arena, wrong[i]).count, 0);
}

TEST(a_tokens_expiry_survives_its_file)
{
    struct tl_tokens tokens;
    struct tl_token token = {.name = "ada",
                             .roles = "read@a",
                             .sha256 = TEXT("%064d", 1),
                             .expires_ns = 1896091200 * TL_SECOND};
    const char *line = tl_token_line(&unit_arena, token);
    assert_holds(line, " 2030-01-31T12:00:00Z\n");
    unit_file(TL_TOKENS_FILE, TEXT("%sbob read %064d tomorrow\n", line, 2));
    assert_int_equal(tl_tokens_read(unit_path(""), &unit_arena, &tokens, &unit_err), TL_INVALID);
    assert_int_equal(tokens.count, 1);
    assert_int_equal(tokens.items[0].expires_ns, token.expires_ns);
}

TEST(a_serial_number_has_one_spelling)
{
    struct tl_strings serials;
    unit_file(TL_REVOKED_FILE, "\xef\xbb\xbf# lost\r\n00:0a:1B \r\nA1B # again\r\n");
    assert_ok(tl_revoked_read(unit_path(""), &unit_arena, &serials, &unit_err));
    assert_string_equal(tl_text_join(&unit_arena, serials.items, serials.count, " "), "A1B");
    assert_null(tl_serial_parse(&unit_arena, "serial=0A"));
}

TEST(a_jobs_section_may_name_its_team)
{
    struct tl_policies policies;
    const char *text = "[job t@a]\ncompiles = 1\n[job t]\ncompiles = 2\n";
    assert_ok(tl_config_read(unit_file("c", text), &unit_arena, &policies.config, &unit_err));
    const tl_run runs[] = {{.name = "r", .job = "t", .team = "a"},
                           {.name = "r@a", .job = "ada/t@a", .team = "a"},
                           {.name = "r@b", .job = "t@b", .team = "b"}};
    for (size_t i = 0; i < TL_COUNT(runs); i++)
        assert_int_equal(tl_policy_of(&policies, &runs[i]).compiles, i < 2 ? 1 : 2);
}

static enum tl_status read_settings(const char *text, struct tl_config *config)
{
    assert_ok(tl_config_read(unit_file("c", text), &unit_arena, config, &unit_err));
    return tl_team_settings_check(config, &unit_err);
}

TEST(groups_get_the_roles_of_the_sections_that_name_them)
{
    struct tl_config config;
    assert_ok(read_settings("[team b]\nread = CV Team, all\n[Team A]\nadmin = "
                            "leads\n[team]\noperator = sre\nadmin = root\n",
                            &config));
    const char *const cases[][2] = {{"leads,CV Team", "read@b,admin@a"},
                                    {"sre, root", "operator,admin@*"},
                                    {"cv team,CV,", ""}};
    for (size_t i = 0; i < TL_COUNT(cases); i++)
        assert_string_equal(
            tl_roles_of_groups(&config, &unit_arena, tl_groups_split(&unit_arena, cases[i][0])),
            cases[i][1]);

    const char *const wrong[] = {"[team a]\noperator = x", "[team *]\nread = x",
                                 "[team a b]\nread = x", "[team]\nreed = x",
                                 "[team]\ndata-max = much"};
    for (size_t i = 0; i < TL_COUNT(wrong); i++)
        assert_int_equal(read_settings(wrong[i], &config), TL_INVALID);
}

TEST(a_team_may_send_its_quota_each_minute_and_save_up_no_more)
{
    struct tl_config config;
    struct tl_quotas quotas = {.clock = &unit_clock, .mutex = PTHREAD_MUTEX_INITIALIZER};
    assert_ok(
        read_settings("[team b]\ningest-max = unlimited\n[team]\ningest-max = 6000\n", &config));
    tl_quotas_configure(&quotas, config);
    tl_quotas_charge(&quotas, "a", 6000, false);
    tl_quotas_charge(&quotas, "b", 1 << 30, false);
    assert_false(tl_quotas_is_over_ingest(&quotas, "a") || tl_quotas_is_over_ingest(&quotas, "b"));
    unit_clock_advance(TL_HOUR);
    tl_quotas_charge(&quotas, "a", 9000, false);
    unit_clock_advance(29 * TL_SECOND);
    assert_true(tl_quotas_is_over_ingest(&quotas, "a"));
    unit_clock_advance(2 * TL_SECOND);
    assert_false(tl_quotas_is_over_ingest(&quotas, "a"));
    tl_quotas_free(&quotas);
}

/* ---- A shared node ---- */

static enum tl_status parse_rules(const char *list, struct tl_team_rules *rules)
{
    struct tl_strings texts = {0};
    tl_strings_split(&unit_arena, &texts, list);
    return tl_team_rules_parse(&unit_arena, texts, rules, &unit_err);
}

TEST(a_job_chooses_only_among_its_users_teams)
{
    struct tl_team_rules rules, none = {0};
    assert_ok(parse_rules("user:root=ops group:7=a group:8=b", &rules));
    struct tl_socket_peer both = {
        .user = geteuid() + 1, .groups = (gid_t[]){8, 7}, .group_count = 2};
    struct tl_socket_peer stranger = {.user = geteuid() + 1};
    assert_string_equal(tl_peer_team(rules, &both, ""), "a");
    assert_string_equal(tl_peer_team(rules, &both, "b"), "b");
    assert_string_equal(tl_peer_team(rules, &both, "ops"), "a");
    assert_string_equal(tl_peer_team(rules, &stranger, "a"), "default");
    assert_string_equal(tl_peer_team(rules, &(struct tl_socket_peer){.user = 0}, ""), "ops");
    assert_string_equal(tl_peer_team(none, &stranger, "a"), "");
    assert_string_equal(tl_peer_team(none, &(struct tl_socket_peer){.user = geteuid()}, "a"), "a");

    const char *const wrong[] = {"ada=a",     "user:=a", "user:4294967296=a",
                                 "group:7=A", "*",       "group:no-such-group=a"};
    for (size_t i = 0; i < TL_COUNT(wrong); i++)
        assert_int_equal(parse_rules(wrong[i], &rules), TL_INVALID);
}

TEST(the_kernel_names_a_sockets_peer)
{
    int ends[2];
    struct tl_socket_peer peer;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_ok(tl_socket_peer_of(&unit_arena, ends[0], &peer, &unit_err));
    assert_int_equal(peer.user, geteuid());
    assert_int_equal(peer.groups[0], getegid());
    assert_int_equal(peer.group_count, 1 + getgroups(0, NULL));
    close(ends[0]);
    close(ends[1]);
}

/* ---- The store ---- */

static struct tl_cursor file_of(size_t size_bytes, char letter)
{
    return tl_cursor_of(memset(tl_arena_alloc(&unit_arena, size_bytes), letter, size_bytes),
                        size_bytes);
}

static tl_stage *stage_of(struct tl_cursor file)
{
    tl_stage *stage = TL_NEW(&unit_arena, build__stage);
    stage->name = "ttir";
    stage->sha256 = tl_blob_name(&unit_arena, file);
    stage->size_bytes = file.left;
    return stage;
}

static void add_part(void *batch, const tl_blob *part)
{
    TL_APPEND(&unit_arena, (tl_batch *)batch, blobs, tl_message_copy(&unit_arena, part));
}

/* Stores a launch, and a build whose IR is `named` and is sent as `sent`. Returns any refusal. */
static const char *send_run(struct tl_store *store, char *team, const char *run,
                            struct tl_cursor named, struct tl_cursor sent)
{
    struct feed *feed = feed_open(run, TL_SITES_MAX_DEFAULT);
    feed_add(feed, "k", (struct tl_launch){.start_ns = FEED_START_NS, .duration_ns = 1000});
    feed_close(feed);
    tl_batch *batch = feed->batches[0];
    tl_event *event = TL_NEW(&unit_arena, event);
    event->compile = TL_NEW(&unit_arena, compile);
    event->compile->build = TL_NEW(&unit_arena, build);
    event->compile->build->id = 1;
    TL_APPEND(&unit_arena, event->compile->build, stages, stage_of(named));
    TL_APPEND(&unit_arena, batch, events, event);
    tl_blob_split(stage_of(named)->sha256, sent, add_part, batch);
    batch->team = team;
    struct tl_cursor packed = tl_message_bytes(&unit_arena, batch);
    struct tl_ingest_item item = {.batch = tl_bytes_copy(&unit_arena, packed.at, packed.left)};
    assert_ok(tl_store_ingest(store, (struct tl_ingest_item *[]){&item}, 1, 0, false, &unit_err));
    return item.verdict == TL_OK ? "" : TEXT("%s", item.reason.msg);
}

static bool can_read(struct tl_store *store, const char *team, struct tl_cursor file)
{
    struct tl_team_view view = tl_team_view_of(&unit_arena, team);
    struct tl_reader *reader = tl_store_read_shared(store);
    struct tl_buf content = {0};
    tl_reader_set_view(reader, &view);
    bool is_whole = tl_reader_blob(reader, stage_of(file), &content);
    assert_int_equal(content.size, is_whole ? file.left : 0);
    tl_buf_free(&content);
    assert_ok(tl_reader_close(reader, &unit_err));
    return is_whole;
}

TEST(a_blob_under_a_false_hash_is_refused)
{
    struct tl_store *store = unit_store_open();
    assert_holds(send_run(store, "", "r", file_of(9, 'a'), file_of(9, 'b')),
                 "does not have the hash");
    tl_store_close(store);
}

TEST(false_parts_neither_keep_out_nor_replace_the_true_ones)
{
    struct tl_cursor false_parts = file_of((size_t)4 * TL_BLOB_PART_BYTES, 'x');
    const struct tl_cursor files[] = {file_of(9, 'a'), file_of(TL_BLOB_PART_BYTES + 9, 'b')};
    for (size_t i = 0; i < TL_COUNT(files); i++) {
        struct tl_store *store = unit_store_open();
        assert_string_equal(send_run(store, "a", TEXT("before-%zu", i), files[i], false_parts), "");
        assert_false(can_read(store, "a", files[i]));
        assert_string_equal(send_run(store, "a", TEXT("true-%zu", i), files[i], files[i]), "");
        tl_store_close(
            store); /* So that it goes by what is stored, and not by what it remembers. */
        store = unit_store_open();
        assert_string_equal(send_run(store, "a", TEXT("after-%zu", i), files[i], false_parts), "");
        assert_true(can_read(store, "a", files[i]));
        assert_false(can_read(store, "b", files[i]) || can_read(store, "default", files[i]));
        tl_store_close(store);
    }
}

static uint64_t remove_and_count(struct tl_store *store, char *run)
{
    tl_run_command command = TL_PB(RUN_ORDER__INIT);
    tl_verify_response totals = TL_PB(VERIFY_RESPONSE__INIT);
    command.run = run;
    command.kind = TL_RUN_COMMAND(REMOVE);
    command.quiet_since_ns = UINT64_MAX;
    assert_ok(tl_store_command(store, &command, &unit_err));
    assert_ok(tl_store_reclaim(store, TL_RECLAIM_ALL, &unit_err));
    assert_ok(tl_store_verify(store, &totals, &unit_err));
    return totals.records;
}

TEST(a_teams_shared_records_go_with_its_last_run)
{
    struct tl_cursor file = file_of(9, 'a');
    char *longest_team = TEXT("%0*d", TL_TEAM_BYTES_MAX, 0),
         *longest_run = TEXT("%0*d", TL_RUN_BYTES_MAX, 0);
    struct tl_store *store = unit_store_open();
    send_run(store, "", "r", file, file);
    send_run(store, longest_team, "r", file, file);
    send_run(store, longest_team, longest_run, file, file);
    tl_store_close(store);
    /* As after a crash, the index of owners is made anew. */
    assert_int_equal(unlink(unit_path("data/OWNERS")), 0);
    store = unit_store_open();
    remove_and_count(store, TEXT("r@%s", longest_team));
    assert_true(can_read(store, longest_team, file));
    remove_and_count(store, TEXT("%s@%s", longest_run, longest_team));
    assert_false(can_read(store, longest_team, file));
    assert_true(can_read(store, "default", file));
    assert_int_equal(remove_and_count(store, "r"), 0);
    tl_store_close(store);
}

MAIN(CASE(a_view_has_the_teams_for_which_the_role_is_held), CASE(one_wrong_role_spoils_the_list),
     CASE(a_tokens_expiry_survives_its_file), CASE(a_serial_number_has_one_spelling),
     CASE(a_jobs_section_may_name_its_team), CASE(a_job_chooses_only_among_its_users_teams),
     CASE(groups_get_the_roles_of_the_sections_that_name_them),
     CASE(a_team_may_send_its_quota_each_minute_and_save_up_no_more),
     CASE(the_kernel_names_a_sockets_peer), CASE(a_blob_under_a_false_hash_is_refused),
     CASE(false_parts_neither_keep_out_nor_replace_the_true_ones),
     CASE(a_teams_shared_records_go_with_its_last_run))
