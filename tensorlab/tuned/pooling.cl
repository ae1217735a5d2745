// Max and average pooling in NC4HW4, where a pixel's four channels are pooled as one vector.
// Each work-item computes `span` pixels of one row. AVERAGE is 0 or 1.
#define T float
#include "vectors.cl"
#include "../ops/pooling.cl"

typedef struct { long first, count; } Taps;

// The taps of output `i` that fall from `low` up to `high`. Only at an edge does it divide.
INLINE Taps taps_within(Window window, long i, long low, long high) {
    long start = i * window.stride - window.before, gap = window.dilation;
    long skipped = start < low ? (low - start + gap - 1) / gap : 0, stop = window.taps;
    if (start + (stop - 1) * gap >= high) stop = (high - start + gap - 1) / gap;
    return (Taps){start + skipped * gap, max(stop - skipped, 0L)};
}

INLINE long taps_with_padding(Window window, long i) {
    return taps_within(window, i, -window.before, window.extent + window.after).count;
}

#if AVERAGE
#define NOTHING 0.0f
#define COMBINE(a, b) a + b
#else
#define NOTHING -INFINITY
#define COMBINE(a, b) ((b > a) | (b != b)) ? b : a  // Unlike max(), this keeps a NaN.
#endif

INLINE float4 pooled(global const float *x, long rows, long columns, Window down, Window across) {
    float4 total = NOTHING;
    _Pragma("unroll 3") for (long i = 0; i < rows; i++) {
        global const float *row = x + 4 * i * down.dilation * across.extent;
        float4 of_row = NOTHING;  // Summing row by row keeps the rounding error small.
        _Pragma("unroll 3") for (long j = 0; j < columns; j++) {
            float4 value = LOAD(4, row + 4 * j * across.dilation);
            of_row = COMBINE(of_row, value);
        }
        total = COMBINE(total, of_row);
    }
    return total;
}

kernel void pool_blocks(global const float *x, global float *y, constant Window *windows,
                        long planes, long span, int count_padding) {
    Window down = windows[0], across = windows[1];
    long item = get_global_id(0), spans = (across.out_extent + span - 1) / span;
    long row = item / spans, plane = row / down.out_extent, h = row - plane * down.out_extent;
    if (plane >= planes) return;

    Taps rows = taps_within(down, h, 0, down.extent);
    x += 4 * (plane * down.extent + rows.first) * across.extent;
    long first = (item - row * spans) * span, last = min(first + span, across.out_extent);
    for (long w = first; w < last; w++) {
        Taps columns = taps_within(across, w, 0, across.extent);
        global const float *at = x + 4 * columns.first;
        // The usual windows get loops of a known length, which the compiler unrolls.
        float4 total = rows.count == 2 && columns.count == 2 ? pooled(at, 2, 2, down, across)
                     : rows.count == 3 && columns.count == 3 ? pooled(at, 3, 3, down, across)
                     : pooled(at, rows.count, columns.count, down, across);
#if AVERAGE
        total /= (float)(count_padding ? taps_with_padding(down, h) * taps_with_padding(across, w)
                                       : rows.count * columns.count);
#endif
        if (!rows.count || !columns.count) total = AVERAGE ? 0.0f : -FLT_MAX;
        STORE(4, y + 4 * (row * across.out_extent + w), total);
    }
}
