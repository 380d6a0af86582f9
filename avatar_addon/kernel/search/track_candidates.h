// A candidate for the track of one group over one run of frames: what it decodes to, and what it costs.
#pragma once
#include "track_bits.h"
#include "track_errors.h"

namespace clips {
// The decoded values of the channels so far, one channel after another. Links read them.
[[clang::no_destroy]] inline constinit Array<i64> decoded;

struct Track {
    i32 mode = REST;
    // Added to the channels' grades.
    i32 shift = 0;
    i32 details[3] = {};
    bool is_linked[3] = {};
    // Channel by channel.
    Array<i64> numbers;
    // By frame: how far it decodes from the source, and how far it was meant to.
    Array<Float3> deviations;
    Array<Float3> targets;
    // In bits, with the penalties for its errors.
    float cost = __builtin_inff();

    Track() = default;
    Track(i32 own_mode, i32 own_shift, i32 length)
        : mode(own_mode), shift(own_shift), numbers(3 * length), deviations(length) {}

    Span<i64> channel(i32 axis) const { return numbers.part(axis * deviations.size, deviations.size); }
};

// The group that a call is to code, over all runs.
struct Goal {
    Array<i32> run_lengths = host::take("lengths");
    i32 frames = host::integer("frames");
    i32 first_channel = host::integer("first");
    i32 width = host::view("grades").size;
    Channel channels[3] = {};
    Double3 usual_steps{};
    // Frame by frame.
    Span<double> source = host::view("source");

    Goal() {
        Array<i32> grades = host::take("grades");
        Array<i32> link_numbers = host::take("links");
        for (i32 axis = 0; axis < width; axis++) {
            Channel &channel = channels[axis];
            channel.grade = grades[axis];
            usual_steps[axis] = double(step_of(channel.grade));
            for (Link link : link_numbers.as<Link>().part(axis * MOST_LINKS, MOST_LINKS)) {
                if (!link.back) break;
                channel.links[channel.link_count] = link;
                channel.link_count++;
            }
        }
        decoded.grow(i64(first_channel + width) * frames);
    }

    Span<i64> decoded_values(i32 axis, i32 start, i32 length) const {
        return decoded.part((first_channel + axis) * frames + start, length);
    }
};

// One run of a goal that has three channels. Its frames are counted from its start.
struct Run {
    const Goal &goal;
    const ErrorModel &errors;
    i32 start;
    i32 length;
    // Its holds must not ripple.
    bool is_stepped;

    double source(i32 frame, i32 axis) const { return goal.source[3 * (start + frame) + axis]; }
    i64 step(i32 axis, i32 shift) const { return step_of(goal.channels[axis].grade + shift); }
    Span<i64> decoded_values(i32 axis) const { return goal.decoded_values(axis, start, length); }
    float penalty(i32 frame, const Float3 &deviation) const { return errors.penalty(start + frame, deviation); }
    float worst_square(i32 frame, const Float3 &deviation) const {
        return errors.worst_square(start + frame, deviation);
    }

    i64 from_links(i32 frame, i32 axis) const {
        return link_prediction(goal.channels[axis], &decoded_values(axis)[frame], goal.frames);
    }

    // Into `decoded` and the track's deviations. The earlier channels must have been decoded.
    void decode(Track &track, i32 axis) const {
        Span<i64> values = decoded_values(axis);
        values.copy_from(track.channel(axis));
        dequantise(values, track.mode, step(axis, track.shift));
        for (i32 frame = 0; frame < length; frame++) {
            if (track.is_linked[axis]) values[frame] += from_links(frame, axis);
            double deviation = double(values[frame]) - source(frame, axis);
            track.deviations[frame][axis] = float(deviation / goal.usual_steps[axis]);
        }
    }

    void decode(Track &track) const {
        for (i32 axis = 0; axis < 3; axis++) decode(track, axis);
    }

    // Sets the cost and the details of a decoded track. `may_ripple` says that it does not simply follow the source.
    void evaluate(Track &track, bool may_ripple) const {
        // A track that rests has no corrections.
        constexpr float FORBIDDEN = 1e6F;
        constexpr float RIPPLE_FACTOR = 4;
        track.cost = track.mode == REST ? 0 : choose_details(track);
        for (i32 frame = 0; frame < length; frame++) {
            bool is_forbidden = track.mode == REST && worst_square(frame, track.deviations[frame]) > 1;
            track.cost += penalty(frame, track.deviations[frame]) + (is_forbidden ? FORBIDDEN : 0);
        }
        bool has_links = track.is_linked[0] || track.is_linked[1] || track.is_linked[2];
        if (is_stepped && (may_ripple || track.mode == WAVELET || has_links)) track.cost *= RIPPLE_FACTOR;
    }

    // Returns the bits that the track then takes.
    static float choose_details(Track &track) {
        constexpr float BITS_PER_TRACK = 8;
        constexpr float BITS_PER_MOVING_CHANNEL = 4;
        constexpr float BITS_PER_CONSTANT_CHANNEL = 1.5F;
        float bits = BITS_PER_TRACK;
        for (i32 axis = 0; axis < 3; axis++) {
            Span<i64> numbers = track.channel(axis);
            ChannelCost cost = track.mode == WAVELET ? wavelet_cost(numbers) : predicted_cost(numbers);
            track.details[axis] = cost.detail;
            float header_bits = cost.bits > 0 ? BITS_PER_MOVING_CHANNEL : BITS_PER_CONSTANT_CHANNEL;
            bits += cost.bits + header_bits + log2(float(1 + abs(numbers[0])));
        }
        return bits;
    }
};
} // namespace clips
