/* What the collector removes by itself, for its limits on age and size. The tests use a real
 * database, and a fake clock to make it age. */
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <pthread.h>

#include "collector/retention.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"

static struct tl_store *store;
static struct tl_retention retention;
static uint64_t wrong_by_ns; /* How far the wall clock that retention reads is ahead. */

static uint64_t wrong_wall_ns(const struct tl_clock *clock)
{
    (void)clock;
    return unit_clock_now_ns() + wrong_by_ns;
}

static void start(struct tl_retention_limits limits)
{
    store = unit_store_open();
    wrong_by_ns = 0;
    retention = (struct tl_retention){.configured = limits};
    tl_retention_options(&retention);
}

/* Moves the clock on, and runs a pass to its end if one is due. */
static void tick_after(uint64_t duration_ns, bool is_storing)
{
    uv_loop_t loop;
    struct tl_clock clock = unit_clock;
    clock.wall_ns = wrong_wall_ns;
    assert_int_equal(uv_loop_init(&loop), 0);
    unit_clock_advance(duration_ns);
    tl_store_note_storing(store, is_storing);
    tl_retention_tick(&retention, &loop, store, &clock, is_storing);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

static void pass_after(uint64_t duration_ns)
{
    retention.due_ns = 0;
    tick_after(duration_ns, true);
}

/* The durations are random, so that the launches take room even when compressed. */
static void launch(struct feed *feed, uint64_t start_ns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        feed_add(feed, "k",
                 (struct tl_launch){.start_ns = start_ns + i * TL_MILLISECOND,
                                    .duration_ns = 1 + unit_random(TL_MILLISECOND)});
    tl_reducer_flush(feed->reducer, true, TL_PB(SOURCE__END__RUNNING));
}

/* A run that ended over a year ago, and arrives now. */
static void import_run(const char *run, size_t launches)
{
    struct feed *feed = feed_open(run, TL_SITES_MAX_DEFAULT);
    launch(feed, FEED_START_NS, launches);
    feed_close(feed);
    unit_store_feed(store, feed);
}

static void pin(const char *run)
{
    tl_run_command command = TL_PB(RUN_ORDER__INIT);
    command.run = (char *)run;
    command.kind = TL_RUN_COMMAND(PIN);
    assert_ok(tl_store_command(store, &command, &unit_err));
}

/* Each run with its raw launches and all its launches, as in "a 0/10, b 10/10". */
static const char *kept(void)
{
    struct tl_reader *reader = tl_store_read_shared(store);
    struct tl_strings runs = tl_reader_runs(reader, (struct tl_span){.until_ns = TL_SPAN_END});
    const char *text = "";
    for (size_t i = 0; i < runs.count; i++)
        text = tl_arena_printf(&unit_arena, "%s%s%s %" PRIu64 "/%" PRIu64, text, i > 0 ? ", " : "",
                               runs.items[i],
                               tl_reader_sources(reader, runs.items[i]).items[0]->launches_raw,
                               tl_reader_run(reader, runs.items[i])->run->launches);
    assert_ok(tl_reader_close(reader, &unit_err));
    return text;
}

TEST(age_counts_from_arrival_and_removes_raw_launches_then_runs_but_nothing_pinned)
{
    start((struct tl_retention_limits){.keep_raw_ns = TL_HOUR, .keep_runs_ns = TL_DAY});
    import_run("old", 10);
    import_run("pinned", 10);
    pin("pinned");
    pass_after(59 * TL_MINUTE);
    assert_string_equal(kept(), "old 10/10, pinned 10/10");
    pass_after(2 * TL_MINUTE);
    assert_string_equal(kept(), "old 0/10, pinned 10/10");
    import_run("young", 10);
    pass_after(TL_DAY - 61 * TL_MINUTE);
    assert_string_equal(kept(), "old 0/10, pinned 10/10, young 0/10");
    pass_after(TL_SECOND);
    assert_string_equal(kept(), "pinned 10/10, young 0/10");
    tl_store_close(store);
}

static uint64_t thinned_for_ns(const char *run, uint64_t since_ns)
{
    struct tl_reader *reader = tl_store_read_shared(store);
    uint64_t until_ns = tl_reader_run(reader, run)->thinned_until_ns;
    assert_ok(tl_reader_close(reader, &unit_err));
    return until_ns - TL_MIN(until_ns, since_ns);
}

TEST(old_windows_go_but_those_of_a_runs_last_hour_and_of_pinned_runs_stay)
{
    start((struct tl_retention_limits){.keep_windows_ns = 5 * TL_HOUR});
    unit_clock_advance(TL_HOUR - unit_clock_now_ns() % TL_HOUR);
    uint64_t began_ns = unit_clock_now_ns() - 8 * TL_HOUR;
    for (const char *const *run = (const char *[]){"r", "pinned", NULL}; *run != NULL; run++) {
        struct feed *feed = feed_open(*run, TL_SITES_MAX_DEFAULT);
        for (uint64_t hours = 0; hours <= 8; hours++)
            launch(feed, began_ns + hours * TL_HOUR, 1);
        feed_close(feed);
        unit_store_feed(store, feed);
    }
    struct feed *idle = feed_open("r", TL_SITES_MAX_DEFAULT);
    launch(idle, began_ns, 1);
    feed_close(idle);
    unit_store_feed(store, idle);
    pin("pinned");
    pass_after(TL_MINUTE);
    assert_int_equal(thinned_for_ns("r", began_ns), 3 * TL_HOUR);
    pass_after(TL_HOUR);
    assert_int_equal(thinned_for_ns("r", began_ns), 4 * TL_HOUR);
    pass_after(TL_DAY);
    assert_int_equal(thinned_for_ns("r", began_ns), 7 * TL_HOUR);
    assert_int_equal(thinned_for_ns("pinned", began_ns), 0);
    assert_holds(kept(), "/10");
    tl_store_close(store);
}

TEST(without_limits_nothing_is_removed)
{
    start((struct tl_retention_limits){0});
    import_run("r", 10);
    pass_after(3650 * TL_DAY);
    assert_string_equal(kept(), "r 10/10");
    tl_store_close(store);
}

TEST(passes_come_every_ten_minutes)
{
    start((struct tl_retention_limits){.keep_runs_ns = TL_MINUTE});
    import_run("r", 10);
    tick_after(0, true);
    tick_after(10 * TL_MINUTE - TL_SECOND, true);
    assert_string_equal(kept(), "r 10/10");
    tick_after(TL_SECOND, true);
    assert_string_equal(kept(), "");
    tl_store_close(store);
}

TEST(a_long_run_keeps_its_recent_raw_launches)
{
    start((struct tl_retention_limits){.keep_raw_ns = TL_HOUR});
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    launch(feed, unit_clock_now_ns() - 2 * TL_HOUR, 5);
    launch(feed, unit_clock_now_ns(), 3);
    feed_close(feed);
    unit_store_feed(store, feed);
    pass_after(TL_MINUTE);
    assert_string_equal(kept(), "r 3/8");
    pass_after(TL_HOUR);
    assert_string_equal(kept(), "r 0/8");
    tl_store_close(store);
}

TEST(all_of_an_imported_file_is_as_old_as_its_import)
{
    start((struct tl_retention_limits){.keep_raw_ns = TL_HOUR});
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    feed->source->archive = 1;
    launch(feed, FEED_START_NS, 5);
    launch(feed, FEED_START_NS + TL_DAY, 3);
    feed_close(feed);
    unit_store_feed(store, feed);
    pass_after(59 * TL_MINUTE);
    assert_string_equal(kept(), "r 8/8");
    pass_after(2 * TL_MINUTE);
    assert_string_equal(kept(), "r 0/8");
    tl_store_close(store);
}

TEST(a_silent_run_is_removed_only_once_its_agent_has_had_ten_minutes_to_reconnect)
{
    start((struct tl_retention_limits){.keep_runs_ns = TL_MINUTE});
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    launch(feed, unit_clock_now_ns(), 10);
    unit_store_feed(store, feed);
    feed_close(feed);   /* Its end never arrives. */
    pass_after(TL_DAY); /* As after a restart: the collector has only now begun to store. */
    pass_after(9 * TL_MINUTE);
    tick_after(TL_SECOND, false); /* Its disk is full for a while. */
    tick_after(TL_HOUR, false);
    pass_after(TL_SECOND);
    pass_after(9 * TL_MINUTE);
    assert_string_equal(kept(), "r 10/10");
    pass_after(TL_MINUTE);
    assert_string_equal(kept(), "");
    tl_store_close(store);
}

/* Opening the database again moves its latest writes into the table files, whose size counts. */
static void restart(struct tl_retention_limits limits)
{
    tl_store_close(store);
    start(limits);
}

TEST(size_removes_the_oldest_raw_launches_first_and_no_more_than_it_must)
{
    start((struct tl_retention_limits){0});
    import_run("older", 20000);
    unit_clock_advance(TL_MINUTE);
    import_run("newer", 20000);
    restart((struct tl_retention_limits){0});
    retention.configured.size_bytes_max = tl_store_size_bytes(store);
    pass_after(0);
    assert_string_equal(kept(), "newer 20000/20000, older 20000/20000");
    retention.configured.size_bytes_max -= retention.configured.size_bytes_max / 10;
    pass_after(0);
    assert_string_equal(kept(), "newer 20000/20000, older 0/20000");
    assert_in_range(tl_store_size_bytes(store), 1, retention.configured.size_bytes_max);
    tl_store_close(store);
}

TEST(a_collector_that_is_behind_removes_nothing_for_its_size)
{
    start((struct tl_retention_limits){0});
    import_run("r", 10);
    restart((struct tl_retention_limits){.size_bytes_max = 1});
    unit_cluster.is_behind = true;
    pass_after(TL_DAY);
    assert_string_equal(kept(), "r 10/10");
    unit_cluster = (struct unit_cluster){.follows = true}; /* Its size is its own business. */
    pass_after(0);
    assert_string_equal(kept(), "");
    tl_store_close(store);
}

TEST(only_a_leader_that_sees_every_partition_removes_by_age)
{
    start((struct tl_retention_limits){.keep_runs_ns = TL_HOUR});
    import_run("r", 10);
    unit_cluster = (struct unit_cluster){.follows = true};
    pass_after(TL_DAY);
    unit_cluster = (struct unit_cluster){.partition_missing = true};
    pass_after(TL_DAY);
    assert_string_equal(kept(), "r 10/10");
    unit_cluster = (struct unit_cluster){0};
    pass_after(0);
    assert_string_equal(kept(), "");
    tl_store_close(store);
}

TEST(a_limit_that_cannot_be_met_is_reported_and_costs_no_history)
{
    start((struct tl_retention_limits){0});
    import_run("history", 10);
    import_run("pinned", 50000);
    pin("pinned");
    restart((struct tl_retention_limits){.size_bytes_max = 50 << 10});
    pass_after(TL_DAY);
    assert_string_equal(kept(), "history 10/10, pinned 50000/50000");
    assert_true(retention.is_over_size);
    retention.configured.size_bytes_max = 1 << 20;
    pass_after(0);
    assert_false(retention.is_over_size);
    tl_store_close(store);
}

/* A live run with a chunk of raw launches in each of the last so many hours. */
static void run_for_hours(uint64_t hours, size_t launches)
{
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    for (uint64_t i = hours; i-- > 0;)
        launch(feed, unit_clock_now_ns() - i * TL_HOUR - TL_MINUTE, launches);
    unit_store_feed(store, feed);
    feed_close(feed);
}

TEST(a_long_run_gives_up_only_its_oldest_raw_launches_for_the_size_limit)
{
    start((struct tl_retention_limits){0});
    run_for_hours(20, 10000);
    restart((struct tl_retention_limits){0});
    retention.configured.size_bytes_max = tl_store_size_bytes(store) * 9 / 10;
    pass_after(0);
    struct tl_reader *reader = tl_store_read_shared(store);
    const tl_source_summary *source = tl_reader_sources(reader, "r").items[0];
    assert_in_range(source->launches_raw, 80000, 190000);
    assert_int_equal(source->launches_raw + source->launches_raw_removed, 200000);
    assert_ok(tl_reader_close(reader, &unit_err));
    assert_in_range(tl_store_size_bytes(store), 1, retention.configured.size_bytes_max);
    tl_store_close(store);
}

TEST(tables_are_rewritten_only_once_that_frees_a_good_share_even_after_a_restart)
{
    const struct tl_retention_limits limits = {.keep_raw_ns = 20 * TL_HOUR};
    start(limits);
    run_for_hours(20, 20000);
    restart(limits);
    uint64_t size_bytes = tl_store_size_bytes(store);
    pass_after(2 * TL_HOUR);
    assert_string_equal(kept(), "r 360000/400000");
    /* A rewrite would free a tenth. RocksDB's own compaction of the catalog frees a few bytes. */
    assert_in_range(tl_store_size_bytes(store), size_bytes - size_bytes / 100, UINT64_MAX);
    /* What is removed and still on the disk must not make the size limit remove more. */
    restart((struct tl_retention_limits){.size_bytes_max = size_bytes - size_bytes / 40});
    pass_after(0);
    assert_string_equal(kept(), "r 360000/400000");
    assert_in_range(tl_store_size_bytes(store), 1, retention.configured.size_bytes_max);
    restart(limits);
    size_bytes = tl_store_size_bytes(store);
    pass_after(9 * TL_HOUR);
    assert_in_range(tl_store_size_bytes(store), 1, size_bytes * 4 / 5);
    tl_store_close(store);
}

static void import_run_of(char *team, const char *run, size_t launches)
{
    struct feed *feed = feed_open(run, TL_SITES_MAX_DEFAULT);
    launch(feed, FEED_START_NS, launches);
    feed_close(feed);
    for (size_t i = 0; i < feed->count; i++)
        feed->batches[i]->team = team;
    unit_store_feed(store, feed);
    unit_clock_advance(TL_SECOND);
}

static void set_quotas(struct tl_quotas *quotas, const char *text)
{
    struct tl_config config;
    assert_ok(tl_config_read(unit_file("config", text), &unit_arena, &config, &unit_err));
    tl_quotas_configure(quotas, config);
    retention.quotas = quotas;
}

TEST(a_team_over_its_disk_quota_loses_only_its_own_data)
{
    struct tl_quotas quotas = {.clock = &unit_clock, .mutex = PTHREAD_MUTEX_INITIALIZER};
    start((struct tl_retention_limits){0});
    import_run_of("b", "larger", 300000);
    import_run_of("a", "old", 100000);
    import_run_of("a", "new", 100000);
    restart((struct tl_retention_limits){0});
    set_quotas(&quotas, "[team]\ndata-max = 1GiB\n");
    pass_after(0);
    uint64_t a_bytes = tl_quotas_describe(&quotas, &unit_arena, "a")->data_bytes,
             all_bytes = tl_store_size_bytes(store);
    assert_in_range(a_bytes, all_bytes * 3 / 10, all_bytes / 2);

    set_quotas(&quotas,
               tl_arena_printf(&unit_arena, "[team a]\ndata-max = %" PRIu64, a_bytes * 4 / 5));
    pass_after(0);
    assert_string_equal(kept(), "larger@b 300000/300000, new@a 100000/100000, old@a 0/100000");
    assert_in_range(tl_quotas_describe(&quotas, &unit_arena, "a")->data_bytes, 1, a_bytes * 4 / 5);

    pin("new@a");
    set_quotas(&quotas, "[team a]\ndata-max = 1KiB\n");
    pass_after(0);
    assert_holds(kept(), "larger@b 300000/300000, new@a 100000/100000");
    assert_true(tl_quotas_describe(&quotas, &unit_arena, "a")->over_data_max);
    assert_false(tl_quotas_describe(&quotas, &unit_arena, "b")->over_data_max);
    tl_quotas_free(&quotas);
    tl_store_close(store);
}

TEST(a_jump_of_the_collectors_clock_ages_nothing)
{
    start((struct tl_retention_limits){.keep_raw_ns = TL_DAY, .keep_runs_ns = 2 * TL_DAY});
    import_run("r", 10);
    pass_after(0);
    wrong_by_ns = 365 * TL_DAY;
    pass_after(TL_HOUR);
    assert_string_equal(kept(), "r 10/10");
    pass_after(TL_DAY);
    assert_string_equal(kept(), "r 0/10");
    wrong_by_ns = 0;
    pass_after(TL_HOUR);
    assert_string_equal(kept(), "r 0/10");
    pass_after(TL_DAY);
    assert_string_equal(kept(), "");
    tl_store_close(store);
}

/* Stores the feed's last batch, from a sender whose clock is so far ahead. */
static void send_last(const struct feed *feed, uint64_t ahead_ns)
{
    struct tl_cursor packed = tl_message_bytes(&unit_arena, feed->batches[feed->count - 1]);
    struct tl_ingest_item item = {.batch = tl_bytes_copy(&unit_arena, packed.at, packed.left),
                                  .sent_ns = unit_clock_now_ns() + ahead_ns,
                                  .arrived_ns = unit_clock_now_ns()};
    assert_ok(tl_store_ingest(store, (struct tl_ingest_item *[]){&item}, 1, 0, false, &unit_err));
    assert_int_equal(item.verdict, TL_OK);
}

TEST(no_senders_clock_makes_raw_launches_older_than_they_are)
{
    const uint64_t year_ns = 365 * TL_DAY;
    const struct {
        const char *run;
        uint64_t clock_ns; /* How far ahead its clock is when it stamps a launch a year ahead. */
    } senders[] = {{.run = "jumps", .clock_ns = year_ns}, {.run = "stray", .clock_ns = 0}};
    struct feed *feeds[TL_COUNT(senders)];
    start((struct tl_retention_limits){.keep_raw_ns = TL_HOUR});
    for (size_t i = 0; i < TL_COUNT(senders); i++) {
        feeds[i] = feed_open(senders[i].run, TL_SITES_MAX_DEFAULT);
        launch(feeds[i], unit_clock_now_ns(), 5);
        send_last(feeds[i], 0);
    }
    unit_clock_advance(30 * TL_MINUTE);
    for (size_t i = 0; i < TL_COUNT(senders); i++) {
        launch(feeds[i], unit_clock_now_ns() + year_ns, 3);
        send_last(feeds[i], senders[i].clock_ns);
        feed_close(feeds[i]);
    }
    pass_after(29 * TL_MINUTE);
    assert_string_equal(kept(), "jumps 8/8, stray 8/8");
    pass_after(2 * TL_MINUTE);
    assert_string_equal(kept(), "jumps 3/8, stray 3/8");
    pass_after(30 * TL_MINUTE);
    assert_string_equal(kept(), "jumps 0/8, stray 0/8");
    tl_store_close(store);
}

static atomic_bool is_sending;

static void *remove_old_raw_while_sending(void *failed)
{
    tl_run_command command = TL_PB(RUN_ORDER__INIT);
    command.run = "r";
    command.kind = TL_RUN_COMMAND(REMOVE_RAW);
    command.now_ns = unit_clock_now_ns();
    command.keep_ns = TL_HOUR;
    struct tl_err err;
    for (bool is_last = false; !is_last;) {
        is_last = !is_sending;
        *(bool *)failed |= tl_store_command(store, &command, &err) != TL_OK;
    }
    return NULL;
}

TEST(late_raw_launches_are_counted_although_they_arrive_during_a_removal)
{
    start((struct tl_retention_limits){0});
    struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
    launch(feed, unit_clock_now_ns(), 3);
    unit_store_feed(store, feed);
    for (uint64_t i = 0; i < 100; i++)
        launch(feed, unit_clock_now_ns() - TL_DAY + i * TL_MINUTE, 10);
    pthread_t thread;
    bool failed = false;
    is_sending = true;
    assert_int_equal(pthread_create(&thread, NULL, remove_old_raw_while_sending, &failed), 0);
    unit_store_feed(store, feed);
    is_sending = false;
    pthread_join(thread, NULL);
    feed_close(feed);
    assert_false(failed);
    assert_string_equal(kept(), "r 3/1003");
    tl_store_close(store);
}

MAIN(CASE(age_counts_from_arrival_and_removes_raw_launches_then_runs_but_nothing_pinned),
     CASE(old_windows_go_but_those_of_a_runs_last_hour_and_of_pinned_runs_stay),
     CASE(without_limits_nothing_is_removed), CASE(passes_come_every_ten_minutes),
     CASE(a_long_run_keeps_its_recent_raw_launches),
     CASE(all_of_an_imported_file_is_as_old_as_its_import),
     CASE(a_silent_run_is_removed_only_once_its_agent_has_had_ten_minutes_to_reconnect),
     CASE(size_removes_the_oldest_raw_launches_first_and_no_more_than_it_must),
     CASE(a_collector_that_is_behind_removes_nothing_for_its_size),
     CASE(only_a_leader_that_sees_every_partition_removes_by_age),
     CASE(a_limit_that_cannot_be_met_is_reported_and_costs_no_history),
     CASE(a_long_run_gives_up_only_its_oldest_raw_launches_for_the_size_limit),
     CASE(tables_are_rewritten_only_once_that_frees_a_good_share_even_after_a_restart),
     CASE(a_team_over_its_disk_quota_loses_only_its_own_data),
     CASE(a_jump_of_the_collectors_clock_ages_nothing),
     CASE(no_senders_clock_makes_raw_launches_older_than_they_are),
     CASE(late_raw_launches_are_counted_although_they_arrive_during_a_removal))
