/* NCCL says what a kernel carries just after it has launched it, on the same thread. The number
 * then goes into a ring, by the launch's correlation id, where its record later finds it. */
#include "capture/collectives/launches.h"

#include <stdatomic.h>

#include "capture/ipc/mix.h"

enum {
    RING = 1 << 18,
    SLOTS = 2 * TL_FRAME_COLLECTIVES_MAX,
    EXACT_MAX = TL_FRAME_COLLECTIVES_MAX / 4,
    ROUNDED_BITS = 5, /* That is within 3 %. */
};

static struct tl_frame_collective known[TL_FRAME_COLLECTIVES_MAX];
static atomic_size_t known_count;
static uint16_t slots[SLOTS];       /* A hash table of numbers. */
static _Atomic uint64_t ring[RING]; /* A correlation id in the high half, and a number. */

static _Thread_local struct {
    void *stream;
    uint32_t correlation;
    uint16_t node_number;
    bool is_new;
} launch;

uint16_t tl_collective_launch_begins(uint32_t correlation, void *stream)
{
    launch.stream = stream;
    launch.correlation = correlation;
    launch.is_new = true;
    tl_collective_tie_launch(0); /* Ids start again when CUPTI is attached again. */
    return launch.node_number;
}

uint16_t tl_collective_of_launch(uint32_t correlation)
{
    uint64_t entry = atomic_load_explicit(&ring[correlation % RING], memory_order_acquire);
    return entry >> 32 == correlation ? (uint16_t)entry : 0;
}

void tl_collective_expect_node(uint16_t number)
{
    launch.node_number = number;
}

bool tl_collective_take_launch(void **stream)
{
    bool is_new = launch.is_new;
    launch.is_new = false;
    *stream = launch.stream;
    return is_new;
}

void tl_collective_tie_launch(uint16_t number)
{
    atomic_store_explicit(&ring[launch.correlation % RING],
                          (uint64_t)launch.correlation << 32 | number, memory_order_release);
}

static uint16_t *slot_of(const struct tl_frame_collective *collective)
{
    size_t at = tl_mix_slot(tl_mix(0, collective, sizeof *collective), SLOTS);
    while (slots[at] != 0 && memcmp(&known[slots[at] - 1], collective, sizeof *collective) != 0)
        at = (at + 1) % SLOTS;
    return &slots[at];
}

static uint64_t rounded(uint64_t bytes)
{
    int dropped = 64 - __builtin_clzll(bytes | 1) - ROUNDED_BITS;
    return dropped > 0 ? ((bytes >> (dropped - 1)) + 1) >> 1 << dropped : bytes;
}

/* An all-to-all between experts has a new size at every call, and would soon fill the table. */
uint16_t tl_collective_number(struct tl_frame_collective collective, uint32_t *flags)
{
    size_t count = known_count;
    if (collective.operation == TL_FRAME_ALL_TO_ALL)
        collective.bytes = rounded(collective.bytes);
    uint16_t *slot = slot_of(&collective);
    if (*slot == 0 && count >= EXACT_MAX && collective.bytes != rounded(collective.bytes)) {
        *flags |= TL_FRAME_SIZES_ROUNDED;
        collective.bytes = rounded(collective.bytes);
        slot = slot_of(&collective);
    }
    if (*slot == 0 && count == TL_FRAME_COLLECTIVES_MAX) {
        *flags |= TL_FRAME_COLLECTIVES_LEFT_OUT;
    } else if (*slot == 0) {
        known[count] = collective;
        *slot = (uint16_t)(count + 1);
        known_count = count + 1;
    }
    return *slot;
}

const struct tl_frame_collective *tl_collectives_known(size_t *count)
{
    *count = known_count;
    return known;
}
