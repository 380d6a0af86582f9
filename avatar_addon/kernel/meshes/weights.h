// The weights of each kind of stencil. They start as the parallelogram rule, and the encoder fits better ones.
#pragma once
#include "../coding/models.h"
#include "stencils.h"

constexpr i32 WEIGHT_ONE = 64, MOST_WEIGHT = 4 * WEIGHT_ONE, MOST_TERMS = PLACES + 1;

// Examples of a prediction: for each dimension of each, the terms and then the target.
struct Examples {
    static constexpr i32 MOST = 40'000;
    struct Row {
        float terms[MOST_TERMS], target;
    };

    i32 dimensions, every, offered = 0;
    Array<i32> kinds;
    Array<Row> rows;

    Examples(i32 width, i32 most_offered) : dimensions(width), every(1 + most_offered / MOST) {}

    // The rows to fill in, or none if there are enough.
    Span<Row> add(i32 kind) {
        if (offered++ % every) return {};
        kinds.push(kind);
        rows.grow(rows.size + dimensions);
        return rows.part(rows.size - dimensions, dimensions);
    }

    // `value` takes a vertex and a dimension.
    template <class Value> Span<Row> add(const Stencil &stencil, i32 vertex, Value value) {
        Span<Row> added = stencil.base < 0 ? Span<Row>{} : add(stencil.kind);
        for (i32 axis = 0; axis < added.size; axis++) {
            auto base = value(stencil.base, axis);
            for (i32 place = 0; place < PLACES; place++)
                if (stencil.places[place] >= 0)
                    added[axis].terms[place] = float(value(stencil.places[place], axis) - base);
            added[axis].target = float(value(vertex, axis) - base);
        }
        return added;
    }

    // Changes the weights to ones that shorten the misses' code by more than they cost themselves. Unused terms are 0.
    void fit(Span<i32> chosen, i32 (&weights)[MOST_TERMS], i32 used) const {
        if (chosen.size < 10 || !used) return;
        double start[MOST_TERMS], found[MOST_TERMS];
        for (i32 term = 0; term < MOST_TERMS; term++) start[term] = found[term] = weights[term];
        for (i32 round = 0; round < 4; round++) reweigh(chosen, start, found);
        for (double &weight : found) weight = clip(nearest(weight), -MOST_WEIGHT, MOST_WEIGHT);
        if ((cost(chosen, start) - cost(chosen, found)) * every > 7 * used)
            for (i32 term = 0; term < MOST_TERMS; term++) weights[term] = i32(found[term]);
    }

  private:
    Span<Row> of(i32 example) const { return rows.part(example * dimensions, dimensions); }

    static double miss(const Row &row, const double *weights) {
        double guess = 0;
        for (i32 term = 0; term < MOST_TERMS; term++) guess += weights[term] * row.terms[term];
        return row.target - guess / WEIGHT_ONE;
    }

    double cost(Span<i32> chosen, const double *weights) const {
        double total = 0;
        for (i32 example : chosen)
            for (const Row &row : of(example)) total += log2(float(1 + 1.5 * abs(nearest(miss(row, weights)))));
        return total;
    }

    // Least squares that trust each example by how well the weights suit it, and lean towards the start.
    void reweigh(Span<i32> chosen, const double *start, double *weights) const {
        double system[MOST_TERMS][MOST_TERMS + 1] = {};
        for (i32 example : chosen) {
            double squares = 0;
            for (const Row &row : of(example)) squares += miss(row, weights) * miss(row, weights);
            double trust = 1 / (1 + squares / dimensions);
            for (const Row &row : of(example))
                for (i32 i = 0; i < MOST_TERMS; i++) {
                    if (row.terms[i] == 0) continue;
                    for (i32 j = i; j < MOST_TERMS; j++) system[i][j] += trust * row.terms[i] * row.terms[j];
                    system[i][MOST_TERMS] += trust * row.terms[i] * row.target * WEIGHT_ONE;
                }
        }
        for (i32 i = 0; i < MOST_TERMS; i++) system[i][i] += 8, system[i][MOST_TERMS] += 8 * start[i];
        for (i32 i = 0; i < MOST_TERMS; i++)
            for (i32 below = i + 1; below < MOST_TERMS; below++)
                for (i32 j = below; j <= MOST_TERMS; j++)
                    system[below][j] -= system[i][below] / system[i][i] * system[i][j];
        for (i32 i = MOST_TERMS; i--;) {
            for (i32 j = i + 1; j < MOST_TERMS; j++) system[i][MOST_TERMS] -= system[i][j] * weights[j];
            weights[i] = system[i][MOST_TERMS] / system[i][i];
        }
    }
};

class Weights {
    static constexpr i32 KINDS = 1 << 15;
    struct Row {
        i32 weights[MOST_TERMS];
    };
    Array<u16> numbers{KINDS};
    Array<Row> table;

    static Row usual(i32 kind) {
        if ((kind & 7) == IN_QUAD) return {{64, -64}};
        if ((kind & 7) == ACROSS_TRIANGLE) return {{56, 0, -24, -24}};
        if ((kind & 7) == ACROSS_EDGE) return {{0, 0, -48}};
        return {{kind >> 3 & 1 ? 32 : 0}};
    }

  public:
    // With `terms` above PLACES, every kind has a further term, which starts at weight zero.
    [[gnu::noinline]] Weights(Span<Stencil> stencils, const Examples &examples, i32 terms = PLACES) {
        Flags fitted;
        Series changes(12, Series::SIGNED);
        Lists by_kind = encoding ? group_by(examples.kinds, KINDS) : Lists{};
        for (const Stencil &stencil : stencils) numbers[stencil.kind] = 1;
        for (i32 kind = 0; kind < KINDS; kind++) {
            if (!numbers[kind]) continue;
            numbers[kind] = u16(table.size);
            table.push(usual(kind));
            if ((kind & 7) == ALONE) continue;
            Row wanted = table.last();
            i32 *weights = table.last().weights, used = (kind >> 3 & 511) | (terms > PLACES) << PLACES, differs = 0;
            if (encoding) examples.fit(by_kind[kind], wanted.weights, __builtin_popcount(used));
            for (i32 term = 0; term < terms; term++) differs |= wanted.weights[term] != weights[term];
            if (!fitted(0, differs)) continue;
            for (i32 term = 0; term < terms; term++)
                if (used >> term & 1)
                    weights[term] = within(weights[term] + changes(wanted.weights[term] - weights[term]), -MOST_WEIGHT,
                                           MOST_WEIGHT, "a prediction weight is too large");
        }
    }

    const i32 *of(const Stencil &stencil) const { return table[numbers[stencil.kind]].weights; }

    // Calls `use` with each vertex of a stencil and its share of the prediction, in 64ths.
    template <class Use> void spread(const Stencil &stencil, Use use) const {
        const i32 *weights = of(stencil);
        i32 left = WEIGHT_ONE;
        for (i32 place = 0; place < PLACES; place++)
            if (weights[place]) use(stencil.places[place], weights[place]), left -= weights[place];
        if (stencil.base >= 0) use(stencil.base, left);
    }

    Whole predict(const Stencil &stencil, Span<Whole> values) const {
        Whole sum{32, 32, 32};
        spread(stencil, [&](i32 vertex, i32 share) { sum += values[vertex] * share; });
        return sum >> 6;
    }
};
