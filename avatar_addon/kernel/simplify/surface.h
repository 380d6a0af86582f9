// The nearest points on a triangle mesh, for geometry/surface.py.
#pragma once
#include "../base/host.h"

// A point on the mesh.
struct Spot {
    i32 triangle = 0;
    // Barycentric.
    Double3 weights{};
    double squared_distance = __builtin_inf();
};

inline i32 heaviest_corner(const Double3 &weights) {
    if (weights[0] >= max(weights[1], weights[2])) return 0;
    return weights[1] >= weights[2] ? 1 : 2;
}

struct Surface {
    Span<Double3> points;
    // Three vertices for each.
    Array<i32> triangles;

    explicit Surface(const char *points_name = "points", const char *triangles_name = "triangles")
        : points(host::view<Double3>(points_name)), triangles(host::take(triangles_name)) {}

    i32 vertex(i32 triangle, i32 corner) const { return triangles[3 * triangle + corner]; }
    const Double3 &point(i32 triangle, i32 corner) const { return points[vertex(triangle, corner)]; }

    // Twice as long as the triangle's area.
    Double3 area_normal(i32 triangle) const {
        return cross(point(triangle, 1) - point(triangle, 0), point(triangle, 2) - point(triangle, 0));
    }

    // The query's projection onto the triangle's plane, or if that lies outside, the nearest point of its edges.
    Spot nearest_on(i32 triangle, const Double3 &query) const {
        // A point of the plane is the first corner plus u times side a and v times side b. q leads to the query.
        const Double3 &origin = point(triangle, 0);
        Double3 a = point(triangle, 1) - origin;
        Double3 b = point(triangle, 2) - origin;
        Double3 q = query - origin;
        double aa = dot(a, a);
        double ab = dot(a, b);
        double bb = dot(b, b);
        double aq = dot(a, q);
        double bq = dot(b, q);
        double determinant = max(aa * bb - ab * ab, TINY);
        double u = (bb * aq - ab * bq) / determinant;
        double v = (aa * bq - ab * aq) / determinant;
        if (u < 0 || v < 0 || u + v > 1 || determinant <= TINY) {
            double along_a = clip(aq / (aa + TINY), 0.0, 1.0);
            double along_b = clip(bq / (bb + TINY), 0.0, 1.0);
            double along_third = clip((aa - ab - aq + bq) / max(aa - 2 * ab + bb, TINY), 0.0, 1.0);
            const double on_edges[][2] = {{along_a, 0}, {0, along_b}, {1 - along_third, along_third}};
            double least = __builtin_inf();
            for (auto [s, t] : on_edges) {
                // The squared distance, less that of the origin.
                double cost = s * (s * aa + 2 * (t * ab - aq)) + t * (t * bb - 2 * bq);
                if (cost < least) {
                    least = cost;
                    u = s;
                    v = t;
                }
            }
        }
        return {triangle, {1 - u - v, u, v}, squared_length(q - a * u - b * v)};
    }
};

// `find` takes a query's number and its point, and returns a spot.
template <class Find> void give_spots(Find find) {
    Span<Double3> queries = host::view<Double3>("queries");
    Array<i32> triangles(queries.size);
    Array<Double3> weights(queries.size);
    for (i32 query = 0; query < queries.size; query++) {
        Spot spot = find(query, queries[query]);
        triangles[query] = spot.triangle;
        weights[query] = spot.weights;
    }
    host::give("triangles", triangles);
    host::give("shares", weights);
}

// Descends along the surface: from a vertex to the nearest spot of its triangles, and on from the corner nearest that.
class SurfaceWalk {
    // Triangles that look away from a query's facing count as four times as far off, and further by their own size.
    static constexpr double BACK_FACE_FACTOR = 16;
    // A spot with a smaller weight lies on an edge, and a nearer one may lie beyond.
    static constexpr double LEAST_INNER_WEIGHT = 1e-6;

    Surface surface;
    Lists corners_of_vertex = group_by(surface.triangles, surface.points.size);
    Span<double> starts = host::view("starts");
    // For each query, or empty.
    Span<Double3> facings = host::view<Double3>("facing");
    i32 most_steps = host::integer("steps");

    Spot nearest_around(i32 vertex, i32 query, const Double3 &point) const {
        Spot best;
        for (i32 corner : corners_of_vertex[vertex]) {
            Spot spot = surface.nearest_on(corner / 3, point);
            if (facings.size && spot.squared_distance < best.squared_distance) {
                Double3 normal = surface.area_normal(spot.triangle);
                if (dot(facings[query], normal) < 0)
                    spot.squared_distance = BACK_FACE_FACTOR * spot.squared_distance + length(normal) / 2;
            }
            if (spot.squared_distance < best.squared_distance) best = spot;
        }
        return best;
    }

  public:
    Spot descend(i32 query, const Double3 &point) const {
        Spot spot;
        i32 vertex = i32(starts[query]);
        for (i32 step = 0; step < most_steps; step++) {
            spot = nearest_around(vertex, query, point);
            i32 next = surface.vertex(spot.triangle, heaviest_corner(spot.weights));
            bool is_inside = min(spot.weights[0], min(spot.weights[1], spot.weights[2])) >= LEAST_INNER_WEIGHT;
            if (next == vertex || is_inside) break;
            vertex = next;
        }
        return spot;
    }
};

EXPORT(walk) {
    SurfaceWalk walk;
    give_spots([&](i32 query, const Double3 &point) { return walk.descend(query, point); });
}
