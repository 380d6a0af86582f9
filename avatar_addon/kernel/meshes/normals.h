// Normals, one for each wedge, to within a degree.
//
// The decoded surface gives a normal, but a noisy one where faces are only a few grid steps wide. So the prediction
// blends it with its neighbours' and with their decoded normals, by weights fitted for each size of face. The miss
// is coded on a hexagonal grid in the plane that touches the prediction.
#pragma once
#include "wedges.h"
#include "weights.h"

inline Array<Whole> face_directions() {
    Array<Whole> facing(mesh.sizes.size);
    for (i32 face = 0; face < facing.size; face++) {
        Span<i32> corners = mesh.corners.part(mesh.starts[face], mesh.sizes[face]);
        Whole before{};
        for (i32 vertex : corners) {
            Whole spoke = clip(mesh.points[vertex] - mesh.points[corners[0]], 1 << 15);
            facing[face] += cross(before, spoke);
            before = spoke;
        }
        facing[face] = direction(facing[face]);
    }
    return facing;
}

class Normals {
    static constexpr i64 RADIUS = 2000, COLUMN = 30, ROW = 52; // cells reach one degree from their centres
    static constexpr double CLOSE_ENOUGH = 0.9998477;
    static constexpr i32 KINDS = 32, TERMS = 4;
    // What the surface says at a wedge: its own normal, its ring's, and the mean of its earlier neighbours'.
    struct Guide {
        Whole surface, ring, around;
        i32 size, kind;
    };

    const Wedges &wedges;
    Span<Whole> normals;
    Span<Real> targets;
    Array<Guide> guides{normals.size};
    Array<i32> missed{normals.size, 16};
    Array<u8> mirrored{normals.size, true};
    i32 weights[KINDS][MOST_TERMS] = {};
    Flags flags;
    Integers model;
    i32 expected = 16;
    bool alike = true, turned_over = false;

    // Each wedge's angle-weighted normal, and from 0 to 7 how long its shortest edge is.
    void measure_surface(Span<Whole> facing) {
        constexpr i64 LENGTHS[] = {2, 4, 6, 10, 16, 28, 56};
        for (Guide &guide : guides) guide.size = 7;
        for (i32 face = 0; face < facing.size; face++) {
            i32 start = mesh.starts[face], end = start + mesh.sizes[face];
            auto edge_of = [](i32 corner) {
                return mesh.points[mesh.end_of(corner)] - mesh.points[mesh.corners[corner]];
            };
            Whole before = edge_of(end - 1), closing = direction(before), came = closing;
            for (i32 corner = start; corner < end; corner++) {
                Guide &guide = guides[wedges.corners[corner]];
                Whole edge = edge_of(corner), along = corner + 1 < end ? direction(edge) : closing;
                i64 chord = isqrt(dot(along + came, along + came)),
                    shortest = min(dot(edge, edge), dot(before, before));
                guide.surface += facing[face] * ((chord + (chord * chord * chord >> 28) + 16) >> 5); // about the angle
                while (guide.size && shortest < LENGTHS[guide.size - 1] * LENGTHS[guide.size - 1]) guide.size--;
                before = edge, came = along;
            }
        }
        for (Guide &guide : guides) guide.surface = direction(guide.surface);
    }

    // Some exporters turn the positions to another up axis and forget the normals.
    void code_axes() {
        i32 picks[3] = {};
        i64 signs[3];
        Real likeness[3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
        for (i32 axis = 0; axis < 3; axis++) {
            for (i32 wedge = 0; encoding && wedge < guides.size; wedge++)
                likeness[axis] += real(guides[wedge].surface) * targets[wedge][axis];
            while (encoding && abs(likeness[axis][picks[axis]]) < likeness[axis].largest()) picks[axis]++;
            picks[axis] = coder::below(3, picks[axis]);
        }
        for (i32 axis = 0; axis < 3; axis++)
            signs[axis] = 1 - 2 * coder::raw(1, encoding && likeness[axis][picks[axis]] < 0);
        for (Guide &guide : guides) {
            const Whole &old = guide.surface;
            guide.surface = {old[picks[0]] * signs[0], old[picks[1]] * signs[1], old[picks[2]] * signs[2]};
        }
    }

    void gather_rings() {
        for (i32 wedge = 0; wedge < guides.size; wedge++) {
            Guide &guide = guides[wedge];
            i32 known = wedges.earlier(wedge).size;
            for (i32 other : wedges.earlier(wedge)) guide.around += guides[other].surface;
            guide.ring = guide.around + guide.surface;
            for (i32 other : wedges.later(wedge)) guide.ring += guides[other].surface;
            guide.ring = direction(guide.ring);
            guide.around = known ? divide(guide.around, known) : guide.surface;
            guide.kind = (guide.size * 2 + (known > 1)) * 2 + (wedges.twins[wedge] >= 0);
        }
    }

    Examples examples() const {
        Examples found(3, guides.size);
        for (i32 wedge = 0; encoding && wedge < guides.size; wedge++) {
            const auto &[surface, ring, around, size, kind] = guides[wedge];
            Real target = targets[wedge], terms[TERMS + 1] = {real(ring - surface), real(around - surface)};
            if (i32 twin = wedges.twins[wedge]; twin >= 0) {
                if (dot(target, targets[twin].mirrored(mesh.axis)) >= CLOSE_ENOUGH) continue;
                terms[3] = (targets[twin] * ONE - real(guides[twin].surface)).mirrored(mesh.axis);
            }
            for (i32 other : wedges.earlier(wedge))
                terms[2] += (targets[other] * ONE - real(around)) * (1.0 / wedges.earlier(wedge).size);
            terms[TERMS] = target * ONE - real(surface);
            Span<Examples::Row> rows = found.add(kind);
            for (i32 term = 0; term <= TERMS; term++) {
                Real across = (terms[term] - target * dot(terms[term], target)) * 0.01;
                for (i32 axis = 0; axis < rows.size; axis++)
                    (term < TERMS ? rows[axis].terms[term] : rows[axis].target) = float(across[axis]);
            }
        }
        return found;
    }

    void code_weights() {
        Examples found = examples();
        Lists by_kind = group_by(found.kinds, KINDS);
        Series series(16, Series::SIGNED);
        u32 present = 0;
        for (const Guide &guide : guides) present |= 1U << guide.kind;
        for (i32 kind = 0; kind < KINDS; kind++) {
            if (!(present >> kind & 1)) continue;
            if (encoding) found.fit(by_kind[kind], weights[kind], TERMS);
            for (i32 &weight : Span<i32>{weights[kind], TERMS})
                weight = within(series(weight), -MOST_WEIGHT, MOST_WEIGHT, "a prediction weight is too large");
        }
    }

    // Odd rows are shifted by half a cell, and have no column 0.
    static void nearest_cell(double u, double v, i64 &row, i64 &column) {
        double even_row = 2 * nearest(v / (2 * ROW)), even_column = nearest(u / (2 * COLUMN));
        double odd_row = 2 * __builtin_floor(v / (2 * ROW)) + 1, odd_column = __builtin_floor(u / (2 * COLUMN));
        Real even{v - even_row * ROW, u - 2 * even_column * COLUMN},
            odd{v - odd_row * ROW, u - (2 * odd_column + 1) * COLUMN};
        bool is_even = dot(even, even) <= dot(odd, odd);
        row = i64(is_even ? even_row : odd_row), column = i64(is_even ? even_column : odd_column + (odd_column >= 0));
    }

    Whole predict(i32 wedge) {
        const auto &[surface, ring, around, size, kind] = guides[wedge];
        const i32 *gains = weights[kind];
        Whole sum = surface * 64 + (ring - surface) * gains[0] + (around - surface) * gains[1], decoded{};
        if (i32 twin = wedges.twins[wedge]; twin >= 0)
            sum += (normals[twin] - guides[twin].surface).mirrored(mesh.axis) * gains[3];
        if (i32 known = wedges.earlier(wedge).size) {
            expected = 0;
            for (i32 other : wedges.earlier(wedge)) decoded += normals[other], expected += missed[other];
            sum += floored(decoded * gains[2], known) - around * gains[2];
            expected /= known;
        }
        i64 norm = isqrt(dot(sum, sum));
        return norm >= ONE ? floored(sum * ONE, norm) : Whole{0, 0, ONE};
    }

    bool code_mirrored(i32 wedge, i32 twin) {
        Span<i32> ring = wedges.earlier(wedge);
        Whole image = normals[wedge] = normals[twin].mirrored(mesh.axis);
        bool close = encoding && dot(targets[wedge], real(image)) >= CLOSE_ENOUGH * length(real(image));
        missed[wedge] = missed[twin];
        return alike = mirrored[wedge] = flags(alike * 2 + (!ring.size || mirrored[ring[0]]), close);
    }

    void code(i32 wedge) {
        const Guide &guide = guides[wedge];
        Whole ahead = predict(wedge);
        Real target = encoding ? targets[wedge] : Real{};
        turned_over = flags(4 + turned_over, encoding && dot(target, real(ahead)) < 0);
        if (turned_over) ahead = ahead * -1;
        Whole right = abs(ahead[0]) < 2048 ? Whole{0, ahead[2], -ahead[1]} : Whole{ahead[1], -ahead[0], 0};
        right = floored(right * ONE, isqrt(dot(right, right)));
        Whole up = cross(ahead, right) >> 12, bend = guide.ring - guide.surface;
        i64 row = 0, column = 0, rough = isqrt(dot(bend, bend)) >> 4;
        if (encoding) {
            double scale = 2 * RADIUS / (ONE + dot(target, real(ahead)));
            nearest_cell(dot(target, real(right)) * scale, dot(target, real(up)) * scale, row, column);
        }
        i32 context = guide.size * 3 + (rough > 12) + (rough > 40);
        row = model(context, expected, row);
        column = model(24 + context * 2 + i32(row & 1), (3 * expected + 16 * abs(row)) >> 2, column);
        expected = missed[wedge] =
            (expected + 8 * within(abs(row) + abs(column), 0, 511, "a normal is out of range")) >> 1;
        i64 u = (2 * column - (row & 1) * (column > 0 ? 1 : -1)) * COLUMN, v = row * ROW, pole = 4 * RADIUS * RADIUS;
        normals[wedge] =
            floored(ahead * (pole - u * u - v * v) + (right * u + up * v) * (4 * RADIUS), pole + u * u + v * v);
    }

  public:
    // Fills in integer vectors about ONE long. The encoder's targets are unit vectors.
    Normals(const Wedges &over, Span<Whole> facing, Span<Whole> into, Span<Real> wanted)
        : wedges(over), normals(into), targets(wanted) {
        measure_surface(facing);
        code_axes();
        gather_rings();
        code_weights();
        for (i32 wedge = 0; wedge < normals.size; wedge++)
            if (wedges.twins[wedge] < 0 || !code_mirrored(wedge, wedges.twins[wedge])) code(wedge);
    }
};
