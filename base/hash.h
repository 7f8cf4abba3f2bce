/* base/hash.h: content hashes (XXH3, whose values are stable and are stored) and 128-bit ids. */
#ifndef TL_BASE_HASH_H
#define TL_BASE_HASH_H
#include <stddef.h>
#include <stdint.h>

enum { TL_ID_BYTES = 16 };

struct tl_id {
    uint8_t bytes[TL_ID_BYTES];
};

/* Pass one hash as the seed of the next to hash several parts. */
uint64_t tl_hash(uint64_t seed, const void *data, size_t size_bytes);
uint64_t tl_hash_text(uint64_t seed, const char *text);

struct tl_id tl_id_random(void);
/* Folds `data` into *id, which starts zeroed. */
void tl_id_mix(struct tl_id *id, const void *data, size_t size_bytes);
uint64_t tl_id_prefix(const struct tl_id *id); /* Its first eight bytes, for names and tables. */

#endif
