/* Measures the disk space that each run takes, for storage/space.h. RocksDB gives the size of a key
 * range only in whole blocks, so a small run gets a whole block or nothing. Its figure is therefore
 * used only for large ranges. The rest of each column family is shared among the small ones, in
 * proportion to a count that grows with their size. */
#include <string.h>

#include "storage/internal/scan.h"
#include "storage/reader.h"
#include "storage/space.h"

enum { TRUSTED_BYTES_MIN = 256 << 10 }; /* Four blocks. */

struct part {
    uint64_t size_bytes; /* 0 for a small range, until the rest is shared out. */
    uint64_t weight;
};

struct measure {
    struct part parts[TL_FAMILIES];
    uint64_t windows_bytes;
    const char *team;
};

static struct part part_of(uint64_t size_bytes, uint64_t weight)
{
    return size_bytes >= TRUSTED_BYTES_MIN ? (struct part){.size_bytes = size_bytes}
                                           : (struct part){.weight = weight};
}

static uint64_t prefix_bytes(struct tl_db *db, enum tl_family family, struct tl_key prefix)
{
    return tl_rocks_range_bytes(db, family, prefix, tl_key_after(prefix));
}

static uint64_t windows_bytes(struct tl_db *db, const struct tl_run_space *run, enum tl_table table,
                              const uint8_t *source)
{
    struct tl_key prefix = tl_key_profiles(run->run, table, source, 0);
    return tl_rocks_range_bytes(db, TL_FAMILY_PROFILES, prefix,
                                tl_key_number(prefix, run->thin_until_ns));
}

/* The bytes of a run's records of one kind in the catalog: counted if they are few. */
static uint64_t catalog_bytes(struct tl_db *db, struct tl_reader *reader, struct tl_key prefix)
{
    uint64_t size_bytes = prefix_bytes(db, TL_FAMILY_CATALOG, prefix);
    if (size_bytes >= TRUSTED_BYTES_MIN)
        return size_bytes;
    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CATALOG, prefix);
    for (size_bytes = 0; tl_scan_next(&scan);)
        size_bytes += scan.key.left - prefix.size + scan.value.left;
    return size_bytes;
}

static struct measure measure_run(struct tl_db *db, struct tl_reader *reader,
                                  const struct tl_run_space *run)
{
    static const enum tl_key_kind BULKY[] = {TL_KEY_SOURCE, TL_KEY_CODE, TL_KEY_TAG, TL_KEY_GAP,
                                             TL_KEY_SOURCE_EVENT};
    struct measure m = {.team = tl_run_team(run->run, TL_TEAM_DEFAULT)};
    const tl_run_record *record = tl_reader_run(reader, run->run);
    if (record == NULL)
        return m;
    struct tl_sources sources = tl_reader_sources(reader, run->run);
    uint64_t launches_raw = 0;
    for (size_t i = 0; i < sources.count; i++)
        launches_raw += sources.items[i]->launches_raw;
    struct tl_key own = tl_key_run((struct tl_key){0}, run->run);
    uint64_t sites_bytes = catalog_bytes(db, reader, tl_key_in_run(TL_KEY_SITE, run->run));
    if (launches_raw > 0)
        m.parts[TL_FAMILY_LAUNCHES] =
            part_of(prefix_bytes(db, TL_FAMILY_LAUNCHES, own), launches_raw);
    m.parts[TL_FAMILY_PROFILES] =
        part_of(prefix_bytes(db, TL_FAMILY_PROFILES, own), sites_bytes * sources.count);
    m.parts[TL_FAMILY_CATALOG].weight = sites_bytes;
    for (size_t i = 0; i < TL_COUNT(BULKY); i++)
        m.parts[TL_FAMILY_CATALOG].weight +=
            catalog_bytes(db, reader, tl_key_in_run(BULKY[i], run->run));
    m.parts[TL_FAMILY_CONTENT].weight = record->run->compiles + record->run->reports;
    /* Such a run also has its kernels' names there. */
    m.parts[TL_FAMILY_CONTENT].weight += !tl_team_is_default(m.team);

    if (m.parts[TL_FAMILY_PROFILES].size_bytes == 0 || run->thin_until_ns == 0)
        return m;
    m.windows_bytes = windows_bytes(db, run, TL_TABLE_RUN_CODES, NULL) +
                      windows_bytes(db, run, TL_TABLE_RUN_SITES, NULL);
    for (size_t i = 0; i < sources.count; i++)
        m.windows_bytes +=
            windows_bytes(db, run, TL_TABLE_SOURCE_SITES, sources.items[i]->source->id.data);
    m.windows_bytes = TL_MIN(m.windows_bytes, m.parts[TL_FAMILY_PROFILES].size_bytes);
    return m;
}

static void share_out(struct tl_db *db, enum tl_family family, struct measure *all, size_t count)
{
    uint64_t left_bytes = tl_rocks_family_bytes(db, family), weights = 0, weighed = 0;
    for (size_t i = 0; i < count; i++) {
        left_bytes -= TL_MIN(left_bytes, all[i].parts[family].size_bytes);
        weights += all[i].parts[family].weight;
        weighed += all[i].parts[family].weight > 0;
    }
    /* Small ranges cannot hold more than this. The rest is the files' own indexes. */
    if (family == TL_FAMILY_PROFILES || family == TL_FAMILY_LAUNCHES)
        left_bytes = TL_MIN(left_bytes, weighed * TRUSTED_BYTES_MIN);
    for (size_t i = 0; weights > 0 && i < count; i++) {
        struct part *part = &all[i].parts[family];
        part->size_bytes += (uint64_t)((double)left_bytes * (double)part->weight / (double)weights);
    }
}

/* Each team's content lies together, so no team is charged for another's. */
static void share_out_content(struct tl_db *db, struct measure *all, size_t count)
{
    struct share {
        uint64_t size_bytes, weights;
    };
    struct tl_arena arena = {0};
    struct tl_map by_team = {0};
    struct share **shares = tl_arena_alloc(&arena, (count + 1) * sizeof *shares);
    uint64_t family_bytes = tl_rocks_family_bytes(db, TL_FAMILY_CONTENT),
             teams_bytes = prefix_bytes(db, TL_FAMILY_CONTENT, tl_key_of(TL_KEY_OF_TEAM));
    for (size_t i = 0; i < count; i++) {
        const char *team = all[i].team;
        shares[i] =
            tl_map_entry(&by_team, tl_hash_secretly(team, strlen(team)), &arena, sizeof **shares);
        if (shares[i]->weights == 0)
            shares[i]->size_bytes =
                tl_team_is_default(team)
                    ? family_bytes - TL_MIN(family_bytes, teams_bytes)
                    : prefix_bytes(db, TL_FAMILY_CONTENT, tl_key_in_team(team, (struct tl_key){0}));
        shares[i]->weights += all[i].parts[TL_FAMILY_CONTENT].weight;
    }
    for (size_t i = 0; i < count; i++) {
        struct part *part = &all[i].parts[TL_FAMILY_CONTENT];
        if (part->weight > 0)
            part->size_bytes = (uint64_t)((double)shares[i]->size_bytes * (double)part->weight /
                                          (double)shares[i]->weights);
    }
    tl_map_free(&by_team);
    tl_arena_free(&arena);
}

enum tl_status tl_space_measure(struct tl_db *db, struct tl_run_space *runs, size_t count,
                                struct tl_err *err)
{
    struct measure *all = tl_mem_calloc(count + 1, sizeof *all);
    struct tl_reader *reader = tl_reader_open(db);
    for (size_t i = 0; i < count; i++) {
        struct tl_reader *branch = tl_reader_branch(reader);
        all[i] = measure_run(db, branch, &runs[i]);
        tl_reader_join(reader, branch);
    }
    for (enum tl_family family = 0; family < TL_FAMILIES; family++)
        if (family != TL_FAMILY_CONTENT)
            share_out(db, family, all, count);
    share_out_content(db, all, count);
    for (size_t i = 0; i < count; i++) {
        const struct part *parts = all[i].parts;
        runs[i].raw_bytes += parts[TL_FAMILY_LAUNCHES].size_bytes;
        runs[i].windows_bytes += all[i].windows_bytes;
        runs[i].rest_bytes += parts[TL_FAMILY_PROFILES].size_bytes - all[i].windows_bytes +
                              parts[TL_FAMILY_CATALOG].size_bytes +
                              parts[TL_FAMILY_CONTENT].size_bytes;
    }
    tl_mem_free(all);
    return tl_reader_close(reader, err);
}

uint64_t tl_space_table_bytes(struct tl_db *db)
{
    uint64_t size_bytes = 0;
    for (enum tl_family family = 0; family < TL_FAMILIES; family++)
        size_bytes += tl_rocks_family_bytes(db, family);
    return size_bytes;
}
