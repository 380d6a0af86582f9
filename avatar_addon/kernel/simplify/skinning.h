// Linear blend skinning, in several poses.
#pragma once
#include "../base/host.h"

struct Affine {
    Matrix linear;
    Double3 shift;

    Double3 apply(const Double3 &point) const { return linear.times(point) + shift; }

    void add(const Affine &other, double weight) {
        for (i32 row = 0; row < 3; row++) linear.rows[row] += other.linear.rows[row] * weight;
        shift += other.shift * weight;
    }
};

struct Skinning {
    // By pose and bone.
    Span<Affine> transforms = host::view<Affine>("poses");
    i32 poses = host::integer("pose_count");
    // `width` of each for each vertex.
    Span<double> bones;
    Span<double> weights;
    i32 width;

    Skinning(const char *bones_name, const char *weights_name, i32 vertices)
        : bones(host::view(bones_name)), weights(host::view(weights_name)), width(bones.size / vertices) {}

    // What the weights leave of 1 stays at rest.
    Affine at(i32 vertex, i32 pose) const {
        i32 bone_count = transforms.size / poses;
        Affine sum{};
        double at_rest = 1;
        for (i32 place = vertex * width; place < (vertex + 1) * width; place++) {
            if (weights[place] > 0) sum.add(transforms[pose * bone_count + i32(bones[place])], weights[place]);
            at_rest -= weights[place];
        }
        for (i32 row = 0; row < 3; row++) sum.linear.rows[row][row] += at_rest;
        return sum;
    }
};
