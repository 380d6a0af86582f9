// The stream of shape keys. A remainder is visited only around vertices that have one, and is predicted by stencils.
#pragma once
#include "fields.h"
#include "weights.h"

namespace keys {
class Remainders {
    Weights weights;
    Flags flags;
    Integers model;
    Series counts{8}, gaps{64};
    Queue<i32> waiting;
    // Of the pass at hand; zero elsewhere.
    Array<Whole> values{mesh.vertex_count}, misses{values.size};
    enum State : u8 { UNSEEN, WAITING, SEED, MOVED };
    Array<u8> states{values.size};
    Array<i32> seen;
    // Whether each vertex had a remainder at its last two visits.
    Array<u8> history{values.size};

    static Examples examples(Span<Field> remainders) {
        i32 total = 0;
        for (const Field &field : remainders) total += field.size;
        Examples found(3, total);
        Array<Whole> dense(encoding ? mesh.vertex_count : 0);
        for (i32 number = 0; encoding && number < remainders.size; number++) {
            for (const auto &[vertex, value] : remainders[number]) dense[vertex] = value;
            for (const Offset &offset : remainders[number])
                found.add(mesh.stencils[offset.vertex], offset.vertex,
                          [&](i32 other, i32 axis) { return dense[other][axis]; });
            for (const Offset &offset : remainders[number]) dense[offset.vertex] = {};
        }
        return found;
    }

    void visit(i32 vertex, State state) { states[vertex] = state, seen.push(vertex), waiting.push(vertex); }

    // The vertices with a remainder that no earlier neighbour leads to.
    void code_seeds(Span<Offset> wanted, i32 side) {
        Array<i32> seeds;
        for (const auto &[vertex, value] : wanted) {
            bool is_led = false;
            for (i32 other : mesh.earlier(vertex)) is_led |= values[other] != Whole{};
            values[vertex] = value;
            if (!is_led) seeds.push(vertex);
        }
        i32 count = within(counts(seeds.size), 0, values.size, "a shape key moves no vertex");
        for (i32 seed = 0, vertex = -1; seed < count; seed++) {
            vertex = within(vertex + 1 + gaps(encoding ? seeds[seed] - vertex - 1 : 0), 0, values.size - 1,
                            "a shape key moves no vertex");
            require(side < 0 || mesh.follows_twin(vertex) == side, "a shape key moves no vertex");
            visit(vertex, SEED);
        }
    }

    bool code_vertex(i32 vertex, bool mixed) {
        Span<i32> ring = mesh.earlier(vertex);
        Whole guess = weights.predict(mesh.stencils[vertex], values), near{}, &value = values[vertex];
        i32 moving = 0;
        for (i32 other : ring)
            if (states[other] == MOVED) near += misses[other], moving++;
        i64 size = guess.sum_of_sizes(), so_far = 0;
        i32 context =
            ((i32(min(size, 3)) * 3 + min(moving - 1, 2)) * 3 + min(ring.size - moving, 2)) * 4 + history[vertex];
        bool moves = states[vertex] == SEED || flags(context * 2 + mixed, value != Whole{});
        history[vertex] = (history[vertex] << 1 | moves) & 3;
        for (i32 axis = 0; moves && axis < 3; axis++) {
            i64 expected = moving ? (4 * near[axis] + near.sum_of_sizes()) / (7 * moving) : 12,
                sign = guess[axis] < 0 ? -1 : 1;
            context = i32((min(abs(guess[axis]), 2) * 2 + (axis == 2 && !value[0] && !value[1])) * 3 + min(so_far, 2));
            i64 miss = model(context, expected + so_far, sign * (value[axis] - guess[axis]));
            value[axis] = guess[axis] + sign * miss;
            misses[vertex][axis] = (expected + 16 * abs(miss)) >> 1;
            require(size + (so_far += abs(miss)) < OFFSET_LIMIT, "a shape key moves too far");
        }
        return moves;
    }

  public:
    explicit Remainders(Span<Field> all) : weights(mesh.stencils, examples(all)) {}

    Field code(Span<Offset> wanted, i32 side, bool mixed) {
        Field found;
        code_seeds(wanted, side);
        while (waiting.items.size) {
            i32 vertex = waiting.pop();
            if (!code_vertex(vertex, mixed)) continue;
            states[vertex] = MOVED;
            found.push({vertex, values[vertex]});
            for (i32 other : mesh.later(vertex))
                if (states[other] == UNSEEN && (side < 0 || mesh.follows_twin(other) == side)) visit(other, WAITING);
        }
        for (i32 vertex : seen) states[vertex] = UNSEEN, values[vertex] = {};
        seen.clear();
        return found;
    }
};
} // namespace keys

// The encoder takes each key's recipe, and the remainder of each of its passes. The decoder gives each key's offsets.
EXPORT(shape_keys) {
    using namespace keys;
    coder::open();
    i32 count = host::number("keys");
    Column<i32> steps("steps", count), symmetric("symmetric", count), source_counts("source_counts", count),
        sources("sources");
    Array<Field> wanted = encoding ? Fields::take() : Array<Field>();
    Remainders remainders(wanted);
    Series step_changes(16, Series::SIGNED), counts, gains(16, Series::SIGNED);
    Flags flags;
    Sum sum;
    Fields result;
    finished.clear();
    for (i32 key = 0, step = 0, pass = 0; key < count; key++) {
        constexpr auto IMPOSSIBLE = "a shape key's recipe is impossible";
        step = within(step + step_changes(steps[key] - step), 1, 0xFFFF, IMPOSSIBLE);
        i32 mixed = within(counts(source_counts[key]), 0, MOST_SOURCES, IMPOSSIBLE);
        Span<Ingredient> ingredients{reinterpret_cast<Ingredient *>(sources.next(2 * mixed).items), mixed};
        for (auto &[code, gain] : ingredients) {
            code = coder::below(2 * key, code);
            gain = within(GAIN_ONE + gains(gain - GAIN_ONE), -16 * GAIN_ONE, 16 * GAIN_ONE, IMPOSSIBLE);
        }
        finished.push(sum.cook(ingredients, flags(0, symmetric[key]), step, [&](Span<Offset>, i32 side) {
            return remainders.code(encoding ? Span<Offset>(wanted[pass++]) : Span<Offset>{}, side, side == 1 || mixed);
        }));
        for (const Offset &offset : finished.last())
            require(offset.value.largest() < OFFSET_LIMIT, "a shape key moves too far");
        limits::MOVED_VERTICES(i64(result.vertices.size) + finished.last().size);
        result.push(finished.last());
    }
    coder::close();
    if (!encoding) result.give();
}
