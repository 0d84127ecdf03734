#include "agent/worker/worker_process.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <ctime>

#include "base/process/spawn.hpp"

namespace hostprobe {
namespace {

constexpr std::chrono::milliseconds time_to_die{50};

}  // namespace

WorkerProcess::WorkerProcess(Clock::time_point deadline, Use use) : deadline_(deadline) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw std::system_error(errno, std::generic_category(), "connecting to the worker");
    socket_ = Descriptor(ends[0]);
    const Descriptor theirs(ends[1]);
    static_assert(worker_socket == 3 && worker_call_log == 4);
    pid_ =
        spawn(own_program, {"hostprobe", "worker"}, {no_stream, no_stream, no_stream, theirs.get(), log_.descriptor()});
    if (use == Use::check) send(socket_.get(), {.job = Job::load_drivers}, deadline_);
}

WorkerProcess::~WorkerProcess() {
    if (!loss_ && find_stalls(calls(), Clock::now()).empty() && finish(deadline_) && status_) return;
    if (!status_) ::kill(pid_, SIGKILL);
    const auto now = Clock::now();
    const auto patience = std::max(std::min(deadline_, now + 20 * time_to_die), now + time_to_die);
    if (!reap(resolving_ ? now + time_to_die / 5 : patience))
        std::thread([pid = pid_] { ::waitpid(pid, nullptr, 0); }).detach();
}

void WorkerProcess::dismiss() { ::shutdown(socket_.get(), SHUT_WR); }

bool WorkerProcess::finish(Clock::time_point until) {
    dismiss();
    while (reply_arrives(socket_.get(), until)) {
        if (receive_reply(socket_.get(), deadline_)) continue;
        // A thread that waits for a neighbour's address cannot be killed, and holds nothing that others need.
        return reap(resolving_ ? Clock::now() : until) || resolving_;
    }
    return false;
}

void WorkerProcess::give_up() { loss_ = "the worker that makes the driver calls did not end"; }

bool WorkerProcess::reap(Clock::time_point until) {
    if (!status_) status_ = await_exit(pid_, until);
    return status_.has_value();
}

Seconds WorkerProcess::cpu_time() const {
    clockid_t clock{};
    timespec used{};
    if (status_ || ::clock_getcpuclockid(pid_, &clock) != 0 || ::clock_gettime(clock, &used) != 0) return {};
    return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

bool WorkerProcess::runs() {
    siginfo_t stop{};
    return !reap(Clock::now()) && (::waitid(P_PID, pid_, &stop, WSTOPPED | WNOHANG | WNOWAIT) != 0 || stop.si_pid == 0);
}

std::optional<Reply> WorkerProcess::ask(const Order& order) {
    post(order);
    auto reply = await(deadline_);
    if (!reply && !loss_) note_loss();
    return reply;
}

void WorkerProcess::post(const Order& order) {
    owes_reply_ = true;
    tell(order);
}

void WorkerProcess::tell(const Order& order) {
    if (!loss_ && !send(socket_.get(), order, deadline_)) note_loss();
}

std::optional<Reply> WorkerProcess::await(Clock::time_point until) {
    if (loss_ || !reply_arrives(socket_.get(), std::min(until, deadline_))) return std::nullopt;
    auto reply = receive_reply(socket_.get(), deadline_);
    owes_reply_ = false;
    if (!reply) note_loss();
    if (reply && reply->probes.last_turn != Clock::time_point()) resolving_ = reply->probes.resolving;
    return reply;
}

void WorkerProcess::note_loss() {
    loss_ = out_of_time;
    if (Clock::now() < deadline_) {
        const bool killed = reap(std::min(deadline_, Clock::now() + 20 * time_to_die)) && WIFSIGNALED(*status_);
        loss_ = fmt::format("the worker that makes the driver calls died{}",
                            killed ? fmt::format(" ({})", ::strsignal(WTERMSIG(*status_))) : "");
    }
}

}  // namespace hostprobe
