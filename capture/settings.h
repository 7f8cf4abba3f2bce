/* capture/settings.h: the variables in a job's environment that say how much of it to time. A bad
 * value gets a warning, and the default.
 * Threading: call them as CUDA starts, while the job does not change its environment. */
#ifndef TL_CAPTURE_SETTINGS_H
#define TL_CAPTURE_SETTINGS_H

double tl_setting_budget(void); /* TLENS_BUDGET, as a share of the job's time. */
/* How many attaches a run of TLENS_SCHEDULE_AGE seconds would have made. It lets a test meet the
 * rare bursts of a long run. */
unsigned tl_setting_aged_attaches(void);

#endif
