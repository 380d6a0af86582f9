// The weights of each kind of stencil. They start as the parallelogram rule, and the encoder fits better ones.
#pragma once
#include "../coding/models.h"
#include "examples.h"

inline i32 checked_weight(i64 weight) {
    return within(weight, -MOST_WEIGHT, MOST_WEIGHT, "a prediction weight is too large");
}

class Weights {
    // By place, as shares of WEIGHT_ONE.
    struct Row {
        i32 weights[MOST_TERMS];
    };
    // One for each kind that occurs.
    Array<Row> rows;
    Array<u16> row_of_kind{STENCIL_KINDS};

    static Row starting_row(i32 kind) {
        Row row{};
        i32 *weights = row.weights;
        switch (class_of_kind(kind)) {
        case IN_QUAD:
            weights[SIDE] = WEIGHT_ONE;
            weights[FAR] = -WEIGHT_ONE;
            break;
        case ACROSS_TRIANGLE:
            // Where the face behind is a triangle too, both of its places are the same vertex.
            weights[SIDE] = WEIGHT_ONE * 7 / 8;
            weights[BEHIND_BASE] = -WEIGHT_ONE * 3 / 8;
            weights[BEHIND_FAR] = -WEIGHT_ONE * 3 / 8;
            break;
        case ACROSS_EDGE:
            weights[BEHIND_BASE] = -WEIGHT_ONE * 3 / 4;
            break;
        default:
            if (known_places(kind) & 1 << SIDE) weights[SIDE] = WEIGHT_ONE / 2;
        }
        return row;
    }

  public:
    // Codes the weights of the kinds that occur. An extra term starts at weight zero.
    [[gnu::noinline]] Weights(Span<Stencil> stencils, const Examples &examples, bool has_extra_term = false) {
        Flags is_fitted;
        Series changes(12, Series::SIGNED);
        Lists examples_by_kind = encoding ? group_by(examples.kinds, STENCIL_KINDS) : Lists{};
        i32 terms = has_extra_term ? MOST_TERMS : PLACES;
        // Until it has its row, a kind that occurs is only marked.
        for (const Stencil &stencil : stencils) row_of_kind[stencil.kind] = 1;
        for (i32 kind = 0; kind < STENCIL_KINDS; kind++) {
            if (!row_of_kind[kind]) continue;
            row_of_kind[kind] = u16(rows.size);
            rows.push(starting_row(kind));
            if (class_of_kind(kind) == ALONE) continue;

            i32 *weights = rows.last().weights;
            i32 used_terms = known_places(kind) | has_extra_term << EXTRA_TERM;
            Row fitted = rows.last();
            if (encoding) examples.fit(examples_by_kind[kind], fitted.weights, __builtin_popcount(used_terms));
            bool differs = false;
            for (i32 term = 0; term < terms; term++) differs |= fitted.weights[term] != weights[term];
            if (!is_fitted.code(0, differs)) continue;
            for (i32 term = 0; term < terms; term++)
                if (used_terms >> term & 1)
                    weights[term] = checked_weight(changes.code_from(weights[term], fitted.weights[term]));
        }
    }

    const i32 *of(const Stencil &stencil) const { return rows[row_of_kind[stencil.kind]].weights; }

    // Calls `use` with each vertex of a stencil and its weight. The base has what the others leave of WEIGHT_ONE.
    template <class Use> void for_each_vertex(const Stencil &stencil, Use use) const {
        const i32 *weights = of(stencil);
        i32 base_weight = WEIGHT_ONE;
        for (i32 place = 0; place < PLACES; place++) {
            if (!weights[place]) continue;
            use(stencil.places[place], weights[place]);
            base_weight -= weights[place];
        }
        if (stencil.base >= 0) use(stencil.base, base_weight);
    }

    // Rounded to the nearest.
    Int3 predict(const Stencil &stencil, Span<Int3> values) const {
        constexpr i64 HALF = WEIGHT_ONE / 2;
        Int3 sum{HALF, HALF, HALF};
        for_each_vertex(stencil, [&](i32 vertex, i32 weight) { sum += values[vertex] * weight; });
        return sum >> WEIGHT_BITS;
    }
};
