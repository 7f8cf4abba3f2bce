/* model/sketch.c: finds a duration's bucket without a logarithm. The duration's exponent and
 * leading bits select a cell, and a table gives the first bucket that overlaps that cell. */
#include "model/sketch.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum {
    ERROR_DIVISOR = 400,
    WORDS_IN_GROUP = 2,
    STEPS_MAX = 16,    /* A bucket that is further away is found by a search. */
    MANTISSA_BITS = 8, /* Enough for no cell to overlap more than two buckets. */
    CELLS = (51 - MANTISSA_BITS + 1) << MANTISSA_BITS,
};

_Static_assert(TL_BUCKETS_MAX % (64 * WORDS_IN_GROUP) == 0 &&
                   TL_BUCKETS_MAX <= 64 * 64 * WORDS_IN_GROUP,
               "a histogram has a bit for each group");

static uint64_t lows[TL_BUCKETS_MAX]; /* The least duration of each bucket. */
static uint32_t bucket_count;
static uint16_t first_bucket_of_cell[CELLS];
static pthread_once_t tables_made = PTHREAD_ONCE_INIT;
static atomic_bool tables_ready; /* Saves a call to pthread_once for each launch. */

/* Packs a duration's exponent and leading bits, as a small floating-point number would. */
static size_t cell_of(uint64_t duration_ns)
{
    int shift = 63 - __builtin_clzll(duration_ns | 1U << MANTISSA_BITS) - MANTISSA_BITS;
    return ((size_t)shift << MANTISSA_BITS) + (size_t)(duration_ns >> shift);
}

static void make_tables(void)
{
    size_t cell = 0;
    for (; lows[bucket_count] <= TL_DURATION_NS_MAX; bucket_count++) {
        assert(bucket_count + 1 < TL_BUCKETS_MAX);
        uint64_t high = lows[bucket_count] + 2 * (lows[bucket_count] / ERROR_DIVISOR);
        lows[bucket_count + 1] = high + 1;
        for (; cell <= cell_of(TL_MIN(high, TL_DURATION_NS_MAX)); cell++)
            first_bucket_of_cell[cell] = (uint16_t)bucket_count;
    }
    tables_ready = true;
}

static void need_tables(void)
{
    if (!tables_ready)
        pthread_once(&tables_made, make_tables);
}

uint32_t tl_bucket_of(uint64_t duration_ns)
{
    assert(duration_ns <= TL_DURATION_NS_MAX);
    need_tables();
    uint32_t index = first_bucket_of_cell[cell_of(duration_ns)];
    return index + (lows[index + 1] <= duration_ns);
}

/* The first place from `at` on whose bucket is not below `index`. A branchless binary search. */
static size_t place_of(const struct tl_sketch *sketch, size_t at, uint32_t index)
{
    for (size_t left = sketch->count - at; left > 0; left /= 2)
        at += sketch->items[at + left / 2].index < index ? (left + 1) / 2 : 0;
    return at;
}

void tl_sketch_add(struct tl_sketch *sketch, uint64_t duration_ns)
{
    uint32_t index = tl_bucket_of(duration_ns);
    size_t at = place_of(sketch, 0, index);
    if (at == sketch->count || sketch->items[at].index != index) {
        sketch->items =
            tl_mem_grow(sketch->items, &sketch->capacity, sketch->count + 1, sizeof *sketch->items);
        memmove(&sketch->items[at + 1], &sketch->items[at],
                (sketch->count++ - at) * sizeof *sketch->items);
        sketch->items[at] = (struct tl_bucket){.index = index};
    }
    sketch->items[at].count++;
}

void tl_sketch_merge(struct tl_sketch *into, const struct tl_sketch *from)
{
    size_t new_buckets = 0;
    for (size_t i = 0, j = 0; j < from->count; j++) {
        /* A row of many kernels is far wider than what one site adds to it. */
        if (i + STEPS_MAX < into->count && into->items[i + STEPS_MAX].index < from->items[j].index)
            i = place_of(into, i + STEPS_MAX, from->items[j].index);
        while (i < into->count && into->items[i].index < from->items[j].index)
            i++;
        if (i < into->count && into->items[i].index == from->items[j].index)
            into->items[i].count += from->items[j].count;
        else
            new_buckets++;
    }
    if (new_buckets == 0)
        return;

    /* Merges the new buckets in from the back, so that nothing is overwritten. */
    size_t i = into->count, j = from->count;
    into->count += new_buckets;
    into->items = tl_mem_grow(into->items, &into->capacity, into->count, sizeof *into->items);
    for (size_t out = into->count; out > i;) {
        if (i > 0 && into->items[i - 1].index >= from->items[j - 1].index) {
            j -= into->items[i - 1].index == from->items[j - 1].index;
            into->items[--out] = into->items[--i];
        } else {
            into->items[--out] = from->items[--j];
        }
    }
}

uint64_t tl_sketch_at(const struct tl_sketch *sketch, uint64_t rank)
{
    need_tables();
    for (size_t i = 0; i < sketch->count; i++) {
        uint64_t low = lows[sketch->items[i].index];
        if (rank < sketch->items[i].count)
            return low + low / ERROR_DIVISOR;
        rank -= sketch->items[i].count;
    }
    return 0;
}

static inline void write_bucket(struct tl_buf *out, uint32_t *next, struct tl_bucket bucket)
{
    uint32_t passed = bucket.index - *next;
    *next = bucket.index + 1;
    if ((passed | bucket.count) >= 0x80) {
        tl_buf_varint(out, passed);
        tl_buf_varint(out, bucket.count);
        return;
    }
    memcpy(tl_buf_reserve(out, 2), (uint8_t[]){(uint8_t)passed, (uint8_t)bucket.count}, 2);
    out->size += 2;
}

void tl_sketch_encode(const struct tl_sketch *sketch, struct tl_buf *out)
{
    uint32_t next = 0;
    for (size_t i = 0; i < sketch->count; i++)
        write_bucket(out, &next, sketch->items[i]);
}

/* Reads and checks one bucket. *next is the least index allowed, and *left is how many durations
 * are still expected. */
static inline bool read_bucket(struct tl_cursor *in, uint32_t *next, uint64_t *left,
                               struct tl_bucket *out)
{
    uint64_t passed, count;
    if (in->left >= 2 && (in->at[0] | in->at[1]) < 0x80) { /* Nearly all buckets take two bytes. */
        passed = in->at[0];
        count = in->at[1];
        in->at += 2;
        in->left -= 2;
    } else {
        passed = tl_cursor_varint(in);
        count = tl_cursor_varint(in);
    }
    if (in->failed || passed >= bucket_count - *next || count == 0 || count > *left)
        return false;
    *out = (struct tl_bucket){.index = *next + (uint32_t)passed, .count = count};
    *next = out->index + 1;
    *left -= count;
    return true;
}

bool tl_sketch_decode(struct tl_sketch *sketch, struct tl_cursor in, uint64_t count)
{
    need_tables();
    sketch->count = 0;
    struct tl_bucket bucket;
    for (uint32_t next = 0; in.left > 0;) {
        if (!read_bucket(&in, &next, &count, &bucket))
            return false;
        TL_VEC_PUSH(sketch, bucket);
    }
    return count == 0 && !in.failed;
}

void tl_sketch_free(struct tl_sketch *sketch)
{
    tl_mem_free(sketch->items);
    *sketch = (struct tl_sketch){0};
}

inline void tl_histogram_add(struct tl_histogram *histogram, struct tl_bucket bucket)
{
    histogram->counts[bucket.index] += bucket.count;
    histogram->used[bucket.index / 64] |= UINT64_C(1) << bucket.index % 64;
    histogram->groups_used |= UINT64_C(1) << bucket.index / 64 / WORDS_IN_GROUP;
}

bool tl_histogram_add_packed(struct tl_histogram *histogram, struct tl_cursor in, uint64_t count)
{
    need_tables();
    struct tl_bucket bucket;
    for (uint32_t next = 0; in.left > 0;) {
        if (!read_bucket(&in, &next, &count, &bucket))
            return false;
        tl_histogram_add(histogram, bucket);
    }
    return count == 0 && !in.failed;
}

static uint32_t take_lowest(uint64_t *bits)
{
    uint32_t place = (uint32_t)__builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return place;
}

void tl_histogram_move(struct tl_histogram *histogram, struct tl_sketch *to)
{
    to->count = 0;
    while (histogram->groups_used != 0) {
        uint32_t first = WORDS_IN_GROUP * take_lowest(&histogram->groups_used);
        to->items = tl_mem_grow(to->items, &to->capacity, to->count + (size_t)64 * WORDS_IN_GROUP,
                                sizeof *to->items);
        struct tl_bucket *bucket = to->items + to->count;
        for (uint32_t word = first; word < first + WORDS_IN_GROUP; word++) {
            for (uint64_t used = histogram->used[word]; used != 0;) {
                uint32_t index = 64 * word + take_lowest(&used);
                *bucket++ = (struct tl_bucket){.index = index, .count = histogram->counts[index]};
                histogram->counts[index] = 0;
            }
            histogram->used[word] = 0;
        }
        to->count = (size_t)(bucket - to->items);
    }
}
