/* Tests how samples of the host become causes of idle time: the rules for stacks, the agent's
 * reduction, and the split that `why` and `diff` use. */
#include "tests/unit/unit.h"

#include <stdlib.h>

#include "agent/host_reducer.h"
#include "analysis/host/idle_causes.h"
#include "base/text.h"

#define SITE "/venv/lib/python3.12/site-packages/"
#define MAIN_FRAME "/job/train.py:9:main "
#define FORWARD MAIN_FRAME SITE "torch/nn/modules/module.py:1:_call_impl /job/model.py:30:forward"
#define BACKWARD MAIN_FRAME SITE "torch/autograd/graph.py:8:_engine_run_backward"
#define SAMPLE_NS (10 * TL_MILLISECOND)
#define START_NS (1800000000 * TL_SECOND)

/* `frames` has words such as "file:line:function", outermost first. */
static struct tl_host_stack stack_of(const char *frames, const char *text)
{
    struct tl_host_stack stack = {0};
    char *rest = tl_arena_strdup(&unit_arena, frames);
    for (char *word; (word = strsep(&rest, " ")) != NULL;) {
        tl_stack_frame *frame = TL_NEW(&unit_arena, stack__frame);
        frame->file = strsep(&word, ":");
        frame->line = (uint32_t)strtoul(strsep(&word, ":"), NULL, 10);
        frame->function = word;
        frame->text = rest == NULL ? (char *)text : "";
        TL_ARENA_PUSH(&unit_arena, stack.frames, stack.count, frame);
    }
    return stack;
}

TEST(a_library_decides_before_the_line_and_the_users_names_decide_nothing)
{
    static const struct {
        const char *frames, *text, *cause;
    } CASES[] = {
        {MAIN_FRAME SITE "torch/utils/data/dataloader.py:7:__next__ /job/data.py:3:load",
         "json.load(open(f))", "data loader"},
        {MAIN_FRAME SITE "torch/serialization.py:7:save", "storage.cpu()",
         "checkpoints and other I/O"},
        {MAIN_FRAME "/usr/lib/python3.12/json/encoder.py:7:iterencode", "",
         "checkpoints and other I/O"},
        {MAIN_FRAME "/usr/lib/python3.12/logging/__init__.py:7:info " SITE
                    "torch/_tensor_str.py:1:_str",
         "", "synchronization"},
        {MAIN_FRAME SITE
         "torch/_dynamo/convert_frame.py:7:compile /usr/lib/python3.12/pickle.py:1:dump",
         "", "compiling or planning"},
        {MAIN_FRAME SITE "torch/_dynamo/eval_frame.py:7:_fn /tmp/torchinductor_me/ab.py:5:call", "",
         "launch overhead"},
        {MAIN_FRAME SITE "torch/cuda/memory.py:7:empty_cache", "", "allocator"},
        {"/job/train.py:9:main", "total += loss.item()", "synchronization"},
        {"/job/train.py:9:main", "key, value = cache.popitem()", "other Python"},
        {"/job/train.py:9:main", "kernel[grid](x, n)", "launch overhead"},
        {"/job/train.py:9:main", "y = CONF.scale * x", "other Python"},
        {"/home/ada/wandb/json/train.py:9:main", "order.sort()", "other Python"},
        {FORWARD, "return x + y", "launch overhead"},
    };
    struct tl_classifier classifier = {0};
    for (size_t i = 0; i < TL_COUNT(CASES); i++)
        assert_string_equal(tl_idle_cause_name(tl_classify_idle(
                                &classifier, stack_of(CASES[i].frames, CASES[i].text),
                                (struct tl_host_evidence){0})),
                            CASES[i].cause);
    tl_classifier_free(&classifier);
}

/* A payload, whose every frame is new. */
static struct tl_buf payload;
static uint16_t frame_count;
static struct tl_host_reducer reducer;
static uint64_t now_ns;
static uint32_t sample_ns = SAMPLE_NS;
static size_t event_count;
static tl_idle_stacks *last_event;

static void begin_payload(struct tl_frame_host counters)
{
    now_ns = TL_MAX(now_ns, START_NS) + 2 * TL_SECOND;
    counters.start_ns = now_ns;
    counters.length_ns = 2 * TL_SECOND;
    frame_count = 0;
    tl_buf_append(&payload, &counters, sizeof counters);
}

/* With NULL frames, the GPU was busy. */
static void add_samples(size_t count, const char *frames, const char *text, uint8_t flags)
{
    struct tl_host_stack stack =
        frames != NULL ? stack_of(frames, text) : (struct tl_host_stack){0};
    struct tl_frame_sample sample = {.length_ns = sample_ns,
                                     .gpu = frames != NULL ? TL_FRAME_GPU_IDLE : TL_FRAME_GPU_BUSY,
                                     .flags = flags,
                                     .depth = (uint16_t)stack.count};
    for (size_t nth = 0; nth < count; nth++) {
        tl_buf_append(&payload, &sample, sizeof sample);
        for (size_t i = 0; i < stack.count; i++) {
            const tl_stack_frame *frame = stack.frames[stack.count - 1 - i];
            tl_buf_append(&payload, &(uint16_t){(uint16_t)(frame_count + i)}, sizeof(uint16_t));
            if (nth > 0)
                continue;
            tl_buf_append(&payload, &frame->line, sizeof frame->line);
            tl_buf_append(&payload, frame->file, strlen(frame->file) + 1);
            tl_buf_append(&payload, frame->function, strlen(frame->function) + 1);
        }
        tl_buf_append(&payload, text, strlen(text) + 1);
    }
    frame_count = (uint16_t)(frame_count + stack.count);
}

static void keep_event(void *user, const tl_event *event)
{
    (void)user;
    event_count++;
    last_event = tl_message_copy(&unit_arena, event->idle_stacks);
}

static void add_time(void *sum, uint64_t at_ns, const struct tl_host_time *time)
{
    assert_in_range(at_ns, START_NS, now_ns + 2 * TL_SECOND);
    tl_host_time_add(sum, time);
}

/* Returns the time that went out. The job last made progress after this many bytes of payload. */
static struct tl_host_time take_payload_stalling_at(size_t size_bytes)
{
    struct tl_source_clock clock = tl_source_clock_start(&TL_SYSTEM_CLOCK);
    struct tl_host_time time = {0};
    struct tl_host_output output = {
        .sink = {.event = keep_event, .user = &time}, .add_time = add_time, .clock = &clock};
    ((struct tl_frame_host *)(void *)payload.data)->progressed_bytes =
        size_bytes - sizeof(struct tl_frame_host);
    assert_true(tl_host_reducer_take(&reducer, tl_cursor_of(payload.data, payload.size), output));
    tl_buf_free(&payload);
    return time;
}

static struct tl_host_time take_payload(void)
{
    return take_payload_stalling_at(payload.size);
}

static void end_source(void)
{
    tl_host_reducer_finish(&reducer, (struct tl_host_output){.sink.event = keep_event});
    reducer = (struct tl_host_reducer){0};
    event_count = 0;
}

TEST(a_collection_at_exit_leaves_no_time_without_a_collection)
{
    begin_payload(
        (struct tl_frame_host){.collections = {0, 0, 1}, .collecting_ns = 90 * SAMPLE_NS});
    add_samples(50, FORWARD, "", 0);
    size_t stall_at = payload.size;
    add_samples(150, "/job/train.py:77:main", "", 0);
    struct tl_host_time time = take_payload_stalling_at(stall_at);
    assert_int_equal(time.collections[2], 0);
    assert_int_equal(time.collecting_ns, 0);
    end_source();
}

TEST(a_stall_counts_only_once_the_job_goes_on)
{
    for (int goes_on = 0; goes_on < 2; goes_on++) {
        begin_payload((struct tl_frame_host){0});
        add_samples(50, FORWARD, "", 0);
        size_t stall_at = payload.size;
        add_samples(150, "/job/train.py:77:main", "torch.save(state, open(path))", 0);
        assert_int_equal(take_payload_stalling_at(stall_at).sampled_ns, 50 * SAMPLE_NS);
        if (goes_on) {
            begin_payload((struct tl_frame_host){0});
            add_samples(1, NULL, "", 0);
            assert_int_equal(take_payload().idle_ns[TL_IDLE(IO)], 150 * SAMPLE_NS);
        }
        end_source();
        assert_int_equal(last_event->n_stacks, 1 + goes_on);
    }
}

static struct tl_host_time attention_and_backward(struct tl_frame_host counters,
                                                  uint8_t forward_flags)
{
    begin_payload(counters);
    add_samples(30, FORWARD, "out = F.scaled_dot_product_attention(q, k, v)", forward_flags);
    add_samples(70, BACKWARD, "", TL_FRAME_REPEATS);
    add_samples(100, NULL, "", 0);
    struct tl_host_time time = take_payload();
    end_source();
    return time;
}

TEST(a_long_call_is_planning_unless_the_allocator_or_a_lack_of_cpus_explains_it)
{
    struct tl_frame_host none = {0}, retries = {.allocator_retries = 3},
                         waits = {.job.cpu_wait_ns = 600 * TL_MILLISECOND};
    assert_int_equal(attention_and_backward(none, 0).idle_ns[TL_IDLE(LAUNCHES)], TL_SECOND);
    assert_int_equal(attention_and_backward(none, TL_FRAME_REPEATS).idle_ns[TL_IDLE(COMPILES)],
                     TL_SECOND);
    assert_int_equal(attention_and_backward(retries, TL_FRAME_REPEATS).idle_ns[TL_IDLE(ALLOCATOR)],
                     TL_SECOND);
    struct tl_host_time starved = attention_and_backward(waits, TL_FRAME_REPEATS);
    assert_int_equal(starved.idle_ns[TL_IDLE(CPU)], 300 * TL_MILLISECOND);
    assert_int_equal(starved.idle_ns[TL_IDLE(LAUNCHES)], 700 * TL_MILLISECOND);
}

TEST(a_loader_whose_workers_wait_for_a_cpu_is_not_told_to_add_more)
{
    begin_payload((struct tl_frame_host){.worker_count = 4, .workers.cpu_wait_ns = 6 * TL_SECOND});
    add_samples(200, MAIN_FRAME SITE "torch/utils/data/dataloader.py:7:__next__", "", 0);
    struct tl_host_time time = take_payload();
    assert_int_equal(time.idle_ns[TL_IDLE(CPU)], 1500 * TL_MILLISECOND);
    assert_int_equal(time.idle_ns[TL_IDLE(DATA_LOADER)], 500 * TL_MILLISECOND);
    end_source();
}

static void run_for(uint64_t length_ns, size_t collecting)
{
    for (uint64_t at_ns = 0; at_ns < length_ns; at_ns += 2 * TL_SECOND) {
        begin_payload((struct tl_frame_host){0});
        add_samples(20, FORWARD, "", 0);
        add_samples(collecting, "/job/train.py:44:main", "", TL_FRAME_COLLECTING);
        add_samples(180 - collecting, NULL, "", 0);
        take_payload();
    }
}

TEST(stacks_go_out_seldom_but_soon_after_a_cause_grows)
{
    run_for(TL_HOUR, 0);
    assert_in_range(event_count, 8, 12);
    run_for(20 * TL_SECOND, 60);
    assert_int_equal(last_event->stacks[0]->cause, TL_IDLE(GARBAGE_COLLECTION));
    assert_int_equal(last_event->stacks[0]->stack->frames[0]->line, 44);

    event_count = 0;
    for (int turn = 0; turn < 90; turn++) {
        run_for(20 * TL_SECOND, 0);
        run_for(20 * TL_SECOND, 60);
    }
    assert_in_range(event_count, 12, 24 + 12);
    end_source();
}

TEST(the_noise_of_few_samples_is_not_taken_for_a_cause_that_grows)
{
    sample_ns = 4 * SAMPLE_NS;
    for (size_t i = 0; i < TL_HOUR / (2 * TL_SECOND); i++) {
        size_t idle = 20 + i % 7 * 10 / 6 * (i % 2);
        begin_payload((struct tl_frame_host){0});
        add_samples(idle, FORWARD, "", 0);
        add_samples(50 - idle, NULL, "", 0);
        take_payload();
    }
    sample_ns = SAMPLE_NS;
    assert_in_range(event_count, 8, 12);
    end_source();
}

TEST(many_small_stacks_are_cut_to_the_users_line_and_keep_their_time)
{
    struct tl_idle_stacks_builder builder = {0};
    for (int line = 0; line < 3000; line++)
        tl_idle_stacks_add(
            &builder,
            stack_of(tl_arena_printf(&unit_arena, MAIN_FRAME SITE "lib/a.py:%d:f", line), ""),
            TL_IDLE(LAUNCHES), TL_MILLISECOND);
    tl_idle_stacks_emit(&builder, (ProtobufCBinaryData){0}, 0, 10 * TL_SECOND,
                        &(struct tl_sink){.event = keep_event});
    assert_int_equal(last_event->n_stacks, 1);
    assert_int_equal(last_event->stacks[0]->idle_ns, 3 * TL_SECOND);
    assert_string_equal(
        tl_stack_frame_text(&unit_arena, tl_stack_own_frame(last_event->stacks[0]->stack, 1)),
        "train.py:9");
}

static struct tl_idle_causes split(uint64_t idle_ms, struct tl_host_time host)
{
    host.sampled_ns = TL_SECOND;
    host.samples = host.samples > 0 ? host.samples : 1000;
    struct tl_profile_view view = {.activity = {.observed_ns = TL_SECOND,
                                                .busy_ns = TL_SECOND - idle_ms * TL_MILLISECOND,
                                                .host = host}};
    return tl_idle_causes_of(&view);
}

TEST(causes_never_exceed_the_idle_time_and_claim_none_that_they_did_not_see)
{
    struct tl_host_time host = {.idle_ns = {[TL_IDLE(DATA_LOADER)] = 200 * TL_MILLISECOND,
                                            [TL_IDLE(SYNCHRONIZATION)] = 100 * TL_MILLISECOND,
                                            [TL_IDLE(LAUNCHES)] = 200 * TL_MILLISECOND}};
    struct tl_idle_causes less = split(400, host), more = split(800, host),
                          blind = split(100, host);
    assert_float_equal(less.idle_ns[TL_IDLE(DATA_LOADER)], 200e6, 1);
    assert_float_equal(less.idle_ns[TL_IDLE(LAUNCHES)], 100e6, 1);
    assert_float_equal(more.unexplained_ns, 300e6, 1);
    assert_true(blind.at_most && !less.at_most && blind.idle_ns[TL_IDLE(SYNCHRONIZATION)] == 0);
    assert_float_equal(blind.idle_ns[TL_IDLE(DATA_LOADER)], 100e6, 1);
    host.samples = 20;
    assert_false(split(400, host).is_known);
}

static struct tl_idle_stack_list two_lines(uint64_t first_ns, uint64_t second_ns)
{
    struct tl_idle_stack_list list = {0};
    const char *const FRAMES[] = {"/job/train.py:1:main", "/job/train.py:2:main"};
    for (size_t i = 0; i < 2; i++) {
        tl_idle_stack *stack = TL_NEW(&unit_arena, idle_stack);
        stack->stack = tl_stack_shorten(&unit_arena, stack_of(FRAMES[i], ""), &stack->own_frame);
        stack->idle_ns = i == 0 ? first_ns : second_ns;
        TL_ARENA_PUSH(&unit_arena, list.items, list.count, stack);
    }
    return list;
}

TEST(a_diff_names_the_line_that_grew_and_not_the_costliest)
{
    struct tl_idle_stack_list run = two_lines(70, 30), base = two_lines(70, 0), none = {0};
    assert_int_equal(tl_idle_place_of(&unit_arena, run, TL_IDLE(PYTHON), none, 0).own->line, 1);
    assert_int_equal(tl_idle_place_of(&unit_arena, run, TL_IDLE(PYTHON), base, 0.7).own->line, 2);
}

MAIN(CASE(a_library_decides_before_the_line_and_the_users_names_decide_nothing),
     CASE(a_collection_at_exit_leaves_no_time_without_a_collection),
     CASE(a_stall_counts_only_once_the_job_goes_on),
     CASE(a_long_call_is_planning_unless_the_allocator_or_a_lack_of_cpus_explains_it),
     CASE(a_loader_whose_workers_wait_for_a_cpu_is_not_told_to_add_more),
     CASE(stacks_go_out_seldom_but_soon_after_a_cause_grows),
     CASE(the_noise_of_few_samples_is_not_taken_for_a_cause_that_grows),
     CASE(many_small_stacks_are_cut_to_the_users_line_and_keep_their_time),
     CASE(causes_never_exceed_the_idle_time_and_claim_none_that_they_did_not_see),
     CASE(a_diff_names_the_line_that_grew_and_not_the_costliest))
