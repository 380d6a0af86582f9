// Estimates of what a channel's numbers cost, and the wavelet in real numbers.
#pragma once
#include "../clips/tracks.h"

namespace clips {
// As if numbers were distributed geometrically, with a mean size of `usual`.
inline float estimated_bits(float usual, i64 number) {
    constexpr float BITS_PER_NONZERO = 1.3F;
    float for_size = number ? float(abs(number)) * log2(1 + 1 / usual) + BITS_PER_NONZERO : 0;
    return log2(1 + usual) + for_size;
}

// Adds up the bits of a sequence. Each number is judged by a mean of its own size and the last two.
class BitTally {
    static constexpr float LEAST_USUAL = 0.03F;
    float last = 0;
    float before_last = 0;

  public:
    float bits = 0;

    void add(i64 number) {
        auto size = float(abs(number));
        bits += estimated_bits(0.3F * size + 0.4F * last + 0.3F * before_last + LEAST_USUAL, number);
        before_last = last;
        last = size;
    }
};

// Of a predicted channel.
inline i64 residual_at(Span<i64> numbers, i32 place, i32 detail) {
    i64 change = place > 1 ? numbers[place - 1] - numbers[place - 2] : 0;
    return numbers[place] - numbers[place - 1] - predicted_change(change, SLOPES[detail]);
}

// The detail that the stream is to state, and the bits of all numbers but the first.
struct ChannelCost {
    i32 detail;
    float bits;
};

// The bands below the finest that is not all zeros are left out.
inline ChannelCost wavelet_cost(Span<i64> numbers) {
    ChannelCost cost{level_count(numbers.size), 0};
    BitTally tally;
    for (i32 level = level_count(numbers.size) - 1; level >= 0; level--)
        for (i32 place = 1 << level; place < numbers.size; place += 2 << level) {
            tally.add(numbers[place]);
            if (numbers[place]) cost = {level, tally.bits};
        }
    return cost;
}

// With the cheapest slope.
inline ChannelCost predicted_cost(Span<i64> numbers) {
    ChannelCost best{0, 0};
    bool moves = false;
    for (i64 number : numbers) moves |= number != numbers[0];
    if (!moves) return best;
    for (i32 detail = 1; detail <= MOST_DETAIL; detail++) {
        BitTally tally;
        for (i32 place = 1; place < numbers.size; place++) tally.add(residual_at(numbers, place, detail));
        if (detail == 1 || tally.bits < best.bits) best = {detail, tally.bits};
    }
    return best;
}

constexpr double lift_factor(i32 stage) { return LIFTS[stage] / double(1 << LIFT_BITS); }

// In place, with the mean at the first place.
inline void forward_wavelet(Span<double> values) {
    // What each level multiplies a constant by.
    constexpr double LEVEL_GAIN = 1 + 2 * lift_factor(1) * (1 + 2 * lift_factor(0));
    double gain = 1;
    for (i32 level = 0; level < level_count(values.size); level++) {
        for (i32 stage = 0; stage < LIFT_STAGES; stage++)
            lift(values, level, stage, [stage](double sum) { return sum * lift_factor(stage); });
        gain *= LEVEL_GAIN;
    }
    values[0] /= gain;
}

// A coefficient's step as a share of the track's.
inline double relative_step(i32 place) {
    if (place == 0) return 1.0 / (1 << MEAN_HALVINGS);
    return BAND_GAINS[__builtin_ctz(place)] / double(1 << BAND_GAIN_BITS);
}

// What one step of a number adds to the values, from some frame on, in the track's steps.
struct Response {
    i32 first_frame;
    Span<float> values;
};

// The responses of the wavelet's coefficients, for runs of one length. Each is worked out when it is first wanted.
class WaveletBasis {
    // A response reaches no further than so many of its level's strides.
    static constexpr i32 REACH = 8;
    // Its ends are cut off where they fall below this share of its step, which trades accuracy for time.
    static constexpr double NEGLIGIBLE = 0.004;

    struct Entry {
        i32 first_frame;
        i32 start;
        i32 count;
    };
    Array<Entry> entries;
    Array<float> storage;

    Entry store(i32 first_frame, Span<double> values, double step) {
        i32 begin = 0;
        i32 end = values.size;
        while (abs(values[begin]) < NEGLIGIBLE * step) begin++;
        while (abs(values[end - 1]) < NEGLIGIBLE * step) end--;
        Entry entry{first_frame + begin, storage.size, end - begin};
        for (i32 frame = begin; frame < end; frame++) storage.push(float(values[frame]));
        return entry;
    }

    Entry work_out(i32 place) {
        i32 length = entries.size;
        double step = relative_step(place);
        if (place == 0) return store(0, Array<double>(length, step), step);

        // A window that starts on the coarsest grid in play, and ends with the run or out of reach.
        i32 own_level = __builtin_ctz(place);
        i32 reach = REACH << own_level;
        i32 first = max(0, (place - reach) & -(2 << own_level));
        Array<double> values(min(length, place + reach + 1) - first);
        values[place - first] = step;
        for (i32 level = own_level; level >= 0; level--)
            for (i32 stage = LIFT_STAGES - 1; stage >= 0; stage--)
                lift(values, level, stage, [stage](double sum) { return sum * -lift_factor(stage); });
        return store(first, values, step);
    }

  public:
    explicit WaveletBasis(i32 length) : entries(length) {}

    // It lasts until the next.
    Response response(i32 place) {
        Entry &entry = entries[place];
        if (!entry.count) entry = work_out(place);
        return {entry.first_frame, storage.part(entry.start, entry.count)};
    }
};
} // namespace clips
