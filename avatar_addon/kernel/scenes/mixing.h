// Context mixing, for packed scenes from version 2 on. Several contexts each predict a bit, and a weighted sum of
// their log-odds codes it. The weights learn by gradient descent.
//
// WebAssembly rounds floats alike everywhere. All constants here are part of the format.
#pragma once
#include "../coding/models.h"

// One number for several observations.
template <class... Parts> u32 hashed(Parts... parts) {
    constexpr u64 GOLDEN_RATIO = 0x9E3779B97F4A7C15;
    u64 hash = 0;
    ((hash = (hash ^ hash >> 32) * GOLDEN_RATIO + u64(parts) + 1), ...);
    return u32((hash ^ hash >> 32) * GOLDEN_RATIO >> 32);
}

// A number's sign and rough size, with two levels to each doubling.
inline i32 signed_level(i64 value) {
    constexpr i64 MOST = 1 << 30;
    i64 size = min(abs(value), MOST);
    return sign_of(value) * bits(size * size);
}

class Mixer {
  public:
    static constexpr i32 CONTEXTS = 10;
    static constexpr i32 WEIGHT_SETS = 256;
    using Contexts = u32[CONTEXTS];

  private:
    static constexpr float MOST_LOG_ODDS = 11;
    static constexpr i32 CHANCE_LEVELS = 4096;
    // A context's weight depends on how often it has been seen, in so many levels.
    static constexpr i32 CONFIDENCES = 5;
    static constexpr i32 WEIGHTS = CONTEXTS * CONFIDENCES;
    static constexpr float FIRST_WEIGHT = 0.2F;
    static constexpr float SHARED_RATE = 0.003F;
    static constexpr float OWN_RATE = 0.006F;

    struct Slot {
        // Of a 1.
        u16 chance;
        u8 count;
        // More bits of the hash, which tell when another context has taken the slot.
        u8 check;

        void learn(bool value) {
            i32 target = value ? Counter::CERTAIN - 1 : 0;
            chance = u16(chance + 2 * (target - chance) / (2 * count + 3));
            count += count < Counter::MOST_COUNT;
        }
    };

    i32 slot_bits;
    Array<Slot> slots{i64(1) << slot_bits};
    Array<float> log_odds{CHANCE_LEVELS};
    // A weight is the sum of these two, so that a set that is seldom used starts from what the others have learnt.
    Array<float> shared_weights{WEIGHTS, FIRST_WEIGHT};
    Array<float> own_weights{WEIGHTS * WEIGHT_SETS};

    // The logistic function, with the exponential as (1 + x / 1024) ^ 1024.
    static float chance_of(float odds) {
        constexpr i32 SQUARINGS = 10;
        float power = 1 + abs(odds) / (1 << SQUARINGS);
        for (i32 turn = 0; turn < SQUARINGS; turn++) power *= power;
        return (odds < 0 ? 1 : power) / (1 + power);
    }

    Slot &slot_of(u32 hash) {
        Slot &slot = slots[i32(hash >> (32 - slot_bits))];
        if (!slot.count || slot.check != u8(hash)) slot = {Counter::CERTAIN / 2, 0, u8(hash)};
        return slot;
    }

  public:
    static constexpr i32 MOST_SLOT_BITS = 22;

    explicit Mixer(i32 table_bits) : slot_bits(min(table_bits, MOST_SLOT_BITS)) {
        constexpr float STEP = 1.0F / 128;
        float odds = -MOST_LOG_ODDS;
        for (i32 level = 0; level < CHANCE_LEVELS; level++) {
            while (chance_of(odds) * CHANCE_LEVELS < float(level) + 0.5F) odds += STEP;
            log_odds[level] = odds;
        }
    }

    // `question` tells this bit from the others that have the same contexts. A known bit is only learnt.
    bool code(const Contexts &contexts, u32 question, i32 weight_set, bool value, bool is_known = false) {
        Span<float> own = own_weights.part(weight_set * WEIGHTS, WEIGHTS);
        Slot *used[CONTEXTS];
        float inputs[CONTEXTS];
        i32 places[CONTEXTS];
        float sum = 0;
        for (i32 input = 0; input < CONTEXTS; input++) used[input] = &slot_of(hashed(contexts[input], question, input));
        for (i32 input = 0; input < CONTEXTS; input++) {
            const Slot &slot = *used[input];
            i32 confidence = min(bits(slot.count * slot.count) / 2, CONFIDENCES - 1);
            inputs[input] = slot.count ? log_odds[slot.chance / (Counter::CERTAIN / CHANCE_LEVELS)] : 0;
            places[input] = input * CONFIDENCES + confidence;
            sum += inputs[input] * (shared_weights[places[input]] + own[places[input]]);
        }
        float chance = chance_of(clip(sum, -MOST_LOG_ODDS, MOST_LOG_ODDS));
        if (!is_known) value = coder::bit(clip(i32((1 - chance) * Counter::CERTAIN), 1, Counter::CERTAIN - 1), value);

        float error = float(value) - chance;
        for (i32 input = 0; input < CONTEXTS; input++) {
            shared_weights[places[input]] += SHARED_RATE * error * inputs[input];
            own[places[input]] += OWN_RATE * error * inputs[input];
            used[input]->learn(value);
        }
        return value;
    }

    // An integer is whether it is zero, its sign, its length in bits, and its digits. It takes four weight sets.
    // The first context is replaced by the expected length alone, so that unlike arrays learn from each other too.
    i64 code_integer(Contexts &contexts, i32 first_set, i32 expected_bits, i64 value) {
        enum Question { IS_NONZERO, IS_NEGATIVE, IS_LONGER, DIGIT };
        constexpr i32 MODELLED_DIGITS = 6;
        contexts[0] = hashed(expected_bits);
        if (!code(contexts, hashed(IS_NONZERO), first_set + IS_NONZERO, value != 0)) return 0;
        bool is_negative = code(contexts, hashed(IS_NEGATIVE), first_set + IS_NEGATIVE, value < 0);

        i32 shortest = 1;
        i32 longest = bits(VALUE_LIMIT) + 2;
        for (i32 asked = expected_bits; shortest < longest;) {
            asked = clip(asked, shortest, longest - 1);
            u32 question = hashed(IS_LONGER, is_negative, asked, shortest == asked, longest == asked + 1);
            if (code(contexts, question, first_set + IS_LONGER, bits(abs(value)) > asked)) shortest = asked + 1;
            else longest = asked;
        }

        i64 size = 1;
        i32 left = shortest - 1;
        while (left && size < 1 << MODELLED_DIGITS) {
            left--;
            u32 question = hashed(DIGIT, is_negative, shortest, size);
            size = 2 * size + code(contexts, question, first_set + DIGIT, abs(value) >> left & 1);
        }
        size = size << left | coder::raw(left, abs(value));
        return is_negative ? -size : size;
    }
};

// All arrays of a scene share one, so that each starts with what those before it have taught.
inline Mixer &scene_mixer() {
    static Mixer *mixer = nullptr;
    if (!mixer) mixer = new Mixer(Mixer::MOST_SLOT_BITS);
    return *mixer;
}

// The first of each coder's weight sets in it.
constexpr i32 INDEX_WEIGHT_SETS = 0;
constexpr i32 ROW_WEIGHT_SETS = 64;
