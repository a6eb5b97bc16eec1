#include "graph/inspect/table.h"

#include <algorithm>

namespace infini::ops::graph {

std::string FormatTable(const std::vector<Row>& rows, std::size_t numeric) {
  // One long cell should not push all the others off the screen.
  constexpr std::size_t kMaxWidth = 48;
  std::vector<std::size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= kMaxWidth)
        widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], row[i].size()),
                                ' ');
      text += (i < numeric ? padding + row[i] : row[i] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace infini::ops::graph
