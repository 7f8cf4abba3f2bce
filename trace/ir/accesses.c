#include "trace/ir/accesses.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "trace/ir/mlir.h"

enum { VECTOR_BITS_MAX = 128 };

/* Each follows the dialect's name. */
static const char *const OPERATIONS[][2] = {
    {".load ", "load"},
    {".store ", "store"},
    {".atomic_rmw ", "atomic"},
    {".atomic_cas ", "atomic"},
    {".async_copy_global_to_local ", "async load"},
    {".buffer_load ", "buffer load"},
    {".buffer_load_to_local ", "buffer load"},
    {".buffer_store ", "buffer store"},
    {".buffer_atomic_rmw ", "atomic"},
    {".async_tma_copy_global_to_local ", "TMA load"},
    {".async_tma_copy_local_to_global ", "TMA store"},
};

static const char *operation_of(const char *line)
{
    const char *name = line + strspn(line, " ");
    if (*name == '%' && strstr(name, " = ") != NULL)
        name = strstr(name, " = ") + 3;
    name += strcspn(name, ". ");
    for (size_t i = 0; i < TL_COUNT(OPERATIONS); i++)
        if (tl_text_starts(name, OPERATIONS[i][0]))
            return OPERATIONS[i][1];
    return NULL;
}

/* The number at `index` of a list such as "order = [1, 0]". */
static uint32_t item_of(const char *layout, const char *key, uint32_t index)
{
    const char *at = strstr(layout, key);
    at = at != NULL ? strchr(at, '[') : NULL;
    for (; at != NULL && index > 0; index--)
        at = strchr(at + 1, ',');
    return at != NULL ? (uint32_t)strtoul(at + 1, NULL, 10) : 0;
}

static char *layout_named(struct tl_arena *arena, const char *text, const char *name)
{
    const char *heading = tl_arena_printf(arena, "#%.*s = #", (int)tl_mlir_name_length(name), name);
    const char *at = strstr(text, heading);
    at = at != NULL ? at + strlen(heading) : "";
    at += tl_text_starts(at, "ttg.") ? strlen("ttg.") : 0;
    return tl_arena_copy(arena, at, strcspn(at, "\r\n"));
}

/* Reads "128x64x!tt.ptr<bf16>, #blocked>", or the type of a scalar. */
static void read_type(struct tl_arena *arena, const char *text, const char *at, tl_access *access)
{
    static const char POINTER[] = "!tt.ptr<";
    int shape_length = (int)strspn(at, "0123456789x");
    const char *element = at + shape_length;
    element += tl_text_starts(element, POINTER) ? strlen(POINTER) : 0;
    access->type = tl_arena_printf(arena, "%.*s%.*s", shape_length, at,
                                   (int)tl_mlir_name_length(element), element);
    const char *layout = shape_length > 0 ? strstr(element, ", #") : NULL;
    access->layout = layout != NULL ? layout_named(arena, text, layout + 3) : "";

    uint32_t bits = (uint32_t)strtoul(element + strcspn(element, "0123456789"), NULL, 10);
    bits = TL_MIN(TL_MAX(bits, 8), VECTOR_BITS_MAX);
    uint32_t held = item_of(access->layout, "sizePerThread", item_of(access->layout, "order", 0));
    access->vector = TL_MIN(TL_MAX(held, 1), VECTOR_BITS_MAX / bits);
    access->vector_bits = access->vector * bits;
}

static tl_access *read_access(struct tl_arena *arena, const char *text, const char *line)
{
    tl_access *access = TL_NEW(arena, access);
    access->operation = (char *)operation_of(line);
    bool is_bulk = tl_text_starts(access->operation, "TMA");
    const char *type = strstr(line, is_bulk ? "memdesc<" : "tensor<");
    while (is_bulk && type != NULL && strstr(type + 1, "memdesc<") != NULL)
        type = strstr(type + 1, "memdesc<");
    if (type == NULL)
        type = strrchr(line, '!');
    if (type != NULL)
        read_type(arena, text,
                  *type == '!' && !tl_text_starts(type, "!tt.ptr<") ? "" : strchrnul(type, '<') + 1,
                  access);
    if (is_bulk)
        access->vector = access->vector_bits = 0;
    return access;
}

tl_access **tl_accesses_find(struct tl_arena *arena, const tl_stage_response *ttgir, size_t *count)
{
    tl_access **all = NULL;
    struct tl_map seen = {0};
    struct tl_strings lines = tl_text_lines(arena, ttgir->text);
    *count = 0;
    for (size_t i = 0; i < lines.count && i < ttgir->n_source_lines; i++) {
        if (operation_of(lines.items[i]) == NULL)
            continue;
        tl_access *access = read_access(arena, ttgir->text, lines.items[i]);
        access->line = ttgir->source_lines[i];
        /* One line can have several loads; their locations tell them apart. */
        const char *location = strstr(lines.items[i], " loc(");
        uint64_t key = tl_hash_text(tl_message_hash(access), location != NULL ? location : "");
        if (tl_map_get(&seen, key) == NULL)
            TL_ARENA_PUSH(arena, all, *count, access);
        tl_map_put(&seen, key, access);
    }
    tl_map_free(&seen);
    return all;
}
