#ifndef INFINI_GRAPH_PROFILE_H_
#define INFINI_GRAPH_PROFILE_H_

#include <string>
#include <vector>

#include "infini/ops/export.h"

namespace infini::ops {

// How long each step of some replays took. See GraphExec::Profile.
struct INFINI_OPS_API GraphProfile {
  struct Interval {
    double begin;  // In seconds from the start of the first run.
    double seconds;
  };

  struct Step {
    // The median over the runs.
    double seconds() const;

    std::string name;
    std::string calls;   // Their places in the recording.
    std::string writes;  // The dtype and shape of each result.
    std::vector<Interval> runs;
  };

  std::string ToTable() const;
  // JSON in Chrome's trace format, which Perfetto opens.
  std::string ToTrace() const;

  std::vector<Step> steps;
};

}  // namespace infini::ops

#endif  // INFINI_GRAPH_PROFILE_H_
