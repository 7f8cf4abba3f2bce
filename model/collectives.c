/* model/collectives.c: tables of the words that NCCL, RCCL and other libraries put in names. */
#include "model/collectives.h"

#include <inttypes.h>
#include <string.h>

#include "base/buf.h"
#include "base/hash.h"
#include "base/mem.h"
#include "model/name_match.h"

enum { RANKS_LISTED_MAX = 32 };

/* The first that matches decides. model/name_match.h explains the patterns. */
static const struct {
    tl_collective_kind kind;
    const char *text, *patterns;
} KINDS[] = {
    {TL_COLLECTIVE(REDUCE_SCATTER), "reduce-scatter", "reducescatter reduce_scatter"},
    {TL_COLLECTIVE(ALL_REDUCE), "all-reduce",
     "allreduce all_reduce cross_device_reduce quickreduce"},
    {TL_COLLECTIVE(ALL_GATHER), "all-gather", "allgather all_gather"},
    {TL_COLLECTIVE(ALL_TO_ALL), "all-to-all",
     "alltoall all_to_all all2all deep_ep::*::dispatch deep_ep::*::combine"},
    {TL_COLLECTIVE(SEND_RECV), "send/receive", "sendrecv .send. .recv."},
    {TL_COLLECTIVE(BROADCAST), "broadcast", "broadcast"},
    {TL_COLLECTIVE(BARRIER), "barrier", "barrier"},
    {TL_COLLECTIVE(REDUCE), "reduce", ".reduce."},
    {TL_COLLECTIVE(GATHER), "gather", ".gather."},
    {TL_COLLECTIVE(SCATTER), "scatter", ".scatter."},
};

/* A word that begins with another comes before it. */
static const char *const ALGORITHMS[][2] = {
    {"_NVLS_TREE_", "NVLSTree"},
    {"_NVLS_", "NVLS"},
    {"_COLLNET_DIRECT_", "CollnetDirect"},
    {"_COLLNET_CHAIN_", "CollnetChain"},
    {"_COLLNET_", "Collnet"},
    {"_RING_", "Ring"},
    {"_TREE_", "Tree"},
    {"_PAT_", "PAT"},
};
/* "_LL" says nothing, because NCCL runs every protocol in kernels that are named so. */
static const char *const PROTOCOLS[][2] = {{"_LL128", "LL128"}, {"_SIMPLE", "Simple"}};

static const char *word_in(const char *name, const char *const (*words)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(name, words[i][0]) != NULL)
            return words[i][1];
    return "";
}

tl_collective_kind tl_collective_kind_of(const char *name)
{
    struct tl_name_matcher matcher;
    tl_name_matcher_init(&matcher, name);
    for (size_t i = 0; i < TL_COUNT(KINDS); i++)
        if (tl_name_matches(&matcher, KINDS[i].patterns))
            return KINDS[i].kind;
    return TL_COLLECTIVE(UNKNOWN);
}

struct tl_collective_traits tl_collective_traits_of(const char *kernel)
{
    return (struct tl_collective_traits){
        .kind = tl_collective_kind_of(kernel),
        .algorithm = word_in(kernel, ALGORITHMS, TL_COUNT(ALGORITHMS)),
        .protocol = word_in(kernel, PROTOCOLS, TL_COUNT(PROTOCOLS))};
}

const char *tl_collective_kind_text(tl_collective_kind kind)
{
    for (size_t i = 0; i < TL_COUNT(KINDS); i++)
        if (KINDS[i].kind == kind)
            return KINDS[i].text;
    return "collective";
}

double tl_collective_bus_bytes(const tl_collective *collective, double bytes)
{
    double others = collective->group_size > 0 ? 1 - 1.0 / collective->group_size : 0;
    switch (collective->kind) {
    case TL_COLLECTIVE(ALL_REDUCE):
        return 2 * others * bytes;
    case TL_COLLECTIVE(ALL_GATHER):
    case TL_COLLECTIVE(REDUCE_SCATTER):
    case TL_COLLECTIVE(ALL_TO_ALL):
    case TL_COLLECTIVE(GATHER):
    case TL_COLLECTIVE(SCATTER):
        return others * bytes;
    case TL_COLLECTIVE(BROADCAST):
    case TL_COLLECTIVE(REDUCE):
    case TL_COLLECTIVE(SEND_RECV):
        return bytes;
    default:
        return 0;
    }
}

char *tl_collective_ranks_text(struct tl_arena *arena, const uint32_t *ranks, size_t count,
                               size_t size)
{
    bool is_regular = count > 2 && ranks[1] > ranks[0];
    for (size_t i = 2; is_regular && i < count; i++)
        is_regular = ranks[i] - ranks[i - 1] == ranks[1] - ranks[0];
    uint64_t stride = is_regular ? ranks[1] - ranks[0] : 0;
    size_t listed = is_regular ? 0 : TL_MIN(count, (size_t)RANKS_LISTED_MAX);
    struct tl_buf text = {0};
    if (is_regular)
        tl_buf_printf(&text, "%" PRIu32 "-%" PRIu64, ranks[0],
                      ranks[0] + stride * (TL_MAX(size, count) - 1));
    if (stride > 1)
        tl_buf_printf(&text, " by %" PRIu64, stride);
    for (size_t i = 0; i < listed; i++)
        tl_buf_printf(&text, "%s%" PRIu32, i > 0 ? ", " : "", ranks[i]);
    if (listed > 0 && listed < size)
        tl_buf_printf(&text, ", ...");
    return tl_buf_finish(&text, arena);
}

char *tl_communicator_text(struct tl_arena *arena, uint64_t id)
{
    return tl_arena_printf(arena, "%08" PRIx64, id >> 32);
}

/* Groups that were split from one parent may share a name, so their ranks count too. */
uint64_t tl_collective_group_key(const tl_collective *collective)
{
    return tl_hash_text(tl_hash_text(collective->group_size, collective->group), collective->ranks);
}
