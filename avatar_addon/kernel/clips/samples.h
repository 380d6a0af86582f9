// One sample of the clips. A track is one group of channels over one run of frames.
//
// A track rests, is predicted from frame to frame, or is a wavelet transform. The few frames that this leaves too far
// off get corrections, so that the step need not suit the worst frame. Statistics carry from each track to the next.
#pragma once
#include "tracks.h"

namespace clips {
// A residual's size counts for no more than this in what is expected of later ones.
constexpr i64 LARGEST_HINT = 1 << 20;

// What the predicted tracks, and the wavelet ones, each carry over.
struct ModeState {
    // What the last track added to its channels' grades.
    i32 shift;
    // Of the last channel: its slope, or how many of the finest bands it left out.
    i32 detail = 0;
    Series shifts{2, Series::SIGNED};
    Integers model;
    // The sizes of the last channel's residuals, frame by frame.
    Array<i64> last_sizes;

    explicit ModeState(i32 first_shift) : shift(first_shift) {}

    void begin_run(i32 length, i32 first_detail) {
        last_sizes = Array<i64>(length + 1, 1);
        detail = first_detail;
    }

    // A residual is expected to be like the last few, and larger where the last channel's was unusually large.
    void code_differences(Span<i64> numbers, i32 slope) {
        enum Situation { AFTER_HOLD, AFTER_CHANGE, AT_START };
        // Added to both sides of the ratio, so that small sizes leave it near 1.
        constexpr i64 DAMPING = 4 * SIZE_ONE;
        Array<i64> sizes(numbers.size + 1);
        i64 change = 0;
        i64 recent = 5 * SIZE_ONE / 2;
        i64 last_mean = SIZE_ONE * last_sizes[1];
        for (i32 place = 1; place < numbers.size; place++) {
            last_mean = (3 * last_mean + SIZE_ONE * last_sizes[place]) >> 2;
            i64 last_here = 20 * last_sizes[place] + 4 * last_sizes[place + 1] + last_mean + DAMPING;
            i64 last_usually = (5 * last_mean >> 1) + DAMPING;
            i64 expected = min(recent + (abs(change) >> 2), LARGEST_HINT) * last_here / last_usually + 3;

            i32 context = change ? AFTER_CHANGE : AFTER_HOLD;
            if (place == 1) context = AT_START;
            i64 prediction = numbers[place - 1] + predicted_change(change, slope);
            i64 sign = sign_of(change);
            i64 residual = model.code(context, expected, sign * (numbers[place] - prediction));
            numbers[place] = prediction + sign * residual;
            require(abs(numbers[place]) < VALUE_LIMIT, "a clip moves too far");

            change = numbers[place] - numbers[place - 1];
            i64 size = min(abs(residual), LARGEST_HINT);
            sizes[place] = size;
            recent = place == 1 ? SIZE_ONE / 2 * (size + 1) : (recent + SIZE_ONE * size + 1) >> 1;
        }
        last_sizes = move(sizes);
    }

    // Coarsest first. A coefficient is expected to be like the last few, like the two nearest in the band above, and
    // like the last channel's.
    void code_bands(Span<i64> numbers, i32 finest) {
        constexpr i32 LAST_CONTEXT = 3;
        i32 length = numbers.size;
        i32 coarsest = level_count(length) - 1;
        Array<i64> sizes(length);
        for (i32 level = coarsest; level >= finest; level--) {
            i32 stride = 1 << level;
            i64 recent = 0;
            for (i32 place = stride; place < length; place += 2 * stride) {
                i32 to_parent = place & (2 * stride) ? -stride : stride;
                i32 parent = place + to_parent < length ? place + to_parent : max(0, place - 3 * to_parent);
                i32 uncle = parent - 4 * to_parent;
                i64 parent_size = sizes[parent];
                i64 uncle_size = 0 < uncle && uncle < length ? sizes[uncle] : parent_size;
                if (place == stride)
                    recent = level < coarsest ? 6 * parent_size + 10 : SIZE_ONE * (last_sizes[place] + 16);

                // The cap keeps one large neighbour from outweighing the recent ones.
                i64 cap = (3 * recent >> 4) + 2;
                i64 from_above = 34 * min(parent_size, 2 * cap) + 13 * min(uncle_size, 2 * cap);
                i64 from_last_channel = 23 * min(last_sizes[place], cap);
                i64 expected = (10 * recent + from_above + from_last_channel + 4) >> 4;
                numbers[place] = model.code(min(level, LAST_CONTEXT), expected, numbers[place]);

                sizes[place] = min(abs(numbers[place]), LARGEST_HINT);
                recent = (9 * recent + 7 * SIZE_ONE * sizes[place]) >> 4;
            }
        }
        last_sizes = move(sizes);
    }
};

class Sample {
    // The first context of each kind, in `flags` and in `small_numbers`.
    enum Flag { MODE = 0, IS_LINKED = 100, HAS_GAP = 110, HAS_MORE_DETAIL = 128 };
    enum SmallNumber { FIRST_NUMBER = 0, GAP = 2, HALVINGS = 3, AMOUNT = 4 };
    // Stands for a group's mode before its first run.
    static constexpr i32 NO_MODE = 3;
    static constexpr i32 MOST_SHIFT = 64;
    static constexpr i32 MOST_HALVINGS = 8;
    static constexpr i64 AMOUNT_LIMIT = 1 << 16;
    static constexpr auto IMPOSSIBLE_CORRECTION = "a correction is impossible";

    // As the host has it.
    struct Correction {
        // Within the run.
        i32 frame;
        // Of each channel's usual step.
        i32 halvings;
        i32 amounts[3];
    };
    // What a correction adds to one of the values.
    struct Change {
        i32 place;
        i64 amount;
    };

    Array<i32> run_lengths = host::take("lengths");
    i32 frames = host::integer("frames");
    // For each run and group:
    Column<i32> modes{"modes"};
    // For each of those that does not rest:
    Column<i32> shifts{"shifts"};
    Column<i32> correction_counts{"correction_counts"};
    // For each of their channels:
    Column<i32> linked{"linked"};
    Column<i32> details{"details"};
    // For each of their corrections:
    Column<i32> corrections{"corrections"};
    // Channel by channel. They go in as numbers of steps, and come out as values.
    Column<i64> values{"values", i64(channels.size) * frames};

    Array<Change> changes;
    Flags flags;
    Integers small_numbers;
    Series count_series{2};
    ModeState predicted{0};
    ModeState wavelet{4};
    Array<i32> last_modes{groups.size, NO_MODE};
    // Each channel's first value or mean, in the last run in which it moved and was not linked.
    Array<i64> anchors{channels.size};
    i64 expected_first_residual = 32 * SIZE_ONE;

    ModeState &state_of(i32 mode) { return mode == WAVELET ? wavelet : predicted; }

    // In unary.
    i32 code_detail(i32 mode, i32 length, bool is_later_channel) {
        i32 most = mode == WAVELET ? level_count(length) : MOST_DETAIL;
        if (length == 1) most = 0;
        ModeState &state = state_of(mode);
        i32 &detail = details.next();
        i32 count = 0;
        for (; count < most; count++) {
            i32 context = Context(mode).capped(count, 3).flag(count < state.detail).flag(is_later_channel);
            if (!flags.code(HAS_MORE_DETAIL + context, count < detail)) break;
        }
        detail = count;
        state.detail = count;
        return count;
    }

    // A channel's first value or its mean, which is a number of `step`.
    i64 code_first_number(i32 index, bool is_later_channel, bool is_linked, i64 step, i64 number) {
        i64 prediction = is_linked ? 0 : divide(anchors[index], step);
        i64 residual =
            small_numbers.code(FIRST_NUMBER + is_later_channel, expected_first_residual, number - prediction);
        expected_first_residual = (3 * expected_first_residual + sixteenths(residual)) >> 2;
        number = prediction + residual;
        require(abs(number) <= (4 * VALUE_LIMIT - 1) / step, "a clip moves too far");
        if (!is_linked) anchors[index] = number * step;
        return number;
    }

    // `is_later_channel` says that it is not its group's first.
    void code_channel(i32 index, bool is_later_channel, i32 mode, Span<i64> numbers) {
        const Channel &channel = channels[index];
        ModeState &state = state_of(mode);
        i32 &is_linked = linked.next();
        is_linked = channel.link_count && flags.code(IS_LINKED + mode, is_linked);

        i64 step = step_of(channel.grade + state.shift);
        i64 first_step = mode == WAVELET ? step >> MEAN_HALVINGS : step;
        numbers[0] = code_first_number(index, is_later_channel, is_linked, first_step, numbers[0]);
        i32 detail = code_detail(mode, numbers.size, is_later_channel);
        if (mode == WAVELET) state.code_bands(numbers, detail);
        else if (detail) state.code_differences(numbers, SLOPES[detail]);
        else numbers.fill(numbers[0]);
        if (encoding) return;

        dequantise(numbers, mode, step);
        for (i64 &value : numbers) {
            if (is_linked) value += link_prediction(channel, &value, frames);
            require(abs(value) < 16 * VALUE_LIMIT, "a clip moves too far");
        }
    }

    // `frame` is within the sample.
    void code_amounts(const Group &group, i32 frame, const Correction &correction) {
        i64 coded_halvings = small_numbers.code_unsigned(HALVINGS, SIZE_ONE / 2, correction.halvings);
        i32 halvings = within(coded_halvings, 0, MOST_HALVINGS, IMPOSSIBLE_CORRECTION);
        bool has_moved = false;
        for (i32 axis = 0; axis < group.width; axis++) {
            i64 amount = small_numbers.code(AMOUNT + Context(axis).flag(has_moved), SIZE_ONE, correction.amounts[axis]);
            require(abs(amount) < AMOUNT_LIMIT, IMPOSSIBLE_CORRECTION);
            has_moved |= amount != 0;
            i32 channel = group.first_channel + axis;
            i64 step = step_of(channels[channel].grade - GRADES_PER_OCTAVE * halvings);
            changes.push({channel * frames + frame, amount * step});
        }
    }

    void code_corrections(const Group &group, i32 start, i32 length) {
        i32 &count = correction_counts.next();
        count = within(count_series.code(count), 0, length, "a track has more corrections than frames");
        i32 frame = -1;
        bool had_gap = true;
        for (i32 left = count; left > 0; left--) {
            const Correction &correction = corrections.next(sizeof(Correction) / sizeof(i32)).as<Correction>()[0];
            // Each but the first has a flag for whether any frames lie between it and the last.
            bool is_first = frame < 0;
            i64 gap = correction.frame - frame - 1;
            if (is_first || flags.code(HAS_GAP + had_gap, gap > 0)) {
                i32 least = is_first ? 0 : 1;
                i32 even_spacing = SIZE_ONE * (length - frame) / (left + 1);
                gap = least + small_numbers.code_unsigned(GAP, even_spacing, gap - least);
            } else {
                gap = 0;
            }
            frame += 1 + within(gap, 0, length - frame - 2, IMPOSSIBLE_CORRECTION);
            had_gap = gap > 0;
            code_amounts(group, start + frame, correction);
        }
    }

    i32 code_mode(i32 group, i32 mode_before, i32 length, i32 mode) {
        Context context = Context(groups[group].part).digit(last_modes[group], NO_MODE + 1).digit(mode_before, NO_MODE);
        if (!flags.code(MODE + context.flag(false), mode != REST)) return REST;
        bool is_wavelet = length > 1 && flags.code(MODE + context.flag(true), mode == WAVELET);
        return is_wavelet ? WAVELET : PREDICTED;
    }

    void code_track(const Group &group, i32 mode, i32 start, i32 length) {
        ModeState &state = state_of(mode);
        i32 &shift = shifts.next();
        i64 coded_shift = state.shifts.code_from(state.shift, shift);
        shift = within(coded_shift, -MOST_SHIFT, MOST_SHIFT, "a track's step is impossible");
        state.shift = shift;
        for (i32 axis = 0; axis < group.width; axis++) {
            i32 channel = group.first_channel + axis;
            code_channel(channel, axis > 0, mode, values.part(channel * frames + start, length));
        }
        code_corrections(group, start, length);
    }

    void code_run(i32 start, i32 length) {
        predicted.begin_run(length, 1);
        wavelet.begin_run(length, 0);
        i32 mode_before = REST;
        for (i32 group = 0; group < groups.size; group++) {
            i32 &mode = modes.next();
            mode = code_mode(group, mode_before, length, mode);
            last_modes[group] = mode;
            mode_before = mode;
            if (mode != REST) code_track(groups[group], mode, start, length);
        }
    }

  public:
    void code() {
        i32 start = 0;
        for (i32 length : run_lengths) {
            code_run(start, length);
            start += length;
        }
        // Last, since links do not see the corrections.
        for (const Change &change : changes) values[change.place] += change.amount;
    }
};
} // namespace clips

EXPORT(sample) {
    coder::open();
    clips::Sample sample;
    sample.code();
    coder::close();
}
