/* Tests that the holes which a detached tracing library leaves in the job's heap are filled. */
#include "capture/heap_holes.h"
#include "tests/unit/unit.h"

/* A sanitizer replaces malloc, but not these. */
void *job_malloc(size_t size_bytes) __asm__("__libc_malloc");
void job_free(void *block) __asm__("__libc_free");

enum { BLOCKS = 40000, OBJECTS = 200, OBJECT_BYTES = 200, PAGE_BYTES = 4096 };

static void *blocks[BLOCKS];

/* Frees every `nth` of many blocks. */
static void make_holes(size_t nth, size_t size_bytes)
{
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = job_malloc(size_bytes);
    for (size_t i = 0; i < BLOCKS; i += nth) {
        job_free(blocks[i]);
        blocks[i] = NULL;
    }
}

static void free_blocks(void)
{
    for (size_t i = 0; i < BLOCKS; i++)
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
    make_holes(40, OBJECT_BYTES);
    assert_in_range(page_changes_in_a_step(), OBJECTS - 10, OBJECTS);
    assert_in_range(tl_heap_holes_fill(), BLOCKS / 40 * OBJECT_BYTES, 2 << 20);
    assert_in_range(page_changes_in_a_step(), 1, 20);
    free_blocks();
}

TEST(what_is_held_is_bounded_and_does_not_add_up)
{
    make_holes(2, 1000);
    for (int detach = 0; detach < 10; detach++)
        assert_in_range(tl_heap_holes_fill(), TL_HEAP_HOLES_BYTES_MAX - 2000,
                        TL_HEAP_HOLES_BYTES_MAX);
    free_blocks();
    assert_in_range(tl_heap_holes_fill(), 1, TL_HEAP_HOLES_BYTES_MAX / 2);
}

MAIN(CASE(a_jobs_objects_lie_close_together_again),
     CASE(what_is_held_is_bounded_and_does_not_add_up))
