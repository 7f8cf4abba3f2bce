/* base/options.h: a program's settings, from one table. A flag beats a variable, which beats the
 * config file, which beats the value that was there. */
#ifndef TL_BASE_OPTIONS_H
#define TL_BASE_OPTIONS_H
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/config.h"
#include "base/err.h"

enum { TL_EXIT_ERROR = 2, TL_OPTION_TABLES = 6 };

/* Exactly one of the pointers to a value is set; it gives the option its type. */
struct tl_option {
    const char *name;     /* Without dashes. NULL ends the table. */
    const char *argument; /* How help names the value. */
    const char *help;
    const char *variable; /* May be NULL. */
    bool *flag;
    const char **text;
    struct tl_strings *list; /* The option may be repeated. */
    uint64_t *count, *size_bytes, *duration_ns;
    bool reloads; /* A daemon takes a new value on SIGHUP. */
};

struct tl_options {
    const char *program; /* "tlens query" */
    const char *usage;   /* "[OPTIONS] PATH..." */
    const char *about;
    const struct tl_option *tables[TL_OPTION_TABLES]; /* Unused ones are NULL. */
    const char *section;         /* With one, --config FILE is offered, and this part is read. */
    struct tl_strings *operands; /* NULL if the program takes none. */
    bool operands_end_options;   /* As for a command to run. */
    struct tl_config *config;    /* If not NULL, it gets all of the config file. */
};

/* `args` leaves out the program's name. Returns true if the program should go on. Otherwise it
 * has printed help, the version or an error, and *exit_code says how to end. */
bool tl_options_parse(const struct tl_options *options, char **args, struct tl_arena *arena,
                      int *exit_code);

#endif
