#include <fmt/format.h>

#include "base/lists.hpp"
#include "base/text/text.hpp"
#include "model/findings/code.hpp"

namespace hostprobe {

std::string unknown_code_text(std::string_view name) {
    const auto near = near_matches(name, transformed(catalogue(), [](auto& row) { return std::string(row.code); }));
    return fmt::format("no finding has the code '{}'. {}`hostprobe explain` lists them all.", name,
                       near.empty() ? "" : fmt::format("Did you mean {}? ", joined(near, " or ")));
}

}  // namespace hostprobe
