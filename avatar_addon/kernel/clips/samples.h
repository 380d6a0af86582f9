// One sample of the clips. A track is one group of channels over one run of frames.
//
// A track rests, is predicted from frame to frame, or is a wavelet transform. The few frames that this leaves too far
// off get corrections, so that the step need not suit the worst frame. Statistics carry from each track to the next.
#pragma once
#include "tracks.h"

namespace clips {
constexpr i64 LARGEST_HINT = 1 << 20;

// What the predicted tracks, and the wavelet ones, each carry over.
struct Way {
    i32 shift, detail = 0;
    Series shifts{2, Series::SIGNED};
    Integers model;
    // The sizes of the misses in the channel before.
    Array<i64> side;

    explicit Way(i32 first_shift) : shift(first_shift) {}

    // A miss is expected to be like the last few, and larger where the channel before was unusually far off.
    void code_differences(Span<i64> numbers, i32 slope) {
        Array<i64> sizes(numbers.size + 1);
        i64 change = 0, recent = 40, usual = 16 * side[1];
        for (i32 place = 1; place < numbers.size; place++) {
            i64 guess = numbers[place - 1] + ((slope * change + 2) >> 2), sign = change < 0 ? -1 : 1;
            usual = (3 * usual + 16 * side[place]) >> 2;
            i64 here = 20 * side[place] + 4 * side[place + 1] + usual + 64;
            i64 expected = min(recent + (abs(change) >> 2), LARGEST_HINT) * here / ((5 * usual >> 1) + 64) + 3;
            i64 miss = model(place > 1 ? change != 0 : 2, expected, sign * (numbers[place] - guess));
            numbers[place] = guess + sign * miss;
            require(abs(numbers[place]) < VALUE_LIMIT, "a clip moves too far");
            change = numbers[place] - numbers[place - 1];
            i64 size = sizes[place] = min(abs(miss), LARGEST_HINT);
            recent = place > 1 ? (recent + 16 * size + 1) >> 1 : 8 * size + 8;
        }
        side = move(sizes);
    }

    // Coarsest first. Each number is expected to be like the last few, the two above it, and the channel before.
    void code_bands(Span<i64> numbers, i32 finest) {
        i32 length = numbers.size, top = level_count(length);
        Array<i64> sizes(length);
        for (i32 level = top - 1; level >= finest; level--) {
            i64 recent = 0;
            for (i32 stride = 1 << level, place = stride; place < length; place += 2 * stride) {
                i32 way = place & 2 * stride ? -stride : stride;
                i32 parent = place + way < length ? place + way : max(0, place - 3 * way), uncle = parent - 4 * way;
                i64 above = sizes[parent], further = 0 < uncle && uncle < length ? sizes[uncle] : above;
                if (place == stride) recent = level < top - 1 ? 6 * above + 10 : 16 * side[place] + 256;
                i64 cap = (3 * recent >> 4) + 2;
                i64 expected =
                    10 * recent + 34 * min(above, 2 * cap) + 13 * min(further, 2 * cap) + 23 * min(side[place], cap);
                numbers[place] = model(min(level, 3), (expected + 4) >> 4, numbers[place]);
                sizes[place] = min(abs(numbers[place]), LARGEST_HINT);
                recent = (9 * recent + 112 * sizes[place]) >> 4;
            }
        }
        side = move(sizes);
    }
};

class Sample {
    static constexpr i32 CORRECTION = 5;

    Array<i32> lengths = host::take("lengths");
    i32 frames = host::number("frames");
    // For each run and group, or for each run, moving group and channel:
    Column<i32> modes{"modes"}, shifts{"shifts"}, linked{"linked"}, details{"details"}, counts{"correction_counts"};
    // For each: the frame, the halvings of the step, and three numbers.
    Column<i32> corrections{"corrections"};
    // Channel by channel. They go in as numbers of steps, and come out as values.
    Column<i64> values{"values", i64(channels.size) * frames};

    struct Change {
        i32 place;
        i64 amount;
    };
    Array<Change> changes;
    Flags flags;
    Integers small;
    Series correction_counts{2};
    Way ways[2] = {Way(0), Way(4)};
    Array<i32> last_modes{groups.size, 3};
    Array<i64> anchors{channels.size};
    i64 base_miss = 512;

    // In unary: upwards for a slope, and downwards for bands.
    i32 code_detail(i32 mode, i32 most, bool later) {
        i32 &wanted = details.next(), &last = ways[mode - 1].detail, count = 0;
        while (count < most &&
               flags(128 + ((mode * 4 + min(count, 3)) * 2 + (count < last)) * 2 + later, count < wanted))
            count++;
        return last = wanted = count;
    }

    void code_channel(i32 index, bool later, i32 mode, Span<i64> numbers) {
        const Channel &channel = channels[index];
        Way &way = ways[mode - 1];
        i32 &follows = linked.next();
        follows = channel.link_count && flags(100 + mode, follows);
        i64 step = step_of(channel.grade + way.shift), unit = mode == WAVELET ? step >> MEAN_FINENESS : step;
        i64 guess = follows ? 0 : divide(anchors[index], unit), miss = small(later, base_miss, numbers[0] - guess);
        numbers[0] = guess + miss;
        base_miss = (3 * base_miss + 16 * abs(miss)) >> 2;
        require(abs(numbers[0]) <= (4 * VALUE_LIMIT - 1) / unit, "a clip moves too far");
        if (!follows) anchors[index] = numbers[0] * unit;
        i32 detail = code_detail(mode, numbers.size == 1 ? 0 : mode == WAVELET ? level_count(numbers.size) : 4, later);
        if (mode == WAVELET) way.code_bands(numbers, detail);
        else if (detail) way.code_differences(numbers, SLOPES[detail]);
        else numbers.fill(numbers[0]);
        if (encoding) return;
        expand(numbers, mode, step);
        for (i64 &value : numbers) {
            if (follows) value += followed(channel, &value, frames);
            require(abs(value) < 16 * VALUE_LIMIT, "a clip moves too far");
        }
    }

    void code_corrections(const Group &group, i32 start, i32 length) {
        i32 &count = counts.next();
        count = within(correction_counts(count), 0, length, "a track has more corrections than frames");
        for (i32 left = count, frame = -1, gap = 1; left; left--) {
            Span<i32> wanted = corrections.next(CORRECTION);
            i64 skip = frame >= 0;
            if (frame < 0 || flags(110 + (gap > 0), wanted[0] > frame + 1))
                skip += small(2, 16 * (length - frame) / (left + 1), wanted[0] - frame - 1 - skip, false);
            else skip = 0;
            frame += 1 + (gap = within(skip, 0, length - frame - 2, "a correction is impossible"));
            i32 halvings = within(small(3, 8, wanted[1], false), 0, FINEST_CORRECTION, "a correction is impossible");
            for (i32 axis = 0, moved = 0; axis < group.width; axis++) {
                i64 amount = small(4 + 2 * axis + moved, 16, wanted[2 + axis]);
                require(abs(amount) < 1 << 16, "a correction is impossible");
                moved |= amount != 0;
                i32 channel = group.first + axis;
                changes.push(
                    {channel * frames + start + frame, amount * step_of(channels[channel].grade - 4 * halvings)});
            }
        }
    }

    void code_run(i32 start, i32 length) {
        for (Way &way : ways) way.side = Array<i64>(length + 1, 1), way.detail = &way == ways;
        for (i32 index = 0, before = REST; index < groups.size; index++) {
            const Group &group = groups[index];
            i32 &mode = modes.next(), context = ((group.part * 4 + last_modes[index]) * 3 + before) * 2;
            mode = !flags(context, mode)                               ? REST
                   : length > 1 && flags(context + 1, mode == WAVELET) ? WAVELET
                                                                       : PREDICTED;
            before = last_modes[index] = mode;
            if (mode == REST) continue;
            Way &way = ways[mode - 1];
            i32 &shift = shifts.next();
            way.shift = shift =
                within(way.shift + way.shifts(shift - way.shift), -64, 64, "a track's step is impossible");
            for (i32 channel = group.first; channel < group.first + group.width; channel++)
                code_channel(channel, channel > group.first, mode, values.part(channel * frames + start, length));
            code_corrections(group, start, length);
        }
    }

  public:
    Sample() {
        for (i32 start = 0; i32 length : lengths) code_run((start += length) - length, length);
        for (const Change &change : changes) values[change.place] += change.amount; // last, since links do not see them
    }
};
} // namespace clips

EXPORT(sample) {
    coder::open();
    clips::Sample sample;
    coder::close();
}
