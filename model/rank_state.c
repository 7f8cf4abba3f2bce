/* Dumps and logs spell one collective in several ways, which also change between releases. */
#include "model/rank_state.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/mem.h"
#include "base/ranges.h"
#include "base/text.h"

enum { NAME_BYTES_MAX = 64, RANGES_NAMED_MAX = 8 };

/* The first row whose letters start the name is its kind. */
static const struct {
    const char *letters, *kind;
    bool has_one_size;
} KINDS[] = {
    {.letters = "allreducebarrier", .kind = "barrier"},
    {.letters = "allreduce", .kind = "all_reduce", .has_one_size = true},
    {.letters = "allgatherv", .kind = "all_gather"},
    {.letters = "allgather", .kind = "all_gather", .has_one_size = true},
    {.letters = "alltoall", .kind = "all_to_all"},
    {.letters = "reducescatter", .kind = "reduce_scatter", .has_one_size = true},
    {.letters = "reduce", .kind = "reduce", .has_one_size = true},
    {.letters = "broadcast", .kind = "broadcast", .has_one_size = true},
    {.letters = "barrier", .kind = "barrier"},
    {.letters = "gather", .kind = "gather"},
    {.letters = "scatter", .kind = "scatter"},
    {.letters = "send", .kind = "send", .has_one_size = true},
    {.letters = "recv", .kind = "recv", .has_one_size = true},
    {.letters = "coalesced", .kind = "coalesced"},
};

void tl_rank_call_set_kind(struct tl_arena *arena, tl_rank_call *call, const char *name,
                           uint64_t elements)
{
    char letters[NAME_BYTES_MAX + 1] = {0};
    for (size_t i = 0, count = 0; i < NAME_BYTES_MAX && name[i] != '\0'; i++)
        if (name[i] != '_')
            letters[count++] = (char)tolower((unsigned char)name[i]);
    for (size_t i = 0; i < TL_COUNT(KINDS); i++)
        if (tl_text_starts(letters, KINDS[i].letters)) {
            call->kind = (char *)KINDS[i].kind;
            call->elements = KINDS[i].has_one_size ? elements : 0;
            return;
        }
    call->kind = tl_text_clip(arena, letters, NAME_BYTES_MAX);
}

bool tl_rank_call_is_point_to_point(const tl_rank_call *call)
{
    return strcmp(call->kind, "send") == 0 || strcmp(call->kind, "recv") == 0;
}

bool tl_rank_call_has_peer(const tl_rank_call *call)
{
    return call->point_to_point_case == TL_PB(RANK_STATE__CALL__POINT_TO_POINT_PEER);
}

bool tl_rank_is_among(uint32_t rank, const uint32_t *ascending, size_t count)
{
    return count > 0 && bsearch(&rank, ascending, count, sizeof rank, tl_compare_u32) != NULL;
}

ProtobufCBinaryData tl_rank_list_encode(struct tl_arena *arena, const uint32_t *ranks, size_t count)
{
    struct tl_ranges set = {0};
    struct tl_buf packed = {0};
    for (size_t i = 0; i < count; i++)
        tl_ranges_add(&set, ranks[i]);
    tl_ranges_encode(&set, &packed);
    tl_ranges_free(&set);
    size_t size_bytes = packed.size;
    return (ProtobufCBinaryData){.len = size_bytes,
                                 .data = (uint8_t *)tl_buf_finish(&packed, arena)};
}

char *tl_rank_numbers_text(struct tl_arena *arena, const uint32_t *ranks, size_t count)
{
    struct tl_buf text = {0};
    size_t first = 0;
    for (size_t named = 0; first < count && named < RANGES_NAMED_MAX; named++) {
        size_t last = first;
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        last = last > first + 1 ? last : first;
        tl_buf_printf(&text, "%s%" PRIu32, first > 0 ? ", " : "", ranks[first]);
        if (last > first)
            tl_buf_printf(&text, "-%" PRIu32, ranks[last]);
        first = last + 1;
    }
    if (first < count)
        tl_buf_printf(&text, " and %zu more", count - first);
    return tl_buf_finish(&text, arena);
}

char *tl_rank_list_text(struct tl_arena *arena, const uint32_t *ranks, size_t count)
{
    return tl_arena_printf(arena, "%s %s", count == 1 ? "rank" : "ranks",
                           tl_rank_numbers_text(arena, ranks, count));
}

const tl_rank_call *tl_oldest_unfinished_call(const tl_source_progress *progress,
                                              const tl_communicator **group)
{
    const tl_rank_call *oldest = NULL;
    for (size_t i = 0; i < progress->n_communicators; i++)
        for (size_t j = 0; j < progress->communicators[i]->n_calls; j++) {
            const tl_rank_call *call = progress->communicators[i]->calls[j];
            if (call->finished || (oldest != NULL && call->order >= oldest->order))
                continue;
            oldest = call;
            if (group != NULL)
                *group = progress->communicators[i];
        }
    return oldest;
}
