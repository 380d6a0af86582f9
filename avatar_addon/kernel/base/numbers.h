// Integer arithmetic as docs/format-coding.md defines it, and vectors. There is no standard library here.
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

// Zero counts as positive.
template <class T> constexpr i32 sign_of(T value) { return value < 0 ? -1 : 1; }

// Whether an index, which is -1 for none, exists and is below another.
constexpr bool is_before(i32 index, i32 end) { return u32(index) < u32(end); }

// The number of binary digits.
constexpr i32 bits(u64 value) { return value ? 64 - __builtin_clzll(value) : 0; }

// A double gives it exactly below 2^52.
inline i64 isqrt(i64 value) { return i64(__builtin_sqrt(double(value))); }

// Towards minus infinity.
inline i64 floor_divide(i64 a, i64 b) {
    i64 quotient = a / b;
    bool was_rounded_up = quotient * b != a && (a ^ b) < 0;
    return quotient - was_rounded_up;
}

// To the nearest integer, halves upwards.
inline i64 divide(i64 a, i64 b) { return floor_divide(2 * a + b, 2 * b); }

// The nearest integer, halves to the even one.
inline double nearest(double value) { return __builtin_nearbyint(value); }

// To about four places, for estimates of bits: the float's exponent, plus a polynomial in its mantissa.
inline float log2(float value) {
    constexpr i32 MANTISSA_BITS = 23;
    constexpr i32 EXPONENT_BIAS = 127;
    u32 pattern = __builtin_bit_cast(u32, value);
    i32 exponent = i32(pattern >> MANTISSA_BITS) - EXPONENT_BIAS;
    u32 mantissa = pattern & ((1 << MANTISSA_BITS) - 1);
    float x = __builtin_bit_cast(float, mantissa | EXPONENT_BIAS << MANTISSA_BITS) - 1;
    return float(exponent) + x * (1.438547F + x * (-0.678082F + x * (0.323630F - x * 0.084095F)));
}

// Keeps a divisor from being zero.
constexpr double TINY = 1e-30;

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
    bool is_zero() const { return *this == Vector{}; }
    T l1_norm() const { return abs(parts[0]) + abs(parts[1]) + abs(parts[2]); }
    T max_norm() const { return max(abs(parts[0]), max(abs(parts[1]), abs(parts[2]))); }

    Vector mirrored(i32 axis) const {
        Vector image = *this;
        image[axis] = -image[axis];
        return image;
    }
};

using Int3 = Vector<i64>;
using Float3 = Vector<float>;
using Double3 = Vector<double>;

template <class T> T dot(const Vector<T> &a, const Vector<T> &b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
template <class T> T squared_length(const Vector<T> &v) { return dot(v, v); }

template <class T> Vector<T> cross(const Vector<T> &a, const Vector<T> &b) {
    return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

template <class T> Double3 to_double(const Vector<T> &v) { return {double(v[0]), double(v[1]), double(v[2])}; }
inline double length(const Double3 &v) { return __builtin_sqrt(squared_length(v)); }
inline Double3 unit(const Double3 &v) { return v * (1 / max(length(v), TINY)); }

// Rounded down.
inline i64 length(const Int3 &v) { return isqrt(squared_length(v)); }

inline Int3 floor_divide(const Int3 &v, i64 b) {
    return {floor_divide(v[0], b), floor_divide(v[1], b), floor_divide(v[2], b)};
}

inline Int3 divide(const Int3 &v, i64 b) { return floor_divide(v * 2 + Int3{b, b, b}, 2 * b); }

inline Int3 clip(const Int3 &v, i64 most) {
    return {clip(v[0], -most, most), clip(v[1], -most, most), clip(v[2], -most, most)};
}

struct Matrix {
    Double3 rows[3];

    Double3 times(const Double3 &v) const { return {dot(rows[0], v), dot(rows[1], v), dot(rows[2], v)}; }
    Double3 transposed_times(const Double3 &v) const { return rows[0] * v[0] + rows[1] * v[1] + rows[2] * v[2]; }
    Double3 column(i32 axis) const { return {rows[0][axis], rows[1][axis], rows[2][axis]}; }
    double trace() const { return rows[0][0] + rows[1][1] + rows[2][2]; }

    Matrix plus_diagonal(double amount) const {
        return {rows[0] + Double3{amount, 0, 0}, rows[1] + Double3{0, amount, 0}, rows[2] + Double3{0, 0, amount}};
    }

    // The vector that this matrix takes to `target`, by Cramer's rule.
    Double3 solve(const Double3 &target) const {
        const auto &[a, b, c] = rows;
        double determinant = dot(a, cross(b, c));
        return (cross(b, c) * target[0] + cross(c, a) * target[1] + cross(a, b) * target[2]) * (1 / determinant);
    }
};

// The length of a unit vector in integers.
constexpr i32 ONE_BITS = 12;
constexpr i64 ONE = 1 << ONE_BITS;

// Scaled to a length of about ONE. Zero stays zero.
inline Int3 direction(const Int3 &v) {
    // Long enough for an accurate length, and short enough for an exact `isqrt`.
    constexpr i32 WORKING_BITS = 20;
    i32 excess = bits(v.max_norm()) - WORKING_BITS;
    Int3 scaled = excess > 0 ? v >> excess : v * (i64(1) << -excess);
    return divide(scaled * ONE, max(length(scaled), 1));
}
