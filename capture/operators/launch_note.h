/* capture/operators/launch_note.h: the record of which operator made a launch. It is filled in at
 * the time of the launch.
 * Threading: there is only a type here. */
#ifndef TL_CAPTURE_OPERATORS_LAUNCH_NOTE_H
#define TL_CAPTURE_OPERATORS_LAUNCH_NOTE_H
#include <stdbool.h>
#include <stdint.h>

struct tl_operator_note {
    uint32_t number : 31;  /* As in table.h. */
    uint32_t is_first : 1; /* It is the first kernel of one call, and so counts the calls. */
};

#endif
