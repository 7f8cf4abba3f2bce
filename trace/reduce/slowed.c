/* Idle time is given in proportion to busy time, and never more than really passed. */
#include "trace/reduce/slowed.h"

#define LENGTH_NS_MAX (10 * TL_MINUTE) /* In case the end is lost. */
#define USUAL_NS (10 * TL_SECOND)

void tl_slowed_set(struct tl_slowed *slowed, uint64_t start_ns, uint64_t end_ns)
{
    slowed->start_ns = start_ns;
    slowed->end_ns = end_ns != 0 ? end_ns : start_ns + LENGTH_NS_MAX;
}

bool tl_slowed_correct(struct tl_slowed *slowed, const struct tl_launch *launch,
                       struct tl_busy_time *activity)
{
    struct tl_busy_time *usual = &slowed->usual;
    bool is_inside = launch->start_ns >= slowed->start_ns && launch->start_ns < slowed->end_ns;
    /* The wait for the next launch holds the end of the trace. */
    bool is_slowed = is_inside || slowed->was_slowed;
    slowed->was_slowed = is_inside;
    if (!is_slowed) {
        unsigned fades = usual->observed_ns > USUAL_NS;
        usual->observed_ns = (usual->observed_ns >> fades) + activity->observed_ns;
        usual->busy_ns = (usual->busy_ns >> fades) + activity->busy_ns;
        slowed->left_out_ns = 0;
        return false;
    }
    uint64_t passed_ns = slowed->left_out_ns + activity->observed_ns;
    double expected_ns =
        (double)activity->busy_ns * (double)usual->observed_ns / (double)TL_MAX(usual->busy_ns, 1);
    activity->observed_ns = expected_ns < (double)passed_ns
                                ? TL_MAX((uint64_t)expected_ns, activity->busy_ns)
                                : passed_ns;
    slowed->left_out_ns = passed_ns - activity->observed_ns;
    return true;
}
