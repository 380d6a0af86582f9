// Integer arithmetic as docs/format-coding.md defines it. There is no standard library here.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

template <class A, class B> constexpr auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> constexpr auto max(A a, B b) { return a < b ? b : a; }
template <class T> constexpr T abs(T value) { return value < 0 ? -value : value; }
template <class T, class Bound> constexpr T clip(T value, Bound low, Bound high) { return min(max(value, low), high); }

constexpr i32 bits(u64 value) { return value ? 64 - __builtin_clzll(value) : 0; }

// A double gives it exactly below 2^52.
inline i64 isqrt(i64 value) { return i64(__builtin_sqrt(double(value))); }

// Towards minus infinity.
inline i64 floored(i64 a, i64 b) {
    i64 quotient = a / b;
    return quotient - (quotient * b != a && (a ^ b) < 0);
}

// To the nearest integer, halves upwards.
inline i64 divide(i64 a, i64 b) { return floored(2 * a + b, 2 * b); }

inline double nearest(double value) { return __builtin_nearbyint(value); }

// To about four places, for estimates of bits.
inline float log2(float value) {
    u32 pattern = __builtin_bit_cast(u32, value);
    float x = __builtin_bit_cast(float, (pattern & 0x7FFFFF) | 0x3F800000) - 1;
    return float(i32(pattern >> 23) - 127) + x * (1.438547F + x * (-0.678082F + x * (0.323630F - x * 0.084095F)));
}

template <class T> struct Vector {
    T parts[3];

    T &operator[](i32 axis) { return parts[axis]; }
    T operator[](i32 axis) const { return parts[axis]; }
    Vector operator+(const Vector &b) const { return {parts[0] + b[0], parts[1] + b[1], parts[2] + b[2]}; }
    Vector operator-(const Vector &b) const { return {parts[0] - b[0], parts[1] - b[1], parts[2] - b[2]}; }
    Vector operator*(T factor) const { return {parts[0] * factor, parts[1] * factor, parts[2] * factor}; }
    Vector operator>>(i32 shift) const { return {parts[0] >> shift, parts[1] >> shift, parts[2] >> shift}; }
    void operator+=(const Vector &b) { *this = *this + b; }
    bool operator==(const Vector &b) const { return parts[0] == b[0] && parts[1] == b[1] && parts[2] == b[2]; }
    T sum_of_sizes() const { return abs(parts[0]) + abs(parts[1]) + abs(parts[2]); }
    T largest() const { return max(abs(parts[0]), max(abs(parts[1]), abs(parts[2]))); }

    Vector mirrored(i32 axis) const {
        Vector image = *this;
        image[axis] = -image[axis];
        return image;
    }
};

using Whole = Vector<i64>;
using Real = Vector<double>;

template <class T> T dot(const Vector<T> &a, const Vector<T> &b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

template <class T> Vector<T> cross(const Vector<T> &a, const Vector<T> &b) {
    return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

inline Real real(const Whole &v) { return {double(v[0]), double(v[1]), double(v[2])}; }
inline double length(const Real &v) { return __builtin_sqrt(dot(v, v)); }
inline Whole floored(const Whole &v, i64 b) { return {floored(v[0], b), floored(v[1], b), floored(v[2], b)}; }
inline Whole divide(const Whole &v, i64 b) { return floored(v * 2 + Whole{b, b, b}, 2 * b); }
inline Whole clip(const Whole &v, i64 most) {
    return {clip(v[0], -most, most), clip(v[1], -most, most), clip(v[2], -most, most)};
}

// For a symmetric matrix, given by its rows.
inline Real solve(const Real &a, const Real &b, const Real &c, const Real &target) {
    return (cross(b, c) * target[0] + cross(c, a) * target[1] + cross(a, b) * target[2]) * (1 / dot(a, cross(b, c)));
}

inline Real unit(const Real &vector) { return vector * (1 / max(length(vector), 1e-30)); }

constexpr i64 ONE = 4096;

// Scaled to a length of about ONE. Zero stays zero.
inline Whole direction(const Whole &v) {
    i32 excess = bits(v.largest()) - 20;
    Whole scaled = excess > 0 ? v >> excess : v * (i64(1) << -excess);
    return divide(scaled * ONE, max(isqrt(dot(scaled, scaled)), 1));
}
