#include "model/fleet/packed_parts.hpp"

#include <algorithm>
#include <climits>
#include <utility>

namespace hostprobe {
namespace {

// The tags before these are indices of part_fields.
constexpr std::size_t component_tag = part_fields.size();
constexpr std::size_t remembered_tag = component_tag + 1;
constexpr std::size_t end_tag = component_tag + 2;

template <typename Visit>
void for_entries(std::string_view bytes, const Visit& visit) {
    while (!bytes.empty()) {
        const auto text = bytes.substr(2, static_cast<unsigned char>(bytes[1]));
        visit(std::size_t{static_cast<unsigned char>(bytes[0])}, text);
        bytes.remove_prefix(2 + text.size());
    }
}

}  // namespace

void PackedParts::add(std::size_t tag, std::string_view text) {
    text = text.substr(0, UCHAR_MAX);
    bytes_ += static_cast<char>(tag);
    bytes_ += static_cast<char>(text.size());
    bytes_ += text;
}

void PackedParts::add_text(std::string_view field, std::string_view text) {
    if (field == "component") return add(component_tag, text);
    const auto* const known = std::ranges::find(part_fields, field, &PartField::name);
    if (known != part_fields.end()) add(known - part_fields.begin(), text);
}

void PackedParts::mark_remembered() { add(remembered_tag, ""); }
void PackedParts::end_part() { add(end_tag, ""); }

PartIdentities PackedParts::unpacked() const {
    PartIdentities known;
    PartIdentity part;
    std::string_view name;
    for_entries(bytes_, [&](std::size_t tag, std::string_view text) {
        if (tag < part_fields.size()) part.*part_fields.at(tag).text = text;
        if (tag == component_tag) name = text;
        if (tag == remembered_tag) part.remembered = true;
        if (tag != end_tag) return;
        if (!name.empty()) known.emplace(Component::parse(name), std::move(part));
        part = {};
        name = {};
    });
    return known;
}

std::vector<WireEnd> PackedParts::far_ends() const {
    std::vector<WireEnd> ends;
    WireEnd end;
    bool current = true;
    for_entries(bytes_, [&](std::size_t tag, std::string_view text) {
        const auto field = tag < part_fields.size() ? part_fields[tag].text : nullptr;
        if (tag == component_tag) end.wire = Component::id_of(text);
        if (field == &PartIdentity::switch_id) end.switch_id = text;
        if (field == &PartIdentity::switch_name) end.switch_name = text;
        if (field == &PartIdentity::switch_port) end.switch_port = text;
        if (field == &PartIdentity::switch_last_seen || tag == remembered_tag) current = false;
        if (tag != end_tag) return;
        if (current && !end.switch_id.empty()) ends.push_back(end);
        end = {};
        current = true;
    });
    return ends;
}

}  // namespace hostprobe
