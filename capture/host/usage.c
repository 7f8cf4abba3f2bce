/* Everything comes from /proc and /sys/fs/cgroup. The job's waits are those of the threads that
 * launch, since the GPU does not wait for the others. */
#include "capture/host/usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_BYTES = 2048, FIRST_SEARCHES = 3, READINGS_PER_SEARCH = 32 };
/* Fields of /proc/PID/stat, counted from the one after the command's name. */
enum { MAJOR_FAULTS = 9, USER_TICKS = 11, SYSTEM_TICKS = 12, IO_WAIT_TICKS = 39 };

static _Atomic pid_t worker_ids[TL_WORKERS_MAX];
static atomic_size_t worker_count;

void tl_usage_set_workers(const pid_t *workers, size_t count)
{
    for (size_t i = 0; i < TL_WORKERS_MAX; i++)
        worker_ids[i] = i < count ? workers[i] : 0;
    worker_count = count;
}

/* Returns `text`, which is "" if the file cannot be read. */
__attribute__((format(printf, 2, 3))) static char *read_file(char text[static TEXT_BYTES],
                                                             const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size_bytes = fd >= 0 ? read(fd, text, TEXT_BYTES - 1) : 0;
    text[size_bytes > 0 ? size_bytes : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

/* `text` may be NULL. The first word after the first space is field 0. */
static uint64_t field_of(const char *text, int field)
{
    for (; text != NULL && field >= 0; field--)
        text = *text != '\0' ? strchr(text + 1, ' ') : NULL;
    return text != NULL ? strtoull(text, NULL, 10) : 0;
}

static struct tl_frame_process_time time_of(const char *folder, pid_t id)
{
    char text[TEXT_BYTES];
    uint64_t tick_ns = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    const char *fields = strrchr(read_file(text, "%s/%d/stat", folder, id), ')');
    struct tl_frame_process_time time = {
        .cpu_ns = tick_ns * (field_of(fields, USER_TICKS) + field_of(fields, SYSTEM_TICKS)),
        .io_wait_ns = tick_ns * field_of(fields, IO_WAIT_TICKS),
        .major_faults = field_of(fields, MAJOR_FAULTS)};
    time.cpu_wait_ns = field_of(read_file(text, "%s/%d/schedstat", folder, id), 0);
    return time;
}

/* A counter reads 0 once its task has ended. */
static uint64_t gain(uint64_t *last, uint64_t now)
{
    uint64_t gained = now > *last ? now - *last : 0;
    *last = now;
    return gained;
}

static void add_gains(struct tl_frame_process_time *last, struct tl_frame_process_time now,
                      struct tl_frame_process_time *sum)
{
    sum->cpu_ns += gain(&last->cpu_ns, now.cpu_ns);
    sum->cpu_wait_ns += gain(&last->cpu_wait_ns, now.cpu_wait_ns);
    sum->io_wait_ns += gain(&last->io_wait_ns, now.io_wait_ns);
    sum->major_faults += gain(&last->major_faults, now.major_faults);
}

static void add_task(struct tl_task_usage *task, const char *folder, pid_t id,
                     struct tl_frame_process_time *sum)
{
    struct tl_frame_process_time now =
        id != 0 ? time_of(folder, id) : (struct tl_frame_process_time){0};
    if (task->id != id)
        *task = (struct tl_task_usage){.id = id, .time = now};
    add_gains(&task->time, now, sum);
}

static void find_autograd(struct tl_usage *usage)
{
    char name[TEXT_BYTES];
    size_t count = 0;
    DIR *threads = opendir("/proc/self/task");
    if (threads == NULL)
        return;
    for (const struct dirent *it; count < TL_LAUNCHERS_MAX - 1 && (it = readdir(threads)) != NULL;)
        if (strstr(read_file(name, "/proc/self/task/%s/comm", it->d_name), "pt_autograd") == name)
            usage->autograd[count++] = (pid_t)strtol(it->d_name, NULL, 10);
    closedir(threads);
}

/* The limit may be on any cgroup above the job's, as a pod's is. A container sees only the end of
 * its path, at the root. */
static uint64_t throttled_up_from(const char *root, char *path)
{
    char text[TEXT_BYTES];
    uint64_t most_ns = 0;
    path[strcspn(path, "\n")] = '\0';
    for (char *end = path + strlen(path); end != NULL; end = strrchr(path, '/')) {
        *end = '\0';
        read_file(text, "%s%s/cpu.stat", root, path);
        uint64_t throttled_ns = 1000 * field_of(strstr(text, "throttled_usec"), 0) +
                                field_of(strstr(text, "throttled_time"), 0);
        most_ns = throttled_ns > most_ns ? throttled_ns : most_ns;
    }
    return most_ns;
}

static uint64_t throttled_ns(void)
{
    char text[TEXT_BYTES];
    char *line = strstr(read_file(text, "/proc/self/cgroup"), ":cpu:");
    line = line != NULL ? line : strstr(text, ":cpu,");
    char *path = line != NULL ? strchr(line + 1, ':') : NULL;
    if (path != NULL) /* The first version of cgroups has a tree for each controller. */
        return throttled_up_from("/sys/fs/cgroup/cpu", path + 1);
    path = strstr(text, "0::");
    return path != NULL ? throttled_up_from("/sys/fs/cgroup", path + strlen("0::")) : 0;
}

void tl_usage_read(struct tl_usage *usage, pid_t sampled_thread, struct tl_frame_host *gained)
{
    if (usage->readings < FIRST_SEARCHES || usage->readings % READINGS_PER_SEARCH == 0)
        find_autograd(usage);
    usage->readings++;
    struct tl_frame_process_time launchers = {0};
    for (size_t i = 0; i < TL_LAUNCHERS_MAX; i++)
        add_task(&usage->launchers[i], "/proc/self/task",
                 i > 0 ? usage->autograd[i - 1] : sampled_thread, &launchers);
    add_gains(&usage->process, time_of("/proc", getpid()), &gained->job);
    gained->job.cpu_wait_ns = launchers.cpu_wait_ns;
    gained->job.io_wait_ns = launchers.io_wait_ns;
    for (size_t i = 0; i < TL_WORKERS_MAX; i++)
        add_task(&usage->workers[i], "/proc", worker_ids[i], &gained->workers);
    /* Workers that ended meanwhile still count, as at the end of an epoch or of the job. */
    size_t count = worker_count;
    gained->worker_count = count > 0 ? count : usage->worker_count;
    usage->worker_count = count;
    gained->throttled_ns = gain(&usage->throttled_ns, throttled_ns());
}
