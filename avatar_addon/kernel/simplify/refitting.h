// The least-squares steps that bring a simplified surface closest to its source, for adapt/simplify/refitting.py.
#pragma once
#include "skinning.h"
#include "surface.h"

class Refit {
    static constexpr double DAMPING = 0.02;
    static constexpr i32 ROUNDS = 8;
    struct Matrix {
        Real rows[3];
    };
    // A surface, and one spot on it for each pair.
    struct Side {
        Surface surface;
        Skinning skinning;
        Array<i32> spots;
        Span<Real> shares;

        i32 vertex(i32 pair, i32 corner) const { return surface.triangles[3 * spots[pair] + corner]; }

        Real blend(i32 pair, Span<Real> values) const {
            return values[vertex(pair, 0)] * shares[pair][0] + values[vertex(pair, 1)] * shares[pair][1] +
                   values[vertex(pair, 2)] * shares[pair][2];
        }
    };

    Side old{Surface("old_points", "old_triangles"),
             {"old_bones", "old_weights", host::reals<Real>("old_points").size},
             host::take("old_spots"),
             host::reals<Real>("old_shares")};
    Side fewer{Surface(),
               {"bones", "weights", host::reals<Real>("points").size},
               host::take("spots"),
               host::reals<Real>("shares")};
    Span<double> areas = host::reals("areas");
    Span<Real> directions = host::reals<Real>("directions");
    i32 count = fewer.surface.points.size, poses = fewer.skinning.poses;
    Array<double> masses{count};
    Array<Matrix> stiffness{count}, turns{i64(count) * poses};
    // For each pair and pose, its gap along its direction, turned back to rest.
    Array<float> misses{i64(areas.size) * poses};

    template <class Use> void spread(i32 pair, Use use) const {
        for (i32 corner = 0; corner < 3; corner++)
            use(fewer.vertex(pair, corner), fewer.shares[pair][corner] * areas[pair]);
    }

    void measure(i32 pose) {
        Array<Real> wanted(old.surface.points.size), reached(count);
        for (i32 vertex = 0; vertex < wanted.size; vertex++)
            wanted[vertex] = old.skinning.at(vertex, pose)(old.surface.points[vertex]);
        for (i32 vertex = 0; vertex < count; vertex++) {
            Affine m = fewer.skinning.at(vertex, pose);
            reached[vertex] = m(fewer.surface.points[vertex]);
            double scale =
                1 / max((dot(m.rows[0], m.rows[0]) + dot(m.rows[1], m.rows[1]) + dot(m.rows[2], m.rows[2])) / 3, 0.5);
            turns[vertex * poses + pose] = {m.rows[0] * scale, m.rows[1] * scale, m.rows[2] * scale};
        }
        for (i32 pair = 0; pair < areas.size; pair++) {
            const Real *rows = turns[fewer.vertex(pair, heaviest(fewer.shares[pair])) * poses + pose].rows;
            Real gap = old.blend(pair, wanted) - fewer.blend(pair, reached);
            misses[pair * poses + pose] =
                float(dot(rows[0] * gap[0] + rows[1] * gap[1] + rows[2] * gap[2], directions[pair]));
        }
    }

    Real eased(i32 vertex, const Real &force) const {
        const Real *rows = stiffness[vertex].rows;
        double damping = 2 * DAMPING * masses[vertex];
        return solve(rows[0] + Real{damping}, rows[1] + Real{0, damping}, rows[2] + Real{0, 0, damping}, force * 2);
    }

    // By conjugate gradients.
    Array<Real> steps_for(Array<Real> left) const {
        Array<Real> steps(count), heading(count), pushed(count);
        double size = 0;
        for (i32 round = 0; round < ROUNDS; round++) {
            double before = size, curvature = size = 0;
            for (i32 vertex = 0; vertex < count; vertex++)
                size += dot(left[vertex], pushed[vertex] = eased(vertex, left[vertex]));
            for (i32 vertex = 0; vertex < count; vertex++) {
                heading[vertex] = pushed[vertex] + heading[vertex] * (round ? size / before : 0);
                pushed[vertex] = heading[vertex] * (DAMPING * masses[vertex]);
            }
            for (i32 pair = 0; pair < areas.size; pair++) {
                Real force = directions[pair] * dot(fewer.blend(pair, heading), directions[pair]);
                spread(pair, [&](i32 vertex, double weight) { pushed[vertex] += force * weight; });
            }
            for (i32 vertex = 0; vertex < count; vertex++) curvature += dot(heading[vertex], pushed[vertex]);
            if (curvature < 1e-30) break;
            for (i32 vertex = 0; vertex < count; vertex++)
                steps[vertex] += heading[vertex] * (size / curvature),
                    left[vertex] += pushed[vertex] * (-size / curvature);
        }
        return steps;
    }

  public:
    // Also gives what is left for the weights to do in each pose, with its stiffness and its turns.
    Refit() {
        for (i32 pose = 0; pose < poses; pose++) measure(pose);
        Array<Real> forces(count), pulls(i64(count) * poses);
        for (i32 pair = 0; pair < areas.size; pair++) {
            const Real &way = directions[pair];
            double mean = 0;
            for (float miss : misses.part(pair * poses, poses)) mean += miss / double(poses);
            spread(pair, [&](i32 vertex, double weight) {
                masses[vertex] += weight, forces[vertex] += way * (mean * weight);
                for (i32 row = 0; row < 3; row++) stiffness[vertex].rows[row] += way * (way[row] * weight);
            });
        }
        Array<Real> steps = steps_for(move(forces));
        for (i32 pair = 0; pair < areas.size; pair++) {
            double taken = dot(fewer.blend(pair, steps), directions[pair]);
            spread(pair, [&](i32 vertex, double weight) {
                for (i32 pose = 0; pose < poses; pose++)
                    pulls[vertex * poses + pose] += directions[pair] * ((misses[pair * poses + pose] - taken) * weight);
            });
        }
        host::give("steps", steps), host::give("pulls", pulls), host::give("masses", masses);
        host::give("stiffness", Span<Real>{stiffness.items->rows, 3 * count});
        host::give("turns", Span<Real>{turns.items->rows, 3 * turns.size});
    }
};

EXPORT(refit) { Refit refit; }
