// From the quantised numbers of one channel over one run of frames to its values.
//
// The wavelet is CDF 9/7, by lifting in place. A coefficient lies where its sample lay: odd multiples of 2^level hold
// that level's band. Place 0 holds the mean.
#pragma once
#include "channels.h"

namespace clips {
enum Mode { REST, PREDICTED, WAVELET };

// The step of a wavelet's mean is the track's, halved so many times.
constexpr i32 MEAN_HALVINGS = 2;

// By a predicted channel's detail: the quarters of its last change that carry on. Detail 0 is a constant.
constexpr i32 MOST_DETAIL = 4;
constexpr i32 SLOPES[MOST_DETAIL + 1] = {0, 0, 2, 3, 4};

// Each band's step in 256ths of the track's, finest first. They make the transform nearly orthonormal.
constexpr i32 BAND_GAIN_BITS = 8;
constexpr i32 BAND_GAINS[] = {294, 256, 223, 194, 168, 147, 127, 111, 96, 84, 73, 63};

// The factor of each lifting stage, in 4096ths.
constexpr i32 LIFT_STAGES = 4;
constexpr i32 LIFT_BITS = 12;
constexpr i32 LIFTS[LIFT_STAGES] = {-6497, -217, 3616, 1817};

inline i32 level_count(i32 length) { return bits(length - 1); }

// Rounded to the nearest.
inline i64 predicted_change(i64 last_change, i32 slope) { return (slope * last_change + 2) >> 2; }

// One lifting stage. Each of the level's odd samples, or in odd stages its even ones, gains `change` of the sum of its
// two neighbours. The run is mirrored at its ends.
template <class T, class Change> void lift(Span<T> values, i32 level, i32 stage, Change change) {
    i32 stride = 1 << level;
    i32 first = stage & 1 ? 0 : stride;
    for (i32 place = first; place < values.size; place += 2 * stride) {
        i32 left = place ? place - stride : stride;
        i32 right = place + stride < values.size ? place + stride : left;
        values.items[place] += change(values.items[left] + values.items[right]);
    }
}

inline void dequantise_wavelet(Span<i64> numbers, i64 step) {
    constexpr i64 HALF = 1 << (LIFT_BITS - 1);
    i64 mean = numbers[0] * (step >> MEAN_HALVINGS);
    numbers[0] = 0;
    for (i32 level = level_count(numbers.size) - 1; level >= 0; level--) {
        i64 band_step = step * BAND_GAINS[level] >> BAND_GAIN_BITS;
        for (i32 place = 1 << level; place < numbers.size; place += 2 << level) numbers[place] *= band_step;
        for (i32 stage = LIFT_STAGES - 1; stage >= 0; stage--)
            lift(numbers, level, stage, [stage](i64 sum) { return -((sum * LIFTS[stage] + HALF) >> LIFT_BITS); });
    }
    for (i64 &number : numbers) number += mean;
}

// In place.
inline void dequantise(Span<i64> numbers, i32 mode, i64 step) {
    i64 limit = 4 * VALUE_LIMIT / step;
    for (i64 number : numbers) require(abs(number) < limit, "a clip moves too far");
    if (mode == WAVELET) {
        dequantise_wavelet(numbers, step);
    } else {
        for (i64 &number : numbers) number *= step;
    }
}

// What a channel's links predict at one frame. `own` is its value there, and channels lie `frames` apart.
inline i64 link_prediction(const Channel &channel, const i64 *own, i32 frames) {
    i64 sum = LINK_ONE / 2;
    for (i32 link = 0; link < channel.link_count; link++) {
        auto [back, gain] = channel.links[link];
        sum += gain * own[-back * frames];
    }
    return sum >> LINK_BITS;
}
} // namespace clips
