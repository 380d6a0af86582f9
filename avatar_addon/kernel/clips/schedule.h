// The clips' names and times, and how their frames are cut into runs and samples.
#pragma once
#include "../coding/names.h"

namespace clips {
constexpr i64 TICKS_PER_FRAME = 48'000;
constexpr i64 LATEST_TICK = i64(1) << 40;
constexpr i32 LONGEST_RUN = 4096;

class Schedule {
    // IS_STEPPED has two contexts.
    enum Flag { IS_UNEVEN = 0, LOOPS = 1, HAS_STEPPED = 2, IS_STEPPED = 3, HAS_LATER_RUN = 5, OPENS_SAMPLE = 6 };
    static constexpr i32 TRACKS_PER_BONE = 3;

    i32 bones;
    i32 shapes;
    Names names;
    Flags flags;
    Series counts;
    Series clip_lengths{32};
    Series run_lengths{256};
    Series gap_changes{2, Series::SIGNED};
    Series holder_numbers;
    Series whole_frames{1, Series::SIGNED};
    Series odd_ticks{8192};
    // Of the latest clip, in ticks: its first frame, and what all gaps between its frames are multiples of.
    i64 start = 0;
    i64 grain = TICKS_PER_FRAME;
    i64 total_frames = 0;

    // For each clip:
    Column<i32> frame_counts{"frame_counts"};
    Column<i32> loops{"loops"};
    Column<i32> run_counts{"run_counts"};
    Column<i32> action_counts{"action_counts"};
    // For each frame:
    Column<i64> ticks{"ticks"};
    // For each face action, its start and its end:
    Column<i64> action_ticks{"action_ticks"};
    // For each run, its length and whether it opens a sample:
    Column<i32> runs{"runs"};
    Column<i32> opens{"opens"};
    // For each clip and shape channel: 0 for no track, 1 for a track of its own, 2 + n for face action n's.
    Column<i32> holders{"holders"};
    // For each clip and track:
    Column<i32> stepped{"stepped"};

    static i64 greatest_common_divisor(i64 a, i64 b) {
        while (b) {
            i64 rest = a % b;
            a = b;
            b = rest;
        }
        return a;
    }

    i64 code_time(i64 prediction, i64 time) {
        i64 frames = floor_divide(time - prediction, TICKS_PER_FRAME);
        i64 rest = time - prediction - frames * TICKS_PER_FRAME;
        frames = whole_frames.code(frames);
        rest = odd_ticks.code(rest);
        time = prediction + frames * TICKS_PER_FRAME + rest;
        require(abs(time) < LATEST_TICK, "a clip is too long");
        return time;
    }

    void code_times(Span<i64> times) {
        i64 divisor = 0;
        bool is_uneven = false;
        for (i32 frame = 1; encoding && frame < times.size; frame++) {
            i64 interval = times[frame] - times[frame - 1];
            is_uneven |= interval != times[1] - times[0];
            divisor = greatest_common_divisor(divisor, interval);
        }
        start = code_time(start, times[0]);
        times[0] = start;
        grain = code_time(grain, divisor ? divisor : grain);
        require(grain > 0, "a clip's frames do not advance");
        is_uneven = flags.code(IS_UNEVEN, is_uneven);

        i64 gap = 1; // in grains
        for (i32 frame = 1; frame < times.size; frame++) {
            if (is_uneven) gap = gap_changes.code_from(gap, (times[frame] - times[frame - 1]) / grain);
            require(gap > 0, "a clip's frames do not advance");
            require(gap <= LATEST_TICK / grain, "a clip is too long");
            times[frame] = times[frame - 1] + gap * grain;
        }
        require(abs(start) + times.last() - start < LATEST_TICK, "a clip is too long");
    }

    void code_runs(i32 frames_left) {
        i32 count = 0;
        for (; frames_left; count++) {
            i32 &run = runs.next();
            bool has_later_run = flags.code(HAS_LATER_RUN, run != frames_left);
            i64 length = has_later_run ? run_lengths.code_from(1, run) : frames_left;
            run = within(length, 1, min(frames_left, LONGEST_RUN), "a run of frames is too long");
            frames_left -= run;

            i32 &opens_sample = opens.next();
            opens_sample = flags.code(OPENS_SAMPLE, opens_sample);
        }
        run_counts.next() = count;
    }

    void code_face_actions(i64 end) {
        i32 &count = action_counts.next();
        count = limits::MESHES.check(counts.code(count));
        for (i32 action = 0; action < count; action++) {
            names.code_next();
            Span<i64> range = action_ticks.next(2);
            range[0] = code_time(start, range[0]);
            range[1] = code_time(end, range[1]);
        }
        for (i32 &holder : holders.next(shapes))
            holder = within(holder_numbers.code(holder), 0, 1 + count, "a track belongs to no action");
    }

    void code_stepped() {
        Span<i32> tracks = stepped.next(TRACKS_PER_BONE * bones + shapes);
        if (!flags.code(HAS_STEPPED, tracks.contains(1))) return;
        for (i32 track = 0; track < tracks.size; track++) {
            bool in_bone_before = track >= TRACKS_PER_BONE && tracks[track - TRACKS_PER_BONE];
            tracks[track] = flags.code(IS_STEPPED + in_bone_before, tracks[track]);
        }
    }

    void code_clip() {
        names.code_next();
        i32 &frames = frame_counts.next();
        frames = limits::FRAMES.check(clip_lengths.code_from(1, frames));
        total_frames = limits::FRAMES.check(total_frames + frames);
        limits::POSES.check(total_frames * (bones + shapes));
        Span<i64> times = ticks.next(frames);
        code_times(times);

        // A loop's last frame repeats its first, and is not stored.
        i32 &is_loop = loops.next();
        is_loop = frames > 1 && flags.code(LOOPS, is_loop);
        code_runs(is_loop ? frames - 1 : frames);
        code_face_actions(times.last());
        code_stepped();
    }

  public:
    Schedule(i32 bone_count, i32 shape_count) : bones(bone_count), shapes(shape_count) {}

    void code() {
        i32 count = limits::CLIPS.check(counts.code(frame_counts.size));
        limits::POSES.check(i64(count) * (bones + shapes));
        for (i32 clip = 0; clip < count; clip++) code_clip();
        require(count && opens[0], "a clip lies in no sample");
    }
};
} // namespace clips
