// Skin weights as integers that add up to a total.
//
// A vertex copies its mirror twin, with the bones swapped, or a neighbour. Otherwise its stencil predicts a weight
// for every bone that its neighbours use, and the heaviest, the lead, takes whatever the others leave. The bone after
// the last stands for "stays at rest".
#pragma once
#include "topology.h"
#include "weights.h"

namespace skin {
constexpr i32 MOST_RECENT = 16;

struct Influence {
    i32 bone;
    i32 weight;

    bool operator==(const Influence &) const = default;
};

// Where a vertex's influences are, in the order of their bones. Vertices may share them.
struct Row {
    i32 start;
    i32 size;
};

struct Bone {
    // The last vertex with a neighbour that has it, and how many of its neighbours do.
    i32 near_vertex = -1;
    i32 neighbour_count = 0;
    // Its weight there, times WEIGHT_ONE.
    i64 prediction = 0;
    // The last vertex that it was given to.
    i32 given_to = -1;
    // The bones that have lately joined it where it led, although no neighbour had them. The latest is first.
    i32 recent[MOST_RECENT] = {};
    i32 recent_count = 0;

    void remember(i32 other) {
        Span<i32> list{recent, min(recent_count, MOST_RECENT - 1)};
        if (!list.contains(other)) list.size++;
        move_to_front(list, other);
        recent_count = list.size;
    }
};

class SkinCoder {
    static constexpr auto NO_BONE = "a weight names no bone";

    i32 rest_bone = host::integer("bones");
    i32 total = host::integer("total");
    // The most influences that any vertex has.
    i32 width = 0;
    Array<Influence> influences;
    Array<Row> rows{mesh.vertex_count};
    Array<Bone> bones{rest_bone + 1, Bone{}};
    Array<i32> mirrored_bones{rest_bone + 1};

    // Of the vertex at hand: its influences so far, its neighbours' bones, and the encoder's influences of other bones.
    Array<Influence> current;
    Array<i32> nearby_bones;
    Array<Influence> unexpected;

    // For each vertex: the size of its residuals in sixteenths, and what it copied.
    Array<i64> residual_sizes{rows.size, total >> 3};
    Array<u8> copies_twin{rows.size, true};
    Array<u8> copies_base{rows.size, true};
    Flags copy_flags;
    Flags bone_flags;
    Integers model;
    Series jumps{4, Series::SIGNED};
    Series recent_ranks{2};

    Span<Influence> influences_of(i32 vertex) const { return influences.part(rows[vertex].start, rows[vertex].size); }

    i32 weight_of(i32 vertex, i32 bone) const {
        for (const Influence &influence : influences_of(vertex))
            if (influence.bone == bone) return influence.weight;
        return 0;
    }

    bool has_influences(i32 vertex, Span<Influence> others) const {
        Span<Influence> own = influences_of(vertex);
        if (own.size != others.size) return false;
        for (i32 place = 0; place < own.size; place++)
            if (own[place] != others[place]) return false;
        return true;
    }

    void sort_current() {
        insertion_sort(current, [](Influence a, Influence b) { return a.bone < b.bone; });
    }

    void store_current(i32 vertex) {
        sort_current();
        rows[vertex] = {influences.size, current.size};
        width = max(width, current.size);
        limits::WEIGHTS.check(i64(rows.size) * width);
        for (Influence influence : current) influences.push(influence);
    }

    // Adds examples of how the weight of each blended vertex's second bone varies over its stencil.
    void take_rows(Examples &examples) {
        Array<i32> given_bones = host::take("used");
        Array<i32> given_weights = host::take("weights");
        i32 columns = host::integer("width");
        for (i32 vertex = 0; vertex < rows.size; vertex++) {
            i32 start = vertex * columns;
            current.clear();
            for (i32 place = start; place < start + columns; place++)
                if (given_weights[place]) current.push({given_bones[place], given_weights[place]});
            if (!current.size) current.push({rest_bone, total});
            store_current(vertex);
            if (current.size < 2 || mesh.has_earlier_twin(vertex)) continue;
            i32 second_bone = given_bones[start + 1];
            examples.add(mesh.stencils[vertex], vertex, [&](i32 other, i32) { return weight_of(other, second_bone); });
        }
    }

    // Each is expected to be as far from its bone as the last was.
    void code_mirrored_bones() {
        bool has_twins = false;
        for (i32 twin : mesh.twins) has_twins |= twin >= 0;
        if (!has_twins) return;
        if (encoding) mirrored_bones = host::take("swaps");
        Series changes(4, Series::SIGNED);
        i32 distance = 0;
        for (i32 bone = 0; bone < rest_bone; bone++) {
            i64 image = changes.code_from(bone + distance, mirrored_bones[bone]);
            mirrored_bones[bone] = within(image, 0, rest_bone, "a mirrored bone does not exist");
            distance = mirrored_bones[bone] - bone;
        }
        mirrored_bones[rest_bone] = rest_bone;
    }

    // Returns whether the vertex copies its twin.
    bool code_mirrored(i32 vertex, Span<i32> ring) {
        i32 twin = mesh.twins[vertex];
        current.clear();
        for (auto [bone, weight] : influences_of(twin)) current.push({mirrored_bones[bone], weight});
        sort_current();
        for (i32 place = 1; place < current.size; place++)
            if (current[place].bone == current[place - 1].bone) return false;

        i32 base = mesh.stencils[vertex].base;
        i32 neighbour = ring.size ? ring[0] : base;
        i32 context = Context(current.size == 1).flag(copies_twin[neighbour]).flag(copies_twin[base]).negative();
        copies_twin[vertex] = copy_flags.code(context, encoding && has_influences(vertex, current));
        if (!copies_twin[vertex]) return false;
        store_current(vertex);
        residual_sizes[vertex] = residual_sizes[twin];
        return true;
    }

    // Returns whether the vertex copies its base.
    bool code_copied(i32 vertex, i32 base, Span<i32> ring) {
        Span<Influence> at_base = influences_of(base);
        bool is_even = true;
        for (i32 other : ring) is_even = is_even && has_influences(other, at_base);
        i32 context = Context(min(ring.size, 3)).flag(is_even).flag(copies_base[base]).flag(at_base.size == 1);
        copies_base[vertex] = copy_flags.code(context, encoding && has_influences(vertex, at_base));
        if (!copies_base[vertex]) return false;
        rows[vertex] = rows[base];
        residual_sizes[vertex] = residual_sizes[base] >> 1;
        return true;
    }

    // Lists the ring's bones in `nearby_bones`, with the heaviest prediction first.
    void predict_nearby_bones(i32 vertex, Span<i32> ring, const Weights &weights) {
        nearby_bones.clear();
        for (i32 other : ring)
            for (Influence influence : influences_of(other)) {
                Bone &bone = bones[influence.bone];
                if (bone.near_vertex != vertex) {
                    bone.near_vertex = vertex;
                    bone.neighbour_count = 0;
                    bone.prediction = WEIGHT_ONE / 2;
                    nearby_bones.push(influence.bone);
                }
                bone.neighbour_count++;
            }
        weights.for_each_vertex(mesh.stencils[vertex], [&](i32 other, i32 weight) {
            for (Influence influence : influences_of(other))
                bones[influence.bone].prediction += i64(weight) * influence.weight;
        });
        insertion_sort(nearby_bones, [&](i32 a, i32 b) {
            i64 key_a = -bones[a].prediction >> WEIGHT_BITS;
            i64 key_b = -bones[b].prediction >> WEIGHT_BITS;
            return key_a < key_b || (key_a == key_b && a < b);
        });
    }

    void add_influence(i32 vertex, i32 bone, i64 weight) {
        current.push({bone, within(weight, 1, total, "weights do not add up")});
        bones[bone].given_to = vertex;
    }

    // All but the lead. `widest` is the most influences that a neighbour has.
    void code_nearby_bones(i32 vertex, i32 ring_size, i32 widest, i64 expected) {
        // Four influences are a common limit.
        constexpr i32 USUAL_MOST_BESIDE_LEAD = 3;
        i64 total_size = 0;
        for (i32 rank = 1; rank < nearby_bones.size; rank++) {
            i32 bone = nearby_bones[rank];
            i64 weight = weight_of(vertex, bone);
            i64 prediction = clip(bones[bone].prediction >> WEIGHT_BITS, 1, total);
            i32 magnitude = bits(prediction * 255 / total); // from 0 to 8
            bool is_in_all = bones[bone].neighbour_count == ring_size;
            bool is_full = current.size + 1 >= widest;
            i32 context = Context(magnitude).flag(is_in_all).flag(is_full).flag(current.size == USUAL_MOST_BESIDE_LEAD);
            if (!bone_flags.code(context, weight != 0)) continue;

            i64 from_neighbours = expected * (magnitude + 2) >> 3;
            i64 from_other_bones = current.size ? total_size * 4 / current.size : expected >> 2;
            i64 residual = model.code(magnitude, from_neighbours + from_other_bones, weight - prediction);
            add_influence(vertex, bone, prediction + residual);
            total_size += abs(residual);
        }
        residual_sizes[vertex] = (expected + SIZE_ONE * total_size / max(1, current.size)) >> 1;
    }

    // One that has lately joined the lead, or else by its distance from the lead.
    i32 code_new_bone(i32 vertex, i32 lead, i32 bone) {
        constexpr i32 IS_RECENT = -64;
        i32 storage[MOST_RECENT];
        Span<i32> options{storage, 0};
        for (i32 option : Span<i32>{bones[lead].recent, bones[lead].recent_count}) {
            if (bones[option].near_vertex == vertex || bones[option].given_to == vertex) continue;
            options.size++;
            options.last() = option;
        }
        i32 rank = options.find(bone);
        bool is_recent = options.size && bone_flags.code(IS_RECENT, rank >= 0);
        if (is_recent) bone = options[within(recent_ranks.code(rank), 0, options.size - 1, NO_BONE)];
        else bone = within(jumps.code_from(lead, bone), 0, rest_bone, NO_BONE);
        require(bone != lead && bones[bone].given_to != vertex, NO_BONE);
        return bone;
    }

    i64 code_new_weight(i64 expected, i32 weight) {
        constexpr i32 HAS_ALL_WEIGHT = -65;
        // The context after those of the nearby bones' magnitudes.
        constexpr i32 NEW_WEIGHT = 9;
        if (!current.size && bone_flags.code(HAS_ALL_WEIGHT, weight == total)) return total;
        return 1 + model.code_unsigned(NEW_WEIGHT, expected + (total >> 3), weight - 1);
    }

    // Bones that no neighbour has.
    void code_new_bones(i32 vertex, i32 lead, i32 widest, i64 expected) {
        unexpected.clear();
        for (Influence influence : influences_of(vertex))
            if (bones[influence.bone].near_vertex != vertex && influence.bone != lead) unexpected.push(influence);
        while (bone_flags.code(Context(min(current.size, 4)).capped(widest, 4).negative(), unexpected.size > 0)) {
            Influence wanted = encoding ? unexpected.pop() : Influence{};
            i32 bone = code_new_bone(vertex, lead, wanted.bone);
            bones[lead].remember(bone);
            add_influence(vertex, bone, code_new_weight(expected, wanted.weight));
        }
    }

    void code_blended(i32 vertex, Span<i32> ring, const Weights &weights) {
        i64 expected = 0;
        i32 widest = 0;
        for (i32 other : ring) {
            expected += residual_sizes[other];
            widest = max(widest, rows[other].size);
        }
        expected /= max(1, ring.size);
        predict_nearby_bones(vertex, ring, weights);
        i32 lead = nearby_bones.size ? nearby_bones[0] : 0;

        current.clear();
        code_nearby_bones(vertex, ring.size, widest, expected);
        code_new_bones(vertex, lead, widest, expected);
        i64 weight_left = total;
        for (Influence influence : current) weight_left -= influence.weight;
        if (weight_left) add_influence(vertex, lead, weight_left);
        store_current(vertex);
    }

    void code_vertex(i32 vertex, const Weights &weights) {
        Span<i32> ring = mesh.earlier(vertex);
        i32 base = mesh.stencils[vertex].base;
        if (mesh.has_earlier_twin(vertex) && code_mirrored(vertex, ring)) return;
        if (base >= 0 && code_copied(vertex, base, ring)) return;
        if (base >= 0 && !ring.size) ring = {&base, 1};
        code_blended(vertex, ring, weights);
    }

    // As many for each vertex as the widest has, heaviest first.
    void give_rows() {
        Array<i32> used(i64(rows.size) * width);
        Array<i32> weights(used.size);
        for (i32 vertex = 0; vertex < rows.size; vertex++) {
            current.clear();
            for (Influence influence : influences_of(vertex))
                if (influence.bone != rest_bone) current.push(influence);
            insertion_sort(current, [](Influence a, Influence b) { return a.weight > b.weight; });
            for (i32 column = 0; column < current.size; column++) {
                used[vertex * width + column] = current[column].bone;
                weights[vertex * width + column] = current[column].weight;
            }
        }
        host::give("used", used);
        host::give("weights", weights);
        host::give("width", width);
    }

  public:
    void code() {
        Examples examples(1, rows.size);
        if (encoding) take_rows(examples);
        code_mirrored_bones();
        Weights weights(mesh.stencils, examples);
        for (i32 vertex = 0; vertex < rows.size; vertex++) code_vertex(vertex, weights);
        if (!encoding) give_rows();
    }
};
} // namespace skin

EXPORT(skin) {
    coder::open();
    skin::SkinCoder().code();
    coder::close();
}
