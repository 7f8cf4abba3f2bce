/* tests/unit/feed.h: a test helper that feeds made-up launches of one source to a reducer, and
 * keeps the batches that they become. */
#ifndef TL_TESTS_UNIT_FEED_H
#define TL_TESTS_UNIT_FEED_H
#include "base/clock.h"
#include "trace/reduce/reducer.h"

#define FEED_START_NS (20000 * TL_DAY)

struct feed {
    tl_source *source;
    struct tl_codes codes;
    struct tl_reducer *reducer;
    uint64_t seen;
    tl_batch **batches; /* In the test's arena. */
    size_t count;
};

struct feed *feed_open(const char *run, size_t sites_max);
/* Returns the code's id. A name that starts with "Memset" is one's. */
uint64_t feed_add(struct feed *feed, const char *name, struct tl_launch launch);
void feed_close(struct feed *feed); /* Flushes the rest. The batches stay. */
#endif
