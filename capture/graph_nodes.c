/* A hash table under a mutex. It is large, but takes memory only as it fills. */
#include "capture/graph_nodes.h"

#include <pthread.h>

#include "capture/ipc/mix.h"

enum { SLOTS = 512 << 10, NODES_MAX = SLOTS / 4 * 3 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct slot {
    uint64_t id;
    struct tl_graph_node node;
} slots[SLOTS];
static size_t count;

static struct slot *slot_of(uint64_t id)
{
    size_t at = tl_mix_slot(tl_mix(0, (uint64_t[]){id, 0}, 2 * sizeof id), SLOTS);
    while (slots[at].id != 0 && slots[at].id != id)
        at = (at + 1) % SLOTS;
    return &slots[at];
}

void tl_graph_nodes_set(uint64_t id, struct tl_graph_node node)
{
    pthread_mutex_lock(&mutex);
    struct slot *slot = slot_of(id);
    if (slot->id != 0 ||
        ((node.variant != 0 || node.op.number != 0 || node.collective != 0) && count < NODES_MAX)) {
        count += slot->id == 0;
        *slot = (struct slot){.id = id, .node = node};
    }
    pthread_mutex_unlock(&mutex);
}

struct tl_graph_node tl_graph_nodes_get(uint64_t id)
{
    pthread_mutex_lock(&mutex);
    struct tl_graph_node node = slot_of(id)->node;
    pthread_mutex_unlock(&mutex);
    return node;
}

void tl_graph_nodes_forked(void)
{
    pthread_mutex_init(&mutex, NULL);
}
