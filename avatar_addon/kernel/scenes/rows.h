// Rows of integers. Each repeats an earlier one but for its signs, or is predicted from three that the host names.
#pragma once
#include "../coding/models.h"

class RowCoder {
    // The last three answers to a question, as bits, are its context.
    static constexpr i32 HISTORIES = 8;
    enum Flag { IS_REPEAT = 0, IS_IN_SEQUENCE = HISTORIES, IS_EXACT = 2 * HISTORIES };

    // Earlier rows, or -1, which predict a row as first + second - subtracted.
    struct Parents {
        i32 first;
        i32 second;
        i32 subtracted;
    };

    Column<i64> values{"values", host::integer("count")};
    i32 width = host::integer("width");
    // For each row: the row that it repeats or -1, and three numbers for its parents.
    Column<i32> repeats{"repeats", values.size / width};
    Array<i32> all_parents = host::take("parents");

    // For each column: the size of its residuals in sixteenths, its last residual, and whether it was last negated.
    Array<i64> residual_sizes{width, 16 * SIZE_ONE};
    Array<i64> last_residuals{width};
    Array<u8> was_negated{width};
    Flags flags;
    Flags signs;
    Integers residuals;
    Integers distances;
    i32 repeat_history = 0;
    i32 exact_history = 0;
    // The row that was last repeated, and how far from the one after it the next is expected, in sixteenths.
    i32 last_source = 0;
    i64 expected_skip = 4 * SIZE_ONE;

    static i32 with_answer(i32 history, bool answer) { return (2 * history + answer) & (HISTORIES - 1); }

    i64 &value_at(i32 row, i32 column) const { return values[row * width + column]; }

    i64 predict(const Parents &parents, i32 column) const {
        auto from = [&](i32 row) { return row < 0 ? 0 : value_at(row, column); };
        return from(parents.first) + from(parents.second) - from(parents.subtracted);
    }

    // The row that is repeated is named from the last that was, or from this one, whichever is nearer.
    void code_repeat(i32 row) {
        constexpr i64 EXPECTED_DISTANCE = 10 * SIZE_ONE;
        constexpr i32 LAST_COLUMN = 16;
        i64 source = repeats[row];
        i64 skip = source - last_source - 1;
        bool is_in_sequence = flags.code(IS_IN_SEQUENCE + repeat_history, abs(skip) < row - source);
        if (is_in_sequence) {
            skip = distances.code(1, expected_skip, skip);
            expected_skip = (expected_skip + sixteenths(skip)) / 2;
            source = last_source + 1 + skip;
        } else {
            source = row - 1 - distances.code_unsigned(0, EXPECTED_DISTANCE, row - 1 - source);
        }
        last_source = within(source, 0, row - 1, "a row repeats none");

        for (i32 column = 0; column < width; column++) {
            i64 original = value_at(last_source, column);
            i64 &value = value_at(row, column);
            i32 context = Context(min(column, LAST_COLUMN)).flag(is_in_sequence).flag(was_negated[column]);
            if (original) was_negated[column] = signs.code(context, value != original);
            value = was_negated[column] ? -original : original;
        }
    }

    // A residual is expected to be like its column's last few, and larger if the one beside it was unusually large.
    void code_residuals(i32 row, const Parents &parents) {
        constexpr i32 LAST_COLUMN = 15;
        constexpr i64 HALF = SIZE_ONE / 2;
        constexpr i64 MOST_SURPRISE = 4 * SIZE_ONE;
        // The last residual against its column's usual size, in sixteenths.
        i64 surprise = SIZE_ONE;
        for (i32 column = 0; column < width; column++) {
            i64 usual = residual_sizes[column];
            i64 expected = (usual * surprise / SIZE_ONE + usual) / 2;
            i32 context = Context(min(column, LAST_COLUMN)).flag(parents.second < 0).flag(last_residuals[column] == 0);
            i64 prediction = predict(parents, column);
            i64 &value = value_at(row, column);
            i64 residual = residuals.code(context, expected, value - prediction);
            value = prediction + residual;
            require(abs(value) < VALUE_LIMIT, "a stream holds a number that is too large");

            surprise = min(MOST_SURPRISE, SIZE_ONE * (sixteenths(residual) + HALF) / (usual + HALF));
            residual_sizes[column] = (3 * usual + sixteenths(residual)) / 4;
            last_residuals[column] = residual;
        }
    }

    void code_predicted(i32 row) {
        Parents parents = all_parents.as<Parents>()[row];
        bool is_exact = true;
        for (i32 column = 0; column < width; column++) is_exact &= value_at(row, column) == predict(parents, column);
        is_exact = flags.code(IS_EXACT + Context(exact_history).flag(parents.first == row - 1), is_exact);
        exact_history = with_answer(exact_history, is_exact);
        if (is_exact) {
            for (i32 column = 0; column < width; column++) value_at(row, column) = predict(parents, column);
        } else {
            code_residuals(row, parents);
        }
    }

  public:
    void code() {
        for (i32 row = 0; row < repeats.size; row++) {
            bool is_repeat = flags.code(IS_REPEAT + repeat_history, repeats[row] >= 0);
            if (is_repeat) code_repeat(row);
            else code_predicted(row);
            repeat_history = with_answer(repeat_history, is_repeat);
        }
    }
};

EXPORT(predicted_rows) {
    coder::open();
    RowCoder().code();
    coder::close();
}
