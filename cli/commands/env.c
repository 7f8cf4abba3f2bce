/* `tlens env`: prints the environment variables that `tlens run` would set, for a shell, a Slurm
 * TaskProlog or a Kubernetes pod. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/socket.h"
#include "cli/commands/commands.h"
#include "cli/injection.h"
#include "cli/view/notes.h"

static void print_for_shell(const char *name, const char *value)
{
    printf("export %s='", name);
    for (; *value != '\0'; value++)
        fputs(*value == '\'' ? "'\\''" : (char[]){*value, '\0'}, stdout);
    puts("'");
}

/* Slurm does not parse a TaskProlog's output as a shell would: everything after "=" is the value,
 * so it must not be quoted. */
static void print_for_slurm(const char *name, const char *value)
{
    printf("export %s=%s\n", name, value);
}

/* Doubles each quote for YAML, and each "$" so that Kubernetes does not expand $(NAME). */
static void print_for_pod(const char *name, const char *value)
{
    printf("- {name: %s, value: '", name);
    for (; *value != '\0'; value++)
        printf("%.*s%c", *value == '\'' || *value == '$', value, *value);
    puts("'}");
}

static const struct format {
    const char *name;
    void (*print)(const char *name, const char *value);
} FORMATS[] = {{"sh", print_for_shell}, {"slurm", print_for_slurm}, {"pod", print_for_pod}};

static enum tl_status find_format(const char *name, const struct format **format,
                                  struct tl_err *err)
{
    for (*format = FORMATS; *format < FORMATS + TL_COUNT(FORMATS); ++*format)
        if (strcmp((*format)->name, name) == 0)
            return TL_OK;
    return tl_err_set(err, TL_INVALID, "--format: '%s' is not sh, slurm or pod", name);
}

/* A pod's environment comes from its image, so this shell's values must not leak into it. */
static void forget_own_variables(void)
{
    unsetenv("PYTHONPATH");
    unsetenv(TL_INJECTION);
    unsetenv("NVTX_INJECTION64_PATH");
    unsetenv("NCCL_PROFILER_PLUGIN");
}

/* Starts the embedded daemons, or warns if the named agent does not answer. */
static enum tl_status ensure_agent(const struct tl_injection *injection, struct tl_target *target,
                                   bool for_pod, struct tl_err *err)
{
    if (!injection->agent_is_embedded) {
        if (!for_pod && !tl_socket_is_listening(injection->agent))
            tl_note("No agent answers at %s yet. Jobs run on without one.", injection->agent);
        return TL_OK;
    }
    tl_note("These name the embedded agent, which ends after an idle minute. To keep one, start "
            "tlens-agent and give --agent.");
    enum tl_status rc = tl_embedded_start(target, TL_EMBEDDED_COLLECTOR, err);
    return rc == TL_OK ? tl_embedded_start(target, TL_EMBEDDED_AGENT, err) : rc;
}

static enum tl_status print_all(const struct format *format, struct tl_err *err)
{
    for (const char *const *name = TL_INJECTION_VARIABLES; *name != NULL; name++) {
        const char *value = getenv(*name);
        if (format->print != print_for_shell && value != NULL && strpbrk(value, "\r\n") != NULL)
            return tl_err_set(err, TL_INVALID, "%s has a line break, which --format %s cannot hold",
                              *name, format->name);
    }
    for (const char *const *name = TL_INJECTION_VARIABLES; *name != NULL; name++) {
        const char *value = getenv(*name);
        if (value != NULL)
            format->print(*name, value);
    }
    return TL_OK;
}

int tl_command_env(char **args, struct tl_arena *arena)
{
    struct tl_target target = {0};
    struct tl_name_options names = {0};
    struct tl_injection injection = {0};
    const char *format_name = "sh";
    const struct tl_option table[] = {
        {"format", "FORMAT", "sh, slurm (a TaskProlog's output) or pod (a container's env)",
         .text = &format_name},
        {0}};
    const struct tl_options options = {
        .program = "tlens env",
        .usage = "[OPTIONS]",
        .about = "Prints the variables that do what `tlens run` does: eval \"$(tlens env)\".",
        .tables = {table, tl_name_options(&names), tl_injection_options(&injection),
                   tl_target_options(&target)},
    };
    int exit_code;
    if (!tl_options_parse(&options, args, arena, &exit_code))
        return exit_code;

    struct tl_err err;
    const struct format *format;
    if (find_format(format_name, &format, &err) != TL_OK)
        return tl_command_fail(&err);
    bool for_pod = format->print == print_for_pod;
    if (for_pod && injection.agent == NULL) {
        tl_err_set(&err, TL_INVALID,
                   "a pod needs --agent: its sidecar's socket, as the job sees it");
        return tl_command_fail(&err);
    }
    if (for_pod)
        forget_own_variables();
    if (tl_injection_export_options(&injection, &names, arena, &err) != TL_OK ||
        tl_injection_export(&injection, &target, arena, &err) != TL_OK ||
        ensure_agent(&injection, &target, for_pod, &err) != TL_OK ||
        print_all(format, &err) != TL_OK)
        return tl_command_fail(&err);
    if (injection.other_tool != NULL)
        tl_note("Nothing will be timed: %s.", injection.other_tool);
    return 0;
}
