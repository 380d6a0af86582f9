// The plane quadrics of a moving surface. adapt/simplify/quadrics.py has the idea, and adds those of the attributes.
#pragma once
#include "skinning.h"
#include "surface.h"

namespace quadrics {
constexpr double PULL = 1e-4;

// Its value at x is x · rows x + 2 linear · x + constant.
struct Quadric {
    Real rows[3], linear;
    double constant;

    Real times(const Real &x) const { return {dot(rows[0], x), dot(rows[1], x), dot(rows[2], x)}; }

    void add(const Quadric &other) {
        for (i32 row = 0; row < 3; row++) rows[row] += other.rows[row];
        linear += other.linear, constant += other.constant;
    }

    // As a function of the point that the matrix takes there.
    Quadric pulled_back(const Affine &m) const {
        auto back = [&](const Real &v) { return m.rows[0] * v[0] + m.rows[1] * v[1] + m.rows[2] * v[2]; };
        Real slope = times(m.shift) + linear, a = back(rows[0]), b = back(rows[1]), c = back(rows[2]);
        return {{back({a[0], b[0], c[0]}), back({a[1], b[1], c[1]}), back({a[2], b[2], c[2]})},
                back(slope),
                dot(m.shift, slope + linear) + constant};
    }
};

// One vertex in one pose. It is kept small, since there are many.
struct Posed {
    float matrix[12];
    double terms[10];

    Affine affine() const {
        Affine found;
        for (i32 part = 0; part < 12; part++) (part < 9 ? found.rows[part / 3] : found.shift)[part % 3] = matrix[part];
        return found;
    }

    Quadric quadric() const {
        const double *t = terms;
        return {{{t[0], t[1], t[2]}, {t[1], t[3], t[4]}, {t[2], t[4], t[5]}}, {t[6], t[7], t[8]}, t[9]};
    }
};

inline i32 poses;
[[clang::no_destroy]] inline constinit Array<Posed> posed;
} // namespace quadrics

EXPORT(start_quadrics) {
    using namespace quadrics;
    Surface surface;
    Skinning skinning("bones", "weights", surface.points.size);
    Span<double> areas = host::reals("areas");
    posed = Array<Posed>(i64(surface.points.size) * (poses = skinning.poses));
    Array<Real> points(surface.points.size);
    for (i32 pose = 0; pose < poses; pose++) {
        for (i32 vertex = 0; vertex < points.size; vertex++) {
            Affine matrix = skinning.at(vertex, pose);
            Posed &own = posed[vertex * poses + pose];
            for (i32 part = 0; part < 12; part++)
                own.matrix[part] = float((part < 9 ? matrix.rows[part / 3] : matrix.shift)[part % 3]);
            points[vertex] = own.affine()(surface.points[vertex]);
        }
        for (i32 triangle = 0; triangle < areas.size; triangle++) {
            Span<i32> corners = surface.triangles.part(3 * triangle, 3);
            Real n = unit(cross(points[corners[1]] - points[corners[0]], points[corners[2]] - points[corners[0]]));
            double d = -dot(n, points[corners[0]]), x = n[0], y = n[1], z = n[2];
            const double terms[] = {x * x, x * y, x * z, y * y, y * z, z * z, x * d, y * d, z * d, d * d};
            for (i32 vertex : corners)
                for (i32 term = 0; term < 10; term++)
                    posed[vertex * poses + pose].terms[term] += terms[term] * areas[triangle] / (3 * poses);
        }
    }
}

// For edges, their ends' places and their (4, 4) quadrics at rest: the cost, the second end's share, and the place.
EXPORT(solve_edges) {
    using namespace quadrics;
    Array<i32> ends = host::take("ends");
    Span<Real> points = host::reals<Real>("points");
    Array<double> plans(5 * (ends.size / 2));
    Span<double> resting = host::reals("resting");
    for (i32 edge = 0; edge < ends.size / 2; edge++) {
        const double *r = &resting[16 * edge];
        Real start = points[2 * edge], along = points[2 * edge + 1] - start, place;
        double share = 0.5, cost;
        for (i32 round = 0; round < 2; round++) {
            if (round) share = clip(dot(place - start, along) / (dot(along, along) + 1e-30), 0.0, 1.0);
            Quadric sum{{{r[0], r[1], r[2]}, {r[4], r[5], r[6]}, {r[8], r[9], r[10]}}, {r[3], r[7], r[11]}, r[15]};
            for (i32 pose = 0; pose < poses; pose++) {
                const Posed &a = posed[ends[2 * edge] * poses + pose], &b = posed[ends[2 * edge + 1] * poses + pose];
                Affine matrix{};
                Quadric both = a.quadric();
                both.add(b.quadric()), matrix.add(a.affine(), 1 - share), matrix.add(b.affine(), share);
                sum.add(both.pulled_back(matrix));
            }
            // A slight pull towards the edge settles the directions in which the quadric is flat.
            Real near = start + along * share, slope = sum.times(near) + sum.linear;
            double pull = PULL * (sum.rows[0][0] + sum.rows[1][1] + sum.rows[2][2]) + 1e-12;
            place = near -
                    solve(sum.rows[0] + Real{pull}, sum.rows[1] + Real{0, pull}, sum.rows[2] + Real{0, 0, pull}, slope);
            cost = max(dot(place, slope) + dot(near, sum.linear) + sum.constant, 0.0);
        }
        const double plan[] = {cost, share, place[0], place[1], place[2]};
        __builtin_memcpy(&plans[5 * edge], plan, sizeof plan);
    }
    host::give("plans", plans);
}

EXPORT(merge_quadrics) {
    using namespace quadrics;
    Array<i32> kept = host::take("kept"), lost = host::take("lost");
    Span<double> shares = host::reals("shares");
    for (i32 edge = 0; edge < kept.size; edge++)
        for (i32 pose = 0; pose < poses; pose++) {
            Posed &a = posed[kept[edge] * poses + pose], &b = posed[lost[edge] * poses + pose];
            for (i32 part = 0; part < 12; part++)
                a.matrix[part] += float(shares[edge]) * (b.matrix[part] - a.matrix[part]);
            for (i32 term = 0; term < 10; term++) a.terms[term] += b.terms[term];
        }
}
