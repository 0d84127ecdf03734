#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "agent/jobs/gpu_use.hpp"
#include "agent/subnet/far_end.hpp"
#include "agent/subnet/surveyor.hpp"
#include "agent/worker/protocol.hpp"
#include "base/process/deadline.hpp"
#include "base/process/program.hpp"
#include "cli/command_line.hpp"
#include "cli/earlier_reports.hpp"

namespace hostprobe {
namespace {

[[noreturn]] void exec_program(const std::filesystem::path& program, char** argv) {
    ::execv(program.c_str(), argv);
    throw std::system_error(errno, std::generic_category(), "cannot run " + program.string());
}

// It is packaged apart, so that the gate needs no packet library.
std::filesystem::path track_program() {
    auto program = beside_program("hostprobe-track");
    if (!std::filesystem::exists(program))
        throw Unfinished("track needs the package hostprobe-track, which is not installed: there is no " +
                         program.string());
    return program;
}

}  // namespace
}  // namespace hostprobe

int main(int argc, char** argv) {
    using namespace hostprobe;
    return run_program([&] {
        const std::vector<std::string> arguments(argv + (argc > 0 ? 1 : 0), argv + argc);
        if (!arguments.empty() && arguments.front() == "worker") run_worker();
        if (!arguments.empty() && arguments.front() == gpu_use_command) return print_gpu_use(arguments);
        if (!arguments.empty() && arguments.front() == subnet_routes_command) return print_subnet_routes(arguments);
        if (!arguments.empty() && arguments.front() == far_end_command) return print_far_end(arguments);
        withdraw_earlier_reports(arguments);
        if (!arguments.empty() && arguments.front() == "track") exec_program(track_program(), argv + 1);
        const auto call = parse_command_line(arguments);
        if (const auto status = run_command(call)) return *status;
        // A fleet only fills its heap, and faults on small pages take a tenth of its time.
        if (call.command == Command::fleet) ::setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", 0);
        exec_program(beside_program(NETWORK_PROGRAM), argv);
    });
}
