// Padding or cropping the middle axis of outer x extent x inner, one element for each work-item.
// T is an unsigned type of the element's size. The modes are in the order of ops/movement.py.
enum { CONSTANT, EDGE, REFLECT, WRAP };

// The place that is copied to `i`, which lies outside the `kept` places; -1 for the constant.
long stand_in(long i, long kept, int mode) {
    if (mode == CONSTANT) return -1;
    if (mode == EDGE || kept == 1) return i < 0 ? 0 : kept - 1;
    long period = mode == WRAP ? kept : 2 * kept - 2, phase = (i % period + period) % period;
    return phase < kept ? phase : period - phase;
}

kernel void pad(global const T *x, global T *y, long outer, long extent, long inner,
                long before, long after, int mode, T value) {
    long out_extent = before + extent + after;
    long item = get_global_id(0), slice = item / inner, line = slice / out_extent;
    if (line >= outer) return;

    long cropped = max(-before, 0L), kept = extent - cropped - max(-after, 0L);
    long i = slice - line * out_extent - max(before, 0L);
    if (i < 0 || i >= kept) i = stand_in(i, kept, mode);
    y[item] = i < 0 ? value : x[(line * extent + cropped + i) * inner + item - slice * inner];
}
