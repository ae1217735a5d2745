// What the tuned kernels share. T is the type of one element.

// Passing a vector wider than the CPU's registers prints a warning that means nothing once inlined.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wpsabi"
#endif

#define PASTE(name, width) name##width
#define VECTOR_OF(name, width) PASTE(name, width)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")

// In NC4HW4 the blocks of a pixel lie too far apart for a CPU to foresee the next one, and PoCL
// ignores OpenCL's own `prefetch`. The address may be past the end of its buffer.
#if defined(__clang__) && defined(__x86_64__)
#define PREFETCH(address) __builtin_prefetch(address)
#else
#define PREFETCH(address) (void)0
#endif

// LOAD(8, p) reads eight elements that start anywhere, and STORE(8, p, v) writes them.
#ifdef __clang__
// PoCL 3 makes vloadn and vstoren out of single elements, which doubles the time of a transpose.
#define UNALIGNED(width) \
    typedef VECTOR_OF(T, width) __attribute__((aligned(sizeof(T)))) unaligned##width;
UNALIGNED(4)
UNALIGNED(8)
UNALIGNED(16)
#define LOAD(width, pointer) (*(global const unaligned##width *)(pointer))
#define STORE(width, pointer, value) (*(global unaligned##width *)(pointer) = (value))
#else
#define LOAD(width, pointer) vload##width(0, pointer)
#define STORE(width, pointer, value) vstore##width(value, 0, pointer)
#endif
