// Gives a grown tree its values: -G / (H + lambda), times the learning rate.
//
// That is a Newton step, and it overshoots wildly where a loss is nearly flat, as log loss is for a
// rare class. So a step longer than the loss trusts must earn its length: it needs H + lambda of at
// least 1, and must lower the loss of the leaf's rows. Otherwise it is cut short.
#pragma once

#include <span>

#include "grow/scores.h"
#include "grow/tree_grower.h"

namespace pyboost {

void set_values(GrownTree& grown, std::span<const uint32_t> leaf_of_row, const Settings& settings,
                const Loss& loss, const Scores& scores);

}  // namespace pyboost
