// Rows of integers, from version 2 on. Each repeats an earlier one but for its signs, or differs from a prediction.
// The host says what predicts and what else is related; `Guide` in codec/guided.py describes those arrays.
#pragma once
#include "mixing.h"

class GuidedRowCoder {
    static constexpr i32 KINDS = 10;
    enum WeightSet { FLAG = 0, DISTANCE = 4, RESIDUAL = 8, SETS_PER_KIND = 16 };
    enum Question { IS_REPEAT = 1, IS_EXACT, IS_IN_SEQUENCE, IS_NEGATED };
    enum Outcome { DIFFERENT, EXACT, REPEATED, OUTCOMES };

    // Earlier rows, or -1.
    struct Related {
        i32 first;
        i32 second;
        i32 subtracted;
        i32 near;
        i32 far;
    };

    Mixer &mixer;
    Column<i64> values{"values", host::integer("count")};
    i32 width = host::integer("width");
    Column<i32> repeats{"repeats", values.size / width};
    Array<i32> all_related = host::take("related");
    // Both may be empty.
    Array<i64> hints = host::take<i64>("hints");
    Array<i32> labels = host::take("labels");
    bool adds_hints = host::integer("adds_hints");
    // The length that all rows have, or 0.
    i64 radius = host::integer("radius");
    // For weights: the sum of each vertex's, or 0. A label of 0 then marks its last.
    i64 total = host::integer("total");
    // Arrays of one kind share their statistics.
    i32 kind = within(host::integer("kind"), 0, KINDS - 1, "an array's coding is odd");
    i32 first_set = ROW_WEIGHT_SETS + kind * SETS_PER_KIND;

    Array<i64> residuals{values.size};
    Array<u8> outcomes{repeats.size};
    // For each column, in sixteenths.
    Array<i64> usual_sizes{width, 4 * SIZE_ONE};
    Array<u8> was_negated{width};
    // The last outcomes, two bits each.
    u32 history = 0;
    i32 last_source = 0;
    i64 last_skip = 0;

    i32 row = 0;
    Related related{};
    i32 label = 0;
    // What the vertex's weights so far leave of the total.
    i64 remainder = total;

    i64 in(Span<i64> table, i32 other, i32 column) const {
        return other < 0 || !table.size ? 0 : table[other * width + column];
    }
    i64 &own(i32 column) const { return values[row * width + column]; }
    i32 outcome_of(i32 other) const { return other < 0 ? i32(OUTCOMES) : outcomes[other]; }

    i64 from_parents(Span<i64> table, i32 column) const {
        return in(table, related.first, column) + in(table, related.second, column) -
               in(table, related.subtracted, column);
    }

    i64 predict(i32 column) const {
        i64 prediction = from_parents(values, column);
        if (total) return label ? min(prediction, remainder) : remainder;
        return adds_hints ? prediction + in(hints, row, column) - from_parents(hints, column) : prediction;
    }

    bool code_flag(Question question, u32 detail, bool value) {
        u32 base = hashed(kind, detail);
        u32 around = hashed(outcome_of(related.first), outcome_of(related.second), outcome_of(related.near));
        i64 prediction = predict(0);
        const Mixer::Contexts contexts = {
            base,
            hashed(base, history & 0xF),
            hashed(base, history & 0xFFF),
            hashed(base, history),
            hashed(base, around, history & 3),
            hashed(base, label, history & 3),
            hashed(base, row - related.first, label),
            hashed(base, prediction, predict(width - 1), label),
            hashed(base, prediction == in(values, related.near, 0), prediction == in(values, related.far, 0), label),
            hashed(base, signed_level(last_skip), outcome_of(min(last_source + 1, row - 1)), history & 3),
        };
        return mixer.code(contexts, question, first_set + FLAG + question - 1, value);
    }

    // The row that is repeated is named from the last that was, or from this one, whichever is nearer.
    i32 code_source() {
        i64 skip = repeats[row] - last_source - 1;
        i64 back = row - 1 - repeats[row];
        bool is_in_sequence = code_flag(IS_IN_SEQUENCE, 0, abs(skip) <= back);
        u32 base = hashed(kind, DISTANCE, is_in_sequence);
        auto distance_to = [&](i32 source) { return is_in_sequence ? source - last_source - 1 : row - 1 - source; };
        auto like = [&](i32 other) { return other < 0 || repeats[other] < 0 ? row : distance_to(repeats[other]); };
        Mixer::Contexts contexts = {
            0,
            base,
            hashed(base, last_skip),
            hashed(base, signed_level(last_skip), history & 0xF),
            hashed(base, history & 0xFFF),
            hashed(base, like(related.first)),
            hashed(base, like(related.near)),
            hashed(base, distance_to(related.near)),
            hashed(base, distance_to(related.far)),
            hashed(base, label, like(row - 2)),
        };
        last_skip = mixer.code_integer(contexts, first_set + DISTANCE, 2, is_in_sequence ? skip : back);
        i64 source = is_in_sequence ? last_source + 1 + last_skip : row - 1 - last_skip;
        return within(source, 0, row - 1, "a row repeats none");
    }

    void code_repeat() {
        last_source = code_source();
        repeats[row] = last_source;
        for (i32 column = 0; column < width; column++) {
            i64 original = in(values, last_source, column);
            i32 agreement = signed_level(predict(column)) / 4 * sign_of(original);
            u32 detail = hashed(column, was_negated[column], clip(agreement, -2, 2));
            if (original) was_negated[column] = code_flag(IS_NEGATED, detail, own(column) != original);
            own(column) = was_negated[column] ? -original : original;
        }
    }

    // The last number of a row of known length follows from the others, but for its sign and their rounding.
    i64 completing(i32 last_column, i64 prediction) const {
        i64 rest = radius * radius;
        for (i32 column = 0; column < width; column++) {
            i64 size = min(abs(own(column)), radius);
            if (column != last_column) rest -= size * size;
        }
        return sign_of(prediction) * ((isqrt(4 * max(rest, i64(0))) + 1) / 2);
    }

    // That is least uncertain for the largest.
    i32 choose_last_column() const {
        i32 last = width - 1;
        for (i32 column = 0; radius && column < width; column++)
            if (abs(predict(column)) > abs(predict(last))) last = column;
        return last;
    }

    void code_residuals() {
        i32 last_column = choose_last_column();
        // The last two residuals of this row, and the last value.
        i64 beside = 0;
        i64 further = 0;
        i64 value_beside = 0;
        for (i32 turn = 0; turn < width; turn++) {
            i32 column = (last_column + 1 + turn) % width;
            bool completes = total ? !label : radius && column == last_column;
            i64 prediction = completes && radius ? completing(column, predict(column)) : predict(column);
            auto offset = [&](i32 other) { return in(values, other, column) - prediction; };
            i64 first = in(residuals, related.first, column);
            i64 near = in(residuals, related.near, column);
            i64 other = hints.size && !adds_hints ? in(hints, row, column) - prediction : offset(related.far);
            if (total) other = signed_level(remainder - prediction);
            i64 span = in(values, related.first, column) - in(values, related.subtracted, column);
            i32 usual = completes ? 0 : signed_level(usual_sizes[column] / 4);
            u32 base = hashed(kind, completes, related.first < 0, related.second < 0);
            u32 place = hashed(base, turn, width);
            Mixer::Contexts contexts = {
                0,
                hashed(base, usual, label),
                hashed(place, signed_level(beside), signed_level(further) / 2),
                hashed(base, signed_level(first), signed_level(near) / 2, usual / 3),
                hashed(place, prediction, label),
                hashed(place, prediction, value_beside, offset(related.near)),
                hashed(base, signed_level(offset(related.near)), signed_level(other) / 2),
                hashed(base, other, label),
                hashed(base, signed_level(span), bits(abs(beside) + abs(further))),
                hashed(base, bits(abs(first) + abs(near)), bits(abs(beside)), usual / 2, turn == 0),
            };
            i32 expected_bits = completes ? 0 : bits(usual_sizes[column] / SIZE_ONE);
            i32 weight_set = first_set + RESIDUAL + (column == last_column ? 4 : 0);
            i64 residual = mixer.code_integer(contexts, weight_set, expected_bits, own(column) - prediction);
            own(column) = prediction + residual;
            require(abs(own(column)) < VALUE_LIMIT, "a stream holds a number that is too large");

            residuals[row * width + column] = residual;
            if (!completes) usual_sizes[column] = (5 * usual_sizes[column] + sixteenths(residual)) / 6;
            further = beside;
            beside = residual;
            value_beside = own(column);
        }
    }

    Outcome code_row() {
        bool is_exact = true;
        for (i32 column = 0; column < width; column++) is_exact &= own(column) == predict(column);
        if (code_flag(IS_EXACT, 0, is_exact)) {
            for (i32 column = 0; column < width; column++) own(column) = predict(column);
            repeats[row] = -1;
            return EXACT;
        }
        if (code_flag(IS_REPEAT, 0, repeats[row] >= 0)) {
            code_repeat();
            return REPEATED;
        }
        repeats[row] = -1;
        code_residuals();
        return DIFFERENT;
    }

  public:
    explicit GuidedRowCoder(Mixer &statistics) : mixer(statistics) {}

    void code() {
        for (row = 0; row < repeats.size; row++) {
            related = all_related.as<Related>()[row];
            label = labels.size ? labels[row] : 0;
            outcomes[row] = u8(code_row());
            history = history << 2 | outcomes[row];
            remainder = label ? clip(remainder - own(0), i64(0), total) : total;
        }
    }
};

// A trial has statistics of its own, and leaves the scene's as they were.
EXPORT(guided_rows) {
    constexpr i32 SLOT_BITS_PER_VALUE = 6;
    coder::open();
    if (host::integer("is_trial")) {
        Mixer fresh(bits(host::integer("count")) + SLOT_BITS_PER_VALUE);
        GuidedRowCoder(fresh).code();
    } else {
        GuidedRowCoder(scene_mixer()).code();
    }
    coder::close();
}
