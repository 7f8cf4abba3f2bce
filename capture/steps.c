/* Sums the steps under a mutex of their own. */
#include "capture/steps.h"

#include <pthread.h>
#include <stdatomic.h>

#define PAUSE_NS_MIN UINT64_C(6000000000)
#define WORK_MAX 0x1p63

enum { WARM_UP_STEPS = 3, PAUSE_RATIO_MIN = 10 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum tl_step_sign leading_sign;
static _Atomic uint64_t tokens_in_step;

/* Guarded by `mutex`. */
static struct state {
    struct tl_step_finder finder;
    struct tl_frame_steps waiting;
    double work_waiting; /* Whole units are sent, and a fraction waits for the next time. */
    struct tl_recent_steps recent;
    uint64_t steps, stepped_ns, last_took_ns;
    bool is_slowed, step_was_slowed, in_burst, step_has_edge;
} self;

/* Steps that were told in another way may be of another length, so none of them may be mixed in. */
static void start_over(void)
{
    self.waiting = (struct tl_frame_steps){0};
    self.work_waiting = 0;
    self.recent = (struct tl_recent_steps){.leaders = self.finder.leaders};
    /* A leader that had to be elected has been through its warm-up. */
    self.steps = self.finder.leader.passes > 1 ? WARM_UP_STEPS - 1 : 0;
    leading_sign = self.finder.leader.sign;
}

static void end_step(double work, uint64_t now_ns)
{
    uint64_t took_ns = now_ns - self.stepped_ns;
    /* A step has a pause in it if it is long, and also many times as long as the step before. */
    bool paused = took_ns > PAUSE_NS_MIN && took_ns / PAUSE_RATIO_MIN > self.last_took_ns;
    if (++self.steps > WARM_UP_STEPS && !paused && !self.step_was_slowed) {
        self.waiting.steps++;
        self.waiting.total_ns += took_ns;
        self.work_waiting += work > 0 ? work : 0;
        if (!self.step_has_edge)
            tl_step_sums_add(self.in_burst ? &self.recent.in_bursts : &self.recent.others,
                             (struct tl_step_sums){.steps = 1,
                                                   .total_ns = (double)took_ns,
                                                   .squares = (double)took_ns * (double)took_ns});
    }
    self.step_was_slowed = self.is_slowed;
    self.step_has_edge = false;
    self.last_took_ns = took_ns;
    self.stepped_ns = now_ns;
}

bool tl_steps_pass(enum tl_step_sign sign, uint64_t place, double work, uint64_t now_ns)
{
    pthread_mutex_lock(&mutex);
    /* Another thread may have read the clock later, and got here first. */
    now_ns = now_ns > self.stepped_ns ? now_ns : self.stepped_ns;
    bool is_step = tl_step_finder_pass(&self.finder, sign, place, now_ns);
    if (self.finder.leaders != self.recent.leaders)
        start_over();
    if (is_step) {
        uint64_t tokens = atomic_exchange(&tokens_in_step, 0);
        end_step(sign == TL_SIGN_STATED ? work : (double)tokens, now_ns);
    }
    bool is_mark = is_step && tl_step_finder_gives_marks(&self.finder);
    pthread_mutex_unlock(&mutex);
    return is_mark;
}

enum tl_step_sign tl_steps_sign(void)
{
    return leading_sign;
}

void tl_steps_add_tokens(uint64_t tokens)
{
    tokens_in_step += tokens;
}

void tl_steps_set_slowed(bool slowed)
{
    pthread_mutex_lock(&mutex);
    self.is_slowed = slowed;
    self.step_was_slowed = true;
    pthread_mutex_unlock(&mutex);
}

void tl_steps_set_in_burst(bool in_burst)
{
    pthread_mutex_lock(&mutex);
    self.step_has_edge |= in_burst != self.in_burst;
    self.in_burst = in_burst;
    pthread_mutex_unlock(&mutex);
}

struct tl_frame_steps tl_steps_take(uint64_t now_ns, enum tl_frame_type *type)
{
    pthread_mutex_lock(&mutex);
    struct tl_frame_steps taken = {
        .at_ns = now_ns, .steps = self.waiting.steps, .total_ns = self.waiting.total_ns};
    if (taken.steps > 0) {
        taken.work = (uint64_t)(self.work_waiting < WORK_MAX ? self.work_waiting : WORK_MAX);
        self.work_waiting =
            self.work_waiting < WORK_MAX ? self.work_waiting - (double)taken.work : 0;
    }
    self.waiting = (struct tl_frame_steps){0};
    *type = leading_sign == TL_SIGN_STATED ? TL_FRAME_STEPS : TL_FRAME_FOUND_STEPS;
    pthread_mutex_unlock(&mutex);
    return taken;
}

struct tl_recent_steps tl_steps_take_recent(void)
{
    pthread_mutex_lock(&mutex);
    struct tl_recent_steps taken = self.recent;
    self.recent = (struct tl_recent_steps){.leaders = taken.leaders};
    pthread_mutex_unlock(&mutex);
    return taken;
}

void tl_steps_forked(void)
{
    pthread_mutex_init(&mutex, NULL);
    self = (struct state){0};
    leading_sign = TL_SIGN_JAX;
    tokens_in_step = 0;
}
