// Find the cheapest track of one group for each run of frames.
//
// Candidates differ in mode, in step, and in aim: whether they follow the source or also correct the error that the
// decoded parents have left. The best are then polished: each number in turn moves by one if that lowers the cost.
#pragma once
#include "track_bits.h"
#include "track_errors.h"

namespace clips {
// The decoded values of the channels so far, one after another.
[[clang::no_destroy]] inline constinit Array<i64> decoded;
[[clang::no_destroy]] inline constinit Array<Waves *> waves_by_length;

struct Track {
    i32 mode = REST, shift = 0, details[3] = {};
    bool linked[3] = {};
    // Channel by channel.
    Array<i64> numbers;
    Array<Away> away, targets;
    float cost = __builtin_inff();

    Span<i64> channel(i32 axis) const { return numbers.part(axis * away.size, away.size); }
};

struct Goal {
    Array<i32> lengths = host::take("lengths");
    i32 frames = host::number("frames"), first = host::number("first"), width = host::reals("grades").size;
    Channel channels[3] = {};
    Real steps{};
    // Frame by frame.
    Span<double> source = host::reals("source");

    Goal() {
        Array<i32> links = host::take("links");
        for (i32 axis = 0; axis < width; axis++) {
            Channel &channel = channels[axis];
            steps[axis] = double(step_of(channel.grade = i32(host::reals("grades")[axis])));
            for (i32 at = 2 * MOST_LINKS * axis; channel.link_count < MOST_LINKS && links[at]; at += 2)
                channel.links[channel.link_count++] = {links[at], links[at + 1]};
        }
        decoded.grow(i64(first + width) * frames);
    }

    Span<i64> values(i32 axis, i32 start, i32 length) const {
        return decoded.part((first + axis) * frames + start, length);
    }
};

class RunSearch {
    static constexpr float ROUND_UP_FROM = 0.62F, CLOSE = 1.15F;
    // A smaller number also makes its neighbours cheaper.
    static constexpr float BITS_AHEAD = 1.2F;
    static constexpr i32 PASSES = 2, MOST_CHANGES = 3;
    static constexpr i32 FEW = 3; // a run this short is not worth a transform
    const Goal &goal;
    const Errors &errors;
    i32 start, length;
    // Holds must not ripple.
    bool stepped;
    Array<Away> aim{length};
    Array<double> work{length};
    bool links_pay[3] = {};

    double source(i32 frame, i32 axis) const { return goal.source[3 * (start + frame) + axis]; }
    i64 step(i32 axis, i32 shift) const { return step_of(goal.channels[axis].grade + shift); }
    i64 led(i32 axis, i32 frame) const {
        return followed(goal.channels[axis], &goal.values(axis, start, length)[frame], goal.frames);
    }

    Track blank(i32 mode, i32 shift) const {
        return {mode, shift, {}, {}, Array<i64>(3 * length), Array<Away>(length), {}};
    }

    void choose_links() {
        for (i32 axis = 0; axis < 3; axis++) {
            float sizes[2] = {};
            for (i32 follows = 0; follows < 2 && goal.channels[axis].link_count; follows++) {
                for (i32 frame = 0; frame < length; frame++)
                    work[frame] = (source(frame, axis) - double(follows * led(axis, frame))) / (1.5 * goal.steps[axis]);
                transform(work);
                for (i32 place = 1; place < length; place++)
                    sizes[follows] += log2(float(1 + work[place] * work[place]));
            }
            links_pay[axis] = sizes[1] < sizes[0];
            for (i32 frame = 0; frame < length; frame++)
                goal.values(axis, start, length)[frame] = i64(source(frame, axis));
        }
    }

    void decode(Track &track, i32 axis) const {
        Span<i64> values = goal.values(axis, start, length);
        __builtin_memcpy(values.items, track.channel(axis).items, length * sizeof(i64));
        expand(values, track.mode, step(axis, track.shift));
        for (i32 frame = 0; frame < length; frame++) {
            if (track.linked[axis]) values[frame] += led(axis, frame);
            track.away[frame][axis] = float((double(values[frame]) - source(frame, axis)) / goal.steps[axis]);
        }
    }

    void judge(Track &track, bool ripples) const {
        track.cost = track.mode == REST ? 0 : 8;
        for (i32 axis = 0; axis < 3 && track.mode != REST; axis++) {
            float bits = channel_bits(track.channel(axis), track.mode, track.details[axis]);
            track.cost += bits + (bits > 0 ? 4 : 1.5F) + log2(float(1 + abs(track.channel(axis)[0])));
        }
        for (i32 frame = 0; frame < length; frame++)
            track.cost += errors.charge(start + frame, track.away[frame]) +
                          (track.mode == REST && errors.worst(start + frame, track.away[frame]) > 1 ? 1e6F : 0);
        if (stepped && (ripples || track.mode == WAVELET || track.linked[0] || track.linked[1] || track.linked[2]))
            track.cost *= 4;
    }

    Track constant(i32 mode, i32 shift, const Real &value) const {
        Track track = blank(mode, shift);
        for (i32 axis = 0; axis < 3; axis++)
            track.channel(axis).fill(i64(nearest(value[axis] / double(step(axis, shift))))), decode(track, axis);
        judge(track, false);
        return track;
    }

    template <class Target> Track moving(i32 mode, i32 shift, bool ripples, Target target) {
        Track track = blank(mode, shift);
        for (i32 frame = 0; frame < length; frame++) track.targets.push(target(frame));
        for (i32 axis = 0; axis < 3; axis++) {
            bool follows = track.linked[axis] = links_pay[axis];
            for (i32 frame = 0; frame < length; frame++)
                work[frame] = (source(frame, axis) + track.targets[frame][axis] * goal.steps[axis] -
                               double(follows ? led(axis, frame) : 0)) /
                              double(step(axis, shift));
            if (mode == WAVELET) transform(work);
            for (i32 place = 0; place < length; place++) {
                double exact = mode == WAVELET ? work[place] / gain_at(place) : work[place];
                track.channel(axis)[place] =
                    i64(exact + (exact < 0 ? -1 : 1) * (mode == WAVELET && place ? 1 - ROUND_UP_FROM : 0.5));
            }
            decode(track, axis);
        }
        judge(track, ripples);
        return track;
    }

    // What one step of a channel does to all three, through the links among them.
    Away effect(const Track &track, i32 axis) const {
        Real change{};
        change[axis] = double(step(axis, track.shift));
        for (i32 later = axis + 1; later < 3; later++)
            for (auto [back, gain] : goal.channels[later].links)
                if (track.linked[later] && back && back <= later)
                    change[later] += change[later - back] * gain / LINK_ONE;
        return {float(change[0] / goal.steps[0]), float(change[1] / goal.steps[1]), float(change[2] / goal.steps[2])};
    }

    // The bits that depend on one number.
    float local_bits(const Track &track, i32 axis, i32 place, float usual) const {
        Span<i64> numbers = track.channel(axis);
        if (track.mode == WAVELET) return place ? bits_near(usual, numbers[place]) : 0;
        float bits = 0;
        for (i32 at = max(place, 1); at < min(place + 3, length); at++)
            bits += bits_near(usual, miss_at(numbers, at, SLOPES[track.details[axis]]));
        return bits;
    }

    float usual_size(const Track &track, i32 axis, i32 place) const {
        Span<i64> numbers = track.channel(axis);
        i32 stride = track.mode == WAVELET ? 2 * (place & -place) : 1, count = 0;
        i64 sum = 0;
        for (i32 at = place - 3 * stride; place && at <= place + 3 * stride; at += stride)
            if (0 < at && at < length)
                sum += abs(track.mode == WAVELET ? numbers[at] : miss_at(numbers, at, SLOPES[track.details[axis]])),
                    count++;
        return float(sum) / float(max(count, 1)) + 0.1F;
    }

    void polish(Track &track) {
        waves_by_length.grow(length + 1);
        Waves *&waves = waves_by_length[length];
        if (!waves) waves = new Waves(length);
        Array<float> charges(length), tried(length);
        for (i32 frame = 0; frame < length; frame++) charges[frame] = errors.charge(start + frame, track.away[frame]);
        for (i32 pass = 0, moves = 1; pass < PASSES && moves; pass++) {
            moves = 0;
            for (i32 axis = 0; axis < 3; axis++) {
                if (track.mode == PREDICTED && !track.details[axis]) continue;
                Away way = effect(track, axis);
                for (i32 place = 0; place < length; place++) {
                    i64 &number = track.channel(axis)[place];
                    if (track.mode == WAVELET && !number) continue;
                    float whole = 1, usual = usual_size(track, axis, place),
                          before = local_bits(track, axis, place, usual);
                    i32 first = place;
                    Span<float> wave = track.mode == WAVELET ? waves->of(place, first) : Span<float>{&whole, 1};
                    float charged = 0;
                    for (float charge : charges.part(first, wave.size)) charged += charge;
                    for (i32 turn = 0, change = number < 0 ? 1 : -1; turn < 2; turn++, change = -change) {
                        number += change;
                        float gain = (before - local_bits(track, axis, place, usual)) * BITS_AHEAD + charged;
                        for (i32 at = 0; at < wave.size && gain > 0; at++)
                            gain -= tried[at] = errors.charge(start + first + at, track.away[first + at] +
                                                                                      way * (wave[at] * float(change)));
                        if (gain <= 1e-3F) {
                            number -= change;
                            continue;
                        }
                        for (i32 at = 0; at < wave.size; at++)
                            track.away[first + at] += way * (wave[at] * float(change)), charges[first + at] = tried[at];
                        moves++;
                        break;
                    }
                }
            }
        }
        for (i32 axis = 0; axis < 3; axis++) decode(track, axis);
        judge(track, true);
    }

    static void keep_cheaper(Track &best, Track other) {
        if (other.cost < best.cost) best = move(other);
    }

    Track aimed(i32 mode, float share, i32 shift) {
        return moving(mode, shift, share > 0, [&](i32 frame) { return aim[frame] * share; });
    }

    // Leans the targets against their own worst errors.
    Track leaning(const Track &track, float lean, i32 change) {
        return moving(WAVELET, track.shift + change, true, [&](i32 frame) {
            float excess = clip(1 - 0.8F / __builtin_sqrtf(max(errors.worst(start + frame, track.away[frame]), 1e-9F)),
                                0.0F, 1.0F);
            return track.targets[frame] + (aim[frame] - track.away[frame]) * (excess * lean);
        });
    }

    // Polishes a track, and those with coarser or finer steps for as long as they come out cheaper.
    Track refined(Track best) {
        polish(best);
        for (i32 change = 1; change >= -1; change -= 2) {
            i32 shift = best.shift;
            for (i32 left = MOST_CHANGES; left--;) {
                Track other =
                    moving(best.mode, best.shift + change, true, [&](i32 frame) { return best.targets[frame]; });
                polish(other);
                if (other.cost >= best.cost) break;
                best = move(other);
            }
            if (best.shift != shift) break;
        }
        return best;
    }

    void try_moving(Track &best) {
        struct Try {
            float share;
            i32 shift;
        };
        constexpr Try PREDICTED_TRIES[] = {{0, -3}, {0, 0}, {0.5, 0}, {1, -3}, {1, -1}, {1, 1}};
        constexpr Try WAVELET_TRIES[] = {{0, 1}, {0, 4}, {0.5, 1}, {0.5, 4}, {1, -2}, {1, 1}, {1, 4}};
        constexpr Try LEANING_TRIES[] = {{0, -1}, {2, -1}, {1.5, 0}, {3, 0}, {0, 1}, {3, 1}};
        Track found[2];
        choose_links();
        for (auto [share, shift] : PREDICTED_TRIES) keep_cheaper(found[0], aimed(PREDICTED, share, shift));
        for (auto [share, shift] : WAVELET_TRIES)
            if (length > FEW) keep_cheaper(found[1], aimed(WAVELET, share, shift));
        if (found[1].cost < CLOSE * min(best.cost, found[0].cost)) {
            Track leant;
            for (auto [lean, change] : LEANING_TRIES) keep_cheaper(leant, leaning(found[1], lean, change));
            keep_cheaper(found[1], move(leant));
        }
        float least = min(found[0].cost, found[1].cost);
        for (Track &track : found)
            if (track.cost < CLOSE * least) keep_cheaper(best, stepped ? move(track) : refined(move(track)));
    }

  public:
    RunSearch(const Goal &wanted, const Errors &costs, i32 first, i32 count, bool holds)
        : goal(wanted), errors(costs), start(first), length(count), stepped(holds) {}

    Track run() {
        Real middle{}, aimed_middle{};
        bool moves = false;
        for (i32 frame = 0; frame < length; frame++) aim[frame] = errors.best(start + frame, 1);
        for (i32 axis = 0; axis < 3; axis++) {
            double low = source(0, axis), high = low, mean = 0;
            for (i32 frame = 0; frame < length; frame++)
                low = min(low, source(frame, axis)), high = max(high, source(frame, axis)),
                mean += aim[frame][axis] / double(length);
            aimed_middle[axis] = (middle[axis] = (low + high) / 2) + mean * goal.steps[axis];
            moves |= high - low > goal.steps[axis];
        }
        Track best = constant(REST, 0, {});
        for (i32 shift = -12; shift <= 0 && best.cost > 12; shift += 4)
            keep_cheaper(best, constant(PREDICTED, shift, middle)),
                keep_cheaper(best, constant(PREDICTED, shift, aimed_middle));
        if (length > 1 && (moves || best.cost > 64)) try_moving(best);
        for (i32 axis = 0; axis < 3; axis++) decode(best, axis);
        return best;
    }
};

struct Tracks {
    const Goal &goal;
    Array<i32> modes = {}, shifts = {}, linked = {}, details = {};
    Array<i64> numbers{i64(goal.width) * goal.frames};

    void add(const Track &track, i32 start) {
        modes.push(track.mode), shifts.push(track.shift);
        for (i32 axis = 0; axis < goal.width; axis++) {
            linked.push(track.linked[axis]), details.push(track.details[axis]);
            __builtin_memcpy(&numbers[axis * goal.frames + start], track.channel(axis).items,
                             track.away.size * sizeof(i64));
        }
    }

    void give() const {
        host::give("modes", modes), host::give("shifts", shifts), host::give("linked", linked),
            host::give("details", details);
        host::give("numbers", numbers), host::give("values", decoded.part(goal.first * goal.frames, numbers.size));
    }
};
} // namespace clips

EXPORT(round_tracks) {
    using namespace clips;
    Goal goal;
    Errors errors(goal.frames, goal.steps);
    Tracks tracks{goal};
    for (i32 run = 0, start = 0; run < goal.lengths.size; start += goal.lengths[run++])
        tracks.add(RunSearch(goal, errors, start, goal.lengths[run], host::reals("stepped")[run] != 0).run(), start);
    tracks.give();
}

// For values that already lie on the group's grid.
EXPORT(plain_tracks) {
    using namespace clips;
    Goal goal;
    Tracks tracks{goal};
    for (i32 start = 0; i32 length : goal.lengths) {
        Track track{REST, 0, {}, {}, Array<i64>(goal.width * length), Array<Away>(length), {}};
        for (i32 axis = 0; axis < goal.width; axis++) {
            for (i32 frame = 0; frame < length; frame++) {
                i64 value = goal.values(axis, start, length)[frame] =
                    i64(goal.source[goal.width * (start + frame) + axis]);
                if ((track.channel(axis)[frame] = value / i64(goal.steps[axis]))) track.mode = PREDICTED;
            }
            channel_bits(track.channel(axis), PREDICTED, track.details[axis]);
        }
        tracks.add(track, (start += length) - length);
    }
    tracks.give();
}
