#include <fmt/format.h>

#include "base/lists.hpp"
#include "base/text/text.hpp"
#include "model/findings/code.hpp"

namespace hostprobe {

std::string unknown_code_text(std::string_view name) {
    const auto codes = transformed(catalogue(), [](auto& row) { return std::string(row.code); });
    const auto near = near_matches(lower_case(trimmed(name)), codes);
    return fmt::format("no finding has the code '{}'. {}`hostprobe explain` lists them all.", name,
                       near.empty() ? "" : fmt::format("Did you mean {}? ", joined(near, " or ")));
}

}  // namespace hostprobe
