// Normals, one for each wedge, to within a degree.
//
// The decoded surface gives a normal, but a noisy one where faces are only a few grid steps wide. So the prediction
// blends it with its neighbours' and with their decoded normals, by weights fitted for each size of face. The residual
// is coded on a hexagonal grid in the plane that touches the prediction, onto which the sphere is projected
// stereographically.
#pragma once
#include "wedges.h"
#include "weights.h"

// Each about ONE long.
inline Array<Int3> find_face_normals() {
    constexpr i64 LONGEST_SPOKE = 1 << 15;
    Array<Int3> normals(mesh.sizes.size);
    for (i32 face = 0; face < normals.size; face++) {
        Span<i32> vertices = mesh.corners.part(mesh.starts[face], mesh.sizes[face]);
        Int3 area{};
        Int3 last_spoke{};
        for (i32 vertex : vertices) {
            Int3 spoke = clip(mesh.points[vertex] - mesh.points[vertices[0]], LONGEST_SPOKE);
            area += cross(last_spoke, spoke);
            last_spoke = spoke;
        }
        normals[face] = direction(area);
    }
    return normals;
}

// A cell of the hexagonal grid. Odd rows are shifted by half a cell, and have no column 0.
struct HexCell {
    // Where the sphere has this radius, cells of these sizes reach one degree from their centres.
    static constexpr i64 RADIUS = 2000;
    static constexpr i64 HALF_WIDTH = 30;
    static constexpr i64 ROW_HEIGHT = 52;

    i64 row = 0;
    i64 column = 0;

    // The nearer of the nearest in an even row and the nearest in an odd one.
    static HexCell nearest_to(double x, double y) {
        double even_row = 2 * nearest(y / (2 * ROW_HEIGHT));
        double even_column = nearest(x / (2 * HALF_WIDTH));
        double odd_row = 2 * __builtin_floor(y / (2 * ROW_HEIGHT)) + 1;
        double odd_column = __builtin_floor(x / (2 * HALF_WIDTH));
        Double3 from_even{y - even_row * ROW_HEIGHT, x - 2 * even_column * HALF_WIDTH, 0};
        Double3 from_odd{y - odd_row * ROW_HEIGHT, x - (2 * odd_column + 1) * HALF_WIDTH, 0};
        if (squared_length(from_even) <= squared_length(from_odd)) return {i64(even_row), i64(even_column)};
        return {i64(odd_row), i64(odd_column >= 0 ? odd_column + 1 : odd_column)};
    }

    i64 x() const {
        i64 half_widths = 2 * column;
        if (row & 1) half_widths -= column > 0 ? 1 : -1;
        return half_widths * HALF_WIDTH;
    }

    i64 y() const { return row * ROW_HEIGHT; }
};

// The plane that touches the sphere at `ahead`. Its three axes are about ONE long.
struct TangentPlane {
    Int3 ahead;
    Int3 right;
    Int3 up;

    explicit TangentPlane(const Int3 &normal) : ahead(normal) {
        bool is_far_from_x = abs(ahead[0]) < ONE / 2;
        Int3 across = is_far_from_x ? Int3{0, ahead[2], -ahead[1]} : Int3{ahead[1], -ahead[0], 0};
        right = floor_divide(across * ONE, length(across));
        up = cross(ahead, right) >> ONE_BITS;
    }

    HexCell cell_of(const Double3 &unit_vector) const {
        double scale = 2 * HexCell::RADIUS / (ONE + dot(unit_vector, to_double(ahead)));
        return HexCell::nearest_to(dot(unit_vector, to_double(right)) * scale, dot(unit_vector, to_double(up)) * scale);
    }

    Int3 normal_at(const HexCell &cell) const {
        constexpr i64 DIAMETER = 2 * HexCell::RADIUS;
        i64 x = cell.x();
        i64 y = cell.y();
        i64 square = x * x + y * y;
        Int3 sideways = (right * x + up * y) * (2 * DIAMETER);
        return floor_divide(ahead * (DIAMETER * DIAMETER - square) + sideways, DIAMETER * DIAMETER + square);
    }
};

class NormalCoder {
    static constexpr double COSINE_OF_ONE_DEGREE = 0.9998477;
    // A wedge's size is how many of these its shortest edge reaches, in grid steps.
    static constexpr i32 LARGEST_SIZE = 7;
    static constexpr i64 SIZE_THRESHOLDS[LARGEST_SIZE] = {2, 4, 6, 10, 16, 28, 56};
    static constexpr i32 KINDS = (LARGEST_SIZE + 1) * 2 * 2;
    // What the prediction adds to the surface's normal: how far the smoothed normal and the earlier neighbours' mean
    // are from it, and how far those neighbours' decoded normals, and the twin's, are from their surfaces'.
    enum Term { SMOOTHED, EARLIER_SURFACES, EARLIER_NORMALS, TWIN, TERMS };
    // The first of four contexts, and of two.
    enum Flag { IS_MIRRORED = 0, IS_REVERSED = 4 };

    // What the decoded positions say at a wedge. The vectors are about ONE long.
    struct SurfaceNormals {
        Int3 own;
        // With all of its neighbours'.
        Int3 smoothed;
        Int3 earlier_mean;
        i32 size;
        // Chooses the weights.
        i32 kind;
    };

    const Wedges &wedges;
    Span<Int3> normals;
    Span<Double3> targets;
    Array<SurfaceNormals> surfaces{normals.size};
    // In sixteenths of a cell.
    Array<i32> residual_sizes{normals.size, SIZE_ONE};
    Array<u8> is_mirrored{normals.size, true};
    i32 weights[KINDS][MOST_TERMS] = {};
    Flags flags;
    Integers model;
    i32 last_residual_size = SIZE_ONE;
    bool was_mirrored = true;
    bool was_reversed = false;

    static Int3 edge_at(i32 corner) { return mesh.points[mesh.end_of(corner)] - mesh.points[mesh.corners[corner]]; }

    // Roughly a corner's angle, in 128ths of a radian, as a cubic in its chord.
    static i64 corner_angle(const Int3 &arriving, const Int3 &leaving) {
        i64 chord = length(leaving + arriving);
        return (chord + (chord * chord * chord >> 28) + 16) >> 5;
    }

    // Each wedge's size, and the mean of its faces' normals, weighted by their angles.
    void measure_surface(Span<Int3> face_normals) {
        for (SurfaceNormals &surface : surfaces) surface.size = LARGEST_SIZE;
        for (i32 face = 0; face < face_normals.size; face++) {
            i32 start = mesh.starts[face];
            i32 last = start + mesh.sizes[face] - 1;
            Int3 edge_before = edge_at(last);
            Int3 closing = direction(edge_before);
            Int3 arriving = closing;
            for (i32 corner = start; corner <= last; corner++) {
                SurfaceNormals &surface = surfaces[wedges.corners[corner]];
                Int3 edge = edge_at(corner);
                Int3 leaving = corner < last ? direction(edge) : closing;
                surface.own += face_normals[face] * corner_angle(arriving, leaving);

                i64 least_square = min(squared_length(edge), squared_length(edge_before));
                for (; surface.size > 0; surface.size--) {
                    i64 threshold = SIZE_THRESHOLDS[surface.size - 1];
                    if (least_square >= threshold * threshold) break;
                }
                edge_before = edge;
                arriving = leaving;
            }
        }
        for (SurfaceNormals &surface : surfaces) surface.own = direction(surface.own);
    }

    // How each axis of the surface's normals goes with this axis of the targets. A tie goes to the same axis.
    Double3 correlations(i32 axis) const {
        Double3 sum{};
        sum[axis] = 1;
        for (i32 wedge = 0; wedge < surfaces.size; wedge++)
            sum += to_double(surfaces[wedge].own) * targets[wedge][axis];
        return sum;
    }

    // Some exporters turn the positions to another up axis and forget the normals.
    void code_axes() {
        i32 picks[3] = {};
        bool is_negated[3] = {};
        for (i32 axis = 0; encoding && axis < 3; axis++) {
            Double3 likeness = correlations(axis);
            while (abs(likeness[picks[axis]]) < likeness.max_norm()) picks[axis]++;
            is_negated[axis] = likeness[picks[axis]] < 0;
        }
        for (i32 &pick : picks) pick = coder::below(3, pick);
        for (bool &flag : is_negated) flag = coder::raw(1, flag);
        for (SurfaceNormals &surface : surfaces) {
            Int3 old = surface.own;
            for (i32 axis = 0; axis < 3; axis++)
                surface.own[axis] = is_negated[axis] ? -old[picks[axis]] : old[picks[axis]];
        }
    }

    void smooth_surface() {
        for (i32 wedge = 0; wedge < surfaces.size; wedge++) {
            SurfaceNormals &surface = surfaces[wedge];
            Span<i32> earlier = wedges.earlier(wedge);
            Int3 earlier_sum{};
            for (i32 other : earlier) earlier_sum += surfaces[other].own;
            Int3 sum = earlier_sum + surface.own;
            for (i32 other : wedges.later(wedge)) sum += surfaces[other].own;
            surface.smoothed = direction(sum);
            surface.earlier_mean = earlier.size ? divide(earlier_sum, earlier.size) : surface.own;
            surface.kind = Context(surface.size).flag(earlier.size > 1).flag(wedges.twins[wedge] >= 0);
        }
    }

    // The targets stand in for the decoded normals.
    void add_example(Examples &examples, i32 wedge) const {
        // Brings the residuals to about the scale of cells.
        constexpr double SCALE = 0.01;
        const SurfaceNormals &surface = surfaces[wedge];
        Double3 target = targets[wedge];
        Double3 terms[TERMS] = {};
        terms[SMOOTHED] = to_double(surface.smoothed - surface.own);
        terms[EARLIER_SURFACES] = to_double(surface.earlier_mean - surface.own);
        Span<i32> earlier = wedges.earlier(wedge);
        for (i32 other : earlier)
            terms[EARLIER_NORMALS] += (targets[other] * ONE - to_double(surface.earlier_mean)) * (1.0 / earlier.size);
        if (i32 twin = wedges.twins[wedge]; twin >= 0)
            terms[TWIN] = (targets[twin] * ONE - to_double(surfaces[twin].own)).mirrored(mesh.axis);

        // The prediction is scaled to length one, so only what lies across the target counts.
        auto across = [&](const Double3 &vector) { return (vector - target * dot(vector, target)) * SCALE; };
        for (Double3 &term : terms) term = across(term);
        Double3 wanted = across(target * ONE - to_double(surface.own));
        Span<Examples::Row> rows = examples.add(surface.kind);
        for (i32 axis = 0; axis < rows.size; axis++) {
            for (i32 term = 0; term < TERMS; term++) rows[axis].terms[term] = float(terms[term][axis]);
            rows[axis].target = float(wanted[axis]);
        }
    }

    void fit_weights() {
        Examples examples(3, surfaces.size);
        for (i32 wedge = 0; wedge < surfaces.size; wedge++) {
            i32 twin = wedges.twins[wedge];
            bool is_image = twin >= 0 && dot(targets[wedge], targets[twin].mirrored(mesh.axis)) >= COSINE_OF_ONE_DEGREE;
            if (!is_image) add_example(examples, wedge);
        }
        Lists by_kind = group_by(examples.kinds, KINDS);
        for (i32 kind = 0; kind < KINDS; kind++) examples.fit(by_kind[kind], weights[kind], TERMS);
    }

    void code_weights() {
        Series series(16, Series::SIGNED);
        bool occurs[KINDS] = {};
        for (const SurfaceNormals &surface : surfaces) occurs[surface.kind] = true;
        for (i32 kind = 0; kind < KINDS; kind++) {
            if (!occurs[kind]) continue;
            for (i32 &weight : Span<i32>{weights[kind], TERMS}) weight = checked_weight(series.code(weight));
        }
    }

    Int3 predict(i32 wedge) const {
        const SurfaceNormals &surface = surfaces[wedge];
        const i32 *gains = weights[surface.kind];
        Int3 sum = surface.own * WEIGHT_ONE;
        sum += (surface.smoothed - surface.own) * gains[SMOOTHED];
        sum += (surface.earlier_mean - surface.own) * gains[EARLIER_SURFACES];
        if (i32 twin = wedges.twins[wedge]; twin >= 0)
            sum += (normals[twin] - surfaces[twin].own).mirrored(mesh.axis) * gains[TWIN];
        if (Span<i32> earlier = wedges.earlier(wedge); earlier.size) {
            Int3 decoded{};
            for (i32 other : earlier) decoded += normals[other];
            i32 gain = gains[EARLIER_NORMALS];
            sum += floor_divide(decoded * gain, earlier.size) - surface.earlier_mean * gain;
        }
        i64 norm = length(sum);
        return norm >= ONE ? floor_divide(sum * ONE, norm) : Int3{0, 0, ONE};
    }

    i32 expected_size(i32 wedge) const {
        Span<i32> earlier = wedges.earlier(wedge);
        if (!earlier.size) return last_residual_size;
        i32 sum = 0;
        for (i32 other : earlier) sum += residual_sizes[other];
        return sum / earlier.size;
    }

    // Returns whether the normal is its twin's image.
    bool code_mirrored(i32 wedge, i32 twin) {
        Int3 image = normals[twin].mirrored(mesh.axis);
        Double3 exact_image = to_double(image);
        bool is_close = encoding && dot(targets[wedge], exact_image) >= COSINE_OF_ONE_DEGREE * length(exact_image);
        Span<i32> earlier = wedges.earlier(wedge);
        bool neighbour_is_mirrored = !earlier.size || is_mirrored[earlier[0]];
        was_mirrored = flags.code(IS_MIRRORED + Context(was_mirrored).flag(neighbour_is_mirrored), is_close);
        is_mirrored[wedge] = was_mirrored;
        if (!was_mirrored) return false;
        normals[wedge] = image;
        residual_sizes[wedge] = residual_sizes[twin];
        return true;
    }

    HexCell code_cell(i32 wedge, HexCell cell) {
        // How far smoothing moves the surface's normal, in 256ths of a radian.
        constexpr i64 SLIGHT_BEND = 12;
        constexpr i64 STRONG_BEND = 40;
        constexpr i32 ROUGHNESSES = 3;
        constexpr i32 ROW_CONTEXTS = (LARGEST_SIZE + 1) * ROUGHNESSES;
        constexpr i32 FURTHEST_CELL = 511;
        const SurfaceNormals &surface = surfaces[wedge];
        i64 bend = length(surface.smoothed - surface.own) >> (ONE_BITS - 8);
        i32 roughness = (bend > SLIGHT_BEND) + (bend > STRONG_BEND);
        Context context = Context(surface.size).digit(roughness, ROUGHNESSES);

        i32 expected = expected_size(wedge);
        cell.row = model.code(context, expected, cell.row);
        i64 expected_of_column = (3 * expected + sixteenths(cell.row)) >> 2;
        cell.column = model.code(ROW_CONTEXTS + context.flag(cell.row & 1), expected_of_column, cell.column);

        i32 distance = within(abs(cell.row) + abs(cell.column), 0, FURTHEST_CELL, "a normal is out of range");
        last_residual_size = (expected + SIZE_ONE / 2 * distance) >> 1;
        residual_sizes[wedge] = last_residual_size;
        return cell;
    }

    void code_predicted(i32 wedge) {
        Int3 prediction = predict(wedge);
        bool points_away = encoding && dot(targets[wedge], to_double(prediction)) < 0;
        was_reversed = flags.code(IS_REVERSED + was_reversed, points_away);
        TangentPlane plane(was_reversed ? prediction * -1 : prediction);
        HexCell cell = code_cell(wedge, encoding ? plane.cell_of(targets[wedge]) : HexCell{});
        normals[wedge] = plane.normal_at(cell);
    }

  public:
    // Fills `into` with vectors about ONE long. The encoder's targets are unit vectors.
    NormalCoder(const Wedges &over, Span<Int3> into, Span<Double3> wanted)
        : wedges(over), normals(into), targets(wanted) {}

    void code(Span<Int3> face_normals) {
        measure_surface(face_normals);
        code_axes();
        smooth_surface();
        if (encoding) fit_weights();
        code_weights();
        for (i32 wedge = 0; wedge < normals.size; wedge++) {
            i32 twin = wedges.twins[wedge];
            if (twin >= 0 && code_mirrored(wedge, twin)) continue;
            code_predicted(wedge);
        }
    }
};
