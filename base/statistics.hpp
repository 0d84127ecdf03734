#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace hostprobe {

// Interpolates between ranks. `values` must not be empty.
template <typename Value>
Value quantile(std::vector<Value> values, double share) {
    const double rank = share * static_cast<double>(values.size() - 1);
    const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::nth_element(values.begin(), below, values.end());
    const auto above = below + 1 == values.end() ? below : std::min_element(below + 1, values.end());
    return *below + (*above - *below) * (rank - std::floor(rank));
}

// The natural logarithm of the chance that so many are bad, at the rate which makes that likeliest.
inline double best_log_likelihood(double bad, double all) {
    const auto term = [&](double count) { return count > 0 ? count * std::log(count / all) : 0; };
    return term(bad) + term(all - bad);
}

// How much likelier a count of rare events is at its own mean than at the expected one, as a natural logarithm.
// Zero unless it is higher.
inline double excess_evidence(double count, double expected) {
    return count > expected ? count * std::log(count / expected) - (count - expected) : 0;
}
}  // namespace hostprobe
