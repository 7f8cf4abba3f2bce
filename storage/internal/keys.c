/* Builds the keys that keys.h describes. */
#include "storage/internal/keys.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#include "model/blob.h"
#include "model/profile.h"

uint64_t tl_level_width_ns(unsigned level)
{
    static const uint64_t WIDTHS_NS[TL_LEVEL_WHOLE] = {TL_WINDOW_NS, TL_THINNED_WINDOW_NS, TL_HOUR};
    assert(level < TL_LEVEL_WHOLE);
    return WIDTHS_NS[level];
}

uint64_t tl_kernel_id(const char *name)
{
    return tl_hash_text(0, name);
}

static struct tl_key with(struct tl_key key, const void *part, size_t size_bytes)
{
    assert(key.size + size_bytes <= sizeof key.bytes);
    memcpy(key.bytes + key.size, part, size_bytes);
    key.size += size_bytes;
    return key;
}

struct tl_key tl_key_of(enum tl_key_kind kind)
{
    return (struct tl_key){.bytes = {(char)kind}, .size = 1};
}

struct tl_key tl_key_number(struct tl_key key, uint64_t number)
{
    number = htobe64(number);
    return with(key, &number, sizeof number);
}

struct tl_key tl_key_id(struct tl_key key, const uint8_t *id)
{
    return with(key, id, TL_ID_BYTES);
}

struct tl_key tl_key_run(struct tl_key key, const char *run)
{
    return with(key, run, strlen(run) + 1);
}

struct tl_key tl_key_in_run(enum tl_key_kind kind, const char *run)
{
    return tl_key_run(tl_key_of(kind), run);
}

struct tl_key tl_key_blob(const uint8_t *sha256, uint64_t index)
{
    return tl_key_number(with(tl_key_of(TL_KEY_BLOB), sha256, TL_SHA256_BYTES), index);
}

struct tl_key tl_key_in_team(const char *team, struct tl_key shared)
{
    return tl_team_is_default(team)
               ? shared
               : with(tl_key_in_run(TL_KEY_OF_TEAM, team), shared.bytes, shared.size);
}

struct tl_key tl_key_shared(const char *run, struct tl_key shared)
{
    return tl_key_in_team(tl_run_team(run, ""), shared);
}

struct tl_key tl_key_mute(const char *team, uint64_t id)
{
    struct tl_key key = tl_key_number(tl_key_of(TL_KEY_MUTE), id);
    return tl_team_is_default(team) ? key : tl_key_run(key, team);
}

/* The name that starts at this offset, or NULL if the key ends before the name does. */
static const char *name_at(struct tl_cursor key, size_t offset)
{
    return offset < key.left && memchr(key.at + offset, '\0', key.left - offset) != NULL
               ? (const char *)key.at + offset
               : NULL;
}

static const char *team_of_run_at(struct tl_cursor key, size_t offset)
{
    const char *run = name_at(key, offset);
    return run != NULL ? tl_run_team(run, TL_TEAM_DEFAULT) : NULL;
}

const char *tl_key_team(enum tl_family family, struct tl_cursor key, char *kind)
{
    enum { NUMBER = sizeof(uint64_t) };
    *kind = 0;
    if (family == TL_FAMILY_PROFILES || family == TL_FAMILY_LAUNCHES || key.left == 0)
        return team_of_run_at(key, 0);
    switch (*kind = (char)key.at[0]) {
    case TL_KEY_RUN:
    case TL_KEY_SOURCE:
    case TL_KEY_CODE:
    case TL_KEY_SITE:
    case TL_KEY_GAP:
    case TL_KEY_TAG:
    case TL_KEY_SOURCE_EVENT:
    case TL_KEY_REPORT:
    case TL_KEY_RUN_EVENT:
    case TL_KEY_RUN_BUILD:
        return team_of_run_at(key, 1);
    case TL_KEY_TIME_INDEX:
        return team_of_run_at(key, 1 + NUMBER);
    case TL_KEY_KERNEL_INDEX:
        return team_of_run_at(key, 1 + 2 * NUMBER);
    case TL_KEY_KERNEL:
    case TL_KEY_EVENT:
    case TL_KEY_BUILD:
    case TL_KEY_STACK:
    case TL_KEY_BLOB:
        return TL_TEAM_DEFAULT;
    case TL_KEY_MUTE:
        return key.left == 1 + NUMBER ? TL_TEAM_DEFAULT : name_at(key, 1 + NUMBER);
    case TL_KEY_AUDIT:
        return name_at(key, 1 + 2 * NUMBER);
    case TL_KEY_OF_TEAM: {
        const char *team = name_at(key, 1);
        if (team != NULL && strlen(team) + 2 < key.left)
            *kind = team[strlen(team) + 1];
        return team;
    }
    default:
        return NULL;
    }
}

struct tl_key tl_key_resume(struct tl_key prefix, struct tl_cursor rest)
{
    return rest.left > 0
               ? with(prefix, rest.at, TL_MIN(rest.left, sizeof prefix.bytes - prefix.size))
               : prefix;
}

struct tl_key tl_key_profiles(const char *run, enum tl_table table, const uint8_t *source,
                              unsigned level)
{
    static const uint8_t ZERO[2] = {0};
    struct tl_key key = with(tl_key_run((struct tl_key){0}, run), &(uint8_t){(uint8_t)table}, 1);
    key = table == TL_TABLE_SOURCE_SITES ? tl_key_id(key, source) : with(key, ZERO, sizeof ZERO);
    return with(key, &(uint8_t){(uint8_t)level}, 1);
}

struct tl_key tl_key_after(struct tl_key prefix)
{
    uint8_t *bytes = (uint8_t *)prefix.bytes;
    while (prefix.size > 1 && bytes[prefix.size - 1] == UINT8_MAX)
        prefix.size--;
    bytes[prefix.size - 1]++;
    return prefix;
}

size_t tl_keys_source_at(enum tl_family family, struct tl_cursor from, struct tl_cursor until,
                         size_t id_bytes)
{
    static const char BY_SOURCE[] = {TL_KEY_SOURCE, TL_KEY_GAP, TL_KEY_SOURCE_EVENT, TL_KEY_REPORT};
    const char *key = (const char *)from.at;
    size_t at = from.left > 0 ? strnlen(key, from.left) + 1 : 0; /* After the run. */
    if (at >= from.left || family == TL_FAMILY_CONTENT ||
        (family == TL_FAMILY_CATALOG && memchr(BY_SOURCE, *key, sizeof BY_SOURCE) == NULL) ||
        (family == TL_FAMILY_PROFILES && key[at++] != TL_TABLE_SOURCE_SITES))
        return 0;
    size_t end = at + id_bytes;
    return end <= TL_MIN(from.left, until.left) && memcmp(key, until.at, end) == 0 ? at : 0;
}
