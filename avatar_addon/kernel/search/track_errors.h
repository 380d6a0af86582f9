// What it costs, in bits, for a group of channels to be off on some frames. codec/search/track_search.py has the idea.
//
// A deviation is how far the three channels are from the source's values, in each one's usual steps. The squared error
// at each probe is a quadratic in that, and 1 at the probe's limit.
#pragma once
#include "../clips/tracks.h"

namespace clips {
class ErrorModel {
    // Probes are kept in blocks of four, which are evaluated at once.
    static constexpr i32 LANES = 4;
    using Lanes [[clang::ext_vector_type(LANES)]] = float;

    static constexpr float BITS_PER_CORRECTION = 10;
    // For each frame, at a squared error of 1.
    static constexpr float BITS_PER_BURDEN = 0.75F;

    enum Term { XX, XY, XZ, YY, YZ, ZZ, X, Y, Z, CONSTANT, TERMS };
    template <class T> struct Quadratic {
        T of[TERMS];

        T at(const Float3 &deviation) const {
            auto [x, y, z] = deviation.parts;
            T with_x = (of[XX] * x + of[XY] * y + of[XZ] * z + of[X]) * x;
            T with_y = (of[YY] * y + of[YZ] * z + of[Y]) * y;
            T with_z = (of[ZZ] * z + of[Z]) * z;
            return with_x + with_y + with_z + of[CONSTANT];
        }
    };

    // For each probe, how many bones further down must make up for an error there.
    Span<double> burdens = host::view("burdens");
    i32 blocks = (burdens.size + LANES - 1) / LANES;
    // By frame and block.
    Array<Quadratic<Lanes>> squared_errors;
    // By frame: the bits that those bones will need.
    Array<Quadratic<float>> burden_bits;

    static float sum_of(Lanes lanes) { return lanes[0] + lanes[1] + lanes[2] + lanes[3]; }

    static Float3 minimum_of(const Quadratic<float> &quadratic) {
        // Keeps a channel that moves no probe near the source.
        constexpr double DAMPING = 2e-3;
        const float *of = quadratic.of;
        Matrix hessian{Double3{2.0 * of[XX] + DAMPING, of[XY], of[XZ]}, Double3{of[XY], 2.0 * of[YY] + DAMPING, of[YZ]},
                       Double3{of[XZ], of[YZ], 2.0 * of[ZZ] + DAMPING}};
        Double3 best = hessian.solve({-of[X], -of[Y], -of[Z]});
        return {float(best[0]), float(best[1]), float(best[2])};
    }

    Span<Quadratic<Lanes>> blocks_of(i32 frame) const { return squared_errors.part(frame * blocks, blocks); }

    // The error there is `error + slopes * deviation * steps`.
    void add_probe(i32 frame, i32 probe, const Double3 &error, const Matrix &slopes, const Double3 &steps) {
        Double3 x = slopes.column(0) * steps[0];
        Double3 y = slopes.column(1) * steps[1];
        Double3 z = slopes.column(2) * steps[2];
        const double terms[TERMS] = {dot(x, x),         2 * dot(x, y),    2 * dot(x, z),     dot(y, y),
                                     2 * dot(y, z),     dot(z, z),        2 * dot(x, error), 2 * dot(y, error),
                                     2 * dot(z, error), dot(error, error)};
        Quadratic<Lanes> &block = squared_errors[frame * blocks + probe / LANES];
        for (i32 term = 0; term < TERMS; term++) {
            block.of[term][probe % LANES] = float(terms[term]);
            burden_bits[frame].of[term] += float(terms[term] * burdens[probe]) * BITS_PER_BURDEN;
        }
    }

    Float3 weighted_minimum(i32 frame, Span<Lanes> weights) const {
        Span<Quadratic<Lanes>> own = blocks_of(frame);
        Quadratic<float> sum;
        for (i32 term = 0; term < TERMS; term++) {
            Lanes total = 0;
            for (i32 block = 0; block < blocks; block++) total += own[block].of[term] * weights[block];
            sum.of[term] = sum_of(total);
        }
        return minimum_of(sum);
    }

    // Multiplies each probe's weight by its squared error, and scales them to add up to 1.
    void reweight(i32 frame, const Float3 &deviation, Span<Lanes> weights) const {
        constexpr float LEAST_FACTOR = 1e-4F;
        Span<Quadratic<Lanes>> own = blocks_of(frame);
        Lanes total = 0;
        for (i32 block = 0; block < blocks; block++) {
            weights[block] *= __builtin_wasm_pmax_f32x4(own[block].at(deviation), Lanes(LEAST_FACTOR));
            total += weights[block];
        }
        for (Lanes &weight : weights) weight /= sum_of(total);
    }

  public:
    // Takes "errors" (F, P, 3), and "slopes" (F, P, 3, 3) whose last axis is the channel.
    ErrorModel(i32 frames, const Double3 &steps) : squared_errors(i64(frames) * blocks), burden_bits(frames) {
        Span<Double3> errors = host::view<Double3>("errors");
        Span<Matrix> slopes = host::view<Matrix>("slopes");
        for (i32 frame = 0; frame < frames; frame++)
            for (i32 probe = 0; probe < burdens.size; probe++) {
                i32 place = frame * burdens.size + probe;
                add_probe(frame, probe, errors[place], slopes[place], steps);
            }
    }

    float worst_square(i32 frame, const Float3 &deviation) const {
        Lanes most = 0;
        for (const auto &block : blocks_of(frame)) most = __builtin_wasm_pmax_f32x4(most, block.at(deviation));
        return max(max(most[0], most[1]), max(most[2], most[3]));
    }

    // For the correction that it needs, and for what the bones further down must make up.
    float penalty(i32 frame, const Float3 &deviation) const {
        float square = worst_square(frame, deviation);
        float for_correction = square > 1 ? BITS_PER_CORRECTION + 2 * log2(square) : 0;
        return burden_bits[frame].at(deviation) + for_correction;
    }

    // Least squares, and with more rounds ever closer to the least maximum (Lawson's algorithm).
    Float3 best_deviation(i32 frame, i32 rounds) const {
        Array<Lanes> weights(blocks, 1);
        Float3 deviation = weighted_minimum(frame, weights);
        for (i32 round = 1; round < rounds; round++) {
            reweight(frame, deviation, weights);
            deviation = weighted_minimum(frame, weights);
        }
        return deviation;
    }
};
} // namespace clips

// For each frame, the deviation at which the largest error is least.
EXPORT(least_errors) {
    constexpr i32 ROUNDS = 16;
    Array<Double3> deviations(host::integer("frames"));
    clips::ErrorModel errors(deviations.size, host::view<Double3>("steps")[0]);
    for (i32 frame = 0; frame < deviations.size; frame++)
        deviations[frame] = to_double(errors.best_deviation(frame, ROUNDS));
    host::give("away", deviations);
}
