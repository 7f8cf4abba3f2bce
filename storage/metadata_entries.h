/* storage/metadata_entries.h: a map in memory from each metadata key to its latest message. In a
 * cluster it mirrors the metadata log, and collector/cluster/cluster.proto lists the keys. The map
 * keeps its own copies of keys and messages.
 * Threading: any thread. No call waits for the disk or the network. */
#ifndef TL_STORAGE_METADATA_ENTRIES_H
#define TL_STORAGE_METADATA_ENTRIES_H
#include <pthread.h>

#include "base/map.h"
#include "proto/teams.h"

/* The kinds of entry. Each is the prefix of its keys. */
#define TL_METADATA_LAYOUT "layout/"
#define TL_METADATA_MEMBER "member/"
#define TL_METADATA_MUTE "mute/"
#define TL_METADATA_ALERT "alert/"
#define TL_METADATA_AUDIT "audit/"
#define TL_METADATA_BURST "burst/"
#define TL_METADATA_PAUSE "pause/"
#define TL_METADATA_TOKEN "token/"

struct tl_metadata_entry {
    const char *key;
    void *message; /* NULL deletes the key. */
    /* By Kafka's clock. Set only in entries that were read from the metadata log. */
    uint64_t written_ns;
};

struct tl_metadata_list {
    struct tl_metadata_entry *items;
    size_t count;
};

/* The owner initializes the mutex. */
struct tl_metadata_entries {
    pthread_mutex_t mutex;
    struct tl_map by_key;
};

/* The kind's prefix, followed by the id in hex. */
const char *tl_metadata_key(struct tl_arena *arena, const char *kind, uint64_t id);
/* The key of a pause or a burst. `run_hash` is tl_hash_text(0, the run's bare name). */
const char *tl_metadata_run_key(struct tl_arena *arena, const char *kind, const char *team,
                                uint64_t run_hash);
void tl_metadata_entries_set(struct tl_metadata_entries *entries, struct tl_metadata_entry entry);
/* Returns a copy of the key's message, or NULL if it has none. */
void *tl_metadata_entries_get(struct tl_metadata_entries *entries, struct tl_arena *arena,
                              const char *key);
/* Returns copies of all entries of a kind, in no particular order. */
struct tl_metadata_list tl_metadata_entries_list(struct tl_metadata_entries *entries,
                                                 struct tl_arena *arena, const char *kind);
void tl_metadata_entries_free(struct tl_metadata_entries *entries);

#endif
