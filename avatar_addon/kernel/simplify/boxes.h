// A tree of bounding boxes over triangles, for geometry/surface.py.
//
// The host orders the triangles so that neighbours are near, so the tree simply halves that list. Node 1 is the root,
// and node n has the children 2n and 2n + 1.
#pragma once
#include "surface.h"

struct Box {
    // An empty box reaches from this to its negative. Its square is still finite.
    static constexpr double FAR_AWAY = 1e150;

    Double3 low{FAR_AWAY, FAR_AWAY, FAR_AWAY};
    Double3 high{-FAR_AWAY, -FAR_AWAY, -FAR_AWAY};

    void include(const Box &other) {
        for (i32 axis = 0; axis < 3; axis++) {
            low[axis] = min(low[axis], other.low[axis]);
            high[axis] = max(high[axis], other.high[axis]);
        }
    }

    void include(const Double3 &point) { include(Box{point, point}); }

    double squared_distance(const Double3 &point) const {
        Double3 gap;
        for (i32 axis = 0; axis < 3; axis++) gap[axis] = point[axis] - clip(point[axis], low[axis], high[axis]);
        return squared_length(gap);
    }

    // By the segment from `origin`, given the inverses of its extent along each axis.
    bool is_crossed(const Double3 &origin, const Double3 &inverse_step) const {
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

class BoxTree {
    static constexpr i32 ROOT = 1;
    static constexpr i32 TRIANGLES_PER_LEAF = 4;

    const Surface &surface;
    i32 triangle_count = surface.triangles.size / 3;
    // A power of two, and so also the number of the first leaf.
    i32 leaves = 1 << bits((triangle_count - 1) / TRIANGLES_PER_LEAF);
    Array<Box> boxes{2 * leaves, Box{}};

    i32 first_triangle(i32 leaf) const { return (leaf - leaves) * TRIANGLES_PER_LEAF; }
    i32 end_triangle(i32 leaf) const { return min(triangle_count, first_triangle(leaf + 1)); }

  public:
    explicit BoxTree(const Surface &over) : surface(over) {
        for (i32 triangle = 0; triangle < triangle_count; triangle++)
            for (i32 corner = 0; corner < 3; corner++)
                boxes[leaves + triangle / TRIANGLES_PER_LEAF].include(surface.point(triangle, corner));
        for (i32 node = boxes.size - 1; node > ROOT; node--) boxes[node / 2].include(boxes[node]);
    }

    // Replaces `best` with any spot that is nearer.
    void find_nearest(const Double3 &point, Spot &best, i32 node = ROOT) const {
        if (node >= leaves) {
            for (i32 triangle = first_triangle(node); triangle < end_triangle(node); triangle++) {
                Spot spot = surface.nearest_on(triangle, point);
                if (spot.squared_distance < best.squared_distance) best = spot;
            }
            return;
        }
        double squares[] = {boxes[2 * node].squared_distance(point), boxes[2 * node + 1].squared_distance(point)};
        i32 nearer = squares[1] < squares[0];
        i32 further = 1 - nearer;
        if (squares[nearer] < best.squared_distance) find_nearest(point, best, 2 * node + nearer);
        if (squares[further] < best.squared_distance) find_nearest(point, best, 2 * node + further);
    }

    // Calls `visit` with each triangle whose own box passes the test, in their order.
    template <class Test, class Visit> void find_all(const Test &passes, const Visit &visit, i32 node = ROOT) const {
        if (!passes(boxes[node])) return;
        if (node < leaves) {
            find_all(passes, visit, 2 * node);
            find_all(passes, visit, 2 * node + 1);
            return;
        }
        for (i32 triangle = first_triangle(node); triangle < end_triangle(node); triangle++) {
            Box own{surface.point(triangle, 0), surface.point(triangle, 0)};
            own.include(surface.point(triangle, 1));
            own.include(surface.point(triangle, 2));
            if (passes(own)) visit(triangle);
        }
    }
};

EXPORT(nearest) {
    Surface surface;
    BoxTree tree(surface);
    give_spots([&](i32, const Double3 &point) {
        Spot best;
        tree.find_nearest(point, best);
        return best;
    });
}

// Gives each pair of a query and a triangle whose box passes the test that `test_for` makes for that query.
template <class TestFor> void give_candidates(TestFor test_for) {
    Surface surface;
    BoxTree tree(surface);
    Span<Double3> queries = host::view<Double3>("queries");
    Array<i32> rows;
    Array<i32> triangles;
    for (i32 query = 0; query < queries.size; query++)
        tree.find_all(test_for(query, queries[query]), [&](i32 triangle) {
            rows.push(query);
            triangles.push(triangle);
        });
    host::give("rows", rows);
    host::give("triangles", triangles);
}

EXPORT(boxes_within) {
    Span<double> radii = host::view("radii");
    give_candidates([&](i32 query, const Double3 &point) {
        double squared_radius = radii[query] * radii[query];
        return [=](const Box &box) { return box.squared_distance(point) <= squared_radius; };
    });
}

EXPORT(boxes_crossed) {
    Span<Double3> inverse_steps = host::view<Double3>("inverse_steps");
    give_candidates([&](i32 query, const Double3 &origin) {
        return [=](const Box &box) { return box.is_crossed(origin, inverse_steps[query]); };
    });
}
