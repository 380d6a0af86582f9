// The encoder's fit of a linear prediction to examples, by iteratively reweighted least squares.
//
// A residual costs about the logarithm of its size, so each round trusts an example less the worse it was predicted.
#pragma once
#include "stencils.h"

constexpr i32 WEIGHT_BITS = 6;
constexpr i32 WEIGHT_ONE = 1 << WEIGHT_BITS;
constexpr i32 MOST_WEIGHT = 4 * WEIGHT_ONE;
// A term for each of a stencil's places, and an extra one for UVs.
constexpr i32 EXTRA_TERM = PLACES;
constexpr i32 MOST_TERMS = PLACES + 1;

class Examples {
  public:
    // One dimension of one example. Unused terms are 0.
    struct Row {
        float terms[MOST_TERMS];
        float target;
    };

    // The kind of prediction that each is an example of.
    Array<i32> kinds;

    Examples(i32 dimension_count, i32 most_offered)
        : dimensions(dimension_count), stride(1 + most_offered / MOST_EXAMPLES) {}

    // The rows to fill in, or none if this example is passed over.
    Span<Row> add(i32 kind) {
        bool is_kept = offered % stride == 0;
        offered++;
        if (!is_kept) return {};
        kinds.push(kind);
        rows.grow(rows.size + dimensions);
        return rows_of(kinds.size - 1);
    }

    // `value` takes a vertex and a dimension.
    template <class Value> Span<Row> add(const Stencil &stencil, i32 vertex, Value value) {
        if (stencil.base < 0) return {};
        Span<Row> added = add(stencil.kind);
        for (i32 axis = 0; axis < added.size; axis++) {
            auto base = value(stencil.base, axis);
            for (i32 place = 0; place < PLACES; place++)
                if (stencil.places[place] >= 0)
                    added[axis].terms[place] = float(value(stencil.places[place], axis) - base);
            added[axis].target = float(value(vertex, axis) - base);
        }
        return added;
    }

    // Changes the weights if that shortens the chosen examples' code by more than the new weights cost themselves.
    void fit(Span<i32> chosen, i32 (&weights)[MOST_TERMS], i32 used_terms) const {
        if (chosen.size < LEAST_EXAMPLES || !used_terms) return;
        double start[MOST_TERMS];
        double fitted[MOST_TERMS];
        for (i32 term = 0; term < MOST_TERMS; term++) {
            start[term] = weights[term];
            fitted[term] = weights[term];
        }
        for (i32 round = 0; round < ROUNDS; round++) refit(chosen, start, fitted);
        for (double &weight : fitted) weight = clip(nearest(weight), -MOST_WEIGHT, MOST_WEIGHT);

        double saved_bits = (estimated_bits(chosen, start) - estimated_bits(chosen, fitted)) * stride;
        if (saved_bits > BITS_PER_WEIGHT * used_terms)
            for (i32 term = 0; term < MOST_TERMS; term++) weights[term] = i32(fitted[term]);
    }

  private:
    // More examples, or more rounds, trade time for a closer fit.
    static constexpr i32 MOST_EXAMPLES = 40'000;
    static constexpr i32 ROUNDS = 4;
    static constexpr i32 LEAST_EXAMPLES = 10;
    static constexpr i32 BITS_PER_WEIGHT = 7;
    // How firmly a weight is held at its start. It also keeps the equations solvable where a term is unused.
    static constexpr double REGULARISATION = 8;

    // Normal equations. Only the upper triangle is kept.
    struct Equations {
        static constexpr i32 RIGHT_SIDE = MOST_TERMS;
        double entries[MOST_TERMS][MOST_TERMS + 1] = {};

        void add(const Row &row, double trust) {
            for (i32 i = 0; i < MOST_TERMS; i++) {
                if (row.terms[i] == 0) continue;
                double factor = trust * row.terms[i];
                for (i32 j = i; j < MOST_TERMS; j++) entries[i][j] += factor * row.terms[j];
                entries[i][RIGHT_SIDE] += factor * row.target * WEIGHT_ONE;
            }
        }

        void pull_towards(const double *weights) {
            for (i32 i = 0; i < MOST_TERMS; i++) {
                entries[i][i] += REGULARISATION;
                entries[i][RIGHT_SIDE] += REGULARISATION * weights[i];
            }
        }

        // By Gaussian elimination, which uses the entries up.
        void solve(double *weights) {
            for (i32 i = 0; i < MOST_TERMS; i++)
                for (i32 below = i + 1; below < MOST_TERMS; below++) {
                    double factor = entries[i][below] / entries[i][i];
                    for (i32 j = below; j <= RIGHT_SIDE; j++) entries[below][j] -= factor * entries[i][j];
                }
            for (i32 i = MOST_TERMS - 1; i >= 0; i--) {
                for (i32 j = i + 1; j < MOST_TERMS; j++) entries[i][RIGHT_SIDE] -= entries[i][j] * weights[j];
                weights[i] = entries[i][RIGHT_SIDE] / entries[i][i];
            }
        }
    };

    i32 dimensions;
    // One in so many is kept.
    i32 stride;
    i32 offered = 0;
    Array<Row> rows;

    Span<Row> rows_of(i32 example) const { return rows.part(example * dimensions, dimensions); }

    static double residual(const Row &row, const double *weights) {
        double prediction = 0;
        for (i32 term = 0; term < MOST_TERMS; term++) prediction += weights[term] * row.terms[term];
        return row.target - prediction / WEIGHT_ONE;
    }

    double estimated_bits(Span<i32> chosen, const double *weights) const {
        double total = 0;
        for (i32 example : chosen)
            for (const Row &row : rows_of(example)) {
                double size = abs(nearest(residual(row, weights)));
                total += log2(float(1 + 1.5 * size));
            }
        return total;
    }

    // One round, which replaces `weights`.
    void refit(Span<i32> chosen, const double *start, double *weights) const {
        Equations equations;
        for (i32 example : chosen) {
            double squares = 0;
            for (const Row &row : rows_of(example)) {
                double error = residual(row, weights);
                squares += error * error;
            }
            double trust = 1 / (1 + squares / dimensions);
            for (const Row &row : rows_of(example)) equations.add(row, trust);
        }
        equations.pull_towards(start);
        equations.solve(weights);
    }
};
