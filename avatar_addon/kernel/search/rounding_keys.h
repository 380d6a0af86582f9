// Round a shape key's remainders, for the recipes that search/shape_key_search.py tries.
#pragma once
#include "../meshes/fields.h"

namespace keys {
struct Rounding {
    Sum sum;
    // The error that the rest pose already has. With a key at 1, the two together stay within the limit.
    Array<double> drift = host::take<double>("drift");
    double limit = host::reals("limit")[0];

    // No remainder where the start will do; else the nearest grid point that keeps the vertex within the limit.
    Whole round(i32 vertex, const Whole &start, const Real &wanted, i64 step) const {
        Real own{drift[3 * vertex], drift[3 * vertex + 1], drift[3 * vertex + 2]};
        Real exact = (wanted - real(start)) * (1.0 / double(step));
        auto miss = [&](const Whole &steps) {
            Whole reached = start + steps * step;
            return real(2 * reached.largest() >= step ? reached : Whole{}) - wanted;
        };
        Whole best{};
        for (i32 axis = 0; axis < 3 && length(exact) >= 0.8; axis++) best[axis] = i64(nearest(exact[axis]));
        if (length(miss(best) + own) <= limit) return best;
        double least = __builtin_inf();
        for (i32 option = 0; option < 16; option++) {
            Real centre = exact - own * ((option >> 3) / double(step));
            Whole steps;
            for (i32 axis = 0; axis < 3; axis++)
                steps[axis] = i64(__builtin_floor(centre[axis])) + (option >> (2 - axis) & 1);
            double cost = length(miss(steps)) + 1e6 * max(length(miss(steps) + own) - limit, 0.0);
            if (cost < least) least = cost, best = steps;
        }
        return best;
    }

    Field remainder(Span<Offset> start, i32 side, Span<i32> vertices, Span<Real> offsets, i64 step) const {
        Field found;
        for (i32 a = 0, b = 0; a < start.size || b < vertices.size;) {
            i32 first = a < start.size ? start[a].vertex : mesh.vertex_count;
            i32 second = b < vertices.size ? vertices[b] : mesh.vertex_count, vertex = min(first, second);
            Whole from = first == vertex ? start[a++].value : Whole{};
            Real wanted = second == vertex ? offsets[b++] : Real{};
            if (side >= 0 && mesh.follows_twin(vertex) != side) continue;
            if (Whole steps = round(vertex, from, wanted, step); steps != Whole{}) found.push({vertex, steps});
        }
        return found;
    }
};

inline Rounding *rounding;
} // namespace keys

EXPORT(start_rounding) {
    keys::finished.clear();
    keys::rounding = new keys::Rounding;
}

// Tries a key with and without its sources, and with and without symmetry. It keeps the cheapest, and gives its
// recipe, the remainders of its passes, and then what it decodes to.
EXPORT(round_key) {
    using namespace keys;
    Array<i32> vertices = host::take("vertices"), sources = host::take("sources");
    i32 step = host::number("step"), chosen = 0;
    float least = __builtin_inff();
    Fields best;
    Field result;
    for (i32 option = 0; option < (sources.size ? 4 : 2); option++) {
        Span<Ingredient> ingredients{reinterpret_cast<Ingredient *>(sources.items), option >> 1 ? sources.size / 2 : 0};
        Fields passes;
        Field key = rounding->sum.cook(ingredients, option & 1, step, [&](Span<Offset> start, i32 side) {
            Field remainder = rounding->remainder(start, side, vertices, host::reals<Real>("offsets"), step);
            passes.push(remainder);
            return remainder;
        });
        auto cost = float(2 * passes.vertices.size + host::number("bits_per_source") * ingredients.size);
        for (const Whole &value : passes.values)
            for (i64 part : value.parts) cost += log2(float(1 + abs(part)));
        if (cost < least) least = cost, chosen = option, best = move(passes), result = move(key);
    }
    best.push(result), best.give();
    finished.push(move(result));
    host::give("symmetric", chosen & 1), host::give("mixed", chosen >> 1);
}
