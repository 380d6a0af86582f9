// Estimates of what a channel's numbers cost, and the wavelet in real numbers.
#pragma once
#include "../clips/tracks.h"

namespace clips {
// As if a number were geometric about this size.
inline float bits_near(float usual, i64 number) {
    return log2(1 + usual) + (number ? float(abs(number)) * log2(1 + 1 / usual) + 1.3F : 0);
}

// Each number is judged by the sizes of its neighbours.
class Tally {
    float last = 0, before = 0;

  public:
    float bits = 0;

    void add(i64 number) {
        auto size = float(abs(number));
        bits += bits_near(0.3F * size + 0.4F * last + 0.3F * before + 0.03F, number);
        before = last, last = size;
    }
};

inline i64 miss_at(Span<i64> numbers, i32 place, i32 slope) {
    i64 change = place > 1 ? numbers[place - 1] - numbers[place - 2] : 0;
    return numbers[place] - numbers[place - 1] - ((slope * change + 2) >> 2);
}

// Without the first number. Also finds the detail that the stream is to state.
inline float channel_bits(Span<i64> numbers, i32 mode, i32 &detail) {
    float least = 0;
    if (mode == WAVELET) {
        Tally tally;
        for (i32 level = detail = level_count(numbers.size); level--;)
            for (i32 place = 1 << level; place < numbers.size; place += 2 << level) {
                tally.add(numbers[place]);
                if (numbers[place]) detail = level, least = tally.bits;
            }
        return least;
    }
    bool moves = false;
    for (i64 number : numbers) moves |= number != numbers[0];
    detail = 0;
    for (i32 option = 1; moves && option < 5; option++) {
        Tally tally;
        for (i32 place = 1; place < numbers.size; place++) tally.add(miss_at(numbers, place, SLOPES[option]));
        if (!detail || tally.bits < least) least = tally.bits, detail = option;
    }
    return least;
}

// With the mean at the first place.
inline void transform(Span<double> values) {
    double growth = 1;
    for (i32 level = 0; level < level_count(values.size); level++) {
        for (i32 turn = 0; turn < 4; turn++)
            lift(values, level, turn, [turn](double sum) { return sum * (LIFTS[turn] / 4096.0); });
        growth *= 1 + 2 * LIFTS[1] / 4096.0 * (1 + 2 * LIFTS[0] / 4096.0);
    }
    values[0] /= growth;
}

// A coefficient's step as a share of the track's.
inline double gain_at(i32 place) {
    return place ? BAND_GAINS[__builtin_ctz(place)] / 256.0 : 1.0 / (1 << MEAN_FINENESS);
}

// What one step of each coefficient does to the values, for runs of one length.
class Waves {
    struct Wave {
        i32 first, start, count;
    };
    Array<Wave> waves;
    Array<float> shapes;

    Wave find(i32 place) {
        i32 length = waves.size, top = place ? __builtin_ctz(place) : -1, reach = place ? 8 << top : length;
        // A window that starts on the coarsest grid in play, and ends where the run does or out of the wave's reach.
        i32 first = place ? max(0, (place - reach) & -(2 << top)) : 0, count = min(length, place + reach + 1) - first;
        Array<double> values(count, place ? 0 : gain_at(0));
        values[place - first] = gain_at(place);
        for (i32 level = top; level >= 0; level--)
            for (i32 turn = 4; turn--;)
                lift(values, level, turn, [turn](double sum) { return sum * (-LIFTS[turn] / 4096.0); });
        double faint = 0.004 * gain_at(place);
        i32 skipped = 0;
        while (abs(values[skipped]) < faint) skipped++;
        while (abs(values[count - 1]) < faint) count--;
        Wave wave{first + skipped, shapes.size, count - skipped};
        for (i32 frame = skipped; frame < count; frame++) shapes.push(float(values[frame]));
        return wave;
    }

  public:
    explicit Waves(i32 length) : waves(length) {}

    // From the frame `first` on. It lasts until the next.
    Span<float> of(i32 place, i32 &first) {
        if (!waves[place].count) waves[place] = find(place);
        first = waves[place].first;
        return shapes.part(waves[place].start, waves[place].count);
    }
};
} // namespace clips
