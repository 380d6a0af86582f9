// Find the cheapest track of one group for each run of frames.
//
// Candidates differ in mode, in step, and in their targets: whether they follow the source or also compensate for the
// error that the decoded parents have left. The best are then polished. Every list of tries, and every threshold for
// trying, trades time for size.
#pragma once
#include "track_polishing.h"

namespace clips {
class RunSearch {
    // A wavelet's coefficients are rounded towards zero more often than not, since smaller ones are cheaper.
    static constexpr float ROUND_UP_FROM = 0.62F;
    // A candidate is pursued if it costs less than the best times this.
    static constexpr float PROMISING = 1.15F;
    static constexpr i32 LEAST_WAVELET_FRAMES = 4;

    Run run;
    // By frame: the deviation with the least squared error.
    Array<Float3> ideals{run.length};
    Array<double> work{run.length};
    bool links_pay[3] = {};

    static void keep_cheaper(Track &best, Track other) {
        if (other.cost < best.cost) best = move(other);
    }

    // A measure of what a channel's wavelet coefficients would cost.
    float rough_bits(i32 axis, bool is_linked) {
        constexpr double TYPICAL_STEP_FACTOR = 1.5;
        for (i32 frame = 0; frame < run.length; frame++) {
            double rest = run.source(frame, axis) - double(is_linked ? run.from_links(frame, axis) : 0);
            work[frame] = rest / (TYPICAL_STEP_FACTOR * run.goal.usual_steps[axis]);
        }
        forward_wavelet(work);
        float bits = 0;
        for (i32 place = 1; place < run.length; place++) bits += log2(float(1 + work[place] * work[place]));
        return bits;
    }

    void choose_links() {
        for (i32 axis = 0; axis < 3; axis++) {
            links_pay[axis] = run.goal.channels[axis].link_count && rough_bits(axis, true) < rough_bits(axis, false);
            // For the later channels' links, the source stands in for what will be decoded.
            Span<i64> values = run.decoded_values(axis);
            for (i32 frame = 0; frame < run.length; frame++) values[frame] = i64(run.source(frame, axis));
        }
    }

    Track constant_track(i32 mode, i32 shift, const Double3 &value) const {
        Track track(mode, shift, run.length);
        for (i32 axis = 0; axis < 3; axis++)
            track.channel(axis).fill(i64(nearest(value[axis] / double(run.step(axis, shift)))));
        run.decode(track);
        run.evaluate(track, /*may_ripple=*/false);
        return track;
    }

    void quantise(Track &track, i32 axis) {
        double step = double(run.step(axis, track.shift));
        for (i32 frame = 0; frame < run.length; frame++) {
            double wanted = run.source(frame, axis) + track.targets[frame][axis] * run.goal.usual_steps[axis];
            double linked = double(track.is_linked[axis] ? run.from_links(frame, axis) : 0);
            work[frame] = (wanted - linked) / step;
        }
        bool is_wavelet = track.mode == WAVELET;
        if (is_wavelet) forward_wavelet(work);
        Span<i64> numbers = track.channel(axis);
        for (i32 place = 0; place < run.length; place++) {
            double exact = is_wavelet ? work[place] / relative_step(place) : work[place];
            double bias = is_wavelet && place ? 1 - ROUND_UP_FROM : 0.5;
            numbers[place] = i64(exact + sign_of(exact) * bias);
        }
    }

    Track moving_track(i32 mode, i32 shift, Array<Float3> targets, bool may_ripple = true) {
        Track track(mode, shift, run.length);
        track.targets = move(targets);
        for (i32 axis = 0; axis < 3; axis++) {
            track.is_linked[axis] = links_pay[axis];
            quantise(track, axis);
            run.decode(track, axis);
        }
        run.evaluate(track, may_ripple);
        return track;
    }

    // `compensation` goes from 0 for the source to 1 for the ideal.
    Track compensating_track(i32 mode, i32 shift, float compensation) {
        Array<Float3> targets(run.length);
        for (i32 frame = 0; frame < run.length; frame++) targets[frame] = ideals[frame] * compensation;
        return moving_track(mode, shift, move(targets), compensation > 0);
    }

    // Like a wavelet track, but its targets are pushed towards the ideal on the frames where it is far off.
    Track retargeted(const Track &track, i32 shift_change, float strength) {
        // As a share of the limit.
        constexpr float HARMLESS_ERROR = 0.8F;
        constexpr float LEAST_SQUARE = 1e-9F;
        Array<Float3> targets(run.length);
        for (i32 frame = 0; frame < run.length; frame++) {
            const Float3 &deviation = track.deviations[frame];
            float error = __builtin_sqrtf(max(run.worst_square(frame, deviation), LEAST_SQUARE));
            float excess = clip(1 - HARMLESS_ERROR / error, 0.0F, 1.0F);
            targets[frame] = track.targets[frame] + (ideals[frame] - deviation) * (excess * strength);
        }
        return moving_track(WAVELET, track.shift + shift_change, move(targets));
    }

    // Changes a polished track's step, a grade at a time, for as long as it comes out cheaper. Returns whether it did.
    bool try_other_steps(Track &best, i32 shift_change) {
        constexpr i32 MOST_CHANGES = 3;
        i32 changes = 0;
        for (; changes < MOST_CHANGES; changes++) {
            Track other = moving_track(best.mode, best.shift + shift_change, copy_of(best.targets));
            Polisher(run, other).polish();
            if (other.cost >= best.cost) break;
            best = move(other);
        }
        return changes > 0;
    }

    void refine(Track &track) {
        Polisher(run, track).polish();
        if (!try_other_steps(track, 1)) try_other_steps(track, -1);
    }

    void try_moving(Track &best) {
        struct Try {
            float compensation;
            i32 shift;
        };
        struct Retry {
            float strength;
            i32 shift_change;
        };
        constexpr Try PREDICTED_TRIES[] = {{0, -3}, {0, 0}, {0.5, 0}, {1, -3}, {1, -1}, {1, 1}};
        constexpr Try WAVELET_TRIES[] = {{0, 1}, {0, 4}, {0.5, 1}, {0.5, 4}, {1, -2}, {1, 1}, {1, 4}};
        constexpr Retry WAVELET_RETRIES[] = {{0, -1}, {2, -1}, {1.5, 0}, {3, 0}, {0, 1}, {3, 1}};

        choose_links();
        Track predicted;
        for (auto [compensation, shift] : PREDICTED_TRIES)
            keep_cheaper(predicted, compensating_track(PREDICTED, shift, compensation));
        Track wavelet;
        if (run.length >= LEAST_WAVELET_FRAMES)
            for (auto [compensation, shift] : WAVELET_TRIES)
                keep_cheaper(wavelet, compensating_track(WAVELET, shift, compensation));
        if (wavelet.cost < PROMISING * min(best.cost, predicted.cost)) {
            Track retried;
            for (auto [strength, shift_change] : WAVELET_RETRIES)
                keep_cheaper(retried, retargeted(wavelet, shift_change, strength));
            keep_cheaper(wavelet, move(retried));
        }

        float threshold = PROMISING * min(predicted.cost, wavelet.cost);
        Track *finalists[] = {&predicted, &wavelet};
        for (Track *track : finalists) {
            if (!(track->cost < threshold)) continue;
            if (!run.is_stepped) refine(*track);
            keep_cheaper(best, move(*track));
        }
    }

    struct Extent {
        // Of each channel's range in the source; and that, moved by the mean of the ideal deviations.
        Double3 middle;
        Double3 ideal_middle;
        // Whether any range is wider than a step.
        bool moves;
    };

    Extent extent() const {
        Extent found{};
        for (i32 axis = 0; axis < 3; axis++) {
            double low = run.source(0, axis);
            double high = low;
            double mean_ideal = 0;
            for (i32 frame = 0; frame < run.length; frame++) {
                low = min(low, run.source(frame, axis));
                high = max(high, run.source(frame, axis));
                mean_ideal += ideals[frame][axis] / double(run.length);
            }
            found.middle[axis] = (low + high) / 2;
            found.ideal_middle[axis] = found.middle[axis] + mean_ideal * run.goal.usual_steps[axis];
            found.moves |= high - low > run.goal.usual_steps[axis];
        }
        return found;
    }

  public:
    explicit RunSearch(const Run &own_run) : run(own_run) {}

    // Leaves the values of the track that it returns in `decoded`.
    Track find_best() {
        constexpr i32 CONSTANT_SHIFTS[] = {-12, -8, -4, 0};
        // No constant is tried against a track that costs less, and no movement against one for a still source.
        constexpr float BITS_OF_CHEAP_CONSTANT = 12;
        constexpr float BITS_OF_CHEAP_MOVEMENT = 64;
        for (i32 frame = 0; frame < run.length; frame++)
            ideals[frame] = run.errors.best_deviation(run.start + frame, 1);
        Extent source = extent();

        Track best = constant_track(REST, 0, {});
        for (i32 shift : CONSTANT_SHIFTS) {
            if (!(best.cost > BITS_OF_CHEAP_CONSTANT)) break;
            keep_cheaper(best, constant_track(PREDICTED, shift, source.middle));
            keep_cheaper(best, constant_track(PREDICTED, shift, source.ideal_middle));
        }
        if (run.length > 1 && (source.moves || best.cost > BITS_OF_CHEAP_MOVEMENT)) try_moving(best);
        run.decode(best);
        return best;
    }
};

// For values that already lie on the group's grid.
inline Track exact_track(const Goal &goal, i32 start, i32 length) {
    Track track(REST, 0, length);
    for (i32 axis = 0; axis < goal.width; axis++) {
        Span<i64> values = goal.decoded_values(axis, start, length);
        Span<i64> numbers = track.channel(axis);
        for (i32 frame = 0; frame < length; frame++) {
            values[frame] = i64(goal.source[goal.width * (start + frame) + axis]);
            numbers[frame] = values[frame] / i64(goal.usual_steps[axis]);
            if (numbers[frame]) track.mode = PREDICTED;
        }
        track.details[axis] = predicted_cost(numbers).detail;
    }
    return track;
}

// `track_for` takes a run's number, start and length.
template <class TrackFor> void give_tracks(const Goal &goal, TrackFor track_for) {
    Array<i32> modes;
    Array<i32> shifts;
    Array<i32> linked;
    Array<i32> details;
    Array<i64> numbers(i64(goal.width) * goal.frames);
    i32 start = 0;
    for (i32 run = 0; run < goal.run_lengths.size; run++) {
        i32 length = goal.run_lengths[run];
        Track track = track_for(run, start, length);
        modes.push(track.mode);
        shifts.push(track.shift);
        for (i32 axis = 0; axis < goal.width; axis++) {
            linked.push(track.is_linked[axis]);
            details.push(track.details[axis]);
            numbers.part(axis * goal.frames + start, length).copy_from(track.channel(axis));
        }
        start += length;
    }
    host::give("modes", modes);
    host::give("shifts", shifts);
    host::give("linked", linked);
    host::give("details", details);
    host::give("numbers", numbers);
    host::give("values", decoded.part(goal.first_channel * goal.frames, numbers.size));
}
} // namespace clips

EXPORT(round_tracks) {
    using namespace clips;
    Goal goal;
    ErrorModel errors(goal.frames, goal.usual_steps);
    Span<double> stepped = host::view("stepped");
    give_tracks(goal, [&](i32 run, i32 start, i32 length) {
        return RunSearch({goal, errors, start, length, stepped[run] != 0}).find_best();
    });
}

EXPORT(plain_tracks) {
    using namespace clips;
    Goal goal;
    give_tracks(goal, [&](i32, i32 start, i32 length) { return exact_track(goal, start, length); });
}
