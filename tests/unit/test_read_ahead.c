/* Tests that reading sources' profiles from a peer gives what the peer holds, in few round trips.
 */
#include "tests/unit/unit.h"

#include "storage/ingest.h"
#include "storage/partition_reader.h"
#include "tests/unit/feed.h"

enum { SOURCES = 100, WINDOWS = 3 };

struct peer {
    struct tl_reader *reader;
    const tl_records_request *request;
    size_t round_trips, pages;
    bool is_old; /* It is of a release that does not read ahead. */
};

static void ask(void *user, const tl_records_request *request)
{
    struct peer *peer = user;
    tl_records_request *copy = tl_message_copy(&unit_arena, request);
    copy->sources_ahead = peer->is_old ? 0 : copy->sources_ahead;
    peer->request = copy;
}

static enum tl_status receive(void *user, struct tl_arena *arena, tl_records **page,
                              struct tl_err *err)
{
    struct peer *peer = user;
    *page = TL_NEW(arena, records);
    enum tl_status rc = tl_reader_records(peer->reader, peer->request, arena, *page, err);
    peer->round_trips++;
    peer->pages += 1 + (*page)->n_ahead;
    return rc;
}

static void close_peer(void *user)
{
    assert_ok(tl_reader_close(((struct peer *)user)->reader, &unit_err));
}

/* Every seventh source has nothing in the last window. */
static struct tl_db *store_run(void)
{
    struct tl_db *db;
    struct tl_ingest_item *items[SOURCES];
    assert_ok(tl_db_open(unit_path("data"), &db, &unit_err));
    for (size_t i = 0; i < SOURCES; i++) {
        struct feed *feed = feed_open("r", TL_SITES_MAX_DEFAULT);
        for (uint64_t window = 0; window < WINDOWS - (i % 7 == 0); window++)
            feed_add(feed, "gemm",
                     (struct tl_launch){.start_ns = FEED_START_NS + window * TL_WINDOW_NS,
                                        .duration_ns = 1 + unit_random(1000000)});
        feed_close(feed);
        struct tl_cursor packed = tl_message_bytes(&unit_arena, feed->batches[0]);
        items[i] = tl_arena_alloc(&unit_arena, sizeof **items);
        items[i]->batch = tl_bytes_copy(&unit_arena, packed.at, packed.left);
    }
    assert_ok(tl_ingest(db, items, SOURCES, &unit_err));
    return db;
}

static bool add_to_digest(void *digest, struct tl_cursor profile)
{
    *(uint64_t *)digest = tl_hash(*(uint64_t *)digest, profile.at, profile.left);
    return true;
}

/* Reads each window of every `stride`th source, and closes the reader. */
static uint64_t digest_of(struct tl_reader *reader, size_t stride)
{
    uint64_t digest = 0;
    const tl_run_record *run = tl_reader_run(reader, "r");
    struct tl_sources sources = tl_reader_sources(reader, "r");
    assert_int_equal(sources.count, SOURCES);
    for (size_t i = 0; i < SOURCES; i += stride)
        for (uint64_t window = 0; window < WINDOWS; window++) {
            uint64_t since_ns = FEED_START_NS + window * TL_WINDOW_NS;
            tl_reader_profiles(
                reader, (struct tl_profile_scan){
                            .run = run,
                            .table = TL_TABLE_SOURCE_SITES,
                            .source = sources.items[i]->source->id.data,
                            .span = {.since_ns = since_ns, .until_ns = since_ns + TL_WINDOW_NS},
                            .each = add_to_digest,
                            .user = &digest});
        }
    assert_ok(tl_reader_close(reader, &unit_err));
    assert_int_not_equal(digest, 0);
    return digest;
}

static struct peer read_from_peer(struct tl_db *db, size_t stride, bool is_old)
{
    struct peer peer = {.reader = tl_reader_open(db), .is_old = is_old};
    struct tl_reader *reader = tl_reader_open_partitioned(NULL, 1);
    tl_reader_add_remote(reader, &(uint32_t){0}, 1,
                         (struct tl_remote_reader){
                             .ask = ask, .receive = receive, .close = close_peer, .user = &peer});
    assert_int_equal(digest_of(reader, stride), digest_of(tl_reader_open(db), stride));
    return peer;
}

TEST(all_sources_take_few_round_trips_and_a_few_sources_waste_little)
{
    struct tl_db *db = store_run();
    struct peer all = read_from_peer(db, 1, false), one_by_one = read_from_peer(db, 1, true);
    assert_true(one_by_one.round_trips >= (size_t)SOURCES * WINDOWS);
    assert_true(all.round_trips < one_by_one.round_trips / 10);
    assert_int_equal(all.pages, one_by_one.pages);
    assert_true(read_from_peer(db, 9, false).pages < 3 * read_from_peer(db, 9, true).pages);
    tl_db_close(db);
}

MAIN(CASE(all_sources_take_few_round_trips_and_a_few_sources_waste_little))
