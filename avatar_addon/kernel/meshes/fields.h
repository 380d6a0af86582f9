// The arithmetic of shape keys. Each is a mix of earlier keys or their mirror images, plus a sparse remainder. A
// symmetric key takes two passes, and the second starts from the image of the first.
#pragma once
#include "../base/host.h"
#include "topology.h"

namespace keys {
constexpr i64 GAIN_ONE = 32;
constexpr i64 OFFSET_LIMIT = 1 << 30;
constexpr i32 MOST_SOURCES = 4;

struct Offset {
    i32 vertex;
    Int3 value;
};

// Integer vectors at some vertices, ascending; zero elsewhere.
using Field = Array<Offset>;

// One term of a mix.
struct Source {
    // Twice an earlier key's number, plus 1 for its image.
    i32 code;
    // As a share of GAIN_ONE.
    i32 gain;
};

// What a pass covers. The second half is the vertices that have an earlier twin.
enum Region { WHOLE_MESH, FIRST_HALF, SECOND_HALF };

inline bool is_in(Region region, i32 vertex) {
    return region == WHOLE_MESH || mesh.has_earlier_twin(vertex) == (region == SECOND_HALF);
}

// The keys so far, as they are decoded.
[[clang::no_destroy]] inline constinit Array<Field> finished;

// Adds fields up. It takes time by what they hold, and by a 64th of the mesh.
class Sum {
    Array<Int3> values{mesh.vertex_count};
    // One bit for each vertex.
    Array<u64> touched{mesh.vertex_count / 64 + 1};

    [[gnu::noinline]] void add(Span<Offset> field, i64 gain, bool is_mirrored = false) {
        for (auto [vertex, value] : field) {
            if (is_mirrored) {
                vertex = mesh.twins[vertex];
                if (vertex < 0) continue;
                value = value.mirrored(mesh.axis);
            }
            values[vertex] += value * gain;
            touched[vertex >> 6] |= u64(1) << (vertex & 63);
        }
    }

    // Empties the sum. Values are divided, with halves away from zero, and left out if no part reaches half a step.
    [[gnu::noinline]] Field take(Region region, i64 divisor = 1, i64 step = 1) {
        Field field;
        for (i32 word = 0; word < touched.size; word++) {
            u64 &bits_left = touched[word];
            for (; bits_left; bits_left &= bits_left - 1) {
                i32 vertex = 64 * word + __builtin_ctzll(bits_left);
                Int3 value = values[vertex];
                values[vertex] = {};
                if (divisor > 1)
                    for (i64 &part : value.parts) part = (part + sign_of(part) * (divisor / 2)) / divisor;
                if (2 * value.max_norm() >= step && is_in(region, vertex)) field.push({vertex, value});
            }
        }
        return field;
    }

    // Specks of less than half a step are dropped, so that mixes do not spread.
    template <class Remainder> Field run_pass(Span<Offset> start, Region region, i64 step, Remainder &remainder) {
        add(remainder(start, region), step);
        add(start, 1);
        return take(WHOLE_MESH, 1, step);
    }

  public:
    // `remainder` takes what a pass starts from and its region, and returns the field to add, in steps.
    template <class Remainder> Field build_key(Span<Source> sources, bool is_symmetric, i64 step, Remainder remainder) {
        for (auto [code, gain] : sources) add(finished[code >> 1], gain, code & 1);
        Region region = is_symmetric ? FIRST_HALF : WHOLE_MESH;
        Field mix = take(region, GAIN_ONE);
        Field first = run_pass(mix, region, step, remainder);
        if (!is_symmetric) return first;

        add(first, 1, /*is_mirrored=*/true);
        Field image = take(SECOND_HALF);
        Field second = run_pass(image, SECOND_HALF, step, remainder);
        add(first, 1);
        add(second, 1);
        return take(WHOLE_MESH);
    }
};

// Fields end to end, as the host has them.
struct Fields {
    Array<i32> counts;
    Array<i32> vertices;
    Array<Int3> values;

    void push(Span<Offset> field) {
        counts.push(field.size);
        for (const auto &[vertex, value] : field) {
            vertices.push(vertex);
            values.push(value);
        }
    }

    void give() const {
        host::give("counts", counts);
        host::give("vertices", vertices);
        host::give("values", values);
    }

    static Array<Field> take() {
        Fields given{host::take("counts"), host::take("vertices"), host::take<Int3>("values")};
        Array<Field> fields(given.counts.size);
        i32 start = 0;
        for (i32 field = 0; field < fields.size; field++) {
            i32 end = start + given.counts[field];
            for (i32 place = start; place < end; place++)
                fields[field].push({given.vertices[place], given.values[place]});
            start = end;
        }
        return fields;
    }
};
} // namespace keys
