// The arithmetic of shape keys. Each is a mix of earlier keys or their mirror images, plus a sparse remainder. A
// symmetric key takes two passes, and the second starts from the image of the first.
#pragma once
#include "connectivity.h"

namespace keys {
constexpr i64 GAIN_ONE = 32, OFFSET_LIMIT = 1 << 30;
constexpr i32 MOST_SOURCES = 4;

struct Offset {
    i32 vertex;
    Whole value;
};

// Integer vectors at some vertices, ascending; zero elsewhere.
using Field = Array<Offset>;

// A code is twice an earlier key's number, plus 1 for its image.
struct Ingredient {
    i32 code, gain;
};

[[clang::no_destroy]] inline constinit Array<Field> finished;

// Adds fields up. It takes time by what they hold, and by a 64th of the mesh.
class Sum {
    Array<Whole> values{mesh.vertex_count};
    Array<u64> touched{mesh.vertex_count / 64 + 1};

  public:
    [[gnu::noinline]] void add(Span<Offset> field, i64 gain, bool mirrored = false) {
        for (auto [vertex, value] : field) {
            if (mirrored && (vertex = mesh.twins[vertex]) < 0) continue;
            values[vertex] += (mirrored ? value.mirrored(mesh.axis) : value) * gain;
            touched[vertex >> 6] |= u64(1) << (vertex & 63);
        }
    }

    // Empties it. Values are divided by `unit`, halves away from zero; those with no part of half `least` are left out.
    // `side` is 0 or 1 to keep only that side of the mirror.
    [[gnu::noinline]] Field take(i64 unit = 1, i64 least = 1, i32 side = -1) {
        Field field;
        for (i32 word = 0; word < touched.size; word++)
            for (u64 &left = touched[word]; left; left &= left - 1) {
                i32 vertex = 64 * word + __builtin_ctzll(left);
                Whole value = values[vertex];
                values[vertex] = {};
                for (i64 &part : Span<i64>{value.parts, unit > 1 ? 3 : 0})
                    part = (part + (part < 0 ? -unit : unit) / 2) / unit;
                if (2 * value.largest() >= least && (side < 0 || mesh.follows_twin(vertex) == side))
                    field.push({vertex, value});
            }
        return field;
    }

    Field mix(Span<Ingredient> ingredients, bool symmetric) {
        for (auto [code, gain] : ingredients) add(finished[code >> 1], gain, code & 1);
        return take(GAIN_ONE, 1, symmetric ? 0 : -1);
    }

    // `remainder` takes what a pass starts from and its side, and returns what to add in steps. Specks of less than
    // half a step are dropped, so that mixes do not spread.
    template <class Remainder> Field cook(Span<Ingredient> ingredients, bool symmetric, i64 step, Remainder remainder) {
        Field passes[2];
        for (i32 turn = 0; turn <= symmetric; turn++) {
            if (turn) add(passes[0], 1, true);
            Field start = turn ? take(1, 1, 1) : mix(ingredients, symmetric);
            add(remainder(start, symmetric ? turn : -1), step), add(start, 1);
            passes[turn] = take(1, step);
        }
        add(passes[0], 1), add(passes[1], 1);
        return take();
    }
};

// Fields end to end, as the host has them.
struct Fields {
    Array<i32> counts, vertices;
    Array<Whole> values;

    void push(Span<Offset> field) {
        counts.push(field.size);
        for (const auto &[vertex, value] : field) vertices.push(vertex), values.push(value);
    }

    void give() const { host::give("counts", counts), host::give("vertices", vertices), host::give("values", values); }

    static Array<Field> take() {
        Fields given{host::take("counts"), host::take("vertices"), host::take<Whole>("values")};
        Array<Field> fields(given.counts.size);
        for (i32 field = 0, place = 0; field < fields.size; field++)
            for (; fields[field].size < given.counts[field]; place++)
                fields[field].push({given.vertices[place], given.values[place]});
        return fields;
    }
};
} // namespace keys
