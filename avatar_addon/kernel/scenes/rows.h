// Rows of integers. Each repeats an earlier one but for its signs, or is predicted from three that the host names.
#pragma once
#include "../coding/models.h"

class RowCoder {
    Column<i64> values{"values", host::number("count")};
    i32 width = host::number("width");
    // For each row: the row that it repeats or -1, and three earlier ones or -1, to add, to add and to subtract.
    Column<i32> repeats{"repeats", values.size / width};
    Array<i32> parents = host::take<i32>("parents");
    Array<i64> sizes{width, 256}, changes{width};
    Array<u8> flipped{width};
    Flags kinds, signs;
    Integers residuals, distances;
    i32 history = 0, exact_rows = 0, source = 0;
    i64 jump = 64;

    i64 at(i32 row, i32 column) const { return row < 0 ? 0 : values[row * width + column]; }

    void repeat(i32 row) {
        bool is_near = kinds(8 + history, abs(repeats[row] - source - 1) < row - repeats[row]);
        i64 step = is_near ? repeats[row] - source - 1 : row - 1 - repeats[row];
        step = distances(is_near, is_near ? jump : 160, step, is_near);
        if (is_near) jump = (jump + 16 * abs(step)) / 2;
        source = within(is_near ? source + 1 + step : row - 1 - step, 0, row - 1, "a row repeats none");
        for (i32 column = 0; column < width; column++) {
            i64 value = at(source, column), &own = values[row * width + column];
            if (value) flipped[column] = signs(4 * min(column, 16) + 2 * is_near + flipped[column], own != value);
            own = flipped[column] ? -value : value;
        }
    }

    void predict(i32 row) {
        i32 a = parents[3 * row], b = parents[3 * row + 1], c = parents[3 * row + 2];
        i64 beside = -1;
        bool is_exact = true;
        for (i32 column = 0; column < width; column++)
            is_exact &= at(row, column) == at(a, column) + at(b, column) - at(c, column);
        is_exact = kinds(16 + 2 * (exact_rows & 7) + (a + 1 == row), is_exact);
        exact_rows = 2 * exact_rows + is_exact;
        for (i32 column = 0; column < width; column++) {
            i64 guess = at(a, column) + at(b, column) - at(c, column), &own = values[row * width + column];
            if (is_exact) {
                own = guess;
                continue;
            }
            i64 expected = beside < 0 ? sizes[column] : (sizes[column] * beside / 16 + sizes[column]) / 2;
            i32 context = (min(column, 15) * 2 + (b < 0)) * 2 + !changes[column];
            i64 residual = residuals(context, expected, own - guess);
            require(abs(own = guess + residual) < VALUE_LIMIT, "a stream holds a number that is too large");
            beside = min(64, 16 * (16 * abs(residual) + 8) / (sizes[column] + 8));
            sizes[column] = (3 * sizes[column] + 16 * abs(changes[column] = residual)) / 4;
        }
    }

  public:
    void code() {
        for (i32 row = 0; row < repeats.size; row++) {
            bool is_repeat = kinds(history, repeats[row] >= 0);
            is_repeat ? repeat(row) : predict(row);
            history = (2 * history + is_repeat) & 7;
        }
    }
};

EXPORT(predicted_rows) {
    coder::open();
    RowCoder().code();
    coder::close();
}
