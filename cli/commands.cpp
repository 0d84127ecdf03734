#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "agent/check/check.hpp"
#include "agent/check/recent_check.hpp"
#include "agent/command/publish.hpp"
#include "agent/history/record.hpp"
#include "agent/host/discovery.hpp"
#include "agent/host/gpu_names.hpp"
#include "agent/host/gpu_states.hpp"
#include "agent/host/kernel_watch.hpp"
#include "agent/parts/report_parts.hpp"
#include "base/files/files.hpp"
#include "base/input_error.hpp"
#include "base/text/text.hpp"
#include "cli/command_line.hpp"
#include "cli/earlier_reports.hpp"
#include "cli/history_commands.hpp"
#include "cli/selftest/selftest.hpp"
#include "cli/validate_command.hpp"
#include "diagnosis/judge.hpp"
#include "report/html/report_page.hpp"
#include "report/json_report.hpp"
#include "report/text/error_numbers.hpp"
#include "report/text/text_report.hpp"
#include "rules/history/history_rules.hpp"
#include "schedulers/slurm/gate.hpp"

namespace hostprobe {
namespace {

constexpr std::array network_commands{Command::serve,     Command::pause, Command::resume,    Command::r2r,
                                      Command::bandwidth, Command::fleet, Command::allocation};

int run_audit(const Invocation& call) {
    const auto start = Clock::now();
    auto config = config_of(call);
    const auto terminal = Terminal::of(STDOUT_FILENO);
    const auto work = [&] {
        auto subject = subject_of(call, config);
        auto& examination = subject.examination;
        examination.traffic.reset();
        std::erase_if(examination.notes,
                      [](const NotChecked& note) { return note.test == Test::traffic || note.test == Test::baseline; });
        // This machine's state says nothing about a saved host.
        State state(state_dir_of(call));
        auto* const kept = call.from && !call.state_dir ? nullptr : &state;
        NeighbourLookup neighbours(state, {.ask_switches = false});  // an audit sends no packet
        if (subject.root) {
            if (!call.from) {
                neighbours.begin(examination.host, examination.scope);
                examination.host.gpu_states =
                    read_gpu_states(examination.host, examination.scope, call.timeout / 2).states;
                remember_gpu_links(state, examination.host, examination.host.gpu_states);
            }
            examination.kernel = KernelWatch(examination.host, examination.scope, config, kept, *subject.root).finish();
            examination.notes = state.take_notes();
        }
        examination.duration = Clock::now() - start;
        auto report = judge(examination, config);
        const auto deadline = after(start, call.timeout);
        if (call.from && subject.root)
            PartLookup(kept, *subject.root).finish(report, PartLookup::Wait::for_all, deadline);
        if (!call.from) {
            PartLookup parts(&state);
            const auto judge_with = [&](const OpticsEvidence& optics) {
                examination.kernel->optics = optics;
                report = judge(examination, config);
            };
            look_up_parts(report, examination.scope, {state, parts, neighbours, OpticsExtent::all}, deadline,
                          judge_with);
            auto known = record_run(state, call, report, read_past(state));
            apply_policy(config.policy, known);
            add_known(report.assessment, known);
            forget_traffic(state, report.assessment);
        }
        return output_of(report, call, terminal, examination.scope, examination.time);
    };
    return publish(report_in_time(call, "audit", terminal, work), call);
}

int run_topology(const Invocation& call) {
    auto config = config_of(call);
    const auto terminal = Terminal::of(STDOUT_FILENO);
    const auto describe = [&] {
        auto examination = subject_of(call, config).examination;
        const auto scope = resolve_scope(examination.host, call.devices);
        if (!call.from) examination.host.gpu_states = read_gpu_states(examination.host, scope, call.timeout / 2).states;
        return Output{topology_text(examination.host, terminal, scope),
                      call.json ? topology_json(examination.host, scope) : "", 0, "",
                      call.html ? topology_html(examination.host, scope) : ""};
    };
    return publish(in_time(call, describe), call);
}

// For the commands whose product is a file. The report goes beside it.
Output check_and_write(const Invocation& call, const std::filesystem::path& path, std::string_view product) {
    require_writable(path);
    const int stream = is_standard_output(path) ? STDERR_FILENO : STDOUT_FILENO;
    auto output = checked(call, config_of(call), Terminal::of(stream));
    if (!output.file.empty()) write_output_file(path, output.file);
    if (stream == STDERR_FILENO) {
        write_all(stream, output.text);
        return output;
    }
    if (!output.file.empty()) output.text += fmt::format("\nWrote the {} to {}\n", product, printable(path.string()));
    publish(output, call);
    return output;
}

std::string explanation(const Invocation& call) {
    const auto terminal = Terminal::of(STDOUT_FILENO);
    if (call.markdown) return catalogue_markdown();
    if (!call.code) return catalogue_text(terminal);
    const auto code = lower_case(trimmed(*call.code));
    if (const auto* const entry = Code::parse(code).entry()) return catalogue_entry_text(*entry, terminal);
    if (code.starts_with("hostprobe:"))
        throw InputError("that is the reason of a drain. Run `hostprobe why` on the node.");
    if (const auto text = error_number_text(code, terminal)) return *text;
    throw InputError(unknown_code_text(*call.code));
}

}  // namespace

std::optional<int> run_command(const Invocation& asked) {
    // The program that these are handed to reads the command line again.
    const bool handed_on = contains(network_commands, asked.command);
    const auto call = handed_on ? asked : with_gpu_addresses(asked);
    require_inputs_kept(call);
    if (call.json) require_writable(*call.json);
    if (call.html) require_writable(*call.html);
    if (call.json && call.html &&
        (*call.json == *call.html || (is_standard_output(*call.json) && is_standard_output(*call.html))))
        throw InputError("--json and --html name the same destination");
    if (handed_on) return std::nullopt;
    switch (call.command) {
        case Command::capture:
            // Faulty hosts are what gets captured, so the status says only whether the file was written.
            return exit_status(check_and_write(call, call.capture.value_or("-"), "capture").file.empty()
                                   ? Verdict::unknown
                                   : Verdict::pass);
        case Command::check:
            return publish(checked(call, config_of(call), Terminal::of(STDOUT_FILENO)), call);
        case Command::baseline:
            return check_and_write(call, call.baseline.value_or("-"), "baseline").status;
        case Command::audit:
            return run_audit(call);
        case Command::topology:
            return run_topology(call);
        case Command::selftest:
            return run_selftest(call);
        case Command::slurm:
            return run_slurm(call);
        case Command::history:
            return run_history(call);
        case Command::why:
            return run_why(call);
        case Command::validate:
            return run_validate(call);
        case Command::explain:
            return publish({explanation(call)}, call);
        default:
            break;
    }
    return publish({call.help}, call);
}

}  // namespace hostprobe
