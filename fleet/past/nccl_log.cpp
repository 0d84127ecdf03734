#include "fleet/past/nccl_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/addresses/host_port.hpp"
#include "base/files/descriptor.hpp"
#include "base/files/kernel_files.hpp"
#include "base/files/saved_document.hpp"
#include "base/input_error.hpp"
#include "base/text/text.hpp"
#include "formats/history/time_input.hpp"

namespace hostprobe {

namespace {

constexpr std::size_t longest_log_line_bytes = 16 << 10;
constexpr std::size_t longest_log_word_bytes = 253;
constexpr auto nowhere = std::string_view::npos;

std::string_view text_after(std::string_view text, std::string_view label) {
    const auto at = text.find(label);
    return at == nowhere ? "" : text.substr(at + label.size());
}

// Colours end with an escape.
std::string first_word(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return printable(text.substr(0, std::min(text.find_first_of(" ,;<\x1b"), longest_log_word_bytes)));
}

std::string address_in(std::string_view text) { return net::ip_address(first_word(text)).value_or(""); }

// NCCL writes "HOST:PID:TID [GPU] ", and a launcher may put anything before it.
std::string logging_host(std::string_view head) {
    for (auto end = head.rfind(" ["); end != nowhere && end > 0; end = head.rfind(" [", end - 1)) {
        const auto word = head.substr(0, end);
        auto parts = kernel_files::words(word.substr(word.find_last_of(" \t\"]|") + 1), ":");
        if (parts.size() < 3 || !all_digits(parts.back()) || !all_digits(parts[parts.size() - 2])) continue;
        auto host = parts[parts.size() - 3];
        if (const auto escape = host.rfind('\x1b'); escape != nowhere) host = text_after(host.substr(escape), "m");
        return first_word(host);
    }
    return "";
}

// From the first "2027-01-31" on.
std::string_view date_in(std::string_view line) {
    constexpr std::size_t date_bytes = 10;
    constexpr std::size_t searched_bytes = 200;
    for (auto at = line.find("20"); at < searched_bytes && at + date_bytes < line.size();
         at = line.find("20", at + 1)) {
        if (line[at + 4] == '-' && line[at + 7] == '-' &&
            (line[at + date_bytes] == ' ' || line[at + date_bytes] == 'T'))
            return line.substr(at);
    }
    return "";
}

// "mlx5_0:1"
void set_rnic_port(NcclError& error, const std::string& word) {
    const auto colon = word.rfind(':');
    const auto port = colon == nowhere ? std::nullopt : net::plain_number(word.substr(colon + 1));
    if (port) std::tie(error.rnic, error.port) = std::pair(word.substr(0, colon), *port);
}

// "with error 12," up to 2.19, "with status=12" from 2.20, and "with status=IBV_WC_RETRY_EXC_ERR(12)" from 2.28.7.
std::optional<NcclError> completion_error_in(std::string_view text) {
    auto status = first_word(text_after(text, "with status="));
    if (status.empty()) status = first_word(text_after(text, "with error "));
    NcclError error{.peer = first_word(text_after(text, "from peer ")),
                    .local_address = address_in(text_after(text, " localGid")),
                    .status = kernel_files::leading_number(status.substr(status.find('(') + 1))};
    // From 2.20 on, no space follows "remoteGids".
    const auto remote = text_after(text, " remoteGid");
    error.remote_address = address_in(remote.substr(remote.starts_with('s') ? 1 : 0));
    error.rnic = first_word(text_after(text, " hca "));
    error.peer = net::ip_address(error.peer).value_or(error.peer);
    return error.status ? std::optional(error) : std::nullopt;
}

// NCCL also warns of harmless events, such as a subnet manager's "client reregistration".
std::optional<NcclError> async_error_in(std::string_view text) {
    auto event = text.substr(text.rfind(": ") + 2);
    event = event.substr(0, std::min(event.find_first_of("(\x1b"), longest_log_word_bytes));
    if (event.find("error") == nowhere && text.find("async fatal") == nowhere) return std::nullopt;
    NcclError error{.event = printable(trimmed(event))};
    set_rnic_port(error, first_word(text_after(text, ":")));
    return error;
}

std::optional<NcclError> rdma_error_in(std::string_view text) {
    if (text.starts_with("NET/IB") && text.find("Got completion") != nowhere) return completion_error_in(text);
    if (text.starts_with("NET/IB") && text.find(" async ") != nowhere && text.find(": ") != nowhere)
        return async_error_in(text);
    if (!text.starts_with("Call to ibv_modify_qp failed")) return std::nullopt;
    NcclError error{.local_address = address_in(text_after(text_after(text, ", local GID index"), ", local GID ")),
                    .remote_address = address_in(text_after(text, ", remote GID ")),
                    .event = "a connection could not be set up"};
    set_rnic_port(error, first_word(text_after(text, " on dev ")));
    return error;
}

// Mail, chat and web pages turn spaces into U+00A0.
const std::string& with_plain_spaces(std::string& line) {
    constexpr std::string_view no_break_space = "\xC2\xA0";
    for (auto at = line.find(no_break_space); at != nowhere; at = line.find(no_break_space, at))
        line.replace(at, no_break_space.size(), " ");
    return line;
}

}  // namespace

void NcclLog::add_line(std::string_view line) {
    constexpr std::string_view warning = " NCCL WARN ";
    constexpr std::size_t date_text_bytes = 48;
    const auto date = date_in(line);
    const auto add_time = [&](std::string_view text) {
        const auto time = leading_time(text);
        if (time) period_ = period_.value_or(Period{*time, *time}).with({*time, *time});
        return time.has_value();
    };
    if (awaits_date_ && add_time(date)) awaits_date_ = false;

    if (const auto at = line.find(warning); at != nowhere) {
        auto error = rdma_error_in(line.substr(at + warning.size()));
        if (error) error->host = logging_host(line.substr(0, at));
        if (error && !error->host.empty()) {
            if (errors_.size() < most_errors || errors_.contains(*error)) ++errors_[*error];
            if (!add_time(date)) awaits_date_ = add_time(last_date_);
        }
    } else if (const auto info = line.find(" NCCL INFO "); info != nowhere && hosts_.size() < most_errors) {
        // "OOB eth0:10.0.0.1<0>", and "Bootstrap : Using eth0:10.0.0.1<0>"
        auto socket = text_after(line, "; OOB ");
        if (socket.empty()) socket = text_after(text_after(line, "INFO Bootstrap"), "Using ");
        if (const auto address = address_in(text_after(socket, ":")); !address.empty())
            hosts_[address] = logging_host(line.substr(0, info));
    }
    if (!date.empty()) last_date_ = date.substr(0, date_text_bytes);
}

void NcclLog::read(const std::string& path) {
    with_error_prefix("cannot read " + path, [&] {
        const Descriptor file(path == "-" ? ::dup(STDIN_FILENO)
                                          : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
        if (file.get() < 0) throw InputError(std::strerror(errno));
        Unpacker unpacker([&](std::span<char> room) {
            const auto count = TEMP_FAILURE_RETRY(::read(file.get(), room.data(), room.size()));
            if (count < 0) throw InputError(std::strerror(errno));
            return static_cast<std::size_t>(count);
        });
        std::vector<char> block(1 << 16);
        std::string line;
        last_date_.clear();
        while (const auto count = unpacker.read(block)) {
            std::string_view rest(block.data(), count);
            if (rest.find_first_not_of('\0') == nowhere && count == block.size()) throw InputError("it is not text");
            while (!rest.empty()) {
                // A progress bar writes carriage returns for hours.
                const auto end = std::min(rest.find('\n'), rest.substr(0, rest.find('\n')).find('\r'));
                line += rest.substr(0, std::min(end, longest_log_line_bytes - line.size()));
                if (end == nowhere) break;
                add_line(with_plain_spaces(line));
                line.clear();
                rest.remove_prefix(end + 1);
            }
        }
        add_line(with_plain_spaces(line));
    });
}

std::optional<Period> NcclLog::period(WallTime now) const {
    return period_ && awaits_date_ ? period_->with({now, now}) : period_;
}

}  // namespace hostprobe
