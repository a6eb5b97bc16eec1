// Which requests leave the queue, and when. It has no clock, thread or lock.
#ifndef GRAPH_BATCHING_POLICY_H_
#define GRAPH_BATCHING_POLICY_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "infini/batcher.h"

namespace infini::ops::batching {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
inline constexpr Time kNever = Time::max();

inline Time After(Time start, Duration wait) {
  return wait >= kNever - start ? kNever : start + wait;
}

// Requests can be joined if their keys are equal.
using GroupKey = SmallVector<std::size_t>;

// What the policy knows of a request.
class Queued {
 public:
  GroupKey group;
  std::size_t rows = 1;
  std::size_t max_joined = SIZE_MAX;  // Requests. The same for all of a group.
  Time arrival;
  Time deadline = kNever;

 private:
  friend class Policy;

  bool in_queue_ = false;
  std::list<std::shared_ptr<Queued>>::iterator place_;
  std::multimap<Time, Queued*>::iterator alarm_;
};

// A group is due once it fills a batch, or its oldest request has waited for
// `max_delay`. Of those that are due, the one with the oldest request goes
// first. It gives that request, and the next ones for as long as they fit.
class Policy {
 public:
  using Requests = std::vector<std::shared_ptr<Queued>>;

  explicit Policy(const BatcherOptions& options) : options_(options) {}

  std::size_t size() const { return size_; }
  bool full() const { return size_ >= options_.max_queue; }

  // Returns when the request's group is due.
  Time Add(std::shared_ptr<Queued> request);
  // Null if it has left already.
  std::shared_ptr<Queued> Remove(Queued& request);
  // Null if there is none. Neither of these two allocates.
  std::shared_ptr<Queued> RemoveOldest();

  // Empty if no group is due.
  Requests TakeBatch(Time now);
  Requests TakeExpired(Time now);
  // The first times at which those give anything.
  Time NextBatch() const;
  Time NextExpiry() const;

  // From now on, every group is due at once.
  void StopDelaying() { options_.max_delay = {}; }

 private:
  struct Group {
    std::list<std::shared_ptr<Queued>> requests;
    std::size_t rows = 0;

    Time oldest() const { return requests.front()->arrival; }
    std::size_t max_joined() const { return requests.front()->max_joined; }
  };
  struct KeyOrder {
    bool operator()(const GroupKey& a, const GroupKey& b) const {
      return std::ranges::lexicographical_compare(a, b);
    }
  };
  using Groups = std::map<GroupKey, Group, KeyOrder>;

  Time DueTime(const Group& group) const;
  std::shared_ptr<Queued> Unlink(Group& group, Queued& request);

  BatcherOptions options_;
  Groups groups_;  // None is empty.
  std::multimap<Time, Queued*> alarms_;
  std::size_t size_ = 0;
};

}  // namespace infini::ops::batching

#endif  // GRAPH_BATCHING_POLICY_H_
