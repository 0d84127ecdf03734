#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include "model/findings/traits.hpp"

namespace hostprobe {

struct CatalogueEntry {
    std::string_view code;
    trait::Set traits = trait::none;
    std::string_view title;
    std::string_view severity;  // when it informs, warns or fails
    std::string_view meaning;
    std::string_view action;
};

// The kind of a finding.
class Code {
  public:
    enum Known : std::uint16_t {
#define FINDING(enumerator, ...) enumerator,
#include "model/catalogue/all.inc"
#undef FINDING
        unknown
    };

    Code(Known known = unknown) : known_(known) {}
    // A code from another version keeps its name, and has no traits.
    static Code parse(std::string_view name);

    std::string_view name() const;
    const CatalogueEntry* entry() const;  // null for an unknown code
    bool has(trait::Set any_of) const;

    bool operator==(const Code&) const = default;
    std::strong_ordering operator<=>(const Code& other) const { return name() <=> other.name(); }

  private:
    Known known_;
    std::string unknown_name_;
};

std::vector<CatalogueEntry> catalogue();  // ordered by code

// The error for a name that is no code, with the codes that are near it.
std::string unknown_code_text(std::string_view name);

}  // namespace hostprobe
