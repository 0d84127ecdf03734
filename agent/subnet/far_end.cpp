#include "agent/subnet/far_end.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/files/files.hpp"
#include "base/files/kernel_files.hpp"
#include "base/input_error.hpp"
#include "base/process/spawn.hpp"
#include "drivers/subnet/management_port.hpp"
#include "formats/report/document.hpp"
#include "formats/state/neighbours.hpp"
#include "model/kernel/counter_table.hpp"

namespace hostprobe {

void fields(Codec& io, FarEndAnswer& v) { REQUIRED_FIELDS(io, v.neighbour, v.errors, v.gap); }

namespace {

constexpr Seconds error_watch{0.5};

FarEndAnswer unanswered(Reason reason, std::string why) {
    return {.gap = NotChecked{Test::ports, reason, "", std::move(why)}};
}

// A switch has its LID on its port 0.
class ErrorCounter {
  public:
    ErrorCounter(ManagementPort& management, const DirectedRoute& route, int port)
        : management_(management), port_(port) {
        if (const auto info = management.port_info(route, route.empty() ? port : 0)) lid_ = info->lid;
        if (lid_ > 0 && lid_ <= last_unicast_lid) wide_ = management.has_wide_error_counters(lid_);
    }

    // Counters of one signal count the same events, so the largest stands for them.
    std::optional<ReceiveErrors> read() {
        auto now = wide_ ? management_.counters(lid_, port_, *wide_) : std::nullopt;
        if (!now) return std::nullopt;
        ReceiveErrors errors;
        for (const auto& [name, counter] : *now) {
            if (find_counter("counters/" + name)->signal != Signal::wire_errors) continue;
            const auto before = value_at(last_, name).value_or(counter).value;
            errors.total = std::max(errors.total, counter.value);
            errors.rise = std::max(errors.rise, counter.value - std::min(before, counter.value));
            saturated_ |= counter.saturated;
        }
        last_ = std::move(*now);
        return errors;
    }
    bool saturated() const { return saturated_; }

  private:
    ManagementPort& management_;
    int port_;
    int lid_ = 0;
    std::optional<bool> wide_;
    ManagementPort::Counters last_;
    bool saturated_ = false;
};

std::optional<LinkErrors> watch_errors(ErrorCounter own, ErrorCounter far) {
    if (!own.read() || !far.read()) return std::nullopt;
    const auto began = Clock::now();
    std::this_thread::sleep_for(error_watch);
    const auto at_rnic = own.read();
    const auto at_switch = far.read();
    if (!at_rnic || !at_switch) return std::nullopt;
    LinkErrors errors{*at_rnic, *at_switch, Clock::now() - began};
    // A counter at its maximum cannot rise, which would clear the end that counts the most.
    if (own.saturated() || far.saturated()) errors.at_rnic.rise = errors.at_switch.rise = 0;
    return errors;
}

FarEndAnswer ask_far_end(const FarEndQuery& query) {
    auto opened = open_management_port(query.rnic, query.port);
    if (const auto* const refusal = std::get_if<ManagementRefusal>(&opened))
        return unanswered(refusal->reason, refusal->why);
    auto& management = *std::get<0>(opened);
    const DirectedRoute one_hop{static_cast<std::uint8_t>(query.port)};
    const auto node = management.node_info(one_hop);
    if (!node) return unanswered(Reason::no_answer, "the switch does not answer. An M_Key may protect the subnet");

    const auto guid = fmt::format("{:#018x}", node->guid);
    const auto name = neighbour_text(management.description(one_hop).value_or(""));
    FarEndAnswer answer{Neighbour{guid, name.empty() ? guid : name, std::to_string(node->entered_by)}};
    if (!query.read_errors || !node->is_switch) return answer;
    answer.errors = watch_errors({management, {}, query.port}, {management, one_hop, node->entered_by});
    if (!answer.errors) {
        answer.gap = {Test::counters, Reason::no_answer, "",
                      "the switch offers no counters, or a key or a partition keeps them from this host"};
    }
    return answer;
}

}  // namespace

int print_far_end(const std::vector<std::string>& arguments) {
    const int port = arguments.size() < 3 ? 0 : kernel_files::leading_number(arguments[2]).value_or(0);
    if (port < 1 || port > 254 || arguments.size() > 4)
        throw InputError("this command is for hostprobe's own use. See `hostprobe check --help`.");
    const auto answer = ask_far_end({arguments[1], port, arguments.size() == 4});
    return write_all(STDOUT_FILENO, write_json(coder_of(answer))) == 0 ? 0 : 1;
}

std::vector<FarEndAnswer> ask_far_ends(const std::vector<FarEndQuery>& queries, Clock::time_point deadline) {
    std::vector<FarEndAnswer> answers(queries.size());
    std::vector<std::pair<pid_t, Descriptor>> processes(queries.size());
    for (std::size_t at = 0; at < queries.size(); ++at) {
        const auto& query = queries[at];
        std::vector<std::string> words{"hostprobe", std::string(far_end_command), query.rnic,
                                       std::to_string(query.port)};
        if (query.read_errors) words.emplace_back("errors");
        try {
            auto& [process, output] = processes[at];
            output = scratch_file();
            process = spawn(own_program, std::move(words), {no_stream, output.get(), no_stream});
        } catch (const std::system_error& error) {
            answers[at] = unanswered(Reason::other, error.what());
        }
    }
    for (std::size_t at = 0; at < queries.size(); ++at) {
        const auto& [process, output] = processes[at];
        if (process == 0) continue;
        if (!await_exit(process, deadline)) {
            ::kill(process, SIGKILL);
            await_exit(process, after(Clock::now(), Seconds(0.02)));
        }
        try {
            read_json(content_of(output), coder_of(answers[at]));
        } catch (const InputError&) {
            answers[at] = unanswered(Reason::unfinished, "the management query did not return in time");
        }
    }
    return answers;
}

}  // namespace hostprobe
