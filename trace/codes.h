/* trace/codes.h: the codes that some launches refer to, by id. */
#ifndef TL_TRACE_CODES_H
#define TL_TRACE_CODES_H
#include "base/map.h"
#include "proto/messages.h"

/* Starts zeroed. */
struct tl_codes {
    struct tl_map by_id, by_spelling;
    struct tl_arena arena;
};

/* Returns the code's id, which is the same for a mangled name and its demangled form. */
uint64_t tl_codes_add(struct tl_codes *codes, tl_code_kind kind, const char *name,
                      uint32_t registers, uint32_t shared_bytes);
tl_code *tl_codes_get(const struct tl_codes *codes, uint64_t id); /* Or NULL. */
void tl_codes_free(struct tl_codes *codes);

#endif
