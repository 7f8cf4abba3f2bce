/* capture/cupti/child_graphs.h: keeps track of the nodes of nested (child) CUDA graphs when the
 * driver copies them into the graph that is launched. XLA puts each call of cuBLAS or cuDNN in a
 * child graph.
 *
 * Threading: any thread. Each thread follows the graph that it instantiates itself. */
#ifndef TL_CAPTURE_CUPTI_CHILD_GRAPHS_H
#define TL_CAPTURE_CUPTI_CHILD_GRAPHS_H
#include "capture/graph_nodes.h"

/* Call these around the instantiation of a graph, and for each node that it clones. */
void tl_child_graphs_begin(void);
void tl_child_graphs_add_clone(uint64_t id);
void tl_child_graphs_end(void);

#endif
