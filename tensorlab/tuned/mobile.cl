// A MobileNet's convolutions in NC4HW4: 1x1, depthwise, and the first one, of a photograph.
//
// They do few multiplications for each value, so finding and storing values must cost next to
// nothing. Four pixels of a block lie side by side, and here they are one vector, a float16, which
// is two of AVX2's registers or one of AVX-512's.
#define T float
#include "vectors.cl"
#include "../ops/convolution.cl"

#define REPEATED(four) (float16)(four, four, four, four)
#define PIXEL_OF_LANE (int16)(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3)

INLINE float16 biases(global const float *bias, int o, const Conv conv) {
    int4 at = min(o + (int4)(0, 1, 2, 3), (int4)(conv.out_channels - 1));
    float4 four = bias ? (float4)(bias[at.s0], bias[at.s1], bias[at.s2], bias[at.s3]) : 0;
    return REPEATED(four);
}

// Add the residual to four pixels of filters o to o + 3, clamp, and store those from `first` on
// and before `last`. The filters that do not exist are padding, which holds zero.
INLINE void finish(float16 sum, global const float *residual, global float *y, long at, int o,
                   int first, int last, const Conv conv) {
    int4 exists = o + (int4)(0, 1, 2, 3) < conv.out_channels;
    if (first <= 0 && last >= 4 && o + 4 <= conv.out_channels) {
        if (residual) sum += LOAD(16, residual + at);
        STORE(16, y + at, CLAMP(sum));
        return;
    }
    float4 pixels[4] = {sum.s0123, sum.s4567, sum.s89ab, sum.scdef};
    UNROLLED for (int p = 0; p < 4; p++)
        if (first <= p && p < last) {
            if (residual) pixels[p] += LOAD(4, residual + at + 4 * p);
            STORE(4, y + at + 4 * p, exists ? CLAMP(pixels[p]) : 0);
        }
}

// A tile is QUADS vectors of pixels by BLOCKS blocks of filters. This adds to it the first `count`
// channels of a block, and not its padding, which may be NaN. The weights are in NHWC16n.
#define EACH_SUM UNROLLED for (int b = 0; b < BLOCKS; b++) UNROLLED for (int q = 0; q < QUADS; q++)
#define ADD_CHANNEL(values, lane, spread, count) \
    if (lane < count) EACH_SUM sum[q][b] += (values).spread * REPEATED(weight[4 * lane + b])
#define ADD_CHANNELS(values, count)                  \
    ADD_CHANNEL(values, 0, s000044448888cccc, count); \
    ADD_CHANNEL(values, 1, s111155559999dddd, count); \
    ADD_CHANNEL(values, 2, s22226666aaaaeeee, count); \
    ADD_CHANNEL(values, 3, s33337777bbbbffff, count)

#ifndef SIZE
// ---- 1x1. A work-item computes `span` pixels for one bank of 16 filters.
kernel void pointwise(CONV_PARAMETERS(float4), int span) {
    const Conv conv = *sizes;
    int pixels = conv.height * conv.width;
    long n = get_global_id(0), plane = 4L * pixels;
    int bank = take_digit(&n, (conv.out_channels + 15) / 16), o = 16 * bank;
    int first = take_digit(&n, (pixels + span - 1) / span) * span, last = min(first + span, pixels);
    if (n >= conv.images) return;
    x += n * ((conv.channels + 3) / 4) * plane;
    long at = (n * ((conv.out_channels + 3) / 4) + 4 * bank) * plane;
    float16 start[BLOCKS];
    UNROLLED for (int b = 0; b < BLOCKS; b++) start[b] = biases(bias, o + 4 * b, conv);

    for (int next = first; next < last; next += 4 * QUADS) {
        int pixel = min(next, pixels - 4 * QUADS), c = conv.channels;  // The last tile steps back.
        global const float *input = x + 4L * pixel;
        global const float4 *weight = weights + 4L * bank * conv.channels;
        float16 sum[QUADS][BLOCKS];
        EACH_SUM sum[q][b] = start[b];
        for (; c >= 4; c -= 4, input += plane, weight += 16) {
            UNROLLED for (int q = QUADS; q < 2 * QUADS; q++) PREFETCH(input + 16 * q);  // next tile
            ADD_CHANNELS(LOAD(16, input + 16 * q), 4);
        }
        ADD_CHANNELS(LOAD(16, input + 16 * q), c);
        EACH_SUM if (o + 4 * b < conv.out_channels)
            finish(sum[q][b], residual, y, at + b * plane + 4L * (pixel + 4 * q), o + 4 * b,
                   next - pixel - 4 * q, 4, conv);
    }
}

#else
// ---- A window of SIZE x SIZE that moves by STRIDE. A work-item computes `span` rows.
typedef enum { INSIDE, MASKED, GUARDED } Edge;

// A tap of four neighbouring outputs, the first of which falls on column w.
INLINE float16 taps(global const float *row, int w, Edge edge, const Conv conv) {
#define ONE(p) \
    (uint)(w + p * STRIDE) < conv.width ? LOAD(4, row + 4L * (w + p * STRIDE)) : (float4)0
    if (edge == GUARDED) return (float16)(ONE(0), ONE(1), ONE(2), ONE(3));
    float16 values = LOAD(16, row + 4L * w);
    if (STRIDE == 2) {  // Columns 0 and 2 of these four, and 4 and 6 of those from column 3.
        float16 more = LOAD(16, row + 4L * (w + 3));
        values = (float16)(values.s012389ab, more.s4567cdef);
    }
    int16 columns = w + STRIDE * PIXEL_OF_LANE;
    return edge == MASKED ? as_float16(as_int16(values) & (columns >= 0) & (columns < conv.width))
                          : values;
}

// Four outputs in each of ROWS rows. A tap is loaded once for all the rows that need it.
#define EACH_ROW UNROLLED for (int r = 0; r < ROWS; r++)
INLINE void add_windows(float16 *sum, global const float *x, const float4 *weights, int top,
                        int left, Edge edge, const Conv conv) {
    UNROLLED for (int h = 0; h < (ROWS - 1) * STRIDE + SIZE; h++)
        if ((uint)(top + h) < conv.height)
            UNROLLED for (int kw = 0; kw < SIZE; kw++) {
                float16 values = taps(x + 4L * (top + h) * conv.width, left + kw, edge, conv);
                EACH_ROW if ((uint)(h - r * STRIDE) < SIZE)
                    sum[r] += values * REPEATED(weights[(h - r * STRIDE) * SIZE + kw]);
            }
}

// For one block. The weights are in NCHW4n.
kernel void depthwise(CONV_PARAMETERS(float4), int span) {
    const Conv conv = *sizes;
    int blocks = (conv.channels + 3) / 4, reach = 3 * STRIDE + SIZE;
    long n = get_global_id(0), pixels = (long)conv.height * conv.width;
    int first = take_digit(&n, (conv.out_height + span - 1) / span) * span;
    int block = take_digit(&n, blocks);
    if (n >= conv.images) return;
    long plane = n * blocks + block, total = conv.images * blocks * pixels;
    x += 4 * plane * pixels;
    float16 start = biases(bias, 4 * block, conv);
    float4 filter[SIZE * SIZE];
    UNROLLED for (int i = 0; i < SIZE * SIZE; i++) filter[i] = weights[block * SIZE * SIZE + i];

    for (int oh = first; oh < min(first + span, conv.out_height); oh += ROWS) {
        int top = oh * STRIDE - conv.pad_top, bottom = min(top + ROWS * STRIDE + SIZE, conv.height);
        // Past a row's end lies the next row, to read and mask; but past the tensor's, nothing.
        long before = plane * pixels + (long)top * conv.width;
        long after = total - plane * pixels - (bottom - 1L) * conv.width;
        bool has_margin = before >= conv.pad_left && after > STRIDE * conv.out_width + reach;
        long at = 4 * (plane * conv.out_height + oh) * conv.out_width;
        for (int ow = 0; ow < conv.out_width; ow += 4) {
            int left = ow * STRIDE - conv.pad_left;
            float16 sum[ROWS];
            EACH_ROW sum[r] = start;
            if (left >= 0 && left + reach <= conv.width)
                add_windows(sum, x, filter, top, left, INSIDE, conv);
            else if (has_margin) add_windows(sum, x, filter, top, left, MASKED, conv);
            else add_windows(sum, x, filter, top, left, GUARDED, conv);
            EACH_ROW if (oh + r < conv.out_height)
                finish(sum[r], residual, y, at + 4 * ((long)r * conv.out_width + ow), 4 * block, 0,
                       conv.out_width - ow, conv);
        }
    }
}

#ifdef CHANNELS
// For one bank of 16 filters, where the input has a single block. A tile has a quad in each row.
#define QUADS ROWS
INLINE void sum_shallow(float16 (*sum)[BLOCKS], global const float *x, global const float4 *weights,
                        int top, int left, Edge edge, const Conv conv) {
    for (int kh = 0; kh < SIZE; kh++)
        UNROLLED for (int kw = 0; kw < SIZE; kw++) {
            global const float4 *weight = weights + 4 * CHANNELS * (kh * SIZE + kw);
            float16 values[ROWS];
            EACH_ROW {  // A row outside is masked, since rusticl gives garbage for `? taps : 0`.
                int h = top + r * STRIDE + kh, inside = clamp(h, 0, conv.height - 1);
                values[r] = taps(x + 4L * inside * conv.width, left + kw, edge, conv);
                values[r] = as_float16(as_int16(values[r]) & -(h == inside));
            }
            ADD_CHANNELS(values[q], CHANNELS);
        }
}

kernel void shallow(CONV_PARAMETERS(float4), int span) {
    const Conv conv = *sizes;
    long n = get_global_id(0), plane = 4L * conv.out_height * conv.out_width;
    int bank = take_digit(&n, (conv.out_channels + 15) / 16), o = 16 * bank;
    int first = take_digit(&n, (conv.out_height + span - 1) / span) * span;
    if (n >= conv.images) return;
    x += 4 * n * conv.height * conv.width;
    weights += 4 * CHANNELS * SIZE * SIZE * bank;
    long at = (n * ((conv.out_channels + 3) / 4) + 4 * bank) * plane;
    float16 start[BLOCKS];
    UNROLLED for (int b = 0; b < BLOCKS; b++) start[b] = biases(bias, o + 4 * b, conv);

    for (int oh = first; oh < min(first + span, conv.out_height); oh += ROWS)
        for (int ow = 0; ow < conv.out_width; ow += 4) {
            int top = oh * STRIDE - conv.pad_top, left = ow * STRIDE - conv.pad_left;
            int pixel = oh * conv.out_width + ow;
            float16 sum[QUADS][BLOCKS];
            EACH_SUM sum[q][b] = start[b];
            if (left >= 0 && left + 3 * STRIDE + SIZE <= conv.width)
                sum_shallow(sum, x, weights, top, left, INSIDE, conv);
            else sum_shallow(sum, x, weights, top, left, GUARDED, conv);
            EACH_SUM if (o + 4 * b < conv.out_channels && oh + q < conv.out_height)
                finish(sum[q][b], residual, y, at + b * plane + 4L * (pixel + q * conv.out_width),
                       o + 4 * b, 0, conv.out_width - ow, conv);
        }
}
#endif
#endif
