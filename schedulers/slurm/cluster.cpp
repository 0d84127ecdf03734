#include "schedulers/slurm/cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>
#include <thread>

#include "base/files/kernel_files.hpp"
#include "base/process/spawn.hpp"
#include "base/text/text.hpp"

namespace hostprobe {

namespace {

using namespace std::chrono_literals;

constexpr std::string_view reason_prefix = "hostprobe: ";
constexpr const char* drain_lock = "ReservationName=hostprobe-drain";

struct Refused : std::runtime_error {
    using std::runtime_error::runtime_error;
};

}  // namespace

bool SlurmNode::drained_by_us() const { return reason.starts_with(reason_prefix); }

bool SlurmNode::waits_for_person() const {
    return drained_by_us() && reason.substr(reason_prefix.size()).starts_with(hold_prefix);
}

bool SlurmNode::runs_jobs() const {
    return std::ranges::any_of(std::array{"allocated", "mixed", "completing", "draining", "failing"},
                               [&](const char* busy) { return state.starts_with(busy); });
}

SlurmCluster::SlurmCluster(const GateSettings& settings, const SlurmInstallation& installation, std::string own_node,
                           Clock::time_point deadline)
    : settings_(settings), installation_(installation), name_(std::move(own_node)), deadline_(deadline) {}

std::string SlurmCluster::run(std::vector<std::string> words) const {
    const auto name = words.front();
    const auto output = scratch_file();
    const auto errors = scratch_file();
    const pid_t child = spawn(installation_.tool(name), std::move(words), {no_stream, output.get(), errors.get()});
    const auto status = await_exit(child, deadline_);
    if (!status) {
        ::kill(child, SIGKILL);
        throw std::runtime_error(name + " did not answer in time");
    }
    if (*status != 0) throw Refused(fmt::format("{} failed: {}", name, trimmed(content_of(errors))));
    return content_of(output);
}

std::map<std::string, SlurmNode> SlurmCluster::nodes(const std::vector<std::string>& filter) const {
    std::vector<std::string> words{"sinfo", "--all", "--local", "--noheader", "--Node", "--format=%N %T %G %E"};
    words.insert(words.end(), filter.begin(), filter.end());
    const auto table = run(words);
    std::map<std::string, SlurmNode> found;
    for (const auto row : kernel_files::words(table, "\n")) {
        const auto cells = kernel_files::words(row);
        if (cells.size() < 4) continue;
        const auto reason = trimmed(row.substr(cells[3].data() - row.data()));
        found[std::string(cells[0])] = {std::string(cells[1]), cells[2].find("gpu") != std::string_view::npos,
                                        reason == "none" ? "" : reason};
    }
    return found;
}

SlurmNode SlurmCluster::own_node() const {
    const auto found = nodes({"--nodes=" + name_});
    if (!found.contains(name_)) throw std::runtime_error(fmt::format("sinfo lists no node {} in any partition", name_));
    return found.at(name_);
}

bool SlurmCluster::below_cap(bool certain) const {
    const auto all = nodes({});
    return std::ranges::count_if(all, [](const auto& node) { return node.second.drained_by_us(); }) <
           settings_.cap(static_cast<int>(all.size()), certain);
}

// Nodes that fail together would each count none drained, so they need a lock. A named reservation is one:
// only one caller can create it, and it expires if that caller dies.
bool SlurmCluster::drain(const Removal& removal, bool dry_run) const {
    bool locked = false;
    std::minstd_rand random(std::hash<std::string>{}(name_));
    for (auto pause = 100ms;; pause = std::min(pause * 2, 2000ms)) {
        if (!below_cap(removal.certain)) return false;
        if (dry_run) return true;
        try {
            run({"scontrol", "create", "reservation", drain_lock, "Nodes=" + name_, "StartTime=now", "Duration=1",
                 "Users=root", "Flags=IGNORE_JOBS,OVERLAP"});
            locked = true;
            break;
        } catch (const Refused&) {
            if (Clock::now() + 2 * pause > deadline_) {
                // A count that may be a little low is better than a job on a node that is certainly broken.
                if (removal.certain) break;
                throw;
            }
            std::this_thread::sleep_for(pause / 2 + pause * (random() % 100) / 100);
        }
    }
    const bool allowed = below_cap(removal.certain);
    if (allowed) {
        // Another hook on this node may have drained it meanwhile, for less.
        const auto node = own_node();
        if (node.reason.empty() || (removal.held && node.drained_by_us())) renew_reason(removal);
    }
    try {
        if (locked) run({"scontrol", "delete", drain_lock});
    } catch (const std::runtime_error&) {
        // The node is drained all the same, and the lock expires within a minute.
    }
    return allowed;
}

void SlurmCluster::renew_reason(const Removal& removal) const {
    run({"scontrol", "update", "NodeName=" + name_, "State=DRAIN",
         fmt::format("Reason={}{}", reason_prefix, printable(removal.text()))});
}

// RESUME would also bring up a node that is down, and cancel a reboot that an administrator has asked for.
void SlurmCluster::resume() const { run({"scontrol", "update", "NodeName=" + name_, "State=UNDRAIN"}); }

}  // namespace hostprobe
