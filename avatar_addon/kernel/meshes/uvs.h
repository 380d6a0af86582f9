// Texture coordinates, one for each wedge.
//
// The stencil gets one more term: the place that the wedge would have if its face were unfolded from 3D into the
// chart. A mirrored wedge may instead follow its twin, in whichever way served its neighbours best.
#pragma once
#include "repeats.h"
#include "wedges.h"
#include "weights.h"

constexpr i64 UV_LIMIT = 1 << 28;

class Uvs {
    static constexpr i32 LONG_EDGE = 12, LONG_KIND = 1 << 14, FROM_TWIN = 5;
    static constexpr i64 NEVER = 1 << 20;
    struct Uv {
        i64 u, v;
    };
    struct Unfolding {
        i32 hinge, beyond, hinge_weight, beyond_weight;
    };
    struct Scores {
        i64 of[4];
    };

    const Wedges &wedges;
    Span<i32> values;
    i64 one;
    Array<Stencil> stencils = find_stencils(wedges);
    Array<Unfolding> unfoldings{stencils.size};
    Array<i64> missed{stencils.size, 64};
    Array<Scores> scores{stencils.size};
    Scores last{};
    Integers model;
    WedgeRepeats repeats{stencils.size};
    Followers partners{version > 1 ? stencils.size : 0};
    Guesses lines[2] = {Guesses(28), Guesses(28)};
    bool in_line[2] = {};

    static u64 packed(i64 part) { return u64(part + 2 * UV_LIMIT) & 0xFFFFFFFF; }
    static u64 packed(Uv uv) { return packed(uv.u) << 32 | packed(uv.v); }
    static i64 unpacked(u64 part) { return i64(part & 0xFFFFFFFF) - 2 * UV_LIMIT; }

    // In charts that are laid out on lines, a coordinate is a neighbour's, or one that went with the same u before.
    i64 code_part(i32 wedge, i32 axis, i32 context, i64 expected, i64 guess, i64 u) {
        i64 value = values[2 * wedge + axis];
        if (version < 2) return model(8 * axis + context, expected, value - guess);
        const Stencil &stencil = stencils[wedge];
        auto of = [&](i32 other) { return other < 0 ? Followers::NONE : packed(values[2 * other + axis]); };
        u64 key = Followers::key_of(axis, axis ? packed(u) : packed(guess)),
            options[] = {partners.after(key), of(stencil.base), of(stencil.places[SIDE])};
        if (context >= FROM_TWIN && expected < 16) options[0] = options[1] = options[2] = Followers::NONE;
        if (u64 first = options[1]; abs(unpacked(first) - guess) > abs(unpacked(options[2]) - guess))
            options[1] = options[2], options[2] = first;
        i32 nearness = min(bits(16 * abs(unpacked(options[1]) - guess) / (expected + 16)), 3);
        u64 found = lines[axis].code({options, 3}, in_line[axis], nearness * 2 + (context == ALONE), packed(value));
        value = found ? unpacked(found) : guess + model(8 * axis + context, expected, value - guess);
        in_line[axis] = lines[axis].learn({options, 3}, in_line[axis], packed(value));
        partners.keep(key, packed(value));
        return value - guess;
    }

    Uv at(i32 wedge) const { return {values[2 * wedge], values[2 * wedge + 1]}; }
    const Whole &point(i32 wedge) const { return mesh.points[mesh.corners[wedges.firsts[wedge]]]; }

    // Weights in units of ONE. A hinge that is long enough for them to be accurate makes a kind of its own.
    void unfold(i32 wedge) {
        Stencil &stencil = stencils[wedge];
        if (stencil.class_of() >= NEIGHBOUR) return;
        i32 hinge = stencil.class_of() == ACROSS_EDGE ? FAR : SIDE,
            beyond = stencil.class_of() == IN_QUAD ? FAR : BEHIND_BASE;
        Whole base = point(stencil.base), edge = point(stencil.places[hinge]) - base, along = direction(edge);
        Whole side = point(wedge) - base, known = point(stencil.places[beyond]) - base;
        auto height = [&](const Whole &vector) {
            Whole sideways = clip(cross(vector, along) >> 8, 1 << 24);
            return isqrt(dot(sideways, sideways));
        };
        i64 span = max(dot(edge, along), 1), ratio = min(divide(height(side) * ONE, max(height(known), 1)), 8 * ONE);
        i64 weight = clip(divide(dot(side, along) * ONE + dot(known, along) * ratio, span), -8 * ONE, 8 * ONE);
        unfoldings[wedge] = {hinge, beyond, i32(weight), i32(-ratio)};
        if (span >= LONG_EDGE * ONE) stencil.kind |= LONG_KIND;
    }

    Examples examples() const {
        Examples found(2, stencils.size);
        for (i32 wedge = 0; encoding && wedge < stencils.size; wedge++) {
            if (wedges.twins[wedge] >= 0) continue;
            auto [hinge, beyond, a, b] = unfoldings[wedge];
            for (auto &row :
                 found.add(stencils[wedge], wedge, [&](i32 other, i32 axis) { return values[2 * other + axis]; }))
                row.terms[PLACES] = (row.terms[hinge] * float(a) + row.terms[beyond] * float(b)) / ONE;
        }
        return found;
    }

    Uv predict(i32 wedge, const Weights &weights) const {
        const Stencil &stencil = stencils[wedge];
        Uv sum{ONE / 2, ONE / 2};
        auto add = [&](i32 other, i64 share) { sum.u += share * at(other).u, sum.v += share * at(other).v; };
        weights.spread(stencil, [&](i32 other, i32 share) { add(other, share * (ONE / WEIGHT_ONE)); });
        if (i32 gain = weights.of(stencil)[PLACES]; gain && stencil.class_of() < NEIGHBOUR) {
            auto [hinge, beyond, a, b] = unfoldings[wedge];
            a = gain * a >> 6, b = gain * b >> 6;
            add(stencil.places[hinge], a), add(stencil.places[beyond], b), add(stencil.base, -a - b);
        }
        return {sum.u >> 12, sum.v >> 12};
    }

    // The twin's chart moved, flipped left to right, or reflected about any line. Guides are neighbours with twins.
    void follow_twin(i32 wedge, i32 first_guide, i32 last_guide, Uv *guesses) const {
        Uv twin = at(wedges.twins[wedge]);
        if (last_guide < 0) return guesses[0] = guesses[2] = twin, void(guesses[1] = {one - twin.u, twin.v});
        Uv a = at(last_guide), s = at(wedges.twins[last_guide]), b = at(first_guide), r = at(wedges.twins[first_guide]);
        i64 du = twin.u - s.u, dv = twin.v - s.v, bu = b.u - a.u, bv = b.v - a.v, ru = r.u - s.u, rv = r.v - s.v;
        guesses[0] = {a.u + du, a.v + dv}, guesses[1] = {a.u - du, a.v + dv}, guesses[2] = {a.u + du, a.v - dv};
        i64 square = ru * ru + rv * rv, cos = bu * ru - bv * rv, sin = bu * rv + bv * ru;
        if (square && abs(bu) + abs(bv) + abs(ru) + abs(rv) + abs(du) + abs(dv) < 1 << 16)
            guesses[2] = {a.u + divide(cos * du + sin * dv, square), a.v + divide(sin * du - cos * dv, square)};
    }

    void code(i32 wedge, Uv guess) {
        Span<i32> ring = wedges.earlier(wedge);
        i64 at_base = missed[max(stencils[wedge].base, 0)], expected = 0;
        i32 context = stencils[wedge].class_of(), guides = 0, first_guide = -1, last_guide = -1;
        for (i32 other : ring) {
            expected += missed[other];
            if (wedges.twins[other] >= 0) last_guide = other, first_guide = guides++ ? first_guide : other;
        }
        expected = ring.size ? expected / ring.size : at_base;
        Uv guesses[4] = {guess};
        if (wedges.twins[wedge] >= 0) {
            follow_twin(wedge, first_guide, last_guide, guesses + 1);
            if (guides) last = scores[last_guide];
            i32 best = 1;
            for (i32 option = 2; option <= 4; option++)
                if (last.of[option & 3] < last.of[best]) best = option & 3;
            if (best) guess = guesses[best], context = FROM_TWIN + min(guides, 2), expected = last.of[best] >> 1;
        }
        expected = context == ALONE ? 2 * one : context == NEIGHBOUR ? 4 * expected : expected;
        u64 repeat = repeats.code(wedge, stencils[wedge], wedges.twins[wedge] >= 0 ? packed(guess) : Followers::NONE,
                                  packed(at(wedge)));
        i64 du = repeat ? unpacked(repeat >> 32) - guess.u : code_part(wedge, 0, context, expected, guess.u, 0);
        i64 dv = repeat ? unpacked(repeat) - guess.v
                        : code_part(wedge, 1, context, (2 * expected + 16 * abs(du)) / 3, guess.v, guess.u + du);
        i64 u = guess.u + du, v = guess.v + dv, size = 8 * (abs(du) + abs(dv));
        require(abs(u) + abs(v) < UV_LIMIT, "a texture coordinate lies too far away");
        values[2 * wedge] = i32(u), values[2 * wedge + 1] = i32(v);
        repeats.learn(wedge, packed(Uv{u, v}));
        missed[wedge] = context == ALONE || context == FROM_TWIN ? at_base
                        : context == NEIGHBOUR                   ? size >> 2
                                                                 : (expected + size) >> 1;
        if (wedges.twins[wedge] < 0) return;
        for (i32 option = 0; option < 4 && context != FROM_TWIN; option++)
            last.of[option] =
                (last.of[option] >> 1) + min(NEVER, 8 * (abs(u - guesses[option].u) + abs(v - guesses[option].v)));
        scores[wedge] = last;
    }

  public:
    // Pairs of integers, `side` to the unit square's side.
    Uvs(const Wedges &over, Span<i32> pairs, i64 side) : wedges(over), values(pairs), one(side) {
        for (i32 wedge = 0; wedge < stencils.size; wedge++) unfold(wedge);
        Weights weights(stencils, examples(), PLACES + 1);
        for (i32 wedge = 0; wedge < stencils.size; wedge++) code(wedge, predict(wedge, weights));
    }
};
