// Draw an avatar's parts into a picture. rendering/painter.py hands them over once, and their posed points each time.
//
// It first finds which solid triangle is nearest at each sample. Only those are then shaded, once for each pixel in
// which they show. What is blended goes over that, in the given order. Samples hold sRGB bytes that are multiplied by
// their alpha, and are blended and averaged as such, as a browser does it.
#pragma once
#include "shadows.h"

[[clang::no_destroy]] inline constinit Array<Part> drawn_parts;

class Picture {
    static constexpr i32 NO_FACE = 0;

    Span<PosedPoint> points = host::view<PosedPoint>("points");
    Lights lights;
    ShadowMap shadows{drawn_parts, points, lights.to_key, given_float("shadow_texel"), given_float("shadow_strength")};
    // The sRGB byte for evenly spaced square roots of linear light.
    Span<u8> srgb_of_root = host::bytes("srgb_of_root");
    DepthBuffer buffer;
    // For each pixel's samples: the number of the nearest solid face, and the colour.
    Array<Int4> owners;
    Array<Int4> colours;

    // Calls `visit` with each solid face that is `wanted` by its number, and with that number.
    template <class Wanted, class Visit> void each_solid_face(Wanted wanted, Visit visit) const {
        i32 owner = NO_FACE;
        for (const Part &part : drawn_parts) {
            if (part.is_blended) continue;
            for (i32 number = 0; number < part.triangle_count(); number++) {
                owner++;
                if (wanted(owner)) visit(Face(part, number, points, buffer), owner);
            }
        }
    }

    void claim_samples(const Face &face, i32 owner) {
        if (!face.is_shown()) return;
        Cutout cutout(face);
        face.triangle.scan(buffer.width, [&](Fragment fragment) {
            buffer.hide_what_is_behind(fragment);
            cutout.trim(fragment);
            if (!bits_of(fragment.covered)) return;
            buffer.write(fragment);
            Int4 &nearest = owners.items[fragment.pixel];
            nearest = fragment.covered ? Int4{} + owner : nearest;
        });
    }

    // The colour as sRGB bytes with full alpha, and the alpha from 0 to 1.
    PER_PIXEL u32 shaded(FaceShader &shader, const Fragment &fragment, float &alpha) const {
        auto unshadowed = [&](Float4 place, Float4 normal) { return shadows.unshadowed(place, normal); };
        Float4 light = shader.colour_at(fragment.centroid(), lights, unshadowed);
        alpha = light[ALPHA_LANE];
        Float4 roots = __builtin_elementwise_sqrt(light) * float(srgb_of_root.size - 1);
        Int4 rows = rounded(roots);
        constexpr u32 OPAQUE = 0xFF000000;
        return srgb_of_root[rows[0]] | srgb_of_root[rows[1]] << 8 | srgb_of_root[rows[2]] << 16 | OPAQUE;
    }

    void shade_samples(const Face &face, i32 owner) {
        FaceShader shader(face);
        face.triangle.scan(buffer.width, [&](Fragment fragment) {
            fragment.covered = owners.items[fragment.pixel] == owner;
            if (!bits_of(fragment.covered)) return;
            float alpha;
            Int4 &samples = colours.items[fragment.pixel];
            samples = fragment.covered ? Int4{} + i32(shaded(shader, fragment, alpha)) : samples;
        });
    }

  public:
    Picture(i32 width, i32 height) : owners(i64(width) * height), colours(i64(width) * height) {
        buffer.clear(width, height);
    }

    void draw_solids() {
        each_solid_face([](i32) { return true; }, [&](const Face &face, i32 owner) { claim_samples(face, owner); });
        i32 face_count = 0;
        for (const Part &part : drawn_parts) face_count += part.triangle_count();
        Array<u8> shows(face_count + 1);
        for (const Int4 &nearest : owners) {
            if (!bits_of(nearest != NO_FACE)) continue;
            for (i32 lane = 0; lane < SAMPLE_COUNT; lane++) shows.items[nearest[lane]] = true;
        }
        each_solid_face([&](i32 owner) { return shows[owner]; },
                        [&](const Face &face, i32 owner) { shade_samples(face, owner); });
    }

    void blend(const Part &part, i32 number) {
        Face face(part, number, points, buffer);
        if (!face.is_shown()) return;
        FaceShader shader(face);
        face.triangle.scan(buffer.width, [&](Fragment fragment) {
            buffer.hide_what_is_behind(fragment);
            if (!bits_of(fragment.covered)) return;
            float alpha;
            Float4 colour = unpacked(shaded(shader, fragment, alpha));
            Int4 &samples = colours.items[fragment.pixel];
            for (i32 lane = 0; lane < SAMPLE_COUNT; lane++)
                if (fragment.covered[lane]) samples[lane] = i32(packed(mix(unpacked(samples[lane]), colour, alpha)));
            if (alpha > part.solid_alpha) buffer.write(fragment);
        });
    }

    // RGBA bytes with straight alpha.
    Array<u32> averaged() const {
        Array<u32> pixels(colours.size);
        for (i32 pixel = 0; pixel < pixels.size; pixel++) {
            Int4 samples = colours.items[pixel];
            if (!bits_of(samples != 0)) continue;
            Float4 sum = unpacked(samples[0]) + unpacked(samples[1]) + unpacked(samples[2]) + unpacked(samples[3]);
            Float4 straight = sum * (FULL_BYTE / at_least(sum[ALPHA_LANE], 1));
            straight[ALPHA_LANE] = sum[ALPHA_LANE] / SAMPLE_COUNT;
            pixels.items[pixel] = packed(min(straight, splat(FULL_BYTE)));
        }
        return pixels;
    }
};

EXPORT(add_texture) { textures.push(Texture(host::bytes("texels"), host::integer("width"), host::bytes("roots"))); }

EXPORT(add_part) { drawn_parts.push(Part()); }

// "blended" has a part and one of its triangles on each row.
EXPORT(draw_picture) {
    Picture picture(host::integer("width"), host::integer("height"));
    picture.draw_solids();
    Span<i32> blended = host::view<i32>("blended");
    for (i32 first = 0; first < blended.size; first += 2) picture.blend(drawn_parts[blended[first]], blended[first + 1]);
    host::give("pixels", picture.averaged().as<u8>());
}

// Gives the depth at each sample of all that casts a shadow.
EXPORT(draw_depths) {
    DepthBuffer buffer;
    buffer.clear(host::integer("width"), host::integer("height"));
    draw_casters(drawn_parts, host::view<PosedPoint>("points"), buffer);
    host::give("depths", buffer.pixels().as<float>());
}
