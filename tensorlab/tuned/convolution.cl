// Tuned convolution. ops/convolution.cl computes the same thing, and is the place to start reading.
//
// A plain kernel loads two numbers for each multiplication. These keep the sums of 5 pixels by
// 16 filters in registers, so that 5 values and 16 weights feed 80 multiplications. The weights
// are in NHWC16n: for each tap and each channel, 16 filters side by side.
#define T float
#include "vectors.cl"
#include "../ops/convolution.cl"

// One source serves three layouts. In each, the LANES channels of a block lie side by side.
#if defined(NC4HW4)
#define LANES 4
#define PIXEL_STRIDE(channels) 4L
#define BLOCK_STRIDE(pixels) (4L * (pixels))
#define STORED(channels) (((channels) + 3L) / 4 * 4)
#elif defined(NHWC)
#define LANES 4
#define PIXEL_STRIDE(channels) ((long)(channels))
#define BLOCK_STRIDE(pixels) 4L
#define STORED(channels) ((long)(channels))
#elif defined(NCHW)
#define LANES 1
#define PIXEL_STRIDE(channels) 1L
#define BLOCK_STRIDE(pixels) ((long)(pixels))
#define STORED(channels) ((long)(channels))
#endif

// A TILE of five sums of 16 floats fills 10 of AVX2's 16 registers. That is too few to keep AVX-512
// busy, where it is seven pixels by BANKS = 2 of 16 filters. Both waste little of a 7x7 image.
#define EACH_PIXEL UNROLLED for (int p = 0; p < TILE; p++)
#define EACH_SUM UNROLLED for (int b = 0; b < BANKS; b++) EACH_PIXEL
typedef float16 Sums[BANKS][TILE];

INLINE long offset_of(int n, int c, int pixel, int channels, int pixels) {
    return n * STORED(channels) * pixels + c / LANES * BLOCK_STRIDE(pixels) + c % LANES
         + pixel * PIXEL_STRIDE(channels);
}

// ---- Moving 16 channels of one pixel, of which the first `count` exist.

typedef struct { long lane, four; } Strides;  // to the next channel, and to the one four further

INLINE Strides strides_of(int pixels) {
    return (Strides){LANES == 4 ? 1 : pixels, 4 / LANES * BLOCK_STRIDE(pixels)};
}

INLINE float4 load_four(global const float *at, long lane, int count) {
    if (count >= 4 && lane == 1) return LOAD(4, at);
    return (float4)(at[0], count > 1 ? at[lane] : 0, count > 2 ? at[2 * lane] : 0,
                    count > 3 ? at[3 * lane] : 0);
}

INLINE void store_four(global float *at, long lane, int count, float4 value) {
    if (count >= 4 && lane == 1) {
        STORE(4, at, value);
    } else if (STORED(1) == 4) {  // The missing channels are padding, which holds zero.
        STORE(4, at, (int4)(0, 1, 2, 3) < count ? value : 0);
    } else {
        at[0] = value.s0;
        if (count > 1) at[lane] = value.s1;
        if (count > 2) at[2 * lane] = value.s2;
        if (count > 3) at[3 * lane] = value.s3;
    }
}

INLINE float16 load_channels(global const float *at, Strides to, int count) {
    return (float16)(load_four(at, to.lane, count),
                     count > 4 ? load_four(at + to.four, to.lane, count - 4) : (float4)0,
                     count > 8 ? load_four(at + 2 * to.four, to.lane, count - 8) : (float4)0,
                     count > 12 ? load_four(at + 3 * to.four, to.lane, count - 12) : (float4)0);
}

INLINE void store_channels(global float *at, Strides to, int count, float16 value) {
    store_four(at, to.lane, count, value.s0123);
    if (count > 4) store_four(at + to.four, to.lane, count - 4, value.s4567);
    if (count > 8) store_four(at + 2 * to.four, to.lane, count - 8, value.s89ab);
    if (count > 12) store_four(at + 3 * to.four, to.lane, count - 12, value.scdef);
}

// Add the residual to 16 sums, clamp them and store them, while they are still in registers.
INLINE void finish(float16 sum, global const float *residual, global float *y, const Conv conv,
                   int n, int o, int pixel, int count) {
    int pixels = conv.out_height * conv.out_width;
    long at = offset_of(n, o, pixel, conv.out_channels, pixels);
    if (residual) sum += load_channels(residual + at, strides_of(pixels), count);
    // Nearly always all 16 exist. Passing that as a constant compiles the tests away.
    if (count >= 16) store_channels(y + at, strides_of(pixels), 16, CLAMP(sum));
    else store_channels(y + at, strides_of(pixels), count, CLAMP(sum));
}

// ---- The sums of one tile. The window of its pixel p starts at (top[p], left[p]), and the weights
// of its banks lie `apart`.

// Tap by tap, with the channels innermost. A tap that is outside the image reads `zeros` and does
// not advance, so that the inner loop has no test in it.
INLINE void sum_deep(Sums sum, const int *top, const int *left, global const float *x,
                     global const float16 *weights, long apart, global const float *zeros,
                     const Conv conv) {
    int depth = conv.channels / conv.groups;
    for (int kh = 0; kh < conv.kernel_height; kh++)
        for (int kw = 0; kw < conv.kernel_width; kw++) {
            global const float *input[TILE];
            long step[TILE];
            EACH_PIXEL {  // As a uint, a negative position is too large.
                uint h = top[p] + kh * conv.dilation_h, w = left[p] + kw * conv.dilation_w;
                bool inside = (h < conv.height) & (w < conv.width);
                input[p] = inside ? x + (h * conv.width + w) * PIXEL_STRIDE(conv.channels) : zeros;
                step[p] = inside ? BLOCK_STRIDE(conv.height * conv.width) : 0;
            }
            for (int block = 0; block < depth / LANES; block++, weights += LANES) {
                UNROLLED for (int lane = 0; lane < LANES; lane++)
                    EACH_SUM sum[b][p] += input[p][lane] * weights[b * apart + lane];
                EACH_PIXEL input[p] += step[p];
#ifdef NC4HW4
                UNROLLED for (int p = 0; p < TILE; p += 3) PREFETCH(input[p] + 3 * step[p]);
#endif
            }
            for (int lane = 0; lane < depth % LANES; lane++, weights++)  // not the padding
                EACH_SUM sum[b][p] += input[p][lane] * weights[b * apart];
        }
}

// With as few channels as a photo has, finding each tap would cost more than summing it. Away from
// the border no tap needs a test, and the taps can go innermost.
INLINE void sum_shallow(Sums sum, const int *top, const int *left, global const float *x,
                        global const float16 *weights, long apart, const Conv conv) {
    int depth = conv.channels / conv.groups;
    global const float *window[TILE];
    EACH_PIXEL window[p] = x + (top[p] * conv.width + left[p]) * PIXEL_STRIDE(conv.channels);
    for (int c = 0; c < depth; c++) {
        global const float16 *weight = weights + c;
        for (int kh = 0; kh < conv.kernel_height; kh++) {
            int row = kh * conv.dilation_h * conv.width;
            long tap = offset_of(0, c, row, conv.channels, conv.height * conv.width);
            _Pragma("nounroll") for (int kw = 0; kw < conv.kernel_width; kw++, weight += depth) {
                EACH_SUM sum[b][p] += window[p][tap] * weight[b * apart];
                tap += conv.dilation_w * PIXEL_STRIDE(conv.channels);
            }
        }
    }
}

INLINE bool window_is_inside(int top, int left, const Conv conv) {
    return (top >= 0) & (top + (conv.kernel_height - 1) * conv.dilation_h < conv.height)
         & (left >= 0) & (left + (conv.kernel_width - 1) * conv.dilation_w < conv.width);
}

// One pixel's sums for 16 channels that each have a filter of their own.
INLINE float16 sum_depthwise(float16 sum, int top, int left, global const float *x,
                             global const float16 *weights, int count, const Conv conv) {
    for (int kh = 0; kh < conv.kernel_height; kh++)
        for (int kw = 0; kw < conv.kernel_width; kw++, weights++) {
            uint h = top + kh * conv.dilation_h, w = left + kw * conv.dilation_w;
            if (h >= conv.height || w >= conv.width) continue;
            global const float *input = x + (h * conv.width + w) * PIXEL_STRIDE(conv.channels);
            sum += load_channels(input, strides_of(conv.height * conv.width), count) * *weights;
        }
    return sum;
}

// ---- The kernels. A work-item computes its filters for `span` pixels, counted across the rows.

// Each group's channels and filters must start on a block.
// `zeros` is four of them, to read in place of what lies outside the image.
kernel void conv_tuned(CONV_PARAMETERS(float16), int span, global const float *zeros) {
    const Conv conv = *sizes;
    int pixels = conv.out_height * conv.out_width;
    int depth = conv.channels / conv.groups, filters = conv.out_channels / conv.groups;
    int banks = (filters + 15) / 16;  // of 16 filters, in each group
    long n = get_global_id(0);
    int bank = take_digit(&n, (banks + BANKS - 1) / BANKS) * BANKS;
    int group = take_digit(&n, conv.groups);
    int first = take_digit(&n, (pixels + span - 1) / span) * span;
    if (n >= conv.images) return;
    int last = min(first + span, pixels);
    int oh = first / conv.out_width, ow = first % conv.out_width;
    int o = group * filters + 16 * bank, count = filters - 16 * bank;
    x += offset_of(n, group * depth, 0, conv.channels, conv.height * conv.width);
    long apart = (long)conv.kernel_height * conv.kernel_width * depth;
    weights += (group * banks + bank) * apart;
    if (count <= 16) apart = 0;  // A last bank with no partner is computed twice, and stored once.
    float16 start[BANKS] = {0};
    UNROLLED for (int b = 0; b < BANKS; b++)
        if (bias && count > 16 * b)
            start[b] = load_channels(bias + o + 16 * b, (Strides){1, 4}, count - 16 * b);

    for (int pixel = first; pixel < last; pixel += TILE) {
        Sums sum;
        EACH_SUM sum[b][p] = start[b];
        int top[TILE], left[TILE];
        bool shallow = depth < 8;
        EACH_PIXEL {
            top[p] = oh * conv.stride_h - conv.pad_top;
            left[p] = ow * conv.stride_w - conv.pad_left;
            if (++ow == conv.out_width) ow = 0, oh++;
        }
        EACH_PIXEL shallow = shallow && window_is_inside(top[p], left[p], conv);
        if (shallow) sum_shallow(sum, top, left, x, weights, apart, conv);
        else sum_deep(sum, top, left, x, weights, apart, zeros, conv);
        EACH_SUM if (pixel + p < last && count > 16 * b)
            finish(sum[b][p], residual, y, conv, n, o + 16 * b, pixel + p, count - 16 * b);
    }
}

// One filter for each channel. No value serves two filters, so there is nothing to gain from a
// tile of pixels; instead 16 channels share the work of finding each tap.
kernel void conv_depthwise(CONV_PARAMETERS(float16), int span) {
    const Conv conv = *sizes;
    int pixels = conv.out_height * conv.out_width;
    long n = get_global_id(0);
    int first = take_digit(&n, (pixels + span - 1) / span) * span;
    int bank = take_digit(&n, (conv.channels + 15) / 16);
    if (n >= conv.images) return;
    int last = min(first + span, pixels);
    int oh = first / conv.out_width, ow = first % conv.out_width;
    int c = 16 * bank, count = conv.channels - c;
    x += offset_of(n, c, 0, conv.channels, conv.height * conv.width);
    weights += (long)bank * conv.kernel_height * conv.kernel_width;
    float16 start = bias ? load_channels(bias + c, (Strides){1, 4}, count) : 0;

    for (int pixel = first; pixel < last; pixel++) {
        int top = oh * conv.stride_h - conv.pad_top, left = ow * conv.stride_w - conv.pad_left;
        float16 sum = count >= 16 ? sum_depthwise(start, top, left, x, weights, 16, conv)
                                  : sum_depthwise(start, top, left, x, weights, count, conv);
        finish(sum, residual, y, conv, n, c, pixel, count);
        if (++ow == conv.out_width) ow = 0, oh++;
    }
}
