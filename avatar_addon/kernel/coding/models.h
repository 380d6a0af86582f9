// Adaptive statistics for flags and integers.
//
// An integer is coded against its expected size, in sixteenths. That picks its binarisation and its starting
// statistics, so that a short stream pays almost nothing for learning.
//
// The streams work out expected sizes as weighted means of earlier residuals. Those weights, like the contexts and
// the constants here, are part of the format: with other values, stored files would not decode.
#pragma once
#include "range.h"

constexpr i64 VALUE_LIMIT = i64(1) << 36;

// An expected size of 1.
constexpr i32 SIZE_ONE = 16;

// A residual's size, in the unit of expected sizes.
template <class T> constexpr T sixteenths(T residual) { return SIZE_ONE * abs(residual); }

// Joins small observations into the number of a context. Each is one digit, and the first is the highest.
struct Context {
    i32 number;

    constexpr explicit Context(i32 first) : number(first) {}
    constexpr operator i32() const { return number; }

    constexpr Context digit(i32 value, i32 count) const { return Context(number * count + value); }
    constexpr Context flag(bool value) const { return digit(value, 2); }
    template <class T> constexpr Context capped(T value, i32 most) const {
        return digit(i32(min(value, most)), most + 1);
    }

    // For a second kind of flag in the same table.
    constexpr i32 negative() const { return -1 - number; }
};

// The statistics of one bit.
struct Counter {
    static constexpr i32 CERTAIN = 1 << 16;
    static constexpr i32 MOST_COUNT = 255;

    // Of a 0, as a share of CERTAIN.
    u16 chance;
    // Each bit moves the chance by one part in so many. It is 0 in a counter that has not been started.
    u16 count;

    void learn(bool value) {
        chance = u16(value ? chance - chance / count : chance + (CERTAIN - chance) / count);
        count += count < MOST_COUNT;
    }

    bool code(bool value) {
        value = coder::bit(chance, value);
        learn(value);
        return value;
    }
};

// A counter for every context, negative ones too.
class Flags {
    static constexpr Counter UNDECIDED{Counter::CERTAIN / 2, 3};
    Array<Counter> counters;

  public:
    [[gnu::noinline]] bool code(i32 context, bool value) {
        i32 place = context < 0 ? -2 * context - 1 : 2 * context;
        if (place >= counters.size) counters.grow(place + 1);
        Counter &counter = counters[place];
        if (!counter.count) counter = UNDECIDED;
        return counter.code(value);
    }
};

// An integer is a flag for whether it is zero, its bucket in unary, and its place in that bucket as raw bits. The
// first buckets are of one width, which suits the expected size. Each later one is twice as wide as the last.
class Integers {
    // Expected sizes fall into levels, two to each doubling.
    static constexpr i32 LEVELS = 50;
    static constexpr u64 SIZE_OF_TOP_LEVEL = 1 << 24;
    static constexpr i32 EVEN_BUCKETS = 6;
    // Later buckets share the counter of the last of these.
    static constexpr i32 MODELLED_BUCKETS = 9;

    struct Counters {
        Counter is_nonzero;
        Counter is_beyond[MODELLED_BUCKETS];
    };
    // By context and level.
    Array<Counters> table;

    static i32 level_of(i64 expected) {
        return u64(expected) < SIZE_OF_TOP_LEVEL ? bits(expected * expected) : LEVELS - 1;
    }

    // Up to level 11, which is an expected size of almost 3, each of the first buckets holds one value.
    static i32 first_bucket_bits(i32 level) { return max(0, (level - 10) >> 1); }

    // With about the chances of a geometric distribution of the level's typical size.
    static void start(Counters &counters, i32 level) {
        constexpr i32 CERTAIN = Counter::CERTAIN;
        constexpr u16 FIRST_COUNT = 10;
        i64 typical = isqrt(i64(3) << level >> 2);
        i64 zero_chance = clip(32 * CERTAIN / (32 + 3 * typical), CERTAIN / 256, CERTAIN * 15 / 16);
        counters.is_nonzero = {u16(zero_chance), FIRST_COUNT};

        i64 width = i64(20) << first_bucket_bits(level);
        i64 stop_chance = min(CERTAIN * 7 / 8, width * CERTAIN / (width + typical));
        for (Counter &counter : counters.is_beyond) counter = {u16(stop_chance), FIRST_COUNT};
    }

  public:
    [[gnu::noinline]] i64 code(i32 context, i64 expected, i64 value, bool is_signed = true) {
        i32 level = level_of(expected);
        if (context * LEVELS >= table.size) table.grow((context + 1) * LEVELS);
        Counters &counters = table[context * LEVELS + level];
        if (!counters.is_nonzero.count) start(counters, level);
        if (!counters.is_nonzero.code(value != 0)) return 0;

        i64 bucket_start = 1;
        i32 bucket_bits = first_bucket_bits(level);
        for (i32 bucket = 1;; bucket++) {
            bool is_beyond = (abs(value) - bucket_start) >> bucket_bits != 0;
            if (!counters.is_beyond[min(bucket, MODELLED_BUCKETS) - 1].code(is_beyond)) break;
            bucket_start += i64(1) << bucket_bits;
            if (bucket >= EVEN_BUCKETS) bucket_bits++;
            require(bucket_start <= VALUE_LIMIT, "a stream holds a number that is too large");
        }
        if (!is_signed) return bucket_start + coder::raw(bucket_bits, value - bucket_start);

        // The sign is the lowest raw bit.
        i64 rest = coder::raw(bucket_bits + 1, (abs(value) - bucket_start) << 1 | (value < 0));
        i64 size = bucket_start + (rest >> 1);
        return rest & 1 ? -size : size;
    }

    i64 code_unsigned(i32 context, i64 expected, i64 value) { return code(context, expected, value, false); }
};

// Integers of one kind, each expected to be about as large as the last few.
class Series {
    Flags nonzero;
    Integers sizes;
    i64 expected;
    bool is_signed;
    bool was_zero = false;

  public:
    static constexpr bool SIGNED = true;

    // `typical` is the size to expect of the first.
    [[gnu::noinline]] explicit Series(i32 typical = 1, bool has_signs = false)
        : expected(SIZE_ONE * typical), is_signed(has_signs) {}
    [[gnu::noinline]] ~Series() = default;

    [[gnu::noinline]] i64 code(i64 value) {
        was_zero = !nonzero.code(was_zero, value != 0);
        if (was_zero) return 0;
        i64 size = 1 + sizes.code_unsigned(0, expected, abs(value) - 1);
        expected = (2 * expected + SIZE_ONE * (size - 1) + 2) / 3;
        bool is_negative = is_signed && coder::raw(1, value < 0);
        return is_negative ? -size : size;
    }

    // Codes only how far the value is from a prediction, or from the least that it can be.
    i64 code_from(i64 origin, i64 value) { return origin + code(value - origin); }
};

// A value that a stream holds, which must lie from `low` to `high`.
inline i32 within(i64 value, i64 low, i64 high, const char *words) {
    require(low <= value && value <= high, words);
    return i32(value);
}
