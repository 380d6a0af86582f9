// The plane quadrics of a moving surface. adapt/simplify/quadrics.py has the idea, and adds those of the attributes.
#pragma once
#include "skinning.h"
#include "surface.h"

namespace quadrics {
// Its value at x is x · square x + 2 linear · x + constant.
struct Quadric {
    Matrix square;
    Double3 linear;
    double constant;

    // Half of its gradient.
    Double3 slope_at(const Double3 &x) const { return square.times(x) + linear; }

    void add(const Quadric &other) {
        for (i32 row = 0; row < 3; row++) square.rows[row] += other.square.rows[row];
        linear += other.linear;
        constant += other.constant;
    }

    // As a function of the point before the transform.
    Quadric pulled_back(const Affine &transform) const {
        const Matrix &turn = transform.linear;
        Matrix half;
        for (i32 row = 0; row < 3; row++) half.rows[row] = turn.transposed_times(square.rows[row]);
        Quadric result;
        for (i32 row = 0; row < 3; row++) result.square.rows[row] = turn.transposed_times(half.column(row));
        Double3 slope = slope_at(transform.shift);
        result.linear = turn.transposed_times(slope);
        result.constant = dot(transform.shift, slope + linear) + constant;
        return result;
    }
};

// As the host has a quadric: the symmetric matrix for points in homogeneous coordinates.
struct HomogeneousQuadric {
    struct Row {
        Double3 first;
        double last;
    } rows[4];

    Quadric quadric() const {
        return {
            {rows[0].first, rows[1].first, rows[2].first}, {rows[0].last, rows[1].last, rows[2].last}, rows[3].last};
    }
};

// One vertex in one pose: its skinning transform and its quadric. It is kept small, since there are many.
struct PosedVertex {
    static constexpr i32 ENTRIES = sizeof(Affine) / sizeof(double);
    enum Term { XX, XY, XZ, YY, YZ, ZZ, X, Y, Z, CONSTANT, TERMS };

    float entries[ENTRIES];
    double terms[TERMS];

    void set_transform(Affine transform) {
        Span<double> exact = Span<Affine>{&transform, 1}.as<double>();
        for (i32 entry = 0; entry < ENTRIES; entry++) entries[entry] = float(exact[entry]);
    }

    Affine transform() const {
        auto three_from = [&](i32 first) { return Double3{entries[first], entries[first + 1], entries[first + 2]}; };
        return {{three_from(0), three_from(3), three_from(6)}, three_from(9)};
    }

    Quadric quadric() const {
        Matrix square{Double3{terms[XX], terms[XY], terms[XZ]}, Double3{terms[XY], terms[YY], terms[YZ]},
                      Double3{terms[XZ], terms[YZ], terms[ZZ]}};
        return {square, {terms[X], terms[Y], terms[Z]}, terms[CONSTANT]};
    }

    // The transform moves towards the other's by `blend`.
    void merge(const PosedVertex &other, float blend) {
        for (i32 entry = 0; entry < ENTRIES; entry++) entries[entry] += blend * (other.entries[entry] - entries[entry]);
        for (i32 term = 0; term < TERMS; term++) terms[term] += other.terms[term];
    }
};

inline i32 poses;
[[clang::no_destroy]] inline constinit Array<PosedVertex> posed_vertices;

inline PosedVertex &posed(i32 vertex, i32 pose) { return posed_vertices[vertex * poses + pose]; }

// Each corner gets the triangle's plane, weighted by a third of its area over the number of poses.
inline void add_plane(Span<i32> corners, Span<Double3> points, double area, i32 pose) {
    const Double3 &origin = points[corners[0]];
    Double3 normal = unit(cross(points[corners[1]] - origin, points[corners[2]] - origin));
    double d = -dot(normal, origin);
    auto [x, y, z] = normal.parts;
    const double terms[PosedVertex::TERMS] = {x * x, x * y, x * z, y * y, y * z, z * z, x * d, y * d, z * d, d * d};
    for (i32 vertex : corners)
        for (i32 term = 0; term < PosedVertex::TERMS; term++)
            posed(vertex, pose).terms[term] += terms[term] * area / (3 * poses);
}

// What becomes of an edge, as the host takes it.
struct Collapse {
    double cost;
    // The second end's share in the new vertex's skinning.
    double blend;
    Double3 place;
};

struct Edge {
    i32 first;
    i32 second;
    Double3 start;
    Double3 along;
    // What does not depend on the pose.
    Quadric resting;

    Collapse collapse_with(double blend) const {
        // A slight pull towards the edge, as a share of the trace, settles the directions in which the quadric is flat.
        constexpr double PULL = 1e-4;
        constexpr double LEAST_PULL = 1e-12;
        Quadric sum = resting;
        for (i32 pose = 0; pose < poses; pose++) {
            const PosedVertex &a = posed(first, pose);
            const PosedVertex &b = posed(second, pose);
            Quadric both = a.quadric();
            both.add(b.quadric());
            Affine transform{};
            transform.add(a.transform(), 1 - blend);
            transform.add(b.transform(), blend);
            sum.add(both.pulled_back(transform));
        }
        Double3 on_edge = start + along * blend;
        Double3 slope = sum.slope_at(on_edge);
        double pull = PULL * sum.square.trace() + LEAST_PULL;
        Double3 place = on_edge - sum.square.plus_diagonal(pull).solve(slope);
        double cost = max(dot(place, slope) + dot(on_edge, sum.linear) + sum.constant, 0.0);
        return {cost, blend, place};
    }

    // The skinning and the place depend on each other, so the place is found for an even blend, and again for its own.
    Collapse best_collapse() const {
        Double3 place = collapse_with(0.5).place;
        return collapse_with(clip(dot(place - start, along) / (squared_length(along) + TINY), 0.0, 1.0));
    }
};
} // namespace quadrics

EXPORT(start_quadrics) {
    using namespace quadrics;
    Surface surface;
    Skinning skinning("bones", "weights", surface.points.size);
    Span<double> areas = host::view("areas");
    poses = skinning.poses;
    posed_vertices = Array<PosedVertex>(i64(surface.points.size) * poses);
    Array<Double3> points(surface.points.size);
    for (i32 pose = 0; pose < poses; pose++) {
        for (i32 vertex = 0; vertex < points.size; vertex++) {
            PosedVertex &own = posed(vertex, pose);
            own.set_transform(skinning.at(vertex, pose));
            points[vertex] = own.transform().apply(surface.points[vertex]);
        }
        for (i32 triangle = 0; triangle < areas.size; triangle++)
            add_plane(surface.triangles.part(3 * triangle, 3), points, areas[triangle], pose);
    }
}

// Takes edges, their ends' places and their quadrics at rest, and gives a collapse for each.
EXPORT(solve_edges) {
    using namespace quadrics;
    Array<i32> ends = host::take("ends");
    Span<Double3> points = host::view<Double3>("points");
    Span<HomogeneousQuadric> resting = host::view<HomogeneousQuadric>("resting");
    Array<Collapse> collapses(ends.size / 2);
    for (i32 number = 0; number < collapses.size; number++) {
        const Double3 &start = points[2 * number];
        Double3 along = points[2 * number + 1] - start;
        Edge edge{ends[2 * number], ends[2 * number + 1], start, along, resting[number].quadric()};
        collapses[number] = edge.best_collapse();
    }
    host::give("plans", collapses.as<double>());
}

EXPORT(merge_quadrics) {
    using namespace quadrics;
    Array<i32> kept = host::take("kept");
    Array<i32> lost = host::take("lost");
    Span<double> blends = host::view("shares");
    for (i32 edge = 0; edge < kept.size; edge++)
        for (i32 pose = 0; pose < poses; pose++)
            posed(kept[edge], pose).merge(posed(lost[edge], pose), float(blends[edge]));
}
