/* model/sketch.h: a histogram of durations that gives any quantile within 0.25 %, like DDSketch.
 *
 * Bucket 0 holds 0. A bucket that starts at `low` ends at low + 2 * (low / 400), and its middle
 * stands for all of its durations. The bounds are integers, so every machine makes the same sketch,
 * and merging is exact in any order.
 *
 * Ownership: a sketch owns its buckets, which tl_sketch_free releases. A histogram needs no
 * freeing.
 * Threading: one caller at a time for each sketch or histogram. */
#ifndef TL_MODEL_SKETCH_H
#define TL_MODEL_SKETCH_H
#include "base/buf.h"
#include "model/launch.h"

struct tl_bucket {
    uint32_t index;
    uint64_t count;
};

/* The sparse form: only the buckets in use, in order of index. Zero it to start. */
struct tl_sketch {
    struct tl_bucket *items;
    size_t count, capacity;
};

void tl_sketch_add(struct tl_sketch *sketch, uint64_t duration_ns);
void tl_sketch_merge(struct tl_sketch *into, const struct tl_sketch *from);
/* The duration at `rank` in ascending order, counted from 0; or 0 if the sketch has too few. */
uint64_t tl_sketch_at(const struct tl_sketch *sketch, uint64_t rank);

/* Writes two varints for each bucket: how many empty buckets precede it, and its count. */
void tl_sketch_encode(const struct tl_sketch *sketch, struct tl_buf *out);
/* Replaces the sketch. Returns false unless `in` is well formed and holds `count` durations. */
bool tl_sketch_decode(struct tl_sketch *sketch, struct tl_cursor in, uint64_t count);
void tl_sketch_free(struct tl_sketch *sketch);

enum { TL_BUCKETS_MAX = 6400 };

/* The dense form, for building a sketch quickly: adding needs no search. Zero it to start. */
struct tl_histogram {
    uint64_t counts[TL_BUCKETS_MAX];
    /* A bit for each bucket in use, and a bit for each pair of those words that is not zero. */
    uint64_t used[TL_BUCKETS_MAX / 64], groups_used;
};

uint32_t tl_bucket_of(uint64_t duration_ns);
void tl_histogram_add(struct tl_histogram *histogram, struct tl_bucket bucket);
/* Returns false when tl_sketch_decode would; part of `in` may have been added by then. */
bool tl_histogram_add_packed(struct tl_histogram *histogram, struct tl_cursor in, uint64_t count);
/* Replaces the sketch with the histogram's content, and leaves the histogram empty. */
void tl_histogram_move(struct tl_histogram *histogram, struct tl_sketch *to);

#endif
