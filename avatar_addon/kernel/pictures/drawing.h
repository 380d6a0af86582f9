// Fill textured triangles into a picture with a depth buffer. rendering/painter.py places and lights their points.
//
// The picture is drawn at twice its size each way, and halved at the end, which smooths its edges. Colours are sRGB
// from 0 to 1.
#pragma once
#include "spans.h"

using Colour [[gnu::vector_size(16), gnu::aligned(4)]] = float;
constexpr i32 ALPHA = 3;

struct ShadedPoint {
    // In pixels of the large picture. Greater depths are further away.
    float x, y, depth;
    float u, v;
    // How far it is from its dark colour to its bright one. Toon shading goes beyond 0 to 1, for a sharp edge.
    float light;
    Colour dark, bright;
};

// A point's axes in the camera's: where its normal map's red, green and blue point. The fourth part of each is unused.
struct TangentFrame {
    Colour red, green, blue;
};

struct Pixel {
    // Multiplied by its alpha.
    Colour colour;
    float depth;
};

inline Pixel *picture;
inline i32 picture_width;
inline i32 picture_height;

class Texture {
    Span<u8> texels;
    i32 width;
    i32 height;
    bool repeats;

    i32 wrapped(i32 place, i32 size) const {
        if (u32(place) < u32(size)) return place;
        return repeats ? (place % size + size) % size : clip(place, 0, size - 1);
    }

    Colour texel(i32 column, i32 row) const {
        using Bytes [[gnu::vector_size(4), gnu::aligned(1)]] = u8;
        const u8 *bytes = texels.items + 4 * (wrapped(row, height) * width + wrapped(column, width));
        return __builtin_convertvector(*reinterpret_cast<const Bytes *>(bytes), Colour);
    }

  public:
    Texture(const char *texels_name, const char *width_name, bool is_tiled = host::integer("repeats"))
        : texels(host::bytes(texels_name)), width(host::integer(width_name)), height(texels.size / 4 / max(width, 1)),
          repeats(is_tiled) {}

    bool is_empty() const { return !texels.size; }

    // Bilinear.
    Colour at(float u, float v) const {
        float x = u * width - 0.5F;
        float y = v * height - 0.5F;
        i32 column = i32(__builtin_floorf(x));
        i32 row = i32(__builtin_floorf(y));
        float rightwards = x - column;
        float upwards = y - row;
        Colour below = texel(column, row) * (1 - rightwards) + texel(column + 1, row) * rightwards;
        Colour above = texel(column, row + 1) * (1 - rightwards) + texel(column + 1, row + 1) * rightwards;
        return (below * (1 - upwards) + above * upwards) * (1 / 255.0F);
    }
};

struct Paint {
    // What is less solid than this hides nothing that is drawn behind it later.
    static constexpr float SOLID_ALPHA = 0.9F;
    static constexpr float BACK_FACE_COSINE = -0.3F;

    Texture colours{"texels", "width"};
    Texture glows{"glows", "glow_width"};
    Texture normals{"normals", "normal_width"};
    // With a normal map: the shader's light on a ball that fills this picture, at half its strength.
    Texture light_ball{"light_ball", "light_ball_width", false};
    // What has less alpha is left out. Below 0, all is blended by its alpha.
    float cutoff = float(host::real("cutoff"));

    Colour light_at(const ShadedPoint &point, const TangentFrame &frame) const {
        Colour local = normals.at(point.u, point.v) * 2 - 1;
        Colour normal = frame.red * local[0] + frame.green * local[1] + frame.blue * local[2];
        float size = __builtin_sqrtf(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]);
        // The back of a two-sided face is lit as its front would be.
        float to_ball = (frame.blue[2] < BACK_FACE_COSINE ? -0.5F : 0.5F) / max(size, 1e-9F);
        Colour light = light_ball.at(0.5F + normal[0] * to_ball, 0.5F + normal[1] * to_ball) * 2;
        light[ALPHA] = 1;
        return light;
    }

    void apply(const ShadedPoint &point, Pixel &pixel) const {
        Colour lit = point.dark + (point.bright - point.dark) * clip(point.light, 0.0F, 1.0F);
        Colour colour = colours.at(point.u, point.v) * lit;
        if (colour[ALPHA] < cutoff) return;
        float alpha = cutoff < 0 ? min(colour[ALPHA], 1.0F) : 1;
        if (!glows.is_empty()) {
            // Light adds in linear space, and squares are near enough to that.
            Colour glow = glows.at(point.u, point.v);
            colour = __builtin_elementwise_sqrt(colour * colour + glow * glow);
        }
        colour[ALPHA] = 1;
        pixel.colour += (colour - pixel.colour) * alpha;
        if (alpha > SOLID_ALPHA) pixel.depth = point.depth;
    }
};

// A part of a triangle's three points, at a pixel with these barycentric weights.
template <class Point, class Part>
Part blend(Span<Point> points, const i32 *corners, const float *weights, Part Point::*part) {
    return points.items[corners[0]].*part * weights[0] + points.items[corners[1]].*part * weights[1] +
           points.items[corners[2]].*part * weights[2];
}

// `frames` is empty where there is no normal map.
inline void fill(Span<ShadedPoint> points, Span<TangentFrame> frames, const i32 *corners, const Paint &paint) {
    PixelPoint places[3];
    for (i32 corner = 0; corner < 3; corner++) places[corner] = {points[corners[corner]].x, points[corners[corner]].y};
    Centres centres(places);
    centres.scan(picture_width, picture_height, [&](const RowSpan &span, const Double3 &row_weights) {
        for (i32 column = span.left; column < span.right; column++) {
            Double3 exact = row_weights + centres.step_right * (column + 0.5);
            const float weights[] = {float(exact[0]), float(exact[1]), float(exact[2])};
            Pixel &pixel = picture[span.row * picture_width + column];
            ShadedPoint point{};
            point.depth = blend(points, corners, weights, &ShadedPoint::depth);
            if (point.depth > pixel.depth) continue;
            point.u = blend(points, corners, weights, &ShadedPoint::u);
            point.v = blend(points, corners, weights, &ShadedPoint::v);
            point.light = blend(points, corners, weights, &ShadedPoint::light);
            point.dark = blend(points, corners, weights, &ShadedPoint::dark);
            point.bright = blend(points, corners, weights, &ShadedPoint::bright);
            if (frames.size) {
                TangentFrame frame{blend(frames, corners, weights, &TangentFrame::red),
                                   blend(frames, corners, weights, &TangentFrame::green),
                                   blend(frames, corners, weights, &TangentFrame::blue)};
                point.dark = point.bright = point.bright * paint.light_at(point, frame);
            }
            paint.apply(point, pixel);
        }
    });
}

EXPORT(begin_picture) {
    constexpr float FAR_AWAY = 1e30F;
    if (picture) heap::release(picture, picture_width * picture_height * sizeof(Pixel));
    picture_width = 2 * host::integer("width");
    picture_height = 2 * host::integer("height");
    Array<Pixel> pixels(i64(picture_width) * picture_height, Pixel{{}, FAR_AWAY});
    // The picture outlives this call, so it takes the array's memory over.
    picture = pixels.items;
    pixels.items = nullptr;
}

EXPORT(draw_triangles) {
    Span<ShadedPoint> points = host::view<ShadedPoint>("points");
    Span<i32> corners = host::view<i32>("corners");
    Span<TangentFrame> frames = host::view<TangentFrame>("frames");
    require(!frames.size || frames.size == points.size, "a point has no frame");
    Paint paint;
    for (i32 first = 0; first < corners.size; first += 3) fill(points, frames, corners.part(first, 3).items, paint);
}

// Gives RGBA bytes with straight alpha.
EXPORT(finish_picture) {
    Array<u8> bytes(i64(picture_width) * picture_height);
    u8 *next = bytes.items;
    for (i32 row = 0; row < picture_height; row += 2)
        for (i32 column = 0; column < picture_width; column += 2) {
            const Pixel *lower = picture + row * picture_width + column;
            const Pixel *upper = lower + picture_width;
            Colour sum = lower[0].colour + lower[1].colour + upper[0].colour + upper[1].colour;
            float to_byte = sum[ALPHA] > 0 ? 255 / sum[ALPHA] : 0;
            for (i32 channel = 0; channel < ALPHA; channel++) *next++ = u8(min(sum[channel] * to_byte + 0.5F, 255.0F));
            *next++ = u8(min(sum[ALPHA] * (255.0F / 4) + 0.5F, 255.0F));
        }
    host::give("pixels", bytes);
}
