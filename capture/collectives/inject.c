/* The entry points through which NCCL loads libtlens_capture.so, if NCCL_PROFILER_PLUGIN names it.
 *
 * A process has one profiler plugin, and the variable hides any that NCCL would have found without
 * it. So each symbol is an indirect one: dlsym calls a function of ours, and returns what that
 * does. Where the job has a plugin of its own, NCCL thus gets that one, in whichever version. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/collectives/plugin.h"
#include "capture/ipc/hello.h"
#include "capture/process.h"
#include "capture/symbols.h"

#define KEY "NCCL_PROFILER_PLUGIN="

enum { VERSION_MAX = 8 };

static void *theirs;
static bool stays_out;

/* Leaves `name` as it is, unless that is empty and the file sets the variable. */
static void read_setting(const char *path, char name[static PATH_MAX])
{
    char line[PATH_MAX];
    FILE *file = *name == '\0' ? fopen(path, "re") : NULL;
    while (file != NULL && *name == '\0' && fgets(line, sizeof line, file) != NULL)
        if (strncmp(line, KEY, strlen(KEY)) == 0)
            snprintf(name, PATH_MAX, "%.*s", (int)strcspn(line + strlen(KEY), "\r\n"),
                     line + strlen(KEY));
    if (file != NULL)
        fclose(file);
}

static void read_settings(char name[static PATH_MAX])
{
    char path[PATH_MAX], scratch[4096];
    struct passwd entry, *user = NULL;
    const char *chosen = getenv("NCCL_CONF_FILE");
    if (chosen != NULL && *chosen != '\0') {
        read_setting(chosen, name);
    } else if (getpwuid_r(getuid(), &entry, scratch, sizeof scratch, &user) == 0 && user != NULL) {
        snprintf(path, sizeof path, "%s/.nccl.conf", user->pw_dir);
        read_setting(path, name);
    }
    read_setting("/etc/nccl.conf", name);
}

static void *plugin_in(void *library, int version)
{
    char symbol[32];
    snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", version);
    return library != NULL ? dlsym(library, symbol) : NULL;
}

/* Looks where NCCL would: in its files of settings, under the usual name, and in its network's
 * plugin. */
static void choose_plugin(void)
{
    char name[PATH_MAX] = "", suffixed[PATH_MAX + 32];
    const char *wanted = getenv("TLENS_COLLECTIVES"),
               *network = tl_symbols_loaded_library("libnccl-net");
    stays_out = tl_tracing_is_off() || (wanted != NULL && strcmp(wanted, "0") == 0);
    read_settings(name);
    if (strstr(name, "libtlens_capture") != NULL)
        return;
    stays_out |= *name != '\0';
    if (strcasecmp(name, "none") == 0)
        return;
    theirs = dlopen(*name != '\0' ? name : "libnccl-profiler.so", RTLD_NOW);
    snprintf(suffixed, sizeof suffixed, "libnccl-profiler-%s.so", name);
    if (theirs == NULL && *name != '\0')
        theirs = dlopen(suffixed, RTLD_NOW);
    if (theirs == NULL && network != NULL)
        theirs = dlopen(network, RTLD_NOW | RTLD_NOLOAD);
    for (int version = 1; version <= VERSION_MAX; version++)
        stays_out |= plugin_in(theirs, version) != NULL;
}

/* An indirect symbol has to be declared as a function, although NCCL reads it as data. */
typedef void entry_point(void);

static entry_point *plugin_of(int version, const struct tl_nccl_plugin *ours)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, choose_plugin);
    const void *chosen = stays_out ? plugin_in(theirs, version) : ours;
    entry_point *address;
    memcpy(&address, &chosen, sizeof address);
    errno = saved_errno;
    return address;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): it makes declarations. */
#define OFFER(version, ours) \
    __attribute__((used)) static entry_point *find_v##version(void) \
    { \
        return plugin_of(version, ours); \
    } \
    TL_EXPORT __attribute__((ifunc("find_v" #version))) entry_point ncclProfiler_v##version
/* NOLINTEND(bugprone-macro-parentheses) */

/* Before version 4, NCCL does not tell a group's size. */
OFFER(1, NULL);
OFFER(2, NULL);
OFFER(3, NULL);
OFFER(4, &TL_NCCL_PLUGIN_V4);
OFFER(5, &TL_NCCL_PLUGIN_V5);
OFFER(6, NULL);
OFFER(7, NULL);
OFFER(8, NULL);
