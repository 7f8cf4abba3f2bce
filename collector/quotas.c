/* A token bucket stores how much has been spent, not how much is left, so that a new or changed
 * limit starts full. */
#include "collector/quotas.h"

#include <string.h>

#include "base/hash.h"
#include "base/log.h"

#define WARN_INTERVAL_NS TL_HOUR

struct use {
    const char *team;
    struct tl_team_limits limits;
    double spent_bytes;
    uint64_t counted_ns, warned_ns; /* By the steady clock. */
    uint64_t ingested_bytes, batches_cut, data_bytes;
    bool is_over_data_max;
};

static uint64_t key_of(const char *team)
{
    return tl_hash_secretly(team, strlen(team));
}

/* With the bucket refilled up to now. NULL if the team has used nothing. */
static struct use *find(struct tl_quotas *quotas, const char *team)
{
    struct use *use = tl_map_get(&quotas->by_team, key_of(team));
    if (use == NULL)
        return NULL;
    uint64_t now_ns = quotas->clock->steady_ns(quotas->clock);
    double refill_bytes = (double)use->limits.ingest_bytes_max *
                          (double)(now_ns - use->counted_ns) / (double)TL_MINUTE;
    use->spent_bytes =
        use->limits.ingest_bytes_max > 0 ? TL_MAX(use->spent_bytes - refill_bytes, 0) : 0;
    use->counted_ns = now_ns;
    return use;
}

static struct use *find_or_add(struct tl_quotas *quotas, const char *team)
{
    struct use *use = find(quotas, team);
    if (use != NULL)
        return use;
    use = tl_map_entry(&quotas->by_team, key_of(team), &quotas->arena, sizeof *use);
    *use = (struct use){.team = tl_arena_strdup(&quotas->arena, team),
                        .limits = tl_team_limits_of(&quotas->config, team),
                        .counted_ns = quotas->clock->steady_ns(quotas->clock)};
    return use;
}

static bool is_over_ingest(const struct use *use)
{
    return use != NULL && use->limits.ingest_bytes_max > 0 &&
           use->spent_bytes > (double)use->limits.ingest_bytes_max;
}

void tl_quotas_configure(struct tl_quotas *quotas, struct tl_config config)
{
    pthread_mutex_lock(&quotas->mutex);
    quotas->config = config;
    for (size_t i = 0; i < quotas->by_team.capacity; i++) {
        struct use *use = quotas->by_team.slots[i].value;
        if (use == NULL)
            continue;
        struct tl_team_limits limits = tl_team_limits_of(&config, use->team);
        if (limits.ingest_bytes_max != use->limits.ingest_bytes_max)
            use->spent_bytes = 0;
        use->is_over_data_max &= limits.data_bytes_max == use->limits.data_bytes_max;
        use->limits = limits;
    }
    pthread_mutex_unlock(&quotas->mutex);
}

struct tl_config tl_quotas_config(struct tl_quotas *quotas)
{
    pthread_mutex_lock(&quotas->mutex);
    struct tl_config config = quotas->config;
    pthread_mutex_unlock(&quotas->mutex);
    return config;
}

void tl_quotas_charge(struct tl_quotas *quotas, const char *team, size_t size_bytes, bool was_cut)
{
    pthread_mutex_lock(&quotas->mutex);
    struct use *use = find_or_add(quotas, team);
    use->spent_bytes += (double)size_bytes;
    use->ingested_bytes += size_bytes;
    use->batches_cut += was_cut;
    bool warns = is_over_ingest(use) &&
                 (use->warned_ns == 0 || use->counted_ns - use->warned_ns >= WARN_INTERVAL_NS);
    use->warned_ns = warns ? use->counted_ns : use->warned_ns;
    pthread_mutex_unlock(&quotas->mutex);
    if (warns)
        tl_log("the team %s is over its ingest-max. Its senders are held back, and its launches "
               "from shared nodes are dropped and counted. Raise that, or lower its agents' "
               "--raw-budget",
               team);
}

bool tl_quotas_is_over_ingest(struct tl_quotas *quotas, const char *team)
{
    pthread_mutex_lock(&quotas->mutex);
    bool is_over = is_over_ingest(find(quotas, team));
    pthread_mutex_unlock(&quotas->mutex);
    return is_over;
}

void tl_quotas_note_data(struct tl_quotas *quotas, const char *team, uint64_t size_bytes,
                         bool is_over)
{
    pthread_mutex_lock(&quotas->mutex);
    struct use *use = find_or_add(quotas, team);
    use->data_bytes = size_bytes;
    use->is_over_data_max = is_over;
    pthread_mutex_unlock(&quotas->mutex);
}

struct tl_strings tl_quotas_teams(struct tl_quotas *quotas, struct tl_arena *arena)
{
    struct tl_strings teams = {0};
    pthread_mutex_lock(&quotas->mutex);
    for (size_t i = 0; i < quotas->by_team.capacity; i++) {
        const struct use *use = quotas->by_team.slots[i].value;
        if (use != NULL)
            tl_strings_push(arena, &teams, use->team);
    }
    pthread_mutex_unlock(&quotas->mutex);
    return teams;
}

tl_team *tl_quotas_describe(struct tl_quotas *quotas, struct tl_arena *arena, const char *team)
{
    pthread_mutex_lock(&quotas->mutex);
    const struct use *known = find(quotas, team);
    struct use use =
        known != NULL ? *known : (struct use){.limits = tl_team_limits_of(&quotas->config, team)};
    pthread_mutex_unlock(&quotas->mutex);
    tl_team *described = TL_NEW(arena, team);
    described->name = tl_arena_strdup(arena, team);
    described->ingest_max_bytes = use.limits.ingest_bytes_max;
    described->ingested_bytes = use.ingested_bytes;
    described->over_ingest_max = is_over_ingest(&use);
    described->batches_cut = use.batches_cut;
    described->data_max_bytes = use.limits.data_bytes_max;
    described->data_bytes = use.data_bytes;
    described->over_data_max = use.is_over_data_max;
    return described;
}

void tl_quotas_free(struct tl_quotas *quotas)
{
    tl_map_free(&quotas->by_team);
    tl_arena_free(&quotas->arena);
}
