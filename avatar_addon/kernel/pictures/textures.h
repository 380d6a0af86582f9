// Images with their mipmaps, and how a material's map is read on one triangle.
#pragma once
#include "samples.h"

// In the order of `WRAPS` in model/material.py.
enum class Wrap : i32 { REPEAT, EXTEND, CLIP, MIRROR };

// Colours are kept as the square roots of their linear values. That is about as fine as sRGB, and quick to undo.
class Texture {
    struct Level {
        i32 width, height;
        // The same two.
        Float4 size;
        Array<u32> texels;

        Level(i32 columns, i32 rows)
            : width(columns), height(rows), size{float(columns), float(rows)}, texels(i64(columns) * rows) {}
    };

    Array<Level> levels;
    // Set for the channels that are such roots.
    Int4 is_root{};
    // What a byte's square and the byte itself add to its value, for each channel. One of the two is 0.
    Float4 square_scale, plain_scale;

    PER_PIXEL static i32 wrapped(i32 place, i32 size, Wrap wrap) {
        if (is_before(place, size)) return place;
        if (wrap == Wrap::REPEAT) return (place % size + size) % size;
        if (wrap != Wrap::MIRROR) return clip(place, 0, size - 1);
        i32 period = 2 * size;
        i32 in_period = (place % period + period) % period;
        return min(in_period, period - 1 - in_period);
    }

    Float4 linear(u32 texel) const {
        Float4 bytes = unpacked(texel);
        return bytes * (bytes * square_scale + plain_scale);
    }

    PER_PIXEL Float4 bilinear(const Level &level, Float4 uv, Wrap wrap, bool is_nearest) const {
        Float4 place = uv * level.size - 0.5F;
        Float4 corner = __builtin_elementwise_floor(place);
        Float4 shares = is_nearest ? __builtin_elementwise_floor(place - corner + 0.5F) : place - corner;
        Int4 first = rounded(corner);
        i32 left = first[0];
        i32 right = left + 1;
        i32 bottom = first[1];
        i32 top = bottom + 1;
        if (!is_before(left, level.width - 1) || !is_before(bottom, level.height - 1)) [[unlikely]] {
            left = wrapped(left, level.width, wrap);
            right = wrapped(right, level.width, wrap);
            bottom = wrapped(bottom, level.height, wrap);
            top = wrapped(top, level.height, wrap);
        }
        const u32 *below = level.texels.items + bottom * level.width;
        const u32 *above = level.texels.items + top * level.width;
        return mix(mix(linear(below[left]), linear(below[right]), shares[0]),
                   mix(linear(above[left]), linear(above[right]), shares[0]), shares[1]);
    }

    Level halved(const Level &large) const {
        Level small(max(large.width / 2, 1), max(large.height / 2, 1));
        for (i32 row = 0; row < small.height; row++)
            for (i32 column = 0; column < small.width; column++) {
                Float4 middle = (Float4{float(column), float(row)} + 0.5F) / small.size;
                Float4 mean = bilinear(large, middle, Wrap::EXTEND, false);
                Float4 kept = is_root ? __builtin_elementwise_sqrt(mean) : mean;
                small.texels[row * small.width + column] = packed(kept * FULL_BYTE);
            }
        return small;
    }

  public:
    // `roots` has the kept byte for each sRGB byte. It is empty for an image of plain numbers.
    Texture(Span<u8> bytes, i32 width, Span<u8> roots) {
        Level largest(width, bytes.size / 4 / width);
        largest.texels.copy_from(bytes.as<u32>());
        if (roots.size) {
            is_root = Int4{-1, -1, -1, 0};
            for (u32 &texel : largest.texels) {
                Byte4 srgb = __builtin_bit_cast(Byte4, texel);
                texel = __builtin_bit_cast(u32, Byte4{roots[srgb[0]], roots[srgb[1]], roots[srgb[2]], srgb[3]});
            }
        }
        square_scale = is_root ? splat(1 / (FULL_BYTE * FULL_BYTE)) : splat(0);
        plain_scale = is_root ? splat(0) : splat(1 / FULL_BYTE);
        levels.push(move(largest));
        while (levels.last().texels.size > 1) levels.push(halved(levels.last()));
    }

    // The mipmap, with a fraction, whose texels are as large as pixels. Two mipmaps take twice as long to read as one,
    // so the fraction passes from one to the next only about halfway between them.
    float level_for(const Plane &uvs) const {
        constexpr float PASSING_SPAN = 0.3F;
        Float4 size = levels[0].size;
        Float4 across = uvs.step_right * size;
        Float4 upwards = uvs.step_up * size;
        float squared_texels = max(dot(across, across), dot(upwards, upwards));
        if (!(squared_texels > 1)) return 0;
        float exact = clip(log2(squared_texels) / 2, 0.0F, float(levels.size - 1));
        float finer = __builtin_floorf(exact);
        return finer + saturated(0.5F + (exact - finer - 0.5F) / PASSING_SPAN);
    }

    // Whether a channel reaches a value on all texels in and around a box of UVs. It does not search a large box.
    bool reaches(float least, i32 channel, Float4 low, Float4 high, Wrap wrap) const {
        constexpr float MOST_TEXELS = 4096;
        const Level &level = levels[0];
        Float4 first = __builtin_elementwise_floor(low * level.size) - 1;
        Float4 counts = __builtin_elementwise_floor(high * level.size) + 2 - first;
        if (wrap == Wrap::CLIP || channel < 0 || !(counts[0] * counts[1] <= MOST_TEXELS)) return false;
        for (i32 up = 0; up < i32(counts[1]); up++) {
            i32 row = wrapped(i32(first[1]) + up, level.height, wrap);
            for (i32 across = 0; across < i32(counts[0]); across++) {
                i32 column = wrapped(i32(first[0]) + across, level.width, wrap);
                if (linear(level.texels[row * level.width + column])[channel] < least) return false;
            }
        }
        return true;
    }

    // Trilinear, and in linear light.
    PER_PIXEL Float4 at(Float4 uv, float level, Wrap wrap, bool is_nearest) const {
        // Many avatars have their UVs in another repeat of the image than the first.
        if (wrap == Wrap::REPEAT) uv -= __builtin_elementwise_floor(uv);
        if (wrap == Wrap::CLIP && bits_of((uv < 0) | (uv > 1))) return splat(0);
        float whole = __builtin_floorf(level);
        i32 finer = rounded(splat(whole))[0];
        Float4 values = bilinear(levels.items[finer], uv, wrap, is_nearest);
        if (level == whole) return values;
        return mix(values, bilinear(levels.items[finer + 1], uv, wrap, is_nearest), level - whole);
    }
};

[[clang::no_destroy]] inline constinit Array<Texture> textures;

// The columns of the table that rendering/parts.py makes.
struct Map {
    // -1 where the material has no such map.
    i32 texture;
    // -1 for red, green and blue together.
    i32 channel;
    i32 uv_set;
    Wrap wrap;
    i32 is_nearest;
    // An earlier role that reads the same texels, or -1.
    i32 twin;

    bool exists() const { return texture >= 0; }
    Float4 colour_in(Float4 texel) const { return channel < 0 ? texel : splat(texel[channel]); }

    float number_in(Float4 texel) const {
        constexpr Float4 LUMA = {0.2126F, 0.7152F, 0.0722F, 0};
        return channel < 0 ? dot(texel, LUMA) : texel[channel];
    }
};

// A map on one triangle.
struct Lookup {
    const Map *map;
    Plane uvs;
    float level;

    Lookup() = default;
    Lookup(const Map &of, const Plane &plane) : map(&of), uvs(plane), level(textures[of.texture].level_for(plane)) {}

    PER_PIXEL Float4 at_uv(Float4 uv) const {
        return textures.items[map->texture].at(uv, level, map->wrap, map->is_nearest);
    }
    PER_PIXEL Float4 at(Offset spot) const { return at_uv(uvs.at(spot)); }
};
