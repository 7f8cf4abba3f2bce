/* base/settings.h: a daemon's options, which can be read again while it runs.
 * Threading: the loop's thread, so a worker is given a copy of any value that reloads. Texts and
 * lists last as long as the arena, also once they have been replaced. */
#ifndef TL_BASE_SETTINGS_H
#define TL_BASE_SETTINGS_H
#include "base/options.h"

struct tl_settings {
    const struct tl_options *options;
    char **args;
    struct tl_arena *arena;
    struct tl_setting *items;
    size_t count;
};

/* As tl_options_parse, and borrows its arguments for good. */
bool tl_settings_parse(struct tl_settings *settings, const struct tl_options *options, char **args,
                       struct tl_arena *arena, int *exit_code);
/* Stores the new values of the options that reload, and calls `adopt`, which changes nothing if it
 * fails. On any fault the values stay as they were. It logs what came of it. */
void tl_settings_reload(struct tl_settings *settings,
                        enum tl_status (*adopt)(void *user, struct tl_err *err), void *user);

#endif
