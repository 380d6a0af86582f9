// From the numbers of one channel over one run of frames to its values.
//
// The wavelet is CDF 9/7, by lifting in place. A coefficient lies where its sample lay: odd multiples of 2^level hold
// that level's band. Place 0 holds the mean.
#pragma once
#include "configuration.h"

namespace clips {
enum Mode { REST, PREDICTED, WAVELET };
constexpr i32 MEAN_FINENESS = 2, FINEST_CORRECTION = 8;
// By a predicted channel's detail: the quarters of its last change that carry on. Detail 0 is a constant.
constexpr i32 SLOPES[] = {0, 0, 2, 3, 4};
// Each band's step in 256ths of the track's, finest first. They make the transform nearly orthonormal.
constexpr i32 BAND_GAINS[] = {294, 256, 223, 194, 168, 147, 127, 111, 96, 84, 73, 63};
constexpr i32 LIFTS[] = {-6497, -217, 3616, 1817}; // in 4096ths

// Four grades to the octave. Every fourth is a power of two, which keeps 0 and 1 exact.
inline i64 step_of(i32 grade) {
    constexpr i64 FIRST[] = {16, 19, 23, 27};
    grade = clip(grade, 0, COARSEST);
    return FIRST[grade & 3] << (grade >> 2);
}

inline i32 level_count(i32 length) { return bits(length - 1); }

// One lifting step: each place of its half takes `change` of the sum of its two neighbours.
template <class T, class Change> void lift(Span<T> values, i32 level, i32 turn, Change change) {
    for (i32 stride = 1 << level, place = turn & 1 ? 0 : stride; place < values.size; place += 2 * stride) {
        i32 left = place ? place - stride : stride, right = place + stride < values.size ? place + stride : left;
        values.items[place] += change(values.items[left] + values.items[right]);
    }
}

// In place.
inline void expand(Span<i64> numbers, i32 mode, i64 step) {
    i64 limit = 4 * VALUE_LIMIT / step;
    for (i64 number : numbers) require(abs(number) < limit, "a clip moves too far");
    if (mode != WAVELET) {
        for (i64 &number : numbers) number *= step;
        return;
    }
    i64 mean = numbers[0] * (step >> MEAN_FINENESS);
    numbers[0] = 0;
    for (i32 level = level_count(numbers.size); level--;) {
        for (i32 place = 1 << level; place < numbers.size; place += 2 << level)
            numbers[place] *= step * BAND_GAINS[level] >> 8;
        for (i32 turn = 4; turn--;)
            lift(numbers, level, turn, [turn](i64 sum) { return -((sum * LIFTS[turn] + 2048) >> 12); });
    }
    for (i64 &number : numbers) number += mean;
}

// What a channel's links predict at one frame. `own` is its value there, and channels lie `frames` apart.
inline i64 followed(const Channel &channel, const i64 *own, i32 frames) {
    i64 sum = LINK_ONE / 2;
    for (i32 link = 0; link < channel.link_count; link++)
        sum += channel.links[link].gain * own[-channel.links[link].back * frames];
    return sum >> 6;
}
} // namespace clips
