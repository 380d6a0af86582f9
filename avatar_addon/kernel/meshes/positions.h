// Vertex positions on a grid, and the corner at which each face begins.
//
// A vertex whose mirror twin is known is that twin's image, plus the asymmetry of its neighbours. Any other comes
// from its stencil. Its miss lies mostly in the surface, so the axis nearest the normal is coded last and predicted
// from the other two.
#pragma once
#include "connectivity.h"
#include "weights.h"

namespace positions {
constexpr i64 COORDINATE_LIMIT = 1 << 22;

class Mirror {
    struct Asymmetry {
        Whole offset;
        i64 missed;
        bool known;
    };
    Array<Asymmetry> found{mesh.vertex_count};
    Asymmetry last{};
    Flags flags;
    Integers model;
    bool was_on_plane = true;

  public:
    bool on_plane(const Whole &point) { return was_on_plane = flags(-1 - was_on_plane, point[mesh.axis] == 0); }

    Whole code(i32 vertex, const Whole &image, const Whole &point) {
        Whole guess{}, offset{};
        i64 missed = 0, total = 0;
        i32 known = 0, uneven = 0;
        for (i32 other : mesh.earlier(vertex))
            if (const Asymmetry &near = found[other]; near.known)
                guess += near.offset, missed += near.missed, known++, uneven += near.offset != Whole{};
        if (known) guess = divide(guess, known), missed /= known;
        else guess = last.offset, missed = last.missed, uneven = guess != Whole{};
        if (flags((min(known, 2) * 3 + min(uneven, 2)) * 3 + i32(min(2, guess.sum_of_sizes())), point != image))
            for (i32 axis = 0; axis < 3; axis++) {
                i64 miss = model(min(known, 2), missed + 2 * total + 2, point[axis] - image[axis] - guess[axis]);
                offset[axis] = guess[axis] + miss, total += abs(miss);
            }
        found[vertex] = last = {offset, (3 * missed + 16 * total) / 6, true};
        return image + offset;
    }
};

class Points {
    // How far a vertex was missed in the surface and off it, in sixteenths.
    struct Miss {
        i64 flat, steep;
    };
    Span<Whole> points;
    Array<Miss> misses{points.size, {64, 32}};
    Mirror mirror;
    Integers model;

    Miss usual_miss(i32 vertex) const {
        Span<i32> ring = mesh.earlier(vertex);
        if (!ring.size) return misses[max(vertex - 1, 0)];
        Miss sum{};
        for (i32 other : ring) sum.flat += misses[other].flat, sum.steep += misses[other].steep;
        return {sum.flat / ring.size, sum.steep / ring.size};
    }

    Whole code(i32 vertex, Whole guess) {
        const Stencil &stencil = mesh.stencils[vertex];
        Whole point = points[vertex], normal{};
        i32 kind = stencil.class_of(), partner = stencil.places[stencil.places[FAR] >= 0 ? FAR : SIDE];
        i64 reach = 0;
        if (partner >= 0) {
            Whole u = guess - points[stencil.base], v = points[partner] - points[stencil.base];
            reach = u.sum_of_sizes() + v.sum_of_sizes();
            if (reach < 1 << 14) normal = cross(u, v);
        }
        i64 x = abs(normal[0]), y = abs(normal[1]), z = abs(normal[2]);
        i32 k = x > y && x > z ? 0 : y > z ? 1 : 2, i = k == 0, j = k == 2 ? 1 : 2;
        auto [flat, steep] = usual_miss(vertex);
        flat = (3 * flat + reach + 2) >> 2, steep = (6 * steep + reach + 4) >> 3;
        if (kind >= NEIGHBOUR) flat = steep = kind == ALONE ? 1024 : 4 * flat;
        i32 pinned = mesh.twins[vertex] == vertex && mirror.on_plane(point) ? mesh.axis : -1;
        auto miss = [&](i32 axis, i32 turn, i64 expected) {
            i64 found = axis == pinned ? -guess[axis] : model(5 * turn + kind, expected, point[axis] - guess[axis]);
            guess[axis] += found;
            require(abs(guess[axis]) < COORDINATE_LIMIT, "a vertex lies too far away");
            return found;
        };
        i64 first = miss(i, 0, flat), second = miss(j, 1, flat = (3 * flat + 16 * abs(first)) >> 2);
        if (normal[k]) guess[k] += floored(normal[k] - 2 * (normal[i] * first + normal[j] * second), 2 * normal[k]);
        i64 missed = 8 * (abs(first) + abs(second)), third = 16 * abs(miss(k, 2, steep = (6 * steep + missed) >> 3));
        if (kind < NEIGHBOUR) misses[vertex] = {(flat + missed) >> 1, (steep + third) >> 1};
        else if (kind == NEIGHBOUR) misses[vertex] = {(missed + third) >> 3, (missed + third) >> 3};
        return guess;
    }

  public:
    explicit Points(Span<Whole> values) : points(values) {
        Examples examples(3, points.size);
        for (i32 vertex = 0; encoding && vertex < points.size; vertex++)
            if (!mesh.follows_twin(vertex))
                examples.add(mesh.stencils[vertex], vertex, [&](i32 other, i32 axis) { return points[other][axis]; });
        Weights weights(mesh.stencils, examples);
        for (i32 vertex = 0; vertex < points.size; vertex++) {
            if (i32 twin = mesh.twins[vertex]; mesh.follows_twin(vertex)) {
                points[vertex] = mirror.code(vertex, points[twin].mirrored(mesh.axis), points[vertex]);
                misses[vertex] = misses[twin];
            } else {
                points[vertex] = code(vertex, weights.predict(mesh.stencils[vertex], points));
            }
            require(points[vertex].sum_of_sizes() < COORDINATE_LIMIT, "a vertex lies too far away");
        }
    }
};

// How many corners further on each face begins. That decides a quad's diagonal, and how a larger face is filled.
inline void code_turns(Span<i32> turns) {
    Flags flags;
    Array<u8> agreed(turns.size, true);
    for (i32 face = 0; face < turns.size; face++) {
        if (mesh.sizes[face] != 4) continue;
        i32 start = mesh.starts[face], twin = mesh.twin_of_face(face), votes = 0, voter = -1;
        Span<i32> quad = mesh.corners.part(start, 4);
        Whole ac = mesh.points[quad[0]] - mesh.points[quad[2]], bd = mesh.points[quad[1]] - mesh.points[quad[3]];
        i64 first = dot(ac, ac), second = dot(bd, bd);
        i32 context = (8 * first > 7 * second) + (first > second) + (7 * first > 8 * second);
        for (i32 side = 0; side < 4 && votes < 2; side++) {
            i32 across = mesh.opposite[start + side], other = via(mesh.faces, across);
            if (u32(other) >= u32(face) || mesh.sizes[other] != 4) continue;
            context = context * 3 + 1 + (turns[other] ^ ((across - mesh.starts[other] + side) & 1));
            if (!votes++) voter = other;
        }
        context = context * 3 + votes;
        if (twin >= 0) context = (context * 2 + turns[twin]) * 2 + (!votes || agreed[voter]);
        turns[face] = flags(context * 2 + (twin >= 0), turns[face]);
        agreed[face] = twin < 0 || turns[face] == turns[twin];
    }
    for (i32 face = 0; face < turns.size; face++)
        if (mesh.sizes[face] > 4) turns[face] = coder::below(mesh.sizes[face], turns[face]);
}
} // namespace positions

EXPORT(positions) {
    coder::open();
    mesh.points = encoding ? host::take<Whole>("points") : Array<Whole>(mesh.vertex_count);
    Column<i32> turns("turns", mesh.sizes.size);
    positions::Points points(mesh.points);
    positions::code_turns(turns);
    coder::close();
    if (!encoding) host::give("points", mesh.points);
}
