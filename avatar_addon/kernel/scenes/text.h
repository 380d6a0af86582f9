// A scene's text, bit by bit. The contexts are the last few letters, the word, the XML around it, and the letter that
// followed the last time that the text ran the same way.
#pragma once
#include "mixing.h"

class TextCoder {
    static constexpr i32 MATCH_TABLE_BITS = 18;
    static constexpr i32 SLOT_BITS_PER_LETTER = 6;
    static constexpr i32 LONGEST_MATCH = 32;

    // It begins with `primer`, which both sides know, and which is only learnt from.
    Array<u8> text = host::take<u8>("primer");
    Column<u8> letters{"letters", host::integer("count")};
    Mixer mixer{bits(text.size + letters.size) + SLOT_BITS_PER_LETTER};

    // The last eight letters, the latest in the lowest byte.
    u64 recent = 0;
    // Hashes: of this word, of the last two that were finished, of the element's name, and of the last tag's.
    u32 word = 0;
    u32 last_word = 0;
    u32 earlier_word = 0;
    u32 element = 0;
    u32 last_element = 0;
    bool is_in_name = false;
    // The last letters with all digits alike.
    u64 outline = 0;
    // By a hash of the letters before it, a place in the text.
    Array<i32> places{1 << MATCH_TABLE_BITS};
    i32 match = 0;
    i32 match_length = 0;

    u64 last(i32 count) const { return recent & ((u64(1) << 8 * count) - 1); }

    // How many letters before an earlier place agree with the last ones.
    i32 length_at(i32 earlier, i32 end) const {
        i32 length = 0;
        while (length < min(earlier, LONGEST_MATCH) && text[earlier - 1 - length] == text[end - 1 - length]) length++;
        return length;
    }

    void follow_match(i32 end) {
        match += match > 0;
        match_length = length_at(match, end);
        const u32 hashes[] = {hashed(recent, outline, word), hashed(last(4))};
        for (u32 hash : hashes) {
            i32 &place = places[i32(hash >> (32 - MATCH_TABLE_BITS))];
            i32 length = length_at(place, end);
            // Where both hashes share a place, the second finds the end itself, which no letter follows yet.
            if (place < end && length > match_length) {
                match = place;
                match_length = length;
            }
            place = end;
        }
    }

    void take_in(u8 letter, i32 end) {
        constexpr u8 LOWER_CASE = 32;
        bool is_digit = '0' <= letter && letter <= '9';
        bool is_alphabetic = 'a' <= (letter | LOWER_CASE) && (letter | LOWER_CASE) <= 'z';
        recent = recent << 8 | letter;
        outline = outline << 8 | (is_digit ? '0' : letter);
        if (is_alphabetic) {
            word = hashed(word, letter | LOWER_CASE);
        } else if (word) {
            earlier_word = last_word;
            last_word = word;
            word = 0;
        }
        if (letter == '<') {
            last_element = element;
            element = 0;
        }
        is_in_name = letter == '<' || (is_in_name && letter > ' ' && letter != '>');
        if (is_in_name) element = hashed(element, letter);
        follow_match(end);
    }

    u8 code_letter(u8 letter, bool is_known) {
        i32 expected = match ? text[match] : 0;
        i32 certainty = bits(match_length);
        const Mixer::Contexts contexts = {
            hashed(word != 0),
            hashed(last(1)),
            hashed(last(2)),
            hashed(last(3)),
            hashed(last(5)),
            hashed(word, word ? 0 : outline),
            hashed(word, last_word, last(1)),
            hashed(element, word, is_in_name ? last_element : hashed(last_word, earlier_word), u16(outline)),
            hashed(expected, last(1), min(certainty, 3)),
        };
        // The bits so far, behind a leading 1.
        i32 begun = 1;
        for (i32 shift = 7; shift >= 0; shift--) {
            bool still_matches = (expected | 256) >> (shift + 1) == begun;
            i32 state = still_matches ? 1 + certainty : 0;
            Mixer::Contexts of_bit;
            for (i32 input = 0; input < Mixer::CONTEXTS; input++) of_bit[input] = hashed(contexts[input], begun);
            of_bit[Mixer::CONTEXTS - 1] = hashed(state, still_matches && expected >> shift & 1);
            i32 weight_set = Context(state).flag(word != 0).flag(shift >= 4);
            begun = 2 * begun + mixer.code(of_bit, 0, weight_set, letter >> shift & 1, is_known);
        }
        return u8(begun);
    }

  public:
    void code() {
        for (i32 place = 0; place < text.size; place++) take_in(code_letter(text[place], true), place + 1);
        for (u8 &letter : letters) {
            letter = code_letter(letter, false);
            text.push(letter);
            take_in(letter, text.size);
        }
    }
};

EXPORT(scene_text) {
    coder::open();
    TextCoder().code();
    coder::close();
}
