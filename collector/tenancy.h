/* collector/tenancy.h: decides from a caller's roles whether it may make a call, and which teams'
 * data that call sees. collector/auth.h says who the caller is. The caller's arena owns every
 * result.
 * Threading: any thread. */
#ifndef TL_COLLECTOR_TENANCY_H
#define TL_COLLECTOR_TENANCY_H
#include "net/grants.h"
#include "storage/team_view.h"

/* Whose data a method deals with. */
enum tl_tenancy {
    /* The collector's own, or everyone's at once. Where the method needs an admin, a team's admin
     * is not enough. This is the zero value, so that a method is closed to teams by default. */
    TL_TENANCY_COLLECTOR,
    /* That of the teams for which the caller has the method's role. */
    TL_TENANCY_TEAMS,
};

/* Why the caller may not make a call that needs these roles, or NULL if it may. */
const char *tl_tenancy_refusal(struct tl_arena *arena, const tl_rights *rights, unsigned needed,
                               enum tl_tenancy tenancy);
/* The teams for which the caller has these roles. The home team is the one that it asked for, or
 * else its first, whatever the roles: a bare name thus means the same run in every call. */
struct tl_team_view tl_tenancy_view(struct tl_arena *arena, const tl_rights *rights,
                                    unsigned needed);

#endif
