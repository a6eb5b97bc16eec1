#ifndef GRAPH_INSPECT_TABLE_H_
#define GRAPH_INSPECT_TABLE_H_

#include <cstddef>
#include <string>
#include <vector>

namespace infini::ops::graph {

using Row = std::vector<std::string>;

// Lines up the rows' cells. The first `numeric` columns go to the right.
std::string FormatTable(const std::vector<Row>& rows, std::size_t numeric);

}  // namespace infini::ops::graph

#endif  // GRAPH_INSPECT_TABLE_H_
