#include "graph/batching/policy.h"

#include <utility>

namespace infini::ops::batching {

Time Policy::Add(std::shared_ptr<Queued> request) {
  // All that can fail comes before anything is linked.
  Queued& added = *request;
  std::list<std::shared_ptr<Queued>> node;
  node.push_back(std::move(request));
  std::multimap<Time, Queued*> alarm;
  if (added.deadline != kNever) alarm.emplace(added.deadline, &added);
  Group& group = groups_[added.group];

  added.in_queue_ = true;
  added.place_ = node.begin();
  group.requests.splice(group.requests.end(), node);
  if (!alarm.empty())
    added.alarm_ = alarms_.insert(alarm.extract(alarm.begin()));
  group.rows += added.rows;
  ++size_;
  return DueTime(group);
}

std::shared_ptr<Queued> Policy::Remove(Queued& request) {
  if (!request.in_queue_) return nullptr;
  const auto group = groups_.find(request.group);
  std::shared_ptr<Queued> removed = Unlink(group->second, request);
  if (group->second.requests.empty()) groups_.erase(group);
  return removed;
}

std::shared_ptr<Queued> Policy::RemoveOldest() {
  const auto first = std::ranges::min_element(
      groups_, {}, [](const auto& entry) { return entry.second.oldest(); });
  if (first == groups_.end()) return nullptr;
  return Remove(*first->second.requests.front());
}

Policy::Requests Policy::TakeBatch(Time now) {
  auto first = groups_.end();
  for (auto other = groups_.begin(); other != groups_.end(); ++other) {
    if (DueTime(other->second) > now) continue;
    if (first == groups_.end() ||
        other->second.oldest() < first->second.oldest())
      first = other;
  }
  if (first == groups_.end()) return {};

  Group& group = first->second;
  Requests batch;
  const std::size_t most =
      std::min({group.requests.size(), options_.max_batch, group.max_joined()});
  batch.reserve(most);
  for (std::size_t rows = 0; batch.size() < most;) {
    rows += group.requests.front()->rows;
    if (rows > options_.max_batch && !batch.empty()) break;
    batch.push_back(Unlink(group, *group.requests.front()));
  }
  if (group.requests.empty()) groups_.erase(first);
  return batch;
}

Policy::Requests Policy::TakeExpired(Time now) {
  Requests expired;
  expired.reserve(std::distance(alarms_.begin(), alarms_.lower_bound(now)));
  while (!alarms_.empty() && alarms_.begin()->first < now)
    expired.push_back(Remove(*alarms_.begin()->second));
  return expired;
}

Time Policy::NextBatch() const {
  Time next = kNever;
  for (const auto& [key, group] : groups_)
    next = std::min(next, DueTime(group));
  return next;
}

Time Policy::NextExpiry() const {
  return alarms_.empty() ? kNever : After(alarms_.begin()->first, Duration(1));
}

Time Policy::DueTime(const Group& group) const {
  if (group.rows >= options_.max_batch ||
      group.requests.size() >= group.max_joined())
    return group.oldest();
  return After(group.oldest(), options_.max_delay);
}

std::shared_ptr<Queued> Policy::Unlink(Group& group, Queued& request) {
  std::shared_ptr<Queued> owner = std::move(*request.place_);
  group.requests.erase(request.place_);
  if (request.deadline != kNever) alarms_.erase(request.alarm_);
  request.in_queue_ = false;
  group.rows -= request.rows;
  --size_;
  return owner;
}

}  // namespace infini::ops::batching
