// The nearest points on a triangle mesh, for geometry/surface.py.
#pragma once
#include "../base/host.h"

struct Spot {
    i32 triangle = 0;
    Real shares{};
    double cost = __builtin_inf();
};

struct Surface {
    Span<Real> points;
    Array<i32> triangles;

    explicit Surface(const char *point_name = "points", const char *triangle_name = "triangles")
        : points(host::reals<Real>(point_name)), triangles(host::take(triangle_name)) {}

    const Real &corner(i32 triangle, i32 place) const { return points[triangles[3 * triangle + place]]; }

    // Its cost is the squared distance.
    Spot nearest_on(i32 triangle, const Real &point) const {
        const Real &origin = corner(triangle, 0);
        Real first = corner(triangle, 1) - origin, second = corner(triangle, 2) - origin, spoke = point - origin;
        double a = dot(first, first), b = dot(first, second), c = dot(second, second), d = dot(first, spoke),
               e = dot(second, spoke);
        double area = max(a * c - b * b, 1e-30), u = (c * d - b * e) / area, v = (a * e - b * d) / area;
        if (u < 0 || v < 0 || u + v > 1 || area <= 1e-30) {
            double across = clip((a - b - d + e) / max(a - 2 * b + c, 1e-30), 0.0, 1.0), least = __builtin_inf();
            const double sides[][2] = {
                {clip(d / (a + 1e-30), 0.0, 1.0), 0}, {0, clip(e / (c + 1e-30), 0.0, 1.0)}, {1 - across, across}};
            for (auto [s, t] : sides)
                if (double cost = s * (s * a + 2 * (t * b - d)) + t * (t * c - 2 * e); cost < least)
                    least = cost, u = s, v = t;
        }
        Real gap = spoke - first * u - second * v;
        return {triangle, {1 - u - v, u, v}, dot(gap, gap)};
    }
};

inline i32 heaviest(const Real &shares) {
    return shares[0] >= max(shares[1], shares[2]) ? 0 : shares[1] >= shares[2] ? 1 : 2;
}

template <class Find> void give_spots(Find find) {
    Span<Real> queries = host::reals<Real>("queries");
    Array<i32> triangles(queries.size);
    Array<Real> shares(queries.size);
    for (i32 query = 0; query < queries.size; query++) {
        Spot spot = find(query, queries[query]);
        triangles[query] = spot.triangle, shares[query] = spot.shares;
    }
    host::give("triangles", triangles), host::give("shares", shares);
}

// Descends along the surface from a vertex for each query. Triangles that look away from "facing" count as further off.
EXPORT(walk) {
    Surface surface;
    Lists fans = group_by(surface.triangles, surface.points.size);
    Span<double> starts = host::reals("starts");
    Span<Real> facing = host::reals<Real>("facing");
    give_spots([&, steps = host::number("steps")](i32 query, const Real &point) {
        Spot best;
        for (i32 left = steps, hub = i32(starts[query]); left--;) {
            best = {};
            for (i32 corner : fans[hub]) {
                Spot spot = surface.nearest_on(corner / 3, point);
                if (facing.size && spot.cost < best.cost) {
                    const Real &origin = surface.corner(corner / 3, 0);
                    Real normal = cross(surface.corner(corner / 3, 1) - origin, surface.corner(corner / 3, 2) - origin);
                    if (dot(facing[query], normal) < 0) spot.cost = 16 * spot.cost + length(normal) / 2;
                }
                if (spot.cost < best.cost) best = spot;
            }
            i32 onward = surface.triangles[3 * best.triangle + heaviest(best.shares)];
            if (onward == hub || min(best.shares[0], min(best.shares[1], best.shares[2])) >= 1e-6) break;
            hub = onward;
        }
        return best;
    });
}

// A tree of boxes over triangles that lie in an order in which neighbours are near. Node n has the children 2n and 2n
// + 1.
class Boxes {
    static constexpr i32 LEAF = 4;
    struct Box {
        Real low, high;

        void include(const Box &other) {
            for (i32 axis = 0; axis < 3; axis++)
                low[axis] = min(low[axis], other.low[axis]), high[axis] = max(high[axis], other.high[axis]);
        }

        double squared_distance(const Real &point) const {
            Real gap;
            for (i32 axis = 0; axis < 3; axis++) gap[axis] = point[axis] - clip(point[axis], low[axis], high[axis]);
            return dot(gap, gap);
        }

        // By the segment from `origin`, given the inverses of its extent along each axis.
        bool is_crossed(const Real &origin, const Real &inverse_step) const {
            constexpr double SLACK = 1e-9;
            double enter = 0;
            double leave = 1;
            for (i32 axis = 0; axis < 3; axis++) {
                double at_low = (low[axis] - origin[axis]) * inverse_step[axis];
                double at_high = (high[axis] - origin[axis]) * inverse_step[axis];
                enter = max(enter, min(at_low, at_high));
                leave = min(leave, max(at_low, at_high));
            }
            return low[0] <= high[0] && enter <= leave + SLACK;
        }
    };
    const Surface &surface;
    i32 count = surface.triangles.size / 3, leaves = 1 << bits((count - 1) / LEAF);
    Array<Box> boxes{2 * leaves, {{1e150, 1e150, 1e150}, {-1e150, -1e150, -1e150}}};

  public:
    explicit Boxes(const Surface &over) : surface(over) {
        for (i32 corner = 0; corner < 3 * count; corner++) {
            const Real &point = surface.points[surface.triangles[corner]];
            boxes[leaves + corner / 3 / LEAF].include({point, point});
        }
        for (i32 node = 2 * leaves; --node > 1;) boxes[node / 2].include(boxes[node]);
    }

    void search(i32 node, const Real &point, Spot &best) const {
        if (node >= leaves) {
            for (i32 triangle = (node - leaves) * LEAF; triangle < min(count, (node - leaves + 1) * LEAF); triangle++)
                if (Spot spot = surface.nearest_on(triangle, point); spot.cost < best.cost) best = spot;
            return;
        }
        double gaps[] = {boxes[2 * node].squared_distance(point), boxes[2 * node + 1].squared_distance(point)};
        for (i32 turn = 0, child = gaps[1] < gaps[0]; turn < 2; turn++, child ^= 1)
            if (gaps[child] < best.cost) search(2 * node + child, point, best);
    }

    // Calls `visit` with each triangle whose own box passes the test, in their order.
    template <class Test, class Visit> void find(i32 node, const Test &passes, const Visit &visit) const {
        if (!passes(boxes[node])) return;
        if (node < leaves) {
            find(2 * node, passes, visit);
            find(2 * node + 1, passes, visit);
            return;
        }
        for (i32 triangle = (node - leaves) * LEAF; triangle < min(count, (node - leaves + 1) * LEAF); triangle++) {
            Box own{surface.corner(triangle, 0), surface.corner(triangle, 0)};
            for (i32 place = 1; place < 3; place++)
                own.include({surface.corner(triangle, place), surface.corner(triangle, place)});
            if (passes(own)) visit(triangle);
        }
    }
};

EXPORT(nearest) {
    Surface surface;
    Boxes boxes(surface);
    give_spots([&](i32, const Real &point) {
        Spot best;
        boxes.search(1, point, best);
        return best;
    });
}

// Gives each pair of a query and a triangle whose box passes the test that `test_for` makes for that query.
template <class TestFor> void give_candidates(TestFor test_for) {
    Surface surface;
    Boxes boxes(surface);
    Span<Real> queries = host::reals<Real>("queries");
    Array<i32> rows;
    Array<i32> triangles;
    for (i32 query = 0; query < queries.size; query++)
        boxes.find(1, test_for(query, queries[query]), [&](i32 triangle) {
            rows.push(query);
            triangles.push(triangle);
        });
    host::give("rows", rows);
    host::give("triangles", triangles);
}

EXPORT(boxes_within) {
    Span<double> radii = host::reals("radii");
    give_candidates([&](i32 query, const Real &point) {
        double squared_radius = radii[query] * radii[query];
        return [=](const auto &box) { return box.squared_distance(point) <= squared_radius; };
    });
}

EXPORT(boxes_crossed) {
    Span<Real> inverse_steps = host::reals<Real>("inverse_steps");
    give_candidates([&](i32 query, const Real &origin) {
        return [=](const auto &box) { return box.is_crossed(origin, inverse_steps[query]); };
    });
}
