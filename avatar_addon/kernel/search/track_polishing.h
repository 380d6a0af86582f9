// Lower a track's cost by coordinate descent: each number in turn moves by one, if that saves more bits than it adds
// in penalties. Only the frames and the numbers that it affects are looked at.
#pragma once
#include "track_candidates.h"

namespace clips {
[[clang::no_destroy]] inline constinit Array<WaveletBasis *> bases_by_length;

inline WaveletBasis &basis_for(i32 length) {
    bases_by_length.grow(length + 1);
    WaveletBasis *&basis = bases_by_length[length];
    if (!basis) basis = new WaveletBasis(length);
    return *basis;
}

class Polisher {
    // More passes trade time for size.
    static constexpr i32 PASSES = 2;
    // A smaller number also makes its neighbours cheaper, so its own saving counts for more.
    static constexpr float SAVING_FACTOR = 1.2F;
    static constexpr float LEAST_GAIN_BITS = 1e-3F;

    const Run &run;
    Track &track;
    WaveletBasis &basis = basis_for(run.length);
    // By frame; and for the frames that the change at hand affects, what they would become.
    Array<float> penalties{run.length};
    Array<float> new_penalties{run.length};

    // What one step of a channel does to the deviations of all three, through the links among them.
    Float3 effect_of(i32 axis) const {
        Double3 change{};
        change[axis] = double(run.step(axis, track.shift));
        for (i32 later = axis + 1; later < 3; later++) {
            if (!track.is_linked[later]) continue;
            for (auto [back, gain] : run.goal.channels[later].links)
                if (back && back <= later) change[later] += change[later - back] * gain / LINK_ONE;
        }
        const Double3 &steps = run.goal.usual_steps;
        return {float(change[0] / steps[0]), float(change[1] / steps[1]), float(change[2] / steps[2])};
    }

    // The mean size of what is coded around a place; in a wavelet, of the same band.
    float usual_size(i32 axis, i32 place) const {
        constexpr i32 NEIGHBOURS = 3;
        constexpr float LEAST_USUAL = 0.1F;
        if (place == 0) return LEAST_USUAL;
        Span<i64> numbers = track.channel(axis);
        i32 stride = track.mode == WAVELET ? 2 << __builtin_ctz(place) : 1;
        i64 sum = 0;
        i32 count = 0;
        for (i32 other = place - NEIGHBOURS * stride; other <= place + NEIGHBOURS * stride; other += stride) {
            if (other <= 0 || other >= numbers.size) continue;
            sum += abs(track.mode == WAVELET ? numbers[other] : residual_at(numbers, other, track.details[axis]));
            count++;
        }
        return float(sum) / float(count) + LEAST_USUAL;
    }

    // The bits that depend on one number. In a predicted channel, it enters three residuals.
    float bits_around(i32 axis, i32 place, float usual) const {
        Span<i64> numbers = track.channel(axis);
        if (track.mode == WAVELET) return place ? estimated_bits(usual, numbers[place]) : 0;
        float bits = 0;
        for (i32 other = max(place, 1); other < min(place + 3, numbers.size); other++)
            bits += estimated_bits(usual, residual_at(numbers, other, track.details[axis]));
        return bits;
    }

    // Moves the deviations if their new penalties leave something of `budget`, and returns whether it did.
    bool try_moving(const Response &response, const Float3 &effect, i32 change, float budget) {
        auto [first, values] = response;
        Span<Float3> deviations = track.deviations.part(first, values.size);
        for (i32 frame = 0; frame < values.size && budget > 0; frame++) {
            Float3 moved = deviations[frame] + effect * (values[frame] * float(change));
            new_penalties[frame] = run.penalty(first + frame, moved);
            budget -= new_penalties[frame];
        }
        if (budget <= LEAST_GAIN_BITS) return false;
        for (i32 frame = 0; frame < values.size; frame++) {
            deviations[frame] += effect * (values[frame] * float(change));
            penalties[first + frame] = new_penalties[frame];
        }
        return true;
    }

    // Towards zero first. Returns whether it changed.
    bool polish_number(i32 axis, i32 place, const Float3 &effect) {
        i64 &number = track.channel(axis)[place];
        if (track.mode == WAVELET && !number) return false;
        float usual = usual_size(axis, place);
        float old_bits = bits_around(axis, place, usual);
        float one_step = 1;
        Response response = track.mode == WAVELET ? basis.response(place) : Response{place, {&one_step, 1}};
        float old_penalty = 0;
        for (float penalty : penalties.part(response.first_frame, response.values.size)) old_penalty += penalty;

        const i32 changes[] = {-sign_of(number), sign_of(number)};
        for (i32 change : changes) {
            number += change;
            float saved_bits = (old_bits - bits_around(axis, place, usual)) * SAVING_FACTOR;
            if (try_moving(response, effect, change, saved_bits + old_penalty)) return true;
            number -= change;
        }
        return false;
    }

    // Returns whether any number changed.
    bool run_pass() {
        bool has_changed = false;
        for (i32 axis = 0; axis < 3; axis++) {
            bool is_constant = track.mode == PREDICTED && !track.details[axis];
            if (is_constant) continue;
            Float3 effect = effect_of(axis);
            for (i32 place = 0; place < run.length; place++) has_changed |= polish_number(axis, place, effect);
        }
        return has_changed;
    }

  public:
    Polisher(const Run &own_run, Track &candidate) : run(own_run), track(candidate) {}

    void polish() {
        for (i32 frame = 0; frame < run.length; frame++) penalties[frame] = run.penalty(frame, track.deviations[frame]);
        for (i32 pass = 0; pass < PASSES; pass++)
            if (!run_pass()) break;
        // The responses are approximate, so the true deviations are worked out afresh.
        run.decode(track);
        run.evaluate(track, /*may_ripple=*/true);
    }
};
} // namespace clips
