// Destinations: memory that the caller provides for the outputs of a run.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "skiff/options.h"

namespace skiff {

// One entry of `RunOptions::into`.
using Destination = Feeds::value_type;

// Whether both tensors are on the host and their memory overlaps.
bool Overlap(const LoDTensor& a, const LoDTensor& b);

// Returns the destination of each of `outputs`, or null for an output that has none. The list is
// empty if `into` is. Throws for an unknown name, for memory that is not on the host, and for
// memory that overlaps a feed or another destination.
std::vector<const Destination*> FindDestinations(const Feeds& into,
                                                 std::span<const std::string> outputs,
                                                 const Feeds& feeds);

// Returns a tensor with the type and shape of `meta`, at the start of the destination's memory.
// Throws if it does not fit.
LoDTensor TensorIn(const Destination& destination, const TensorMeta& meta);

// Copies each result into its destination, unless it is there already. A result without a
// destination is cloned if it lies in that of another result.
void Deliver(std::span<LoDTensor> results, std::span<const Destination* const> destinations);

}  // namespace skiff
