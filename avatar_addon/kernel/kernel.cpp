// The inner loops of Avaport, as one WebAssembly module with no imports. docs/architecture.md says how it is built.
// SPDX-License-Identifier: MIT

#include "clips/configuration.h"
#include "clips/samples.h"
#include "clips/skeleton.h"
#include "meshes/connectivity.h"
#include "meshes/corners.h"
#include "meshes/positions.h"
#include "meshes/shape_keys.h"
#include "meshes/skin.h"

#if !PLAYER
#include "pictures/drawing.h"
#include "pictures/spans.h"
#include "scenes/guided_rows.h"
#include "scenes/indices.h"
#include "scenes/rows.h"
#include "scenes/text.h"
#include "search/quads.h"
#include "search/rounding_keys.h"
#include "search/rounding_tracks.h"
#include "search/symmetry.h"
#include "simplify/boxes.h"
#include "simplify/quadrics.h"
#include "simplify/refitting.h"
#endif
