#pragma once

#include "weft/ops/conformance/embedding_rig.h"

namespace weft::conformance {

/// Shared, frozen and unused tables, bags, odd widths, and a batch that is not full.
Scenario mixed_scenario(bool small);
/// A field for each table, in another order, so that it can be projected.
Scenario projected_scenario(bool small);
Scenario added_scenario(bool small, u32 width);
/// Its rows are wider than a work-group has items.
Scenario broad_scenario(bool small);
/// Such rows of every alignment, used in each way, in each of two shards.
Scenario broad_shards_scenario(ElementType type);
Scenario large_scenario();
Scenario hot_scenario(bool small);
Scenario long_bags_scenario(bool small);
/// Rows that start at every alignment and end in every part of a four, in long bags and alone.
Scenario alignments_scenario(bool small);

Scenario in_shards(Scenario scenario, bool small);
Scenario stored_as(Scenario scenario, ElementType type);

}  // namespace weft::conformance
