/* trace/hooked.h: reads a report of the Python hooks. It is a line of JSON and then some files:
 *
 *     {"event": an Event, "metadata": Triton's, "files": {"ttir": its size, ...}}
 */
#ifndef TL_TRACE_HOOKED_H
#define TL_TRACE_HOOKED_H
#include "trace/builds.h"

/* Takes one report off `in`, and gives its event to the sink. False if it is malformed. */
bool tl_hooked_read(struct tl_arena *arena, struct tl_cursor *in, struct tl_stage_files *files,
                    const struct tl_sink *sink);
#endif
