#ifndef GRAPH_BUCKETS_ROWS_H_
#define GRAPH_BUCKETS_ROWS_H_

#include <string>

#include "graph/program.h"

namespace infini::ops::graph {

// Why rows along the extent `batch` may depend on one another, on their place
// or on their number. Empty if they do not: then rows can be added or joined.
std::string FindObstacleToBatching(const Recording& recording,
                                   const std::string& batch);

}  // namespace infini::ops::graph

#endif  // GRAPH_BUCKETS_ROWS_H_
