// The light that leaves a spot of a surface, as in the player: glTF's metal and roughness, MToon, or unlit.
//
// There is one key light and a sky over a ground. Directions are in the picture's axes, and the viewer is along Z.
// Colours are linear. A light's colour is what a white, matt surface that faces it sends back.
#pragma once
#include "textures.h"

// In the order of `MAP_ROLES` and `TOON_ROLES` in model/material.py.
enum Role : i32 {
    COLOUR_MAP,
    ALPHA_MAP,
    NORMAL_MAP,
    METALLIC_MAP,
    ROUGHNESS_MAP,
    EMISSION_MAP,
    SPECULAR_MAP,
    OCCLUSION_MAP,
    SHADE_MAP,
    SHADING_SHIFT_MAP,
    RIM_MAP,
    MATCAP_MAP,
    ROLE_COUNT
};

constexpr Float4 TO_VIEWER = {0, 0, 1, 0};

inline float given_float(const char *name) { return float(host::real(name)); }

struct Lights {
    Float4 to_key = given_lanes("to_key");
    Float4 key = given_lanes("key");
    Float4 to_sky = given_lanes("to_sky");
    Float4 sky = given_lanes("sky");
    Float4 ground = given_lanes("ground");
    Float4 halfway = unit(to_key + TO_VIEWER);
    // Schlick's weight of the reflection at a grazing angle, for the key light.
    float key_grazing = power(1 - halfway[DEPTH_LANE], 5);
    // (side, side, 4) as `gloss_table` in rendering/lighting.py gives it.
    Span<Float4> gloss_table = host::view<Float4>("gloss_table");
    i32 gloss_side = i32(isqrt(gloss_table.size));

    Float4 ambient(Float4 normal) const { return mix(ground, sky, 0.5F + 0.5F * dot(normal, to_sky)); }

    // The sky and the ground as a mirror shows them. Roughness blurs the horizon.
    Float4 mirrored(Float4 normal, float alpha) const {
        float height = dot(normal * (2 * normal[DEPTH_LANE]) - TO_VIEWER, to_sky);
        float blur = 2 * alpha / (1 + alpha);
        float reach = __builtin_sqrtf(mix(blur * blur, 1.0F, height * height));
        return mix(ground, sky, saturated(0.5F + 0.5F * height / reach));
    }

    // In the first two lanes: how much of an even light a surface reflects for each unit of its reflectance head on,
    // and at a grazing angle.
    Float4 gloss(float roughness, float towards_viewer) const {
        Float4 cells = saturated(Float4{roughness, towards_viewer}) * float(gloss_side) - 0.5F;
        Float4 place = clip(cells, splat(0), splat(float(gloss_side) - 1.001F));
        Float4 corner = __builtin_elementwise_floor(place);
        Float4 shares = place - corner;
        Int4 first = rounded(corner);
        const Float4 *row = gloss_table.items + first[0] * gloss_side + first[1];
        const Float4 *next_row = row + gloss_side;
        return mix(mix(row[0], row[1], shares[1]), mix(next_row[0], next_row[1], shares[1]), shares[0]);
    }
};

// What is known of a spot before it is lit.
struct SurfacePoint {
    Float4 colour;
    Float4 normal;
    // The share of the key light that reaches it.
    float unshadowed;
    // How much the normal changes within a pixel, which acts as roughness and keeps highlights from glittering.
    float curving;
    // What its maps hold there, by role.
    Float4 texels[ROLE_COUNT];
};

// The factors of `Material` and `Toon` in model/material.py.
struct Material {
    enum Kind : i32 { PHYSICAL, UNLIT, TOON };

    Kind kind = Kind(host::integer("kind"));
    Map maps[ROLE_COUNT];
    float normal_strength = given_float("normal_strength");
    Float4 emission = given_lanes("emission");

    float metallic = given_float("metallic");
    float roughness = given_float("roughness");
    float specular = given_float("specular");
    float occlusion_strength = given_float("occlusion_strength");

    Float4 shade = given_lanes("shade");
    float shading_shift = given_float("shading_shift");
    float shading_shift_scale = given_float("shading_shift_scale");
    float toony = given_float("toony");
    Float4 matcap = given_lanes("matcap");
    Float4 rim = given_lanes("rim");
    float rim_power = given_float("rim_power");
    float rim_lift = given_float("rim_lift");
    float rim_lighting = given_float("rim_lighting");
    Float4 outline_colour = given_lanes("outline_colour");
    float outline_lighting = given_float("outline_lighting");

    Material() { Span<Map>{maps, ROLE_COUNT}.copy_from(host::view<Map>("maps").part(0, ROLE_COUNT)); }

    // Both are 1 where it has no such map.
    Float4 colour(Role role, const SurfacePoint &point) const {
        return maps[role].exists() ? maps[role].colour_in(point.texels[role]) : splat(1);
    }

    float number(Role role, const SurfacePoint &point) const {
        return maps[role].exists() ? maps[role].number_in(point.texels[role]) : 1;
    }
};

// GGX's distribution times Smith's correlated visibility, times pi, which the lights' colours leave out.
inline float highlight(float alpha, float towards_key, float towards_viewer, float towards_halfway) {
    constexpr float LEAST_MASKING = 1e-6F;
    float alpha_squared = alpha * alpha;
    float spread = mix(1.0F, alpha_squared, towards_halfway * towards_halfway);
    float from_viewer = towards_key * __builtin_sqrtf(mix(alpha_squared, 1.0F, towards_viewer * towards_viewer));
    float from_key = towards_viewer * __builtin_sqrtf(mix(alpha_squared, 1.0F, towards_key * towards_key));
    return 0.5F * alpha_squared / (spread * spread * (from_viewer + from_key + LEAST_MASKING));
}

// The share of an even light that is reflected, with what bounces between the facets. After Fdez-Aguera, "A
// Multiple-Scattering Microfacet Model for Real-Time Image-based Lighting", 2019.
inline Float4 reflected_share(Float4 head_on, float grazing, Float4 gloss) {
    constexpr float MEAN_GRAZING_WEIGHT = 1 / 21.0F;
    Float4 once = head_on * gloss[0] + grazing * gloss[1];
    float lost = 1 - gloss[0] - gloss[1];
    return once / (1 - lost * mix(head_on, splat(1), MEAN_GRAZING_WEIGHT));
}

// Occlusion, less what a light surface throws into its own hollows. The fit is that of Jimenez and others, "Practical
// Realtime Strategies for Accurate Indirect Occlusion", 2016.
inline Float4 with_bounces(float open, Float4 albedo) {
    Float4 cubic = 2.0404F * albedo - 0.3324F;
    Float4 square = 0.6417F - 4.7951F * albedo;
    Float4 linear = 2.7552F * albedo + 0.6903F;
    return max(splat(open), ((cubic * open + square) * open + linear) * open);
}

// A smooth surface that is seen head on mirrors past its occluders. The fit is that of Lagarde and de Rousiers, "Moving
// Frostbite to Physically Based Rendering", 2014.
inline float open_to_mirroring(float open, float roughness, float towards_viewer) {
    return saturated(power(towards_viewer + open, power(0.5F, 16 * roughness + 1)) - 1 + open);
}

PER_PIXEL inline Float4 physical_light(const Material &material, const SurfacePoint &point, const Lights &lights) {
    constexpr float LEAST_ROUGHNESS = 0.045F;
    // The Principled BSDF's usual specular, and the reflectance that it stands for.
    constexpr float USUAL_SPECULAR = 0.5F;
    constexpr float USUAL_REFLECTANCE = 0.04F;

    float metallic = material.metallic * material.number(METALLIC_MAP, point);
    float own_roughness = at_least(material.roughness * material.number(ROUGHNESS_MAP, point), LEAST_ROUGHNESS);
    float roughness = at_most(own_roughness + point.curving, 1);
    float alpha = roughness * roughness;
    float strength = material.specular / USUAL_SPECULAR;
    float specular_share = material.number(SPECULAR_MAP, point);
    Float4 coat = splat(USUAL_REFLECTANCE * strength * specular_share);
    Float4 head_on = mix(coat, point.colour, metallic);
    float grazing = mix(at_most(strength, 1) * specular_share, 1.0F, metallic);
    Float4 albedo = point.colour * (1 - metallic);
    float towards_viewer = saturated(point.normal[DEPTH_LANE]);
    Float4 gloss = lights.gloss(roughness, towards_viewer);

    Float4 by_coat = reflected_share(coat, grazing, gloss);
    Float4 by_all = metallic > 0 ? mix(by_coat, reflected_share(point.colour, grazing, gloss), metallic) : by_coat;
    Float4 scattered = lights.ambient(point.normal) * albedo * (1 - by_coat);
    Float4 mirrored = lights.mirrored(point.normal, alpha) * by_all;
    if (material.maps[OCCLUSION_MAP].exists()) {
        float open = mix(1.0F, material.number(OCCLUSION_MAP, point), material.occlusion_strength);
        scattered *= with_bounces(open, albedo);
        mirrored *= with_bounces(open_to_mirroring(open, roughness, towards_viewer), head_on);
    }
    Float4 light = scattered + mirrored;

    float towards_key = dot(point.normal, lights.to_key);
    if (towards_key > 0) {
        float lobe = highlight(alpha, towards_key, towards_viewer, saturated(dot(point.normal, lights.halfway)));
        Float4 with_lost_light = 1 + head_on * (1 / (gloss[0] + gloss[1]) - 1);
        Float4 shine = mix(head_on, splat(grazing), lights.key_grazing) * with_lost_light * lobe;
        Float4 matt = albedo * (1 - mix(coat, splat(grazing), lights.key_grazing));
        light += lights.key * (matt + shine) * (towards_key * point.unshadowed);
    }
    return light + material.emission * material.colour(EMISSION_MAP, point);
}

// As VRMC_materials_mtoon 1.0 specifies it.
inline Float4 toon_light(const Material &material, const SurfacePoint &point, const Lights &lights) {
    constexpr float LEAST_SOFTNESS = 1e-3F;
    float shift = material.shading_shift;
    if (material.maps[SHADING_SHIFT_MAP].exists())
        shift += material.shading_shift_scale * material.number(SHADING_SHIFT_MAP, point);
    float softness = at_least(1 - material.toony, LEAST_SOFTNESS);
    float lit = saturated(0.5F + (dot(point.normal, lights.to_key) + shift) / (2 * softness));
    Float4 shade = material.shade * material.colour(SHADE_MAP, point);
    Float4 ambient = lights.ambient(point.normal);
    Float4 light = lights.key * mix(shade, point.colour, lit) + ambient * point.colour;

    Float4 rim = material.rim * power(saturated(1 - point.normal[DEPTH_LANE] + material.rim_lift), material.rim_power);
    if (material.maps[MATCAP_MAP].exists()) rim += material.matcap * material.colour(MATCAP_MAP, point);
    light += rim * material.colour(RIM_MAP, point) * mix(splat(1), lights.key + ambient, material.rim_lighting);
    return light + material.emission * material.colour(EMISSION_MAP, point);
}
