// y[i, j, ...] = x[rows[i], columns[j], ...] in any layouts, one line of y for each work-item.
// If BLENDS, the last two axes take a share of the next place too.
//
// An offset is a sum of one term for each axis. There is a Place for each place of y, axis by axis.
typedef struct {
    long from, to;  // what it adds to the offset in x, and in y
    long next, share;  // how far on the next place of x is, and how much of it to take, in 2^24ths
} Place;

#define SHARE(place) (place.share * 0x1p-24f)
#define BLEND(here, next, place) ((1 - SHARE(place)) * (here) + SHARE(place) * (next))
#define ALONG(line, column) BLEND(line[column.from], line[column.from + column.next], column)

kernel void gather(global const float *x, global float *y, global const Place *places,
                   constant long *extents, int rank) {
    long rest = get_global_id(0);
    Place row = {0, 0, 0, 0};
    for (int axis = 0; axis < rank - 1; places += extents[axis++]) {
        row = places[rest % extents[axis]];
        rest /= extents[axis];
        x += row.from;
        y += row.to;
    }
    if (rest) return;
    for (long i = 0; i < extents[rank - 1]; i++) {
        Place column = places[i];
#if BLENDS
        y[column.to] = BLEND(ALONG(x, column), ALONG((x + row.next), column), row);
#else
        y[column.to] = x[column.from];
#endif
    }
}
