/* model/columns.c: the encoder and decoder, which keep identical predictions. All arithmetic is in
 * wrapping integers and is part of the stored format. */
#include "model/columns.h"

#include <assert.h>
#include <endian.h>
#include <string.h>
#define ZSTD_STATIC_LINKING_ONLY /* For the name of a parameter. */
#include <zstd.h>

#include "base/arena.h"
#include "base/map.h"
#include "model/rollup.h"

/* The values are the columns' tags in the packed form. Each time has a coarse and a fine column. */
enum column {
    FORMS,
    FORM_NUMBERS,
    PAUSES,
    PAUSES_FINE,
    DURATIONS,
    DURATIONS_FINE,
    NOISE,
    OUTLIERS,
    COLUMNS
};

enum { GPU, STREAM, GRID, BLOCK = GRID + 3, BYTES = BLOCK + 3, TAG, FORM_COUNTERS };

enum {
    COLUMN_BYTES_MAX = 16 << 20,
    ZSTD_LEVEL = 1,
    TICK_BITS = 5, /* GPU timers tick every 32 ns, so the low bits are nearly always 0. */
    TICK_NS = 1 << TICK_BITS,
    NOISE_BITS_MAX = 24,
    OUTLIER = 255,
    LAUNCHES_RESERVED = 1024,
};

/* A running mean and mean deviation of one form's pauses or durations. */
struct predictor {
    uint64_t mean_ns, spread_ns;
    bool primed;
};

struct form {
    uint64_t *stream_end_ns;
    struct predictor pause, duration;
};

struct model {
    TL_VEC(struct form) forms;
    TL_VEC(struct tl_launch) launches; /* One of each form. Only the decoder needs them. */
    struct tl_map stream_ends;
    struct tl_arena arena;
    uint64_t next_form; /* The predicted form number: one more than the last. */
    uint64_t noise;     /* Bits on their way to or from the NOISE column, lowest first. */
    unsigned noise_bits;
};

struct tl_columns {
    struct model model;
    struct tl_buf columns[COLUMNS];
    /* Each column of times has a byte for each launch. Their sizes are set only when they grow. */
    size_t launches, launches_reserved;
};

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ (0 - (difference >> 63));
}

static uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}

static uint64_t expected_ns(const struct predictor *predictor)
{
    return (predictor->mean_ns + TICK_NS / 2) & ~(uint64_t)(TICK_NS - 1);
}

/* How many low bits of a difference in ticks are random, and go uncompressed to the NOISE column.
 * What remains is of similar size for steady and unsteady forms, so one entropy code suits all. */
static unsigned noise_bits_of(const struct predictor *predictor)
{
    unsigned bits = 63 - (unsigned)__builtin_clzll(predictor->spread_ns >> TICK_BITS | 1);
    return TL_MIN(bits, NOISE_BITS_MAX);
}

/* Moves the mean and the spread an eighth of the way to the new value. The step is capped, so that
 * one outlier does not spoil the following predictions. A lasting change widens the spread until
 * the mean can follow. */
static inline void update_predictor(struct predictor *predictor, uint64_t value_ns)
{
    if (!predictor->primed) {
        *predictor = (struct predictor){.mean_ns = value_ns, .spread_ns = 256, .primed = true};
        return;
    }
    /* All ones if the value is below the mean. A branch here would be mispredicted half of the
     * time. */
    uint64_t sign = 0 - ((value_ns - predictor->mean_ns) >> 63);
    uint64_t distance_ns = ((value_ns - predictor->mean_ns) ^ sign) - sign;
    distance_ns = TL_MIN(distance_ns, 4 * predictor->spread_ns + TICK_NS);
    predictor->mean_ns += ((distance_ns / 8) ^ sign) - sign;
    predictor->spread_ns += distance_ns / 8 - predictor->spread_ns / 8;
}

static void add_form(struct model *model, const struct tl_launch *launch)
{
    uint64_t key = (uint64_t)launch->gpu << 32 | launch->stream;
    struct form form = {.stream_end_ns = tl_map_get(&model->stream_ends, key)};
    if (form.stream_end_ns == NULL) {
        form.stream_end_ns = tl_arena_alloc(&model->arena, sizeof *form.stream_end_ns);
        tl_map_put(&model->stream_ends, key, form.stream_end_ns);
    }
    TL_VEC_PUSH(&model->forms, form);
}

static void free_model(struct model *model)
{
    tl_mem_free(model->forms.items);
    tl_mem_free(model->launches.items);
    tl_map_free(&model->stream_ends);
    tl_arena_free(&model->arena);
}

struct tl_columns *tl_columns_new(void)
{
    return tl_mem_calloc(1, sizeof(struct tl_columns));
}

uint32_t tl_columns_add_form(struct tl_columns *columns, const struct tl_launch *launch)
{
    uint64_t counters[FORM_COUNTERS] = {[GPU] = launch->gpu,
                                        [STREAM] = launch->stream,
                                        [BYTES] = launch->bytes,
                                        [TAG] = launch->tag};
    for (size_t axis = 0; axis < 3; axis++) {
        counters[GRID + axis] = launch->grid[axis];
        counters[BLOCK + axis] = launch->block[axis];
    }
    tl_buf_u64(&columns->columns[FORMS], launch->code);
    tl_counters_encode(counters, FORM_COUNTERS, &columns->columns[FORMS]);
    add_form(&columns->model, launch);
    return (uint32_t)columns->model.forms.count - 1;
}

struct noise {
    uint64_t value;
    unsigned bits;
};

static void set_sizes(struct tl_columns *columns)
{
    for (size_t i = PAUSES; i <= DURATIONS_FINE; i++)
        columns->columns[i].size = columns->launches;
}

/* Makes room in the columns of times and of noise for many launches at once. */
static void reserve(struct tl_columns *columns)
{
    set_sizes(columns);
    for (size_t i = PAUSES; i <= DURATIONS_FINE; i++)
        tl_buf_reserve(&columns->columns[i], LAUNCHES_RESERVED);
    tl_buf_reserve(&columns->columns[NOISE], LAUNCHES_RESERVED * sizeof(uint64_t));
    columns->launches_reserved += LAUNCHES_RESERVED;
}

/* Returns the time's part of the noise. */
static inline struct noise write_time(struct tl_columns *columns, enum column coarse,
                                      struct predictor *predictor, uint64_t value_ns)
{
    uint64_t difference = value_ns - expected_ns(predictor) + TICK_NS / 2;
    uint64_t sign = 0 - (difference >> 63);
    uint64_t ticks = zigzag(((difference ^ sign) >> TICK_BITS) ^ sign);
    unsigned bits = noise_bits_of(predictor);
    update_predictor(predictor, value_ns);
    uint64_t high = ticks >> bits;
    if (high >= OUTLIER)
        tl_buf_varint(&columns->columns[OUTLIERS], high);
    size_t at = columns->launches;
    columns->columns[coarse].data[at] = (uint8_t)TL_MIN(high, OUTLIER);
    columns->columns[coarse + 1].data[at] = difference & (TICK_NS - 1);
    return (struct noise){.value = ticks ^ high << bits, .bits = bits};
}

/* Appends up to 56 bits. It stores a whole word, but counts only the bytes that are full. */
static void write_noise(struct tl_columns *columns, uint64_t noise, unsigned bits)
{
    struct model *model = &columns->model;
    noise = model->noise | noise << model->noise_bits;
    bits += model->noise_bits;
    model->noise = noise >> (bits & ~7U);
    model->noise_bits = bits % 8;
    noise = htole64(noise);
    struct tl_buf *column = &columns->columns[NOISE];
    memcpy(column->data + column->size, &noise, sizeof noise);
    column->size += bits / 8;
}

void tl_columns_add(struct tl_columns *columns, uint32_t form, uint64_t start_ns,
                    uint64_t duration_ns)
{
    struct model *model = &columns->model;
    assert(form < model->forms.count);
    struct form *known = &model->forms.items[form];
    if (columns->launches == columns->launches_reserved)
        reserve(columns);
    tl_buf_varint(&columns->columns[FORM_NUMBERS], zigzag(form - model->next_form));
    model->next_form = (uint64_t)form + 1;
    uint64_t pause_ns = start_ns - *known->stream_end_ns;
    *known->stream_end_ns = start_ns + duration_ns;
    struct noise pause = write_time(columns, PAUSES, &known->pause, pause_ns);
    struct noise duration = write_time(columns, DURATIONS, &known->duration, duration_ns);
    write_noise(columns, pause.value | duration.value << pause.bits, pause.bits + duration.bits);
    columns->launches++;
}

size_t tl_columns_size_max(const struct tl_columns *columns)
{
    const struct tl_buf *c = columns->columns;
    size_t size_bytes = c[FORMS].size + c[FORM_NUMBERS].size + c[NOISE].size + c[OUTLIERS].size +
                        4 * columns->launches;
    return size_bytes + size_bytes / 256 + (size_t)COLUMNS * 128;
}

/* A GPU's times are noisy, so a search for repeats in them takes most of zstd's time, and the few
 * chance repeats that it finds cost more bytes than they save. zstd's lowest level hardly searches.
 */
static void configure(ZSTD_CCtx *context, enum column column)
{
    bool is_coarse = column == PAUSES || column == DURATIONS;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel,
                           is_coarse || column == NOISE ? ZSTD_minCLevel() : ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_literalCompressionMode,
                           column != NOISE ? ZSTD_ps_enable : ZSTD_ps_disable);
}

void tl_columns_finish(struct tl_columns *columns, struct tl_buf *out)
{
    set_sizes(columns);
    if (columns->model.noise_bits > 0)
        tl_buf_byte(&columns->columns[NOISE], (uint8_t)columns->model.noise);
    struct tl_buf frame = {0};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    assert(context != NULL);
    for (size_t tag = 0; tag < COLUMNS; tag++) {
        const struct tl_buf *column = &columns->columns[tag];
        if (column->size == 0)
            continue;
        size_t room = ZSTD_compressBound(column->size);
        configure(context, (enum column)tag);
        size_t size_bytes =
            ZSTD_compress2(context, tl_buf_reserve(&frame, room), room, column->data, column->size);
        assert(!ZSTD_isError(size_bytes)); /* The buffer is large enough for any input. */
        tl_buf_varint(out, tag);
        tl_buf_varint(out, size_bytes);
        tl_buf_append(out, frame.data, size_bytes);
    }
    ZSTD_freeCCtx(context);
    tl_buf_free(&frame);
}

void tl_columns_free(struct tl_columns *columns)
{
    if (columns == NULL)
        return;
    for (size_t i = 0; i < COLUMNS; i++)
        tl_buf_free(&columns->columns[i]);
    free_model(&columns->model);
    tl_mem_free(columns);
}

/* Decompresses each column. Columns with unknown tags are skipped, so that later releases can add
 * some. */
static bool expand(struct tl_cursor packed, struct tl_arena *arena, struct tl_cursor *columns)
{
    while (packed.left > 0) {
        uint64_t tag = tl_cursor_varint(&packed);
        struct tl_cursor frame = tl_cursor_take(&packed, tl_cursor_varint(&packed));
        if (packed.failed || tag >= COLUMNS)
            continue;
        unsigned long long size_bytes = ZSTD_getFrameContentSize(frame.at, frame.left);
        if (size_bytes > COLUMN_BYTES_MAX || columns[tag].at != NULL)
            return false;
        void *data = tl_arena_alloc(arena, size_bytes);
        if (ZSTD_decompress(data, size_bytes, frame.at, frame.left) != size_bytes)
            return false;
        columns[tag] = tl_cursor_of(data, size_bytes);
    }
    return !packed.failed;
}

static void read_forms(struct model *model, struct tl_cursor *in)
{
    while (in->left > 0) {
        struct tl_launch launch = {.code = tl_cursor_u64(in)};
        uint64_t counters[FORM_COUNTERS];
        tl_counters_decode(counters, FORM_COUNTERS, in);
        launch.gpu = (uint32_t)counters[GPU];
        launch.stream = (uint32_t)counters[STREAM];
        launch.bytes = counters[BYTES];
        launch.tag = counters[TAG];
        for (size_t axis = 0; axis < 3; axis++) {
            launch.grid[axis] = (uint32_t)counters[GRID + axis];
            launch.block[axis] = (uint32_t)counters[BLOCK + axis];
        }
        add_form(model, &launch);
        TL_VEC_PUSH(&model->launches, launch);
    }
}

static uint64_t read_time(struct model *model, struct tl_cursor *columns, enum column coarse,
                          struct predictor *predictor)
{
    unsigned bits = noise_bits_of(predictor);
    uint64_t ticks = tl_cursor_byte(&columns[coarse]);
    if (ticks == OUTLIER)
        ticks = tl_cursor_varint(&columns[OUTLIERS]);
    for (; model->noise_bits < bits; model->noise_bits += 8)
        model->noise |= (uint64_t)tl_cursor_byte(&columns[NOISE]) << model->noise_bits;
    ticks = ticks << bits | (model->noise & ((1U << bits) - 1));
    model->noise >>= bits;
    model->noise_bits -= bits;
    uint64_t difference = (unzigzag(ticks) << TICK_BITS) + tl_cursor_byte(&columns[coarse + 1]);
    uint64_t value_ns = expected_ns(predictor) + difference - TICK_NS / 2;
    update_predictor(predictor, value_ns);
    return value_ns;
}

static bool any_failed(const struct tl_cursor *columns)
{
    bool failed = false;
    for (size_t i = 0; i < COLUMNS; i++)
        failed |= columns[i].failed;
    return failed;
}

static bool read_launches(struct model *model, struct tl_cursor *columns, tl_launch_fn *each,
                          void *user)
{
    while (columns[FORM_NUMBERS].left > 0) {
        uint64_t number = model->next_form + unzigzag(tl_cursor_varint(&columns[FORM_NUMBERS]));
        if (number >= model->forms.count)
            return false;
        struct form *form = &model->forms.items[number];
        struct tl_launch *launch = &model->launches.items[number];
        launch->start_ns = *form->stream_end_ns + read_time(model, columns, PAUSES, &form->pause);
        launch->duration_ns = read_time(model, columns, DURATIONS, &form->duration);
        if (any_failed(columns))
            return false;
        *form->stream_end_ns = launch->start_ns + launch->duration_ns;
        model->next_form = number + 1;
        each(user, launch);
    }
    return !any_failed(columns);
}

bool tl_columns_decode(struct tl_cursor packed, tl_launch_fn *each, void *user)
{
    struct model model = {0};
    struct tl_cursor columns[COLUMNS] = {0};
    bool whole = expand(packed, &model.arena, columns);
    if (whole) {
        read_forms(&model, &columns[FORMS]);
        whole = read_launches(&model, columns, each, user);
    }
    free_model(&model);
    return whole;
}
