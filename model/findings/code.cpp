#include "model/findings/code.hpp"

#include <algorithm>
#include <array>

namespace hostprobe {

namespace {

constexpr auto entries = [] {
    using namespace trait;
    return std::array{
#define FINDING(enumerator, ...) CatalogueEntry{__VA_ARGS__},
#include "model/catalogue/all.inc"
#undef FINDING
    };
}();

}  // namespace

Code Code::parse(std::string_view name) {
    Code code(static_cast<Known>(std::ranges::find(entries, name, &CatalogueEntry::code) - entries.begin()));
    if (code.known_ == unknown) code.unknown_name_ = name;
    return code;
}

std::string_view Code::name() const { return known_ == unknown ? unknown_name_ : entries[known_].code; }

const CatalogueEntry* Code::entry() const { return known_ == unknown ? nullptr : &entries[known_]; }

bool Code::has(trait::Set any_of) const { return known_ != unknown && (entries[known_].traits & any_of) != 0; }

std::vector<CatalogueEntry> catalogue() {
    std::vector all(entries.begin(), entries.end());
    std::ranges::sort(all, {}, &CatalogueEntry::code);
    return all;
}

}  // namespace hostprobe
