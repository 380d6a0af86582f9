// The least-squares steps that bring a simplified surface closest to its source, for adapt/simplify/refitting.py.
//
// Each pair of spots has a gap in each pose, which is turned back to rest and measured along the pair's direction. The
// vertices step so as to close the mean gaps. What then remains in each pose is left for the skin weights.
#pragma once
#include "skinning.h"
#include "surface.h"

class Refit {
    // How firmly a vertex is held in place, against the area of its pairs.
    static constexpr double DAMPING = 0.02;
    // Of conjugate gradients. More trade time for a closer fit.
    static constexpr i32 ROUNDS = 8;

    // A surface, and one spot on it for each pair.
    struct Side {
        Surface surface;
        Skinning skinning;
        Array<i32> spot_triangles;
        Span<Double3> spot_weights;

        i32 vertex(i32 pair, i32 corner) const { return surface.vertex(spot_triangles[pair], corner); }

        Double3 interpolate(i32 pair, Span<Double3> values) const {
            Matrix corners{values[vertex(pair, 0)], values[vertex(pair, 1)], values[vertex(pair, 2)]};
            return corners.transposed_times(spot_weights[pair]);
        }
    };

    Side source{Surface("old_points", "old_triangles"),
                Skinning("old_bones", "old_weights", host::view<Double3>("old_points").size), host::take("old_spots"),
                host::view<Double3>("old_shares")};
    Side simplified{Surface(), Skinning("bones", "weights", host::view<Double3>("points").size), host::take("spots"),
                    host::view<Double3>("shares")};
    i32 vertices = simplified.surface.points.size;
    i32 poses = simplified.skinning.poses;

    // By pair:
    Span<double> areas = host::view("areas");
    Span<Double3> directions = host::view<Double3>("directions");
    // By pair and pose.
    Array<float> gaps{i64(areas.size) * poses};
    // By vertex: the area of its pairs, and how firmly they hold it in each direction.
    Array<double> masses{vertices};
    Array<Matrix> stiffness{vertices};
    // By vertex and pose: a matrix whose transpose about undoes its skinning.
    Array<Matrix> turns{i64(vertices) * poses};

    // Calls `use` with each vertex of a pair's simplified triangle, and its part of the pair's area.
    template <class Use> void for_each_vertex(i32 pair, Use use) const {
        for (i32 corner = 0; corner < 3; corner++)
            use(simplified.vertex(pair, corner), simplified.spot_weights[pair][corner] * areas[pair]);
    }

    // Divided by the square of its scale, unless that has nearly collapsed.
    static Matrix turn_of(const Matrix &matrix) {
        constexpr double LEAST_SQUARED_SCALE = 0.5;
        const auto &[x, y, z] = matrix.rows;
        double squared_scale = (squared_length(x) + squared_length(y) + squared_length(z)) / 3;
        double factor = 1 / max(squared_scale, LEAST_SQUARED_SCALE);
        return {x * factor, y * factor, z * factor};
    }

    void measure_gaps(i32 pose) {
        Array<Double3> wanted(source.surface.points.size);
        for (i32 vertex = 0; vertex < wanted.size; vertex++)
            wanted[vertex] = source.skinning.at(vertex, pose).apply(source.surface.points[vertex]);
        Array<Double3> reached(vertices);
        for (i32 vertex = 0; vertex < vertices; vertex++) {
            Affine transform = simplified.skinning.at(vertex, pose);
            reached[vertex] = transform.apply(simplified.surface.points[vertex]);
            turns[vertex * poses + pose] = turn_of(transform.linear);
        }
        for (i32 pair = 0; pair < areas.size; pair++) {
            i32 nearest_vertex = simplified.vertex(pair, heaviest_corner(simplified.spot_weights[pair]));
            Double3 gap = source.interpolate(pair, wanted) - simplified.interpolate(pair, reached);
            Double3 at_rest = turns[nearest_vertex * poses + pose].transposed_times(gap);
            gaps[pair * poses + pose] = float(dot(at_rest, directions[pair]));
        }
    }

    // Fills in the masses and the stiffness, and returns the force of the mean gaps on each vertex.
    Array<Double3> assemble() {
        Array<Double3> forces(vertices);
        for (i32 pair = 0; pair < areas.size; pair++) {
            const Double3 &along = directions[pair];
            double mean_gap = 0;
            for (float gap : gaps.part(pair * poses, poses)) mean_gap += gap / double(poses);
            for_each_vertex(pair, [&](i32 vertex, double area) {
                masses[vertex] += area;
                forces[vertex] += along * (mean_gap * area);
                for (i32 row = 0; row < 3; row++) stiffness[vertex].rows[row] += along * (along[row] * area);
            });
        }
        return forces;
    }

    // The step that would answer a force if the vertex were alone.
    Double3 precondition(i32 vertex, const Double3 &force) const {
        return stiffness[vertex].plus_diagonal(2 * DAMPING * masses[vertex]).solve(force * 2);
    }

    // The forces that steps would answer.
    void apply_system(Span<Double3> steps, Span<Double3> forces) const {
        for (i32 vertex = 0; vertex < vertices; vertex++) forces[vertex] = steps[vertex] * (DAMPING * masses[vertex]);
        for (i32 pair = 0; pair < areas.size; pair++) {
            Double3 force = directions[pair] * dot(simplified.interpolate(pair, steps), directions[pair]);
            for_each_vertex(pair, [&](i32 vertex, double area) { forces[vertex] += force * area; });
        }
    }

    static double inner_product(Span<Double3> a, Span<Double3> b) {
        double sum = 0;
        for (i32 vertex = 0; vertex < a.size; vertex++) sum += dot(a[vertex], b[vertex]);
        return sum;
    }

    // By preconditioned conjugate gradients. The residuals start as the forces.
    Array<Double3> solve_steps(Array<Double3> residuals) const {
        Array<Double3> steps(vertices);
        Array<Double3> preconditioned(vertices);
        Array<Double3> headings(vertices);
        Array<Double3> responses(vertices);
        double last_size = 0;
        for (i32 round = 0; round < ROUNDS; round++) {
            for (i32 vertex = 0; vertex < vertices; vertex++)
                preconditioned[vertex] = precondition(vertex, residuals[vertex]);
            double size = inner_product(residuals, preconditioned);
            double carried = round ? size / last_size : 0;
            for (i32 vertex = 0; vertex < vertices; vertex++)
                headings[vertex] = preconditioned[vertex] + headings[vertex] * carried;
            apply_system(headings, responses);
            double curvature = inner_product(headings, responses);
            if (curvature < TINY) break;
            double distance = size / curvature;
            for (i32 vertex = 0; vertex < vertices; vertex++) {
                steps[vertex] += headings[vertex] * distance;
                residuals[vertex] += responses[vertex] * -distance;
            }
            last_size = size;
        }
        return steps;
    }

    // By vertex and pose: the force of the gaps that the steps leave.
    Array<Double3> remaining_forces(Span<Double3> steps) const {
        Array<Double3> forces(i64(vertices) * poses);
        for (i32 pair = 0; pair < areas.size; pair++) {
            double closed = dot(simplified.interpolate(pair, steps), directions[pair]);
            for_each_vertex(pair, [&](i32 vertex, double area) {
                for (i32 pose = 0; pose < poses; pose++)
                    forces[vertex * poses + pose] += directions[pair] * ((gaps[pair * poses + pose] - closed) * area);
            });
        }
        return forces;
    }

  public:
    void solve_and_give() {
        for (i32 pose = 0; pose < poses; pose++) measure_gaps(pose);
        Array<Double3> steps = solve_steps(assemble());
        host::give("steps", steps);
        host::give("pulls", remaining_forces(steps));
        host::give("masses", masses);
        host::give("stiffness", stiffness.as<double>());
        host::give("turns", turns.as<double>());
    }
};

EXPORT(refit) { Refit().solve_and_give(); }
