/* A range is read further ahead as long as at least half of what came for it was used, so a query
 * of a few chosen ranks wastes little. */
#include "storage/internal/read_ahead.h"

#include "storage/internal/keys.h"

enum { GROWTH = 4, UNUSED_BYTES_MAX = 4 << 20 };

/* The counts are of the pages that came with the range's latest answer. */
struct range {
    bool was_asked;
    uint32_t received, used;
};

struct page {
    struct tl_buf packed;
    bool is_held;
};

size_t tl_records_source_at(const tl_records_request *request)
{
    if (request->family != TL_FAMILY_PROFILES)
        return 0;
    return tl_keys_source_at(TL_FAMILY_PROFILES,
                             tl_cursor_of(request->from.data, request->from.len),
                             tl_cursor_of(request->until.data, request->until.len), TL_ID_BYTES);
}

/* Hashes both keys, but for their bytes from `gap` until `rest`. */
static uint64_t hash_of(const tl_records_request *request, size_t gap, size_t rest)
{
    uint64_t parts[] = {tl_hash_secretly(request->from.data, gap),
                        tl_hash_secretly(request->from.data + rest, request->from.len - rest),
                        tl_hash_secretly(request->until.data + rest, request->until.len - rest)};
    return tl_hash(0, parts, sizeof parts);
}

/* Returns NULL unless the request is for one source's profiles. */
static struct range *range_of(struct tl_read_ahead *ahead, const tl_records_request *request)
{
    size_t at = tl_records_source_at(request);
    return at > 0 ? tl_map_entry(&ahead->ranges, hash_of(request, at, at + TL_ID_BYTES),
                                 &ahead->arena, sizeof(struct range))
                  : NULL;
}

tl_records *tl_read_ahead_take(struct tl_read_ahead *ahead, tl_records_request *request,
                               struct tl_arena *arena)
{
    struct range *range = range_of(ahead, request);
    if (range == NULL)
        return NULL;
    struct page *page = tl_map_get(&ahead->pages, hash_of(request, 0, 0));
    if (page != NULL && page->is_held) {
        tl_records *records =
            tl_message_unpack(arena, TL_TYPE(records), page->packed.data, page->packed.size);
        range->used++;
        ahead->unused_bytes -= page->packed.size;
        page->is_held = false;
        tl_buf_free(&page->packed);
        return records;
    }
    if (range->was_asked && 2 * range->used >= range->received &&
        ahead->unused_bytes < UNUSED_BYTES_MAX)
        request->sources_ahead = GROWTH * TL_MAX(range->received, 1);
    *range = (struct range){.was_asked = true};
    return NULL;
}

void tl_read_ahead_keep(struct tl_read_ahead *ahead, const tl_records *answer)
{
    for (size_t i = 0; i < answer->n_ahead; i++) {
        const tl_records_request *request = answer->ahead[i]->request;
        struct range *range = request != NULL ? range_of(ahead, request) : NULL;
        if (range == NULL)
            continue;
        struct page *page =
            tl_map_entry(&ahead->pages, hash_of(request, 0, 0), &ahead->arena, sizeof *page);
        if (page->is_held)
            continue;
        page->is_held = true;
        tl_buf_append(&page->packed, answer->ahead[i]->records.data, answer->ahead[i]->records.len);
        ahead->unused_bytes += page->packed.size;
        range->received++;
    }
}

void tl_read_ahead_free(struct tl_read_ahead *ahead)
{
    for (size_t i = 0; i < ahead->pages.capacity; i++)
        if (ahead->pages.slots[i].value != NULL)
            tl_buf_free(&((struct page *)ahead->pages.slots[i].value)->packed);
    tl_map_free(&ahead->ranges);
    tl_map_free(&ahead->pages);
    tl_arena_free(&ahead->arena);
}
