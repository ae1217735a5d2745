// Every element-wise operation and every strided copy: one FORMULA inside a nest of loops.
//
// Each loop moves each operand by a stride of its own. A stride of 0 broadcasts, and strides in
// another order transpose. T is the type of an element, and the formula reads INPUTS operands.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#include "vectors.cl"

typedef VECTOR_OF(T, 4) T4;

// A formula gives four results from the inputs x[0], x[1], ... and the numbers p and q.
#define COPY x[0]
#define ADD x[0] + x[1]
#define MULTIPLY x[0] * x[1]
#define SUBTRACT x[0] - x[1]
#define DIVIDE x[0] / x[1]
#define EXPONENTIAL exp(x[0])
#define SCALE p * x[0]
#define SCALE_AND_ADD p * x[0] + q * x[1]
#define SIGMOID 1 / (1 + exp(-x[0]))
#define GAIN x[0] / sqrt(x[1] + p)
#define NORMALISE (x[0] - x[1]) * x[2] + x[3]
#define AT_LEAST(value, low) (value < low ? low : value)  // Unlike max(), this keeps a NaN.
#define BETWEEN(value, low, high) (AT_LEAST(value, low) > high ? high : AT_LEAST(value, low))
#define RELU AT_LEAST(x[0], (T4)0)
#define CLIP BETWEEN(x[0], p, q)
#define HARD_SIGMOID BETWEEN(p * x[0] + q, (T4)0, (T4)1)
#define HARD_SWISH x[0] * BETWEEN(x[0] / 6 + 0.5f, (T4)0, (T4)1)
#define LEAKY_RELU x[0] < 0 ? p * x[0] : x[0]
#define PRELU x[0] < 0 ? x[1] * x[0] : x[0]

#define OPERANDS 5  // The target, then up to four inputs.

typedef struct {
    long extent;
    long span;  // the steps that one work-item takes; 1 in all but the first two loops
    long stride[OPERANDS];
} Loop;

typedef struct {
    long count;  // of loops
    long start;  // in the target
    Loop loop[16];  // innermost first
} Nest;

INLINE T4 gather(global const T *from, long stride, long count) {
    if (stride == 1 && count >= 4) return LOAD(4, from);
    return (T4)(from[0], from[count > 1 ? stride : 0], from[count > 2 ? 2 * stride : 0],
                from[count > 3 ? 3 * stride : 0]);
}

INLINE void scatter(global T *to, long stride, long count, T4 values) {
    if (stride == 1 && count >= 4) {
        STORE(4, to, values);
        return;
    }
    to[0] = values.x;
    if (count > 1) to[stride] = values.y;
    if (count > 2) to[2 * stride] = values.z;
    if (count > 3) to[3 * stride] = values.w;
}

// One work-item's share of the two innermost loops, starting at the offsets `at`.
INLINE void sweep(global T *target, global const T **inputs, T4 p, T4 q, constant Nest *nest,
                  long *at, long rows, long columns, bool is_dense) {
    long step[OPERANDS], row_step[OPERANDS];
    UNROLLED for (int i = 0; i <= INPUTS; i++) {
        step[i] = is_dense ? 1 : nest->loop[0].stride[i];
        row_step[i] = nest->loop[1].stride[i];
    }
    for (long row = 0; row < rows; row++) {
        for (long column = 0; column < columns; column += 4) {
            long count = is_dense ? 4 : columns - column;
            T4 x[OPERANDS];
            UNROLLED for (int i = 1; i <= INPUTS; i++)
                x[i - 1] = gather(inputs[i - 1] + at[i] + column * step[i], step[i], count);
            scatter(target + at[0] + column * step[0], step[0], count, FORMULA);
        }
        UNROLLED for (int i = 0; i <= INPUTS; i++) at[i] += row_step[i];
    }
}

kernel void strided(global T *target, global const T *x0, global const T *x1, global const T *x2,
                    global const T *x3, T p, T q, constant Nest *nest) {
    // The work-item's number is written in a mixed radix, with one digit for each loop.
    long rest = get_global_id(0), at[OPERANDS] = {nest->start}, columns = 0, rows = 0;
    for (int level = 0; level < nest->count; level++) {
        constant Loop *loop = &nest->loop[level];
        long radix = (loop->extent + loop->span - 1) / loop->span;
        long first = rest % radix * loop->span;
        rest /= radix;
        UNROLLED for (int i = 0; i <= INPUTS; i++) at[i] += first * loop->stride[i];
        if (level == 0) columns = min(loop->span, loop->extent - first);
        if (level == 1) rows = min(loop->span, loop->extent - first);
    }
    if (rest) return;

    global const T *inputs[] = {x0, x1, x2, x3};
    bool is_dense = columns % 4 == 0;
    UNROLLED for (int i = 0; i <= INPUTS; i++) is_dense &= nest->loop[0].stride[i] == 1;
    // Two calls make two copies of the loops, and the dense one is left with no tests inside.
    if (is_dense) sweep(target, inputs, (T4)p, (T4)q, nest, at, rows, columns, true);
    else sweep(target, inputs, (T4)p, (T4)q, nest, at, rows, columns, false);
}
