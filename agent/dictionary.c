/* Codes are numbered from 0, in the order that they arrive. Scopes and collectives are numbered
 * from 1, and 0 means none. */
#include "agent/dictionary.h"

#include <string.h>

#include "agent/collective_frames.h"
#include "base/hash.h"
#include "base/text.h"

_Static_assert((int)TL_FRAME_MEMSET == TL_PB(CODE__KIND__MEMSET), "kinds pass through");
_Static_assert((int)TL_FRAME_SCOPE_DEPTH_MAX <= TL_SCOPES_MAX, "every path fits a tag");

struct tl_numbered_code {
    uint64_t id, arguments;
    uint32_t collective;
    uint32_t last_tag_bits; /* Most codes keep their tag, so the last one saves a lookup. */
    uint64_t last_tag;      /* 0 if it has had none. */
};

struct tl_numbered_scope {
    tl_scope *scope;
    size_t parent, depth;
};

bool tl_dictionary_take_code(struct tl_dictionary *dictionary, struct tl_cursor payload)
{
    struct tl_frame_code sent;
    if (!tl_frame_read(&payload, &sent, sizeof sent) || sent.kind > TL_FRAME_MEMSET ||
        sent.collective > dictionary->numbered_collectives.count ||
        dictionary->numbered_codes.count == TL_FRAME_CODES_MAX)
        return false;
    struct tl_buf name = {0};
    tl_buf_append(&name, payload.at, payload.left);
    tl_code code = TL_PB(CODE__INIT);
    code.kind = sent.kind;
    code.name = (char *)tl_buf_str(&name);
    code.registers = sent.registers;
    code.shared_bytes = sent.shared_bytes;
    code.triton_hash = sent.triton_hash;
    TL_VEC_PUSH(&dictionary->numbered_codes,
                ((struct tl_numbered_code){.id = tl_codes_add(&dictionary->codes, &code),
                                           .arguments = sent.arguments,
                                           .collective = sent.collective}));
    dictionary->has_nccl_kernel |= strstr(code.name, "ncclDevKernel") != NULL;
    tl_buf_free(&name);
    return true;
}

static size_t depth_of(const struct tl_dictionary *dictionary, size_t scope)
{
    return scope > 0 ? dictionary->numbered_scopes.items[scope - 1].depth : 0;
}

bool tl_dictionary_take_scope(struct tl_dictionary *dictionary, struct tl_cursor payload)
{
    struct tl_arena *arena = &dictionary->codes.arena;
    struct tl_frame_scope sent;
    size_t count = dictionary->numbered_scopes.count;
    if (!tl_frame_read(&payload, &sent, sizeof sent) || sent.parent > count ||
        count == TL_FRAME_SCOPES_MAX ||
        depth_of(dictionary, sent.parent) == TL_FRAME_SCOPE_DEPTH_MAX)
        return false;
    tl_scope *scope = TL_NEW(arena, tag__scope);
    scope->name =
        tl_text_clip(arena, (const char *)payload.at, TL_MIN(payload.left, TL_ATTRIBUTE_BYTES_MAX));
    if (sent.work.flops > 0 || sent.work.bytes > 0) {
        scope->work = TL_NEW(arena, work);
        scope->work->flops = sent.work.flops;
        scope->work->flop_bits = (uint32_t)sent.work.flop_bits;
        scope->work->bytes = sent.work.bytes;
    }
    struct tl_numbered_scope numbered = {
        .scope = scope, .parent = sent.parent, .depth = depth_of(dictionary, sent.parent) + 1};
    TL_VEC_PUSH(&dictionary->numbered_scopes, numbered);
    return true;
}

bool tl_dictionary_take_collective(struct tl_dictionary *dictionary, struct tl_cursor payload)
{
    tl_collective *collective;
    if (dictionary->numbered_collectives.count == TL_FRAME_COLLECTIVES_MAX ||
        !tl_collective_frame_read(&dictionary->codes.arena, payload, &collective))
        return false;
    TL_VEC_PUSH(&dictionary->numbered_collectives, collective);
    return true;
}

/* Builds the tag's path of scopes, outermost first, by following the parents from the innermost. */
static uint64_t add_tag(struct tl_dictionary *dictionary, struct tl_frame_tag sent,
                        struct tl_numbered_code code)
{
    tl_scope *path[TL_SCOPES_MAX];
    tl_tag tag = TL_PB(TAG__INIT);
    tag.scopes = path;
    tag.n_scopes = depth_of(dictionary, sent.scope);
    for (size_t at = sent.scope; at > 0; at = dictionary->numbered_scopes.items[at - 1].parent)
        path[depth_of(dictionary, at) - 1] = dictionary->numbered_scopes.items[at - 1].scope;
    tag.opens = TL_MIN(sent.opens, (uint32_t)tag.n_scopes);
    tag.trial = sent.trial != 0;
    tag.arguments = tag.trial ? 0 : code.arguments;
    if (code.collective > 0)
        tag.collective = dictionary->numbered_collectives.items[code.collective - 1];
    return tl_codes_add_tag(&dictionary->codes, &tag);
}

bool tl_dictionary_read(struct tl_dictionary *dictionary, const struct tl_frame_launch *sent,
                        struct tl_launch *launch)
{
    if (sent->code >= dictionary->numbered_codes.count ||
        sent->tag.scope > dictionary->numbered_scopes.count)
        return false;
    struct tl_numbered_code *code = &dictionary->numbered_codes.items[sent->code];
    tl_frame_launch_read(sent, code->id, launch);
    uint32_t bits[] = {0, code->collective};
    memcpy(bits, &sent->tag, sizeof *bits);
    if (bits[0] == 0 && code->collective == 0 && code->arguments == 0)
        return true;
    if (code->last_tag == 0 || code->last_tag_bits != bits[0]) {
        uint64_t *id =
            tl_map_entry(&dictionary->tag_ids, tl_hash(code->arguments, bits, sizeof bits),
                         &dictionary->codes.arena, sizeof *id);
        *id = *id != 0 ? *id : add_tag(dictionary, sent->tag, *code);
        code->last_tag = *id;
        code->last_tag_bits = bits[0];
    }
    launch->tag = code->last_tag;
    return true;
}

char *tl_dictionary_name(const struct tl_dictionary *dictionary, uint32_t code)
{
    return code < dictionary->numbered_codes.count
               ? tl_codes_get(&dictionary->codes, dictionary->numbered_codes.items[code].id)->name
               : "";
}

void tl_dictionary_free(struct tl_dictionary *dictionary)
{
    tl_mem_free(dictionary->numbered_codes.items);
    tl_mem_free(dictionary->numbered_scopes.items);
    tl_mem_free(dictionary->numbered_collectives.items);
    tl_map_free(&dictionary->tag_ids);
    tl_codes_free(&dictionary->codes);
}
