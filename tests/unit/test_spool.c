/* Tests the agent's spool: restarts, damaged files and newer formats. */
#include "tests/unit/unit.h"

#include <unistd.h>

#include "agent/spool.h"
#include "base/file.h"

static struct tl_spool *spool_with(size_t batches)
{
    struct tl_spool *spool;
    struct tl_spool_contents contents;
    assert_ok(tl_spool_open(unit_path(""), &spool, &contents, &unit_err));
    for (uint64_t sequence = 1; sequence <= batches; sequence++)
        assert_ok(tl_spool_write(
            spool, sequence, &(struct tl_buf){.data = (uint8_t *)"batch", .size = 5}, &unit_err));
    return spool;
}

TEST(a_restart_finds_what_was_not_acknowledged)
{
    struct tl_spool *spool = spool_with(4);
    tl_spool_remove(spool, 1);
    tl_spool_quarantine(spool, 4);
    tl_spool_close(spool);
    const char *torn = unit_file("00000000000000000005.batch.77" TL_FILE_UNFINISHED, "ba");
    const char *foreign = unit_file("notes.tmp", "mine");

    struct tl_spool_contents contents;
    struct tl_buf batch = {0};
    assert_ok(tl_spool_open(unit_path(""), &spool, &contents, &unit_err));
    assert_int_equal(contents.batches.count, 2);
    assert_int_equal(contents.batches.items[0].sequence, 2);
    assert_true(contents.next_sequence > 4);
    assert_ok(tl_spool_read(spool, 3, &batch, &unit_err));
    assert_string_equal(tl_buf_str(&batch), "batch");
    assert_int_equal(access(torn, F_OK), -1);
    assert_int_equal(access(foreign, F_OK), 0);
    tl_buf_free(&batch);
    tl_mem_free(contents.batches.items);
    tl_spool_close(spool);
}

TEST(a_few_acknowledged_files_are_kept_for_reuse_until_the_spool_closes)
{
    struct tl_spool *spool = spool_with(20);
    struct tl_strings names;
    struct tl_buf batch = {.data = (uint8_t *)"b", .size = 1}, read = {0};
    for (uint64_t sequence = 1; sequence <= 20; sequence++)
        tl_spool_remove(spool, sequence);
    assert_false(tl_spool_has_batches(unit_path("")));
    for (uint64_t sequence = 21; sequence <= 23; sequence++)
        assert_ok(tl_spool_write(spool, sequence, &batch, &unit_err));
    assert_ok(tl_spool_read(spool, 23, &read, &unit_err));
    assert_string_equal(tl_buf_str(&read), "b");
    tl_buf_free(&read);

    /* Besides FORMAT and the lock. The first write could not yet reuse a file. */
    assert_ok(tl_dir_list(unit_path(""), &unit_arena, &names, &unit_err));
    assert_int_equal(names.count, 2 + 8 + 1);
    tl_spool_close(spool);
    assert_ok(tl_dir_list(unit_path(""), &unit_arena, &names, &unit_err));
    assert_int_equal(names.count, 2 + 3);
}

TEST(a_spare_that_cannot_be_written_costs_no_batch)
{
    struct tl_spool *spool = spool_with(1);
    struct tl_buf batch = {.data = (uint8_t *)"b", .size = 1};
    const char *spare = unit_path("00000000000000000001.spare" TL_FILE_UNFINISHED);
    tl_spool_remove(spool, 1);
    assert_ok(tl_spool_write(spool, 2, &batch, &unit_err));
    assert_int_equal(unlink(spare), 0);
    assert_int_equal(symlink("/dev/full", spare), 0);
    assert_ok(tl_spool_write(spool, 3, &batch, &unit_err));
    tl_spool_close(spool);
}

TEST(any_changed_byte_and_any_cut_is_noticed)
{
    static const char NAME[] = "00000000000000000001.batch";
    struct tl_spool *spool = spool_with(1);
    struct tl_buf file = {0}, batch = {0};
    assert_ok(tl_file_read(unit_path(NAME), 100, &file, &unit_err));
    for (size_t at = 0; at < file.size; at++) {
        assert_ok(tl_file_publish(unit_path(""), NAME, file.data, at, &unit_err));
        assert_int_equal(tl_spool_read(spool, 1, &batch, &unit_err), TL_CORRUPT);
        file.data[at] ^= 1;
        assert_ok(tl_file_publish(unit_path(""), NAME, file.data, file.size, &unit_err));
        assert_int_equal(tl_spool_read(spool, 1, &batch, &unit_err), TL_CORRUPT);
        file.data[at] ^= 1;
    }
    tl_buf_free(&file);
    tl_spool_close(spool);
}

TEST(a_newer_spool_is_refused)
{
    struct tl_spool *spool;
    struct tl_spool_contents contents;
    unit_file("FORMAT", "tlens spool 99\n");
    assert_int_equal(tl_spool_open(unit_path(""), &spool, &contents, &unit_err), TL_VERSION);
    assert_holds(unit_err.msg, "left untouched");
}

TEST(a_file_whose_number_would_wrap_around_is_named)
{
    struct tl_spool *spool;
    struct tl_spool_contents contents;
    unit_file("18446744073709551615.batch", "");
    assert_int_equal(tl_spool_open(unit_path(""), &spool, &contents, &unit_err), TL_INVALID);
    assert_holds(unit_err.msg, "615.batch has a number that no agent gave it");
}

MAIN(CASE(a_spare_that_cannot_be_written_costs_no_batch),
     CASE(a_few_acknowledged_files_are_kept_for_reuse_until_the_spool_closes),
     CASE(a_file_whose_number_would_wrap_around_is_named),
     CASE(a_restart_finds_what_was_not_acknowledged), CASE(any_changed_byte_and_any_cut_is_noticed),
     CASE(a_newer_spool_is_refused))
