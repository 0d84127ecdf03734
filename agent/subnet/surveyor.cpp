#include "agent/subnet/surveyor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <thread>

#include "base/files/files.hpp"
#include "base/input_error.hpp"
#include "base/process/spawn.hpp"
#include "drivers/subnet/management_port.hpp"
#include "formats/report/subnet_fields.hpp"
#include "r2r/subnet/route_watch.hpp"

namespace hostprobe {
namespace {

// Of one survey. Every host that a bad link disturbs asks the same few switches.
constexpr std::size_t most_routes = 32;
constexpr std::size_t most_routes_of_process = 8;
constexpr std::size_t most_processes = 12;
constexpr Seconds longest_tracing{3};
constexpr Seconds longest_reading{1.5};

bool has_ended(pid_t process) { return await_exit(process, {}).has_value(); }

int number_up_to(const std::string& word, int most) {
    int number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || *end != '\0' || number < 1 || number > most)
        throw InputError(fmt::format("'{}' is no number from 1 to {}", word, most));
    return number;
}

}  // namespace

int print_subnet_routes(const std::vector<std::string>& arguments) {
    if (arguments.size() < 6 || arguments.size() % 3 != 0 || arguments.size() / 3 - 1 > most_routes_of_process)
        throw InputError("this command is for hostprobe's own use. See `hostprobe r2r --help`.");
    const int port = number_up_to(arguments[2], 254);
    auto opened = open_management_port(arguments[1], port);
    SubnetSurvey survey;
    if (const auto* const refusal = std::get_if<ManagementRefusal>(&opened)) {
        for (std::size_t at = 3; at < arguments.size(); at += 3)
            survey.gaps.push_back(
                {Test::trace, refusal->reason, arguments[at + 1] + " with " + arguments[at + 2], refusal->why});
    } else {
        RouteWatch watch(*std::get<0>(opened), port, after(Clock::now(), longest_tracing));
        for (std::size_t at = 3; at < arguments.size(); at += 3)
            watch.trace(number_up_to(arguments[at], last_unicast_lid), arguments[at + 1], arguments[at + 2]);
        std::this_thread::sleep_for(SubnetSurveyor::least_watch);
        for (char ignored = 0; TEMP_FAILURE_RETRY(::read(STDIN_FILENO, &ignored, 1)) > 0;) continue;
        survey = watch.finish(after(Clock::now(), longest_reading));
    }
    return write_all(STDOUT_FILENO, write_json(coder_of(survey))) == 0 ? 0 : 1;
}

SubnetSurveyor::~SubnetSurveyor() {
    kill_processes();
    const auto until = after(Clock::now(), Seconds(0.1));
    for (const pid_t process : killed_) await_exit(process, until);
}

void SubnetSurveyor::kill_processes() {
    for (const auto& process : std::exchange(processes_, {})) {
        if (process.id == 0) continue;
        ::kill(process.id, SIGKILL);
        killed_.push_back(process.id);
    }
}

void SubnetSurveyor::leave_out(const SuspectPair& pair, Reason reason, const std::string& why) {
    survey_.gaps.push_back({Test::trace, reason, pair.from + " with " + pair.to, why});
}

void SubnetSurveyor::start(std::vector<SuspectPair> pairs) {
    std::vector<std::string> words{"hostprobe", std::string(subnet_routes_command), pairs.front().rnic,
                                   std::to_string(pairs.front().port)};
    for (const auto& pair : pairs) words.insert(words.end(), {std::to_string(pair.lid), pair.from, pair.to});
    try {
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
        const Descriptor theirs(ends[0]);
        Process process{pairs, 0, Descriptor(ends[1]), scratch_file()};
        process.id = spawn(own_program, std::move(words), {theirs.get(), process.output.get(), no_stream});
        processes_.push_back(std::move(process));
    } catch (const std::system_error& error) {
        for (const auto& pair : pairs) leave_out(pair, Reason::other, error.what());
    }
}

void SubnetSurveyor::ask(std::vector<SuspectPair> suspects) {
    if (deadline_) return;
    std::erase_if(killed_, has_ended);
    std::ranges::stable_sort(suspects, std::greater(), &SuspectPair::lost);
    std::vector<std::vector<SuspectPair>> groups;
    for (auto& pair : suspects) {
        // A pair and its reverse have the same two routes.
        if (pair.lid < 1 || pair.lid > last_unicast_lid || !asked_.emplace(std::minmax(pair.from, pair.to)).second)
            continue;
        const auto group = std::ranges::find_if(groups, [&](auto& pairs) { return pairs.front().from == pair.from; });
        const bool room = group == groups.end() ? groups.size() + processes_.size() < most_processes
                                                : group->size() < most_routes_of_process;
        if (!killed_.empty()) {
            leave_out(pair, Reason::unfinished, "an earlier management call has not returned");
        } else if (!room || routes_ == most_routes) {
            if (survey_.gaps.size() < most_routes)
                leave_out(pair, Reason::not_asked,
                          "only so many routes are asked for at a time, to spare the switches");
        } else {
            ++routes_;
            (group == groups.end() ? groups.emplace_back() : *group).push_back(std::move(pair));
        }
    }
    for (auto& group : groups) start(std::move(group));
}

void SubnetSurveyor::end_watch(Clock::time_point deadline) {
    if (deadline_) return;
    deadline_ = std::min(deadline, after(Clock::now(), longest_tracing + 2 * least_watch + longest_reading));
    for (auto& process : processes_) process.input = Descriptor();
}

void SubnetSurveyor::add_answer(const Process& process, const std::vector<SuspectPair>& suspects) {
    SubnetSurvey answer;
    try {
        read_json(content_of(process.output), coder_of(answer));
    } catch (const InputError&) {
        for (const auto& pair : process.pairs)
            leave_out(
                pair, Reason::unfinished,
                process.id != 0 ? "the management calls did not return in time" : "the process that asks has died");
        return;
    }
    for (std::size_t at = 0; at < std::min(answer.routes.size(), process.pairs.size()); ++at) {
        const auto& before = process.pairs[at];
        const auto found = std::ranges::find_if(
            suspects, [&](auto& pair) { return pair.from == before.from && pair.to == before.to; });
        const auto& now = found == suspects.end() ? before : *found;
        auto& route = answer.routes[at];
        route.sent = now.sent;
        route.lost = now.lost;
        route.lost_while_watched = std::max<std::int64_t>(0, now.lost_total - before.lost_total);
    }
    survey_.add(std::move(answer));
}

std::optional<SubnetSurvey> SubnetSurveyor::take(const std::vector<SuspectPair>& suspects) {
    if (!deadline_) return std::nullopt;
    for (auto& process : processes_) {
        if (process.id != 0 && has_ended(process.id)) process.id = 0;
    }
    if (Clock::now() < *deadline_ && std::ranges::any_of(processes_, &Process::id)) return std::nullopt;
    for (const auto& process : processes_) add_answer(process, suspects);
    kill_processes();
    asked_.clear();
    routes_ = 0;
    deadline_.reset();
    return std::exchange(survey_, {});
}

}  // namespace hostprobe
