/* cli/injection.h: sets the environment variables that load the capture library and the Python
 * hooks into a job. `tlens run` passes them to its child, and `tlens env` prints them.
 * Returned strings and lists live in the given arena.
 * Threading: main thread only, because these functions call setenv. */
#ifndef TL_CLI_INJECTION_H
#define TL_CLI_INJECTION_H
#include "capture/ipc/hello.h"
#include "cli/embedded.h"
#include "cli/name_options.h"

/* The CUDA driver loads the library that this variable names. */
#define TL_INJECTION "CUDA_INJECTION64_PATH"

/* Zero-initialize before use. */
struct tl_injection {
    const char *agent; /* The path of the agent's socket. */
    const char *budget;
    bool every_launch, keep_integers, no_operators, no_host_samples;
    struct tl_option options[7];
    struct tl_strings command; /* The job's command line; empty if unknown. */

    /* Set by tl_injection_export. */
    bool agent_is_embedded;
    const char *other_tool; /* Names the tool that is injected instead of tlens, or NULL. */
};

/* Every variable that the two export functions may set. Ends with NULL. */
extern const char *const TL_INJECTION_VARIABLES[];

/* Returns the table of the options above, which stores into `injection`. */
const struct tl_option *tl_injection_options(struct tl_injection *injection);
/* Exports the names and options that the user gave. Fails only for invalid options. */
enum tl_status tl_injection_export_options(const struct tl_injection *injection,
                                           struct tl_name_options *names, struct tl_arena *arena,
                                           struct tl_err *err);
/* Chooses the job and run names and exports them, so that all of the job's processes agree. Fills
 * *hello with the hello frame that the job would send. */
const tl_source *tl_injection_identify(struct tl_arena *arena, struct tl_strings command,
                                       struct tl_hello *hello);
/* Exports the paths of the library, the hooks and the agent's socket. Resolves `target` if the
 * agent is embedded, but starts no daemon. */
enum tl_status tl_injection_export(struct tl_injection *injection, struct tl_target *target,
                                   struct tl_arena *arena, struct tl_err *err);
/* In a Slurm job, the socket of the node's agent, if it has one and `target` names no other place
 * for the data. Otherwise NULL. Call it before `target` is resolved. */
const char *tl_injection_node_agent(const struct tl_target *target);
/* Unsets the variables that load the capture library, and leaves those of other tools. */
void tl_injection_remove(void);
/* Finds the installed capture library. */
enum tl_status tl_injection_library(struct tl_arena *arena, const char **path, struct tl_err *err);
/* CUDA takes only one injected library. If the environment or `command` shows that another tool
 * needs that place, returns a phrase that names it; otherwise NULL. */
const char *tl_injection_other_tool(struct tl_arena *arena, struct tl_strings command);

#endif
