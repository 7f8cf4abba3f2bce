/* An empty variable counts as one that is not set. */
#include "capture/settings.h"

#include <stdlib.h>

#include "capture/log.h"
#include "capture/policy/budget.h"

#define SECOND UINT64_C(1000000000)

double tl_setting_budget(void)
{
    double share = TL_BUDGET_DEFAULT;
    const char *percent = getenv("TLENS_BUDGET");
    if (percent != NULL && *percent != '\0' && !tl_budget_parse(percent, &share))
        tl_capture_log("TLENS_BUDGET is not a percentage from 0.2 to 100, so 1 is used");
    return share;
}

unsigned tl_setting_aged_attaches(void)
{
    const char *text = getenv("TLENS_SCHEDULE_AGE");
    if (text == NULL || *text == '\0')
        return 0;
    char *end;
    unsigned long long seconds = strtoull(text, &end, 10);
    if (*end == '\0' && seconds <= UINT32_MAX)
        return tl_attaches_within(seconds * SECOND);
    tl_capture_log("TLENS_SCHEDULE_AGE is not a number of seconds, so it is ignored");
    return 0;
}
