// What a player must know of the clips before any sample: names, times, how they are cut into samples, and the
// channels that they move. A channel may have links: earlier channels that predict it.
#pragma once
#include "../coding/names.h"

namespace clips {
enum Part { TRANSLATION, ROTATION, SCALE, SHAPE };
constexpr i64 TICKS = 48'000, LATEST_TICK = i64(1) << 40;
constexpr i32 LONGEST_RUN = 4096, COARSEST = 100, MOST_LINKS = 3, LINK_ONE = 64;

struct Link {
    i32 back, gain;
};

struct Channel {
    i32 grade, link_count;
    Link links[MOST_LINKS];
};

struct Group {
    i32 part, first, width;
};

// The samples need them.
[[clang::no_destroy]] inline constinit Array<Group> groups;
[[clang::no_destroy]] inline constinit Array<Channel> channels;

// Which of all meshes' keys, end to end, some clip moves. Returns how many.
inline i32 code_moved_keys() {
    Column<i32> moved("moved_keys", host::number("keys"));
    Flags flags;
    i32 count = 0, last = 0;
    for (i32 &key : moved) count += last = key = flags(last, key);
    return count;
}

class Schedule {
    i32 bones, shapes;
    Names names;
    Flags flags;
    Series counts, sizes{32}, lengths{256}, gaps{2, Series::SIGNED}, actions, wholes{1, Series::SIGNED}, rests{8192};
    i64 start = 0, grain = TICKS, total = 0;
    // For each clip:
    Column<i32> frame_counts{"frame_counts"}, loops{"loops"}, run_counts{"run_counts"}, action_counts{"action_counts"};
    // For each of their frames, runs, face actions, shape channels and tracks:
    Column<i64> ticks{"ticks"}, action_ticks{"action_ticks"};
    Column<i32> runs{"runs"}, opens{"opens"}, holders{"holders"}, stepped{"stepped"};

    i64 code_time(i64 time, i64 guess) {
        i64 frames = floored(time - guess, TICKS), whole = wholes(frames);
        time = guess + whole * TICKS + rests(time - guess - frames * TICKS);
        require(abs(time) < LATEST_TICK, "a clip is too long");
        return time;
    }

    void code_times(Span<i64> times) {
        i64 common = 0;
        bool uneven = false;
        for (i32 frame = 1; encoding && frame < times.size; frame++) {
            i64 other = times[frame] - times[frame - 1];
            uneven |= other != times[1] - times[0];
            for (i64 rest; other; common = other, other = rest) rest = common % other;
        }
        start = times[0] = code_time(times[0], start);
        grain = code_time(common ? common : grain, grain);
        require(grain > 0, "a clip's frames do not advance");
        uneven = flags(0, uneven);
        i64 gap = 1;
        for (i32 frame = 1; frame < times.size; frame++) {
            if (uneven) gap += gaps((times[frame] - times[frame - 1]) / grain - gap);
            require(gap > 0, "a clip's frames do not advance");
            require(gap <= LATEST_TICK / grain, "a clip is too long");
            times[frame] = times[frame - 1] + gap * grain;
        }
        require(abs(start) + times.last() - start < LATEST_TICK, "a clip is too long");
    }

    void code_runs(i32 left) {
        i32 &count = run_counts.next() = 0;
        for (; left; count++) {
            i32 &run = runs.next(), &is_first = opens.next();
            i64 found = flags(5, run != left) ? 1 + lengths(run - 1) : left;
            left -= run = within(found, 1, min(left, LONGEST_RUN), "a run of frames is too long");
            is_first = flags(6, is_first);
        }
    }

    void code_clip() {
        names.next();
        i32 &size = frame_counts.next();
        size = limits::FRAMES(1 + sizes(size - 1));
        limits::POSES(i64(limits::FRAMES(total += size)) * (bones + shapes));
        Span<i64> times = ticks.next(size);
        code_times(times);
        i32 &is_loop = loops.next(), &held = action_counts.next();
        code_runs(size - (is_loop = size > 1 && flags(1, is_loop)));
        held = limits::MESHES(counts(held));
        for (i32 action = 0; action < held; action++) {
            names.next();
            Span<i64> ends = action_ticks.next(2);
            ends[0] = code_time(ends[0], start);
            ends[1] = code_time(ends[1], times.last());
        }
        for (i32 &holder : holders.next(shapes))
            holder = within(actions(holder), 0, 1 + held, "a track belongs to no action");
        Span<i32> steps = stepped.next(3 * bones + shapes);
        if (!flags(2, steps.find(1) >= 0)) return;
        for (i32 track = 0; track < steps.size; track++)
            steps[track] = flags(3 + (track >= 3 && steps[track - 3]), steps[track]);
    }

  public:
    Schedule(i32 bone_count, i32 shape_count) : bones(bone_count), shapes(shape_count) {
        i32 count = limits::CLIPS(counts(frame_counts.size));
        limits::POSES(i64(count) * (bones + shapes));
        for (i32 clip = 0; clip < count; clip++) code_clip();
        require(count && opens[0], "a clip lies in no sample");
    }
};

class Table {
    Flags flags;
    Series twists{8, Series::SIGNED}, gains{24, Series::SIGNED}, changes{4, Series::SIGNED}, counts, reaches{4};
    i32 last[4][3] = {{40, 40, 40}, {40, 40, 40}, {40, 40, 40}, {40, 40, 40}};
    bool moved[3] = {};
    Column<i32> parts{"parts"}, owners{"owners"}, axes{"axes"}, grades{"grades"};
    // Three pairs for each channel: how many channels back, or 0, and the gain.
    Column<i32> links{"links"};

    i32 code_channel(i32 guess) {
        i32 &grade = grades.next();
        Span<i32> pairs = links.next(2 * MOST_LINKS);
        Channel channel{grade = within(guess + changes(grade - guess), 0, COARSEST, "a channel is impossible"), 0, {}};
        channel.link_count =
            within(counts(!!pairs[0] + !!pairs[2] + !!pairs[4]), 0, MOST_LINKS, "a channel is impossible");
        for (i32 link = 0; link < channel.link_count; link++) {
            i32 &back = pairs[2 * link], &gain = pairs[2 * link + 1];
            i64 found = flags(7, back <= 8) ? 1 + reaches(back - 1) : 9 + coder::below(256, back - 9);
            back = within(found, 1, channels.size, "a channel follows one that does not exist");
            gain = within(gains(gain), -8 * LINK_ONE, 8 * LINK_ONE, "a channel is impossible");
            channel.links[link] = {back, gain};
        }
        channels.push(channel);
        return grade;
    }

    void code_group(i32 part, i32 owner) {
        bool wanted = encoding && parts.used < parts.size && parts[parts.used] == part && owners[parts.used] == owner;
        if (part != SHAPE && !(moved[part] = flags(2 * part + moved[part], wanted))) return;
        parts.next() = part, owners.next() = owner;
        Span<i32> axis = axes.next(3);
        if (part == ROTATION && flags(6, axis[0] || axis[1] != 1 || axis[2])) {
            for (i32 &number : axis) number = within(twists(number), -64, 64, "a twist has no axis");
            require(axis[0] || axis[1] || axis[2], "a twist has no axis");
        } else {
            axis[1] = 1;
        }
        groups.push({part, channels.size, part == SHAPE ? 1 : 3});
        i32 *usual = last[part], change = -usual[0];
        change += usual[0] = code_channel(usual[0]);
        for (i32 index = 1; index < groups.last().width; index++) usual[index] = code_channel(usual[index] + change);
    }

  public:
    Table(i32 bones, i32 shapes) {
        constexpr i32 ORDER[] = {SCALE, TRANSLATION, ROTATION};
        groups.clear(), channels.clear();
        for (i32 bone = 0; bone < bones; bone++)
            for (i32 part : ORDER) code_group(part, bone);
        for (i32 shape = 0; shape < shapes; shape++) code_group(SHAPE, shape);
    }
};
} // namespace clips

EXPORT(configuration) {
    coder::open();
    i32 bones = host::number("bones"), shapes = clips::code_moved_keys();
    clips::Schedule schedule(bones, shapes);
    clips::Table table(bones, shapes);
    coder::close();
}
