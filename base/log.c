#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

static const char *log_program = "tlens";
static bool log_with_time;

void tl_log_open(const char *program, bool with_time)
{
    log_program = program;
    log_with_time = with_time;
}

/* Allocates nothing: it also reports that memory ran out. */
void tl_log(const char *fmt, ...)
{
    char message[4096];
    va_list args;
    va_start(args, fmt);
    vsnprintf(message, sizeof message, fmt, args);
    va_end(args);
    tl_text_defuse(message, "\n");

    char stamp[32] = "";
    time_t now = time(NULL);
    struct tm utc;
    if (log_with_time && gmtime_r(&now, &utc) != NULL)
        strftime(stamp, sizeof stamp, "%FT%TZ ", &utc);
    fprintf(stderr, "%s%s: %s\n", stamp, log_program, message);
}
