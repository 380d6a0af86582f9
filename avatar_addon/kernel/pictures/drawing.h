// Fill textured triangles into a picture with a depth buffer, for videos. model/drawing.py lights them.
#pragma once
#include "../base/host.h"

using Colour [[gnu::vector_size(16), gnu::aligned(4)]] = float;

struct Shaded {
    // Pixels, and depth; then the place in the texture, and how far it is from its dark colour to its bright one.
    float x, y, depth, u, v, light;
    Colour dark, bright;
};

struct Pixel {
    // Multiplied by its alpha.
    Colour colour;
    float depth;
};

inline Pixel *picture;
inline i32 picture_width, picture_height;

struct Texture {
    Span<u8> texels = host::bytes("texels");
    i32 width = host::number("width"), height = texels.size / 4 / width;
    bool repeats = host::number("repeats");

    i32 within(i32 place, i32 size) const {
        return u32(place) < u32(size) ? place : repeats ? (place % size + size) % size : clip(place, 0, size - 1);
    }

    Colour texel(i32 column, i32 row) const {
        using Bytes [[gnu::vector_size(4), gnu::aligned(1)]] = u8;
        const u8 *bytes = texels.items + 4 * (within(row, height) * width + within(column, width));
        return __builtin_convertvector(*reinterpret_cast<const Bytes *>(bytes), Colour);
    }

    Colour at(float u, float v) const {
        float x = u * width - 0.5F, y = v * height - 0.5F, left = __builtin_floorf(x), low = __builtin_floorf(y);
        i32 column = i32(left), row = i32(low);
        x -= left, y -= low;
        Colour below = texel(column, row) * (1 - x) + texel(column + 1, row) * x;
        Colour above = texel(column, row + 1) * (1 - x) + texel(column + 1, row + 1) * x;
        return (below * (1 - y) + above * y) * (1 / 255.0F);
    }
};

// With a cutoff below 0 it is blended by its alpha.
inline void fill(const Shaded &a, const Shaded &b, const Shaded &c, const Texture &texture, float cutoff) {
    float area = (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
    if (!(abs(area) > 1e-9F)) return;
    auto first = [](float low) { return i32(__builtin_ceilf(max(low, 0.0F) - 0.5F)); };
    auto last = [](float high, i32 size) { return i32(__builtin_floorf(min(high, float(size)) - 0.5F)); };
    i32 left = first(min(a.x, min(b.x, c.x))), right = last(max(a.x, max(b.x, c.x)), picture_width);
    i32 top = last(max(a.y, max(b.y, c.y)), picture_height);
    area = 1 / area;
    for (i32 row = first(min(a.y, min(b.y, c.y))); row <= top; row++)
        for (i32 column = left; column <= right; column++) {
            float x = column + 0.5F - a.x, y = row + 0.5F - a.y;
            float q = (x * (c.y - a.y) - y * (c.x - a.x)) * area, r = (y * (b.x - a.x) - x * (b.y - a.y)) * area;
            float p = 1 - q - r, depth = p * a.depth + q * b.depth + r * c.depth;
            Pixel &pixel = picture[row * picture_width + column];
            if (min(p, min(q, r)) < -1e-5F || depth > pixel.depth) continue;
            Colour dark = a.dark * p + b.dark * q + c.dark * r, bright = a.bright * p + b.bright * q + c.bright * r;
            Colour colour = texture.at(p * a.u + q * b.u + r * c.u, p * a.v + q * b.v + r * c.v);
            colour *= dark + (bright - dark) * clip(p * a.light + q * b.light + r * c.light, 0.0F, 1.0F);
            if (colour[3] < cutoff) continue;
            float alpha = cutoff < 0 ? min(colour[3], 1.0F) : 1;
            colour[3] = 1;
            pixel.colour += (colour - pixel.colour) * alpha;
            if (alpha > 0.9F) pixel.depth = depth;
        }
}

// It has twice as many pixels each way as the result.
EXPORT(begin_picture) {
    if (picture) heap::release(picture, picture_width * picture_height * sizeof(Pixel));
    picture_width = 2 * host::number("width"), picture_height = 2 * host::number("height");
    Array<Pixel> pixels(i64(picture_width) * picture_height, Pixel{{}, 1e30F});
    picture = pixels.items, pixels.items = nullptr;
}

EXPORT(draw_triangles) {
    Span<Shaded> points = host::reals<Shaded>("points");
    Span<i32> corners = host::reals<i32>("corners");
    Texture texture;
    float cutoff = float(host::reals("cutoff")[0]);
    for (i32 at = 0; at < corners.size; at += 3)
        fill(points[corners[at]], points[corners[at + 1]], points[corners[at + 2]], texture, cutoff);
}

EXPORT(finish_picture) {
    Array<u8> bytes(i64(picture_width) * picture_height);
    u8 *next = bytes.items;
    for (i32 row = 0; row < picture_height; row += 2)
        for (Pixel *at = picture + row * picture_width, *end = at + picture_width; at < end; at += 2) {
            Colour sum = at[0].colour + at[1].colour + at[picture_width].colour + at[picture_width + 1].colour;
            float scale = sum[3] > 0 ? 255 / sum[3] : 0;
            for (i32 channel = 0; channel < 3; channel++) *next++ = u8(min(sum[channel] * scale + 0.5F, 255.0F));
            *next++ = u8(min(sum[3] * 63.75F + 0.5F, 255.0F));
        }
    host::give("pixels", bytes);
}
