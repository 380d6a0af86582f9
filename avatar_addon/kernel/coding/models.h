// Adaptive statistics for flags and integers.
//
// An integer is coded against its expected size, in sixteenths. That picks its binarisation and its starting
// statistics, so that a short stream pays almost nothing for learning.
#pragma once
#include "range.h"

constexpr i64 VALUE_LIMIT = i64(1) << 36;

struct Counter {
    u16 chance, count;

    void learn(bool value) {
        chance = u16(value ? chance - chance / count : chance + (65536 - chance) / count);
        count += count < 255;
    }

    bool code(bool value) {
        learn(value = coder::bit(chance, value));
        return value;
    }
};

class Flags {
    Array<Counter> counters;

  public:
    [[gnu::noinline]] bool operator()(i32 context, bool value) {
        i32 place = context < 0 ? -2 * context - 1 : 2 * context;
        if (place >= counters.size) counters.grow(place + 1);
        Counter &counter = counters[place];
        if (!counter.count) counter = {32768, 3};
        return counter.code(value);
    }
};

class Integers {
    static constexpr i32 LEVELS = 50, EVEN_BUCKETS = 6, MODELLED_BUCKETS = 9;
    struct Counters {
        Counter stops[1 + MODELLED_BUCKETS];
    };
    Array<Counters> table;

    static void start(Counters &counters, i32 level) {
        i64 typical = isqrt(i64(3) << level >> 2), width = i64(20) << max(0, (level - 10) >> 1);
        for (Counter &stop : counters.stops) stop = {u16(min(57344, (width << 16) / (width + typical))), 10};
        counters.stops[0].chance = u16(clip((32 << 16) / (32 + 3 * typical), 256, 61440));
    }

  public:
    [[gnu::noinline]] i64 operator()(i32 context, i64 expected, i64 value, bool is_signed = true) {
        i32 level = u64(expected) < 1 << 24 ? bits(expected * expected) : LEVELS - 1;
        if (context * LEVELS >= table.size) table.grow((context + 1) * LEVELS);
        Counters &counters = table[context * LEVELS + level];
        if (!counters.stops[0].count) start(counters, level);
        if (!counters.stops[0].code(value)) return 0;
        i64 size = 1;
        i32 width = max(0, (level - 10) >> 1);
        for (i32 bucket = 1; counters.stops[min(bucket, MODELLED_BUCKETS)].code((abs(value) - size) >> width);
             bucket++) {
            size += i64(1) << width;
            width += bucket >= EVEN_BUCKETS;
            require(size <= VALUE_LIMIT, "a stream holds a number that is too large");
        }
        if (!is_signed) return size + coder::raw(width, value - size);
        i64 rest = coder::raw(width + 1, (abs(value) - size) << 1 | (value < 0));
        return rest & 1 ? -size - (rest >> 1) : size + (rest >> 1);
    }
};

// Integers of one kind, each expected to be about as large as the last few.
class Series {
    Flags zeros;
    Integers sizes;
    i64 expected;
    bool is_signed, was_zero = false;

  public:
    static constexpr bool SIGNED = true;

    [[gnu::noinline]] explicit Series(i32 typical = 1, bool sign = false) : expected(16 * typical), is_signed(sign) {}
    [[gnu::noinline]] ~Series() = default;

    [[gnu::noinline]] i64 operator()(i64 value) {
        was_zero = !zeros(was_zero, value);
        if (was_zero) return 0;
        i64 size = 1 + sizes(0, expected, abs(value) - 1, false);
        expected = (2 * expected + 16 * (size - 1) + 2) / 3;
        return is_signed && coder::raw(1, value < 0) ? -size : size;
    }
};

// A value that a stream holds, which must lie from `low` to `high`.
inline i32 within(i64 value, i64 low, i64 high, const char *words) {
    require(low <= value && value <= high, words);
    return i32(value);
}
