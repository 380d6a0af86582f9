// Four numbers at once: a colour with its alpha, a vector whose last lane is 0, or a value at a pixel's four samples.
#pragma once
#include "../base/host.h"

using Float4 [[gnu::vector_size(16)]] = float;
// As a mask, each lane is 0 or -1.
using Int4 [[gnu::vector_size(16)]] = i32;
using Byte4 [[gnu::vector_size(4)]] = u8;
using Byte16 [[gnu::vector_size(16)]] = u8;

// For what runs for each pixel. A call would make wasmtime put all vector registers aside.
#define PER_PIXEL [[gnu::always_inline]]

constexpr i32 DEPTH_LANE = 2;
constexpr i32 ALPHA_LANE = 3;
constexpr float FULL_BYTE = 255;

inline Float4 splat(float value) { return Float4{value, value, value, value}; }

// Comparing single floats makes branches, which a picture's values keep mispredicting.
inline Float4 min(Float4 a, Float4 b) { return __builtin_wasm_pmin_f32x4(a, b); }
inline Float4 max(Float4 a, Float4 b) { return __builtin_wasm_pmax_f32x4(a, b); }
inline Float4 clip(Float4 lanes, Float4 low, Float4 high) { return min(max(lanes, low), high); }
inline float at_least(float value, float low) { return max(splat(value), splat(low))[0]; }
inline float at_most(float value, float high) { return min(splat(value), splat(high))[0]; }
inline Float4 saturated(Float4 lanes) { return clip(lanes, splat(0), splat(1)); }
inline float saturated(float value) { return saturated(splat(value))[0]; }

// In every lane.
inline Float4 totals(Float4 lanes) {
    Float4 pairs = lanes + __builtin_shufflevector(lanes, lanes, 1, 0, 3, 2);
    return pairs + __builtin_shufflevector(pairs, pairs, 2, 3, 0, 1);
}

inline float sum_of(Float4 lanes) { return totals(lanes)[0]; }
inline float dot(Float4 a, Float4 b) { return sum_of(a * b); }
inline Float4 unit(Float4 v) { return v / __builtin_elementwise_sqrt(totals(v * v) + float(TINY)); }

template <class T, class Share> T mix(T from, T to, Share share) { return from + (to - from) * share; }

inline Float4 cross(Float4 a, Float4 b) {
    auto rolled = [](Float4 v) { return __builtin_shufflevector(v, v, 1, 2, 0, 3); };
    return rolled(a * rolled(b) - rolled(a) * b);
}

// One bit for each lane of a mask that is set.
inline u32 bits_of(Int4 mask) { return __builtin_wasm_bitmask_i32x4(mask); }
constexpr u32 ALL_LANES = 0b1111;

// Added to this, a small number is rounded and lies in the lowest bits. WebAssembly's own conversions are slower, since
// they must cope with any number.
constexpr float WHOLE_BIAS = 3 << 22;

inline Int4 rounded(Float4 lanes) {
    return __builtin_bit_cast(Int4, lanes + WHOLE_BIAS) - __builtin_bit_cast(i32, WHOLE_BIAS);
}

// From 0 to 255.
inline Float4 unpacked(u32 bytes) {
    Int4 with_bias = {i32(bytes), __builtin_bit_cast(i32, WHOLE_BIAS)};
    constexpr Byte16 EACH_BYTE_INTO_THE_BIAS = {0, 5, 6, 7, 1, 5, 6, 7, 2, 5, 6, 7, 3, 5, 6, 7};
    Byte16 spread = __builtin_wasm_swizzle_i8x16(__builtin_bit_cast(Byte16, with_bias), EACH_BYTE_INTO_THE_BIAS);
    return __builtin_bit_cast(Float4, spread) - WHOLE_BIAS;
}

inline u32 packed(Float4 bytes) {
    constexpr Byte16 LOWEST_OF_EACH_LANE = {0, 4, 8, 12};
    Byte16 gathered = __builtin_wasm_swizzle_i8x16(__builtin_bit_cast(Byte16, bytes + WHOLE_BIAS), LOWEST_OF_EACH_LANE);
    return __builtin_bit_cast(Int4, gathered)[0];
}

// To about three places, for a base that is not negative. It is 2 to a whole power, times a parabola for the fraction.
inline float power(float base, float exponent) {
    constexpr i32 MANTISSA_BITS = 23;
    constexpr i32 EXPONENT_BIAS = 127;
    constexpr float LEAST_LOG = -100;
    float log = at_least(log2(base) * exponent, LEAST_LOG);
    float whole = __builtin_floorf(log);
    float fraction = log - whole;
    float scale = __builtin_bit_cast(float, (i32(whole) + EXPONENT_BIAS) << MANTISSA_BITS);
    return scale * (1 + fraction * (0.6565F + fraction * 0.3435F));
}

// An entry of up to four numbers. The lanes beyond them are 0.
inline Float4 given_lanes(const char *name) {
    Span<double> given = host::view(name);
    Float4 lanes{};
    for (i32 lane = 0; lane < min(given.size, 4); lane++) lanes[lane] = float(given[lane]);
    return lanes;
}
