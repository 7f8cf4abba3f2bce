/* capture/graph_nodes.h: remembers what was known of each launch that became a node of a CUDA
 * graph. Replaying a graph makes no call for each kernel, so nothing can be found out then.
 * Threading: any thread. */
#ifndef TL_CAPTURE_GRAPH_NODES_H
#define TL_CAPTURE_GRAPH_NODES_H
#include "capture/operators/launch_note.h"

struct tl_graph_node {
    struct tl_operator_note op;
    uint16_t variant, collective;
    uint8_t name_hash; /* Of its kernel; 0 if it has no name. */
    bool is_guess;     /* It may be another node's, so check the name. */
};

void tl_graph_nodes_set(uint64_t id, struct tl_graph_node node);
struct tl_graph_node tl_graph_nodes_get(uint64_t id); /* Zeros if nothing is known. */
void tl_graph_nodes_forked(void);                     /* Call it in the child of a fork. */

#endif
