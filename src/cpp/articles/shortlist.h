// The articles scan features in order, and a candidate wins only if it beats the best so far by a
// margin. That rule is sequential, yet features can be scanned in parallel: a candidate that does
// not beat all earlier ones of its own feature can never win. So each feature shortlists those that
// do, and the rule then runs over the shortlists.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace pyboost {

struct Candidate {
  double merit;
  uint32_t position;  // the split falls after this place in the feature's sorted rows
  int32_t polarity = 0;
};

struct Shortlist {
  size_t feature = 0;
  std::vector<Candidate> candidates;  // in rising order of merit
};

struct Winner : Candidate {
  size_t feature;
};

inline std::optional<Winner> pick_winner(std::span<const Shortlist> shortlists, double best_merit,
                                         double margin) {
  std::optional<Winner> winner;
  for (const auto& [feature, candidates] : shortlists) {
    if (candidates.empty() || candidates.back().merit <= best_merit + margin) continue;
    for (const Candidate& candidate : candidates) {
      if (candidate.merit <= best_merit + margin) continue;
      best_merit = candidate.merit;
      winner = Winner{candidate, feature};
    }
  }
  return winner;
}

}  // namespace pyboost
