// Names, by symbol ranking: guess each byte from what last followed the same few bytes.
#pragma once
#include "models.h"

// Codes any number of names; later ones learn from earlier ones. The host has them each with a zero byte after it.
class Names {
    static constexpr i32 ORDERS[] = {12, 6, 4, 3, 2, 1};
    static constexpr char PRIMER[] =
        "Armature root Root pelvis Pelvis spine_01 neck_01 head clavicle_l upperarm_l lowerarm_l hand_l thumb_01_l "
        "index_01_l middle_02_l ring_03_l pinky_01_r thigh_r calf_r foot_r ball_r DEF-shoulder.L upper_arm.L forearm.L "
        "shin.R toe.R hips chest Chest UpperLeg LowerLeg UpperArm LowerArm Idle Walk Run Jump Attack Death "
        "mixamorig:Hips Hips LeftUpLeg LeftLeg LeftFoot LeftToeBase RightUpLeg RightLeg RightFoot RightToeBase Spine "
        "Spine1 Spine2 Neck Head LeftEye Jaw LeftShoulder LeftArm LeftForeArm LeftHand LeftHandThumb1 LeftHandIndex1 "
        "LeftHandMiddle2 LeftHandRing3 LeftHandPinky1 RightShoulder RightArm RightForeArm RightHand ";

    static constexpr char LATER_PRIMER[] =
        "Bip01 Pelvis J_Bip_C_Hips J_Bip_L_UpperArm J_Sec_Hair1 LeftThumbProximal LeftIndexIntermediate "
        "LeftLittleDistal abdomen lCollar rShldr rForeArm lThigh rShin Tail Ear Twist_end Joint Bone.001 LeftCollar "
        "LeftElbow LeftWrist RightHip RightKnee RightAnkle Hips LHipJoint LeftUpLeg LeftToeBase RHipJoint RightUpLeg "
        "RightToeBase LowerBack Spine Neck Neck1 Head LeftHand LeftFingerBase LeftHandIndex1 LThumb RightShoulder "
        "RightHand RightFingerBase RightHandIndex1 RThumb ";

    // A node of a tree in which each step goes one byte further back.
    struct Context {
        i32 child, sibling;
        u8 byte, count, followers[2];
    };

    Column<u8> text{"names"};
    Array<Context> tree{1};
    Array<u8> history{ORDERS[0]};
    Flags hits, digits;
    i32 current[ORDERS[0] + 1] = {};
    bool streak = false;

    void find_contexts() {
        for (i32 order = 1; order <= ORDERS[0]; order++) {
            u8 byte = history[history.size - order];
            i32 parent = current[order - 1], node = tree[parent].child;
            while (node && tree[node].byte != byte) node = tree[node].sibling;
            if (!node) {
                tree.push({0, tree[parent].child, byte, 0, {}});
                node = tree[parent].child = tree.size - 1;
            }
            current[order] = node;
        }
    }

    u8 learn(u8 byte) {
        for (i32 order : ORDERS) {
            Context &context = tree[current[order]];
            if (context.count && context.followers[0] == byte) continue;
            context.followers[1] = context.followers[0], context.followers[0] = byte;
            context.count += context.count < 2;
        }
        history.push(byte);
        find_contexts();
        return byte;
    }

    u8 code(u8 wanted) {
        u8 guesses[2 * 6];
        Span<u8> tried{guesses, 0};
        for (i32 order : ORDERS) {
            const Context &context = tree[current[order]];
            for (i32 rank = 0; rank < context.count; rank++) {
                u8 guess = context.followers[rank];
                if (tried.find(guess) >= 0) continue;
                if (hits(((order * 2 + context.count - 1) * 3 + min(tried.size, 2)) * 2 + streak, guess == wanted)) {
                    streak = !tried.size;
                    return guess;
                }
                guesses[tried.size++] = guess;
            }
        }
        i32 node = 1;
        for (i32 place = 7; place >= 0; place--) node = node << 1 | digits(node, wanted >> place & 1);
        streak = false;
        return u8(node);
    }

  public:
    Names() {
        find_contexts();
        for (u8 byte : host::text(PRIMER)) learn(byte == ' ' ? 0 : byte);
        for (u8 byte : host::text(version > 1 ? LATER_PRIMER : "")) learn(byte == ' ' ? 0 : byte);
    }

    void next() {
        for (i32 count = 0;; limits::NAME_BYTES(++count)) {
            u8 &byte = text.next();
            if (!(byte = learn(code(byte)))) return;
        }
    }
};
