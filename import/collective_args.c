/* import/collective_args.c: the keys are those of PyTorch's saveNcclMeta, which Kineto copies from
 * the call to its kernels. A step repeats the same few collectives, so each is kept once. */
#include "import/collective_args.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "model/collectives.h"

enum { LAUNCHES_MAX = 2 << 20, DISTINCT_MAX = 4096, RANKS_LISTED_MAX = 32 };

#define ELEMENTS_MAX (UINT64_C(1) << 50)

static char *text_of(struct tl_arena *arena, struct tl_json args, const char *key)
{
    return tl_text_clip(arena, tl_json_field(arena, args, key), TL_ATTRIBUTE_BYTES_MAX);
}

/* Returns 0 for a value that is missing or impossible. */
static uint64_t elements_of(struct tl_json args, const char *key)
{
    uint64_t elements = 0;
    return tl_json_scaled(tl_json_get(args, key), 0, &elements) && elements <= ELEMENTS_MAX
               ? elements
               : 0;
}

/* Returns 0 for a type that is not known. */
static uint64_t element_bytes_of(const char *dtype)
{
    if (tl_text_among(dtype, " Byte Char Bool ") || tl_text_starts(dtype, "Float8_") ||
        tl_text_starts(dtype, "Float4_"))
        return 1;
    return tl_text_among(dtype, " Half BFloat16 Short UInt16 ")        ? 2
           : tl_text_among(dtype, " Float Int UInt32 ComplexHalf ")    ? 4
           : tl_text_among(dtype, " Double Long UInt64 ComplexFloat ") ? 8
           : tl_text_among(dtype, " ComplexDouble ")                   ? 16
                                                                       : 0;
}

/* Shortens a list such as "[0, 8, 16, 24]". PyTorch leaves out the middle of a long one. */
static char *ranks_text(struct tl_arena *arena, const char *list, uint32_t size)
{
    uint32_t ranks[RANKS_LISTED_MAX];
    size_t count = 0;
    for (list += strspn(list, "[ "); count < RANKS_LISTED_MAX && *list >= '0' && *list <= '9';) {
        char *end;
        ranks[count++] = (uint32_t)strtoull(list, &end, 10);
        list = end + strspn(end, ", ");
    }
    return tl_collective_ranks_text(arena, ranks, count, size);
}

/* A send and its receive become one collective of two ranks. If the other rank is not recorded,
 * nothing tells which ranks take part. */
static void set_pair(struct tl_arena *arena, struct tl_json args, const tl_source *source,
                     tl_collective *collective)
{
    uint64_t from = source->rank, to = source->rank;
    bool has_peer = tl_json_scaled(tl_json_get(args, "Dst Rank"), 0, &to) ||
                    tl_json_scaled(tl_json_get(args, "Src Rank"), 0, &from);
    has_peer &= tl_source_has_rank(source);
    collective->group_size = has_peer ? 2 : 0;
    collective->ranks = has_peer ? tl_arena_printf(arena, "%" PRIu64 " to %" PRIu64, from, to) : "";
}

static tl_collective *read_collective(struct tl_arena *arena, struct tl_json args,
                                      const tl_source *source)
{
    tl_collective *collective = TL_NEW(arena, tag__collective);
    collective->kind = tl_collective_kind_of(text_of(arena, args, "Collective name"));
    collective->dtype = text_of(arena, args, "dtype");
    collective->group = text_of(arena, args, "Process Group Name");
    collective->description = text_of(arena, args, "Process Group Description");
    if (strcmp(collective->description, "undefined") == 0)
        collective->description = "";
    collective->group_size = tl_json_u32(tl_json_get(args, "Group size"));
    collective->ranks = ranks_text(arena, tl_json_field(arena, args, "Process Group Ranks"),
                                   collective->group_size);
    if (collective->kind == TL_COLLECTIVE(SEND_RECV))
        set_pair(arena, args, source, collective);
    collective->bytes =
        element_bytes_of(collective->dtype) *
        TL_MAX(elements_of(args, "In msg nelems"), elements_of(args, "Out msg nelems"));
    return collective;
}

static void note_sequence(struct tl_collective_args *all, const tl_collective *collective,
                          struct tl_json args)
{
    uint64_t sequence = 0;
    if (!tl_json_scaled(tl_json_get(args, "Seq"), 0, &sequence) || sequence == 0 ||
        collective->kind == TL_COLLECTIVE(SEND_RECV)) /* Those are numbered apart. */
        return;
    uint64_t *first = tl_map_entry(&all->first_sequences, tl_collective_group_key(collective),
                                   &all->arena, sizeof *first);
    *first = *first == 0 ? sequence : TL_MIN(*first, sequence);
}

/* Returns the table's copy, or NULL if there is no room for one. Sizes that keep changing may fill
 * only half of the table. */
static tl_collective *keep(struct tl_collective_args *all, tl_collective *collective)
{
    tl_collective *kept = tl_map_get(&all->distinct, tl_message_hash(collective));
    if (kept == NULL && all->distinct.count >= DISTINCT_MAX / 2) {
        tl_sink_left_out(all->sink, "the sizes of collectives after the first 2,048 distinct ones");
        collective->bytes = 0;
        kept = tl_map_get(&all->distinct, tl_message_hash(collective));
    }
    if (kept == NULL && all->distinct.count < DISTINCT_MAX) {
        kept = tl_message_copy(&all->arena, collective);
        tl_map_put(&all->distinct, tl_message_hash(collective), kept);
    }
    return kept;
}

void tl_collective_args_add(struct tl_collective_args *all, uint64_t position, struct tl_json args,
                            const tl_source *source)
{
    struct tl_arena scratch = {0};
    tl_collective *kept = all->launches.count < LAUNCHES_MAX
                              ? keep(all, read_collective(&scratch, args, source))
                              : NULL;
    tl_arena_free(&scratch);
    if (kept == NULL) {
        tl_sink_left_out(all->sink, "the groups of collectives after the first 2,097,152 launches "
                                    "or 4,096 distinct ones");
        return;
    }
    note_sequence(all, kept, args);
    TL_VEC_PUSH(&all->launches,
                ((struct tl_collective_launch){.position = position, .collective = kept}));
}

tl_collective *tl_collective_args_take(struct tl_collective_args *all, uint64_t position)
{
    if (all->taken == all->launches.count || all->launches.items[all->taken].position != position)
        return NULL;
    tl_collective *collective = all->launches.items[all->taken++].collective;
    const uint64_t *first = tl_map_get(&all->first_sequences, tl_collective_group_key(collective));
    collective->first_sequence = first != NULL ? *first : 0;
    return collective;
}

void tl_collective_args_free(struct tl_collective_args *all)
{
    tl_mem_free(all->launches.items);
    tl_map_free(&all->distinct);
    tl_map_free(&all->first_sequences);
    tl_arena_free(&all->arena);
}
