// Skin weights as integers that add up to a total.
//
// A vertex copies its mirror twin, with the bones swapped, or a neighbour. Otherwise its stencil predicts a weight
// for every bone that its neighbours use, and the heaviest takes whatever the others leave. The bone after the last
// stands for "stays at rest".
#pragma once
#include "connectivity.h"
#include "weights.h"

class Skin {
    struct Entry {
        i32 bone, weight;
        bool operator==(const Entry &) const = default;
    };
    // A vertex's entries, by bone. Vertices may share them.
    struct Row {
        i32 start, size;
    };
    // A bone, as seen from the last vertex that was blended with it nearby.
    struct Bone {
        i32 near_to, taken_by, users;
        i64 guess;
        // Others that have lately joined it where it led.
        i32 recent[16], recent_count;
    };

    i32 rest = host::number("bones"), total = host::number("total"), width = 0;
    Array<Entry> entries, found, wanted;
    Array<Row> rows{mesh.vertex_count};
    Array<Bone> bones{rest + 1, {-1, -1, 0, 0, {}, 0}};
    Array<i32> swaps{rest + 1}, nearby;
    Array<i64> missed{rows.size, total >> 3};
    Array<u8> mirrored{rows.size, true}, copied{rows.size, true};
    Flags copies, flags;
    Integers model;
    Series jumps{4, Series::SIGNED}, recent_rank{2};

    Span<Entry> of(i32 vertex) const { return entries.part(rows[vertex].start, rows[vertex].size); }

    static i32 weight_in(Span<Entry> row, i32 bone) {
        for (const Entry &entry : row)
            if (entry.bone == bone) return entry.weight;
        return 0;
    }

    static bool same(Span<Entry> a, Span<Entry> b) {
        i32 place = 0;
        while (place < min(a.size, b.size) && a[place] == b[place]) place++;
        return place == max(a.size, b.size);
    }

    void sort_found() {
        insertion_sort(found, [](Entry a, Entry b) { return a.bone < b.bone; });
    }

    void keep_found(i32 vertex) {
        sort_found();
        rows[vertex] = {entries.size, found.size};
        limits::WEIGHTS(i64(rows.size) * (width = max(width, found.size)));
        for (Entry entry : found) entries.push(entry);
    }

    // The examples show how the weight of each blended vertex's second bone varies over its stencil.
    Examples take_rows() {
        Examples examples(1, rows.size);
        if (!encoding) return examples;
        Array<i32> used = host::take("used"), weights = host::take("weights");
        i32 columns = host::number("width");
        for (i32 vertex = 0; vertex < rows.size; vertex++) {
            found.clear();
            for (i32 place = vertex * columns; place < (vertex + 1) * columns; place++)
                if (weights[place]) found.push({used[place], weights[place]});
            if (!found.size) found.push({rest, total});
            keep_found(vertex);
            if (found.size > 1 && !mesh.follows_twin(vertex))
                examples.add(mesh.stencils[vertex], vertex,
                             [&](i32 other, i32) { return weight_in(of(other), used[vertex * columns + 1]); });
        }
        return examples;
    }

    void code_swaps() {
        Array<i32> given = encoding ? host::take("swaps") : Array<i32>(swaps.size);
        Series shifts(4, Series::SIGNED);
        bool any = false;
        for (i32 twin : mesh.twins) any |= twin >= 0;
        for (i32 bone = 0, shift = 0; any && bone < rest; bone++) {
            swaps[bone] =
                within(bone + shift + shifts(given[bone] - bone - shift), 0, rest, "a mirrored bone does not exist");
            shift = swaps[bone] - bone;
        }
        swaps[rest] = rest;
    }

    bool code_mirrored(i32 vertex, i32 twin, Span<i32> ring) {
        i32 base = mesh.stencils[vertex].base;
        found.clear();
        for (Entry entry : of(twin)) found.push({swaps[entry.bone], entry.weight});
        sort_found();
        for (i32 place = 1; place < found.size; place++)
            if (found[place].bone == found[place - 1].bone) return false;
        i32 context = -1 - (mirrored[base] + 2 * mirrored[ring.size ? ring[0] : base] + 4 * (found.size == 1));
        if (!(mirrored[vertex] = copies(context, encoding && same(of(vertex), found)))) return false;
        keep_found(vertex), missed[vertex] = missed[twin];
        return true;
    }

    bool code_copied(i32 vertex, i32 base, Span<i32> ring) {
        bool even = true;
        for (i32 other : ring) even = even && same(of(other), of(base));
        i32 context = ((min(ring.size, 3) * 2 + even) * 2 + copied[base]) * 2 + (rows[base].size == 1);
        if (!(copied[vertex] = copies(context, encoding && same(of(vertex), of(base))))) return false;
        rows[vertex] = rows[base], missed[vertex] = missed[base] >> 1;
        return true;
    }

    // Puts the ring's bones in `nearby`, with the heaviest guess first.
    void guess_nearby(i32 vertex, Span<i32> ring, const Weights &weights) {
        nearby.clear();
        for (i32 other : ring)
            for (Entry entry : of(other)) {
                Bone &bone = bones[entry.bone];
                if (bone.near_to != vertex)
                    bone.near_to = vertex, bone.users = 0, bone.guess = 32, nearby.push(entry.bone);
                bone.users++;
            }
        weights.spread(mesh.stencils[vertex], [&](i32 other, i32 share) {
            for (Entry entry : of(other)) bones[entry.bone].guess += i64(share) * entry.weight;
        });
        insertion_sort(nearby, [&](i32 a, i32 b) {
            i64 first = -bones[a].guess >> 6, second = -bones[b].guess >> 6;
            return first < second || (first == second && a < b);
        });
    }

    void add(i32 vertex, i32 bone, i64 weight) {
        found.push({bone, within(weight, 1, total, "weights do not add up")});
        bones[bone].taken_by = vertex;
    }

    // Bones that no neighbour has.
    void code_others(i32 vertex, i32 lead, i32 widest, i64 expected) {
        wanted.clear();
        for (Entry entry : of(vertex))
            if (bones[entry.bone].near_to != vertex && entry.bone != lead) wanted.push(entry);
        Bone &leader = bones[lead];
        while (flags(-1 - min(found.size, 4) * 5 - min(widest, 4), wanted.size)) {
            auto [bone, weight] = encoding ? wanted.items[--wanted.size] : Entry{};
            i32 listed[16];
            Span<i32> options{listed, 0}, recent{leader.recent, leader.recent_count};
            for (i32 option : recent)
                if (bones[option].near_to != vertex && bones[option].taken_by != vertex)
                    listed[options.size++] = option;
            if (i32 rank = options.find(bone); options.size && flags(-64, rank >= 0))
                bone = options[within(recent_rank(rank), 0, options.size - 1, "a weight names no bone")];
            else bone = within(lead + jumps(bone - lead), 0, rest, "a weight names no bone");
            require(bone != lead && bones[bone].taken_by != vertex, "a weight names no bone");
            recent.size = min(recent.size, 15);
            i32 place = recent.find(bone);
            leader.recent_count = recent.size + (place < 0);
            for (place = place < 0 ? recent.size : place; place; place--)
                leader.recent[place] = leader.recent[place - 1];
            leader.recent[0] = bone;
            bool is_whole = !found.size && flags(-65, weight == total);
            add(vertex, bone, is_whole ? total : 1 + model(9, expected + (total >> 3), weight - 1, false));
        }
    }

    void code_blended(i32 vertex, Span<i32> ring, const Weights &weights) {
        i64 expected = 0, misses = 0, left = total;
        i32 widest = 0;
        for (i32 other : ring) expected += missed[other], widest = max(widest, rows[other].size);
        expected /= max(1, ring.size);
        guess_nearby(vertex, ring, weights);
        found.clear();
        for (i32 rank = 1; rank < nearby.size; rank++) {
            const Bone &bone = bones[nearby[rank]];
            i64 guess = clip(bone.guess >> 6, 1, total), weight = weight_in(of(vertex), nearby[rank]);
            i32 size = bits(guess * 255 / total);
            if (!flags(((size * 2 + (bone.users == ring.size)) * 2 + (found.size + 1 >= widest)) * 2 +
                           (found.size == 3),
                       weight))
                continue;
            i64 likely = (expected * (size + 2) >> 3) + (found.size ? misses * 4 / found.size : expected >> 2);
            i64 miss = model(size, likely, weight - guess);
            add(vertex, nearby[rank], guess + miss), misses += abs(miss);
        }
        missed[vertex] = (expected + 16 * misses / max(1, found.size)) >> 1;
        i32 lead = nearby.size ? nearby[0] : 0;
        code_others(vertex, lead, widest, expected);
        for (Entry entry : found) left -= entry.weight;
        if (left) add(vertex, lead, left);
        keep_found(vertex);
    }

    // As many for each vertex as the widest has, heaviest first.
    void give_rows() {
        Array<i32> used(i64(rows.size) * width), weights(used.size);
        for (i32 vertex = 0; vertex < rows.size; vertex++) {
            found.clear();
            for (Entry entry : of(vertex))
                if (entry.bone < rest) found.push(entry);
            insertion_sort(found, [](Entry a, Entry b) { return a.weight > b.weight; });
            for (i32 place = vertex * width; Entry entry : found)
                used[place] = entry.bone, weights[place++] = entry.weight;
        }
        host::give("used", used), host::give("weights", weights), host::give("width", width);
    }

  public:
    Skin() {
        Examples examples = take_rows();
        code_swaps();
        Weights weights(mesh.stencils, examples);
        for (i32 vertex = 0; vertex < rows.size; vertex++) {
            Span<i32> ring = mesh.earlier(vertex);
            i32 base = mesh.stencils[vertex].base;
            if (mesh.follows_twin(vertex) && code_mirrored(vertex, mesh.twins[vertex], ring)) continue;
            if (base >= 0 && code_copied(vertex, base, ring)) continue;
            code_blended(vertex, ring.size ? ring : Span<i32>{&base, base >= 0}, weights);
        }
        if (!encoding) give_rows();
    }
};

EXPORT(skin) {
    coder::open();
    Skin skin;
    coder::close();
}
