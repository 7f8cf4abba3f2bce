/* storage/internal/read_ahead.h: spares a query by rank one round trip to a peer for each rank.
 * Such a query reads the same range of each source's profiles, in order of id. So once a range has
 * been asked for twice, the peer is asked for that range of its next sources too.
 *
 * Ownership: zero it to start, and free it. It copies what it keeps.
 * Threading: as in storage/reader.h. */
#ifndef TL_STORAGE_INTERNAL_READ_AHEAD_H
#define TL_STORAGE_INTERNAL_READ_AHEAD_H
#include "base/map.h"
#include "base/mem.h"
#include "storage/partitions.h"

struct tl_read_ahead {
    struct tl_map ranges; /* How each range has fared, whatever its source. */
    struct tl_map pages;
    size_t unused_bytes;
    struct tl_arena arena;
};

/* Where the source's id is in both keys, or 0 unless the request is for one source's profiles. */
size_t tl_records_source_at(const tl_records_request *request);

/* Returns the request's first page, made in `arena`, if it has come already. Otherwise it returns
 * NULL, and sets how many sources the request should read ahead. */
tl_records *tl_read_ahead_take(struct tl_read_ahead *ahead, tl_records_request *request,
                               struct tl_arena *arena);
void tl_read_ahead_keep(struct tl_read_ahead *ahead, const tl_records *answer);
void tl_read_ahead_free(struct tl_read_ahead *ahead);

#endif
