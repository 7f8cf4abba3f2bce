/* Tests that the holes which a detached tracing library leaves in the job's heap are filled. */
#include "capture/heap_holes.h"
#include "tests/unit/unit.h"

/* A sanitizer replaces malloc, but not these. */
void *job_malloc(size_t size_bytes) __asm__("__libc_malloc");
void job_free(void *block) __asm__("__libc_free");

enum { BLOCKS = 40000, OBJECTS = 200, OBJECT_BYTES = 200, PAGE_BYTES = 4096 };

/* Frees every `nth` of many blocks. */
static void make_holes(size_t nth, size_t size_bytes)
{
    static void *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = job_malloc(size_bytes);
    for (size_t i = 0; i < BLOCKS; i += nth)
        job_free(blocks[i]);
}

/* How often one of a step's objects lies on another page than the one before it. */
static unsigned page_changes_in_a_step(void)
{
    void *objects[OBJECTS];
    unsigned changes = 0;
    for (size_t i = 0; i < OBJECTS; i++) {
        objects[i] = job_malloc(OBJECT_BYTES);
        changes +=
            i > 0 && (uintptr_t)objects[i] / PAGE_BYTES != (uintptr_t)objects[i - 1] / PAGE_BYTES;
    }
    for (size_t i = 0; i < OBJECTS; i++)
        job_free(objects[i]);
    return changes;
}

TEST(a_jobs_objects_lie_close_together_again)
{
    struct tl_heap_holes holes = {0};
    make_holes(40, OBJECT_BYTES);
    assert_in_range(page_changes_in_a_step(), OBJECTS - 10, OBJECTS);
    tl_heap_holes_fill(&holes);
    assert_in_range(holes.held_bytes, BLOCKS / 40 * OBJECT_BYTES, 2 << 20);
    assert_in_range(page_changes_in_a_step(), 1, 20);
}

TEST(what_is_held_does_not_grow_in_a_long_run)
{
    struct tl_heap_holes holes = {0};
    for (int detach = 0; detach < TL_HEAP_FILLS_MAX; detach++)
        tl_heap_holes_fill(&holes);
    size_t held_bytes = holes.held_bytes;
    assert_true(held_bytes > 0);
    make_holes(40, OBJECT_BYTES);
    tl_heap_holes_fill(&holes);
    assert_int_equal(holes.held_bytes, held_bytes);
}

TEST(a_heap_with_too_many_holes_is_left_alone)
{
    for (size_t size_bytes = 200; size_bytes <= 1000; size_bytes += 800) {
        struct tl_heap_holes holes = {0};
        make_holes(2, size_bytes);
        tl_heap_holes_fill(&holes);
        assert_int_equal(holes.held_bytes, 0);
        assert_int_equal(holes.fills, TL_HEAP_FILLS_MAX);
    }
}

MAIN(CASE(a_jobs_objects_lie_close_together_again), CASE(what_is_held_does_not_grow_in_a_long_run),
     CASE(a_heap_with_too_many_holes_is_left_alone))
