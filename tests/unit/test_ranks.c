/* The search for stragglers in a run that is too large to read in full. A small budget makes a
 * small run count as one, and its verdicts must be those of reading it in full. */
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <math.h>

#include "analysis/ranks/stragglers.h"
#include "collector/query/judge/ranks.h"
#include "tests/unit/clock.h"
#include "tests/unit/store.h"

#define KIND(name) TL_PB(STRAGGLER__KIND__##name)
#define NONE (-1) /* In place of a kind, if there is no straggler. */
#define STEP_NS (2 * TL_SECOND)

/* The first kernels are the costliest, so CHEAP is among the minor sites. */
enum { RANKS = 8, KERNELS = 40, CHEAP = KERNELS - 2, ODD_RANK = 5, SECONDS = 420 };

static const struct tl_ranks_budget SUMMED = {.read_bytes_max = SIZE_MAX}, SHORTENED = {0};

/* How ODD_RANK differs from the others. */
struct fault {
    bool is_ragged;          /* This one holds for all ranks. */
    uint64_t slow_percent;   /* In all kernels. */
    uint64_t cheap_extra_ns; /* In each launch of CHEAP. */
    uint64_t wild_ns;        /* In one launch of CHEAP. */
    uint64_t late_ns, memset_extra_ns;
    bool draws_more;     /* In a ragged job, it draws the larger sizes more often. */
    bool has_own_kernel; /* A cheap one, which only it launches. */
};

static struct tl_store *store;
static struct tl_query query;
static struct tl_loader loader;

static void launch(struct feed *feed, const char *name, uint64_t *at_ns, uint64_t duration_ns)
{
    duration_ns += unit_random(duration_ns / 100);
    feed_add(feed, name,
             (struct tl_launch){.start_ns = *at_ns,
                                .duration_ns = duration_ns,
                                .grid = {64, 1, 1},
                                .block = {128, 1, 1}});
    *at_ns += duration_ns;
}

/* One kernel's grid shows the size that was drawn. A library's matmul has the same grid for all. */
static void launch_ragged(struct feed *feed, uint64_t *at_ns, struct fault fault)
{
    bool is_large = unit_random(10) < (fault.draws_more ? 9 : 5);
    uint32_t size = (is_large ? 3000 : 1000) + (uint32_t)unit_random(50);
    uint64_t duration_ns = size * (100 + fault.slow_percent) * 500;
    feed_add(feed, "gate",
             (struct tl_launch){.start_ns = *at_ns,
                                .duration_ns = duration_ns,
                                .grid = {size, 1, 1},
                                .block = {128, 1, 1}});
    *at_ns += duration_ns;
    launch(feed, "cast", at_ns, TL_MILLISECOND);
    launch(feed, "nvjet_tst_128x128_64x4_2x1_v_bz_TNT", at_ns, 4 * duration_ns);
}

/* Each step ends in an all-reduce, in which the ranks wait for one another. */
static void store_rank(uint32_t rank, struct fault fault)
{
    struct feed *feed = feed_open("run", TL_SITES_MAX_DEFAULT);
    feed->source->rank = rank;
    feed->source->ranked_case = TL_PB(SOURCE__RANKED_RANK);
    for (uint64_t step = 0; step < SECONDS * TL_SECOND / STEP_NS; step++) {
        uint64_t start_ns = FEED_START_NS + step * STEP_NS, at_ns = start_ns + fault.late_ns;
        launch(feed, "Memset", &at_ns, TL_MILLISECOND + fault.memset_extra_ns);
        for (uint64_t i = 0; i < KERNELS; i++) {
            uint64_t duration_ns = (45 - i) * TL_MILLISECOND * (100 + fault.slow_percent) / 100;
            if (i == CHEAP)
                duration_ns += fault.cheap_extra_ns + (step == 100 ? fault.wild_ns : 0);
            launch(feed, tl_arena_printf(&unit_arena, "kernel_%" PRIu64, i), &at_ns, duration_ns);
        }
        if (fault.is_ragged)
            launch_ragged(feed, &at_ns, fault);
        if (fault.has_own_kernel)
            launch(feed, "checksum", &at_ns, TL_MILLISECOND);
        launch(feed, "ncclDevKernel_AllReduce", &at_ns, start_ns + STEP_NS * 98 / 100 - at_ns);
    }
    feed_close(feed);
    unit_store_feed(store, feed);
}

static void start(struct fault fault)
{
    tl_coverage *missing;
    store = unit_store_open();
    for (uint32_t rank = 0; rank < RANKS; rank++)
        store_rank(rank, rank == ODD_RANK ? fault : (struct fault){.is_ragged = fault.is_ragged});
    query = (struct tl_query){.reader = tl_store_read(store, &unit_arena, &missing),
                              .arena = &unit_arena,
                              .err = &unit_err,
                              .store = store,
                              .clock = &unit_clock};
    loader = tl_loader_open(&query, tl_reader_run(query.reader, "run"));
}

static void stop(void)
{
    tl_loader_close(&loader);
    assert_ok(tl_reader_close(query.reader, &unit_err));
    tl_store_close(store);
}

/* All but the first window, which is a profile of three minutes with 23 short ones around it. */
static struct tl_spans steady(void)
{
    static struct tl_span span = {.since_ns = FEED_START_NS + TL_WINDOW_NS,
                                  .until_ns = FEED_START_NS + SECONDS * TL_SECOND};
    return (struct tl_spans){.items = &span, .count = 1};
}

/* Checks that ODD_RANK is at most the only straggler, and returns how it compares. */
static struct tl_peer_comparison search(struct tl_ranks_budget budget)
{
    struct tl_profile_views views = tl_read_ranks(&loader, &unit_arena, steady(), budget).views;
    struct tl_peer_comparison *all = tl_find_stragglers(&unit_arena, views, 0.035), odd = {0};
    assert_int_equal(views.count, RANKS);
    for (size_t i = 0; i < views.count; i++)
        if (views.items[i]->source->rank == ODD_RANK)
            odd = all[i];
        else
            assert_null(all[i].straggler);
    return odd;
}

static double ratio_of(struct tl_peer_comparison comparison)
{
    return comparison.own_ns[TL_ROLE_COMPUTE] / comparison.peers_ns[TL_ROLE_COMPUTE];
}

static void assert_verdict(struct fault fault, int kind)
{
    start(fault);
    struct tl_peer_comparison found[] = {search(TL_RANKS_BUDGET), search(SUMMED),
                                         search(SHORTENED)};
    for (size_t i = 0; i < TL_COUNT(found); i++) {
        assert_int_equal(found[i].straggler != NULL ? (int)found[i].straggler->kind : NONE, kind);
        assert_true(fabs(ratio_of(found[i]) - ratio_of(found[0])) < 0.002);
    }
    stop();
}

TEST(a_slow_gpu_is_found)
{
    assert_verdict((struct fault){.slow_percent = 5}, KIND(SLOW_KERNELS));
}

TEST(one_cheap_kernel_is_found_if_it_costs_enough)
{
    assert_verdict((struct fault){.cheap_extra_ns = 50 * TL_MILLISECOND}, KIND(SLOW_KERNELS));
}

TEST(one_cheap_kernel_is_weighed_against_all_kernels)
{
    assert_verdict((struct fault){.cheap_extra_ns = 25 * TL_MILLISECOND}, NONE);
}

TEST(one_wild_launch_does_not_count)
{
    assert_verdict((struct fault){.wild_ns = 800 * TL_MILLISECOND}, NONE);
}

TEST(late_launches_are_found)
{
    assert_verdict((struct fault){.late_ns = 600 * TL_MILLISECOND}, KIND(LATE_LAUNCHES));
}

TEST(slow_copies_are_found)
{
    assert_verdict((struct fault){.memset_extra_ns = 60 * TL_MILLISECOND}, KIND(SLOW_COPIES));
}

TEST(a_rank_with_other_work_has_no_peers_to_be_late_for)
{
    assert_verdict((struct fault){.late_ns = 600 * TL_MILLISECOND, .has_own_kernel = true}, NONE);
}

TEST(a_slow_gpu_is_found_in_a_ragged_job)
{
    assert_verdict((struct fault){.is_ragged = true, .slow_percent = 7}, KIND(SLOW_KERNELS));
}

TEST(a_rank_that_draws_larger_sizes_is_not_slow)
{
    start((struct fault){.is_ragged = true, .draws_more = true});
    const tl_straggler *in_full = search(TL_RANKS_BUDGET).straggler;
    assert_int_equal(in_full != NULL ? (int)in_full->kind : NONE, KIND(MORE_WORK));
    assert_holds(in_full != NULL ? in_full->cause : "", "; gate has 1.3");
    /* Any rank may be read first, and so serve as the sample of the job. */
    for (size_t i = 0; i < RANKS; i++) {
        tl_source_summary *first = loader.sources.items[0];
        loader.sources.items[0] = loader.sources.items[i];
        loader.sources.items[i] = first;
        assert_null(search(SUMMED).straggler);
    }
    stop();
}

TEST(the_note_tells_what_was_left_out)
{
    start((struct fault){0});
    assert_null(tl_read_ranks(&loader, &unit_arena, steady(), TL_RANKS_BUDGET).note);
    struct tl_ranks summed = tl_read_ranks(&loader, &unit_arena, steady(), SUMMED);
    assert_int_equal(summed.views.items[0]->n_sites, 16);
    assert_holds(summed.note, "only at its 16 costliest sites");
    assert_null(strstr(summed.note, "was read"));
    struct tl_ranks shortened = tl_read_ranks(&loader, &unit_arena, steady(), SHORTENED);
    assert_holds(shortened.note, "Only 3.00 min of it was read, in which 8 of 8 ranks had work");
    assert_in_range(shortened.views.items[0]->activity.observed_ns, 179 * TL_SECOND,
                    181 * TL_SECOND);
    stop();
}

TEST(ranks_that_ran_the_same_kernels_are_read_once)
{
    start((struct fault){.has_own_kernel = true});
    assert_int_equal(tl_read_distinct_ranks(&loader, &unit_arena, steady(), TL_RANKS_BUDGET).count,
                     RANKS);
    struct tl_profile_views views = tl_read_distinct_ranks(
        &loader, &unit_arena, steady(), (struct tl_ranks_budget){.full_sites_max = 200});
    assert_int_equal(views.count, 2);
    assert_int_equal(views.items[0]->n_kernels + views.items[1]->n_kernels, 2 * (KERNELS + 2) + 1);
    stop();
}

MAIN(CASE(a_slow_gpu_is_found), CASE(one_cheap_kernel_is_found_if_it_costs_enough),
     CASE(one_cheap_kernel_is_weighed_against_all_kernels), CASE(one_wild_launch_does_not_count),
     CASE(late_launches_are_found), CASE(slow_copies_are_found),
     CASE(a_rank_with_other_work_has_no_peers_to_be_late_for),
     CASE(a_slow_gpu_is_found_in_a_ragged_job), CASE(a_rank_that_draws_larger_sizes_is_not_slow),
     CASE(the_note_tells_what_was_left_out), CASE(ranks_that_ran_the_same_kernels_are_read_once))
