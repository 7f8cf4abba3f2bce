/* Messages are kept packed, and unpacked for each caller, so that no caller shares memory with the
 * map. */
#include "storage/metadata_entries.h"

#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

struct stored {
    char *key;
    const ProtobufCMessageDescriptor *type; /* NULL once the key is deleted. */
    struct tl_buf packed;
    uint64_t written_ns;
};

const char *tl_metadata_key(struct tl_arena *arena, const char *kind, uint64_t id)
{
    return tl_arena_printf(arena, "%s%016" PRIx64, kind, id);
}

const char *tl_metadata_run_key(struct tl_arena *arena, const char *kind, const char *team,
                                uint64_t run_hash)
{
    return tl_team_qualify(arena, tl_metadata_key(arena, kind, run_hash), team);
}

void tl_metadata_entries_set(struct tl_metadata_entries *entries, struct tl_metadata_entry entry)
{
    pthread_mutex_lock(&entries->mutex);
    uint64_t hash = tl_hash_secretly(entry.key, strlen(entry.key));
    struct stored *stored = tl_map_get(&entries->by_key, hash);
    if (stored == NULL) {
        stored = tl_mem_calloc(1, sizeof *stored);
        stored->key = tl_mem_strdup(entry.key);
        tl_map_put(&entries->by_key, hash, stored);
    }
    tl_buf_free(&stored->packed);
    stored->type =
        entry.message != NULL ? ((const ProtobufCMessage *)entry.message)->descriptor : NULL;
    stored->written_ns = entry.written_ns;
    if (entry.message != NULL)
        tl_message_pack(entry.message, &stored->packed);
    pthread_mutex_unlock(&entries->mutex);
}

static void *copy_of(struct tl_arena *arena, const struct stored *stored)
{
    return stored != NULL && stored->type != NULL
               ? tl_message_unpack(arena, stored->type, stored->packed.data, stored->packed.size)
               : NULL;
}

void *tl_metadata_entries_get(struct tl_metadata_entries *entries, struct tl_arena *arena,
                              const char *key)
{
    pthread_mutex_lock(&entries->mutex);
    void *message =
        copy_of(arena, tl_map_get(&entries->by_key, tl_hash_secretly(key, strlen(key))));
    pthread_mutex_unlock(&entries->mutex);
    return message;
}

struct tl_metadata_list tl_metadata_entries_list(struct tl_metadata_entries *entries,
                                                 struct tl_arena *arena, const char *kind)
{
    struct tl_metadata_list list = {0};
    pthread_mutex_lock(&entries->mutex);
    for (size_t i = 0; i < entries->by_key.capacity; i++) {
        const struct stored *stored = entries->by_key.slots[i].value;
        void *message =
            stored != NULL && tl_text_starts(stored->key, kind) ? copy_of(arena, stored) : NULL;
        if (message != NULL)
            TL_ARENA_PUSH(arena, list.items, list.count,
                          ((struct tl_metadata_entry){.key = tl_arena_strdup(arena, stored->key),
                                                      .message = message,
                                                      .written_ns = stored->written_ns}));
    }
    pthread_mutex_unlock(&entries->mutex);
    return list;
}

void tl_metadata_entries_free(struct tl_metadata_entries *entries)
{
    for (size_t i = 0; i < entries->by_key.capacity; i++) {
        struct stored *stored = entries->by_key.slots[i].value;
        if (stored == NULL)
            continue;
        tl_buf_free(&stored->packed);
        tl_mem_free(stored->key);
        tl_mem_free(stored);
    }
    tl_map_free(&entries->by_key);
}
