/* collector/query/timeline/lanes.h: builds the lanes (rows) of a timeline, with one function for
 * each content that a request can ask for: streams, steps or ranks. The caller sets the answer's
 * range first. Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_TIMELINE_LANES_H
#define TL_COLLECTOR_QUERY_TIMELINE_LANES_H
#include "collector/query/timeline/spans.h"

enum { TL_TIMELINE_LAUNCHES_MAX = 4 << 20 };

/* The chosen source's streams, GPUs, scopes and kernels. It may cut the range short. */
void tl_timeline_add_streams(struct tl_timeline_query *t);
/* The chosen source's steps from the range's start. It moves the range's end to where they stop. */
void tl_timeline_add_steps(struct tl_timeline_query *t);
/* A lane for each GPU of the sources around the chosen one. */
void tl_timeline_add_ranks(struct tl_timeline_query *t);

#endif
