// The key light's soft shadows: a depth buffer as the light sees the avatar, which is read through a smooth filter.
#pragma once
#include "surfaces.h"

// Writes the depths of all that casts a shadow.
inline void draw_casters(Span<Part> parts, Span<PosedPoint> points, const DepthBuffer &target) {
    for (const Part &part : parts) {
        if (part.is_outline) continue;
        for (i32 number = 0; number < part.triangle_count(); number++) {
            Face face(part, number, points, target);
            if (face.triangle.is_empty()) continue;
            Cutout cutout(face);
            face.triangle.scan(target.width, [&](Fragment fragment) {
                target.hide_what_is_behind(fragment);
                cutout.trim(fragment);
                target.write(fragment);
            });
        }
    }
}

class ShadowMap {
    // All in texels. The filter reaches one and a half to each side.
    static constexpr float BORDER = 4;
    static constexpr float LONGEST_SIDE = 1024;
    // A place is lifted off its surface and towards the light by these, or the filter would find that surface itself.
    static constexpr float NORMAL_LIFT = 1.6F;
    static constexpr float DEPTH_LIFT = 1;

    DepthBuffer buffer;
    // Where the picture's three axes and its origin lie in the map.
    Float4 axes[3];
    Float4 origin;
    float texel_pixels;
    float strength;

    Float4 in_map(Float4 place) const { return axes[0] * place[0] + axes[1] * place[1] + axes[2] * place[2] + origin; }

    void look_along(Float4 to_key) {
        constexpr Float4 PICTURES_UP = {0, 1, 0, 0};
        Float4 right = unit(cross(PICTURES_UP, to_key));
        Float4 up = cross(to_key, right);
        for (i32 axis = 0; axis < 3; axis++) axes[axis] = Float4{right[axis], up[axis], to_key[axis]} / texel_pixels;
        origin = splat(0);
    }

    // Moves the map over the points, and returns its size. It moves by whole texels, so that shadows do not shimmer.
    Float4 cover(Span<PosedPoint> points) {
        Float4 low = splat(-FAR_AWAY);
        Float4 high = splat(FAR_AWAY);
        for (const PosedPoint &point : points) {
            Float4 place = in_map(point.place);
            low = min(place, low);
            high = max(high, place);
        }
        origin = BORDER - __builtin_elementwise_floor(low);
        return high + origin + BORDER;
    }

  public:
    // Larger texels give softer shadows. `darkness` is the share of the key light that a shadow takes.
    ShadowMap(Span<Part> parts, Span<PosedPoint> points, Float4 to_key, float texel_size, float darkness)
        : texel_pixels(texel_size), strength(points.size ? darkness : 0) {
        if (!strength) return;
        look_along(to_key);
        Float4 size = cover(points);
        if (float excess = max(size[0], size[1]) / LONGEST_SIDE; excess > 1) {
            texel_pixels *= excess;
            look_along(to_key);
            size = cover(points);
        }
        size = clip(size, splat(2 * BORDER), splat(LONGEST_SIDE + 2 * BORDER));
        buffer.clear(i32(size[0]), i32(size[1]));
        Array<PosedPoint> seen(points.size);
        for (i32 point = 0; point < points.size; point++) seen[point].place = in_map(points[point].place);
        draw_casters(parts, seen, buffer);
    }

    // The share of the key light that reaches a place in the picture. A quadratic B-spline weighs 3 x 3 texels.
    PER_PIXEL float unshadowed(Float4 place, Float4 normal) const {
        if (!strength) return 1;
        Float4 lifted = in_map(place + normal * (NORMAL_LIFT * texel_pixels));
        Float4 corner = __builtin_elementwise_floor(lifted);
        Float4 after = lifted - corner;
        Float4 before = 1 - after;
        const Float4 weights[] = {before * before / 2, 0.5F + before * after, after * after / 2};
        i32 left = clip(rounded(corner)[0] - 1, 0, buffer.width - 3);
        i32 bottom = clip(rounded(corner)[1] - 1, 0, buffer.height - 3);
        float depth = lifted[DEPTH_LANE] + DEPTH_LIFT;
        Float4 hidden{};
        for (i32 row = 0; row < 3; row++) {
            const Float4 *casters = buffer.depths.items + (bottom + row) * buffer.width + left;
            for (i32 column = 0; column < 3; column++)
                hidden += casters[column] > depth ? splat(weights[column][0] * weights[row][1]) : splat(0);
        }
        return 1 - strength * sum_of(hidden) / SAMPLE_COUNT;
    }
};
