// Texture coordinates, one for each wedge.
//
// The stencil gets one more term: the place that the wedge would have if its face were unfolded from 3D into the
// chart. A mirrored wedge may instead follow its twin, in whichever way served its neighbours best.
#pragma once
#include "repeats.h"
#include "wedges.h"
#include "weights.h"

constexpr i64 UV_LIMIT = 1 << 28;

struct Uv {
    i64 u, v;

    Uv operator+(Uv other) const { return {u + other.u, v + other.v}; }
    Uv operator-(Uv other) const { return {u - other.u, v - other.v}; }
    Uv operator*(i64 factor) const { return {u * factor, v * factor}; }
    i64 l1_norm() const { return abs(u) + abs(v); }
};

class UvCoder {
    // What predicts a wedge: its stencil, or its twin's chart, moved, flipped left to right or reflected in any line.
    enum Predictor { STENCIL, MOVED, FLIPPED, REFLECTED, PREDICTORS };
    // A wedge's context is its stencil's class, or this plus its number of guides: earlier neighbours with twins.
    static constexpr i32 FROM_TWIN = ALONE + 1;
    static constexpr i32 MOST_GUIDES = 2;
    static constexpr i32 CONTEXTS = FROM_TWIN + MOST_GUIDES + 1;
    static constexpr i32 LEAST_LINE_HIT_PERCENT = 28;

    // Two places of a stencil: the far end of the edge about which the face unfolds, and a vertex off that edge.
    // Their weights, as shares of ONE, give the wedge's place in the plane.
    struct Unfolding {
        i32 hinge;
        i32 beyond;
        i32 hinge_weight;
        i32 beyond_weight;
    };
    // How far off each predictor has lately been.
    struct Scores {
        i64 of[PREDICTORS];
    };
    struct Guides {
        i32 count = 0;
        i32 first = -1;
        i32 last = -1;
    };

    const Wedges &wedges;
    Span<i32> values;
    i64 steps_per_side;
    Array<Stencil> stencils = find_stencils(wedges);
    Array<Unfolding> unfoldings{stencils.size};
    // In sixteenths.
    Array<i64> residual_sizes{stencils.size, 4 * SIZE_ONE};
    Array<Scores> scores{stencils.size};
    Scores last_scores{};
    Integers model;
    WedgeRepeats repeats{stencils.size};
    // For repeats of a single coordinate, by axis.
    Followers coordinate_followers{version_has_repeats() ? stencils.size : 0};
    Guesses lines[2] = {Guesses(LEAST_LINE_HIT_PERCENT), Guesses(LEAST_LINE_HIT_PERCENT)};
    bool was_in_line[2] = {};

    // The offset keeps a packed value from being NO_VALUE.
    static u64 packed(i64 coordinate) { return u32(coordinate + 2 * UV_LIMIT); }
    static u64 packed(Uv uv) { return packed(uv.u) << 32 | packed(uv.v); }
    static i64 unpacked(u64 coordinate) { return i64(u32(coordinate)) - 2 * UV_LIMIT; }

    // Of a residual's two coordinates, in sixteenths.
    static i64 mean_size(Uv residual) { return SIZE_ONE / 2 * residual.l1_norm(); }

    i32 &coordinate(i32 wedge, i32 axis) const { return values[2 * wedge + axis]; }
    Uv uv_at(i32 wedge) const { return {coordinate(wedge, 0), coordinate(wedge, 1)}; }
    const Int3 &position(i32 wedge) const { return mesh.points[mesh.corners[wedges.first_corners[wedge]]]; }

    // A vector's distance from the line along a direction, in sixteenths of a grid step.
    static i64 distance_from_line(const Int3 &vector, const Int3 &along) {
        constexpr i64 LARGEST_PART = 1 << 24;
        return length(clip(cross(vector, along) >> (ONE_BITS - 4), LARGEST_PART));
    }

    void unfold(i32 wedge) {
        constexpr i64 LARGEST_WEIGHT = 8 * ONE;
        // A hinge that is long enough for accurate weights makes a kind of its own.
        constexpr i64 LONG_HINGE_STEPS = 12;
        Stencil &stencil = stencils[wedge];
        if (stencil.class_of() >= NEIGHBOUR) return;
        i32 hinge = stencil.class_of() == ACROSS_EDGE ? FAR : SIDE;
        i32 beyond = stencil.class_of() == IN_QUAD ? FAR : BEHIND_BASE;

        Int3 base = position(stencil.base);
        Int3 to_hinge = position(stencil.places[hinge]) - base;
        Int3 to_beyond = position(stencil.places[beyond]) - base;
        Int3 to_wedge = position(wedge) - base;
        Int3 along = direction(to_hinge);
        i64 hinge_length = max(dot(to_hinge, along), 1);

        i64 own_height = distance_from_line(to_wedge, along);
        i64 beyond_height = max(distance_from_line(to_beyond, along), 1);
        i64 height_ratio = min(divide(own_height * ONE, beyond_height), LARGEST_WEIGHT);
        i64 distance_along = dot(to_wedge, along) * ONE + dot(to_beyond, along) * height_ratio;
        i64 hinge_weight = clip(divide(distance_along, hinge_length), -LARGEST_WEIGHT, LARGEST_WEIGHT);
        unfoldings[wedge] = {hinge, beyond, i32(hinge_weight), i32(-height_ratio)};
        if (hinge_length >= LONG_HINGE_STEPS * ONE) stencil.kind |= LONG_HINGE;
    }

    Examples examples() const {
        Examples found(2, stencils.size);
        auto value = [&](i32 wedge, i32 axis) { return coordinate(wedge, axis); };
        for (i32 wedge = 0; encoding && wedge < stencils.size; wedge++) {
            if (wedges.twins[wedge] >= 0) continue;
            auto [hinge, beyond, hinge_weight, beyond_weight] = unfoldings[wedge];
            for (Examples::Row &row : found.add(stencils[wedge], wedge, value)) {
                float unfolded = row.terms[hinge] * float(hinge_weight) + row.terms[beyond] * float(beyond_weight);
                row.terms[EXTRA_TERM] = unfolded / ONE;
            }
        }
        return found;
    }

    Uv predict_by_stencil(i32 wedge, const Weights &weights) const {
        const Stencil &stencil = stencils[wedge];
        Uv sum{ONE / 2, ONE / 2};
        auto add = [&](i32 other, i64 weight) { sum = sum + uv_at(other) * weight; };
        weights.for_each_vertex(stencil, [&](i32 other, i32 weight) { add(other, weight * (ONE / WEIGHT_ONE)); });
        i32 gain = weights.of(stencil)[EXTRA_TERM];
        if (gain && stencil.class_of() < NEIGHBOUR) {
            const Unfolding &unfolding = unfoldings[wedge];
            i32 hinge_weight = gain * unfolding.hinge_weight >> WEIGHT_BITS;
            i32 beyond_weight = gain * unfolding.beyond_weight >> WEIGHT_BITS;
            add(stencil.places[unfolding.hinge], hinge_weight);
            add(stencil.places[unfolding.beyond], beyond_weight);
            add(stencil.base, -hinge_weight - beyond_weight);
        }
        return {sum.u >> ONE_BITS, sum.v >> ONE_BITS};
    }

    Guides guides_of(i32 wedge) const {
        Guides guides;
        for (i32 other : wedges.earlier(wedge)) {
            if (wedges.twins[other] < 0) continue;
            if (!guides.count) guides.first = other;
            guides.last = other;
            guides.count++;
        }
        return guides;
    }

    // Fills in all predictions but the stencil's.
    void predict_by_twin(i32 wedge, const Guides &guides, Uv *predictions) const {
        // Keeps the products below from growing too large.
        constexpr i64 REFLECTION_REACH = 1 << 16;
        Uv twin = uv_at(wedges.twins[wedge]);
        if (!guides.count) {
            predictions[MOVED] = twin;
            predictions[FLIPPED] = {steps_per_side - twin.u, twin.v};
            predictions[REFLECTED] = twin;
            return;
        }
        Uv anchor = uv_at(guides.last);
        Uv twin_anchor = uv_at(wedges.twins[guides.last]);
        Uv step = twin - twin_anchor;
        predictions[MOVED] = anchor + step;
        predictions[FLIPPED] = anchor + Uv{-step.u, step.v};
        predictions[REFLECTED] = anchor + Uv{step.u, -step.v};

        // Two guides fix the reflection: it takes the edge between their twins to the edge between them.
        Uv edge = uv_at(guides.first) - anchor;
        Uv twin_edge = uv_at(wedges.twins[guides.first]) - twin_anchor;
        i64 square = twin_edge.u * twin_edge.u + twin_edge.v * twin_edge.v;
        if (!square || edge.l1_norm() + twin_edge.l1_norm() + step.l1_norm() >= REFLECTION_REACH) return;
        i64 cos = edge.u * twin_edge.u - edge.v * twin_edge.v;
        i64 sin = edge.u * twin_edge.v + edge.v * twin_edge.u;
        Uv reflected_step{divide(cos * step.u + sin * step.v, square), divide(sin * step.u - cos * step.v, square)};
        predictions[REFLECTED] = anchor + reflected_step;
    }

    // In a tie, the stencil comes last.
    i32 best_predictor() const {
        i32 best = MOVED;
        if (last_scores.of[FLIPPED] < last_scores.of[best]) best = FLIPPED;
        if (last_scores.of[REFLECTED] < last_scores.of[best]) best = REFLECTED;
        if (last_scores.of[STENCIL] < last_scores.of[best]) best = STENCIL;
        return best;
    }

    void update_scores(Uv uv, const Uv *predictions) {
        constexpr i64 LARGEST_SIZE = 1 << 20;
        for (i32 predictor = 0; predictor < PREDICTORS; predictor++) {
            i64 &score = last_scores.of[predictor];
            score = (score >> 1) + min(LARGEST_SIZE, mean_size(uv - predictions[predictor]));
        }
    }

    i64 size_at_base(i32 wedge) const { return residual_sizes[max(stencils[wedge].base, 0)]; }

    i64 expected_of_stencil(i32 wedge) const {
        i32 stencil_class = stencils[wedge].class_of();
        if (stencil_class == ALONE) return 2 * steps_per_side;
        Span<i32> ring = wedges.earlier(wedge);
        i64 sum = 0;
        for (i32 other : ring) sum += residual_sizes[other];
        i64 mean = ring.size ? sum / ring.size : size_at_base(wedge);
        return stencil_class == NEIGHBOUR ? 4 * mean : mean;
    }

    // In charts that are laid out on lines, a coordinate is a neighbour's, or one that went with the same u before.
    // `known_u` is the wedge's own u, or for u itself its prediction.
    i64 code_coordinate(i32 wedge, i32 axis, i32 context, i64 expected, i64 prediction, i64 known_u) {
        i64 value = coordinate(wedge, axis);
        i32 model_context = Context(axis).digit(context, CONTEXTS);
        if (!version_has_repeats()) return prediction + model.code(model_context, expected, value - prediction);

        auto packed_at = [&](i32 other) { return other < 0 ? NO_VALUE : packed(coordinate(other, axis)); };
        auto distance = [&](u64 option) { return abs(unpacked(option) - prediction); };
        u64 key = Followers::key_of(axis, packed(known_u));
        u64 follower = NO_VALUE;
        u64 nearer = NO_VALUE;
        u64 further = NO_VALUE;
        bool twin_is_reliable = context >= FROM_TWIN && expected < SIZE_ONE;
        if (!twin_is_reliable) {
            follower = coordinate_followers.after(key);
            nearer = packed_at(stencils[wedge].base);
            further = packed_at(stencils[wedge].places[SIDE]);
            if (distance(nearer) > distance(further)) swap(nearer, further);
        }
        u64 storage[] = {follower, nearer, further};
        Span<u64> options{storage, 3};

        i32 remoteness = min(bits(SIZE_ONE * distance(nearer) / (expected + SIZE_ONE)), 3);
        i32 line_context = Context(remoteness).flag(context == ALONE);
        u64 repeat = lines[axis].code(options, was_in_line[axis], line_context, packed(value));
        if (repeat != NO_VALUE) value = unpacked(repeat);
        else value = prediction + model.code(model_context, expected, value - prediction);
        was_in_line[axis] = lines[axis].learn(options, was_in_line[axis], packed(value));
        coordinate_followers.keep(key, packed(value));
        return value;
    }

    Uv code_uv(i32 wedge, i32 context, i64 expected, Uv prediction) {
        u64 from_twin = wedges.twins[wedge] >= 0 ? packed(prediction) : NO_VALUE;
        u64 repeat = repeats.code(wedge, stencils[wedge], from_twin, packed(uv_at(wedge)));
        Uv uv;
        if (repeat != NO_VALUE) {
            uv = {unpacked(repeat >> 32), unpacked(repeat)};
        } else {
            uv.u = code_coordinate(wedge, 0, context, expected, prediction.u, prediction.u);
            i64 expected_of_v = (2 * expected + sixteenths(uv.u - prediction.u)) / 3;
            uv.v = code_coordinate(wedge, 1, context, expected_of_v, prediction.v, uv.u);
        }
        require(uv.l1_norm() < UV_LIMIT, "a texture coordinate lies too far away");
        coordinate(wedge, 0) = i32(uv.u);
        coordinate(wedge, 1) = i32(uv.v);
        repeats.learn(wedge, packed(uv));
        return uv;
    }

    void code_wedge(i32 wedge, const Weights &weights) {
        Uv predictions[PREDICTORS] = {predict_by_stencil(wedge, weights)};
        i32 predictor = STENCIL;
        i32 context = stencils[wedge].class_of();
        bool has_twin = wedges.twins[wedge] >= 0;
        if (has_twin) {
            Guides guides = guides_of(wedge);
            predict_by_twin(wedge, guides, predictions);
            if (guides.count) last_scores = scores[guides.last];
            predictor = best_predictor();
            if (predictor != STENCIL) context = FROM_TWIN + min(guides.count, MOST_GUIDES);
        }
        i64 expected = predictor == STENCIL ? expected_of_stencil(wedge) : last_scores.of[predictor] >> 1;
        Uv uv = code_uv(wedge, context, expected, predictions[predictor]);

        // The first wedge of a chart says nothing of how well its neighbours will be predicted.
        i64 size = mean_size(uv - predictions[predictor]);
        if (context == ALONE || context == FROM_TWIN) residual_sizes[wedge] = size_at_base(wedge);
        else if (context == NEIGHBOUR) residual_sizes[wedge] = size >> 2;
        else residual_sizes[wedge] = (expected + size) >> 1;
        if (!has_twin) return;
        if (context != FROM_TWIN) update_scores(uv, predictions);
        scores[wedge] = last_scores;
    }

  public:
    // Two integers for each wedge, `steps` to the unit square's side.
    UvCoder(const Wedges &over, Span<i32> pairs, i64 steps) : wedges(over), values(pairs), steps_per_side(steps) {}

    void code() {
        for (i32 wedge = 0; wedge < stencils.size; wedge++) unfold(wedge);
        Weights weights(stencils, examples(), /*has_extra_term=*/true);
        for (i32 wedge = 0; wedge < stencils.size; wedge++) code_wedge(wedge, weights);
    }
};
