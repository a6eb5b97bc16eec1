// A profile as a table and as a trace.
#include <algorithm>
#include <functional>
#include <iomanip>
#include <map>
#include <utility>

#include "eager/core/throw.h"
#include "graph/inspect/json_text.h"
#include "graph/inspect/table.h"
#include "infini/graph_profile.h"

namespace infini::ops {
namespace {

constexpr double kMicroseconds = 1e6;

std::string Fixed(double value, int digits) {
  return ToText(std::fixed, std::setprecision(digits), value);
}

}  // namespace

double GraphProfile::Step::seconds() const {
  std::vector<double> all;
  all.reserve(runs.size());
  for (const Interval& run : runs) all.push_back(run.seconds);
  std::ranges::sort(all);
  return (all[(all.size() - 1) / 2] + all[all.size() / 2]) / 2;
}

std::string GraphProfile::ToTable() const {
  double total = 0;
  for (const Step& step : steps) total += step.seconds();
  const auto time_cells = [total](std::size_t number, double seconds) {
    return graph::Row{ToText(number), Fixed(seconds * kMicroseconds, 2),
                      Fixed(100 * seconds / total, 1) + "%"};
  };

  std::vector<graph::Row> each = {{"Step", "us", "Share", "Work", "Writes"}};
  std::map<graph::Row, std::pair<double, std::size_t>> sums;
  for (const Step& step : steps) {
    graph::Row& row =
        each.emplace_back(time_cells(each.size() - 1, step.seconds()));
    row.insert(row.end(), {step.name, step.writes});
    auto& [seconds, count] = sums[{step.name, step.writes}];
    seconds += step.seconds();
    ++count;
  }
  std::multimap<double, graph::Row, std::greater<>> by_time;
  for (const auto& [work, sum] : sums) {
    graph::Row row = time_cells(sum.second, sum.first);
    row.insert(row.end(), work.begin(), work.end());
    by_time.emplace(sum.first, std::move(row));
  }
  std::vector<graph::Row> alike = {{"Steps", "us", "Share", "Work", "Writes"}};
  for (const auto& [seconds, row] : by_time) alike.push_back(row);

  return ToText(
      graph::FormatTable(each, 3), "\n",
      alike.size() < each.size()
          ? "Equal steps together\n" + graph::FormatTable(alike, 3) + "\n"
          : "",
      "Total: ", Fixed(total * kMicroseconds, 2), " us\n");
}

std::string GraphProfile::ToTrace() const {
  using graph::JsonObject;
  graph::JsonList events;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    for (std::size_t run = 0; run < step.runs.size(); ++run) {
      const JsonObject details = {{"run", run},
                                  {"step", index},
                                  {"calls", step.calls},
                                  {"writes", step.writes}};
      events.emplace_back(
          JsonObject{{"name", step.name},
                     {"ph", "X"},
                     {"pid", 1},
                     {"tid", 1},
                     {"ts", step.runs[run].begin * kMicroseconds},
                     {"dur", step.runs[run].seconds * kMicroseconds},
                     {"args", details}});
    }
  }
  const JsonObject trace = {{"traceEvents", events}, {"displayTimeUnit", "ns"}};
  return graph::JsonText(trace).text();
}

}  // namespace infini::ops
