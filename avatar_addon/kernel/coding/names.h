// Names, by symbol ranking: guess each byte from what last followed the same few bytes.
//
// The guesses of the longest context are offered first. A byte that none of them hits is spelt bit by bit.
#pragma once
#include "models.h"

// Codes any number of names; later ones learn from earlier ones. The host has them each with a zero byte after it.
class Names {
    // The lengths of the contexts, in bytes.
    static constexpr i32 ORDERS[] = {12, 6, 4, 3, 2, 1};
    static constexpr i32 ORDER_COUNT = sizeof ORDERS / sizeof ORDERS[0];
    static constexpr i32 LONGEST_ORDER = ORDERS[0];
    static constexpr i32 MOST_FOLLOWERS = 2;

    // Common names, which are learnt before the first is coded.
    static constexpr char PRIMER[] =
        "Armature root Root pelvis Pelvis spine_01 neck_01 head clavicle_l upperarm_l lowerarm_l hand_l thumb_01_l "
        "index_01_l middle_02_l ring_03_l pinky_01_r thigh_r calf_r foot_r ball_r DEF-shoulder.L upper_arm.L forearm.L "
        "shin.R toe.R hips chest Chest UpperLeg LowerLeg UpperArm LowerArm Idle Walk Run Jump Attack Death "
        "mixamorig:Hips Hips LeftUpLeg LeftLeg LeftFoot LeftToeBase RightUpLeg RightLeg RightFoot RightToeBase Spine "
        "Spine1 Spine2 Neck Head LeftEye Jaw LeftShoulder LeftArm LeftForeArm LeftHand LeftHandThumb1 LeftHandIndex1 "
        "LeftHandMiddle2 LeftHandRing3 LeftHandPinky1 RightShoulder RightArm RightForeArm RightHand ";

    // Learnt after that, from version 2 on.
    static constexpr char LATER_PRIMER[] =
        "Bip01 Pelvis J_Bip_C_Hips J_Bip_L_UpperArm J_Sec_Hair1 LeftThumbProximal LeftIndexIntermediate "
        "LeftLittleDistal abdomen lCollar rShldr rForeArm lThigh rShin Tail Ear Twist_end Joint Bone.001 LeftCollar "
        "LeftElbow LeftWrist RightHip RightKnee RightAnkle Hips LHipJoint LeftUpLeg LeftToeBase RHipJoint RightUpLeg "
        "RightToeBase LowerBack Spine Neck Neck1 Head LeftHand LeftFingerBase LeftHandIndex1 LThumb RightShoulder "
        "RightHand RightFingerBase RightHandIndex1 RThumb ";

    // A context, in a tree in which each step goes one byte further back. Node 0 is the root, and as a link means none.
    struct Node {
        i32 first_child;
        i32 next_sibling;
        u8 byte;
        u8 follower_count;
        // The latest first.
        u8 followers[MOST_FOLLOWERS];
    };

    Column<u8> text{"names"};
    Array<Node> tree{1};
    Array<u8> history{LONGEST_ORDER};
    // The node of the history's last few bytes, by their number.
    i32 current[LONGEST_ORDER + 1] = {};
    Flags hits;
    Flags spelling;
    bool was_first_guess = false;

    i32 find_or_add_child(i32 parent, u8 byte) {
        for (i32 node = tree[parent].first_child; node; node = tree[node].next_sibling)
            if (tree[node].byte == byte) return node;
        tree.push({0, tree[parent].first_child, byte, 0, {}});
        tree[parent].first_child = tree.size - 1;
        return tree.size - 1;
    }

    void find_contexts() {
        for (i32 order = 1; order <= LONGEST_ORDER; order++)
            current[order] = find_or_add_child(current[order - 1], history[history.size - order]);
    }

    void learn(u8 byte) {
        for (i32 order : ORDERS) {
            Node &node = tree[current[order]];
            if (node.follower_count && node.followers[0] == byte) continue;
            node.followers[1] = node.followers[0];
            node.followers[0] = byte;
            if (node.follower_count < MOST_FOLLOWERS) node.follower_count++;
        }
        history.push(byte);
        find_contexts();
    }

    void learn_names(const char *names) {
        for (u8 byte : host::text(names)) learn(byte == ' ' ? 0 : byte);
    }

    // Highest bit first. The context is the bits so far, behind a leading 1.
    u8 spell(u8 byte) {
        i32 prefix = 1;
        for (i32 place = 7; place >= 0; place--) prefix = prefix << 1 | spelling.code(prefix, byte >> place & 1);
        return u8(prefix);
    }

    u8 code_byte(u8 byte) {
        u8 storage[MOST_FOLLOWERS * ORDER_COUNT];
        Span<u8> tried{storage, 0};
        for (i32 order : ORDERS) {
            const Node &node = tree[current[order]];
            for (i32 rank = 0; rank < node.follower_count; rank++) {
                u8 guess = node.followers[rank];
                if (tried.contains(guess)) continue;
                i32 context = Context(order).flag(node.follower_count > 1).capped(tried.size, 2).flag(was_first_guess);
                if (hits.code(context, guess == byte)) {
                    was_first_guess = tried.size == 0;
                    return guess;
                }
                tried.size++;
                tried.last() = guess;
            }
        }
        was_first_guess = false;
        return spell(byte);
    }

  public:
    Names() {
        find_contexts();
        learn_names(PRIMER);
        if (version > 1) learn_names(LATER_PRIMER);
    }

    void code_next() {
        for (i32 length = 1;; length++) {
            u8 &byte = text.next();
            byte = code_byte(byte);
            learn(byte);
            if (!byte) return;
            limits::NAME_BYTES.check(length);
        }
    }
};
