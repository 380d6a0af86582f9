// What a player must know of the clips before any sample: the shape keys that move, the schedule, and the channels.
#pragma once
#include "channels.h"
#include "schedule.h"

namespace clips {
// Which of all meshes' keys, end to end, some clip moves. Returns how many.
inline i32 code_moved_keys() {
    Column<i32> moved("moved_keys", host::integer("keys"));
    Flags flags;
    i32 count = 0;
    bool last_is_moved = false;
    for (i32 &is_moved : moved) {
        is_moved = flags.code(last_is_moved, is_moved);
        last_is_moved = is_moved;
        if (is_moved) count++;
    }
    return count;
}
} // namespace clips

EXPORT(configuration) {
    coder::open();
    i32 bones = host::integer("bones");
    i32 shapes = clips::code_moved_keys();
    clips::Schedule schedule(bones, shapes);
    schedule.code();
    clips::ChannelTable table;
    table.code(bones, shapes);
    coder::close();
}
