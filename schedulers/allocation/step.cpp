#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "base/addresses/host_list.hpp"
#include "base/files/files.hpp"
#include "base/input_error.hpp"
#include "base/process/program.hpp"
#include "base/process/spawn.hpp"
#include "base/text/text.hpp"
#include "formats/report/task_lines.hpp"
#include "net/shared_key.hpp"
#include "schedulers/allocation/allocation.hpp"

namespace hostprobe {
namespace {

constexpr Seconds sinfo_patience{5};

// srun would take these from the job as its own options. They describe the job's tasks, and would give ours a part of
// each node, or send their streams elsewhere.
constexpr auto task_variables = std::to_array<const char*>(
    {"SLURM_NTASKS",         "SLURM_NPROCS",          "SLURM_NTASKS_PER_NODE",   "SLURM_NTASKS_PER_CORE",
     "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_NTASKS_PER_SOCKET", "SLURM_CPUS_PER_TASK",
     "SRUN_CPUS_PER_TASK",   "SLURM_CPUS_PER_GPU",    "SLURM_GPUS_PER_TASK",     "SLURM_TRES_PER_TASK",
     "SLURM_GPU_BIND",       "SLURM_TRES_BIND",       "SLURM_MEM_BIND",          "SLURM_HINT",
     "SLURM_DISTRIBUTION",   "SLURM_EXACT",           "SLURM_EXCLUSIVE",         "SLURM_LABELIO",
     "SLURM_UNBUFFEREDIO",   "SLURM_STDINMODE",       "SLURM_STDOUTMODE",        "SLURM_STDERRMODE"});

// A node's name need not be its host's. Where sinfo does not answer, the name must do.
std::map<std::string, std::string> node_addresses(const std::string& list, Clock::time_point deadline) {
    const auto output = scratch_file();
    try {
        const auto child =
            spawn("sinfo", {"sinfo", "--all", "--Node", "--noheader", "--nodes=" + list, "--format=%N %o"},
                  {no_stream, output.get(), no_stream});
        if (!await_exit(child, deadline)) ::kill(child, SIGKILL);
    } catch (const std::system_error&) {
        return {};
    }
    std::map<std::string, std::string> addresses;
    std::istringstream rows(content_of(output));
    for (std::string node, address; rows >> node >> address;) addresses[node] = address;
    return addresses;
}

// The first is for reading. `own` is the end that stays here, and never blocks.
std::array<Descriptor, 2> pipe_ends(std::size_t own) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
    ::fcntl(ends.at(own), F_SETFL, O_NONBLOCK);
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

class JobStep {
  public:
    JobStep(const Invocation& call, std::size_t nodes, const Descriptor& reports) {
        for (const auto* const name : task_variables) ::unsetenv(name);
        std::vector<std::string> words{"srun",
                                       fmt::format("--nodes={}", nodes),
                                       fmt::format("--ntasks={}", nodes),
                                       "--ntasks-per-node=1",
                                       "--overlap",
                                       "--whole",
                                       "--cpu-bind=none",
                                       "--mpi=none",
                                       "--kill-on-bad-exit=0",
                                       "--no-kill",
                                       "--wait=0",
                                       "--export=ALL",
                                       "--job-name=hostprobe",
                                       std::filesystem::canonical(own_program),
                                       "allocation",
                                       "--task",
                                       fmt::format("--timeout={}", call.timeout.count())};
        if (call.port) words.push_back(fmt::format("--port={}", *call.port));
        std::ranges::move(node_options(call), std::back_inserter(words));
        auto input = pipe_ends(1);
        auto errors = pipe_ends(0);
        try {
            srun_ = spawn("srun", std::move(words), {input[0].get(), reports.get(), errors[1].get()});
        } catch (const std::system_error& error) {
            throw InputError(std::string(error.what()) + ". Slurm's commands must be on PATH");
        }
        input_ = std::move(input[1]);
        errors_ = std::move(errors[0]);
    }

    void tell_all(const std::string& line) { unsent_ += line + '\n'; }
    int port_of(const std::string& node) const { return progress_.at(node).port; }

    // Drops the nodes that have not finished so many commands by then.
    void await(std::set<std::string>& nodes, std::size_t commands, Clock::time_point deadline) {
        const auto is_late = [&](const std::string& node) { return progress_[node].done < commands; };
        while (std::ranges::any_of(nodes, is_late) && exchange(deadline)) continue;
        std::erase_if(nodes, is_late);
    }

    // The last reports are still on their way when their tasks say that they are done.
    void finish(Seconds patience) {
        input_ = Descriptor();
        unsent_.clear();
        for (const int signal : {SIGTERM, SIGKILL}) {
            const auto deadline = after(Clock::now(), patience / 2);
            while (exchange(deadline)) continue;
            if (await_exit(srun_, deadline)) return;
            ::kill(srun_, signal);
        }
    }

  private:
    struct Progress {
        std::size_t done = 0;
        int port = 0;
    };

    void take_line(const std::string& line) {
        std::istringstream words(line);
        std::string mark;
        std::string node;
        if (Progress now; words >> mark >> node >> now.done >> now.port && mark == allocation_progress_mark) {
            progress_[node] = now;
        } else {
            write_all(STDERR_FILENO, printable(line) + '\n');
        }
    }

    // False at the deadline, and once srun has ended.
    bool exchange(Clock::time_point deadline) {
        constexpr std::size_t longest_line = 1 << 16;
        if (errors_.get() < 0 || Clock::now() >= deadline) return false;
        std::array<pollfd, 2> watched{{{errors_.get(), POLLIN, 0}, {unsent_.empty() ? -1 : input_.get(), POLLOUT, 0}}};
        ::poll(watched.data(), watched.size(), 100);
        if (watched[1].revents != 0) {
            const auto sent = ::write(input_.get(), unsent_.data(), unsent_.size());
            if (sent > 0 || errno == EPIPE) unsent_.erase(0, sent > 0 ? sent : std::string::npos);
        }
        std::array<char, 4096> room{};
        const auto count = ::read(errors_.get(), room.data(), room.size());
        if (count == 0) errors_ = Descriptor();
        for (const char letter : std::string_view(room.data(), std::max<ssize_t>(count, 0))) {
            if (letter == '\n') {
                take_line(std::exchange(line_, {}));
            } else if (line_.size() < longest_line) {
                line_ += letter;
            }
        }
        return true;
    }

    pid_t srun_ = 0;
    Descriptor input_;
    Descriptor errors_;
    std::string unsent_;
    std::string line_;
    std::map<std::string, Progress> progress_;
};

}  // namespace

Invocation test_allocation(Invocation call) {
    const auto start = Clock::now();
    const auto list = environment("SLURM_JOB_NODELIST");
    if (list.empty() || environment("SLURM_JOB_ID").empty())
        throw InputError("this is no Slurm job. Run it in a batch script, or as `salloc ... hostprobe allocation`");
    if (is_one_of_many_tasks()) throw InputError("run it once and without srun, since it starts its own job step");
    if (!environment("SLURM_HET_SIZE").empty())
        throw InputError("a heterogeneous job is not supported. Pipe its srun into `hostprobe fleet -`");
    const auto names = net::load_host_names({list}, "SLURM_JOB_NODELIST");
    // The one node of a job has no partner, and its check probes its own wires.
    const std::size_t commands = names.size() > 1 ? allocation_commands.size() : 1;
    const auto each = time_for_each_command(call);
    auto addresses = commands > 1 ? node_addresses(list, after(start, std::min(sinfo_patience, each / 8)))
                                  : std::map<std::string, std::string>();

    const auto reports = scratch_file();
    JobStep step(call, names.size(), reports);
    step.tell_all(net::new_nonce() + net::new_nonce());
    std::set<std::string> nodes(names.begin(), names.end());
    step.await(nodes, 1, after(start, each));
    for (std::size_t done = 1; done < commands && nodes.size() > 1; ++done) {
        std::string members;
        for (const auto& node : nodes) {
            const auto& address = addresses.try_emplace(node, node).first->second;
            members += fmt::format("{} {} ", node, net::HostPort{address, step.port_of(node)}.str());
        }
        step.tell_all(members);
        step.await(nodes, done + 1, after(Clock::now(), each));
    }
    step.finish(call.timeout - each * allocation_commands.size());

    ::lseek(reports.get(), 0, SEEK_SET);
    ::dup2(reports.get(), STDIN_FILENO);
    call.fleet.reports = {"-"};
    call.fleet.expect = {list};
    call.fleet.commands.assign(allocation_commands.begin(), allocation_commands.begin() + commands);
    call.timeout = Seconds::max();
    return call;
}

}  // namespace hostprobe
