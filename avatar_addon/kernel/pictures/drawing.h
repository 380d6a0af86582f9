// Draw an avatar's parts into a picture. rendering/painter.py hands them over once, and their posed points each time.
//
// It first finds which solid triangle is nearest at each sample. Only those are then shaded, once for each pixel in
// which they show. What is blended goes over that, in the given order. Samples hold sRGB bytes that are multiplied by
// their alpha, and are blended and averaged as such, as a browser does it.
#pragma once
#include "shadows.h"

[[clang::no_destroy]] inline constinit Array<Part> drawn_parts;

struct SolidFace {
    const Part *part;
    i32 number;
    // Its three posed points, and the first once more.
    Int4 points;
};

// The first stands for no face.
inline Array<SolidFace> list_solid_faces() {
    Array<SolidFace> faces(1, SolidFace{nullptr, 0, Int4{} - 1});
    for (const Part &part : drawn_parts) {
        if (part.is_blended) continue;
        for (i32 number = 0; number < part.triangle_count(); number++) {
            const i32 *corners = &part.corners[3 * number];
            faces.push({&part, number, Int4{corners[0], corners[1], corners[2], corners[0]} + part.first_point});
        }
    }
    return faces;
}

class Picture {
    static constexpr i32 NO_FACE = 0;

    Span<PosedPoint> points = host::view<PosedPoint>("points");
    Lights lights;
    ShadowMap shadows{drawn_parts, points, lights.to_key, given_float("shadow_texel"), given_float("shadow_strength")};
    // The sRGB byte for evenly spaced square roots of linear light.
    Span<u8> srgb_of_root = host::bytes("srgb_of_root");
    Array<SolidFace> solid_faces = list_solid_faces();
    DepthBuffer buffer;
    // For each pixel's samples: the number of the nearest solid face, and the colour.
    Array<Int4> owners;
    Array<Int4> colours;

    Face face_of(i32 owner) const { return {*solid_faces[owner].part, solid_faces[owner].number, points, buffer}; }

    // The solid faces in a few layers from the front, so that most that are hidden are found to be so at once.
    Array<i32> nearest_first() const {
        constexpr i32 LAYER_COUNT = 32;
        Float4 nearest = splat(FAR_AWAY);
        Float4 furthest = splat(-FAR_AWAY);
        for (const PosedPoint &point : points) {
            nearest = max(nearest, point.place);
            furthest = min(furthest, point.place);
        }
        float layers_a_pixel = LAYER_COUNT / at_least((nearest - furthest)[DEPTH_LANE], 1);
        Array<i32> layers(solid_faces.size, -1);
        for (i32 owner = NO_FACE + 1; owner < layers.size; owner++) {
            float behind = (nearest - points[solid_faces[owner].points[0]].place)[DEPTH_LANE];
            layers[owner] = clip(i32(behind * layers_a_pixel), 0, LAYER_COUNT - 1);
        }
        Lists by_layer = group_by(layers, LAYER_COUNT);
        return move(by_layer.members);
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

    // Faces that share a point are one smooth surface with one texture. Where they meet in a pixel, one of them is
    // shaded for all, which spares a fine mesh much of its shading.
    Int4 with_neighbours_joined(Int4 nearest) const {
        // The third sample's face takes over if it has more samples than the first's.
        auto sample_count = [&](i32 lane) { return __builtin_popcount(bits_of(nearest == nearest[lane])); };
        i32 chief = sample_count(2) > sample_count(0) ? nearest[2] : nearest[0];
        Int4 chiefs_points = solid_faces.items[chief].points;
        Int4 is_neighbour{};
        for (i32 lane = 0; lane < SAMPLE_COUNT; lane++) {
            Int4 own = solid_faces.items[nearest[lane]].points;
            Int4 shared = (chiefs_points == own[0]) | (chiefs_points == own[1]) | (chiefs_points == own[2]);
            is_neighbour[lane] = -i32(bits_of(shared) != 0);
        }
        return is_neighbour ? Int4{} + chief : nearest;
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
        for (i32 owner : nearest_first()) claim_samples(face_of(owner), owner);
        Array<u8> shows(solid_faces.size);
        for (Int4 &nearest : owners) {
            if (bits_of(nearest != nearest[0])) nearest = with_neighbours_joined(nearest);
            if (!bits_of(nearest != NO_FACE)) continue;
            for (i32 lane = 0; lane < SAMPLE_COUNT; lane++) shows.items[nearest[lane]] = true;
        }
        for (i32 owner = NO_FACE + 1; owner < shows.size; owner++)
            if (shows[owner]) shade_samples(face_of(owner), owner);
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
    for (i32 first = 0; first < blended.size; first += 2)
        picture.blend(drawn_parts[blended[first]], blended[first + 1]);
    host::give("pixels", picture.averaged().as<u8>());
}

// Gives the depth at each sample of all that casts a shadow.
EXPORT(draw_depths) {
    DepthBuffer buffer;
    buffer.clear(host::integer("width"), host::integer("height"));
    draw_casters(drawn_parts, host::view<PosedPoint>("points"), buffer);
    host::give("depths", buffer.pixels().as<float>());
}
