// The stream of shape keys.
//
// A remainder is sparse, so only its seeds are named: the vertices that move although no earlier neighbour does. From
// each vertex that moves, the later neighbours are visited, in ascending order, and predicted by their stencils.
#pragma once
#include "fields.h"
#include "weights.h"

namespace keys {
constexpr auto TOO_FAR = "a shape key moves too far";

class RemainderCoder {
    enum State : u8 { UNSEEN, WAITING, SEED, MOVED };
    static constexpr i32 HISTORIES = 4;

    Weights weights;
    Flags flags;
    Integers model;
    Series seed_counts{8};
    Series seed_gaps{64};

    // Of the pass at hand. The values are zero elsewhere, and the sizes are in sixteenths.
    Array<Int3> values{mesh.vertex_count};
    Array<Int3> residual_sizes{values.size};
    Array<u8> states{values.size};
    Array<i32> seen;
    PriorityQueue<i32> waiting;
    // Two bits for each vertex: whether it moved at its last two visits.
    Array<u8> histories{values.size};

    static Examples examples(Span<Field> remainders) {
        i32 total = 0;
        for (const Field &field : remainders) total += field.size;
        Examples found(3, total);
        if (!encoding) return found;
        Array<Int3> dense(mesh.vertex_count);
        auto value = [&](i32 vertex, i32 axis) { return dense[vertex][axis]; };
        for (const Field &field : remainders) {
            for (const Offset &offset : field) dense[offset.vertex] = offset.value;
            for (const Offset &offset : field) found.add(mesh.stencils[offset.vertex], offset.vertex, value);
            for (const Offset &offset : field) dense[offset.vertex] = {};
        }
        return found;
    }

    void enqueue(i32 vertex, State state) {
        states[vertex] = state;
        seen.push(vertex);
        waiting.push(vertex);
    }

    // Puts the encoder's remainder in `values`, and returns its seeds.
    Array<i32> load(Span<Offset> remainder) {
        Array<i32> seeds;
        for (const auto &[vertex, value] : remainder) {
            bool neighbour_moves = false;
            for (i32 other : mesh.earlier(vertex)) neighbour_moves |= !values[other].is_zero();
            if (!neighbour_moves) seeds.push(vertex);
            values[vertex] = value;
        }
        return seeds;
    }

    void code_seeds(Span<i32> seeds, Region region) {
        constexpr auto NO_VERTEX = "a shape key moves no vertex";
        i32 count = within(seed_counts.code(seeds.size), 0, values.size, NO_VERTEX);
        i32 vertex = -1;
        for (i32 seed = 0; seed < count; seed++) {
            i64 next = seed_gaps.code_from(vertex + 1, encoding ? seeds[seed] : 0);
            vertex = within(next, 0, values.size - 1, NO_VERTEX);
            require(is_in(region, vertex), NO_VERTEX);
            enqueue(vertex, SEED);
        }
    }

    // `moving` earlier neighbours have moved, and `sizes_around` is the sum of their residuals' sizes.
    void code_value(i32 vertex, const Int3 &prediction, i32 moving, const Int3 &sizes_around) {
        constexpr i64 EXPECTED_OF_SEED = 12;
        Int3 &value = values[vertex];
        i64 total_size = 0;
        for (i32 axis = 0; axis < 3; axis++) {
            // This axis counts five times as much as each of the others.
            i64 expected = moving ? (4 * sizes_around[axis] + sizes_around.l1_norm()) / (7 * moving) : EXPECTED_OF_SEED;
            bool cannot_be_zero = axis == 2 && !value[0] && !value[1];
            i32 context = Context(i32(min(abs(prediction[axis]), 2))).flag(cannot_be_zero).capped(total_size, 2);
            i64 sign = sign_of(prediction[axis]);
            i64 residual = model.code(context, expected + total_size, sign * (value[axis] - prediction[axis]));
            value[axis] = prediction[axis] + sign * residual;
            residual_sizes[vertex][axis] = (expected + sixteenths(residual)) >> 1;
            total_size += abs(residual);
            require(prediction.l1_norm() + total_size < OFFSET_LIMIT, TOO_FAR);
        }
    }

    // Returns whether it moves.
    bool code_vertex(i32 vertex, bool has_start) {
        Span<i32> ring = mesh.earlier(vertex);
        Int3 prediction = weights.predict(mesh.stencils[vertex], values);
        Int3 sizes_around{};
        i32 moving = 0;
        for (i32 other : ring) {
            if (states[other] != MOVED) continue;
            sizes_around += residual_sizes[other];
            moving++;
        }
        bool moves = true;
        if (states[vertex] != SEED) {
            i32 predicted_size = i32(min(prediction.l1_norm(), 3));
            Context around = Context(predicted_size).capped(moving - 1, 2).capped(ring.size - moving, 2);
            moves = flags.code(around.digit(histories[vertex], HISTORIES).flag(has_start), !values[vertex].is_zero());
        }
        histories[vertex] = (histories[vertex] << 1 | moves) & (HISTORIES - 1);
        if (moves) code_value(vertex, prediction, moving, sizes_around);
        return moves;
    }

  public:
    // Codes the stencils' weights. The encoder has the remainders of all passes.
    explicit RemainderCoder(Span<Field> remainders) : weights(mesh.stencils, examples(remainders)) {}

    // `has_start` says whether it is added to a mix or an image.
    Field code(Span<Offset> remainder, Region region, bool has_start) {
        code_seeds(encoding ? load(remainder) : Array<i32>(), region);
        Field coded;
        while (!waiting.is_empty()) {
            i32 vertex = waiting.pop();
            if (!code_vertex(vertex, has_start)) continue;
            states[vertex] = MOVED;
            coded.push({vertex, values[vertex]});
            for (i32 other : mesh.later(vertex))
                if (states[other] == UNSEEN && is_in(region, other)) enqueue(other, WAITING);
        }
        for (i32 vertex : seen) {
            states[vertex] = UNSEEN;
            values[vertex] = {};
        }
        seen.clear();
        return coded;
    }
};

class KeyCoder {
    static constexpr i32 LARGEST_STEP = 0xFFFF;
    static constexpr i64 MOST_GAIN = 16 * GAIN_ONE;
    static constexpr auto IMPOSSIBLE = "a shape key's recipe is impossible";

    i32 count = host::integer("keys");
    // For each key:
    Column<i32> steps{"steps", count};
    Column<i32> symmetric{"symmetric", count};
    Column<i32> source_counts{"source_counts", count};
    // Two numbers for each source.
    Column<i32> all_sources{"sources"};
    // The encoder's, for each pass.
    Array<Field> remainders = encoding ? Fields::take() : Array<Field>();
    i32 next_pass = 0;

    RemainderCoder remainder_coder{remainders};
    Series step_changes{16, Series::SIGNED};
    Series counts;
    Series gains{16, Series::SIGNED};
    Flags flags;
    Sum sum;
    i32 step = 0;

    Span<Source> code_sources(i32 key) {
        i32 source_count = within(counts.code(source_counts[key]), 0, MOST_SOURCES, IMPOSSIBLE);
        Span<Source> sources = all_sources.next(2 * source_count).as<Source>();
        for (Source &source : sources) {
            source.code = coder::below(2 * key, source.code);
            source.gain = within(gains.code_from(GAIN_ONE, source.gain), -MOST_GAIN, MOST_GAIN, IMPOSSIBLE);
        }
        return sources;
    }

    Field code_key(i32 key) {
        step = within(step_changes.code_from(step, steps[key]), 1, LARGEST_STEP, IMPOSSIBLE);
        Span<Source> sources = code_sources(key);
        bool is_symmetric = flags.code(0, symmetric[key]);
        return sum.build_key(sources, is_symmetric, step, [&](Span<Offset>, Region region) {
            Span<Offset> remainder;
            if (encoding) remainder = remainders[next_pass];
            next_pass++;
            return remainder_coder.code(remainder, region, region == SECOND_HALF || sources.size > 0);
        });
    }

  public:
    Fields code() {
        Fields result;
        finished.clear();
        for (i32 key = 0; key < count; key++) {
            Field field = code_key(key);
            for (const Offset &offset : field) require(offset.value.max_norm() < OFFSET_LIMIT, TOO_FAR);
            limits::MOVED_VERTICES.check(i64(result.vertices.size) + field.size);
            result.push(field);
            finished.push(move(field));
        }
        return result;
    }
};
} // namespace keys

// The encoder takes each key's recipe, and the remainder of each of its passes. The decoder gives each key's offsets.
EXPORT(shape_keys) {
    coder::open();
    keys::Fields result = keys::KeyCoder().code();
    coder::close();
    if (!encoding) result.give();
}
