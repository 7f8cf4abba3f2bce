/* The driver moves the nodes of child graphs into the parent, and CUPTI does not report that. Such
 * a node gets the next free id of the parent, in the order in which it was cloned. NVIDIA does not
 * promise this, so each is marked as a guess, which holds only if the kernel's name agrees. */
#include "capture/cupti/child_graphs.h"

#include <stdlib.h>

enum { CLONES_MAX = 256 << 10, GRAPH_SHIFT = 32 }; /* A node's id begins with its graph's. */

static _Thread_local struct {
    uint64_t *ids; /* NULL outside an instantiation. */
    size_t count;
} clones;

void tl_child_graphs_begin(void)
{
    if (clones.ids == NULL)
        clones.ids = malloc(CLONES_MAX * sizeof *clones.ids);
    clones.count = 0;
}

void tl_child_graphs_add_clone(uint64_t id)
{
    if (clones.ids != NULL && clones.count < CLONES_MAX)
        clones.ids[clones.count++] = id;
}

/* A child is cloned before the node that holds it, so the last clone is the parent's last node. */
void tl_child_graphs_end(void)
{
    uint64_t last =
        clones.count > 0 && clones.count < CLONES_MAX ? clones.ids[clones.count - 1] : 0;
    for (uint64_t i = 0, next = last + 1; last != 0 && i < clones.count; i++) {
        if (clones.ids[i] >> GRAPH_SHIFT == last >> GRAPH_SHIFT)
            continue;
        struct tl_graph_node node = tl_graph_nodes_get(clones.ids[i]);
        node.is_guess = true;
        tl_graph_nodes_set(next++, node);
    }
    free(clones.ids);
    clones.ids = NULL;
    clones.count = 0;
}
