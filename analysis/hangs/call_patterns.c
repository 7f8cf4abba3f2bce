/* Early in a job a suspect is compared with the ranks that play its part in other groups, as it has
 * no steps of its own yet. Later it is compared with its own earlier steps. */
#include "analysis/hangs/call_patterns.h"

#include <string.h>

#include "model/rank_state.h"

/* Each suspect may be compared with every rank. */
enum { COMPARED_SUSPECTS_MAX = 64 };

static bool is_suspect(const tl_hang *hang, uint32_t rank)
{
    return tl_rank_is_among(rank, hang->suspects, hang->n_suspects);
}

static ProtobufCBinaryData first_calls_of(const struct tl_wait_graph *graph, uint32_t rank)
{
    const tl_rank_state *state = graph->ranks[rank].state;
    return state != NULL ? state->first_calls : (ProtobufCBinaryData){0};
}

/* Whether a rank that is not suspected began with the same calls. It may have got further. */
static bool is_like_a_peer(const struct tl_wait_graph *graph, const tl_hang *hang,
                           ProtobufCBinaryData calls)
{
    for (uint32_t i = 0; i < graph->rank_count; i++) {
        ProtobufCBinaryData other = first_calls_of(graph, i);
        if (other.len >= calls.len && memcmp(other.data, calls.data, calls.len) == 0 &&
            !is_suspect(hang, i))
            return true;
    }
    return false;
}

/* Whether another suspect made a different call at some point. If not, the rank has only made more
 * calls than its peers, as one does that has a further duty. */
static bool parts_from_a_suspect(const struct tl_wait_graph *graph, const tl_hang *hang,
                                 uint32_t rank)
{
    ProtobufCBinaryData calls = first_calls_of(graph, rank);
    for (size_t i = 0; i < hang->n_suspects; i++) {
        ProtobufCBinaryData other = first_calls_of(graph, hang->suspects[i]);
        if (memcmp(other.data, calls.data, TL_MIN(other.len, calls.len)) != 0)
            return true;
    }
    return false;
}

static bool find_unlike_peers(const struct tl_wait_graph *graph, const tl_hang *hang,
                              uint32_t *rank)
{
    size_t count = 0;
    if (hang->n_suspects > COMPARED_SUSPECTS_MAX)
        return false;
    for (size_t i = 0; i < hang->n_suspects; i++) {
        ProtobufCBinaryData calls = first_calls_of(graph, hang->suspects[i]);
        if (calls.len == 0)
            return false;
        if (!is_like_a_peer(graph, hang, calls)) {
            count++;
            *rank = hang->suspects[i];
        }
    }
    return count == 1 && parts_from_a_suspect(graph, hang, *rank);
}

/* If several ranks left their pattern, the job has entered another phase, such as an evaluation.
 * The fault may then be that of a rank that went on as usual. */
static bool find_broken_pattern(const struct tl_wait_graph *graph, const tl_hang *hang,
                                uint32_t *rank)
{
    size_t count = 0;
    for (uint32_t i = 0; i < graph->rank_count; i++)
        if (graph->ranks[i].state != NULL && graph->ranks[i].state->broke_pattern) {
            count++;
            *rank = i;
        }
    return count == 1 && is_suspect(hang, *rank);
}

bool tl_blame_by_call_order(struct tl_arena *arena, const struct tl_wait_graph *graph,
                            tl_hang *hang)
{
    uint32_t rank = 0;
    hang->unlike_peers = find_unlike_peers(graph, hang, &rank);
    hang->broke_pattern = !hang->unlike_peers && find_broken_pattern(graph, hang, &rank);
    if (!hang->unlike_peers && !hang->broke_pattern)
        return false;
    TL_APPEND(arena, hang, culprits, rank);
    hang->n_suspects = 0;
    return true;
}
