#include "rules/declared_versions.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text/text.hpp"

namespace hostprobe {
namespace {

void compare_version(const std::vector<std::string>& accepted, std::string_view what, const std::string& version,
                     const Components& parts, Assessment& result) {
    const auto owners = listed(names_of(parts));
    if (version.empty()) {
        result.not_checked.push_back({Test::configuration, Reason::unreadable,
                                      fmt::format("the {} of {}", what, owners),
                                      "its version could not be read, so it was not compared with the declared one"});
    } else if (!matches_any(accepted, version)) {
        auto& finding = result.findings.emplace_back(finding_on(
            parts, Code::version_unexpected, Severity::warn,
            printable(fmt::format("The {} is {}, and should be {}", what, version, joined(accepted, " or "))),
            fmt::format("The {} of {} is {}, but the configuration declares {}.", what, owners, version,
                        joined(accepted, " or ")),
            {{"version", version}, {"declared", accepted}}));
        finding.shorten_headline();
        if (parts.front().is(Component::rnic)) finding.affected = parts;
    }
}

}  // namespace

Assessment judge_versions(const DeclaredVersions& declared, const Host& host, const Scope& scope,
                          const Settings* versions) {
    Assessment result;
    std::map<std::string, Components> by_firmware;
    for (const auto& rnic : host.rnics) {
        if (!declared.rnic_firmware.empty() && scope.has(rnic) && rnic.serves_jobs() && !rnic.software)
            by_firmware[rnic.firmware].push_back(component::rnic(rnic));
    }
    for (const auto& [version, rnics] : by_firmware)
        compare_version(declared.rnic_firmware, "RNIC firmware", version, rnics, result);

    const auto compare = [&](const std::vector<std::string>& accepted, const char* setting, std::string_view what) {
        if (accepted.empty()) return;
        const auto own = versions != nullptr ? value_at(*versions, Component(Component::host)) : std::nullopt;
        compare_version(accepted, what, own ? value_at(*own, setting).value_or("") : "", {component::host(host.name)},
                        result);
    };
    compare(declared.bios, "bios", "BIOS");
    compare(declared.kernel, "kernel", "kernel");
    compare(declared.gpu_driver, "gpu_driver", "GPU driver");
    compare(declared.rnic_driver, "rnic_driver", "RNIC driver");
    return result;
}

}  // namespace hostprobe
