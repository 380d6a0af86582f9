// What it costs, in bits, for a group of channels to be off on some frames. search/track_search.py has the idea.
#pragma once
#include "../clips/tracks.h"

namespace clips {
// A distance from the source's values, in each channel's usual steps.
using Away = Vector<float>;

// The squared error at each probe is a quadratic in that distance, and 1 at the probe's limit.
class Errors {
    using Four [[clang::ext_vector_type(4)]] = float;
    static constexpr float BITS_PER_CORRECTION = 10;
    // For each frame, at a squared error of 1.
    static constexpr float BITS_PER_BURDEN = 0.75F;
    // The factors of xx, xy, xz, yy, yz, zz, x, y, z and 1.
    template <class T> struct Quadratic {
        T of[10];

        T at(const Away &a) const {
            return (of[0] * a[0] + of[1] * a[1] + of[2] * a[2] + of[6]) * a[0] +
                   (of[3] * a[1] + of[4] * a[2] + of[7]) * a[1] + (of[5] * a[2] + of[8]) * a[2] + of[9];
        }
    };

    Span<double> burdens = host::reals("burdens");
    i32 blocks = (burdens.size + 3) / 4;
    Array<Quadratic<Four>> probes;
    Array<Quadratic<float>> burdened;

    static Away least_of(const Quadratic<float> &q) {
        Real a{2.0 * q.of[0] + 2e-3, q.of[1], q.of[2]}, b{q.of[1], 2.0 * q.of[3] + 2e-3, q.of[4]},
            c{q.of[2], q.of[4], 2.0 * q.of[5] + 2e-3};
        Real best = solve(a, b, c, Real{-q.of[6], -q.of[7], -q.of[8]});
        return {float(best[0]), float(best[1]), float(best[2])};
    }

  public:
    // Takes "errors" (F, P, 3), and "slopes" (F, P, 3, 3) whose last axis is the channel.
    Errors(i32 frames, const Real &steps) : probes(i64(frames) * blocks), burdened(frames) {
        Span<Real> errors = host::reals<Real>("errors"), slopes = host::reals<Real>("slopes");
        for (i32 frame = 0, place = 0; frame < frames; frame++)
            for (i32 probe = 0; probe < burdens.size; probe++, place++) {
                const Real *rows = &slopes[3 * place], &e = errors[place];
                auto column = [&](i32 axis) { return Real{rows[0][axis], rows[1][axis], rows[2][axis]} * steps[axis]; };
                Real x = column(0), y = column(1), z = column(2);
                double terms[] = {dot(x, x), 2 * dot(x, y), 2 * dot(x, z), dot(y, y),     2 * dot(y, z),
                                  dot(z, z), 2 * dot(x, e), 2 * dot(y, e), 2 * dot(z, e), dot(e, e)};
                for (i32 term = 0; term < 10; term++) {
                    probes[frame * blocks + probe / 4].of[term][probe % 4] = float(terms[term]);
                    burdened[frame].of[term] += float(terms[term] * burdens[probe]) * BITS_PER_BURDEN;
                }
            }
    }

    float worst(i32 frame, const Away &away) const {
        Four most = 0;
        for (const auto &block : probes.part(frame * blocks, blocks))
            most = __builtin_wasm_pmax_f32x4(most, block.at(away));
        return max(max(most[0], most[1]), max(most[2], most[3]));
    }

    // For the correction that it needs, and for what the bones further down must make up.
    float charge(i32 frame, const Away &away) const {
        float square = worst(frame, away);
        return burdened[frame].at(away) + (square > 1 ? BITS_PER_CORRECTION + 2 * log2(square) : 0);
    }

    // Least squares, and with more rounds ever closer to the least maximum (Lawson's algorithm).
    Away best(i32 frame, i32 rounds) const {
        Array<Four> weights(blocks, 1);
        for (Span<Quadratic<Four>> own = probes.part(frame * blocks, blocks);;) {
            Quadratic<float> sum;
            for (i32 term = 0; term < 10; term++) {
                Four total = 0;
                for (i32 block = 0; block < blocks; block++) total += own[block].of[term] * weights[block];
                sum.of[term] = total[0] + total[1] + total[2] + total[3];
            }
            Away away = least_of(sum);
            if (!--rounds) return away;
            Four total = 0;
            for (i32 block = 0; block < blocks; block++)
                total += weights[block] *= __builtin_wasm_pmax_f32x4(own[block].at(away), Four(1e-4F));
            for (Four &weight : weights) weight /= total[0] + total[1] + total[2] + total[3];
        }
    }
};
} // namespace clips

// For each frame, the distance in steps at which the largest error is least.
EXPORT(least_errors) {
    Array<Real> found(host::number("frames"));
    clips::Errors errors(found.size, host::reals<Real>("steps")[0]);
    for (i32 frame = 0; frame < found.size; frame++) {
        clips::Away best = errors.best(frame, 16);
        found[frame] = {best[0], best[1], best[2]};
    }
    host::give("away", found);
}
