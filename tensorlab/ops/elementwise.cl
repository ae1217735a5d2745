// Operations on each element by itself, one for each work-item. T is the type of an element.
// All operands are stored alike, so the layout does not matter.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Unlike OpenCL's own, these keep a NaN in x, as NumPy's do.
#undef max
#undef min
#define max(x, bound) ((x) < (bound) ? (bound) : (x))
#define min(x, bound) ((x) > (bound) ? (bound) : (x))

#define EACH(i) long i = get_global_id(0); if (i < count)

kernel void relu(global const T *input, global T *output, long count) {
    EACH(i) {
        T x = input[i];
        output[i] = max(x, 0);
    }
}

kernel void clip(global const T *x, global T *y, T low, T high, long count) {
    EACH(i) y[i] = min(max(x[i], low), high);
}

kernel void add(global const T *a, global const T *b, global T *y, long count) {
    EACH(i) y[i] = a[i] + b[i];
}

kernel void multiply(global const T *a, global const T *b, global T *y, long count) {
    EACH(i) y[i] = a[i] * b[i];
}

#if IS_FLOAT
kernel void sigmoid(global const T *x, global T *y, long count) {
    EACH(i) y[i] = 1 / (1 + exp(-x[i]));
}

kernel void exponential(global const T *x, global T *y, long count) {
    EACH(i) y[i] = exp(x[i]);
}

kernel void subtract(global const T *a, global const T *b, global T *y, long count) {
    EACH(i) y[i] = a[i] - b[i];
}

kernel void divide(global const T *a, global const T *b, global T *y, long count) {
    EACH(i) y[i] = a[i] / b[i];
}

kernel void hard_sigmoid(global const T *x, global T *y, T slope, T middle, long count) {
    EACH(i) y[i] = min(max(slope * x[i] + middle, 0), 1);
}

kernel void hard_swish(global const T *x, global T *y, long count) {
    EACH(i) y[i] = x[i] * min(max(x[i] / 6 + 0.5f, 0), 1);
}

kernel void leaky_relu(global const T *x, global T *y, T slope, long count) {
    EACH(i) y[i] = x[i] < 0 ? slope * x[i] : x[i];
}

kernel void prelu(global const T *x, global const T *slope, global T *y, long count) {
    EACH(i) y[i] = x[i] < 0 ? slope[i] * x[i] : x[i];
}
#endif
