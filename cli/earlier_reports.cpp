#include "cli/earlier_reports.hpp"

#include <fmt/format.h>

#include "agent/command/publish.hpp"
#include "base/files/files.hpp"
#include "base/input_error.hpp"
#include "base/text/text.hpp"

namespace hostprobe {
namespace {

namespace fs = std::filesystem;

bool same_file(const fs::path& one, const fs::path& other) {
    std::error_code absent;
    return fs::is_regular_file(one, absent) && fs::equivalent(one, other, absent);
}

// Empty for anything else, and for what is not a file.
std::string earlier_report(const fs::path& path) {
    constexpr std::size_t limit_bytes = 256 << 20;
    if (std::error_code absent; !fs::is_regular_file(path, absent) || is_standard_output(path)) return "";
    try {
        auto text = read_input_file(path, limit_bytes);
        const auto has = [&](const char* mark) { return text.find(mark) != std::string::npos; };
        return (text.starts_with('{') && has("\"verdict\"")) || (text.starts_with('<') && has("hostprobe</title>"))
                   ? text
                   : "";
    } catch (const InputError&) {
        return "";
    }
}

// It is one of the inputs of `fleet`, whatever the command line says, and never its output.
bool is_report_of_a_host(const fs::path& path) {
    const auto text = earlier_report(path);
    // The last report of a large fleet takes long to parse, and has this line as hostprobe writes it.
    if (text.find("\n  \"command\": \"fleet\",\n") != std::string::npos) return false;
    try {
        return read_report(text).command != "fleet";
    } catch (const InputError&) {
        return false;
    }
}

// A file that stays in place keeps its permissions, and those who collect reports still find one.
void withdraw(const std::string& command, const std::optional<std::string>& host_name, const fs::path& path,
              bool html) {
    try {
        if (command == "check" || command == "audit" || command == "r2r" || command == "bandwidth") {
            Invocation call{.host_name = host_name};
            (html ? call.html : call.json) = path;
            Report report{.command = command, .host = {.name = name_without_discovery(call)}};
            report.assessment.not_checked.push_back({Test::host, Reason::unfinished, "the host's devices",
                                                     "the last run has not ended, or ended without a report", true});
            const auto output = output_of(report, call, Terminal{});
            return write_output_file(path, html ? output.html : output.json);
        }
    } catch (const OutputError&) {
        // A full disk still lets it be removed.
    }
    std::error_code error;
    if (fs::is_symlink(path, error) || !fs::remove(path, error)) fs::resize_file(path, 0, error);
}

}  // namespace

void withdraw_earlier_reports(const std::vector<std::string>& arguments) {
    if (arguments.empty() || contains(arguments, "--help") || contains(arguments, "-h") ||
        contains(arguments, "--version"))
        return;
    std::optional<std::string> host_name;
    std::vector<std::pair<fs::path, bool>> outputs;
    std::vector<fs::path> others{"/dev/stdin"};
    for (std::size_t at = 0; at < arguments.size(); ++at) {
        const auto& word = arguments[at];
        const auto equals = word.starts_with("--") ? word.find('=') : std::string::npos;
        const auto option = word.substr(0, equals);
        const auto value = word.substr(equals + 1);
        const bool has_value = equals != std::string::npos || at + 1 < arguments.size();
        if (option == "--host-name" && has_value) host_name = equals != std::string::npos ? value : arguments[at + 1];
        if (option != "--json" && option != "--html") {
            others.emplace_back(value.starts_with('@') ? value.substr(1) : value);
        } else if (has_value) {
            outputs.emplace_back(equals != std::string::npos ? value : arguments[++at], option == "--html");
        }
    }
    const auto& command = arguments.front();
    for (const auto& [path, html] : outputs) {
        const bool named =
            std::ranges::any_of(others, [&path = path](const fs::path& other) { return same_file(path, other); });
        const bool input = command == "fleet" ? is_report_of_a_host(path) : named;
        if (!input && !earlier_report(path).empty())
            withdraw(command, host_name && !trimmed(*host_name).empty() ? host_name : std::nullopt, path, html);
    }
}

void require_inputs_kept(const Invocation& call) {
    const bool learns = call.command == Command::baseline;
    const auto none = std::optional<fs::path>();
    for (const auto& output : {call.json, call.html, call.capture, learns ? call.baseline : none, call.fleet.avoid,
                               call.fleet.write_baseline, call.fleet.csv}) {
        if (!output) continue;
        std::vector inputs{call.from, call.config, learns ? none : call.baseline, call.fleet.switches};
        inputs.insert(inputs.end(), call.fleet.nccl_logs.begin(), call.fleet.nccl_logs.end());
        if (!call.fleet.reports.empty() && is_report_of_a_host(*output))
            inputs.insert(inputs.end(), call.fleet.reports.begin(), call.fleet.reports.end());
        for (const auto& input : inputs) {
            if (input && same_file(*output, *input))
                throw InputError(fmt::format("{} is an input, and would be overwritten", input->string()));
        }
    }
}

}  // namespace hostprobe
