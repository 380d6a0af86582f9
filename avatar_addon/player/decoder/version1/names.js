// Names of bones and clips: each byte is guessed from what followed the same bytes before.

import { Flags } from "./entropy.js";
import { NAME_BYTES } from "../limits.js";
import { utf8 } from "../text.js";

const ORDERS = [12, 6, 4, 3, 2, 1];
const PRIMER =
  `Armature root Root pelvis Pelvis spine_01 neck_01 head clavicle_l upperarm_l lowerarm_l hand_l thumb_01_l
index_01_l middle_02_l ring_03_l pinky_01_r thigh_r calf_r foot_r ball_r DEF-shoulder.L upper_arm.L forearm.L
shin.R toe.R hips chest Chest UpperLeg LowerLeg UpperArm LowerArm Idle Walk Run Jump Attack Death
mixamorig:Hips Hips LeftUpLeg LeftLeg LeftFoot LeftToeBase RightUpLeg RightLeg RightFoot RightToeBase Spine
Spine1 Spine2 Neck Head LeftEye Jaw LeftShoulder LeftArm LeftForeArm LeftHand LeftHandThumb1 LeftHandIndex1
LeftHandMiddle2 LeftHandRing3 LeftHandPinky1 RightShoulder RightArm RightForeArm RightHand
`.replace(/\s/g, "\0");

/**
 * A reader of names.
 * @param {import("./entropy.js").RangeDecoder} coder
 */
export function names(coder) {
  const hits = new Flags(coder);
  const spelling = new Flags(coder);
  /** @type {Map<string, number[]>} */
  const followers = new Map();
  let history = "\0".repeat(12);
  let streak = 0;

  /** @param {number} byte */
  function learn(byte) {
    for (const order of ORDERS) {
      const recent = history.slice(-order);
      const front = followers.get(recent)?.[0];
      if (front !== byte) followers.set(recent, front === undefined ? [byte] : [byte, front]);
    }
    history = history.slice(1) + String.fromCharCode(byte);
    return byte;
  }

  function readByte() {
    /** @type {number[]} */
    const tried = [];
    for (const order of ORDERS) {
      const guesses = followers.get(history.slice(-order)) ?? [];
      for (const guess of guesses) {
        if (tried.includes(guess)) continue;
        if (hits.read(((2 * order + guesses.length - 1) * 3 + Math.min(tried.length, 2)) * 2 + streak)) {
          streak = +!tried.length;
          return guess;
        }
        tried.push(guess);
      }
    }
    let node = 1;
    while (node < 256) node = 2 * node + spelling.read(node);
    streak = 0;
    return node - 256;
  }

  for (const letter of PRIMER) learn(letter.charCodeAt(0));
  return () => {
    const bytes = [];
    for (let byte; (byte = learn(readByte()));) NAME_BYTES.check(bytes.push(byte));
    return utf8(Uint8Array.from(bytes), "a name is not text");
  };
}
