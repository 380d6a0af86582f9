// Which pixels of each row a triangle covers. rendering/rasteriser.py rests on it.
//
// A triangle is scanned row by row, and gives one run of pixels on each. There are two rules. `Centres` takes the
// pixels whose centres lie inside, for baking and for checks. `touched_spans` takes every pixel that the triangle
// touches at all, for knowing which texels are in use.
#pragma once
#include "../base/host.h"

// In pixels, from the corner of the picture.
struct PixelPoint {
    double x, y;
};

// The pixels of one row from `left` up to, but without, `right`.
struct RowSpan {
    i32 row, left, right;
};

// The barycentric weights of a triangle, as three planes over the picture.
class Centres {
    static constexpr double LEAST_AREA = 1e-12;
    // A centre that lies on an edge, but for rounding, counts as inside.
    static constexpr double EDGE_SLACK = 1e-9;

    Double3 weights_at_origin{};
    Double3 step_up{};
    double lowest = 0;
    double highest = 0;

    // The first pixel whose centre is at or beyond a coordinate.
    static i32 first_centre(double coordinate, i32 size) {
        return i32(clip(__builtin_ceil(coordinate - 0.5), 0.0, double(size)));
    }

  public:
    // How the weights change from one pixel to the next on a row.
    Double3 step_right{};

    explicit Centres(const PixelPoint *corners) {
        PixelPoint opposite_sides[3];
        for (i32 corner = 0; corner < 3; corner++) {
            const PixelPoint &before = corners[(corner + 2) % 3];
            const PixelPoint &after = corners[(corner + 1) % 3];
            opposite_sides[corner] = {before.x - after.x, before.y - after.y};
        }
        double twice_area = opposite_sides[0].x * opposite_sides[1].y - opposite_sides[0].y * opposite_sides[1].x;
        if (!(abs(twice_area) >= LEAST_AREA)) return;
        for (i32 corner = 0; corner < 3; corner++) {
            const PixelPoint &before = corners[(corner + 2) % 3];
            step_right[corner] = -opposite_sides[corner].y / twice_area;
            step_up[corner] = opposite_sides[corner].x / twice_area;
            weights_at_origin[corner] = -(step_right[corner] * before.x + step_up[corner] * before.y);
        }
        lowest = min(corners[0].y, min(corners[1].y, corners[2].y));
        highest = max(corners[0].y, max(corners[1].y, corners[2].y));
    }

    // Calls `visit` with each row's span, and the weights on that row at x = 0.
    template <class Visit> void scan(i32 width, i32 height, Visit visit) const {
        i32 end_row = first_centre(highest, height);
        for (i32 row = first_centre(lowest, height); row < end_row; row++) {
            Double3 weights = weights_at_origin + step_up * (row + 0.5);
            double left = 0;
            double right = width;
            for (i32 corner = 0; corner < 3; corner++) {
                if (step_right[corner] == 0) continue;
                double edge = -(weights[corner] + EDGE_SLACK) / step_right[corner];
                if (step_right[corner] > 0) left = max(left, edge);
                else right = min(right, edge);
            }
            RowSpan span{row, first_centre(left, width), first_centre(right, width)};
            if (span.left < span.right) visit(span, weights);
        }
    }
};

// All pixels of a row that a triangle touches. They may lie beyond the picture.
inline RowSpan touched_span(const PixelPoint *corners, i32 row) {
    constexpr double LEAST_RISE = 1e-9;
    double left = __builtin_inf();
    double right = -__builtin_inf();
    for (i32 corner = 0; corner < 3; corner++) {
        const PixelPoint &start = corners[corner];
        const PixelPoint &end = corners[(corner + 2) % 3];
        double rise = abs(end.y - start.y) < LEAST_RISE ? LEAST_RISE : end.y - start.y;
        // How far along the edge the row's lower and upper borders are.
        const double borders[] = {(row - start.y) / rise, (row - start.y + 1) / rise};
        bool crosses_row = max(borders[0], borders[1]) >= 0 && min(borders[0], borders[1]) <= 1;
        if (!crosses_row) continue;
        for (double along : borders) {
            double x = start.x + clip(along, 0.0, 1.0) * (end.x - start.x);
            left = min(left, x);
            right = max(right, x);
        }
    }
    if (left > right) left = right = corners[0].x;
    return {row, i32(__builtin_floor(left)), i32(__builtin_floor(right) + 1)};
}

inline void give_spans(Span<RowSpan> spans) {
    host::give("spans", Span<i32>{reinterpret_cast<i32 *>(spans.items), 3 * spans.size});
}

EXPORT(centre_spans) {
    Span<PixelPoint> corners = host::view<PixelPoint>("corners");
    i32 width = host::integer("width");
    i32 height = host::integer("height");
    Array<RowSpan> spans;
    Array<i32> owners;
    Array<Double3> weights;
    Array<Double3> steps(corners.size / 3);
    for (i32 triangle = 0; triangle < steps.size; triangle++) {
        Centres centres(&corners[3 * triangle]);
        steps[triangle] = centres.step_right;
        centres.scan(width, height, [&](const RowSpan &span, const Double3 &row_weights) {
            spans.push(span);
            owners.push(triangle);
            weights.push(row_weights);
        });
    }
    give_spans(spans);
    host::give("owners", owners);
    host::give("weights", weights);
    host::give("steps", steps);
}

EXPORT(touched_spans) {
    Span<PixelPoint> corners = host::view<PixelPoint>("corners");
    Array<RowSpan> spans;
    for (i32 first = 0; first < corners.size; first += 3) {
        const PixelPoint *triangle = &corners[first];
        i32 lowest = i32(__builtin_floor(min(triangle[0].y, min(triangle[1].y, triangle[2].y))));
        i64 highest = i32(__builtin_floor(max(triangle[0].y, max(triangle[1].y, triangle[2].y))));
        for (i64 row = lowest; row <= highest; row++) spans.push(touched_span(triangle, i32(row)));
    }
    give_spans(spans);
}
