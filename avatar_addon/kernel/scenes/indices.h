// The indices of faces, in their own order and with their own numbers. docs/packing.md describes the stream.
#pragma once
#include "../coding/models.h"

class IndexCoder {
    static constexpr i32 RECENT = 24, GUESSES = 12, RANKS = 16, ATTACHED = 3;
    struct Edge {
        i32 from, to, next_in, next_out;
        bool is_open;
    };
    struct Guesses {
        i32 values[GUESSES + RECENT], kinds[GUESSES + RECENT], count = 0;

        void add(i32 value, i32 kind) {
            for (i32 place = 0; place < count; place++)
                if (values[place] == value) return;
            if (value >= 0 && count < GUESSES + RECENT) values[count] = value, kinds[count++] = kind;
        }
    };

    Column<i32> values{"values", host::number("count")};
    Array<i32> sizes = host::take<i32>("sizes");
    i32 width = host::number("width"), range = host::number("range");
    Array<Edge> edges;
    Array<i32> entering{range, -1}, leaving{range, -1}, attached{i64(range) * width * ATTACHED, -1};
    Array<i32> highest{width, -1}, last_kinds{width * 4}, recent{RECENT, -1};
    Array<i64> jumps{width, 64};
    Flags flags;
    Integers distances;

    i32 choose(const Guesses &guesses, i32 column, i32 place, i32 near, i32 value) {
        i32 &last = last_kinds[column * 4 + place], context = (min(column, 3) * 4 + place) * RANKS + last;
        for (i32 rank = 0; rank < guesses.count; rank++) {
            i32 kind = guesses.kinds[rank];
            if (flags((context * RANKS + kind) * 3 + min(rank, 2), guesses.values[rank] == value))
                return last = kind, guesses.values[rank];
        }
        i64 step = distances(min(column, 3), jumps[column], i64(value) - near);
        jumps[column] = (3 * jumps[column] + 16 * abs(step)) / 4, last = RANKS - 1;
        return within(near + step, 0, range - 1, "an index is out of range");
    }

    // The far ends of open edges, which the next face is likely to close.
    void add_open(Guesses &guesses, i32 vertex, bool is_entering, i32 kind) {
        i32 edge = (is_entering ? entering : leaving)[vertex];
        for (i32 tries = 0, found = 0; edge >= 0 && tries < 16 && found < 2; tries++) {
            const Edge &each = edges[edge];
            if (each.is_open) guesses.add(is_entering ? each.from : each.to, kind + found++);
            edge = is_entering ? each.next_in : each.next_out;
        }
    }

    void join(i32 from, i32 to) {
        for (i32 edge = leaving[to], tries = 0; edge >= 0 && tries < 16; edge = edges[edge].next_out, tries++)
            if (edges[edge].to == from && edges[edge].is_open) return void(edges[edge].is_open = false);
        edges.push({from, to, entering[to], leaving[from], true});
        entering[to] = leaving[from] = edges.size - 1;
    }

    i32 vertex(i32 corner, i32 first, i32 size) {
        Guesses guesses;
        i32 place = corner - first, before = corner ? values[(corner - 1) * width] : 0;
        if (place) add_open(guesses, before, true, 1);
        if (place && place == size - 1) add_open(guesses, values[first * width], false, 3);
        guesses.add(highest[0] + 1, 0);
        for (i32 back = 1; back <= 2 && corner > back * size; back++) {
            i32 earlier = values[(corner - back * size) * width];
            guesses.add(earlier + 1, 4 + back);
            if (place) guesses.add(before + earlier - values[(corner - back * size - 1) * width], 6 + back);
        }
        for (i32 rank = place; rank < RECENT; rank++) guesses.add(recent[rank], 9 + min(5, bits(rank)));
        i32 value = choose(guesses, 0, min(place, 3), before, values[corner * width]), at = recent.find(value);
        for (at = at < 0 ? RECENT - 1 : at; at; at--) recent[at] = recent[at - 1];
        return recent[0] = value;
    }

    i32 attribute(i32 corner, i32 column, i32 place) {
        Guesses guesses;
        i32 own = values[corner * width], before = corner ? values[(corner - 1) * width + column] : 0;
        Span<i32> known = attached.part((own * width + column) * ATTACHED, ATTACHED);
        for (i32 rank = 0; rank < ATTACHED; rank++) guesses.add(known[rank], 1 + rank);
        guesses.add(highest[column] + 1, known[0] < 0 ? 0 : 4);
        guesses.add(values[corner * width + column - 1], 5), guesses.add(own, 6);
        guesses.add(before, 7), guesses.add(before + 1, 8);
        i32 value = choose(guesses, column, min(place, 3), before, values[corner * width + column]);
        for (i32 at = known.find(value) < 0 ? ATTACHED - 1 : known.find(value); at; at--) known[at] = known[at - 1];
        return known[0] = value;
    }

  public:
    void code() {
        i32 first = 0;
        for (i32 size : sizes) {
            for (i32 corner = first; corner < first + size; corner++)
                for (i32 column = 0; column < width; column++) {
                    i32 value = column ? attribute(corner, column, corner - first) : vertex(corner, first, size);
                    values[corner * width + column] = within(value, 0, range - 1, "an index is out of range");
                    highest[column] = max(highest[column], value);
                }
            for (i32 step = 0; step < size && size > 2; step++)
                join(values[(first + step) * width], values[(first + (step + 1) % size) * width]);
            first += size;
        }
    }
};

EXPORT(ordered_indices) {
    coder::open();
    IndexCoder().code();
    coder::close();
}
