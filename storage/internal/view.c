/* Limits a reader to the teams that its caller may see (storage/team_view.h): decides which records
 * it returns, and under which names. */
#include <stdio.h>
#include <string.h>

#include "storage/internal/scan.h"
#include "storage/reader.h"

void tl_reader_set_view(struct tl_reader *reader, const struct tl_team_view *view)
{
    reader->view = view;
    tl_map_free(&reader->content); /* It may have had its source taken out, or not. */
}

bool tl_reader_sees(const struct tl_reader *reader, enum tl_family family, struct tl_cursor key)
{
    const struct tl_team_view *view = tl_reader_view(reader);
    if (view->with_source.has_all)
        return true;
    char kind;
    const char *team = tl_key_team(family, key, &kind);
    return team != NULL &&
           tl_team_set_has(kind == TL_KEY_BLOB ? &view->with_source : &view->teams, team);
}

/* The first team after `team` that has any shared record, or NULL. With "", the first of all. */
static const char *next_team(struct tl_reader *reader, const char *team)
{
    struct tl_scan scan = tl_scan_of(reader, TL_FAMILY_CONTENT, tl_key_of(TL_KEY_OF_TEAM));
    scan.from = tl_key_after(tl_key_run(scan.from, team));
    scan.ignores_view = true;
    if (!tl_scan_next(&scan))
        return NULL;
    const char *next = tl_arena_copy(&reader->arena, scan.key.at + 1,
                                     TL_MIN(scan.key.left - 1, TL_TEAM_BYTES_MAX));
    tl_scan_end(&scan);
    return next;
}

struct tl_strings tl_reader_teams(struct tl_reader *reader, const struct tl_team_set *set)
{
    struct tl_partition_readers *shared = reader->partition_set;
    if (!set->has_all)
        return set->names;
    if (shared->stored_teams.count > 0)
        return shared->stored_teams;
    tl_strings_push(&shared->arena, &shared->stored_teams, TL_TEAM_DEFAULT);
    for (const char *team = ""; (team = next_team(reader, team)) != NULL;)
        tl_strings_push(&shared->arena, &shared->stored_teams, team);
    return shared->stored_teams;
}

struct tl_stored_run tl_reader_stored_run(const struct tl_reader *reader, const char *run)
{
    const struct tl_team_view *view = tl_reader_view(reader);
    const char *team = tl_run_team(run, view->home);
    struct tl_stored_run stored = {.name = "@"};
    if (tl_team_set_has(&view->teams, team))
        snprintf(stored.name, sizeof stored.name, tl_team_is_default(team) ? "%.*s" : "%.*s@%s",
                 (int)strcspn(run, "@"), run, team);
    return stored;
}

struct tl_key tl_reader_key(const struct tl_reader *reader, enum tl_key_kind kind, const char *run)
{
    struct tl_stored_run stored = tl_reader_stored_run(reader, run);
    return tl_key_in_run(kind, stored.name);
}

char *tl_reader_name_in_view(struct tl_reader *reader, char *stored)
{
    if (tl_team_is_default(tl_reader_view(reader)->home))
        return stored;
    return tl_team_view_name(reader->view, &reader->arena, tl_run_bare_name(&reader->arena, stored),
                             tl_run_team(stored, TL_TEAM_DEFAULT));
}
