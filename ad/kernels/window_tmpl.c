/* Copying and pooling the windows of images. */
#include "ad/kernels/simd.h"
#include "ad/kernels/vision.h"

/* One window, and those of its taps that fall inside the image. */
typedef struct {
    int64_t index, image, at[2];
    int64_t first[2], end[2];
    int64_t corner; /* the pixel of the first tap, which may lie outside */
} place;

INLINE void locate(const ad_windows *w, place *p)
{
    p->corner = p->image;
    for (int axis = 0; axis < 2; axis++) {
        int64_t start = p->at[axis] * w->stride[axis] - w->padding[axis], gap = w->dilation[axis];
        int64_t room = w->pixels[axis] - start;
        p->first[axis] = start >= 0 ? 0 : (gap - 1 - start) / gap;
        p->end[axis] = (w->taps[axis] - 1) * gap < room ? w->taps[axis] : (room + gap - 1) / gap;
        p->corner = p->corner * w->pixels[axis] + start;
    }
}

INLINE place first_place(const ad_window_job *job)
{
    const int64_t *count = job->windows->windows;
    int64_t line = job->first / count[1];
    place p = {job->first, line / count[0], {line % count[0], job->first % count[1]}};
    locate(job->windows, &p);
    return p;
}

INLINE void advance(const ad_windows *w, place *p)
{
    p->index++;
    if (++p->at[1] == w->windows[1]) {
        p->at[1] = 0;
        if (++p->at[0] == w->windows[0]) {
            p->at[0] = 0;
            p->image++;
        }
    }
    locate(w, p);
}

INLINE real *pixel_at(const ad_window_job *job, const place *p, int64_t row, int64_t col)
{
    const ad_windows *w = job->windows;
    int64_t pixel = p->corner + row * w->dilation[0] * w->pixels[1] + col * w->dilation[1];
    return (real *)job->image + pixel * job->pixel_step;
}

/* ---- Copies of windows ---- */

INLINE void move_windows(const ad_window_job *given, bool folding)
{
    const ad_windows w = *given->windows; /* copies, which stores cannot alias */
    ad_window_job job = *given;
    job.windows = &w;
    int64_t channels = job.channels, size = w.taps[0] * w.taps[1] * channels;
    bool adjacent = w.dilation[1] == 1 && channels == job.pixel_step;
    real *item = job.items;
    for (place p = first_place(&job); p.index < job.end; advance(&w, &p), item += size) {
        if (!folding && (p.first[0] || p.first[1] || p.end[0] < w.taps[0] || p.end[1] < w.taps[1]))
            memset(item, 0, size * sizeof(real));
        int64_t run = adjacent ? p.end[1] - p.first[1] : 1;
        for (int64_t row = p.first[0]; row < p.end[0]; row++)
            for (int64_t col = p.first[1]; col < p.end[1]; col += run) {
                real *pixel = pixel_at(&job, &p, row, col);
                real *tap = item + (row * w.taps[1] + col) * channels;
                EACH_VECTOR(i, n, run * channels, {
                    if (folding)
                        store_upto(pixel + i, load_upto(pixel + i, n) + load_upto(tap + i, n), n);
                    else
                        store_upto(tap + i, load_upto(pixel + i, n), n);
                });
            }
    }
}

static void unfold(const ad_window_job *job)
{
    move_windows(job, false);
}

static void fold(const ad_window_job *job)
{
    move_windows(job, true);
}

/* ---- Pooling, channel by channel ---- */

typedef enum { POOL, SPREAD, CORRELATE, FIND_WINNERS } task;
typedef enum { BY_SCALE, BY_FACTORS, BY_WINNERS } weighing;

enum { CHAINS = LANES > 1 ? 4 : 1 }; /* vectors of channels that share one walk over the taps */

/* One vector of an item, and its winners or, while those are being found, its largest values. */
typedef struct {
    vec item, aside;
} chain;

INLINE chain visit_tap(task what, weighing how, chain c, real *pixel, real *factor, vec tap,
                       vec scale, int64_t n)
{
    vec x = load_upto(pixel, n), term = what == POOL ? x : c.item;
    if (what == FIND_WINNERS) {
        vec larger = vec_max(c.aside, x);
        return (chain){choose((mask)larger == (mask)c.aside, c.item, tap), larger};
    }
    if (what == CORRELATE) {
        store_upto(factor, load_upto(factor, n) + x * c.item, n);
        return c;
    }
    term = how == BY_WINNERS ? (vec)((mask)(c.aside == tap) & (mask)term)
                             : term * (how == BY_FACTORS ? load_upto(factor, n) : scale);
    if (what == POOL)
        c.item += term;
    else
        store_upto(pixel, x + term, n);
    return c;
}

/* Some vectors of `n` channels each, from channel `i` of one window. */
INLINE void visit_window(task what, weighing how, const ad_window_job *job, const place *p,
                         int64_t i, int vectors, int64_t n)
{
    int64_t width = job->windows->taps[1], at = (p->index - job->first) * job->channels + i;
    real *item = (real *)job->items + at;
    vec scale = splat((real)job->scale);
    chain chains[CHAINS];
    UNROLLED (v, vectors) {
        chains[v].item = what == FIND_WINNERS ? splat((real)(p->first[0] * width + p->first[1]))
                                              : load_upto(item + v * LANES, n);
        chains[v].aside = how == BY_WINNERS
                              ? load_upto((const real *)job->winners + at + v * LANES, n)
                              : splat(-INFINITY);
    }
    for (int64_t row = p->first[0]; row < p->end[0]; row++)
        for (int64_t col = p->first[1]; col < p->end[1]; col++) {
            int64_t tap = row * width + col;
            real *pixel = pixel_at(job, p, row, col) + i;
            real *factor =
                how == BY_FACTORS ? (real *)job->factors + tap * job->channels + i : pixel;
            UNROLLED (v, vectors)
                chains[v] = visit_tap(what, how, chains[v], pixel + v * LANES, factor + v * LANES,
                                      splat((real)tap), scale, n);
        }
    if (what == POOL || what == FIND_WINNERS)
        UNROLLED (v, vectors)
            store_upto(item + v * LANES, chains[v].item, n);
}

INLINE void visit_windows(task what, weighing how, const ad_window_job *given)
{
    const ad_windows w = *given->windows;
    ad_window_job job = *given;
    job.windows = &w;
    for (place p = first_place(&job); p.index < job.end; advance(&w, &p)) {
        int64_t done = 0;
        for (; done + CHAINS * LANES <= job.channels; done += CHAINS * LANES)
            visit_window(what, how, &job, &p, done, CHAINS, LANES);
        EACH_VECTOR(i, n, job.channels - done, visit_window(what, how, &job, &p, done + i, 1, n));
    }
}

INLINE void weigh_windows(task what, const ad_window_job *job)
{
    if (job->winners)
        visit_windows(what, BY_WINNERS, job);
    else if (job->factors)
        visit_windows(what, BY_FACTORS, job);
    else
        visit_windows(what, BY_SCALE, job);
}

static void pool(const ad_window_job *job)
{
    weigh_windows(POOL, job);
}

static void spread(const ad_window_job *job)
{
    weigh_windows(SPREAD, job);
}

static void correlate(const ad_window_job *job)
{
    visit_windows(CORRELATE, BY_FACTORS, job);
}

static void find_winners(const ad_window_job *job)
{
    visit_windows(FIND_WINNERS, BY_SCALE, job);
}

const ad_window_kernels VARIANT(ad_window_kernels) = {unfold, fold,      pool,
                                                      spread, correlate, find_winners};
