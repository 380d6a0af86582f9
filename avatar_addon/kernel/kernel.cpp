// The inner loops of Avaport, as one WebAssembly module with no imports. docs/architecture.md says how it is built.
// SPDX-License-Identifier: MIT

#include "clips/samples.h"
#include "clips/skeleton.h"
#include "meshes/corners.h"
#include "meshes/positions.h"
#include "meshes/shape_keys.h"
#include "meshes/skin.h"

#if !PLAYER
#include "pictures/drawing.h"
#include "scenes/indices.h"
#include "scenes/rows.h"
#include "search/pairing.h"
#include "search/rounding_keys.h"
#include "search/rounding_tracks.h"
#include "simplify/quadrics.h"
#include "simplify/refitting.h"
#endif
