/* Tests the spool's durability: fails each of its disk calls in turn, and then cuts the power. */
#include "tests/unit/unit.h"

#include "agent/spool.h"
#include "tests/unit/disk.h"

enum { BATCHES = 7 };

/* What the spool has promised of each batch. */
struct promises {
    uint64_t sequences[BATCHES]; /* 0 unless it was accepted, and is not acknowledged. */
    bool all_went_well;
};

static const char *text_of(size_t batch)
{
    return tl_arena_printf(&unit_arena, "%zu: a batch, long enough to be torn%*s", batch,
                           (int)(BATCHES - batch), "");
}

static bool went_well(struct promises *p, enum tl_status rc)
{
    assert_true(rc == TL_OK || *unit_err.msg != '\0');
    *unit_err.msg = '\0';
    p->all_went_well &= rc == TL_OK;
    return rc == TL_OK;
}

static void acknowledge(struct tl_spool *spool, size_t batch, struct promises *p)
{
    struct tl_buf sent = {0};
    if (p->sequences[batch] != 0 &&
        went_well(p, tl_spool_read(spool, p->sequences[batch], &sent, &unit_err))) {
        assert_string_equal(tl_buf_str(&sent), text_of(batch));
        tl_spool_remove(spool, p->sequences[batch]);
        p->sequences[batch] = 0;
    }
    tl_buf_free(&sent);
}

/* One life of an agent: it writes some batches. The first is acknowledged after the second is
 * written, and its file is later reused. */
static void live(const char *dir, size_t first, size_t end, struct promises *p)
{
    struct tl_spool *spool;
    struct tl_spool_contents contents;
    bool opened = went_well(p, tl_spool_open(dir, &spool, &contents, &unit_err));
    tl_mem_free(contents.batches.items);
    for (size_t i = first; opened && i < end; i++) {
        struct tl_buf batch = {.data = (uint8_t *)text_of(i), .size = strlen(text_of(i))};
        uint64_t sequence = contents.next_sequence++;
        p->sequences[i] =
            went_well(p, tl_spool_write(spool, sequence, &batch, &unit_err)) ? sequence : 0;
        if (i == first + 1)
            acknowledge(spool, first, p);
    }
    tl_spool_close(spool);
}

static void check_kept(const char *dir, const struct promises *p)
{
    struct tl_spool *spool;
    struct tl_spool_contents contents;
    bool kept[BATCHES] = {0};
    assert_ok(tl_spool_open(dir, &spool, &contents, &unit_err));
    for (size_t i = 0; i < contents.batches.count; i++) {
        struct tl_buf batch = {0};
        assert_ok(tl_spool_read(spool, contents.batches.items[i].sequence, &batch, &unit_err));
        size_t number = (size_t)(batch.data[0] - '0');
        assert_string_equal(tl_buf_str(&batch), text_of(number));
        kept[number] = true;
        tl_buf_free(&batch);
    }
    for (size_t i = 0; i < BATCHES; i++)
        assert_true(kept[i] || p->sequences[i] == 0);
    tl_mem_free(contents.batches.items);
    tl_spool_close(spool);
}

static void sweep(bool lasting)
{
    for (enum disk_loss loss = 0; loss < DISK_LOSSES; loss++)
        for (unsigned nth = 1;; nth++) {
            const char *dir = unit_path(tl_arena_printf(&unit_arena, "%u-%u/new/spool", loss, nth));
            struct promises p = {.all_went_well = true};
            disk_fail_at(nth, lasting);
            live(dir, 0, 4, &p);
            live(dir, 4, BATCHES, &p);
            bool failed = disk_restart(loss);
            check_kept(dir, &p);
            if (!failed) {
                assert_true(p.all_went_well && nth > 10 * BATCHES);
                break;
            }
        }
}

TEST(what_was_accepted_outlasts_any_one_fault_and_then_a_power_cut)
{
    sweep(false);
}

TEST(what_was_accepted_outlasts_a_power_cut_at_any_instant)
{
    sweep(true);
}

MAIN(CASE(what_was_accepted_outlasts_any_one_fault_and_then_a_power_cut),
     CASE(what_was_accepted_outlasts_a_power_cut_at_any_instant))
