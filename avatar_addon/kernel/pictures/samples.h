// Which samples of a picture a triangle covers. Each pixel has four, on a turned grid, as on a graphics card.
//
// Places are in pixels: X to the right, Y up, and Z towards the viewer. The view is orthographic, so whatever is
// blended between a triangle's corners is a plane over the picture.
#pragma once
#include "lanes.h"

// From a pixel's middle.
constexpr Float4 SAMPLES_X = {-0.125F, 0.375F, -0.375F, 0.125F};
constexpr Float4 SAMPLES_Y = {-0.375F, -0.125F, 0.125F, 0.375F};
constexpr float SAMPLE_REACH = 0.375F;
constexpr i32 SAMPLE_COUNT = 4;
constexpr float FAR_AWAY = -1e30F;

// In pixels from a triangle's first corner.
struct Offset {
    float x, y;
};

struct Plane {
    Float4 at_corner, step_right, step_up;

    Float4 at(Offset spot) const { return at_corner + step_right * spot.x + step_up * spot.y; }
};

// What a triangle covers of one pixel.
struct Fragment {
    i32 pixel;
    Offset middle;
    Int4 covered;
    Float4 depths;

    Offset sample(i32 lane) const { return {middle.x + SAMPLES_X[lane], middle.y + SAMPLES_Y[lane]}; }

    // The mean of the covered samples. Unlike the pixel's middle, it is never outside the triangle.
    Offset centroid() const {
        u32 lanes = bits_of(covered);
        if (lanes == ALL_LANES) return middle;
        Float4 weights = covered ? splat(1.0F / float(__builtin_popcount(lanes))) : splat(0);
        return {middle.x + dot(weights, SAMPLES_X), middle.y + dot(weights, SAMPLES_Y)};
    }
};

// The depth of the nearest surface at each sample.
struct DepthBuffer {
    i32 width = 0;
    i32 height = 0;
    Array<Float4> depths;

    void clear(i32 new_width, i32 new_height) {
        width = new_width;
        height = new_height;
        depths.grow(i64(width) * height);
        pixels().fill(splat(FAR_AWAY));
    }

    Span<Float4> pixels() const { return depths.part(0, width * height); }

    // Of equally near surfaces the later one shows.
    void hide_what_is_behind(Fragment &fragment) const {
        fragment.covered &= fragment.depths >= depths.items[fragment.pixel];
    }

    void write(const Fragment &fragment) const {
        Float4 &nearest = depths.items[fragment.pixel];
        nearest = fragment.covered ? fragment.depths : nearest;
    }
};

class SampledTriangle {
    static constexpr float LEAST_AREA = 1e-8F;
    // In barycentric weight. A sample that lies on an edge, but for rounding, counts as inside.
    static constexpr float EDGE_SLACK = 2e-5F;
    // Up to so many columns, it is quicker to test all than to find where each row's run is.
    static constexpr i32 NARROW_COLUMNS = 4;

    Float4 origin;
    // The three corners' weights. The last lane holds the depth.
    Plane weights;
    float twice_area;
    // The pixels that it may touch, without the ends.
    i32 left, bottom, right, top;

    // Narrows the columns to those in which a row may have a sample inside all three edges.
    void narrow(float y, i32 &first, i32 &end) const {
        Float4 leeway = (__builtin_elementwise_abs(weights.step_right) + __builtin_elementwise_abs(weights.step_up));
        Float4 greatest = weights.at({0.5F - origin[0], y}) + leeway * SAMPLE_REACH + EDGE_SLACK;
        Float4 firsts = splat(float(left));
        Float4 lasts = splat(float(right - 1));
        Float4 edges = clip(-greatest / weights.step_right, firsts, lasts);
        Int4 starts = rounded(__builtin_elementwise_floor(weights.step_right > 0 ? edges : firsts));
        Int4 stops = rounded(__builtin_elementwise_floor(weights.step_right < 0 ? edges : lasts));
        first = max(starts[0], max(starts[1], starts[2]));
        end = min(stops[0], min(stops[1], stops[2])) + 1;
    }

  public:
    SampledTriangle(Float4 a, Float4 b, Float4 c, const DepthBuffer &target) : origin(a) {
        Float4 size = {float(target.width), float(target.height)};
        Float4 low = clip(min(a, min(b, c)) + (0.5F - SAMPLE_REACH), splat(0), size);
        Float4 high = clip(max(a, max(b, c)) + (0.5F + SAMPLE_REACH), splat(0), size);
        left = i32(low[0]);
        bottom = i32(low[1]);
        right = i32(high[0]);
        top = i32(high[1]);

        Float4 to_b = b - a;
        Float4 to_c = c - a;
        twice_area = to_b[0] * to_c[1] - to_b[1] * to_c[0];
        Float4 of_b = {-1, 1, 0, to_b[DEPTH_LANE]};
        Float4 of_c = {-1, 0, 1, to_c[DEPTH_LANE]};
        float scale = 1 / twice_area;
        weights = {{1, 0, 0, a[DEPTH_LANE]},
                   (of_b * to_c[1] - of_c * to_b[1]) * scale,
                   (of_c * to_b[0] - of_b * to_c[0]) * scale};
    }

    bool is_empty() const { return left >= right || bottom >= top || !(abs(twice_area) >= LEAST_AREA); }
    bool faces_viewer() const { return twice_area > 0; }

    // Through these values at its corners.
    Plane plane(Float4 a, Float4 b, Float4 c) const {
        return {a, (b - a) * weights.step_right[1] + (c - a) * weights.step_right[2],
                (b - a) * weights.step_up[1] + (c - a) * weights.step_up[2]};
    }

    // Calls `visit` with each of its fragments. It must not be empty.
    template <class Visit> [[gnu::flatten]] void scan(i32 width, Visit visit) const {
        Float4 to_samples[4];
        for (i32 lane = 0; lane < 4; lane++)
            to_samples[lane] = SAMPLES_X * weights.step_right[lane] + SAMPLES_Y * weights.step_up[lane];
        for (i32 row = bottom; row < top; row++) {
            float y = float(row) + 0.5F - origin[1];
            i32 first = left;
            i32 end = right;
            if (right - left > NARROW_COLUMNS) narrow(y, first, end);
            for (i32 column = first; column < end; column++) {
                Offset middle{float(column) + 0.5F - origin[0], y};
                Float4 here = weights.at(middle);
                Float4 least = min(to_samples[0] + here[0], min(to_samples[1] + here[1], to_samples[2] + here[2]));
                Int4 covered = least >= -EDGE_SLACK;
                if (bits_of(covered)) visit(Fragment{row * width + column, middle, covered, to_samples[3] + here[3]});
            }
        }
    }
};
