/* A stronger sign takes the lead for good. Among places with equal signs, the lead changes only
 * when the leader has fallen silent, as when a job goes from loading its data to its loop. */
#include "capture/policy/step_finder.h"

#include <stddef.h>

#define SILENCE_NS_MIN UINT64_C(1000000000)
/* Waits that follow each other this closely, as in a list comprehension, are one wait. */
#define SAME_WAIT_NS UINT64_C(100000)
#define WAITS_APART_NS_MAX UINT64_C(1000000000)

enum { SILENT_INTERVALS = 10, PASSES_MIN = 3 };

/* Returns whether the pass counts. */
static bool pass(struct tl_step_place *place, uint64_t now_ns)
{
    bool counts =
        place->passes == 0 || place->sign > TL_SIGN_WAIT || now_ns - place->last_ns >= SAME_WAIT_NS;
    place->passes += counts;
    place->last_ns = now_ns;
    return counts;
}

static uint64_t interval_ns(const struct tl_step_place *place)
{
    return place->passes > 1 ? (place->last_ns - place->first_ns) / (place->passes - 1) : 0;
}

static bool is_silent(const struct tl_step_place *place, uint64_t now_ns)
{
    return now_ns - place->last_ns > SILENT_INTERVALS * interval_ns(place);
}

static struct tl_step_place *rival_of(struct tl_step_finder *finder, struct tl_step_place fresh)
{
    for (struct tl_step_place *it = finder->rivals; it < finder->rivals + finder->rival_count; it++)
        if (it->sign == fresh.sign && it->id == fresh.id)
            return it;
    /* Start-up passes many places once, and they must not keep the loop's out. */
    if (finder->rival_count == TL_STEP_RIVALS_MAX) {
        for (struct tl_step_place *it = finder->rivals; it < finder->rivals + finder->rival_count;
             it++)
            if (fresh.first_ns - it->last_ns > SILENCE_NS_MIN && is_silent(it, fresh.first_ns)) {
                *it = fresh;
                return it;
            }
        return NULL;
    }
    finder->rivals[finder->rival_count] = fresh;
    return &finder->rivals[finder->rival_count++];
}

/* A place inside the model's layers is passed many times in a step, so the rarest that still recurs
 * is the best guess. It must have been watched long enough for rarer ones to show. */
static bool is_elected(const struct tl_step_finder *finder, const struct tl_step_place *place,
                       uint64_t now_ns)
{
    const struct tl_step_place *leader = &finder->leader;
    if (place->passes < PASSES_MIN || now_ns - place->first_ns < SILENCE_NS_MIN ||
        (leader->passes > 0 && place->sign == leader->sign && !is_silent(leader, now_ns)))
        return false;
    for (const struct tl_step_place *it = finder->rivals; it < finder->rivals + finder->rival_count;
         it++)
        if (it->sign == place->sign && it->passes >= PASSES_MIN && !is_silent(it, now_ns) &&
            2 * interval_ns(it) > 3 * interval_ns(place))
            return false;
    return true;
}

bool tl_step_finder_pass(struct tl_step_finder *finder, enum tl_step_sign sign, uint64_t id,
                         uint64_t now_ns)
{
    struct tl_step_place *leader = &finder->leader;
    if (sign < leader->sign)
        return false;
    if (leader->passes > 0 && sign == leader->sign && id == leader->id) {
        finder->rival_count = 0;
        return pass(leader, now_ns);
    }
    struct tl_step_place fresh = {.sign = sign, .id = id, .first_ns = now_ns};
    bool leads_at_once = sign > leader->sign && sign > TL_SIGN_WAIT;
    struct tl_step_place *place = leads_at_once ? &fresh : rival_of(finder, fresh);
    if (place == NULL || !pass(place, now_ns) ||
        !(leads_at_once || is_elected(finder, place, now_ns)))
        return false;
    *leader = *place;
    finder->leaders++;
    finder->rival_count = 0;
    return true;
}

bool tl_step_finder_gives_marks(const struct tl_step_finder *finder)
{
    return finder->leader.sign > TL_SIGN_WAIT || interval_ns(&finder->leader) <= WAITS_APART_NS_MAX;
}
