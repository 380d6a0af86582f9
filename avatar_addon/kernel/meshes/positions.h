// Vertex positions on a grid, and the corner at which each face begins.
//
// A vertex whose mirror twin is known is that twin's image, plus the asymmetry of its neighbours. Any other comes
// from its stencil. Its residual lies mostly in the surface, so the axis nearest the normal is coded last and predicted
// from the other two.
#pragma once
#include "topology.h"
#include "weights.h"

namespace positions {
constexpr i64 COORDINATE_LIMIT = 1 << 22;

class MirrorCoder {
    struct Asymmetry {
        // From the twin's image.
        Int3 offset;
        // In sixteenths.
        i64 residual_size;
        bool is_known;
    };
    Array<Asymmetry> asymmetries{mesh.vertex_count};
    Asymmetry last{};
    Flags flags;
    Integers model;
    bool was_on_plane = true;

  public:
    bool code_is_on_plane(const Int3 &point) {
        was_on_plane = flags.code(Context(was_on_plane).negative(), point[mesh.axis] == 0);
        return was_on_plane;
    }

    Int3 code(i32 vertex, const Int3 &image, const Int3 &point) {
        Int3 prediction{};
        i64 expected = 0;
        i32 known = 0;
        i32 asymmetric = 0;
        for (i32 other : mesh.earlier(vertex)) {
            const Asymmetry &neighbour = asymmetries[other];
            if (!neighbour.is_known) continue;
            prediction += neighbour.offset;
            expected += neighbour.residual_size;
            known++;
            if (!neighbour.offset.is_zero()) asymmetric++;
        }
        if (known) {
            prediction = divide(prediction, known);
            expected /= known;
        } else {
            prediction = last.offset;
            expected = last.residual_size;
            asymmetric = !prediction.is_zero();
        }

        Int3 offset{};
        i64 total_size = 0;
        Context context(min(known, 2));
        if (flags.code(context.capped(asymmetric, 2).capped(prediction.l1_norm(), 2), point != image))
            for (i32 axis = 0; axis < 3; axis++) {
                i64 residual = point[axis] - image[axis] - prediction[axis];
                residual = model.code(context, expected + 2 * total_size + 2, residual);
                offset[axis] = prediction[axis] + residual;
                total_size += abs(residual);
            }
        // Halfway from what was expected to the three axes' mean.
        last = {offset, (3 * expected + SIZE_ONE * total_size) / 6, true};
        asymmetries[vertex] = last;
        return image + offset;
    }
};

class PointCoder {
    // The sizes of residuals along the surface and off it, in sixteenths.
    struct Sizes {
        i64 tangential;
        i64 normal;
    };
    // The plane through the prediction, the base and one more vertex of the stencil.
    struct Plane {
        // Zero if there is no such plane.
        Int3 normal;
        // How far the other two are from the base, together.
        i64 reach;
    };
    // In the order in which they are coded.
    struct Axes {
        i32 first;
        i32 second;
        i32 steepest;
    };

    Span<Int3> points;
    Array<Sizes> residual_sizes{points.size, {4 * SIZE_ONE, 2 * SIZE_ONE}};
    MirrorCoder mirror;
    Integers model;

    Plane plane_at(const Stencil &stencil, const Int3 &prediction) const {
        constexpr i64 REACH_LIMIT = 1 << 14;
        i32 partner = stencil.places[FAR] >= 0 ? stencil.places[FAR] : stencil.places[SIDE];
        if (partner < 0) return {};
        Int3 to_prediction = prediction - points[stencil.base];
        Int3 to_partner = points[partner] - points[stencil.base];
        i64 reach = to_prediction.l1_norm() + to_partner.l1_norm();
        return {reach < REACH_LIMIT ? cross(to_prediction, to_partner) : Int3{}, reach};
    }

    static Axes axes_for(const Int3 &normal) {
        i64 x = abs(normal[0]);
        i64 y = abs(normal[1]);
        i64 z = abs(normal[2]);
        if (x > y && x > z) return {1, 2, 0};
        if (y > z) return {0, 2, 1};
        return {0, 1, 2};
    }

    Sizes sizes_around(i32 vertex) const {
        Span<i32> ring = mesh.earlier(vertex);
        if (!ring.size) return residual_sizes[max(vertex - 1, 0)];
        Sizes sum{};
        for (i32 other : ring) {
            sum.tangential += residual_sizes[other].tangential;
            sum.normal += residual_sizes[other].normal;
        }
        return {sum.tangential / ring.size, sum.normal / ring.size};
    }

    // Like the neighbours', and larger in larger faces.
    Sizes expected_sizes(i32 vertex, i32 stencil_class, i64 reach) const {
        constexpr i64 WHEN_ALONE = 64 * SIZE_ONE;
        if (stencil_class == ALONE) return {WHEN_ALONE, WHEN_ALONE};
        Sizes around = sizes_around(vertex);
        i64 tangential = (3 * around.tangential + reach + 2) >> 2;
        if (stencil_class == NEIGHBOUR) return {4 * tangential, 4 * tangential};
        return {tangential, (6 * around.normal + reach + 4) >> 3};
    }

    // `point` starts as the stencil's prediction.
    Int3 code_predicted(i32 vertex, Int3 point) {
        const Stencil &stencil = mesh.stencils[vertex];
        i32 stencil_class = stencil.class_of();
        Int3 wanted = points[vertex];
        auto [normal, reach] = plane_at(stencil, point);
        Axes axes = axes_for(normal);
        Sizes expected = expected_sizes(vertex, stencil_class, reach);
        bool is_on_plane = mesh.twins[vertex] == vertex && mirror.code_is_on_plane(wanted);

        // Moves the point along one axis, and returns how far.
        auto code_axis = [&](i32 rank, i32 axis, i64 expected_size) {
            i32 context = Context(rank).digit(stencil_class, ALONE + 1);
            bool is_pinned = is_on_plane && axis == mesh.axis;
            i64 residual = is_pinned ? -point[axis] : model.code(context, expected_size, wanted[axis] - point[axis]);
            point[axis] += residual;
            require(abs(point[axis]) < COORDINATE_LIMIT, "a vertex lies too far away");
            return residual;
        };
        i64 first = code_axis(0, axes.first, expected.tangential);
        expected.tangential = (3 * expected.tangential + sixteenths(first)) >> 2;
        i64 second = code_axis(1, axes.second, expected.tangential);
        i64 tangential_size = SIZE_ONE / 2 * (abs(first) + abs(second));

        // The last axis starts from where the point would be back in the plane.
        if (normal[axes.steepest]) {
            i64 off_plane = normal[axes.first] * first + normal[axes.second] * second;
            point[axes.steepest] += divide(-off_plane, normal[axes.steepest]);
        }
        expected.normal = (6 * expected.normal + tangential_size) >> 3;
        i64 normal_size = sixteenths(code_axis(2, axes.steepest, expected.normal));

        Sizes &sizes = residual_sizes[vertex];
        if (stencil_class < NEIGHBOUR) {
            sizes.tangential = (expected.tangential + tangential_size) >> 1;
            sizes.normal = (expected.normal + normal_size) >> 1;
        } else if (stencil_class == NEIGHBOUR) {
            sizes.tangential = (tangential_size + normal_size) >> 3;
            sizes.normal = sizes.tangential;
        }
        return point;
    }

    Examples examples() const {
        Examples found(3, points.size);
        auto value = [&](i32 vertex, i32 axis) { return points[vertex][axis]; };
        for (i32 vertex = 0; encoding && vertex < points.size; vertex++)
            if (!mesh.has_earlier_twin(vertex)) found.add(mesh.stencils[vertex], vertex, value);
        return found;
    }

  public:
    explicit PointCoder(Span<Int3> values) : points(values) {}

    void code() {
        Weights weights(mesh.stencils, examples());
        for (i32 vertex = 0; vertex < points.size; vertex++) {
            if (mesh.has_earlier_twin(vertex)) {
                i32 twin = mesh.twins[vertex];
                points[vertex] = mirror.code(vertex, points[twin].mirrored(mesh.axis), points[vertex]);
                residual_sizes[vertex] = residual_sizes[twin];
            } else {
                points[vertex] = code_predicted(vertex, weights.predict(mesh.stencils[vertex], points));
            }
            require(points[vertex].l1_norm() < COORDINATE_LIMIT, "a vertex lies too far away");
        }
    }
};

// From 0 where a quad's first diagonal is clearly the shorter to 3 where it is clearly the longer.
inline i32 compare_diagonals(i32 face) {
    Span<i32> quad = mesh.corners.part(mesh.starts[face], 4);
    i64 first = squared_length(mesh.points[quad[0]] - mesh.points[quad[2]]);
    i64 second = squared_length(mesh.points[quad[1]] - mesh.points[quad[3]]);
    return (8 * first > 7 * second) + (first > second) + (7 * first > 8 * second);
}

// A quad's diagonal is predicted from their lengths, from up to two earlier quads beside it, and from its twin.
inline void code_diagonals(Span<i32> turns) {
    constexpr i32 MOST_VOTES = 2;
    Flags flags;
    Array<u8> agrees_with_twin(turns.size, true);
    for (i32 face = 0; face < turns.size; face++) {
        if (mesh.sizes[face] != 4) continue;
        Context context(compare_diagonals(face));
        i32 votes = 0;
        bool first_voter_agrees = true;
        for (i32 side = 0; side < 4 && votes < MOST_VOTES; side++) {
            i32 across = mesh.opposite[mesh.starts[face] + side];
            i32 neighbour = look_up(mesh.faces, across);
            if (!is_before(neighbour, face) || mesh.sizes[neighbour] != 4) continue;
            i32 neighbours_side = across - mesh.starts[neighbour];
            i32 vote = turns[neighbour] ^ ((neighbours_side + side) & 1);
            context = context.digit(1 + vote, 3);
            if (!votes) first_voter_agrees = agrees_with_twin[neighbour];
            votes++;
        }
        context = context.digit(votes, MOST_VOTES + 1);
        i32 twin = mesh.twin_of_face(face);
        if (twin >= 0) context = context.flag(turns[twin]).flag(first_voter_agrees);
        turns[face] = flags.code(context.flag(twin >= 0), turns[face]);
        agrees_with_twin[face] = twin < 0 || turns[face] == turns[twin];
    }
}

// How many corners further on each face begins. That decides a quad's diagonal, and how a larger face is filled.
inline void code_turns(Span<i32> turns) {
    code_diagonals(turns);
    for (i32 face = 0; face < turns.size; face++)
        if (mesh.sizes[face] > 4) turns[face] = coder::below(mesh.sizes[face], turns[face]);
}
} // namespace positions

EXPORT(positions) {
    coder::open();
    mesh.points = encoding ? host::take<Int3>("points") : Array<Int3>(mesh.vertex_count);
    Column<i32> turns("turns", mesh.sizes.size);
    positions::PointCoder(mesh.points).code();
    positions::code_turns(turns);
    coder::close();
    if (!encoding) host::give("points", mesh.points);
}
