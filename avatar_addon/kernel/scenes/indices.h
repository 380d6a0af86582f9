// The indices of faces, in their own order and with their own numbers. docs/packing.md describes the stream.
//
// Each corner has a vertex, and perhaps further indices such as a normal's. For each, a list of guesses is offered in
// turn, with a flag for whether it is right. An index that none hits is coded as its distance from the last corner's.
#pragma once
#include "mixing.h"

class IndexCoder {
    // The vertices that are remembered, and the indices for each vertex and column.
    static constexpr i32 RECENT_VERTICES = 24;
    static constexpr i32 RECENT_ATTRIBUTES = 3;
    static constexpr i32 MOST_GUESSES = 12 + RECENT_VERTICES;
    // Bounds the time that a vertex with many edges takes.
    static constexpr i32 MOST_EDGES_SEARCHED = 16;
    // Later columns, and later corners of a face, share a context.
    static constexpr i32 LAST_COLUMN = 3;
    static constexpr i32 LAST_PLACE = 3;

    // The kinds of guess. Where several follow from one, this is the first.
    enum VertexGuess { NEW_VERTEX = 0, OPEN_BEHIND = 1, OPEN_AHEAD = 3, AFTER_FACE = 5, SAME_STRIDE = 7, RECENT = 9 };
    enum AttributeGuess { FIRST_AT_VERTEX = 0, USED_AT_VERTEX = 1, NEW_ATTRIBUTE = 4, LEFT, VERTEX, LAST, AFTER_LAST };
    static constexpr i32 NO_GUESS = 15;
    static constexpr i32 KINDS = NO_GUESS + 1;

    // It is open until its opposite occurs.
    struct HalfEdge {
        i32 from;
        i32 to;
        // The one before it that enters the same vertex, and that leaves the same vertex; or -1.
        i32 older_entering;
        i32 older_leaving;
        bool is_open;
    };
    struct GuessList {
        i32 values[MOST_GUESSES];
        i32 kinds[MOST_GUESSES];
        i32 count = 0;

        void add(i32 value, i32 kind) {
            if (value < 0 || count == MOST_GUESSES || Span<i32>{values, count}.contains(value)) return;
            values[count] = value;
            kinds[count] = kind;
            count++;
        }
    };

    Column<i32> values{"values", host::integer("count")};
    Array<i32> face_sizes = host::take("sizes");
    i32 width = host::integer("width");
    // All indices are below it.
    i32 range = host::integer("range");

    Array<HalfEdge> edges;
    // For each vertex, the latest.
    Array<i32> entering{range, -1};
    Array<i32> leaving{range, -1};
    // The latest first.
    Array<i32> recent_vertices{RECENT_VERTICES, -1};
    Array<i32> recent_attributes{i64(range) * width * RECENT_ATTRIBUTES, -1};
    // For each column: its highest index so far, and the distance to expect in sixteenths.
    Array<i32> highest{width, -1};
    Array<i64> expected_distances{width, 4 * SIZE_ONE};
    // For each column and place in a face.
    Array<i32> last_kinds{width * (LAST_PLACE + 1)};
    Flags hits;
    Integers distances;
    // For version 2. For each column: the kinds of its last indices, four bits each, and a hash of its last steps.
    Array<u64> kind_histories{width};
    Array<u32> step_histories{width};
    // The last index that no guess hit.
    Array<i64> last_misses{width};
    // By how many corners each vertex has been used.
    Array<i32> uses{range};

    i32 &index_at(i32 corner, i32 column = 0) const { return values[corner * width + column]; }
    i32 index_before(i32 corner, i32 column = 0) const { return corner ? index_at(corner - 1, column) : 0; }
    i32 checked(i64 index) const { return within(index, 0, range - 1, "an index is out of range"); }

    // Version 2 mixes several contexts. Those of the last indices themselves find a list that occurred before.
    i32 code_mixed_index(const GuessList &guesses, i32 corner, i32 column, i32 place) {
        i32 index = index_at(corner, column);
        i32 before = index_before(corner, column);
        i32 earlier = corner ? index_before(corner - 1, column) : 0;
        u64 &kinds = kind_histories[column];
        u32 base = hashed(column, min(place, LAST_PLACE));
        u32 beside = column ? hashed(kind_histories[column - 1] & 0xF, min(uses[index_at(corner)], 8)) : uses[before];
        i32 first_set = INDEX_WEIGHT_SETS + (column ? KINDS + 4 : 0);
        i32 kind = NO_GUESS;
        for (i32 rank = 0; rank < guesses.count && kind == NO_GUESS; rank++) {
            i32 guess = guesses.values[rank];
            u32 asked = hashed(base, guesses.kinds[rank]);
            bool is_beside = place && guess == index_at(corner - place, column);
            i32 guess_uses = column || guess >= range ? guesses.count : uses[guess];
            const Mixer::Contexts contexts = {
                hashed(asked, rank, is_beside),
                hashed(asked, kinds & 0xFF, min(rank, 2)),
                hashed(asked, kinds & 0xFFFFF, rank),
                hashed(asked, kinds & 0xFFFFFFFFFFF, rank),
                hashed(asked, beside, guess_uses, kinds & 0xF),
                hashed(base, guess - before, before - earlier),
                hashed(base, guess - before, step_histories[column]),
                hashed(base, guess, before, earlier),
                column ? hashed(asked, guess == before, guess == earlier, beside, guess_uses)
                       : hashed(asked, guess_uses, open_edges_at(guess), open_edges_at(before), is_beside),
                hashed(asked, signed_level(guess - highest[column]), signed_level(guess - before) / 2),
            };
            if (scene_mixer().code(contexts, 0, first_set + guesses.kinds[rank], guess == index)) {
                kind = guesses.kinds[rank];
                index = checked(guess);
            }
        }
        if (kind == NO_GUESS) index = code_mixed_distance(corner, column, base, first_set + KINDS);

        constexpr i32 BITS_PER_STEP = 6;
        kinds = kinds << 4 | kind;
        step_histories[column] = step_histories[column] << BITS_PER_STEP ^ hashed(index - before) >> 24;
        if (!column) uses[index]++;
        return index;
    }

    i32 code_mixed_distance(i32 corner, i32 column, u32 base, i32 first_set) {
        i64 before = index_before(corner, column);
        i64 earlier = corner ? index_before(corner - 1, column) : 0;
        i64 &expected = expected_distances[column];
        i64 &last_missed = last_misses[column];
        Mixer::Contexts contexts = {
            0,
            hashed(base, bits(expected)),
            hashed(base, kind_histories[column] & 0xFFF),
            hashed(base, signed_level(earlier - before)),
            hashed(base, earlier - before),
            hashed(base, step_histories[column]),
            hashed(base, before, earlier),
            hashed(column, signed_level(highest[column] - before)),
            hashed(column, signed_level(last_missed - before)),
            hashed(column, last_missed - before),
        };
        i64 distance = index_at(corner, column) - before;
        distance = scene_mixer().code_integer(contexts, first_set, bits(expected / SIZE_ONE), distance);
        expected = (3 * expected + sixteenths(distance)) / 4;
        last_missed = before + distance;
        return checked(last_missed);
    }

    // Of those that leave it, up to 2.
    i32 open_edges_at(i32 vertex) const {
        GuessList ends;
        if (vertex < range) guess_open_edges(ends, vertex, false, 0);
        return ends.count;
    }

    // `place` is the corner's in its face.
    i32 code_index(const GuessList &guesses, i32 corner, i32 column, i32 place) {
        if (version >= 2) return code_mixed_index(guesses, corner, column, place);
        i32 index = index_at(corner, column);
        i32 &last_kind = last_kinds[Context(column).capped(place, LAST_PLACE)];
        Context context = Context(min(column, LAST_COLUMN)).capped(place, LAST_PLACE).digit(last_kind, KINDS);
        for (i32 rank = 0; rank < guesses.count; rank++) {
            if (hits.code(context.digit(guesses.kinds[rank], KINDS).capped(rank, 2), guesses.values[rank] == index)) {
                last_kind = guesses.kinds[rank];
                return checked(guesses.values[rank]);
            }
        }
        last_kind = NO_GUESS;
        i64 before = index_before(corner, column);
        i64 distance = distances.code(min(column, LAST_COLUMN), expected_distances[column], index - before);
        expected_distances[column] = (3 * expected_distances[column] + sixteenths(distance)) / 4;
        return checked(before + distance);
    }

    // The far ends of a vertex's two latest open edges, which the next face is likely to close.
    void guess_open_edges(GuessList &guesses, i32 vertex, bool is_entering, i32 first_kind) const {
        i32 next = (is_entering ? entering : leaving)[vertex];
        i32 found = 0;
        for (i32 searched = 0; next >= 0 && searched < MOST_EDGES_SEARCHED && found < 2; searched++) {
            const HalfEdge &edge = edges[next];
            if (edge.is_open) {
                guesses.add(is_entering ? edge.from : edge.to, first_kind + found);
                found++;
            }
            next = is_entering ? edge.older_entering : edge.older_leaving;
        }
    }

    // In a regular grid, a face is like the one or two before it.
    void guess_from_earlier_faces(GuessList &guesses, i32 corner, i32 place, i32 size) const {
        for (i32 back = 0; back < 2; back++) {
            i32 earlier = corner - (back + 1) * size;
            if (earlier <= 0) return;
            guesses.add(index_at(earlier) + 1, AFTER_FACE + back);
            if (place)
                guesses.add(index_before(corner) + index_at(earlier) - index_before(earlier), SAME_STRIDE + back);
        }
    }

    i32 code_vertex(i32 corner, i32 place, i32 size) {
        GuessList guesses;
        if (place) guess_open_edges(guesses, index_before(corner), true, OPEN_BEHIND);
        if (place && place == size - 1) guess_open_edges(guesses, index_at(corner - place), false, OPEN_AHEAD);
        guesses.add(highest[0] + 1, NEW_VERTEX);
        guess_from_earlier_faces(guesses, corner, place, size);
        // The latest few are in this face already.
        for (i32 rank = place; rank < RECENT_VERTICES; rank++) guesses.add(recent_vertices[rank], RECENT + bits(rank));
        i32 vertex = code_index(guesses, corner, 0, place);
        move_to_front(recent_vertices, vertex);
        return vertex;
    }

    i32 code_attribute(i32 corner, i32 column, i32 place) {
        i32 vertex = index_at(corner);
        Span<i32> used = recent_attributes.part((vertex * width + column) * RECENT_ATTRIBUTES, RECENT_ATTRIBUTES);
        GuessList guesses;
        for (i32 rank = 0; rank < RECENT_ATTRIBUTES; rank++) guesses.add(used[rank], USED_AT_VERTEX + rank);
        guesses.add(highest[column] + 1, used[0] < 0 ? FIRST_AT_VERTEX : NEW_ATTRIBUTE);
        guesses.add(index_at(corner, column - 1), LEFT);
        guesses.add(vertex, VERTEX);
        guesses.add(index_before(corner, column), LAST);
        guesses.add(index_before(corner, column) + 1, AFTER_LAST);
        i32 index = code_index(guesses, corner, column, place);
        move_to_front(used, index);
        return index;
    }

    // It closes its opposite, or else stays open.
    void add_half_edge(i32 from, i32 to) {
        i32 next = leaving[to];
        for (i32 searched = 0; next >= 0 && searched < MOST_EDGES_SEARCHED; searched++) {
            HalfEdge &edge = edges[next];
            if (edge.to == from && edge.is_open) {
                edge.is_open = false;
                return;
            }
            next = edge.older_leaving;
        }
        edges.push({from, to, entering[to], leaving[from], true});
        entering[to] = edges.size - 1;
        leaving[from] = edges.size - 1;
    }

    void code_face(i32 first, i32 size) {
        for (i32 place = 0; place < size; place++)
            for (i32 column = 0; column < width; column++) {
                i32 corner = first + place;
                i32 index = column ? code_attribute(corner, column, place) : code_vertex(corner, place, size);
                index_at(corner, column) = index;
                highest[column] = max(highest[column], index);
            }
        if (size < 3) return;
        for (i32 place = 0; place < size; place++)
            add_half_edge(index_at(first + place), index_at(first + (place + 1) % size));
    }

  public:
    void code() {
        i32 first = 0;
        for (i32 size : face_sizes) {
            code_face(first, size);
            first += size;
        }
    }
};

EXPORT(ordered_indices) {
    coder::open();
    IndexCoder().code();
    coder::close();
}
