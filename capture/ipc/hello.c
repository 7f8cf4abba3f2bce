/* Gathers the HELLO's strings from the environment and /proc. */
#include "capture/ipc/hello.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "capture/ipc/mix.h"
#include "capture/ipc/wire.h"

void tl_hello_add(struct tl_hello *hello, const char *name, const char *value)
{
    size_t room = sizeof hello->strings - hello->size_bytes;
    size_t length =
        (size_t)snprintf(hello->strings + hello->size_bytes, room, "%s=%s", name, value);
    if (length < room)
        hello->size_bytes += length + 1;
}

void tl_hello_add_number(struct tl_hello *hello, const char *name, unsigned long value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%lu", value);
    tl_hello_add(hello, name, digits);
}

static void add_arguments(struct tl_hello *hello)
{
    char line[2048];
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t got = read(fd, line, sizeof line - 1);
    close(fd);
    line[got > 0 ? got : 0] = '\0';
    for (const char *word = line; word < line + got; word += strlen(word) + 1)
        tl_hello_add(hello, TL_HELLO_ARGUMENT, word);
}

void tl_hello_init(struct tl_hello *hello)
{
    static const char *const VARIABLES[] = {TL_HELLO_VARIABLES};
    hello->size_bytes = 0;
    hello->head.started_ns = tl_wire_clock_ns(CLOCK_REALTIME);
    /* The fallback, for when the kernel has no random bytes to give. */
    uint64_t id[2] = {hello->head.started_ns, (uint64_t)getpid() << 48 ^ (uintptr_t)hello};
    if (getrandom(hello->head.source, sizeof hello->head.source, GRND_NONBLOCK) != sizeof id)
        memcpy(hello->head.source, id, sizeof id);

    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    tl_hello_add(hello, TL_HELLO_HOST, host);
    tl_hello_add_number(hello, TL_HELLO_PID, (unsigned long)getpid());
    tl_hello_add_number(hello, TL_HELLO_UID, getuid());
    for (size_t i = 0; i < sizeof VARIABLES / sizeof *VARIABLES; i++) {
        const char *value = getenv(VARIABLES[i]);
        if (value != NULL)
            tl_hello_add(hello, VARIABLES[i], value);
    }
    add_arguments(hello);
}

/* A URL can carry credentials before an @ or in its query. */
static bool may_be_secret(const char *name, const char *value)
{
    static const char *const WORDS[] = {"TOKEN", "SECRET", "KEY", "PASS", "AUTH", "CREDENTIAL"};
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++)
        if (strcasestr(name, WORDS[i]) != NULL)
            return true;
    return strstr(value, "://") != NULL && strpbrk(value, "@?") != NULL;
}

void tl_hello_add_settings(struct tl_hello *hello)
{
    static const char *const PREFIXES[] = {"NCCL_", "TORCH", "TRITON_"};
    for (char **entry = environ; entry != NULL && *entry != NULL; entry++)
        for (size_t i = 0; i < sizeof PREFIXES / sizeof *PREFIXES; i++) {
            const char *equals = strchr(*entry, '=');
            if (equals == NULL || strncmp(*entry, PREFIXES[i], strlen(PREFIXES[i])) != 0)
                continue;
            if (strstr(equals, "/libtlens_capture.so") !=
                NULL) /* It is not the job's own setting. */
                continue;
            char name[128], value[256];
            snprintf(name, sizeof name, TL_FACT_SETTING "%.*s", (int)(equals - *entry), *entry);
            snprintf(value, sizeof value, "%s",
                     may_be_secret(name, equals) ? "(masked)" : equals + 1);
            tl_hello_add(hello, name, value);
        }
}

bool tl_switch_is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value != NULL && *value != '\0' && strcmp(value, "0") != 0;
}

bool tl_tracing_is_off(void)
{
    return tl_switch_is_set("TLENS_OFF");
}

uint64_t tl_hello_run_hash(void)
{
    static const char *const NAMES[] = {"TLENS_RUN",      "SLURM_JOB_ID", "TLENS_POD_RUN_UID",
                                        "CONTROLLER_UID", "JOB_UID",      "TORCHELASTIC_RUN_ID"};
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        const char *value = getenv(NAMES[i]);
        if (value != NULL && *value != '\0')
            return tl_mix(0, value, strlen(value));
    }
    return 0;
}
