/* trace/reduce/sort.h: sorts launches by start.
 *
 * Threading: any thread. It sorts in place, and keeps no pointer. */
#ifndef TL_TRACE_REDUCE_SORT_H
#define TL_TRACE_REDUCE_SORT_H
#include <stddef.h>

/* A stable sort that takes nearly linear time when the launches are nearly in order, as they
 * usually are. Each item is a struct that begins with its uint64_t start. */
void tl_launches_sort(void *launches, size_t count, size_t item_bytes);

#endif
