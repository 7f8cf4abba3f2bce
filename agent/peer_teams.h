/* agent/peer_teams.h: which team a job belongs to on a node that several teams share.
 *
 * The kernel says which user and groups are at the other end of the agent's socket, and rules map
 * those to teams. A job may ask for a team, but only for one that those rules give it.
 * Threading: any thread. tl_team_rules_parse may block on the system's directory of users. */
#ifndef TL_AGENT_PEER_TEAMS_H
#define TL_AGENT_PEER_TEAMS_H
#include <sys/types.h>

#include "proto/teams.h"

struct tl_team_rule {
    enum { TL_TEAM_OF_USER, TL_TEAM_OF_GROUP, TL_TEAM_OF_ANYONE } kind;
    unsigned id;
    const char *team;
};

struct tl_team_rules {
    struct tl_team_rule *items;
    size_t count;
};

/* The process at the other end of a Unix socket, as it was when it connected. */
struct tl_socket_peer {
    uid_t user;
    gid_t *groups; /* With its primary group. */
    size_t group_count;
};

/* Each text is user:NAME=TEAM, group:NAME=TEAM or *=TEAM, and a NAME may be a number. The arena
 * owns the rules. *out is changed only on success. */
enum tl_status tl_team_rules_parse(struct tl_arena *arena, struct tl_strings texts,
                                   struct tl_team_rules *out, struct tl_err *err);
/* The arena owns the groups. */
enum tl_status tl_socket_peer_of(struct tl_arena *arena, int fd, struct tl_socket_peer *peer,
                                 struct tl_err *err);
/* The team for Batch.team: `asked` if the peer is in it, or else that of the first rule that fits,
 * or else the default team. Without any rule it is "", which leaves the team to the agent's
 * credential, unless the agent's own user asks for one. */
const char *tl_peer_team(struct tl_team_rules rules, const struct tl_socket_peer *peer,
                         const char *asked);

#endif
