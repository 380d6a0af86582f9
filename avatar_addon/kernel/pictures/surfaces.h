// The parts of an avatar that are drawn, and what one of their triangles looks like at a spot.
#pragma once
#include "shading.h"

// As it is posed, in the picture's axes.
struct PosedPoint {
    Float4 place, normal;
};

// The triangles of one mesh and one material. rendering/parts.py describes the entries.
struct Part {
    Material material;
    // Where its points start among the posed points of all parts.
    i32 first_point = host::integer("first_point");
    Array<i32> corners = host::take("corners");
    Array<Float4> tints = copy_of(host::view<Float4>("tints"));
    // For each set, U and V of each point.
    Array<float> uvs = copy_of(host::view<float>("uvs"));
    // What has less alpha is left out. A blended part casts no shadow there.
    float cutoff = given_float("cutoff");
    bool is_blended = host::integer("is_blended");
    // Where a blended part has more alpha, it hides what is drawn behind it later.
    float solid_alpha = given_float("solid_alpha");
    bool shows_fronts = host::integer("shows_fronts");
    bool shows_backs = host::integer("shows_backs");
    bool is_outline = host::integer("is_outline");
    // For each triangle, whether the cutoff may take anything from it. Of a garment, it mostly takes only from the
    // hems.
    Array<u8> may_be_cut;

    Part() : may_be_cut(triangle_count()) {
        for (i32 number = 0; number < triangle_count(); number++) may_be_cut[number] = !is_whole(number);
    }

    i32 triangle_count() const { return corners.size / 3; }

    Float4 uv(const Map &map, i32 point) const {
        i32 first = 2 * (map.uv_set * tints.size + point);
        return Float4{uvs[first], uvs[first + 1]};
    }

  private:
    bool is_whole(i32 number) const {
        if (cutoff <= 0) return true;
        i32 a = corners[3 * number];
        i32 b = corners[3 * number + 1];
        i32 c = corners[3 * number + 2];
        float least_tint = min(tints[a], min(tints[b], tints[c]))[ALPHA_LANE];
        const Map &map = material.maps[ALPHA_MAP];
        if (least_tint < cutoff) return false;
        if (!map.exists()) return true;
        Float4 low = min(uv(map, a), min(uv(map, b), uv(map, c)));
        Float4 high = max(uv(map, a), max(uv(map, b), uv(map, c)));
        return textures[map.texture].reaches(cutoff / least_tint, map.channel, low, high, map.wrap);
    }
};

// One triangle of a part, as it lies over a depth buffer.
struct Face {
    const Part &part;
    // 0 where all of it shows.
    float cutoff;
    const i32 *corners;
    Span<PosedPoint> points;
    SampledTriangle triangle;

    Face(const Part &of, i32 number, Span<PosedPoint> all_points, const DepthBuffer &target)
        : part(of), cutoff(of.may_be_cut[number] ? of.cutoff : 0), corners(&of.corners[3 * number]),
          points(all_points.part(of.first_point, of.tints.size)),
          triangle(points[corners[0]].place, points[corners[1]].place, points[corners[2]].place, target) {}

    bool is_shown() const {
        return !triangle.is_empty() && (triangle.faces_viewer() ? part.shows_fronts : part.shows_backs);
    }

    // `value` gives that of one of the part's points.
    template <class Value> Plane plane(Value value) const {
        return triangle.plane(value(corners[0]), value(corners[1]), value(corners[2]));
    }

    Plane tints() const {
        return plane([&](i32 point) { return part.tints[point]; });
    }

    Lookup lookup(const Map &map) const {
        return {map, plane([&](i32 point) { return part.uv(map, point); })};
    }
};

// Takes the samples out of a face's fragments at which it has too little alpha.
class Cutout {
    const Map &map;
    float cutoff;
    Plane tints;
    Lookup lookup;

    PER_PIXEL float alpha_at(Offset spot) const {
        return tints.at(spot)[ALPHA_LANE] * (map.exists() ? map.number_in(lookup.at(spot)) : 1);
    }

    Int4 solid_samples(Fragment fragment) const {
        Float4 alphas{};
        for (i32 lane = 0; lane < SAMPLE_COUNT; lane++)
            if (fragment.covered[lane]) alphas[lane] = alpha_at(fragment.sample(lane));
        return alphas >= cutoff;
    }

  public:
    explicit Cutout(const Face &face) : map(face.part.material.maps[ALPHA_MAP]), cutoff(face.cutoff) {
        if (cutoff <= 0) return;
        tints = face.tints();
        if (map.exists()) lookup = face.lookup(map);
    }

    // Near the edge each sample is tested by itself, which makes strands of hair smooth.
    PER_PIXEL void trim(Fragment &fragment) const {
        // So far from the cutoff, alpha hardly reaches it within the pixel.
        constexpr float CLEAR_MARGIN = 0.3F;
        if (cutoff <= 0 || !bits_of(fragment.covered)) return;
        float excess = alpha_at(fragment.centroid()) - cutoff;
        if (excess > CLEAR_MARGIN) return;
        fragment.covered = excess < -CLEAR_MARGIN ? Int4{} : solid_samples(fragment);
    }
};

class FaceShader {
    const Part &part;
    const Material &material;
    Plane places, normals, tints;
    // -1 for the back of a two-sided face.
    float side;
    // The roles of the maps that lie on UVs, and how each is read.
    i32 role_count = 0;
    i32 roles[ROLE_COUNT];
    Lookup lookups[ROLE_COUNT];
    SurfacePoint point;

    // The axes come from the slopes of the UVs, as in three.js. See Schueler, "Normal Mapping Without Precomputed
    // Tangents", 2006.
    PER_PIXEL Float4 bent_by_map(Float4 normal) const {
        i32 twin = material.maps[NORMAL_MAP].twin;
        const Plane &uvs = lookups[twin < 0 ? NORMAL_MAP : twin].uvs;
        Float4 rightwards = cross(places.step_up, normal);
        Float4 upwards = cross(normal, places.step_right);
        Float4 red = rightwards * uvs.step_right[0] + upwards * uvs.step_up[0];
        Float4 green = rightwards * uvs.step_right[1] + upwards * uvs.step_up[1];
        float longest = __builtin_sqrtf(at_least(dot(red, red), dot(green, green)) + float(TINY));
        Float4 local = material.colour(NORMAL_MAP, point) * 2 - 1;
        Float4 sideways = (red * local[0] + green * local[1]) * (side * material.normal_strength / longest);
        return unit(sideways + normal * local[2]);
    }

    Float4 toon_light_at(const Lights &lights) {
        if (material.maps[MATCAP_MAP].exists())
            point.texels[MATCAP_MAP] = lookups[MATCAP_MAP].at_uv(0.5F + 0.5F * point.normal);
        Float4 light = toon_light(material, point, lights);
        return part.is_outline ? material.outline_colour * mix(splat(1), light, material.outline_lighting) : light;
    }

  public:
    explicit FaceShader(const Face &face) : part(face.part), material(face.part.material), tints(face.tints()) {
        places = face.plane([&](i32 each) { return face.points[each].place; });
        normals = face.plane([&](i32 each) { return face.points[each].normal; });
        side = face.triangle.faces_viewer() || part.is_outline ? 1 : -1;
        Float4 steps = max(__builtin_elementwise_abs(normals.step_right), __builtin_elementwise_abs(normals.step_up));
        point.curving = max(steps[0], max(steps[1], steps[2]));
        for (i32 role = 0; role < MATCAP_MAP; role++) {
            const Map &map = material.maps[role];
            if (!map.exists()) continue;
            roles[role_count] = role;
            role_count++;
            if (map.twin < 0) lookups[role] = face.lookup(map);
        }
        if (const Map &matcap = material.maps[MATCAP_MAP]; matcap.exists())
            lookups[MATCAP_MAP] = {matcap, {{}, normals.step_right / 2, normals.step_up / 2}};
    }

    // Linear light, and alpha. `unshadowed` gives the key light's share for a place and its normal.
    template <class Unshadowed> PER_PIXEL Float4 colour_at(Offset spot, const Lights &lights, Unshadowed unshadowed) {
        for (i32 role : Span<i32>{roles, role_count}) {
            i32 twin = material.maps[role].twin;
            point.texels[role] = twin < 0 ? lookups[role].at(spot) : point.texels[twin];
        }
        Float4 tint = tints.at(spot);
        point.colour = tint * material.colour(COLOUR_MAP, point);
        Float4 light = point.colour;
        if (material.kind != Material::UNLIT) {
            Float4 normal = unit(normals.at(spot)) * side;
            point.normal = material.maps[NORMAL_MAP].exists() ? bent_by_map(normal) : normal;
            if (material.kind == Material::TOON) {
                light = toon_light_at(lights);
            } else {
                point.unshadowed = dot(point.normal, lights.to_key) > 0 ? unshadowed(places.at(spot), normal) : 0;
                light = physical_light(material, point, lights);
            }
        }
        light[ALPHA_LANE] = part.is_blended ? tint[ALPHA_LANE] * material.number(ALPHA_MAP, point) : 1;
        return saturated(light);
    }
};
