// Linear blend skinning, in several poses.
#pragma once
#include "../base/host.h"

struct Affine {
    Real rows[3], shift;

    Real operator()(const Real &point) const {
        return Real{dot(rows[0], point), dot(rows[1], point), dot(rows[2], point)} + shift;
    }

    void add(const Affine &other, double share) {
        for (i32 row = 0; row < 3; row++) rows[row] += other.rows[row] * share;
        shift += other.shift * share;
    }
};

struct Skinning {
    // For each pose and bone, the rows of its matrix and then its shift.
    Span<Affine> matrices = host::reals<Affine>("poses");
    i32 poses = host::number("pose_count"), width;
    Span<double> bones, weights;

    Skinning(const char *bone_name, const char *weight_name, i32 vertices)
        : width(host::reals(bone_name).size / vertices), bones(host::reals(bone_name)),
          weights(host::reals(weight_name)) {}

    // A vertex with no weights stays at rest.
    Affine at(i32 vertex, i32 pose) const {
        Affine sum{};
        double left = 1;
        for (i32 place = vertex * width; place < (vertex + 1) * width; left -= weights[place++])
            if (weights[place] > 0)
                sum.add(matrices[pose * (matrices.size / poses) + i32(bones[place])], weights[place]);
        for (i32 row = 0; row < 3; row++) sum.rows[row][row] += left;
        return sum;
    }
};
