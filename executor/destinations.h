// Memory of the caller's own that a run leaves its outputs in.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "skiff/options.h"

namespace skiff {

// One entry of `RunOptions::into`.
using Destination = Feeds::value_type;

// Whether the two have elements in common, on the host.
bool Overlap(const LoDTensor& a, const LoDTensor& b);

// One for each of `outputs`, or null. With no destination at all, the list is empty. Throws for an
// unknown name, for memory that is not the host's, and for memory that overlaps a feed or another.
std::vector<const Destination*> FindDestinations(const Feeds& into,
                                                 std::span<const std::string> outputs,
                                                 const Feeds& feeds);

// A tensor like `meta` at the start of the destination. Throws if it does not fit.
LoDTensor TensorIn(const Destination& destination, const TensorMeta& meta);

// Moves each result into its own destination, and out of any other's.
void Deliver(std::span<LoDTensor> results, std::span<const Destination* const> destinations);

}  // namespace skiff
