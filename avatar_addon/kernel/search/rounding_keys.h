// Quantise a shape key's remainders, for the recipes that codec/search/shape_key_search.py tries.
#pragma once
#include "../meshes/fields.h"

namespace keys {
// A key's exact offsets at some vertices, ascending.
struct ExactKey {
    Array<i32> vertices = host::take("vertices");
    Span<Double3> offsets = host::view<Double3>("offsets");
    i64 step = host::integer("step");
};

class Quantiser {
    // A shorter remainder, in steps, is dropped. That trades error for vertices that need not be coded.
    static constexpr double DEAD_ZONE = 0.8;
    static constexpr double EXCESS_PENALTY = 1e6;

    // The error that the rest pose already has. With a key at 1, the two together stay within the limit.
    Array<double> rest_errors = host::take<double>("drift");
    double limit = host::real("limit");

    // No remainder where the start will do; else the nearest grid point that keeps the vertex within the limit.
    Int3 quantise(i32 vertex, const Int3 &start, const Double3 &wanted, i64 step) const {
        Double3 rest_error = rest_errors.as<Double3>()[vertex];
        auto error_with = [&](const Int3 &steps) {
            Int3 offset = start + steps * step;
            bool is_kept = 2 * offset.max_norm() >= step;
            return to_double(is_kept ? offset : Int3{}) - wanted;
        };
        Double3 exact = (wanted - to_double(start)) * (1.0 / double(step));
        Int3 best{};
        if (length(exact) >= DEAD_ZONE)
            for (i32 axis = 0; axis < 3; axis++) best[axis] = i64(nearest(exact[axis]));
        if (length(error_with(best) + rest_error) <= limit) return best;

        // The corners of the cell that holds the exact remainder, and of the one that would also undo the rest error.
        double least_cost = __builtin_inf();
        for (i32 undoes = 0; undoes < 2; undoes++) {
            Double3 centre = exact - rest_error * (undoes / double(step));
            for (i32 corner = 0; corner < 8; corner++) {
                Int3 steps;
                for (i32 axis = 0; axis < 3; axis++)
                    steps[axis] = i64(__builtin_floor(centre[axis])) + (corner >> (2 - axis) & 1);
                Double3 error = error_with(steps);
                double cost = length(error) + EXCESS_PENALTY * max(length(error + rest_error) - limit, 0.0);
                if (cost < least_cost) {
                    least_cost = cost;
                    best = steps;
                }
            }
        }
        return best;
    }

  public:
    Sum sum;

    // In steps, at the vertices of the region that the start or the key moves.
    Field remainder(Span<Offset> start, Region region, const ExactKey &key) const {
        Field found;
        i32 in_start = 0;
        i32 in_key = 0;
        while (in_start < start.size || in_key < key.vertices.size) {
            i32 next_of_start = in_start < start.size ? start[in_start].vertex : mesh.vertex_count;
            i32 next_of_key = in_key < key.vertices.size ? key.vertices[in_key] : mesh.vertex_count;
            i32 vertex = min(next_of_start, next_of_key);
            Int3 from{};
            if (next_of_start == vertex) {
                from = start[in_start].value;
                in_start++;
            }
            Double3 wanted{};
            if (next_of_key == vertex) {
                wanted = key.offsets[in_key];
                in_key++;
            }
            if (!is_in(region, vertex)) continue;
            Int3 steps = quantise(vertex, from, wanted, key.step);
            if (!steps.is_zero()) found.push({vertex, steps});
        }
        return found;
    }
};

inline Quantiser *quantiser;

struct Recipe {
    bool is_mixed = false;
    bool is_symmetric = false;
    Fields remainders = {};
    Field decoded = {};
    float bits = __builtin_inff();
};

inline Recipe try_recipe(const ExactKey &key, Span<Source> sources, bool is_symmetric) {
    constexpr i32 BITS_PER_VERTEX = 2;
    Recipe recipe{sources.size > 0, is_symmetric};
    recipe.decoded = quantiser->sum.build_key(sources, is_symmetric, key.step, [&](Span<Offset> start, Region region) {
        Field remainder = quantiser->remainder(start, region, key);
        recipe.remainders.push(remainder);
        return remainder;
    });
    i32 source_bits = host::integer("bits_per_source") * sources.size;
    recipe.bits = float(BITS_PER_VERTEX * recipe.remainders.vertices.size + source_bits);
    for (const Int3 &value : recipe.remainders.values)
        for (i64 part : value.parts) recipe.bits += log2(float(1 + abs(part)));
    return recipe;
}
} // namespace keys

EXPORT(start_rounding) {
    keys::finished.clear();
    keys::quantiser = new keys::Quantiser;
}

// Tries a key with and without its sources, and with and without symmetry. It keeps the cheapest, and gives its
// recipe, the remainders of its passes, and then what it decodes to.
EXPORT(round_key) {
    using namespace keys;
    ExactKey key;
    Array<i32> source_numbers = host::take("sources");
    Recipe best;
    auto try_both_ways = [&](Span<Source> sources) {
        for (i32 is_symmetric = 0; is_symmetric < 2; is_symmetric++) {
            Recipe recipe = try_recipe(key, sources, is_symmetric);
            if (recipe.bits < best.bits) best = move(recipe);
        }
    };
    try_both_ways({});
    if (source_numbers.size) try_both_ways(source_numbers.as<Source>());

    best.remainders.push(best.decoded);
    best.remainders.give();
    host::give("symmetric", best.is_symmetric);
    host::give("mixed", best.is_mixed);
    finished.push(move(best.decoded));
}
