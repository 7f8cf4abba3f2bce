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

ProtobufCBinaryData tl_first_calls(struct tl_arena *arena, const uint32_t *calls, size_t count)
{
    if (count > TL_FIRST_CALLS_MAX)
        return (ProtobufCBinaryData){0};
    uint32_t distinct[UINT8_MAX + 1];
    uint8_t *numbers = tl_arena_alloc(arena, count);
    for (size_t i = 0, known = 0; i < count; i++) {
        size_t number = 0;
        while (number < known && distinct[number] != calls[i])
            number++;
        if (number == TL_COUNT(distinct))
            return (ProtobufCBinaryData){0};
        if (number == known)
            distinct[known++] = calls[i];
        numbers[i] = (uint8_t)number;
    }
    return (ProtobufCBinaryData){.len = count, .data = numbers};
}
