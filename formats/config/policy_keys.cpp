#include "formats/config/policy_keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/addresses/host_list.hpp"
#include "base/text/text.hpp"
#include "formats/config/toml_entries.hpp"
#include "model/report/names.hpp"

namespace hostprobe {
namespace {

Code code_named(const std::string& name, const ConfigEntry& entry) {
    auto code = Code::parse(name);
    if (code.entry() == nullptr) entry.refuse(unknown_code_text(name));
    return code;
}

// An empty list would stand for all, which is the opposite of what it says.
std::vector<ConfigEntry> at_least_one(const ConfigEntry& entry) {
    if (entry.list().empty()) entry.refuse(entry.key + " is an empty list. Name at least one, or leave the key out");
    return entry.list();
}

Component suspect_of(const ConfigEntry& entry) {
    const auto text = entry.text();
    const auto colon = text.find(':');
    const auto kind = Component::parse(lower_case(text)).kind();
    if (kind == Component::unknown || colon == std::string::npos || colon + 1 == text.size())
        entry.refuse(
            fmt::format(R"('{}' is not a component: write it as a report does, as "pcie:0000:19:00.0")", text));
    const auto id = text.substr(colon + 1);
    const auto address = PciAddress::parse(id);
    return Component(kind, address ? address->str() : id);
}

ConfigDate end_date_of(const ConfigEntry& entry) {
    if (const auto* const date = std::get_if<ConfigDate>(&entry.value)) return *date;
    if (std::holds_alternative<std::string>(entry.value)) {
        if (auto date = parse_config_date(entry.text())) return std::move(*date);
    }
    entry.refuse("until must be a date with the year first, as 2027-03-01");
}

std::optional<Severity> severity_named(const std::string& word) {
    for (const auto severity : {Severity::info, Severity::warn, Severity::fail}) {
        if (word_for(severity) == word) return severity;
    }
    return std::nullopt;
}

// A code has a dot, so without quotes TOML makes a table of its first half.
void add_severities(const ConfigEntry& entry, const std::string& path, std::vector<SeverityRule>& rules,
                    ConfigErrors& errors) {
    if (const auto* const table = std::get_if<ConfigTable>(&entry.value)) {
        for (const auto& member : table->members)
            add_severities(member, path.empty() ? member.key : path + '.' + member.key, rules, errors);
        return;
    }
    errors.collect(entry, [&] {
        const auto dot = path.rfind('.');
        const auto from = dot == path.find('.') ? std::nullopt : severity_named(path.substr(dot + 1));
        const auto code = code_named(from ? path.substr(0, dot) : path, entry);
        const bool is_text = std::holds_alternative<std::string>(entry.value);
        const auto to = severity_named(is_text ? lower_case(entry.text()) : "");
        if (!to) entry.refuse(fmt::format(R"(the severity of {} must be "info", "warn" or "fail")", code.name()));
        rules.push_back({code, from, *to});
    });
}

}  // namespace

bool SelectorReader::is_its_key(const std::string& key) { return key == "hosts" || key == "models"; }

std::optional<HostSelector> SelectorReader::read(const ConfigEntry& table, ConfigErrors& errors) {
    constexpr std::size_t most_names = 4 * net::most_listed_hosts;
    HostSelector selector;
    const auto add_hosts = [&](const ConfigEntry& list) {
        if (names_ > most_names)
            list.refuse(fmt::format("all host lists together are past the limit of {}", most_names));
        const auto text = list.text();
        if (text.starts_with('@') || text.find('*') != std::string::npos)
            list.refuse(R"(hosts must be names or ranges, as "gpu[01-64]", with no * or @FILE)");
        const auto names = with_error_prefix(list.place(), [&] { return net::load_host_names({text}, "hosts"); });
        names_ += names.size();
        for (const auto& name : names) selector.hosts.push_back(lower_case(name));
    };
    bool sound = true;
    for (const auto& entry : table.members()) {
        if (!is_its_key(entry.key)) continue;
        sound &= errors.collect(entry, [&] {
            for (const auto& item : at_least_one(entry))
                entry.key == "hosts" ? add_hosts(item) : selector.models.push_back(item.text());
        });
    }
    std::ranges::sort(selector.hosts);
    return sound ? std::optional(std::move(selector)) : std::nullopt;
}

std::optional<WaiverRule> read_waiver(const ConfigEntry& table, SelectorReader& selectors, ConfigErrors& errors) {
    WaiverRule rule{.place = table.place()};
    const ConfigKeys keys{
        {"code", [&](const ConfigEntry& e) { rule.code = code_named(lower_case(e.text()), e); }},
        {"reason", [&](const ConfigEntry& e) { rule.waiver.reason = printable(e.text()); }},
        {"suspect", [&](const ConfigEntry& e) { rule.suspects = transformed(at_least_one(e), suspect_of); }},
        {"until",
         [&](const ConfigEntry& e) {
             const auto date = end_date_of(e);
             rule.waiver.until = date.text;
             rule.waiver.end = date.end;
         }},
    };
    auto selector = selectors.read(table, errors);
    bool sound = selector.has_value();
    std::set<std::string> given;
    for (const auto& entry : table.members()) {
        sound &= errors.collect(entry, [&] {
            if (!given.insert(entry.key).second) entry.refuse(entry.key + " is set twice");
            if (keys.contains(entry.key)) return keys.at(entry.key)(entry);
            if (!SelectorReader::is_its_key(entry.key))
                entry.refuse_unknown({"code", "reason", "until", "hosts", "models", "suspect"}, "The keys of a waiver");
        });
    }
    for (const auto* const key : {"code", "reason", "until"}) {
        if (given.contains(key)) continue;
        errors.add(table, fmt::format("this waiver has no `{}`. Each needs code, reason and until", key));
        sound = false;
    }
    if (!sound) return std::nullopt;
    rule.selector = std::move(*selector);
    return rule;
}

std::vector<SeverityRule> read_severities(const ConfigEntry& table, ConfigErrors& errors) {
    std::vector<SeverityRule> rules;
    add_severities(table, "", rules, errors);
    return rules;
}

}  // namespace hostprobe
