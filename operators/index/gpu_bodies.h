// The gradient of an embedding on a GPU. The positions at which an id occurs form a linked list,
// and the thread of the first position sums the whole list in order.

#pragma once

#include "operators/index/bodies.h"

namespace skiff::ops {

struct Link {
  int64_t next;  // the next position with the same id, or the number of ids
  bool is_first;
};

// A work item is one position. All threads read the same id at once, which is cheap.
struct LinkIdsBody : Embedding {
  template <typename Id>
  SKIFF_HOST_DEVICE void operator()(int64_t i, const Id* id, Link* links) const {
    const Id own = id[i];
    Link link{ids, own != padding_id};
    for (int64_t other = ids - 1; other >= 0; --other) {
      if (id[other] != own) continue;
      if (other > i) link.next = other;
      if (other < i) link.is_first = false;
    }
    links[i] = link;
  }
};

// A work item is one element of `d_out`. Rows that no id refers to are left unchanged.
struct SumChainsBody : Embedding {
  template <typename T, typename Id>
  SKIFF_HOST_DEVICE void operator()(int64_t i, T* d_table, const T* d_out, const Id* id,
                                    const Link* links) const {
    const int64_t first = i / width;
    const int64_t column = i % width;
    if (!links[first].is_first) return;
    T sum = 0;
    for (int64_t at = first; at < ids; at = links[at].next) sum += d_out[at * width + column];
    d_table[id[first] * width + column] = sum;
  }
};

}  // namespace skiff::ops
