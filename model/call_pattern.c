/* While steps repeat, the longest series of calls that occurs twice reaches to the latest call.
 * Once a call is skipped, added or moved, that series ends there, and only a shorter one can
 * follow. */
#include "model/call_pattern.h"

#include "base/mem.h"

bool tl_calls_break_pattern(const uint32_t *calls, size_t count)
{
    size_t first = count - TL_MIN(count, (size_t)TL_PATTERN_CALLS_MAX), longest = 0, latest = 0;
    for (size_t shift = 1; first + shift + latest < count; shift++) {
        size_t repeated = 0;
        for (size_t i = first + shift; i < count; i++) {
            repeated = calls[i] == calls[i - shift] ? repeated + 1 : 0;
            longest = TL_MAX(longest, repeated);
        }
        latest = TL_MAX(latest, repeated);
    }
    return latest < longest;
}
