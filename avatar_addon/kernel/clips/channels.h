// The table of channels, which all samples share. A channel is one number over time. A group is the three channels of
// a bone's translation, rotation or scale, or the one of a shape key.
//
// A channel has a grade, which gives its usual quantisation step, and may have links: earlier channels that predict it.
#pragma once
#include "../coding/models.h"

namespace clips {
enum Part { TRANSLATION, ROTATION, SCALE, SHAPE };

constexpr i32 GRADES_PER_OCTAVE = 4;
constexpr i32 COARSEST_GRADE = 100;
constexpr i32 MOST_LINKS = 3;
constexpr i32 LINK_BITS = 6;
constexpr i32 LINK_ONE = 1 << LINK_BITS;

struct Link {
    // How many channels back, or 0 for no link.
    i32 back;
    // As a share of LINK_ONE.
    i32 gain;
};

struct Channel {
    i32 grade;
    i32 link_count;
    Link links[MOST_LINKS];
};

struct Group {
    i32 part;
    i32 first_channel;
    i32 width;
};

// The configuration leaves them for the samples.
[[clang::no_destroy]] inline constinit Array<Group> groups;
[[clang::no_destroy]] inline constinit Array<Channel> channels;

// Every fourth grade gives a power of two, which keeps 0 and 1 exact.
inline i64 step_of(i32 grade) {
    constexpr i64 FINEST_OCTAVE[GRADES_PER_OCTAVE] = {16, 19, 23, 27};
    u32 clipped = clip(grade, 0, COARSEST_GRADE);
    return FINEST_OCTAVE[clipped % GRADES_PER_OCTAVE] << (clipped / GRADES_PER_OCTAVE);
}

class ChannelTable {
    // Each of a bone's parts has two contexts from HAS_GROUP on.
    enum Flag { HAS_GROUP = 0, HAS_TWIST_AXIS = 6, IS_NEAR_LINK = 7 };
    static constexpr i32 FIRST_GRADE = 40;
    static constexpr i32 NEAR_LINK_REACH = 8;
    static constexpr i32 FAR_LINK_CHOICES = 256;
    static constexpr i32 MOST_GAIN = 8 * LINK_ONE;
    static constexpr i32 MOST_AXIS_PART = 64;
    static constexpr auto IMPOSSIBLE = "a channel is impossible";

    Flags flags;
    Series axis_parts{8, Series::SIGNED};
    Series gains{24, Series::SIGNED};
    Series grade_changes{4, Series::SIGNED};
    Series link_counts;
    Series near_links{4};
    // By part: the grades of its last group, and whether the last bone had one.
    i32 last_grades[SHAPE + 1][3];
    bool had_group[SHAPE] = {};

    // For each group. Its owner is a bone or a shape channel, and its axis is three numbers.
    Column<i32> parts{"parts"};
    Column<i32> owners{"owners"};
    Column<i32> axes{"axes"};
    // For each channel: a grade, and MOST_LINKS links of two numbers.
    Column<i32> grades{"grades"};
    Column<i32> links{"links"};

    Link code_link(Link link) {
        i64 back;
        if (flags.code(IS_NEAR_LINK, link.back <= NEAR_LINK_REACH)) back = near_links.code_from(1, link.back);
        else back = NEAR_LINK_REACH + 1 + coder::below(FAR_LINK_CHOICES, link.back - NEAR_LINK_REACH - 1);
        link.back = within(back, 1, channels.size, "a channel follows one that does not exist");
        link.gain = within(gains.code(link.gain), -MOST_GAIN, MOST_GAIN, IMPOSSIBLE);
        return link;
    }

    // Returns its grade.
    i32 code_channel(i32 predicted_grade) {
        i32 &grade = grades.next();
        grade = within(grade_changes.code_from(predicted_grade, grade), 0, COARSEST_GRADE, IMPOSSIBLE);

        Span<Link> own_links = links.next(2 * MOST_LINKS).as<Link>();
        i32 link_count = 0;
        for (Link link : own_links)
            if (link.back) link_count++;
        link_count = within(link_counts.code(link_count), 0, MOST_LINKS, IMPOSSIBLE);

        Channel channel{grade, link_count, {}};
        for (i32 link = 0; link < link_count; link++) {
            own_links[link] = code_link(own_links[link]);
            channel.links[link] = own_links[link];
        }
        channels.push(channel);
        return grade;
    }

    // It is Y, unless a rotation states another.
    void code_twist_axis(i32 part) {
        Span<i32> axis = axes.next(3);
        bool is_y = axis[0] == 0 && axis[1] == 1 && axis[2] == 0;
        if (part == ROTATION && flags.code(HAS_TWIST_AXIS, !is_y)) {
            for (i32 &number : axis)
                number = within(axis_parts.code(number), -MOST_AXIS_PART, MOST_AXIS_PART, "a twist has no axis");
            require(axis[0] || axis[1] || axis[2], "a twist has no axis");
        } else {
            axis[1] = 1;
        }
    }

    bool code_has_group(i32 part, i32 bone) {
        i32 next = parts.used;
        bool has_group = encoding && next < parts.size && parts[next] == part && owners[next] == bone;
        had_group[part] = flags.code(HAS_GROUP + Context(part).flag(had_group[part]), has_group);
        return had_group[part];
    }

    void code_group(i32 part, i32 owner) {
        parts.next() = part;
        owners.next() = owner;
        code_twist_axis(part);
        i32 width = part == SHAPE ? 1 : 3;
        groups.push({part, channels.size, width});

        // The later grades are expected to differ from the last group's by as much as the first does.
        i32 *last = last_grades[part];
        i32 change = 0;
        for (i32 axis = 0; axis < width; axis++) {
            i32 grade = code_channel(last[axis] + change);
            if (axis == 0) change = grade - last[0];
            last[axis] = grade;
        }
    }

  public:
    // Fills in `groups` and `channels`.
    void code(i32 bones, i32 shapes) {
        constexpr i32 ORDER[] = {SCALE, TRANSLATION, ROTATION};
        groups.clear();
        channels.clear();
        for (auto &of_part : last_grades) Span<i32>{of_part, 3}.fill(FIRST_GRADE);
        for (i32 bone = 0; bone < bones; bone++)
            for (i32 part : ORDER)
                if (code_has_group(part, bone)) code_group(part, bone);
        for (i32 shape = 0; shape < shapes; shape++) code_group(SHAPE, shape);
    }
};
} // namespace clips
