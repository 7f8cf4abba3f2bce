#include "trace/codes.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

/* From the C++ runtime, whose header is not C. NOLINTNEXTLINE(bugprone-reserved-identifier) */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *size, int *status);

static uint64_t id_of(const tl_code *code, const char *name)
{
    uint32_t resources[] = {code->kind, code->registers, code->shared_bytes};
    return tl_hash_text(tl_hash(0, resources, sizeof resources), name);
}

/* The demangler gives up on very long names. They stay mangled, as in torch.profiler's traces. */
static char *readable_name(struct tl_arena *arena, const char *name)
{
    int status;
    char *demangled = tl_text_starts(name, "_Z") ? __cxa_demangle(name, NULL, NULL, &status) : NULL;
    if (demangled != NULL)
        name = demangled;
    else if (*name == '\0')
        name = "(no name)";
    char *copy = tl_text_clip(arena, name, TL_NAME_BYTES_MAX);
    free(demangled);
    return copy;
}

uint64_t tl_codes_add(struct tl_codes *codes, tl_code_kind kind, const char *name,
                      uint32_t registers, uint32_t shared_bytes)
{
    tl_code wanted = TL_PB(CODE__INIT);
    wanted.kind = kind;
    wanted.registers = registers;
    wanted.shared_bytes = shared_bytes;
    uint64_t spelling = id_of(&wanted, name);
    tl_code *code = tl_map_get(&codes->by_spelling, spelling);
    if (code == NULL) {
        wanted.name = readable_name(&codes->arena, name);
        wanted.id = id_of(&wanted, wanted.name);
        code = tl_arena_copy(&codes->arena, &wanted, sizeof wanted);
        tl_map_put(&codes->by_spelling, spelling, code);
        tl_map_put(&codes->by_id, code->id, code);
    }
    return code->id;
}

tl_code *tl_codes_get(const struct tl_codes *codes, uint64_t id)
{
    return tl_map_get(&codes->by_id, id);
}

void tl_codes_free(struct tl_codes *codes)
{
    tl_map_free(&codes->by_id);
    tl_map_free(&codes->by_spelling);
    tl_arena_free(&codes->arena);
}
